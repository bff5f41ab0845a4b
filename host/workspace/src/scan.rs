//! Searches the files of a walk on several threads, with the result that one thread would give.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

use parking_lot::Mutex;
use serde::Serialize;
use toolcell_catalog::{Error, ErrorKind, Result};

use crate::root::quoted;
use crate::tools::Job;
use crate::walk::{Entry, Skipped, Walk};

pub(crate) const DEFAULT_RESULTS: u64 = 200;
pub(crate) const MAX_RESULTS: u64 = 10_000;
pub(crate) const MAX_SKIPPED: usize = 10;
/// The most bytes of a match's text.
pub(crate) const MAX_TEXT: usize = 400;
const FILES_AT_ONCE: usize = 16;
/// Syntax trees are compared by recursion.
const STACK: usize = 32 << 20;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(8));

#[derive(Serialize)]
pub(crate) struct Findings<M> {
    pub matches: Vec<M>,
    truncated: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<Skipped>,
}

/// The matches in a file. It has room for one more than were asked for, which shows that there are more.
pub(crate) struct Found<M> {
    matches: Vec<M>,
    room: usize,
}

impl<M> Found<M> {
    /// Whether to go on.
    pub fn push(&mut self, found: M) -> bool {
        self.matches.push(found);
        !self.is_full()
    }

    pub fn is_full(&self) -> bool {
        self.matches.len() >= self.room
    }

    pub fn matches_mut(&mut self) -> &mut [M] {
        &mut self.matches
    }
}

struct Shared<'a, M> {
    walk: Walk<'a>,
    taken: usize,
    match_count: usize,
    /// By the file's place in the walk.
    outcomes: Vec<(usize, Result<Vec<M>, Skipped>)>,
}

/// Each thread gets a searcher of its own, whose error is why it could not search a file.
pub(crate) fn run<M: Send, S: FnMut(&Entry, &mut Found<M>) -> Result<(), String>>(
    job: &Job,
    walk: Walk,
    max_results: Option<u64>,
    searcher: impl Fn() -> S + Sync,
) -> Result<Findings<M>> {
    let max = max_results.unwrap_or(DEFAULT_RESULTS).min(MAX_RESULTS) as usize;
    let threads = if walk.is_one_file { 1 } else { *THREADS };
    let shared = Mutex::new(Shared { walk, taken: 0, match_count: 0, outcomes: Vec::new() });
    thread::scope(|scope| {
        let start = |_| {
            thread::Builder::new()
                .stack_size(STACK)
                .spawn_scoped(scope, || work(job, &shared, max, searcher()))
        };
        (0..threads).map(start).try_for_each(|started| started.map(drop))
    })
    .map_err(|error| Error::new(ErrorKind::Busy, format!("the host could not start a thread: {error}")))?;
    job.check_running()?;

    let mut outcomes = shared.into_inner().outcomes;
    outcomes.sort_by_key(|(place, _)| *place);
    let (mut matches, mut skipped) = (Vec::new(), Vec::new());
    for (_, outcome) in outcomes {
        match outcome {
            _ if matches.len() > max => break,
            Ok(found) => matches.extend(found),
            Err(skip) => skipped.push(skip),
        }
    }
    let truncated = matches.len() > max;
    matches.truncate(max);
    skipped.truncate(MAX_SKIPPED);
    Ok(Findings { matches, truncated, skipped })
}

/// Files are taken in order. So once there are enough matches, all that could come before them are in hand.
fn work<M>(
    job: &Job,
    shared: &Mutex<Shared<M>>,
    max: usize,
    mut search: impl FnMut(&Entry, &mut Found<M>) -> Result<(), String>,
) {
    let (mut batch, mut outcomes, mut match_count) = (Vec::new(), Vec::new(), 0);
    loop {
        {
            let shared = &mut *shared.lock();
            shared.outcomes.append(&mut outcomes);
            shared.match_count += std::mem::take(&mut match_count);
            if shared.match_count <= max && job.check_running().is_ok() {
                batch.extend((shared.taken..).zip(shared.walk.by_ref().take(FILES_AT_ONCE)));
                shared.taken += batch.len();
            }
        }
        if batch.is_empty() {
            return;
        }
        for (place, entry) in batch.drain(..) {
            let mut found = Found { matches: Vec::new(), room: max + 1 - match_count };
            let searched = entry.and_then(|entry| {
                search(&entry, &mut found).map_err(|reason| Skipped { path: entry.path, reason })
            });
            match_count += found.matches.len();
            outcomes.extend((!found.matches.is_empty()).then_some((place, Ok(found.matches))));
            outcomes.extend(searched.err().map(|skipped| (place, Err(skipped))));
            if match_count > max {
                break;
            }
        }
    }
}

impl<M> Findings<M> {
    /// No matches must mean that there are none.
    pub fn if_conclusive(self) -> Result<Self> {
        if !self.matches.is_empty() || self.skipped.is_empty() {
            return Ok(self);
        }
        let skipped =
            Vec::from_iter(self.skipped.iter().map(|it| format!("{}: {}", quoted(&it.path), it.reason)));
        Err(Error::tool(format!("nothing was found, but not all could be searched. {}", skipped.join("; "))))
    }
}
