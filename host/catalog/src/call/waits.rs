//! Pauses a call while all that is left of its work waits for a person.
//!
//! A paused call's clock stands still, and it holds no slot and no place in a quota. A call's work is its own code and
//! the calls that it has started. A call that it waits for stands in for its own code.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;

use crate::call::Call;
use crate::model::Share;

/// The least time that a paused call seems to have left, so that its timer is not set again in a tight loop.
const MIN_TIME_LEFT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Waits {
    /// Spares the lock for the calls that are never paused.
    has_paused: AtomicBool,
    state: Mutex<WaitState>,
}

#[derive(Default)]
struct WaitState {
    /// How the parts of the call's work differ from the one that it began with.
    change: Parts,
    has_ended: bool,
    paused_since: Option<Instant>,
    paused_before: Duration,
    /// The call's memory, as it is counted while a call below it waits.
    kept_memory: Weak<Share>,
}

/// A number of parts of a call's work.
#[derive(Clone, Copy, Default, PartialEq)]
struct Parts {
    working: i32,
    /// Those that wait for a person.
    waiting: i32,
}

/// While this lives, a part of a call's work is in another state.
pub struct Wait {
    call: Call,
    change: Parts,
}

/// While this lives, a started call is a part of its caller's work.
pub(crate) struct StartedPart(Call);

impl Parts {
    const NONE: Self = Self { working: 0, waiting: 0 };
    const WORKING: Self = Self { working: 1, waiting: 0 };
    const WAITING: Self = Self { working: 0, waiting: 1 };

    fn plus(self, other: Self) -> Self {
        Self { working: self.working + other.working, waiting: self.waiting + other.waiting }
    }

    fn minus(self, other: Self) -> Self {
        Self { working: self.working - other.working, waiting: self.waiting - other.waiting }
    }
}

impl WaitState {
    /// What the call is as a part of its caller's work.
    fn as_part(&self) -> Parts {
        match self.change {
            _ if self.has_ended => Parts::NONE,
            Parts { working: 0.., .. } => Parts::WORKING,
            Parts { waiting: 1.., .. } => Parts::WAITING,
            _ => Parts::NONE,
        }
    }
}

impl Waits {
    pub fn total(&self) -> Duration {
        if !self.has_paused.load(Relaxed) {
            return Duration::ZERO;
        }
        let state = self.state.lock();
        state.paused_before + state.paused_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Moves a deadline by the time for which the call was paused.
    pub fn extend(&self, deadline: Instant) -> Instant {
        if !self.has_paused.load(Relaxed) {
            return deadline;
        }
        let moved = deadline + self.total();
        if self.state.lock().paused_since.is_some() {
            moved.max(Instant::now() + MIN_TIME_LEFT)
        } else {
            moved
        }
    }
}

impl Wait {
    /// The call's own code waits for a person, or for something else that is not its work.
    pub(crate) fn for_person(call: &Call) -> Self {
        Self::begin(call, Parts::WAITING.minus(Parts::WORKING))
    }

    /// The call's own code waits for other calls. That alone pauses nothing, but lets those calls pause it.
    pub fn for_calls(call: &Call) -> Self {
        Self::begin(call, Parts::NONE.minus(Parts::WORKING))
    }

    fn begin(call: &Call, change: Parts) -> Self {
        add(call, change);
        Self { call: call.clone(), change }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        add(&self.call, Parts::NONE.minus(self.change));
    }
}

impl StartedPart {
    pub fn begin(call: &Call) -> Self {
        call.0.parent.iter().for_each(|caller| add(caller, Parts::WORKING));
        Self(call.clone())
    }
}

impl Drop for StartedPart {
    fn drop(&mut self) {
        update(&self.0, |state| state.has_ended = true);
    }
}

fn add(call: &Call, parts: Parts) {
    update(call, |state| state.change = state.change.plus(parts));
}

/// The lock is held throughout, so that the callers and the capacity learn of changes in their order.
fn update(call: &Call, change: impl FnOnce(&mut WaitState)) {
    let state = &mut *call.0.waits.state.lock();
    let before = state.as_part();
    change(state);
    let after = state.as_part();
    let is_paused = after == Parts::WAITING;
    if is_paused != (before == Parts::WAITING) {
        call.0.waits.has_paused.store(true, Relaxed);
        state.paused_before += state.paused_since.map_or(Duration::ZERO, |since| since.elapsed());
        state.paused_since = is_paused.then(Instant::now);
        let dispatcher = call.catalog().dispatcher();
        if call.0.is_admitted.load(Relaxed) {
            dispatcher.admission.set_paused(call.scope().tenant(), is_paused);
        }
        if let Some(quotas) = dispatcher.quotas.as_ref().filter(|_| call.0.is_counted.load(Relaxed)) {
            quotas.set_paused(call, is_paused);
        }
    }
    if let Some(caller) = call.0.parent.as_ref().filter(|_| before != after) {
        add(caller, after.minus(before));
    }
}

/// Counts the memory that a call's callers keep while it waits, unless too much is kept for such waits already.
pub(crate) fn keep_callers_memory(call: &Call) -> Option<Vec<Arc<Share>>> {
    let keep = |caller: &Call| {
        let state = &mut *caller.0.waits.state.lock();
        state.kept_memory.upgrade().or_else(|| {
            let mut share = caller.catalog().dispatcher().waiting_memory.share(caller.scope().tenant());
            share.reserve(caller.limits().memory.try_into().unwrap_or(usize::MAX)).now_or_never()?;
            let share = Arc::new(share);
            state.kept_memory = Arc::downgrade(&share);
            Some(share)
        })
    };
    call.ancestors().filter(|caller| caller.0.is_admitted.load(Relaxed)).map(keep).collect()
}
