//! Reports a call to the validator while a format reads it.

use super::Input;
use crate::schema::RawValue;
use crate::validate::{Source, Validator};

/// How far a format has got with what may be a call.
#[derive(Clone, Copy, Default)]
pub(super) struct Attempt {
    /// Whether this is a dry run, in which the validator is told nothing.
    pub is_skimming: bool,
    has_committed: bool,
    has_call: bool,
}

impl Attempt {
    pub fn is_skimming_call(self) -> bool {
        self.is_skimming && self.has_call
    }
}

/// What a dry run of a format's reader has found at an opener.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Skimmed {
    /// The opener is only mentioned in prose.
    Text,
    /// Markup with no call in it, such as the end of a message.
    Markup,
    WholeCalls,
    /// A call that is malformed or cut off.
    BrokenCall,
}

impl Input {
    /// Marks the opener as real markup and not a mention. From here on, a format that fails has found a bad call.
    pub fn commit(&self) {
        self.attempt.update(|attempt| Attempt { has_committed: true, ..attempt });
        if !self.attempt.get().is_skimming {
            self.prose.borrow_mut().pass_call();
        }
    }

    /// Reads what may be a call. Returns `Some(false)`, with nothing consumed, if `read` never commits, and `None` if
    /// it commits and then fails.
    pub async fn possible_call(&self, read: impl Future<Output = Option<()>>) -> Option<bool> {
        let start = self.bookmark();
        let outer = self.attempt.get();
        self.attempt.set(Attempt { has_committed: false, ..outer });
        self.clear_hit_end();
        let outcome = read.await;
        let inner = self.attempt.get();
        self.attempt.set(Attempt { has_call: inner.has_call, ..outer });
        if inner.has_committed {
            return outcome.map(|()| true);
        }
        start.go_back();
        Some(false)
    }

    /// Runs a format's reader without reporting anything. Complete calls are consumed, and anything else stays unread.
    pub async fn skim(&self, read: impl Future<Output = Option<()>>) -> Skimmed {
        if self.position() < self.broken_until.get() {
            return Skimmed::BrokenCall;
        }
        let start = self.bookmark();
        let was_in_section = self.is_in_section.get();
        let outer = self.attempt.replace(Attempt { is_skimming: true, ..Attempt::default() });
        let skimmed = match self.possible_call(read).await {
            Some(false) => Skimmed::Text,
            Some(true) if self.attempt.get().has_call => Skimmed::WholeCalls,
            Some(true) => Skimmed::Markup,
            None => {
                self.broken_until.set(self.position());
                Skimmed::BrokenCall
            }
        };
        self.attempt.set(outer);
        self.is_in_section.set(was_in_section);
        if skimmed != Skimmed::WholeCalls {
            start.go_back();
        }
        skimmed
    }

    pub fn has_tools(&self) -> bool {
        !self.validator.borrow().tools().is_empty()
    }

    pub fn is_declared(&self, tool: &str) -> bool {
        self.validator.borrow().tools().contains_key(tool)
    }

    pub fn has_parameter(&self, tool: &str, key: &str) -> bool {
        self.validator.borrow().has_parameter(tool, key)
    }

    /// Whether the server has said that the model did not end the output itself.
    pub fn was_cut_off(&self) -> bool {
        self.validator.borrow().was_cut_off
    }

    pub fn max_call_bytes(&self) -> usize {
        self.validator.borrow().max_call_bytes()
    }

    /// Whether the word that was just read is meant as a tool's name, rather than prose between two mentioned markers.
    pub async fn may_be_tool(&self, word: &str) -> bool {
        self.is_declared(word)
            || (word.starts_with(|it: char| it.is_alphanumeric() || it == '_') && !self.sees(" ").await)
    }

    /// Whether the output has ended in what could have become a tool's name.
    pub fn is_cut_in(&self, name: &str) -> bool {
        self.hit_end() && self.validator.borrow().tools().keys().any(|tool| tool.starts_with(name))
    }

    /// Starts a call, and [commits](Self::commit) to it.
    pub fn begin_call(&self, name: &str, id: Option<String>) {
        self.commit();
        self.attempt.update(|attempt| Attempt { has_call: true, ..attempt });
        self.report(|validator| validator.start(Source::Text, name, id));
    }

    /// Adds JSON text to the call's arguments.
    pub fn write(&self, fragment: &str) {
        self.report(|validator| validator.arguments(Source::Text, fragment));
    }

    /// Whether the schema allows only a string for this parameter.
    pub fn is_text_parameter(&self, key: &str) -> bool {
        self.validator.borrow().is_text_parameter(key)
    }

    /// Adds a raw value to the call's arguments, in the type that its schema asks for.
    pub fn write_raw(&self, key: &str, value: RawValue) {
        self.report(|validator| validator.raw_value(key, value));
    }

    /// Buffers text that cannot be written yet, within the limit on a call's size.
    pub fn keep(&self, kept: &mut String, piece: &str) {
        if self.has_room_for(kept.len() + piece.len()) {
            kept.push_str(piece);
        }
    }

    /// Returns whether `bytes` is within the limit on a call's size, and rejects the call if not.
    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.report(|validator| validator.check_size(bytes));
        bytes <= self.max_call_bytes()
    }

    pub fn end_call(&self) {
        self.report(|validator| validator.end(Source::Text));
    }

    /// Ends a call whose output ended where another parameter could have begun.
    pub fn end_unclosed_call(&self) {
        self.last_suspect_position.set(self.position());
        self.report(|validator| validator.end_unclosed(Source::Text));
    }

    /// Reads the rest of a call: its arguments as JSON, or none if one of `closers` comes first.
    pub async fn json_arguments(&self, closers: &[&str]) -> Option<()> {
        if self.ahead(self.expect_any(closers)).await.is_none() {
            (!self.hit_end()).then_some(())?;
            self.copy_json(|fragment| self.write(fragment)).await?;
        }
        self.end_call();
        Some(())
    }

    fn report(&self, act: impl FnOnce(&mut Validator)) {
        if !self.attempt.get().is_skimming {
            act(&mut self.validator.borrow_mut());
        }
    }
}
