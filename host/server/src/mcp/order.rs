//! Starts a connection's calls in the order in which they arrived.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A call's place among those of its connection. rmcp gives each a task, and tasks start in any order.
#[derive(Clone)]
pub(super) struct Arrival(Arc<Mutex<Option<Place>>>);

/// The earlier call's signal and this one's. Each is given by dropping its sender.
type Place = (oneshot::Receiver<()>, oneshot::Sender<()>);

/// The end of a line of calls.
pub(super) struct Tail(Mutex<oneshot::Receiver<()>>);

impl Default for Tail {
    fn default() -> Self {
        Self(oneshot::channel().1.into())
    }
}

impl Tail {
    pub fn join(&self) -> Arrival {
        let (this, latest) = oneshot::channel();
        Arrival(Arc::new(Some((std::mem::replace(&mut *self.0.lock(), latest), this)).into()))
    }
}

impl Arrival {
    /// Lets later calls pass, and keeps this one's order among those in the other line.
    pub async fn move_to(&self, other: &Tail) -> Self {
        self.in_order(true, async { other.join() }).await
    }

    /// Starts `call` after those that came before it. If it `takes_a_place` in a session's line, later ones
    /// wait until it has.
    pub async fn in_order<T>(&self, takes_a_place: bool, call: impl Future<Output = T>) -> T {
        let Some((earlier, this)) = self.0.lock().take() else { return call.await };
        let _ = earlier.await;
        let this = takes_a_place.then_some(this);
        let mut call = pin!(call);
        let first_poll = poll_fn(|context| Poll::Ready(call.as_mut().poll(context))).await;
        drop(this);
        match first_poll {
            Poll::Ready(done) => done,
            Poll::Pending => call.await,
        }
    }
}
