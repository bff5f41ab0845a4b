//! Remembers recent erasures, so that a call which was running during one leaves nothing behind.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::RwLock;

use crate::call::Call;
use crate::model::{Erasure, Limits};

#[derive(Default)]
pub(crate) struct Erasures {
    /// Spares the lock on a node that has seen no erasure.
    has_any: AtomicBool,
    /// Each erasure with the time at which this node heard of it, the oldest first.
    recent: RwLock<Vec<(Erasure, Instant)>>,
}

impl Erasures {
    pub fn add(&self, erasure: Erasure) {
        let mut recent = self.recent.write();
        recent.retain(|(_, at)| at.elapsed() < 2 * Limits::MAX.timeout);
        recent.push((erasure, Instant::now()));
        self.has_any.store(true, Relaxed);
    }

    pub fn covers(&self, call: &Call) -> bool {
        let began = || call.ancestors().last().unwrap_or(call).0.began;
        self.any_since(began, |erasure| erasure.covers(call.scope().tenant().as_str(), call.user()))
    }

    pub fn any_since(&self, time: impl FnOnce() -> Instant, matches: impl Fn(&Erasure) -> bool) -> bool {
        if !self.has_any.load(Relaxed) {
            return false;
        }
        let (time, recent) = (time(), self.recent.read());
        recent.iter().rev().take_while(|(_, at)| *at >= time).any(|(erasure, _)| matches(erasure))
    }
}
