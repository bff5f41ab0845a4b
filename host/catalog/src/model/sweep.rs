//! Keeps a map in proportion to the entries that are in use.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Decides when a map drops its unused entries: once it has [`MIN`](Self::MIN), and then each time that it has
/// doubled. The amortised cost of each new entry is then constant.
#[derive(Debug, Default)]
pub struct Sweeper {
    due_at: AtomicUsize,
}

impl Sweeper {
    /// A map with fewer entries than this is not worth sweeping.
    pub const MIN: usize = 1024;

    /// Runs `sweep` if a map of this length is due. Call this before each insert. `sweep` must drop the unused
    /// entries and return how many are left.
    pub fn sweep_if_due(&self, length: usize, sweep: impl FnOnce() -> usize) {
        if length >= Self::MIN.max(self.due_at.load(Relaxed)) {
            self.due_at.store(2 * sweep(), Relaxed);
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
            sweeper.sweep_if_due(length, || {
                swept_at.push(length);
                length
            });
        }
        assert_eq!(swept_at, [1024, 2048, 4096, 8192]);
    }
}
