//! `toolcell add`: copies ready-made plugins, which are embedded in this program, into the folder.

use anyhow::{Context, Result, ensure};
use toolcell::internal::Signers;
use toolcell_bundled::READY_MADE;
use toolcell_catalog::internal::text::{clip, one_line};

use crate::args::Options;
use crate::host::inspection::Inspector;
use crate::host::level::FolderLevel;
use crate::support::disk::{read_component, write_component};
use crate::support::output::{print, quoted, say};

pub async fn run(names: &[String], force: bool, options: &Options) -> Result<()> {
    if names.is_empty() {
        return READY_MADE.iter().try_for_each(|(name, summary, _)| print(format_args!("{name:8}{summary}")));
    }
    let level = FolderLevel::of(options)?;
    let settings = options.settings()?;
    let mut wanted = Vec::new();
    for name in names {
        let (name, wasm) = find(name)?;
        let path = level.file(name, "wasm");
        ensure!(
            force || path.symlink_metadata().is_err() || read_component(&path).is_ok_and(|old| old == wasm),
            "{} exists, with other content. Pass --force to replace it.",
            path.display()
        );
        wanted.push((name, wasm, path));
    }
    let inspector = Inspector::new(options, &settings)?;
    for (name, wasm, path) in wanted {
        let inspection = inspector.inspect_loadable(name, &wasm).await.context(name)?;
        write_component(&path, &wasm)?;
        print(path.display())?;
        level.describe_grants(name, &inspection, options);
        if settings.signing_keys.is_some() && !Signers::path_beside(&path).exists() {
            say(format_args!("  The settings require a signature: minisign -Sm {}", quoted(path.display())));
        }
    }
    Ok(())
}

fn find(wanted: &str) -> Result<(&'static str, Vec<u8>)> {
    let found = READY_MADE.iter().find(|(name, ..)| name.eq_ignore_ascii_case(wanted));
    found.map(|(name, _, wasm)| (*name, wasm.wasm())).with_context(|| {
        let names: Vec<_> = READY_MADE.iter().map(|(name, ..)| *name).collect();
        format!(
            "no ready-made plugin is named '{}'. They are {}. For one from a registry, use `toolcell pull`.",
            one_line(&clip(wanted, 128)),
            names.join(", ")
        )
    })
}
