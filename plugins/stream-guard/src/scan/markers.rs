//! Reads markers, names and the text between them.

use std::task::Poll;

use super::Input;
use crate::json::is_space;

/// Anything longer is prose, and is not held back.
const MAX_NAME: usize = 256;

/// A set of markers to search for. None may be the start of another.
pub(crate) struct Markers {
    all: Vec<&'static str>,
    first_bytes: [bool; 256],
}

impl Markers {
    pub fn new(markers: impl IntoIterator<Item = &'static str>) -> Self {
        let (all, mut first_bytes) = (Vec::from_iter(markers), [false; 256]);
        all.iter().for_each(|marker| first_bytes[usize::from(marker.as_bytes()[0])] = true);
        Self { all, first_bytes }
    }

    /// Where the first one is, or might be once more text has come.
    fn find(&self, text: &str, has_ended: bool) -> Option<(usize, Option<&'static str>)> {
        let mut candidates =
            text.bytes().enumerate().filter(|&(_, byte)| self.first_bytes[usize::from(byte)]);
        candidates.find_map(|(at, _)| {
            let rest = &text[at..];
            let whole = self.all.iter().copied().find(|marker| rest.starts_with(marker));
            let may_follow = || !has_ended && self.all.iter().any(|marker| marker.starts_with(rest));
            (whole.is_some() || may_follow()).then_some((at, whole))
        })
    }
}

impl Input {
    /// The next character, which stays unread.
    pub async fn peek(&self) -> Option<char> {
        self.wait(|buffer| match buffer.rest().chars().next() {
            None => buffer.unless_more_comes(None),
            next => Poll::Ready(next),
        })
        .await
    }

    pub async fn next(&self) -> Option<char> {
        self.peek().await.inspect(|next| self.buffer.borrow_mut().advance(next.len_utf8()))
    }

    /// Whether the marker comes next. It stays unread.
    pub async fn sees(&self, marker: &str) -> bool {
        self.wait(|buffer| match buffer.rest() {
            rest if rest.starts_with(marker) => Poll::Ready(true),
            rest if marker.starts_with(rest) => buffer.unless_more_comes(false),
            _ => Poll::Ready(false),
        })
        .await
    }

    /// Reads the marker if it comes next.
    pub async fn eat(&self, marker: &str) -> bool {
        let is_next = self.sees(marker).await;
        self.buffer.borrow_mut().advance(if is_next { marker.len() } else { 0 });
        is_next
    }

    /// Reads whitespace, and then the marker or fails.
    pub async fn expect(&self, marker: &str) -> Option<()> {
        self.expect_any(&[marker]).await.map(drop)
    }

    pub async fn expect_any<'a>(&self, markers: &[&'a str]) -> Option<&'a str> {
        self.skip_space().await;
        for marker in markers {
            if self.eat(marker).await {
                return Some(marker);
            }
        }
        None
    }

    /// Like [`expect`](Self::expect), but it reads nothing if the marker does not come.
    pub async fn accept(&self, marker: &str) -> bool {
        self.attempt(self.expect(marker)).await.is_some()
    }

    /// Reads a closing marker if it comes, or as much of it as the output has before it ends.
    pub async fn close(&self, markers: &[&str]) -> bool {
        let read = async {
            self.buffer.borrow_mut().is_starved = false;
            let is_whole = self.expect_any(markers).await.is_some();
            let mut buffer = self.buffer.borrow_mut();
            if !is_whole && buffer.is_starved {
                buffer.at = buffer.text.len();
            }
            (is_whole || buffer.is_starved).then_some(is_whole)
        };
        self.attempt(read).await == Some(true)
    }

    pub async fn skip_space(&self) {
        self.copy_while(is_space, |_| {}).await;
    }

    /// Reads up to whitespace or one of `ends`. None if that gives nothing, or too much for a name.
    pub async fn name(&self, ends: &str) -> Option<String> {
        self.short_text(|it| !is_space(it) && !ends.contains(it)).await
    }

    pub async fn short_text(&self, belongs: impl Fn(char) -> bool) -> Option<String> {
        let (mut text, mut length) = (String::new(), 0);
        let fits = |it: char| {
            length += it.len_utf8();
            length <= MAX_NAME + 4 && belongs(it)
        };
        self.copy_while(fits, |piece| text.push_str(piece)).await;
        (1..=MAX_NAME).contains(&text.len()).then_some(text)
    }

    pub async fn copy_while(&self, mut belongs: impl FnMut(char) -> bool, mut sink: impl FnMut(&str)) {
        self.wait(|buffer| {
            let end = buffer.rest().find(|it| !belongs(it));
            let length = end.unwrap_or(buffer.rest().len());
            sink(&buffer.rest()[..length]);
            buffer.advance(length);
            if end.is_some() { Poll::Ready(()) } else { buffer.unless_more_comes(()) }
        })
        .await;
    }

    /// Reads up to the first of the markers, which stays unread, or else to the end.
    pub async fn copy_until(&self, markers: &Markers, mut sink: impl FnMut(&str)) -> Option<&'static str> {
        self.wait(|buffer| {
            let (length, marker) =
                markers.find(buffer.rest(), buffer.has_ended).unwrap_or((buffer.rest().len(), None));
            sink(&buffer.rest()[..length]);
            buffer.advance(length);
            if marker.is_some() { Poll::Ready(marker) } else { buffer.unless_more_comes(None) }
        })
        .await
    }
}
