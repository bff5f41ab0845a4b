//! What each component and `enabled.json` was when it last worked, kept while the file exists.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use toolcell_catalog::{Digest, Plugin};
use toolcell_sandbox::{Component, MAX_COMPONENT_SIZE, Sandbox};

use super::layout::{File, Level};
use super::read;

/// A file that changed more recently than this could change again within one tick of its clock.
const SETTLING_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct LastGood(Mutex<HashMap<PathBuf, Remembered>>);

/// Of one level.
#[derive(Default)]
struct Remembered {
    components: HashMap<String, Slot>,
    enabled: Option<Vec<String>>,
}

/// One component file. Scopes that load it together take turns, so only the first reads it.
#[derive(Clone, Default)]
pub(super) struct Slot(Arc<tokio::sync::Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    good: Option<Component>,
    /// Spares reading and hashing the file again for every scope.
    content: Option<(Stamp, Digest)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    identity: (u64, u64),
    length: u64,
    changed: SystemTime,
}

impl LastGood {
    pub fn forget_what_is_gone(&self, level: &Level) {
        let mut levels = self.0.lock();
        let Some(remembered) = levels.get_mut(&level.path) else { return };
        remembered.components.retain(|key, _| level.components.contains_key(key));
        remembered.enabled.take_if(|_| level.enabled.is_empty());
        if remembered.components.is_empty() && remembered.enabled.is_none() {
            levels.remove(&level.path);
        }
    }

    pub fn slot(&self, level: &Level, key: &str) -> Slot {
        self.0
            .lock()
            .entry(level.path.clone())
            .or_default()
            .components
            .entry(key.to_owned())
            .or_default()
            .clone()
    }

    /// Records the list if it could be read, and gives the one to use.
    pub fn enabled(&self, level: &Level, read: Option<Vec<String>>) -> Option<Vec<String>> {
        let mut levels = self.0.lock();
        let kept = &mut levels.entry(level.path.clone()).or_default().enabled;
        *kept = read.or(kept.take());
        kept.clone()
    }
}

impl Slot {
    /// The component to offer, and what is wrong with the file. There may be both.
    pub async fn load(&self, file: &File, sandbox: &Sandbox) -> (Option<Component>, Option<String>) {
        let mut seen = self.0.lock().await;
        match seen.current(file, sandbox).await {
            Ok(component) => (Some(seen.good.insert(component).clone()), None),
            Err(why) if seen.good.is_some() => {
                (seen.good.clone(), Some(format!("{why} Its last good version stays in use.")))
            }
            Err(why) => (None, Some(why)),
        }
    }
}

impl Seen {
    async fn current(&mut self, file: &File, sandbox: &Sandbox) -> Result<Component, String> {
        let (file, before, cache) = (file.clone(), self.content, sandbox.clone());
        let look = move || {
            let stamp = Stamp::of(&file.path)?;
            let unchanged = before.filter(|(old, _)| Some(*old) == stamp);
            if let Some(outcome) = unchanged.and_then(|(_, digest)| cache.known(digest)) {
                return Ok(Found::Known(outcome));
            }
            let wasm = read::bytes(&file.path, MAX_COMPONENT_SIZE)?;
            let plugin = Plugin::new(&file.stem, wasm).map_err(|error| error.to_string())?;
            Ok::<_, String>(Found::Read(stamp, Box::new(plugin)))
        };
        let outcome = match spawn_blocking(look).await.map_err(|error| error.to_string())?? {
            Found::Known(outcome) => outcome,
            Found::Read(stamp, plugin) => {
                self.content = stamp.map(|stamp| (stamp, plugin.digest()));
                sandbox.load(&plugin).await
            }
        };
        outcome.map_err(|error| error.to_string())
    }
}

enum Found {
    Known(toolcell_catalog::Result<Component>),
    Read(Option<Stamp>, Box<Plugin>),
}

impl Stamp {
    /// None if an equal stamp would not prove equal content.
    fn of(path: &Path) -> Result<Option<Self>, String> {
        let stamp = Self::from_metadata(&read::metadata(path)?);
        Ok(stamp.filter(|stamp| stamp.changed.elapsed().is_ok_and(|age| age > SETTLING_TIME)))
    }

    /// Unlike the time of modification, the time of change cannot be set back.
    #[cfg(unix)]
    fn from_metadata(metadata: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let since_epoch =
            Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
        let changed = SystemTime::UNIX_EPOCH.checked_add(since_epoch)?;
        Some(Self { identity: (metadata.dev(), metadata.ino()), length: metadata.len(), changed })
    }

    #[cfg(not(unix))]
    fn from_metadata(_: &Metadata) -> Option<Self> {
        None
    }
}
