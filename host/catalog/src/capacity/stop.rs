//! Ends work at its deadline or cancellation.

use std::future::{pending, poll_fn};
use std::task::Poll;
use std::time::Instant;

use futures_util::FutureExt;
use tokio::task::coop::unconstrained;
use tokio_util::sync::CancellationToken;

/// Why work was ended early.
pub(crate) enum Stop {
    Deadline,
    Cancelled,
}

/// A deadline that may move to a later time.
pub(crate) trait Deadline: Send + Sync {
    fn at(&self) -> Instant;
}

/// Like [`until_stopped`], for a deadline that may have moved by the time that it is reached.
pub(crate) async fn until_deadline<T>(
    mut work: impl Future<Output = T> + Unpin,
    now: Instant,
    deadline: Option<&(impl Deadline + ?Sized)>,
    cancellation: Option<&CancellationToken>,
) -> Result<T, Stop> {
    loop {
        let first = deadline.map(Deadline::at);
        match until_stopped(&mut work, now, first, cancellation).await {
            Err(Stop::Deadline) if deadline.map(Deadline::at) > first.max(Some(Instant::now())) => {}
            outcome => return outcome,
        }
    }
}

/// Runs `work` until its deadline or cancellation. Work that is ready at once never touches a timer.
pub(crate) async fn until_stopped<T>(
    mut work: impl Future<Output = T> + Unpin,
    now: Instant,
    deadline: Option<Instant>,
    cancellation: Option<&CancellationToken>,
) -> Result<T, Stop> {
    if cancellation.is_some_and(CancellationToken::is_cancelled) {
        return Err(Stop::Cancelled);
    }
    if deadline.is_some_and(|deadline| deadline <= now) {
        return Err(Stop::Deadline);
    }
    if let Poll::Ready(done) = poll_fn(|context| Poll::Ready(work.poll_unpin(context))).await {
        return Ok(done);
    }
    let expired = async {
        match deadline {
            Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
            None => pending().await,
        }
    };
    let cancelled = async {
        match cancellation {
            Some(token) => token.cancelled().await,
            None => pending().await,
        }
    };
    // Work that uses up tokio's cooperative budget on every poll would otherwise keep the timer from firing.
    tokio::select! {
        biased;
        done = work => Ok(done),
        () = unconstrained(cancelled) => Err(Stop::Cancelled),
        () = unconstrained(expired) => Err(Stop::Deadline),
    }
}
