//! Starts a connection's calls in the order in which they arrived.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A call's position among those of its connection. rmcp gives each call a task, and tasks start in any order.
#[derive(Clone)]
pub(super) struct Ticket(Arc<Mutex<Option<StartSignals>>>);

/// The signal that the previous call has started, and the one that this call has. Each is sent by dropping its sender.
type StartSignals = (oneshot::Receiver<()>, oneshot::Sender<()>);

/// A queue of calls. It holds only the signal of the latest one.
pub(super) struct CallQueue(Mutex<oneshot::Receiver<()>>);

impl Default for CallQueue {
    fn default() -> Self {
        Self(oneshot::channel().1.into())
    }
}

impl CallQueue {
    pub fn join(&self) -> Ticket {
        let (this, latest) = oneshot::channel();
        Ticket(Arc::new(Some((std::mem::replace(&mut *self.0.lock(), latest), this)).into()))
    }
}

impl Ticket {
    /// Moves this call to another queue, so that later calls can pass it. Calls that move keep their order.
    pub async fn move_to(&self, other: &CallQueue) -> Self {
        self.in_order(true, async { other.join() }).await
    }

    /// Starts `call` after the calls that came before it. If it `joins_session_queue`, later calls wait until it has
    /// joined.
    pub async fn in_order<T>(&self, joins_session_queue: bool, call: impl Future<Output = T>) -> T {
        let Some((earlier, this)) = self.0.lock().take() else { return call.await };
        let _ = earlier.await;
        let this = joins_session_queue.then_some(this);
        let mut call = pin!(call);
        let first_poll = poll_fn(|context| Poll::Ready(call.as_mut().poll(context))).await;
        drop(this);
        match first_poll {
            Poll::Ready(done) => done,
            Poll::Pending => call.await,
        }
    }
}
