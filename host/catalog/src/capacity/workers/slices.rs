//! Polls a future on worker threads, for one slice of time in each turn.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;
use tracing::Instrument;
use tracing::instrument::WithSubscriber;

use super::{Polling, SLICE, StopPolicy, Workers, poll_as, run_in};
use crate::capacity::until_deadline;
use crate::model::TenantId;

/// How long a worker waits for its future to be woken. A read of a file takes less than two changes of thread.
const BRIEF_WAIT: Duration = Duration::from_micros(500);

/// The waker of a future, which wakes the worker or the task that is waiting for it.
#[derive(Default)]
struct Wakeup {
    state: Mutex<WakeupState>,
    worker: Condvar,
}

#[derive(Default)]
struct WakeupState {
    is_woken: bool,
    task: Option<Waker>,
}

/// The future, which is locked while a worker polls it, and `None` once it has been dropped.
type WorkSlot<T> = Arc<Mutex<Option<BoxFuture<'static, T>>>>;

/// The caller's handle on work that has moved to the workers.
struct MovedWork<T> {
    result: oneshot::Receiver<T>,
    /// Set only if dropping this handle must drop the work at once.
    work: Option<WorkSlot<T>>,
}

/// Spawns a task that runs `work` on the workers. If the caller did that itself and stopped polling, it would keep
/// a turn from other work.
pub(super) fn start<T: Send + 'static>(
    workers: Arc<Workers>,
    tenant: TenantId,
    stop_policy: StopPolicy<'_>,
    work: BoxFuture<'static, T>,
) -> impl Future<Output = Option<T>> + use<T> {
    let (mut sender, result) = oneshot::channel();
    let (deadline, cancellation) =
        (stop_policy.deadline.map(|share| share()), stop_policy.cancellation.cloned());
    let work: WorkSlot<T> =
        Arc::new(Mutex::new(Some(Box::pin(work.in_current_span().with_current_subscriber()))));
    let mut moved = MovedWork { result, work: stop_policy.drop_waits.then(|| work.clone()) };
    tokio::spawn(async move {
        let wakeup = Arc::new(Wakeup::default());
        wakeup.wake_by_ref();
        loop {
            let next = async {
                let began = Instant::now();
                wakeup.woken().await;
                let max_wait = if began.elapsed() < 2 * BRIEF_WAIT { BRIEF_WAIT } else { Duration::ZERO };
                let turn = pin!(workers.turn(&tenant));
                let turn =
                    until_deadline(turn, Instant::now(), deadline.as_deref(), cancellation.as_ref()).await;
                (turn.ok().flatten(), max_wait)
            };
            let (turn, max_wait) =
                tokio::select! { biased; () = sender.closed() => break, next = next => next };
            let polling =
                if turn.is_some() { Polling::OnWorker { keeps_turn: false } } else { Polling::ToStop };
            let _stopping = if turn.is_none() { workers.turn_to_stop(&tenant).await } else { None };
            let (wakeup, work) = (wakeup.clone(), work.clone());
            let slice = move || {
                let mut work = work.lock();
                match wakeup.poll_for_a_slice(work.as_mut()?, polling, max_wait, &sender) {
                    Poll::Pending => return Some(sender),
                    Poll::Ready(done) => {
                        *work = None;
                        drop(work);
                        _ = sender.send(done);
                    }
                }
                None
            };
            sender = run_in(turn, slice).await??;
        }
        // Freeing a large instance takes milliseconds, and undoing a plan longer.
        let _stopping = workers.turn_to_stop(&tenant).await;
        run_in(None, move || *work.lock() = None).await
    });
    async move {
        let moved = &mut moved;
        (&mut moved.result).await.ok()
    }
}

impl<T> Drop for MovedWork<T> {
    fn drop(&mut self) {
        self.result.close();
        if let Some(work) = &self.work {
            *work.lock() = None;
        }
    }
}

impl Wakeup {
    fn poll_for_a_slice<T>(
        self: &Arc<Self>,
        work: &mut BoxFuture<'static, T>,
        polling: Polling,
        max_wait: Duration,
        caller: &oneshot::Sender<T>,
    ) -> Poll<T> {
        let (waker, began) = (Waker::from(self.clone()), Instant::now());
        loop {
            *self.state.lock() = WakeupState::default();
            let (polled, left) = poll_as(polling, || work.as_mut().poll(&mut Context::from_waker(&waker)));
            let has_turn = match left {
                Polling::OnWorker { keeps_turn } => keeps_turn || began.elapsed() < SLICE,
                _ => false,
            };
            if polled.is_ready() || !has_turn || caller.is_closed() || !self.is_woken_within(max_wait) {
                return polled;
            }
        }
    }

    fn is_woken_within(&self, max_wait: Duration) -> bool {
        let mut state = self.state.lock();
        self.worker.wait_while_for(&mut state, |state| !state.is_woken, max_wait);
        state.is_woken
    }

    async fn woken(&self) {
        poll_fn(|context| {
            let mut state = self.state.lock();
            if state.is_woken {
                return Poll::Ready(());
            }
            state.task = Some(context.waker().clone());
            Poll::Pending
        })
        .await
    }
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        let woken = WakeupState { is_woken: true, task: None };
        let before = std::mem::replace(&mut *self.state.lock(), woken);
        match before.task {
            Some(task) => task.wake(),
            None => _ = self.worker.notify_one(),
        }
    }
}
