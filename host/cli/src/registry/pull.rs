//! Downloads plugins. Nothing in the folder changes until all of them have arrived and passed every check.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use toolcell::internal::Signers;
use toolcell_catalog::internal::text::size;

use super::Address;
use super::artifact::digest_of;
use super::client::Registry;
use super::lock::{self, Lock, Pin};
use crate::args::Options;
use crate::args::managing::{Pull, plugin_name};
use crate::disk::{Draft, put_component, take_turn};
use crate::folder::Level;
use crate::inspection::{Inspection, Inspector, read_component};
use crate::output::{print, say};

struct Puller<'a> {
    options: &'a Options,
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
    wasm: Vec<u8>,
    signature: Option<String>,
    inspection: Inspection,
}

pub async fn pull(Pull { reference, name, force, max_size }: Pull, options: &Options) -> Result<()> {
    let (level, settings) = (Level::of(options)?, options.settings()?);
    let signers = settings.signing_keys.as_deref().map(Signers::new).transpose()?;
    let puller = Puller { options, inspector: Inspector::new(options, &settings)?, signers, max_size };
    let Some(address) = reference else { return puller.restore(&level.root).await };
    let last = address.reference.repository().rsplit('/').next().unwrap_or_default();
    let name = name.map_or_else(|| plugin_name(&last.trim_end_matches(".wasm").replace('.', "-")), Ok);
    let name = name.map_err(|why| anyhow!("{why}. Choose another with --name."))?;
    puller.add(&address, level, &name, force).await.with_context(|| format!("cannot pull {address}"))
}

impl Puller<'_> {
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
        // Other code would take over the name, and with it the grants.
        let is_free = !arrival.path.exists() || has_digest(&arrival.path, &arrival.pin.digest);
        let is_welcome = match lock.pins.get(&key) {
            Some(old) if old.address()?.is_same_repository(address) => {
                is_free || has_digest(&arrival.path, &old.digest)
            }
            Some(old) => is_free && old.digest == arrival.pin.digest,
            None => is_free,
        };
        ensure!(
            force || is_welcome,
            "the folder has a plugin '{key}' that did not come from there. Choose another --name, or pass --force to \
             replace it."
        );
        lock.pins.insert(key, arrival.pin.clone());
        let lock = lock.draft()?;
        self.publish(&arrival)?;
        lock.publish()?;
        self.announce(&arrival)
    }

    async fn restore(&self, root: &Path) -> Result<()> {
        ensure!(
            root.join(lock::NAME).exists(),
            "there is no {} in {}. Name what to pull, or another folder with --plugins.",
            lock::NAME,
            root.display()
        );
        let (pins, mut arrivals) = (Lock::open(root)?.pins, Vec::new());
        for (key, pin) in &pins {
            let (level, name) = lock::place(root, key)?;
            if !self.is_whole(&level.file(name, "wasm"), pin) {
                let address = pin.address()?.pinned_to(&pin.manifest);
                let arrival = self.fetch(&address, level, name, Some(&pin.digest)).await;
                arrivals.push(arrival.with_context(|| format!("cannot restore '{key}' from {address}"))?);
            }
        }
        let (_turn, restored) = (take_turn(root), arrivals.len());
        ensure!(Lock::open(root)?.pins == pins, "{} changed during the download. Pull again.", lock::NAME);
        arrivals.iter().try_for_each(|arrival| self.publish(arrival))?;
        arrivals.iter().try_for_each(|arrival| self.announce(arrival))?;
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
        let registry = Registry::for_pull(address).await?;
        let (layer, manifest) = registry.component().await?;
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
        layer.signature.iter().try_for_each(|it| Signers::check_format(it)).map_err(|why| anyhow!(why))?;
        if let Some(signers) = &self.signers {
            signers.check(&wasm, layer.signature.as_deref()).map_err(|why| anyhow!(why))?;
        }
        let inspection = self.inspector.admit(name, &wasm).await?;
        Signers::read_beside(&path).map_err(|why| anyhow!("{}: {why}", path.display()))?;
        let pin = Pin {
            reference: address.to_string(),
            manifest,
            digest: layer.digest,
            signed: layer.signature.is_some(),
        };
        Ok(Arrival { level, name: name.to_owned(), path, pin, wasm, signature: layer.signature, inspection })
    }

    /// A signature that is there for the same content stays, since it may be the operator's own.
    fn publish(&self, Arrival { path, pin, wasm, signature, .. }: &Arrival) -> Result<()> {
        let signature = signature.as_ref().filter(|_| !self.is_whole(path, pin));
        let signature =
            signature.map(|it| Draft::new(&Signers::path_beside(path), it.as_bytes())).transpose()?;
        put_component(path, wasm)?;
        signature.map_or(Ok(()), Draft::publish)
    }

    fn announce(&self, Arrival { level, name, path, pin, inspection, .. }: &Arrival) -> Result<()> {
        print(format_args!("{}  {}", path.display(), pin.digest))
            .map(|()| level.introduce(name, inspection, self.options))
    }
}

fn has_digest(path: &Path, digest: &str) -> bool {
    read_component(path).is_ok_and(|wasm| digest_of(&wasm) == digest)
}
