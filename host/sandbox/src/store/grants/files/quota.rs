//! Keeps a writable folder's size within its quota.
//!
//! Each write is added to a tally, and nothing is ever taken off. When the tally is old, or a write would not fit,
//! the folder is measured. So deleting makes room, and what others put there counts too.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use cap_fs_ext::MetadataExt;
use cap_primitives::fs::{self, Metadata};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use toolcell_catalog::internal::workers::Workers;
use toolcell_catalog::internal::{CatalogExt, Sweeper};
use toolcell_catalog::{Call, TenantId};

/// The least that a file or a folder counts as, so that the quota also bounds their number.
pub(super) const ENTRY_SIZE: u64 = 4 << 10;
/// A measurement is trusted for at least this long.
const MIN_TRUSTED_FOR: Duration = Duration::from_secs(1);
/// A slow measurement is trusted for this many times as long as it took.
const TRUST_FACTOR: u32 = 50;

/// The writable folders that are in use, by device and inode. Plugins and tenants that share one share its tally.
static FOLDERS: LazyLock<Mutex<HashMap<FolderId, Arc<Usage>>>> = LazyLock::new(Mutex::default);
static FOLDERS_SWEEPER: LazyLock<Sweeper> = LazyLock::new(Sweeper::default);

type FolderId = (u64, u64);

#[derive(Default)]
struct Usage {
    /// The tally is locked while the folder is changed or measured, so that a measurement misses nothing.
    tally: Arc<tokio::sync::Mutex<Tally>>,
    /// The files that guests have open. A deleted file is in no folder, and still takes space.
    open: Mutex<Vec<Weak<File>>>,
    open_sweeper: Sweeper,
}

#[derive(Default)]
struct Tally {
    bytes: u64,
    trusted_until: Option<Instant>,
}

/// The quota under which one instance writes to one granted folder.
pub(super) struct Quota {
    usage: Arc<Usage>,
    folder: Arc<File>,
    limit: u64,
    workers: Arc<Workers>,
    tenant: TenantId,
    was_exceeded: AtomicBool,
}

impl Usage {
    fn of(folder: &Metadata) -> Arc<Self> {
        let mut folders = FOLDERS.lock();
        FOLDERS_SWEEPER.sweep_if_due(folders.len(), || {
            folders.retain(|_, usage| Arc::strong_count(usage) > 1);
            folders.len()
        });
        folders.entry((folder.dev(), folder.ino())).or_default().clone()
    }
}

impl Quota {
    /// Blocks on the file system.
    pub fn new(folder: &Arc<File>, limit: u64, call: &Call) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            usage: Usage::of(&Metadata::from_file(folder)?),
            folder: folder.clone(),
            limit,
            workers: call.catalog().workers().clone(),
            tenant: call.scope().tenant().clone(),
            was_exceeded: AtomicBool::new(false),
        }))
    }

    /// Whether a write has been refused since this was last asked.
    pub fn take_refusal(&self) -> bool {
        self.was_exceeded.swap(false, Relaxed)
    }

    pub fn is_of_same_folder(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.usage, &other.usage)
    }

    pub fn note_open(&self, file: &Arc<File>) {
        let mut open = self.usage.open.lock();
        self.usage.open_sweeper.sweep_if_due(open.len(), || {
            open.retain(|file| file.strong_count() > 0);
            open.len()
        });
        open.push(Arc::downgrade(file));
    }

    /// Makes a `change` if the folder has room for its `growth`. Both run on a blocking thread.
    pub async fn change<T: Send + 'static>(
        self: Arc<Self>,
        growth: impl FnOnce() -> io::Result<u64> + Send + 'static,
        change: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let mut tally = self.usage.tally.clone().lock_owned().await;
        let limit = self.limit;
        let by_tally = spawn_blocking(move || {
            let growth = growth()?;
            let is_trusted = tally.trusted_until.is_some_and(|until| Instant::now() < until);
            match growth == 0 || (is_trusted && tally.add(growth, limit)) {
                true => change().map(Ok),
                false => Ok(Err((tally, growth, change))),
            }
        });
        let (mut tally, growth, change) = match by_tally.await?? {
            Ok(done) => return Ok(done),
            Err(undecided) => undecided,
        };
        let quota = self.clone();
        let by_measure = self.workers.run(&self.tenant, move || {
            *tally = quota.measure()?;
            if tally.add(growth, limit) {
                return change();
            }
            quota.was_exceeded.store(true, Relaxed);
            Err(disk_full())
        });
        by_measure.await.unwrap_or_else(|| Err(ErrorKind::Interrupted.into()))
    }

    fn measure(&self) -> io::Result<Tally> {
        let began = Instant::now();
        let mut bytes = size_of_contents(&self.folder, self.limit)?;
        let open = Vec::from_iter(self.usage.open.lock().iter().filter_map(Weak::upgrade));
        let mut deleted = HashMap::new();
        for file in open {
            let metadata = Metadata::from_file(&file)?;
            if metadata.nlink() == 0 {
                deleted.insert(metadata.ino(), counted_size(&metadata));
            }
        }
        bytes = deleted.into_values().fold(bytes, u64::saturating_add);
        let trusted_for = MIN_TRUSTED_FOR.max(began.elapsed() * TRUST_FACTOR);
        // Past the limit the count was cut short, and another grant of the folder may have a higher limit.
        Ok(Tally { bytes, trusted_until: (bytes <= self.limit).then(|| Instant::now() + trusted_for) })
    }
}

impl Tally {
    fn add(&mut self, growth: u64, limit: u64) -> bool {
        let fits = self.bytes.saturating_add(growth) <= limit;
        if fits {
            self.bytes += growth;
        }
        fits
    }
}

/// Returns by how much an open file grows if it is to reach the offset `end`.
pub(super) fn growth_to(file: &File, end: u64) -> io::Result<u64> {
    Ok(end.saturating_sub(counted_size(&Metadata::from_file(file)?)))
}

pub(super) fn counted_size(metadata: &Metadata) -> u64 {
    if metadata.is_file() { metadata.len().max(ENTRY_SIZE) } else { ENTRY_SIZE }
}

/// Measures a folder, and stops once past `limit`. Only one folder is open at a time, however deep they nest.
fn size_of_contents(folder: &File, limit: u64) -> io::Result<u64> {
    // Files that have gone meanwhile are skipped, as are those that the host may not read, which no guest put there.
    let is_skipped =
        |error: &io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied);
    let (mut bytes, mut path) = (0_u64, Vec::new());
    let mut unvisited: Vec<(usize, OsString)> = vec![(0, ".".into())];
    while let Some((depth, name)) = unvisited.pop() {
        path.truncate(depth);
        path.push(name);
        let entries = match fs::read_dir(folder, &PathBuf::from_iter(&path)) {
            Err(error) if is_skipped(&error) => continue,
            entries => entries?,
        };
        for entry in entries {
            let (metadata, entry) = match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
                Err(error) if is_skipped(&error) => continue,
                found => found?,
            };
            bytes = bytes.saturating_add(counted_size(&metadata));
            if bytes > limit {
                return Ok(bytes);
            }
            if metadata.is_dir() {
                unvisited.push((depth + 1, entry.file_name()));
            }
        }
    }
    Ok(bytes)
}

/// The error for an exceeded quota. wasmtime-wasi goes by the system's error number, and has no case for `EDQUOT`.
fn disk_full() -> io::Error {
    #[cfg(unix)]
    return rustix::io::Errno::NOSPC.into();
    #[cfg(not(unix))]
    ErrorKind::StorageFull.into()
}
