//! Passes a call's arguments on while they arrive, in `stream` mode.
//!
//! This module only splits the arguments into members, and is lax about what stands between those. The final check
//! parses them strictly, and the closing brace is sent only if that passes.

use std::rc::Rc;

use foldhash::HashSet;

use super::outbox::Outbox;
use crate::json::{self, Balance, Json, Progress};
use crate::schema::{Repair, Shape};

pub(super) struct ArgumentStream {
    index: u32,
    schema: Rc<Json>,
    /// How many bytes of the arguments have been read.
    at: usize,
    step: Step,
    balance: Balance,
    sent: HashSet<String>,
    /// Whether streaming has stopped, at a value that the final check may give another type.
    pub is_paused: bool,
    /// A key that was repeated after its first value had been sent. The final check lets an equal value pass.
    pub repeated_key: Option<String>,
}

enum Step {
    BeforeBrace,
    BeforeKey,
    Key {
        from: usize,
    },
    BeforeValue {
        key: String,
    },
    /// Inside a string that needs no repair, and so is sent as it arrives.
    Forwarding,
    Holding {
        key: String,
        from: usize,
    },
    /// The rest of the arguments waits for the final check.
    Done,
}

impl ArgumentStream {
    pub fn new(index: u32, schema: Rc<Json>) -> Self {
        Self {
            index,
            schema,
            at: 0,
            step: Step::BeforeBrace,
            balance: Balance::default(),
            sent: HashSet::default(),
            is_paused: false,
            repeated_key: None,
        }
    }

    /// Starts again with other arguments. Returns false if some have already been sent.
    pub fn restart(&mut self) -> bool {
        let is_in_time = self.sent.is_empty();
        if is_in_time {
            *self = Self::new(self.index, self.schema.clone());
        }
        is_in_time
    }

    /// The call's index, while a string is being passed on and nothing of it is held back.
    pub fn pass_through(&self, arguments: &str) -> Option<u32> {
        (matches!(self.step, Step::Forwarding) && self.at == arguments.len()).then_some(self.index)
    }

    /// Takes all of the arguments so far, and reads what is new in them.
    pub fn advance(&mut self, arguments: &str, repair: &Repair, outbox: &mut Outbox) {
        let mut out = String::new();
        while self.at < arguments.len() {
            if matches!(self.step, Step::Forwarding) {
                let (length, has_ended) = json::repair_string(&arguments[self.at..], &mut out);
                self.at += length;
                if !has_ended {
                    break;
                }
                self.step = Step::BeforeKey;
                continue;
            }
            let step = std::mem::replace(&mut self.step, Step::Done);
            self.step = self.take(step, arguments, repair, &mut out).unwrap_or_else(|| {
                self.at = arguments.len();
                Step::Done
            });
        }
        outbox.arguments(self.index, out);
    }

    fn take(&mut self, step: Step, arguments: &str, repair: &Repair, out: &mut String) -> Option<Step> {
        let from = self.at;
        let rest = &arguments[self.at..];
        if matches!(step, Step::BeforeBrace | Step::BeforeKey | Step::BeforeValue { .. }) {
            self.balance = Balance::default();
            return Some(match (step, rest.as_bytes()[0]) {
                (step, b' ' | b'\n' | b'\r' | b'\t' | b',' | b':') => self.skip(step),
                (Step::BeforeBrace, b'{') => self.skip(Step::BeforeKey),
                (Step::BeforeKey, b'"') => Step::Key { from },
                (Step::BeforeValue { key }, _) if self.sent.contains(&key) => {
                    self.repeated_key = Some(key);
                    return None;
                }
                (Step::BeforeValue { key }, b'"')
                    if !self.is_paused && repair.keeps_strings(&Shape::of(&self.schema), &key) =>
                {
                    self.write_key(key, out);
                    out.push('"');
                    self.skip(Step::Forwarding)
                }
                (Step::BeforeValue { key }, _) => Step::Holding { key, from },
                _ => return None,
            });
        }
        let (length, has_ended) = match self.balance.scan(rest) {
            Progress::Open => (rest.len(), false),
            Progress::Ended(length) => (length, true),
            Progress::Broken(_) => return None,
        };
        self.at += length;
        Some(match step {
            Step::Key { from } if has_ended => match json::parse(&arguments[from..self.at], 1).ok()? {
                Json::String(key) => Step::BeforeValue { key },
                _ => return None,
            },
            Step::Holding { key, from } if has_ended => {
                let mut value =
                    json::parse_arguments(&arguments[from..self.at], repair.options.max_depth - 1).ok()?;
                let shape = Shape::of(&self.schema);
                repair.member(&shape, &key, &mut value, 1).ok()?;
                if !self.is_paused && !repair.is_unset(&shape, &key, &value) {
                    self.write_key(key, out);
                    value.write(out);
                }
                Step::BeforeKey
            }
            Step::Done => return None,
            step => step,
        })
    }

    fn skip(&mut self, next: Step) -> Step {
        self.at += 1;
        next
    }

    fn write_key(&mut self, key: String, out: &mut String) {
        out.push_str(if self.sent.is_empty() { "{" } else { "" });
        json::write_key(&key, self.sent.is_empty(), out);
        self.sent.insert(key);
    }

    /// Returns the call's index, and the part of the checked arguments that the client does not have yet.
    pub fn rest_of(mut self, arguments: &Json) -> (u32, String) {
        let mut out = String::new();
        for (key, value) in arguments.members().into_iter().flatten() {
            if !self.sent.contains(key) {
                self.write_key(key.clone(), &mut out);
                value.write(&mut out);
            }
        }
        out.push_str(if self.sent.is_empty() { "{}" } else { "}" });
        (self.index, out)
    }
}
