//! Notices a model that repeats itself.

use std::collections::VecDeque;

use foldhash::HashSet;

use crate::json::{self, Json};
use crate::options::{EarlierCall, Options};

/// The longest cycle of calls that is noticed.
const MAX_CYCLE: usize = 256;

type Fingerprint = (String, u64);

pub(super) struct LoopDetector {
    /// The calls that every one of the last `repeat_turns` turns had.
    in_every_turn: HashSet<Fingerprint>,
    /// The latest calls of this response, the newest first.
    latest: VecDeque<Fingerprint>,
    /// For each length of a cycle from 1 on, how many calls in a row have equalled the one that much earlier.
    repeats: Vec<usize>,
    /// How many calls in a row had the latest name.
    run: usize,
}

impl LoopDetector {
    pub fn new(options: &Options) -> Self {
        let turns = &options.earlier_calls;
        let wanted = options.repeat_turns;
        let recent = turns.len().checked_sub(wanted).map_or(&[][..], |first| &turns[first..]);
        let calls = recent.iter().map(|turn| turn.iter().filter_map(fingerprint).collect::<HashSet<_>>());
        let in_every_turn = calls.reduce(|all, turn| &all & &turn).unwrap_or_default();
        Self { in_every_turn, latest: VecDeque::new(), repeats: Vec::new(), run: 0 }
    }

    /// Records a call, and returns how many calls in a row have gone to its tool. Returns `None` for a call that ends
    /// the second round of a cycle, or that every recent turn had.
    pub fn note(&mut self, name: &str, arguments: &Json) -> Option<usize> {
        let call = (name.to_owned(), arguments.fingerprint());
        self.repeats.resize(self.latest.len(), 0);
        for (length, (earlier, repeats)) in (1..).zip(self.latest.iter().zip(&mut self.repeats)) {
            *repeats = if *earlier == call { *repeats + 1 } else { 0 };
            if *repeats == length {
                return None;
            }
        }
        if self.in_every_turn.contains(&call) {
            return None;
        }
        self.run = if self.latest.front().is_some_and(|(last, _)| last == name) { self.run + 1 } else { 1 };
        self.latest.push_front(call);
        self.latest.truncate(MAX_CYCLE);
        Some(self.run)
    }
}

fn fingerprint(call: &EarlierCall) -> Option<Fingerprint> {
    let arguments = match json::parse(call.arguments.get(), json::MAX_DEPTH).ok()? {
        Json::String(text) if text.trim().is_empty() => Json::Object(Box::default()),
        Json::String(text) => json::parse(&text, json::MAX_DEPTH).ok()?,
        arguments => arguments,
    };
    Some((call.name.clone(), arguments.fingerprint()))
}
