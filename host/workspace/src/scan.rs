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
/// The stack of a search thread. It is large, since syntax trees are compared by recursion.
const STACK_SIZE: usize = 32 << 20;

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
    /// Adds a match, and returns whether there is room for more.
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

struct ScanState<'a, M> {
    walk: Walk<'a>,
    taken: usize,
    match_count: usize,
    /// Each file's matches or failure, with the file's position in the walk.
    outcomes: Vec<(usize, Result<Vec<M>, Skipped>)>,
}

/// Searches every file of a walk. Each thread gets a searcher of its own, whose error says why a file was skipped.
pub(crate) fn run<M: Send, S: FnMut(&Entry, &mut Found<M>) -> Result<(), String>>(
    job: &Job,
    walk: Walk,
    max_results: Option<u64>,
    searcher: impl Fn() -> S + Sync,
) -> Result<Findings<M>> {
    let max = max_results.unwrap_or(DEFAULT_RESULTS).min(MAX_RESULTS) as usize;
    let threads = if walk.is_one_file { 1 } else { *THREADS };
    let state = Mutex::new(ScanState { walk, taken: 0, match_count: 0, outcomes: Vec::new() });
    thread::scope(|scope| {
        let start = |_| {
            thread::Builder::new()
                .stack_size(STACK_SIZE)
                .spawn_scoped(scope, || work(job, &state, max, searcher()))
        };
        (0..threads).map(start).try_for_each(|started| started.map(drop))
    })
    .map_err(|error| Error::new(ErrorKind::Busy, format!("the host could not start a thread: {error}")))?;
    job.check_running()?;

    let mut outcomes = state.into_inner().outcomes;
    outcomes.sort_by_key(|(position, _)| *position);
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
    // Ignore files come last, so that they crowd out no file that was not searched.
    skipped.sort_by_key(|it| it.is_ignore_file);
    skipped.truncate(MAX_SKIPPED);
    Ok(Findings { matches, truncated, skipped })
}

/// One thread's loop. Files are taken in order, so once there are enough matches, all earlier files have been taken.
fn work<M>(
    job: &Job,
    state: &Mutex<ScanState<M>>,
    max: usize,
    mut search: impl FnMut(&Entry, &mut Found<M>) -> Result<(), String>,
) {
    let mut batch = Vec::new();
    let mut outcomes = Vec::new();
    let mut match_count = 0;
    loop {
        {
            let state = &mut *state.lock();
            state.outcomes.append(&mut outcomes);
            state.match_count += std::mem::take(&mut match_count);
            if state.match_count <= max && job.check_running().is_ok() {
                batch.extend((state.taken..).zip(state.walk.by_ref().take(FILES_AT_ONCE)));
                state.taken += batch.len();
            }
        }
        if batch.is_empty() {
            return;
        }
        for (position, entry) in batch.drain(..) {
            let mut found = Found { matches: Vec::new(), room: max + 1 - match_count };
            let searched = entry.and_then(|entry| {
                search(&entry, &mut found).map_err(|reason| Skipped::unsearched(entry.path, reason))
            });
            match_count += found.matches.len();
            if !found.matches.is_empty() {
                outcomes.push((position, Ok(found.matches)));
            }
            if let Err(skipped) = searched {
                outcomes.push((position, Err(skipped)));
            }
            if match_count > max {
                break;
            }
        }
    }
}

impl<M> Findings<M> {
    /// Fails if nothing was found but files were skipped, since an empty result must mean that there are no matches.
    pub fn if_conclusive(self) -> Result<Self> {
        if !self.matches.is_empty() || self.skipped.iter().all(|it| it.is_ignore_file) {
            return Ok(self);
        }
        let skipped =
            Vec::from_iter(self.skipped.iter().map(|it| format!("{}: {}", quoted(&it.path), it.reason)));
        Err(Error::tool(format!("nothing was found, but not all could be searched. {}", skipped.join("; "))))
    }
}
