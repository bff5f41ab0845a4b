//! Loads many components at once, so that a slow one holds up as few others as it can.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream, FuturesUnordered};
use futures_util::{FutureExt, StreamExt};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::Folder;
use super::layout::File;
use crate::offer::last_good::LastGood;
use crate::offer::levels::PluginKey;

/// Bounds the files in memory: those being hashed, and those that wait for the compiler.
const FILES_AT_ONCE: usize = 8;
const LARGE_FILES_AT_ONCE: usize = 2;

pub(super) type Loads = BoxStream<'static, (PluginKey, LastGood)>;

struct LoadPermits {
    reading: Semaphore,
    /// Permits to compile: for small files, and for large ones.
    compiling: [Semaphore; 2],
}

impl Folder {
    pub(super) fn load(&self, mut files: BTreeMap<PluginKey, File>) -> Loads {
        let (folder, all) = (self.clone(), files.clone());
        let loads = async move {
            // All files are checked on one thread, since switching threads costs more than checking a file.
            let checker = folder.clone();
            let unchanged = spawn_blocking(move || checker.unchanged(all)).await.unwrap_or_default();
            files.retain(|key, _| !unchanged.contains_key(key));
            stream::iter(unchanged).chain(folder.load_each(files))
        };
        loads.flatten_stream().boxed()
    }

    fn unchanged(&self, files: BTreeMap<PluginKey, File>) -> BTreeMap<PluginKey, LastGood> {
        let outcome = |(key, file): (PluginKey, File)| {
            let outcome = self.0.cache.slot(&key).unchanged(&file, &self.0.context)?;
            Some((key, outcome))
        };
        files.into_iter().filter_map(outcome).collect()
    }

    fn load_each(&self, files: BTreeMap<PluginKey, File>) -> Loads {
        let permits = Arc::new(LoadPermits {
            reading: Semaphore::new(FILES_AT_ONCE),
            compiling: [FILES_AT_ONCE, LARGE_FILES_AT_ONCE].map(Semaphore::new),
        });
        let loads = files.into_iter().map(|(key, file)| {
            let (folder, permits) = (self.clone(), permits.clone());
            async move { (key.clone(), folder.load_one(&key, &file, &permits).await) }
        });
        FuturesUnordered::from_iter(loads).boxed()
    }

    /// A tenant's files compile one at a time, so that its slow ones cannot take every compiler. Large files have a
    /// queue of their own, and content that is already loaded does not queue.
    async fn load_one(&self, key: &PluginKey, file: &File, permits: &LoadPermits) -> LastGood {
        let slot = self.0.cache.slot(key);
        let context = &self.0.context;
        let sized = file.clone();
        let queue = usize::from(spawn_blocking(move || sized.is_large()).await.unwrap_or_default());
        let (semaphores, compiling) = (&self.0.loading[queue], &permits.compiling[queue]);
        let tenant = key.level.0.tenant().and_then(|tenant| tenant.parse().ok());
        let semaphore = tenant.map_or_else(|| Arc::new(Semaphore::new(1)), |it| semaphores.semaphore(&it, 1));
        let _permits = match semaphore.try_acquire().ok().zip(compiling.try_acquire().ok()) {
            Some(acquired) => Some(acquired),
            None => match slot.known(file, context, &permits.reading).await {
                Some(outcome) => return outcome,
                None => semaphore.acquire().await.ok().zip(compiling.acquire().await.ok()),
            },
        };
        slot.load(file, context).await
    }
}
