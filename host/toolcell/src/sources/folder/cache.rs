//! What each component and `enabled.json` was when it last worked, kept while the file exists.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use toolcell_catalog::{Digest, Error, ErrorKind, Plugin, ScopeId};
use toolcell_sandbox::MAX_COMPONENT_SIZE;

use super::layout::{File, Layout};
use super::stamp::Stamp;
use crate::config::read::{self, Failure};
use crate::config::signatures::Signers;
use crate::offer::context::Base;
use crate::offer::handles::ComponentHandle;
use crate::offer::last_good::LastGood;
use crate::offer::levels::{Level, PluginKey};

#[derive(Default)]
pub(super) struct FileCache(Mutex<HashMap<Level, Remembered>>);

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
    code: LastGood,
    /// Spares reading, hashing and verifying the file again for every scope.
    content: Option<(Stamps, Digest)>,
}

/// Of a component and of its signature.
type Stamps = (Stamp, Option<Stamp>);

impl FileCache {
    /// `scope` is the one that the layout was scanned for, if it is not whole.
    pub fn forget_what_is_gone(&self, layout: &Layout, scope: Option<&ScopeId>) {
        let mut levels = self.0.lock();
        let looked_at =
            scope.map_or_else(|| levels.keys().cloned().collect(), |it| Level::around(it).to_vec());
        for level in looked_at {
            let is_unknown = level.lineage().iter().any(|it| matches!(layout.levels.get(it), Some(Err(_))));
            match (layout.levels.get(&level), levels.get_mut(&level)) {
                (Some(Ok(contents)), Some(remembered)) => {
                    remembered.components.retain(|name, _| contents.components.contains_key(name));
                    remembered.enabled.take_if(|_| contents.enabled.is_empty());
                }
                _ if is_unknown => {}
                _ => drop(levels.remove(&level)),
            }
        }
    }

    pub fn slot(&self, key: &PluginKey) -> Slot {
        let mut levels = self.0.lock();
        levels.entry(key.level.clone()).or_default().components.entry(key.name.clone()).or_default().clone()
    }

    /// Records the list if it could be read, and gives the one to use.
    pub fn enabled(&self, level: &Level, read: Option<Vec<String>>) -> Option<Vec<String>> {
        let mut levels = self.0.lock();
        let kept = &mut levels.entry(level.clone()).or_default().enabled;
        *kept = read.or(kept.take());
        kept.clone()
    }
}

impl Slot {
    /// The outcome, if the file is as it was. Blocks on the file system.
    pub fn unchanged(&self, file: &File, base: &Base) -> Option<LastGood> {
        let mut seen = self.0.try_lock().ok()?;
        let current = recalled(seen.content, settled_stamps(file, base).ok()?, base)?;
        Some(seen.outcome(current))
    }

    pub async fn load(&self, file: &File, base: &Arc<Base>) -> LastGood {
        let mut seen = self.0.lock().await;
        let current = match seen.look(file, base).await {
            Found::Known(current) => current,
            Found::New(plugin) => base.sandbox.load(&plugin).await.map_err(refusal),
        };
        seen.outcome(current)
    }

    /// The outcome, if it takes no compiler to tell. `readers` bounds the files that are in memory.
    pub async fn known(&self, file: &File, base: &Arc<Base>, readers: &Semaphore) -> Option<LastGood> {
        let (mut seen, _turn) = (self.0.lock().await, readers.acquire().await);
        let Found::Known(current) = seen.look(file, base).await else { return None };
        Some(seen.outcome(current))
    }
}

impl Seen {
    async fn look(&mut self, file: &File, base: &Arc<Base>) -> Found {
        let (file, before, base) = (file.clone(), self.content, base.clone());
        let look = move || {
            let stamps = settled_stamps(&file, &base)?;
            if let Some(current) = recalled(before, stamps, &base) {
                return Ok((before, Found::Known(current)));
            }
            let wasm = read::try_bytes(&file.path, MAX_COMPONENT_SIZE)?;
            if let Some(signers) = &base.signers {
                signers.check(&wasm, Signers::read_beside(&file.path)?.as_deref())?;
            }
            let plugin = Plugin::new(&file.stem, wasm).map_err(|error| error.to_string())?;
            let content = stamps.map(|stamps| (stamps, plugin.digest()));
            let known = verdict(plugin.digest(), &base);
            Ok((content, known.map_or_else(|| Found::New(Box::new(plugin)), Found::Known)))
        };
        let looked = spawn_blocking(look).await.unwrap_or_else(|error| Err(error.to_string().into()));
        let (content, found) = looked.unwrap_or_else(|why| (None, Found::Known(Err(why))));
        self.content = content;
        found
    }

    fn outcome(&mut self, current: Result<ComponentHandle, Failure>) -> LastGood {
        self.code.record(current);
        self.code.clone()
    }
}

/// What a file came to when it was last read, if it still has the same stamps.
fn recalled(
    before: Option<(Stamps, Digest)>,
    stamps: Option<Stamps>,
    base: &Base,
) -> Option<Result<ComponentHandle, Failure>> {
    let (_, digest) = before.filter(|(old, _)| Some(*old) == stamps)?;
    verdict(digest, base)
}

fn verdict(digest: Digest, base: &Base) -> Option<Result<ComponentHandle, Failure>> {
    Some(base.sandbox.known(digest)?.map_err(refusal))
}

fn refusal(error: Error) -> Failure {
    Failure { why: error.to_string(), is_transient: error.kind() == ErrorKind::Busy }
}

fn settled_stamps(file: &File, base: &Base) -> Result<Option<Stamps>, Failure> {
    let signed =
        base.signers.as_ref().and_then(|_| Stamp::of(&Signers::path_beside(&file.path).metadata().ok()?));
    let stamps = Stamp::of(&read::metadata(&file.path)?).map(|stamp| (stamp, signed));
    Ok(stamps.filter(|(stamp, signed)| stamp.is_settled() && signed.iter().all(Stamp::is_settled)))
}

enum Found {
    Known(Result<ComponentHandle, Failure>),
    New(Box<Plugin>),
}
