//! `toolcell push`: uploads a plugin, with its signature if it has one.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use toolcell::internal::Signers;

use super::artifact::Artifact;
use super::client::Registry;
use crate::args::address::Address;
use crate::support::disk::read_component;
use crate::support::output::{print, say};

/// How far the modification times of files that were copied together may differ.
const COPY_TIME: Duration = Duration::from_secs(2);

pub async fn push(file: &Path, address: &Address) -> Result<()> {
    ensure!(
        address.reference.digest().is_none(),
        "a push takes a tag, not a digest. Leave out the part from the @."
    );
    let wasm = read_component(file)?;
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let artifact = Signers::read_beside(file).and_then(|signature| Artifact::new(&name, wasm, signature));
    let artifact = artifact.map_err(|why| anyhow!("{}: {why}", file.display()))?;
    let changed = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    if changed(&Signers::path_beside(file)).is_some_and(|signed| Some(signed + COPY_TIME) < changed(file)) {
        tracing::warn!(
            "the signature is older than {name}. If that was built again, sign and push it again."
        );
    }
    let pushed = async { Registry::for_push(address).await?.push(&artifact).await };
    let digest = pushed.await.with_context(|| format!("cannot push to {address}"))?;
    say(format_args!(
        "Pushed {name}, {}.",
        if artifact.is_signed { "with its signature" } else { "unsigned" }
    ));
    print(format_args!("{address}@{digest}"))
}
