//! Reads text from left to right while it arrives.
//!
//! Each read is a future that waits whenever the text runs out. So the compiler writes the state machines, and no
//! reader can tell where a chunk ended.

mod markers;

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

pub(crate) use self::markers::Markers;
use crate::json::{Balance, Progress};

#[derive(Default)]
pub(crate) struct Cursor {
    buffer: RefCell<Buffer>,
}

/// A set of ASCII characters, with one bit for each.
pub(crate) type AsciiSet = u128;

/// The text that a waiting reader would hand on without a decision.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Passage {
    /// Any more of a JSON value.
    Json,
    /// Text that has none of `until`, and does not end in one of `not_last`.
    Text { until: AsciiSet, not_last: AsciiSet },
}

#[derive(Default)]
struct Buffer {
    text: String,
    at: usize,
    /// How many bytes came before `text`.
    forgotten: usize,
    /// How many readers may yet go back. While there is one, no text is forgotten.
    bookmarks: usize,
    has_ended: bool,
    /// Whether a read has failed, since the last that did not, only because the output had ended.
    is_starved: bool,
    passage: Option<Passage>,
}

/// A position that the cursor can go back to for as long as this lives.
pub(crate) struct Bookmark<'a> {
    cursor: &'a Cursor,
    at: usize,
}

impl Buffer {
    fn rest(&self) -> &str {
        &self.text[self.at..]
    }

    fn advance(&mut self, bytes: usize) {
        self.at += bytes;
        self.is_starved &= bytes == 0;
    }

    /// Gives `answer` if the output has ended, and otherwise waits for more of it.
    fn unless_more_comes<T>(&mut self, answer: T) -> Poll<T> {
        self.is_starved = self.has_ended;
        if self.has_ended { Poll::Ready(answer) } else { Poll::Pending }
    }
}

impl Cursor {
    /// Runs a reader over a text that is whole.
    pub fn read_whole<T>(text: &str, read: impl AsyncFnOnce(&Self) -> Option<T>) -> Option<T> {
        let cursor = Self::default();
        cursor.push(text);
        cursor.end();
        match pin!(read(&cursor)).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(found) => found,
            Poll::Pending => None,
        }
    }

    pub fn push(&self, text: &str) {
        let buffer = &mut *self.buffer.borrow_mut();
        if buffer.bookmarks == 0 {
            buffer.forgotten += buffer.at;
            match std::mem::take(&mut buffer.at) {
                all if all == buffer.text.len() => buffer.text.clear(),
                read => drop(buffer.text.drain(..read)),
            }
        }
        buffer.text.push_str(text);
        buffer.passage = None;
    }

    /// Says that no more text comes.
    pub fn end(&self) {
        self.buffer.borrow_mut().has_ended = true;
    }

    /// How many bytes have been read.
    pub fn position(&self) -> usize {
        let buffer = self.buffer.borrow();
        buffer.forgotten + buffer.at
    }

    /// Whether the last reads failed only because the output has ended.
    pub fn is_starved(&self) -> bool {
        self.buffer.borrow().is_starved
    }

    /// Makes [`is_starved`](Self::is_starved) tell only of the reads from here on.
    pub fn forget_starvation(&self) {
        self.buffer.borrow_mut().is_starved = false;
    }

    pub fn passage(&self) -> Option<Passage> {
        self.buffer.borrow().passage
    }

    pub fn bookmark(&self) -> Bookmark<'_> {
        let mut buffer = self.buffer.borrow_mut();
        buffer.bookmarks += 1;
        Bookmark { cursor: self, at: buffer.at }
    }

    /// Goes back to where it began if `read` gives None.
    pub async fn attempt<T>(&self, read: impl Future<Output = Option<T>>) -> Option<T> {
        let start = self.bookmark();
        let found = read.await;
        if found.is_none() {
            start.go_back();
        }
        found
    }

    /// Goes back to where it began.
    pub async fn ahead<T>(&self, read: impl Future<Output = T>) -> T {
        let start = self.bookmark();
        let found = read.await;
        start.go_back();
        found
    }

    /// Reads text that a look ahead has already seen.
    pub fn copy_seen(&self, length: usize, sink: impl FnOnce(&str)) {
        let mut buffer = self.buffer.borrow_mut();
        sink(&buffer.rest()[..length]);
        buffer.advance(length);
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
            if let Some(outcome) = outcome {
                return Poll::Ready(outcome);
            }
            // The vetter knows whether this is inside a string, and which characters end that.
            buffer.passage = Some(Passage::Json);
            buffer.unless_more_comes(None)
        })
        .await
    }

    /// Runs `step` now, and again after each chunk until it is ready.
    fn wait<T>(&self, mut step: impl FnMut(&mut Buffer) -> Poll<T>) -> impl Future<Output = T> {
        poll_fn(move |_| step(&mut self.buffer.borrow_mut()))
    }
}

impl Bookmark<'_> {
    pub fn go_back(&self) {
        self.cursor.buffer.borrow_mut().at = self.at;
    }

    /// What has been read since the bookmark was set.
    pub fn text(&self) -> String {
        let buffer = self.cursor.buffer.borrow();
        buffer.text[self.at..buffer.at].to_owned()
    }
}

impl Drop for Bookmark<'_> {
    fn drop(&mut self) {
        self.cursor.buffer.borrow_mut().bookmarks -= 1;
    }
}
