//! One limit for all of an instance's memories and tables together.

use std::{fmt, io};

use wasmtime::ResourceLimiter;

use crate::compile::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLES};

/// `memory.fill` and `memory.copy` cannot be interrupted. These are the sizes that they cover in about two
/// milliseconds: in memory that is in use, and in new memory, whose pages the system has yet to allocate.
const LARGE_MEMORY: u64 = 32 << 20;
const LARGE_GROWTH: u64 = 4 << 20;

/// Counts bytes as they are claimed. WebAssembly never frees memory, so `used` is also the peak.
#[derive(Default)]
pub(crate) struct MemoryMeter {
    pub used: u64,
    pub limit: u64,
    /// What the host holds for the instance, such as its open listings. It counts against the limit too.
    pub held: u64,
    /// When `used` passes this, one instruction can take milliseconds.
    large_above: u64,
}

/// The error that ends a call at its memory limit. A guest whose allocation just failed would abort, like any crash.
#[derive(Debug)]
pub(crate) struct OverMemoryLimit;

impl MemoryMeter {
    /// Sets the limit for the next run of guest code.
    pub fn set_limit(&mut self, limit: u64) {
        self.limit = limit;
        self.large_above = LARGE_MEMORY.min(self.used + LARGE_GROWTH);
    }

    /// Lifts the limit, and stops counting until the result is given to [`resume`](Self::resume).
    pub fn suspend(&mut self) -> Self {
        let suspended = Self { ..*self };
        self.limit = u64::MAX;
        suspended
    }

    pub fn resume(&mut self, suspended: Self) {
        *self = suspended;
    }

    /// Whether the guest has too much memory to run on a thread of the executor.
    pub fn is_large(&self) -> bool {
        self.used > self.large_above
    }

    /// Counts bytes that the host holds for the instance. Fails if they would pass the limit.
    pub fn hold(&mut self, bytes: u64) -> wasmtime::Result<()> {
        if self.used + self.held + bytes > self.limit {
            return Err(wasmtime::Error::new(OverMemoryLimit));
        }
        self.held += bytes;
        Ok(())
    }

    fn claim(&mut self, bytes: usize, within_own_maximum: bool) -> wasmtime::Result<bool> {
        let total = self.used.saturating_add(bytes as u64);
        if total.saturating_add(self.held) > self.limit {
            return Err(wasmtime::Error::new(OverMemoryLimit));
        }
        if within_own_maximum {
            self.used = total;
        }
        Ok(within_own_maximum)
    }
}

impl ResourceLimiter for MemoryMeter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.claim(desired.saturating_sub(current), maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let bytes = desired.saturating_sub(current).saturating_mul(size_of::<usize>());
        self.claim(bytes, maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        if is_host_exhausted(&error) { Err(error) } else { Ok(()) }
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}

/// Whether the operating system refused memory, for which the guest is not to blame.
pub(crate) fn is_host_exhausted(error: &wasmtime::Error) -> bool {
    #[cfg(unix)]
    if error.downcast_ref() == Some(&rustix::io::Errno::NOMEM) {
        return true;
    }
    let is_out_of_memory = |error: &io::Error| error.kind() == io::ErrorKind::OutOfMemory;
    error.is::<wasmtime::OutOfMemory>() || error.downcast_ref().is_some_and(is_out_of_memory)
}

impl fmt::Display for OverMemoryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the memory limit was reached")
    }
}

impl std::error::Error for OverMemoryLimit {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memories_and_tables_share_one_total() {
        let mut meter = MemoryMeter { limit: 1000, ..MemoryMeter::default() };
        assert!(meter.memory_growing(0, 400, None).unwrap());
        assert!(meter.memory_growing(0, 400, None).unwrap());
        assert!(meter.table_growing(0, 200 / size_of::<usize>(), None).unwrap());
        assert!(meter.memory_growing(400, 401, None).unwrap_err().is::<OverMemoryLimit>());
        assert_eq!(meter.used, 1000);
    }

    #[test]
    fn growth_past_a_declared_maximum_fails_without_being_counted() {
        let mut meter = MemoryMeter { limit: 1000, ..MemoryMeter::default() };
        assert!(!meter.memory_growing(0, 400, Some(300)).unwrap());
        assert_eq!(meter.used, 0);
    }
}
