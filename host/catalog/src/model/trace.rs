//! What a call and its nested calls did outside their sandboxes, with the times.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::model::text::{clip, one_line};

/// Later steps are only counted.
const MAX_STEPS: usize = 10_000;
const MAX_STEP_TEXT: usize = 500;

/// The requests, nested calls, queries and key-value accesses of one call. It displays as a line for each.
#[derive(Default)]
pub struct Trace(Mutex<Steps>);

#[derive(Default)]
struct Steps {
    kept: Vec<Step>,
    dropped: usize,
}

struct Step {
    /// How long after the outermost call the step began.
    offset: Duration,
    /// How many calls lie between the outermost one and the step.
    depth: usize,
    what: String,
    /// How long the step took, and its outcome.
    end: Option<(Duration, String)>,
}

/// A step in progress. It is empty if the call is not traced.
#[derive(Default)]
#[must_use]
pub struct Span(Option<Box<(Arc<Trace>, usize, Instant)>>);

impl Trace {
    pub(crate) fn begin(self: &Arc<Self>, origin: Instant, depth: usize, what: &str) -> Span {
        let (mut steps, now) = (self.0.lock(), Instant::now());
        if steps.kept.len() == MAX_STEPS {
            steps.dropped += 1;
            return Span(None);
        }
        let what = one_line(&clip(what, MAX_STEP_TEXT));
        steps.kept.push(Step { offset: now - origin, depth, what, end: None });
        Span(Some(Box::new((self.clone(), steps.kept.len() - 1, now))))
    }
}

impl Span {
    /// Ends the step. One that is dropped instead shows as unfinished.
    pub fn end(self, outcome: impl FnOnce() -> String) {
        if let Some((trace, index, began)) = self.0.as_deref() {
            trace.0.lock().kept[*index].end = Some((began.elapsed(), one_line(&outcome())));
        }
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Steps { kept, dropped } = &*self.0.lock();
        if kept.is_empty() {
            return f.write_str("trace: no request, nested call, query or key-value access");
        }
        let milliseconds = |time: &Duration| format!("{:.1} ms", time.as_secs_f64() * 1000.0);
        write!(f, "{:>11} {:>11}  trace", "began at", "took")?;
        for Step { offset, depth, what, end } in kept {
            let (time, outcome) = match end {
                Some((time, outcome)) => (milliseconds(time), outcome.as_str()),
                None => (String::new(), "unfinished"),
            };
            let indent = "  ".repeat(*depth);
            write!(f, "\n{:>11} {time:>11}  {indent}{what} -> {outcome}", milliseconds(offset))?;
        }
        if *dropped > 0 {
            write!(f, "\nand {dropped} more steps")?;
        }
        Ok(())
    }
}
