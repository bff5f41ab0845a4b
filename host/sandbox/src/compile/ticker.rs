//! The clock that makes running guests yield.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::{Engine, EngineWeak};

/// How long a guest runs before other tasks get a turn.
const TICK: Duration = Duration::from_millis(1);
/// After this many ticks without a guest, the thread rests.
const IDLE_TICKS: u32 = 100;
/// A resting thread still ticks, in case a guest was descheduled between asking for ticks and starting to run.
const RESTING_TICK: Duration = Duration::from_millis(250);

/// Advances the engine's epoch from a thread of its own, which busy executors cannot starve.
#[derive(Clone)]
pub(crate) struct Ticker {
    wanted: Arc<AtomicBool>,
    thread: Thread,
    engine: EngineWeak,
}

impl Ticker {
    pub fn start(engine: &Engine) -> io::Result<Self> {
        let wanted = Arc::new(AtomicBool::new(false));
        let (ticked, flag) = (engine.weak(), wanted.clone());
        let thread =
            thread::Builder::new().name("toolcell-ticker".into()).spawn(move || tick(&ticked, &flag))?;
        Ok(Self { wanted, thread: thread.thread().clone(), engine: engine.weak() })
    }

    /// Interrupts all running guests at their next check, without waiting for the clock.
    pub fn tick_now(&self) {
        if let Some(engine) = self.engine.upgrade() {
            engine.increment_epoch();
        }
    }

    /// Tells the thread that a guest is about to run. Most calls only read the flag.
    pub fn wake(&self) {
        if !self.wanted.load(Relaxed) {
            self.wanted.store(true, Relaxed);
            self.thread.unpark();
        }
    }
}

fn tick(engine: &EngineWeak, wanted: &AtomicBool) {
    let mut unwanted = IDLE_TICKS;
    while engine.upgrade().inspect(Engine::increment_epoch).is_some() {
        unwanted = if wanted.swap(false, Relaxed) { 0 } else { unwanted.saturating_add(1) };
        if unwanted >= IDLE_TICKS {
            thread::park_timeout(RESTING_TICK);
        }
        thread::sleep(TICK);
    }
}
