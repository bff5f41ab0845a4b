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

/// Bounds the bytes that are being hashed, and those that wait in memory for the compiler.
const FILES_AT_ONCE: usize = 8;
const LARGE_FILES_AT_ONCE: usize = 2;

pub(super) type Loads = BoxStream<'static, (PluginKey, LastGood)>;

struct Room {
    reading: Semaphore,
    /// For small files, and for large ones.
    compiling: [Semaphore; 2],
}

impl Folder {
    pub(super) fn load(&self, mut files: BTreeMap<PluginKey, File>) -> Loads {
        let (folder, all) = (self.clone(), files.clone());
        let loads = async move {
            // All on one thread, since a change of thread costs more than a look at a file.
            let looker = folder.clone();
            let unchanged = spawn_blocking(move || looker.unchanged(all)).await.unwrap_or_default();
            files.retain(|key, _| !unchanged.contains_key(key));
            stream::iter(unchanged).chain(folder.load_each(files))
        };
        loads.flatten_stream().boxed()
    }

    fn unchanged(&self, files: BTreeMap<PluginKey, File>) -> BTreeMap<PluginKey, LastGood> {
        let outcome = |(key, file): (PluginKey, File)| {
            let outcome = self.0.cache.slot(&key).unchanged(&file, &self.0.base)?;
            Some((key, outcome))
        };
        files.into_iter().filter_map(outcome).collect()
    }

    fn load_each(&self, files: BTreeMap<PluginKey, File>) -> Loads {
        let room = Arc::new(Room {
            reading: Semaphore::new(FILES_AT_ONCE),
            compiling: [FILES_AT_ONCE, LARGE_FILES_AT_ONCE].map(Semaphore::new),
        });
        let loads = files.into_iter().map(|(key, file)| {
            let (folder, room) = (self.clone(), room.clone());
            async move { (key.clone(), folder.load_one(&key, &file, &room).await) }
        });
        FuturesUnordered::from_iter(loads).boxed()
    }

    /// A tenant's files compile one at a time, so that its slow ones cannot take every compiler. Large ones
    /// have a queue of their own, and content that is known waits for no turn.
    async fn load_one(&self, key: &PluginKey, file: &File, room: &Room) -> LastGood {
        let slot = self.0.cache.slot(key);
        let base = &self.0.base;
        let sized = file.clone();
        let queue = usize::from(spawn_blocking(move || sized.is_large()).await.unwrap_or_default());
        let (semaphores, compiling) = (&self.0.loading[queue], &room.compiling[queue]);
        let tenant = key.level.0.tenant().and_then(|tenant| tenant.parse().ok());
        let semaphore = tenant.map_or_else(|| Arc::new(Semaphore::new(1)), |it| semaphores.semaphore(&it, 1));
        let _turn = match semaphore.try_acquire().ok().zip(compiling.try_acquire().ok()) {
            Some(turn) => Some(turn),
            None => match slot.known(file, base, &room.reading).await {
                Some(outcome) => return outcome,
                None => semaphore.acquire().await.ok().zip(compiling.acquire().await.ok()),
            },
        };
        slot.load(file, base).await
    }
}
