//! What all runtimes of one process share: threads and the log. A forked child gets its own.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock, OnceLock};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio_util::task::TaskTracker;
use toolcell::{CancellationToken, Error, ErrorKind, Result};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const DEFAULT_LOG: &str = "error,toolcell=warn,rmcp=off";
const BACKLOG_LINES: usize = 4096;

static CURRENT: LazyLock<ArcSwap<&'static Process>> = LazyLock::new(|| {
    start_logging();
    ArcSwap::from_pointee(Process::new(false))
});

pub(crate) struct Process {
    id: u32,
    executor: OnceLock<std::io::Result<Runtime>>,
    /// Standard error, written by a thread of its own, so that a full pipe holds up no call.
    log: OnceLock<(NonBlocking, Mutex<Option<WorkerGuard>>)>,
    /// Closes every runtime.
    pub exiting: CancellationToken,
    /// A task for each runtime that has not finished closing.
    pub runtimes: TaskTracker,
    pub open_sqlite_files: AtomicUsize,
    /// Whether a SQLite file was open at the fork. SQLite then counts on locks that only the parent holds.
    pub has_inherited_sqlite: bool,
}

impl Process {
    fn new(has_inherited_sqlite: bool) -> &'static Self {
        Box::leak(Box::new(Self {
            id: std::process::id(),
            executor: OnceLock::new(),
            log: OnceLock::new(),
            exiting: CancellationToken::new(),
            runtimes: TaskTracker::new(),
            open_sqlite_files: 0.into(),
            has_inherited_sqlite,
        }))
    }

    pub fn current() -> &'static Self {
        let known = CURRENT.load_full();
        if known.is_inherited() {
            let has_sqlite = known.has_inherited_sqlite || known.open_sqlite_files.load(SeqCst) > 0;
            CURRENT.compare_and_swap(&known, Arc::new(Self::new(has_sqlite)));
        }
        **CURRENT.load()
    }

    /// Whether this is the state of a parent process. Its threads are gone, and may have left any lock held.
    pub fn is_inherited(&self) -> bool {
        self.id != std::process::id()
    }

    pub fn executor(&self) -> Result<&Runtime> {
        if self.is_inherited() {
            let message = "this runtime was opened before the process forked. Open one in each process, after the fork.";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        let executor = self
            .executor
            .get_or_init(|| Builder::new_multi_thread().thread_name("toolcell").enable_all().build());
        executor
            .as_ref()
            .map_err(|error| Error::new(ErrorKind::Internal, format!("cannot start threads: {error}")))
    }

    /// Reseeds this thread's random numbers once in each process, or forked children would give their guests the same.
    pub fn reseed_thread(&self) -> Result<()> {
        thread_local!(static SEEDED_IN: Cell<u32> = const { Cell::new(0) });
        if SEEDED_IN.get() != self.id {
            let failed =
                |error| Error::new(ErrorKind::Internal, format!("the system has no random numbers: {error}"));
            rand::rng().reseed().map_err(failed)?;
            fastrand::seed(rand::random());
            SEEDED_IN.set(self.id);
        }
        Ok(())
    }

    /// Drops a value where it can spawn tasks. In a forked child it is leaked, since it would clean up after the parent.
    pub fn release<T>(&self, value: T) {
        match self.executor() {
            Ok(executor) => {
                let _context = executor.enter();
                drop(value);
            }
            Err(_) => std::mem::forget(value),
        }
    }

    fn log_writer(&self) -> NonBlocking {
        let start = || {
            let (writer, flush) =
                NonBlockingBuilder::default().buffered_lines_limit(BACKLOG_LINES).finish(std::io::stderr());
            (writer, Mutex::new(Some(flush)))
        };
        self.log.get_or_init(start).0.clone()
    }
}

fn start_logging() {
    let wanted = std::env::var("TOOLCELL_LOG").ok().and_then(|filter| filter.parse().ok());
    let filter: Targets = wanted.or_else(|| DEFAULT_LOG.parse().ok()).unwrap_or_default();
    let lines = tracing_subscriber::fmt::layer().with_writer(|| Process::current().log_writer());
    // A program that also runs the command has that one's log.
    let _ = tracing_subscriber::registry().with(lines).with(filter).try_init();
}

/// Closes every runtime and waits for that, so that a program which exits loses no record and leaves no child.
pub fn shut_down() {
    let Some(process) = LazyLock::get(&CURRENT).map(|_| Process::current()) else { return };
    process.exiting.cancel();
    process.runtimes.close();
    if let Some(Ok(executor)) = process.executor.get() {
        executor.block_on(process.runtimes.wait());
    }
    if let Some((_, flush)) = process.log.get() {
        flush.lock().take();
    }
}
