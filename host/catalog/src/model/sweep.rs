//! Keeps a map in proportion to the entries that are in use.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Decides when a map drops its unused entries: each time that it has doubled. The amortised cost of each new entry
/// is then constant.
#[derive(Debug, Default)]
pub struct Sweeper {
    due_at: AtomicUsize,
}

impl Sweeper {
    /// The length below which [`sweep_if_large`](Self::sweep_if_large) leaves a map alone.
    pub const LARGE: usize = 1024;

    /// Runs `sweep` if a map of this length is due. Call this before each insert. `sweep` must drop the unused
    /// entries and return how many are left.
    pub fn sweep_if_due(&self, length: usize, sweep: impl FnOnce() -> usize) {
        if length >= self.due_at.load(Relaxed) {
            self.due_at.store(2 * sweep(), Relaxed);
        }
    }

    /// Like [`sweep_if_due`](Self::sweep_if_due), for a map whose unused entries are likely to be used again soon.
    pub fn sweep_if_large(&self, length: usize, sweep: impl FnOnce() -> usize) {
        if length >= Self::LARGE {
            self.sweep_if_due(length, sweep);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_is_swept_when_it_has_doubled() {
        let (sweeper, mut swept_at) = (Sweeper::default(), Vec::new());
        for length in 0..9000 {
            sweeper.sweep_if_large(length, || {
                swept_at.push(length);
                length
            });
        }
        assert_eq!(swept_at, [1024, 2048, 4096, 8192]);
    }
}
