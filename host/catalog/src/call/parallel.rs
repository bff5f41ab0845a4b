//! Calls that a tool starts without waiting for them.
//!
//! Each is counted by the quotas and admitted like a client's call, but never queues ahead of one. When there is no
//! room, one at a time runs in its caller's place, as a call that is waited for does. So they always get on.

use std::pin::Pin;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tracing::Instrument;

use crate::call::waits::{StartedPart, Wait};
use crate::call::{Call, CallExt, CatalogExt, Quotas, Script, dispatch, read_only};
use crate::capacity::Permit;
use crate::model::{Arguments, Error, ErrorKind, Output, OutputExt, Result, Share};

/// Arguments and results up to this size are not counted while they wait, since their number is bounded.
const UNCOUNTED: usize = 64 << 10;
/// How often a call that found no room looks again, since only its siblings tell it when they leave some.
const RETRY_PERIOD: Duration = Duration::from_millis(100);

/// What the calls that one call starts have in common.
pub(crate) struct Children {
    pub script: Option<Script>,
    count: AtomicU32,
    /// The caller's place in the quota on concurrency, and among the admitted calls.
    quota_place: Semaphore,
    admitted_place: Semaphore,
    /// Tells those that wait that a sibling has left room.
    ended: Notify,
}

/// A call that runs beside its caller. It resolves to the call's answer, and dropping it cancels the call.
pub struct StartedCall {
    number: u32,
    call: Option<Call>,
    progress: Progress,
}

enum Progress {
    /// The call has a task of its own. If its caller polled it, a busy guest could stall it while it holds a
    /// connection or a lock that other tenants wait for.
    Running(JoinHandle<Answer>),
    Ended(Option<Box<Answer>>),
}

/// An answer, with what the tenant is charged for it until the caller takes it.
type Answer = (Result<Output>, Option<Share>);

/// The room that a started call has: its own, or its caller's.
pub(crate) enum Place<'a, T> {
    Own(T),
    Callers(#[expect(dead_code, reason = "it is given back on drop")] SemaphorePermit<'a>),
}

impl Children {
    pub fn new(script: Option<Script>) -> Box<Self> {
        Box::new(Self {
            script,
            count: AtomicU32::new(0),
            quota_place: Semaphore::new(1),
            admitted_place: Semaphore::new(1),
            ended: Notify::new(),
        })
    }

    /// Takes the caller's place if that is free, and otherwise whichever comes first: that place, or room of its own.
    ///
    /// The sibling in the caller's place may need a turn that this call holds, so the wait ends as a client's does.
    async fn find_place<'a, T, F: Future<Output = Option<T>>>(
        &self,
        call: &Call,
        callers: &'a Semaphore,
        own: impl Fn() -> F,
    ) -> Result<Place<'a, T>> {
        let mut without_progress = Duration::ZERO;
        loop {
            let ended = self.ended.notified();
            if let Ok(place) = callers.try_acquire() {
                return Ok(Place::Callers(place));
            }
            if let Some(room) = own().await {
                return Ok(Place::Own(room));
            }
            if without_progress >= call.catalog().dispatcher().wait {
                break;
            }
            let _wait = Wait::for_calls(call);
            without_progress = timeout(RETRY_PERIOD, ended)
                .await
                .map_or(without_progress + RETRY_PERIOD, |()| Duration::ZERO);
        }
        let message = format!(
            "there is no room for another call of tenant '{}' now; make fewer at once",
            call.scope().tenant()
        );
        Err(Error::new(ErrorKind::Busy, message).with_retry_after(RETRY_PERIOD))
    }
}

pub(crate) fn start(caller: &Call, name: &str, arguments: Arguments) -> StartedCall {
    let number = next_number(caller);
    let mut options = caller.0.options.for_nested_call();
    options.drops_in_background = true;
    let nested = match caller.script() {
        Some(script) => script.nested(caller, name, arguments, options),
        None => caller.nested_named(caller.catalog().whole(), name, arguments, options),
    };
    let call = match nested {
        Ok(call) => call,
        Err(error) => return StartedCall::never_made(number, error),
    };
    call.0.number.get_or_init(|| number);
    // Most calls end at their first poll, and are spared a task.
    let mut running = Box::pin(run(call.clone()));
    let progress = match running.as_mut().now_or_never() {
        Some(answer) => Progress::ended(answer),
        None => Progress::Running(tokio::spawn(running.in_current_span())),
    };
    StartedCall { number, call: Some(call), progress }
}

