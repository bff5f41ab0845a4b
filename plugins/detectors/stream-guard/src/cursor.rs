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

/// The text that a waiting reader would forward without having to decide anything.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PassableText {
    /// More of the JSON value that is being read.
    Json,
    /// Text that has none of `until`, and does not end in one of `not_last`.
    Text { until: AsciiSet, not_last: AsciiSet },
}

#[derive(Default)]
struct Buffer {
    text: String,
    at: usize,
    /// How many bytes came before `text`.
    discarded: usize,
    /// The number of live bookmarks. While there is any, no text is discarded.
    bookmarks: usize,
    has_ended: bool,
    /// Whether a read has failed only because the output had ended. Reading any text clears the flag.
    hit_end: bool,
    passable: Option<PassableText>,
}

/// A position that the cursor can go back to for as long as the bookmark lives.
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
        self.hit_end &= bytes == 0;
    }

    /// Returns `answer` if the output has ended, and otherwise waits for more text.
    fn unless_more_comes<T>(&mut self, answer: T) -> Poll<T> {
        self.hit_end = self.has_ended;
        if self.has_ended { Poll::Ready(answer) } else { Poll::Pending }
    }
}

impl Cursor {
    /// Runs a reader over a complete text.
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
            buffer.discarded += buffer.at;
            match std::mem::take(&mut buffer.at) {
                all if all == buffer.text.len() => buffer.text.clear(),
                read => drop(buffer.text.drain(..read)),
            }
        }
        buffer.text.push_str(text);
        buffer.passable = None;
    }

    /// Marks the end of the output.
    pub fn end(&self) {
        self.buffer.borrow_mut().has_ended = true;
    }

    /// How many bytes have been read.
    pub fn position(&self) -> usize {
        let buffer = self.buffer.borrow();
        buffer.discarded + buffer.at
    }

    /// Whether the last reads failed only because the output has ended.
    pub fn hit_end(&self) -> bool {
        self.buffer.borrow().hit_end
    }

    /// Makes [`hit_end`](Self::hit_end) report only on the reads from here on.
    pub fn clear_hit_end(&self) {
        self.buffer.borrow_mut().hit_end = false;
    }

    pub fn passable(&self) -> Option<PassableText> {
        self.buffer.borrow().passable
    }

    pub fn bookmark(&self) -> Bookmark<'_> {
        let mut buffer = self.buffer.borrow_mut();
        buffer.bookmarks += 1;
        Bookmark { cursor: self, at: buffer.at }
    }

    /// Runs `read`, and rewinds the cursor if that returns `None`.
    pub async fn attempt<T>(&self, read: impl Future<Output = Option<T>>) -> Option<T> {
        let start = self.bookmark();
        let found = read.await;
        if found.is_none() {
            start.go_back();
        }
        found
    }

    /// Looks ahead: runs `read`, and then always rewinds the cursor.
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
            // The validator knows whether the cursor is inside a string, and which characters end the string.
            buffer.passable = Some(PassableText::Json);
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

    /// The text that has been read since the bookmark was set.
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
