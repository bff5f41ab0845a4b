//! `toolcell pull`. Nothing in the folder changes until every plugin has arrived and passed every check.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use toolcell::internal::Signers;
use toolcell_catalog::internal::text::size;

use super::artifact::digest_of;
use super::client::Registry;
use crate::args::Options;
use crate::args::address::Address;
use crate::args::managing::{Pull, plugin_name};
use crate::commands::lock::{self, Lock, Pin};
use crate::host::inspection::{Inspection, Inspector};
use crate::host::level::FolderLevel;
use crate::support::disk::{Draft, lock_folder, read_component, write_component};
use crate::support::output::{print, say};

struct Puller<'a> {
    options: &'a Options,
    inspector: Inspector,
    signers: Option<Signers>,
    max_size: u64,
}

/// A plugin that has been downloaded and checked, and is not in the folder yet.
struct Download {
    level: FolderLevel,
    name: String,
    path: PathBuf,
    pin: Pin,
    wasm: Vec<u8>,
    signature: Option<String>,
    inspection: Inspection,
}

pub async fn pull(Pull { reference, name, force, max_size }: Pull, options: &Options) -> Result<()> {
    let level = FolderLevel::of(options)?;
    let settings = options.settings()?;
    let signers = settings.signing_keys.as_deref().map(Signers::new).transpose()?;
    let puller = Puller { options, inspector: Inspector::new(options, &settings)?, signers, max_size };
    let Some(address) = reference else { return puller.restore(&level.root).await };
    let last = address.reference.repository().rsplit('/').next().unwrap_or_default();
    let name = name.map_or_else(|| plugin_name(&last.trim_end_matches(".wasm").replace('.', "-")), Ok);
    let name = name.map_err(|why| anyhow!("{why}. Choose another with --name."))?;
    puller.add(&address, level, &name, force).await.with_context(|| format!("cannot pull {address}"))
}

impl Puller<'_> {
    async fn add(&self, address: &Address, level: FolderLevel, name: &str, force: bool) -> Result<()> {
        // Fail on an invalid lock file before downloading anything.
        Lock::open(&level.root)?;
        let root = level.root.clone();
        let download = self.fetch(address, level, name, None).await?;

        fs::create_dir_all(&root).with_context(|| format!("cannot make {}", root.display()))?;
        let _folder_lock = lock_folder(&root);
        let mut lock = Lock::open(&root)?;
        // The key follows the file's name, since the file may already exist in another letter case.
        let key = download.level.key(&download.path.file_stem().unwrap_or_default().to_string_lossy());
        // Code from elsewhere must not take over a plugin's name, since the name carries the grants.
        let is_free = !download.path.exists() || has_digest(&download.path, &download.pin.digest);
        let may_replace = match lock.pins.get(&key) {
            Some(old) if old.address()?.is_same_repository(address) => {
                is_free || has_digest(&download.path, &old.digest)
            }
            Some(old) => is_free && old.digest == download.pin.digest,
            None => is_free,
        };
        ensure!(
            force || may_replace,
            "the folder has a plugin '{key}' that did not come from there. Choose another --name, or pass --force to \
             replace it."
        );
        lock.pins.insert(key, download.pin.clone());
        let lock = lock.draft()?;
        self.publish(&download)?;
        lock.publish()?;
        self.announce(&download)
    }

    async fn restore(&self, root: &Path) -> Result<()> {
        ensure!(
            root.join(lock::NAME).exists(),
            "there is no {} in {}. Name what to pull, or another folder with --plugins.",
            lock::NAME,
            root.display()
        );
        let pins = Lock::open(root)?.pins;
        let mut downloads = Vec::new();
        for (key, pin) in &pins {
            let (level, name) = lock::parse_key(root, key)?;
            if !self.matches_pin(&level.file(name, "wasm"), pin) {
                let address = pin.address()?.pinned_to(&pin.manifest);
                let download = self.fetch(&address, level, name, Some(&pin.digest)).await;
                downloads.push(download.with_context(|| format!("cannot restore '{key}' from {address}"))?);
            }
        }
        let _folder_lock = lock_folder(root);
        let restored = downloads.len();
        ensure!(Lock::open(root)?.pins == pins, "{} changed during the download. Pull again.", lock::NAME);
        downloads.iter().try_for_each(|download| self.publish(download))?;
        downloads.iter().try_for_each(|download| self.announce(download))?;
        say(format_args!("Pinned plugins: {restored} restored, {} in place.", pins.len() - restored));
        Ok(())
    }

    fn matches_pin(&self, path: &Path, pin: &Pin) -> bool {
        let (Ok(wasm), Ok(signature)) = (read_component(path), Signers::read_beside(path)) else {
            return false;
        };
        digest_of(&wasm) == pin.digest
            && (signature.is_some() || !pin.signed)
            && self.signers.as_ref().is_none_or(|signers| signers.check(&wasm, signature.as_deref()).is_ok())
    }

    async fn fetch(
        &self,
        address: &Address,
        level: FolderLevel,
        name: &str,
        pinned: Option<&str>,
    ) -> Result<Download> {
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
        // Check the signature before the component is compiled or run.
        if let Some(signature) = &layer.signature {
            Signers::check_format(signature).map_err(|why| anyhow!(why))?;
        }
        if let Some(signers) = &self.signers {
            signers.check(&wasm, layer.signature.as_deref()).map_err(|why| anyhow!(why))?;
        }
        let inspection = self.inspector.inspect_loadable(name, &wasm).await?;
        Signers::read_beside(&path).map_err(|why| anyhow!("{}: {why}", path.display()))?;
        let pin = Pin {
            reference: address.to_string(),
            manifest,
            digest: layer.digest,
            signed: layer.signature.is_some(),
        };
        Ok(Download { level, name: name.to_owned(), path, pin, wasm, signature: layer.signature, inspection })
    }

    /// Writes a plugin into the folder. A usable signature of the same content stays, since it may be the operator's.
    fn publish(&self, Download { path, pin, wasm, signature, .. }: &Download) -> Result<()> {
        let signature = match signature {
            Some(text) if !self.matches_pin(path, pin) => {
                Some(Draft::new(&Signers::path_beside(path), text.as_bytes())?)
            }
            _ => None,
        };
        write_component(path, wasm)?;
        signature.map_or(Ok(()), Draft::publish)
    }

    fn announce(&self, Download { level, name, path, pin, inspection, .. }: &Download) -> Result<()> {
        print(format_args!("{}  {}", path.display(), pin.digest))?;
        level.describe_grants(name, inspection, self.options);
        Ok(())
    }
}

fn has_digest(path: &Path, digest: &str) -> bool {
    read_component(path).is_ok_and(|wasm| digest_of(&wasm) == digest)
}
