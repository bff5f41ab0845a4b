//! Tells the vetter of a call while a format reads it.

use std::task::Poll;

use super::{Input, Voice};
use crate::json::{Balance, Progress};
use crate::vet::Source;

impl Input {
    /// Says that the opener was no mere mention. From here on, a format that fails has found a bad call.
    pub fn commit(&self) {
        self.buffer.borrow_mut().opener = None;
        self.prose.borrow_mut().restart(Voice::Content);
    }

    /// Reads what may be a call. False, with nothing read, if `read` never commits, and None if it then fails.
    pub async fn possible_call(&self, read: impl Future<Output = Option<()>>) -> Option<bool> {
        {
            let mut buffer = self.buffer.borrow_mut();
            (buffer.opener, buffer.is_starved) = (Some(buffer.at), false);
        }
        let outcome = read.await;
        let mut buffer = self.buffer.borrow_mut();
        let Some(opener) = buffer.opener.take() else { return outcome.map(|()| true) };
        buffer.at = opener;
        Some(false)
    }

    pub fn is_declared(&self, tool: &str) -> bool {
        self.vetter.borrow().tools().contains_key(tool)
    }

    /// Whether the word that was just read is meant as a tool's name, and is no word between two mentions.
    pub async fn may_be_tool(&self, word: &str) -> bool {
        self.is_declared(word)
            || (word.starts_with(|it: char| it.is_alphanumeric() || it == '_') && !self.sees(" ").await)
    }

    /// Whether the output has ended in what could have become a tool's name.
    pub fn is_cut_in(&self, name: &str) -> bool {
        self.is_starved() && self.vetter.borrow().tools().keys().any(|tool| tool.starts_with(name))
    }

    /// It commits, too.
    pub fn begin_call(&self, name: &str, id: Option<String>) {
        self.commit();
        self.vetter.borrow_mut().start(Source::Text, name, id);
    }

    /// Adds JSON text to the call's arguments.
    pub fn write(&self, fragment: &str) {
        self.vetter.borrow_mut().arguments(Source::Text, fragment);
    }

    /// Keeps text that cannot be written yet, within the limit on a call's size.
    pub fn keep(&self, kept: &mut String, piece: &str) {
        if self.vetter.borrow_mut().has_room_for(kept.len() + piece.len()) {
            kept.push_str(piece);
        }
    }

    pub fn end_call(&self) {
        self.vetter.borrow_mut().end(Source::Text);
    }

    /// Ends a call whose output ended where another parameter could have begun.
    pub fn end_unclosed_call(&self) {
        self.vetter.borrow_mut().end_unclosed(Source::Text);
    }

    /// Reads one JSON value, up to where its brackets balance.
    pub async fn copy_json(&self, mut sink: impl FnMut(&str)) -> Option<()> {
        self.skip_space().await;
        let mut balance = Balance::default();
        self.wait(|buffer| {
            let (length, outcome) = match balance.scan(buffer.rest()) {
                Progress::Open => (buffer.rest().len(), None),
                Progress::Ended(length) => (length, Some(Some(()))),
                Progress::Broken(length) => (length, Some(None)),
            };
            sink(&buffer.rest()[..length]);
            buffer.advance(length);
            outcome.map_or_else(|| buffer.unless_more_comes(None), Poll::Ready)
        })
        .await
    }

    /// Reads the rest of a call: its arguments as JSON, or none if one of `closers` comes first.
    pub async fn json_arguments(&self, closers: &[&str]) -> Option<()> {
        if self.ahead(self.expect_any(closers)).await.is_none() {
            (!self.is_starved()).then_some(())?;
            self.copy_json(|fragment| self.write(fragment)).await?;
        }
        self.end_call();
        Some(())
    }
}
