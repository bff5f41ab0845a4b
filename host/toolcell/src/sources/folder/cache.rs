//! Remembers the last good version of each component and `enabled.json`, for as long as the file exists.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use toolcell_catalog::internal::PluginExt;
use toolcell_catalog::{Digest, Error, ErrorKind, Plugin, ScopeId};
use toolcell_sandbox::MAX_COMPONENT_SIZE;

use super::layout::{File, Layout};
use super::stamp::Stamp;
use crate::config::lock::{self, ToolPins};
use crate::config::plugin_file;
use crate::config::read::{self, Failure};
use crate::config::signatures::Signers;
use crate::offer::context::SourceContext;
use crate::offer::handles::ComponentHandle;
use crate::offer::last_good::LastGood;
use crate::offer::levels::{Level, PluginKey};

#[derive(Default)]
pub(super) struct FileCache(Mutex<HashMap<Level, CachedLevel>>);

/// What is remembered of one level's files.
#[derive(Default)]
struct CachedLevel {
    components: HashMap<String, ComponentSlot>,
    enabled: Option<Vec<String>>,
    /// The lock file's pins with its stamp, since they may be megabytes.
    pins: Option<(Option<Stamp>, Arc<ToolPins>)>,
}

/// The cache entry of one component file. Scopes that load it together take turns, so only the first reads it.
#[derive(Clone, Default)]
pub(super) struct ComponentSlot(Arc<tokio::sync::Mutex<CachedComponent>>);

#[derive(Default)]
struct CachedComponent {
    code: LastGood,
    /// The file's stamps and digest, which save reading, hashing and verifying it again for every scope.
    content: Option<(Stamps, Digest)>,
}

/// The stamps of a component and of its signature.
type Stamps = (Stamp, Option<Stamp>);

impl FileCache {
    /// Forgets the files that the layout lacks. If the layout was scanned for one `scope`, other levels are left alone.
    pub fn forget_what_is_gone(&self, layout: &Layout, scope: Option<&ScopeId>) {
        let mut levels = self.0.lock();
        let looked_at =
            scope.map_or_else(|| levels.keys().cloned().collect(), |it| Level::visible_to(it).to_vec());
        for level in looked_at {
            let is_unknown = level.lineage().iter().any(|it| matches!(layout.levels.get(it), Some(Err(_))));
            match (layout.levels.get(&level), levels.get_mut(&level)) {
                (Some(Ok(contents)), Some(cached)) => {
                    cached.components.retain(|name, _| contents.components.contains_key(name));
                    cached.enabled.take_if(|_| contents.enabled.is_empty());
                    cached.pins.take_if(|_| contents.lock.is_none());
                }
                _ if is_unknown => {}
                _ => drop(levels.remove(&level)),
            }
        }
    }

    pub fn slot(&self, key: &PluginKey) -> ComponentSlot {
        let mut levels = self.0.lock();
        levels.entry(key.level.clone()).or_default().components.entry(key.name.clone()).or_default().clone()
    }

    /// Records a level's `enabled.json` if it could be read, and returns its last good list.
    pub fn enabled(&self, level: &Level, read: Option<Vec<String>>) -> Option<Vec<String>> {
        let mut levels = self.0.lock();
        let kept = &mut levels.entry(level.clone()).or_default().enabled;
        *kept = read.or(kept.take());
        kept.clone()
    }

    /// Reads the pins of the lock file, unless it has not changed. Blocks on the file system.
    pub fn pins(&self, file: &File) -> Result<Arc<ToolPins>, Failure> {
        let stamp = Stamp::of(&read::metadata(&file.path)?).filter(Stamp::is_settled);
        if let Some((_, pins)) = self.last_pins().filter(|(old, _)| old.is_some() && *old == stamp) {
            return Ok(pins);
        }
        let text = read::decode(&read::try_bytes(&file.path, lock::MAX_SIZE)?)?;
        let pins = Arc::new(ToolPins::of_lock(&text)?);
        self.0.lock().entry(Level::EVERYONE).or_default().pins = Some((stamp, pins.clone()));
        Ok(pins)
    }

