//! Notices a model that repeats itself.

use foldhash::HashSet;

use crate::json::{self, Json};
use crate::options::{EarlierCall, Options};

type Fingerprint = (String, u64);

pub(super) struct Loops {
    /// The calls of this response, and those that each of the last turns had.
    seen: HashSet<Fingerprint>,
    /// The latest name, and how many calls in a row had it.
    run: (String, usize),
    longest_run: usize,
}

impl Loops {
    pub fn new(options: &Options) -> Self {
        let (turns, wanted) = (&options.earlier_calls, options.repeat_turns);
        let recent = turns.len().checked_sub(wanted).map_or(&[][..], |first| &turns[first..]);
        let calls = recent.iter().map(|turn| turn.iter().filter_map(fingerprint).collect::<HashSet<_>>());
        let seen = calls.reduce(|all, turn| &all & &turn).unwrap_or_default();
        Self { seen, run: Default::default(), longest_run: options.same_name }
    }

    /// Fails with a reason to stop before this call. It may also give one to stop after it.
    pub fn note(&mut self, name: &str, arguments: &Json) -> Result<Option<&'static str>, &'static str> {
        if !self.seen.insert((name.to_owned(), arguments.fingerprint())) {
            return Err("duplicate");
        }
        self.run = (name.to_owned(), if self.run.0 == name { self.run.1 + 1 } else { 1 });
        Ok((self.run.1 == self.longest_run).then_some("same_name"))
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
