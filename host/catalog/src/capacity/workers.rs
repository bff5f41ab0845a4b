//! Runs long work on blocking threads, so that the executor's own threads stay free to answer.
//!
//! A call starts on its caller's thread, since most are over before a change of thread would be. One that
//! turns out long says so with [`yield_now`], and from then on runs in slices on a worker.

mod slices;

use std::cell::Cell;
use std::future::poll_fn;
use std::num::NonZero;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::timeout;

use crate::capacity::TenantSemaphores;
use crate::model::TenantId;
use tokio_util::sync::CancellationToken;

/// How long work runs before the next in line has its turn.
const SLICE: Duration = Duration::from_millis(5);
/// The longest that work which is to end waits for the tenant's other work to have ended.
const MAX_STOP_WAIT: Duration = Duration::from_millis(250);

/// The turns on worker threads. A tenant has one for each core, and the node has two, so no tenant has all.
pub struct Workers {
    cores: usize,
    tenants: TenantSemaphores,
    /// One more turn for each tenant, in which its work ends.
    stopping: TenantSemaphores,
    node: Arc<Semaphore>,
}

/// The permits of the tenant and of the node.
type Turn = (OwnedSemaphorePermit, OwnedSemaphorePermit);

/// When and how work is to end, whether or not it has a turn.
#[derive(Clone, Copy, Default)]
pub(crate) struct Until<'a> {
    pub deadline: Option<Instant>,
    pub cancellation: Option<&'a CancellationToken>,
    /// Whether a caller who drops the work waits until it is gone. Otherwise a worker drops it a moment later.
    pub drop_waits: bool,
}

/// Where the future that this thread is polling runs, and what it has asked for during this poll.
#[derive(Clone, Copy, PartialEq)]
enum Polling {
    /// Outside of [`Workers::drive`], so it cannot move.
    Elsewhere,
    OnExecutor {
        wants_worker: bool,
    },
    OnWorker {
        keeps_turn: bool,
    },
    /// On a worker without a turn, only so that the work can notice its deadline or cancellation.
    ToStop,
}

thread_local! {
    static POLLING: Cell<Polling> = const { Cell::new(Polling::Elsewhere) };
}

/// Lets other work run, and asks to go on on a worker.
pub async fn yield_now() {
    if matches!(POLLING.get(), Polling::OnExecutor { .. }) {
        POLLING.set(Polling::OnExecutor { wants_worker: true });
    }
    tokio::task::yield_now().await;
    // It may be polled again before it has moved. A worker then wakes it, or else the timer or token that stopped it.
    let must_wait = || matches!(POLLING.get(), Polling::OnExecutor { wants_worker: true } | Polling::ToStop);
    poll_fn(|_| if must_wait() { Poll::Pending } else { Poll::Ready(()) }).await;
}

/// Moves to a worker, before a step that is long and cannot yield.
pub async fn leave_executor() {
    if !is_on_worker() {
        yield_now().await;
    }
}

/// Whether the current future has a worker's turn.
pub fn is_on_worker() -> bool {
    matches!(POLLING.get(), Polling::OnWorker { .. })
}

/// Asks that the yield which ends this poll does not end the turn, since the work holds much memory.
pub fn keep_turn() {
    if is_on_worker() {
        POLLING.set(Polling::OnWorker { keeps_turn: true });
    }
}

/// Polls in the given state, and also gives the state that the poll left.
fn poll_as<T>(polling: Polling, poll: impl FnOnce() -> T) -> (T, Polling) {
    struct Restore(Polling);
    impl Drop for Restore {
        fn drop(&mut self) {
            POLLING.set(self.0);
        }
    }
    let _outer = Restore(POLLING.replace(polling));
    (poll(), POLLING.get())
}

impl Workers {
    pub(crate) fn new() -> Arc<Self> {
        Self::with_cores(std::thread::available_parallelism().map_or(1, NonZero::get))
    }

    fn with_cores(cores: usize) -> Arc<Self> {
        Arc::new(Self {
            cores,
            tenants: TenantSemaphores::default(),
            stopping: TenantSemaphores::default(),
            node: Arc::new(Semaphore::new(2 * cores)),
        })
    }

    /// Runs `work` in one of the tenant's turns. None if it panicked, or the executor is shutting down.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        tenant: &TenantId,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        // The caller may itself need a turn to be polled, so a task waits for this one. The set aborts it when dropped.
        let (workers, tenant, mut task) = (self.clone(), tenant.clone(), JoinSet::new());
        task.spawn(async move { run_in(Some(workers.turn(&tenant).await?), work).await });
        task.join_next().await?.ok()?
    }

    /// Polls `work` here until it asks for a worker, and then in slices on those. None as for [`run`](Self::run).
    pub(crate) async fn drive<T: Send + 'static>(
        self: &Arc<Self>,
        tenant: &TenantId,
        until: Until<'_>,
        mut work: BoxFuture<'static, T>,
    ) -> Option<T> {
        let here = poll_fn(|context| {
            match poll_as(Polling::OnExecutor { wants_worker: false }, || work.as_mut().poll(context)) {
                (Poll::Pending, Polling::OnExecutor { wants_worker: true }) => Poll::Ready(None),
                (polled, _) => polled.map(Some),
            }
        });
        match here.await {
            None => slices::start(self.clone(), tenant.clone(), until, work).await,
            done => done,
        }
    }

    /// Freeing a large instance takes milliseconds, so calls whose deadlines fall together end one after another.
    async fn turn_to_stop(&self, tenant: &TenantId) -> Option<OwnedSemaphorePermit> {
        timeout(MAX_STOP_WAIT, self.stopping.semaphore(tenant, 1).acquire_owned()).await.ok()?.ok()
    }

    async fn turn(&self, tenant: &TenantId) -> Option<Turn> {
        let own = self.tenants.semaphore(tenant, self.cores).acquire_owned().await.ok()?;
        Some((own, self.node.clone().acquire_owned().await.ok()?))
    }
}

async fn run_in<T: Send + 'static>(
    turn: Option<Turn>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (own, node) = turn.unzip();
    let mut working = spawn_blocking(move || {
        // The work goes on if its caller is dropped, so the tenant's permit stays with the thread.
        let _own = own;
        work()
    });
    if let Ok(done) = timeout(2 * SLICE, &mut working).await {
        return done.ok();
    }
    // Work that cannot yield must not hold up other tenants' slices. The system's scheduler shares the cores.
    drop(node);
    working.await.ok()
}

#[cfg(test)]
mod tests;
