//! Starts the engine before the host takes its snapshot.
//!
//! QuickJS reads the clock and asks for entropy when it starts, and an initialiser may do neither. So `build.rs` wraps
//! those three functions of libc, and they give zeros meanwhile. `Math.random` is replaced, and seeded in each instance.
#![expect(unsafe_code, reason = "the wrappers are C functions")]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::hash::RandomState;
use std::hint::black_box;

use crate::bindings::exports::toolcell::plugin::initializer::Guest;
use crate::{RunCode, engine};

/// The free heap that instances start with, so that a small script need not grow its memory.
const SPARE_HEAP: usize = 512 << 10;

thread_local! {
    static IS_INITIALIZING: Cell<bool> = const { Cell::new(false) };
}

/// libc's `timespec` and `timeval`, which have the same size.
type Time = [i64; 2];

unsafe extern "C" {
    fn __real_clock_gettime(clock: *const c_void, time: &mut Time) -> c_int;
    fn __real_gettimeofday(time: &mut Time, zone: *mut c_void) -> c_int;
    fn __real_getentropy(bytes: *mut u8, length: usize) -> c_int;
}

impl Guest for RunCode {
    fn initialize() -> Result<(), String> {
        wit_bindgen::rt::run_ctors_once();
        IS_INITIALIZING.set(true);
        let started = engine::start();
        IS_INITIALIZING.set(false);
        drop(black_box(Vec::<u8>::with_capacity(SPARE_HEAP)));
        started
    }

    fn draw_hash_seed() {
        black_box(RandomState::new());
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_clock_gettime(clock: *const c_void, time: &mut Time) -> c_int {
    *time = [0; 2];
    // SAFETY: The arguments are those that the caller meant for this function.
    if IS_INITIALIZING.get() { 0 } else { unsafe { __real_clock_gettime(clock, time) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_gettimeofday(time: &mut Time, zone: *mut c_void) -> c_int {
    *time = [0; 2];
    // SAFETY: The arguments are those that the caller meant for this function.
    if IS_INITIALIZING.get() { 0 } else { unsafe { __real_gettimeofday(time, zone) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_getentropy(bytes: *mut u8, length: usize) -> c_int {
    if !IS_INITIALIZING.get() {
        // SAFETY: The arguments are those that the caller meant for this function.
        return unsafe { __real_getentropy(bytes, length) };
    }
    // SAFETY: The caller of `getentropy` has room for `length` bytes.
    unsafe { bytes.write_bytes(0, length) };
    0
}