    /// The pins as they were last read, with the file's stamp if that had settled.
    pub fn last_pins(&self) -> Option<(Option<Stamp>, Arc<ToolPins>)> {
        self.0.lock().get(&Level::EVERYONE)?.pins.clone()
    }
}

impl ComponentSlot {
    /// Returns the outcome if the file has not changed since it was last loaded. Blocks on the file system.
    pub fn unchanged(&self, file: &File, context: &SourceContext) -> Option<LastGood> {
        let mut cached = self.0.try_lock().ok()?;
        let current = cached_result(cached.content, settled_stamps(file, context).ok()?, context)?;
        Some(cached.outcome(current))
    }

    pub async fn load(&self, file: &File, context: &Arc<SourceContext>) -> LastGood {
        let mut cached = self.0.lock().await;
        let current = match cached.inspect(file, context).await {
            Inspected::Known(current) => current,
            Inspected::New(plugin) => context.sandbox.load(&plugin).await.map_err(refusal),
        };
        cached.outcome(current)
    }

    /// Returns the outcome if it is known without compiling. `readers` bounds the files that are in memory.
    pub async fn known(
        &self,
        file: &File,
        context: &Arc<SourceContext>,
        readers: &Semaphore,
    ) -> Option<LastGood> {
        let mut cached = self.0.lock().await;
        let _permit = readers.acquire().await;
        let Inspected::Known(current) = cached.inspect(file, context).await else { return None };
        Some(cached.outcome(current))
    }
}

impl CachedComponent {
    async fn inspect(&mut self, file: &File, context: &Arc<SourceContext>) -> Inspected {
        let (file, before, context) = (file.clone(), self.content, context.clone());
        let inspect = move || {
            let stamps = settled_stamps(&file, &context)?;
            if let Some(current) = cached_result(before, stamps, &context) {
                return Ok((before, Inspected::Known(current)));
            }
            let wasm = read::try_bytes(&file.path, MAX_COMPONENT_SIZE)?;
            if let Some(signers) = &context.signers {
                signers.check(&wasm, Signers::read_beside(&file.path)?.as_deref())?;
            }
            plugin_file::check_content(&file.origin, &wasm)?;
            let plugin = Plugin::from_vec(&file.stem, wasm).map_err(|error| error.to_string())?;
            let content = stamps.map(|stamps| (stamps, plugin.digest()));
            let known = known_result(plugin.digest(), &context);
            Ok((content, known.map_or_else(|| Inspected::New(Box::new(plugin)), Inspected::Known)))
        };
        let inspected = spawn_blocking(inspect).await.unwrap_or_else(|error| Err(error.to_string().into()));
        let (content, found) = inspected.unwrap_or_else(|why| (None, Inspected::Known(Err(why))));
        self.content = content;
        found
    }

    fn outcome(&mut self, current: Result<ComponentHandle, Failure>) -> LastGood {
        self.code.record(current);
        self.code.clone()
    }
}

/// The result of a file's last load, if the file still has the same stamps.
fn cached_result(
    before: Option<(Stamps, Digest)>,
    stamps: Option<Stamps>,
    context: &SourceContext,
) -> Option<Result<ComponentHandle, Failure>> {
    let (_, digest) = before.filter(|(old, _)| Some(*old) == stamps)?;
    known_result(digest, context)
}

fn known_result(digest: Digest, context: &SourceContext) -> Option<Result<ComponentHandle, Failure>> {
    Some(context.sandbox.known(digest)?.map_err(refusal))
}

fn refusal(error: Error) -> Failure {
    Failure { why: error.to_string(), is_transient: error.kind() == ErrorKind::Busy }
}

fn settled_stamps(file: &File, context: &SourceContext) -> Result<Option<Stamps>, Failure> {
    let signed =
        context.signers.as_ref().and_then(|_| Stamp::of(&Signers::path_beside(&file.path).metadata().ok()?));
    let stamps = Stamp::of(&read::metadata(&file.path)?).map(|stamp| (stamp, signed));
    Ok(stamps.filter(|(stamp, signed)| stamp.is_settled() && signed.iter().all(Stamp::is_settled)))
}

enum Inspected {
    Known(Result<ComponentHandle, Failure>),
    New(Box<Plugin>),
}
