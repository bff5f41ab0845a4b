//! Downloads plugins. Nothing in the folder changes until all of them have arrived and passed every check.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use toolcell::Signers;
use toolcell_catalog::text::size;

use super::Address;
use super::artifact::digest_of;
use super::client::Registry;
use super::lock::{self, Lock, Pin};
use crate::args::Options;
use crate::args::managing::{Pull, plugin_name};
use crate::disk::{Draft, take_turn};
use crate::folder::Level;
use crate::inspection::{Inspection, Inspector, read_component};
use crate::output::{print, say};

struct Puller {
    inspector: Inspector,
    signers: Option<Signers>,
    max_size: u64,
}

/// A plugin that is ready to take its place.
struct Arrival {
    level: Level,
    name: String,
    path: PathBuf,
    pin: Pin,
    component: Draft,
    signature: Option<Draft>,
    inspection: Inspection,
}

pub async fn pull(Pull { reference, name, force, max_size }: Pull, options: &Options) -> Result<()> {
    let (level, settings) = (Level::of(options)?, options.settings()?);
    let signers = settings.signing_keys.as_deref().map(Signers::new).transpose()?;
    let puller = Puller { inspector: Inspector::new(options, &settings)?, signers, max_size };
    let Some(address) = reference else { return puller.restore(&level.root).await };
    let last = address.reference.repository().rsplit('/').next().unwrap_or_default();
    let name = name.map_or_else(|| plugin_name(&last.trim_end_matches(".wasm").replace('.', "-")), Ok);
    let name = name.map_err(|why| anyhow!("{why}. Choose another with --name."))?;
    puller.add(&address, level, &name, force).await.with_context(|| format!("cannot pull {address}"))
}

impl Puller {
    async fn add(&self, address: &Address, level: Level, name: &str, force: bool) -> Result<()> {
        // A lock file that is of no use should not cost a download.
        Lock::open(&level.root)?;
        let root = level.root.clone();
        let arrival = self.fetch(address, level, name, None).await?;

        fs::create_dir_all(&root).with_context(|| format!("cannot make {}", root.display()))?;
        let _turn = take_turn(&root);
        let mut lock = Lock::open(&root)?;
        // The file may have been there, in another letter case.
        let key = arrival.level.key(&arrival.path.file_stem().unwrap_or_default().to_string_lossy());
        let old = lock.pins.get(&key);
        // Other code would take over the name, and with it the grants.
        let is_update = old.is_some_and(|old| {
            old.address().is_ok_and(|it| it.is_same_repository(address))
                && has_digest(&arrival.path, &old.digest)
        });
        ensure!(
            force || is_update || !arrival.path.exists() || has_digest(&arrival.path, &arrival.pin.digest),
            "{} exists, and did not come from there. Choose another --name, or pass --force to replace it.",
            arrival.path.display()
        );
        lock.pins.insert(key, arrival.pin.clone());
        let lock = lock.draft()?;
        arrival.publish()?;
        lock.publish()
    }

    async fn restore(&self, root: &Path) -> Result<()> {
        ensure!(
            root.join(lock::NAME).exists(),
            "there is no {} in {}. Name what to pull, or another folder with --plugins.",
            lock::NAME,
            root.display()
        );
        let (_turn, mut arrivals) = (take_turn(root), Vec::new());
        let pins = Lock::open(root)?.pins;
        for (key, pin) in &pins {
            let (level, name) = lock::place(root, key)?;
            if !self.is_whole(&level.file(name, "wasm"), pin) {
                let address = pin.address()?.pinned_to(&pin.manifest);
                let arrival = self.fetch(&address, level, name, Some(&pin.digest)).await;
                arrivals.push(arrival.with_context(|| format!("cannot restore '{key}' from {address}"))?);
            }
        }
        let restored = arrivals.len();
        arrivals.into_iter().try_for_each(Arrival::publish)?;
        say(format_args!("Pinned plugins: {restored} restored, {} in place.", pins.len() - restored));
        Ok(())
    }

    fn is_whole(&self, path: &Path, pin: &Pin) -> bool {
        let (Ok(wasm), Ok(signature)) = (read_component(path), Signers::read_beside(path)) else {
            return false;
        };
        digest_of(&wasm) == pin.digest
            && (signature.is_some() || !pin.signed)
            && self.signers.iter().all(|signers| signers.check(&wasm, signature.as_deref()).is_ok())
    }

    async fn fetch(
        &self,
        address: &Address,
        level: Level,
        name: &str,
        pinned: Option<&str>,
    ) -> Result<Arrival> {
        let registry = Registry::new(address)?;
        let (layer, manifest) = registry.manifest().await?;
        if let Some(pinned) = pinned {
            ensure!(
                layer.digest == pinned,
                "its digest is {}, but {} pins {pinned}",
                layer.digest,
                lock::NAME
            );
        }
        ensure!(
            layer.size <= self.max_size,
            "it has {}, and the limit is {}",
            size(layer.size),
            size(self.max_size)
        );
        let (wasm, path) = (registry.download(&layer).await?, level.file(name, "wasm"));
        // Before any of it runs or is compiled.
        if let Some(signers) = &self.signers {
            signers.check(&wasm, layer.signature.as_deref()).map_err(|why| anyhow!(why))?;
        }
        let inspection = self.inspector.admit(name, &wasm).await?;
        let signature =
            layer.signature.map(|it| Draft::new(&Signers::path_beside(&path), it.as_bytes())).transpose()?;
        Ok(Arrival {
            pin: Pin {
                reference: address.to_string(),
                manifest,
                digest: layer.digest,
                signed: signature.is_some(),
            },
            component: Draft::new(&path, &wasm)?,
            name: name.to_owned(),
            level,
            path,
            signature,
            inspection,
        })
    }
}

impl Arrival {
    fn publish(self) -> Result<()> {
        let is_new = !has_digest(&self.path, &self.pin.digest);
        self.component.publish()?;
        match self.signature {
            Some(signature) => signature.publish()?,
            // Any that is there was for other content.
            None if is_new => drop(fs::remove_file(Signers::path_beside(&self.path))),
            None => {}
        }
        print(format_args!("{}  {}", self.path.display(), self.pin.digest))?;
        self.level.introduce(&self.name, &self.inspection);
        Ok(())
    }
}

fn has_digest(path: &Path, digest: &str) -> bool {
    read_component(path).is_ok_and(|wasm| digest_of(&wasm) == digest)
}
