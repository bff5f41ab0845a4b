//! A native tool that shows how many of its calls run at once.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::sync::watch;
use toolcell::{Call, Hints, Limits, Tool};

/// The tool `gauge__wait` gives its argument `n` back, once `until` calls have begun and `ms` have passed.
#[derive(Clone, Default)]
pub struct Gauge {
    begun: watch::Sender<usize>,
    running: Arc<()>,
    peak: Arc<AtomicUsize>,
}

impl Gauge {
    pub fn tool(&self, memory: u64) -> Tool {
        let (mut hints, mut limits) = (Hints::default(), Limits::default());
        (hints.read_only, limits.memory) = (true, memory);
        let (begun, running, peak) = (self.begun.clone(), Arc::downgrade(&self.running), self.peak.clone());
        let wait = move |call: Call| {
            let (begun, running, peak) = (begun.clone(), running.upgrade().unwrap(), peak.clone());
            async move {
                let number = |key: &str| call.arguments()[key].as_u64().unwrap_or_default();
                peak.fetch_max(Arc::strong_count(&running) - 1, SeqCst);
                begun.send_modify(|count| *count += 1);
                begun.subscribe().wait_for(|count| *count as u64 >= number("until")).await.unwrap();
                tokio::time::sleep(Duration::from_millis(number("ms"))).await;
                Ok(call.arguments()["n"].take())
            }
        };
        Tool::builder("gauge", "wait").hints(hints).limits(limits).run(wait).unwrap()
    }

    pub fn begun(&self) -> usize {
        *self.begun.borrow()
    }

    pub fn running(&self) -> usize {
        Arc::strong_count(&self.running) - 1
    }

    pub fn peak(&self) -> usize {
        self.peak.load(SeqCst)
    }
}
