//! Runs long work on blocking threads, so that the executor's own threads stay free to answer.
//!
//! A call starts on its caller's thread, since most calls end faster than a change of thread. A call that turns out
//! long says so with [`yield_now`], and from then on runs in time slices on a worker. A *turn* is the permission to
//! use a worker thread for one slice.

mod slices;

use std::cell::Cell;
use std::future::poll_fn;
use std::num::NonZero;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::capacity::{Deadline, TenantSemaphores};
use crate::model::TenantId;

/// How long work runs before other waiting work gets a turn.
const SLICE: Duration = Duration::from_millis(5);
/// The longest that work which must stop waits for the tenant's other work to finish stopping.
const MAX_STOP_WAIT: Duration = Duration::from_millis(250);

/// Hands out turns on worker threads. A tenant gets one for each core and the node has two, so no tenant can take all.
pub struct Workers {
    cores: usize,
    tenants: TenantSemaphores,
    /// One extra turn for each tenant, which is used only to stop work.
    stopping: TenantSemaphores,
    node: Arc<Semaphore>,
}

/// The permits of the tenant and of the node.
type Turn = (OwnedSemaphorePermit, OwnedSemaphorePermit);

/// When and how work is to end, whether or not it has a turn.
#[derive(Clone, Copy, Default)]
pub(crate) struct StopPolicy<'a> {
    /// Called only for work that moves to a worker, which spares brief calls a reference count.
    pub deadline: Option<&'a (dyn Fn() -> Arc<dyn Deadline> + Sync)>,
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

/// Lets other work run, and asks to continue on a worker.
pub async fn yield_now() {
    if matches!(POLLING.get(), Polling::OnExecutor { .. }) {
        POLLING.set(Polling::OnExecutor { wants_worker: true });
    }
    tokio::task::yield_now().await;
    // The future may be polled again before it has moved. A worker then wakes it, or else the timer or token that
    // stopped it.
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

/// Runs `poll` with [`POLLING`] set to `polling`. Returns its result, and the state that it left.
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

    /// Runs `work` in one of the tenant's turns. Returns `None` if it panicked, or if the executor is shutting down.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        tenant: &TenantId,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        // The caller may itself need a turn to be polled, so a separate task waits. The set aborts that task on drop.
        let (workers, tenant) = (self.clone(), tenant.clone());
        let mut task = JoinSet::new();
        task.spawn(async move { run_in(Some(workers.turn(&tenant).await?), work).await });
        task.join_next().await?.ok()?
    }

    /// Polls `work` on this thread until it asks for a worker, and then in slices on workers. Returns `None` as
    /// [`run`](Self::run) does.
    pub(crate) async fn drive<T: Send + 'static>(
        self: &Arc<Self>,
        tenant: &TenantId,
        stop_policy: StopPolicy<'_>,
        mut work: BoxFuture<'static, T>,
    ) -> Option<T> {
        let here = poll_fn(|context| {
            match poll_as(Polling::OnExecutor { wants_worker: false }, || work.as_mut().poll(context)) {
                (Poll::Pending, Polling::OnExecutor { wants_worker: true }) => Poll::Ready(None),
                (polled, _) => polled.map(Some),
            }
        });
        match here.await {
            None => slices::start(self.clone(), tenant.clone(), stop_policy, work).await,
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
