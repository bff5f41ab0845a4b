//! A plugin with an initialiser, whose tools show what an instance starts with.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use toolcell_sdk::{init, plugin};

static SQUARES: OnceLock<HashMap<u32, u64>> = OnceLock::new();
static RUNS: AtomicU32 = AtomicU32::new(0);
/// Tests replace this text in the built file, to make the initialiser misbehave in one of these ways.
static MODE: [u8; 16] = *b"mode:behave     ";

#[init]
fn prepare() -> toolcell_sdk::Result<()> {
    match str::from_utf8(std::hint::black_box(&MODE)).unwrap()["mode:".len()..].trim() {
        "fail" => return Err("the table is missing".into()),
        "panic" => panic!("out of cheese"),
        "print" => println!("hello"),
        "clock" => drop(std::hint::black_box(std::time::SystemTime::now())),
        "env" => drop(std::env::var("HOME")),
        "file" => drop(std::fs::read("/data/x")),
        #[cfg(target_family = "wasm")]
        "random" => drop(wasip2::random::random::get_random_bytes(8)),
        "spin" => loop {
            std::hint::black_box(vec![1_u8; 1 << 20]);
        },
        "grow" => drop(std::hint::black_box(vec![1_u8; 20 << 20])),
        _ => {}
    }
    RUNS.fetch_add(1, Relaxed);
    SQUARES.get_or_init(|| (0..10_000).map(|n| (n, u64::from(n) * u64::from(n))).collect());
    Ok(())
}

#[plugin]
mod initialized {
    /// Looks a square up in the table that the initialiser made.
    #[tool]
    fn square(n: u32) -> Option<u64> {
        SQUARES.get()?.get(&n).copied()
    }

    /// Adds one to the counter that the initialiser added one to.
    #[tool]
    fn count() -> u32 {
        RUNS.fetch_add(1, Relaxed) + 1
    }

    /// Hashes a constant with the instance's first new hasher.
    #[tool]
    fn hash() -> String {
        RandomState::new().hash_one(1).to_string()
    }

    /// Reads a variable.
    #[tool]
    fn variable(name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    /// Writes to this many new pages, and returns the sum of what they held.
    #[tool]
    fn scribble(pages: usize) -> u64 {
        static PAGES: [[AtomicU32; 1024]; 512] = [const { [const { AtomicU32::new(0) }; 1024] }; 512];
        PAGES.iter().take(pages).map(|page| u64::from(page[7].swap(1, Relaxed))).sum()
    }

    /// Panics.
    #[tool]
    fn crash() {
        panic!("after the start")
    }
}