fn next_number(caller: &Call) -> u32 {
    caller.0.children.get_or_init(|| Children::new(None)).count.fetch_add(1, Relaxed)
}

async fn run(call: Call) -> Answer {
    let counted = |bytes: usize| {
        (bytes > UNCOUNTED).then(|| {
            let mut share = call.catalog().dispatcher().values.share(call.scope().tenant());
            share.set(bytes);
            share
        })
    };
    let _part = StartedPart::begin(&call);
    let _arguments = counted(call.0.arguments.len());
    let answer = dispatch::start(call.clone()).await;
    let share = counted(answer.as_ref().map_or(0, |output| output.size() as usize));
    (answer, share)
}

/// The shared state of this call and its siblings, if its caller has started any call.
pub(crate) fn siblings(call: &Call) -> Option<&Children> {
    call.0.parent.as_ref()?.0.children.get().map(Box::as_ref)
}

/// Counts a started call against the quotas. One that they refuse waits for its caller's place, and is asked again there.
pub(crate) async fn count<'a>(
    call: &Call,
    siblings: &'a Children,
    quotas: &dyn Quotas,
) -> Result<Place<'a, ()>> {
    let place =
        siblings.find_place(call, &siblings.quota_place, || quotas.begin(call).map(Result::ok)).await?;
    if let Place::Callers(_) = place {
        call.0.is_in_callers_place.store(true, Relaxed);
        quotas.begin(call).await?;
    }
    Ok(place)
}

pub(crate) async fn admit<'a>(call: &'a Call, siblings: &'a Children) -> Result<Place<'a, Permit<'a>>> {
    let admission = &call.catalog().dispatcher().admission;
    let own = || std::future::ready(admission.try_admit(call.scope().tenant(), call.limits().memory));
    siblings.find_place(call, &siblings.admitted_place, own).await
}

/// Tells a call's siblings that it has given up a place.
pub(crate) fn note_room(call: &Call) {
    if let Some(siblings) = siblings(call) {
        siblings.ended.notify_waiters();
    }
}

impl Progress {
    fn ended(answer: Answer) -> Self {
        Self::Ended(Some(Box::new(answer)))
    }
}

impl StartedCall {
    /// Creates the handle of a call that was refused before it was made, with the number that it would have had.
    pub fn refused(caller: &Call, error: Error) -> Self {
        Self::never_made(next_number(caller), error)
    }

    fn never_made(number: u32, error: Error) -> Self {
        Self { number, call: None, progress: Progress::ended((Err(error), None)) }
    }

    /// The call's number among those that its caller has started, from 0.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Cancels the call, unless its tool has begun to change something. Returns once the call has ended.
    pub async fn wind_up(mut self) {
        let is_writing = |call: &Call| call.0.has_started.load(Relaxed) && read_only::is_write(call);
        if let Progress::Running(task) = &mut self.progress {
            if !self.call.as_ref().is_some_and(is_writing) {
                task.abort();
            }
            let _ = task.await;
        }
    }
}

impl Future for StartedCall {
    type Output = Result<Output>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Output>> {
        let answer = match &mut self.progress {
            Progress::Running(task) => ready!(task.poll_unpin(context)).ok(),
            Progress::Ended(answer) => answer.take().map(|answer| *answer),
        };
        self.progress = Progress::Ended(None);
        let shut_down = || Err(Error::new(ErrorKind::Cancelled, "the host shut down before the call ended"));
        let answer = answer.map_or_else(shut_down, |(answer, _)| answer);
        // A script says itself which error has ended it.
        let caller =
            self.call.as_ref().and_then(|call| call.0.parent.as_ref()).filter(|it| it.script().is_none());
        if let (Some(caller), Err(error)) = (caller, &answer) {
            caller.note_nested_error(error);
        }
        Poll::Ready(answer)
    }
}

impl Drop for StartedCall {
    fn drop(&mut self) {
        if let Progress::Running(task) = &self.progress {
            task.abort();
        }
    }
}
