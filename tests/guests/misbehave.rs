//! The ways in which a guest can go wrong, by name.

use std::hint::black_box;
use std::time::{Duration, SystemTime};

pub fn misbehave(how: &str) {
    match how {
        "" => {}
        "loop" => loop {
            black_box(());
        },
        // This loop spends nearly all of its time in the host, so it burns little fuel.
        "loop_in_host" => loop {
            black_box(SystemTime::now());
        },
        "sleep" => std::thread::sleep(Duration::from_secs(1_000_000)),
        "recurse" => _ = recurse(0),
        "allocate" => loop {
            black_box(Vec::<u8>::with_capacity(1 << 20).leak());
        },
        #[cfg(target_family = "wasm")]
        "hoard_handles" => loop {
            std::mem::forget(wasip2::cli::stdout::get_stdout());
        },
        // Each look at a timer that has elapsed spends some of the executor's budget for the task.
        #[cfg(target_family = "wasm")]
        "poll_timer" => {
            let timer = wasip2::clocks::monotonic_clock::subscribe_duration(1);
            loop {
                black_box(timer.ready());
            }
        }
        "panic" => panic!("the flux capacitor\nis empty"),
        "exit" => std::process::exit(3),
        "exit_0" => std::process::exit(0),
        "abort" => {
            eprint!("giving up");
            std::process::abort();
        }
        "print_for_ever" => loop {
            println!("{}", "out ".repeat(1000));
            eprintln!("{}", "err ".repeat(1000));
        },
        "print_then_panic" => {
            (0..10_000).for_each(|line| eprintln!("line {line}"));
            misbehave("panic");
        }
        _ => unimplemented!("{how}"),
    }
}

/// Keeps nothing in linear memory, so that it is the engine's stack that overflows.
#[inline(never)]
fn recurse(depth: u32) -> u32 {
    if depth == u32::MAX { 0 } else { recurse(depth + 1).rotate_left(1) ^ depth }
}
