//! Reads markers, names and the text between them.

use std::task::Poll;

use super::{Cursor, PassableText};
use crate::json::is_space;

/// The longest name, in bytes. Anything longer is prose, and is not held back.
const MAX_NAME: usize = 256;

/// The most characters after the colon of a tag such as `<think:opensource>`.
const MAX_SUFFIX: usize = 32;

/// A set of markers to search for. Each starts with an ASCII character. If two match, the one listed first wins.
pub(crate) struct Markers<'a> {
    all: Vec<&'a str>,
    first_bytes: [bool; 256],
    /// The text in which no marker can start.
    passable: PassableText,
}

impl<'a> Markers<'a> {
    pub fn new(markers: impl IntoIterator<Item = &'a str>) -> Self {
        let all = Vec::from_iter(markers);
        let mut first_bytes = [false; 256];
        let mut until = 0;
        let mut not_last = 0;
        for marker in all.iter().map(|marker| marker.as_bytes()) {
            first_bytes[usize::from(marker[0])] = true;
            // Line feeds are common in text, and start a marker only if its tag comes next.
            let layout = marker
                .iter()
                .position(|byte| !byte.is_ascii_whitespace())
                .filter(|at| marker[*at].is_ascii())
                .unwrap_or(0);
            until |= 1 << marker[layout];
            for byte in &marker[..layout] {
                not_last |= 1 << byte;
            }
        }
        Self { all, first_bytes, passable: PassableText::Text { until, not_last } }
    }

    /// Returns the offset of the first marker, and the marker itself unless more text is needed to complete it.
    fn find(&self, text: &str, has_ended: bool) -> Option<(usize, Option<&'a str>)> {
        let mut candidates =
            text.bytes().enumerate().filter(|&(_, byte)| self.first_bytes[usize::from(byte)]);
        candidates.find_map(|(at, _)| {
            let rest = &text[at..];
            self.all.iter().find_map(|marker| match rest.starts_with(marker) {
                true => Some((at, Some(*marker))),
                false => (!has_ended && marker.starts_with(rest)).then_some((at, None)),
            })
        })
    }
}

impl Cursor {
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

    /// Whether the marker comes next. Nothing is consumed.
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

    /// Like [`eat`](Self::eat), but a marker that ends in a colon is the start of a tag with a suffix.
    pub async fn eat_tag(&self, marker: &str) -> bool {
        let tag = async {
            self.eat(marker).await.then_some(())?;
            if marker.ends_with(':') {
                self.suffix().await?;
            }
            Some(())
        };
        self.attempt(tag).await.is_some()
    }

    /// Reads what follows the colon of a tag, with the `>`.
    pub async fn suffix(&self) -> Option<String> {
        let suffix = self.short_text(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '_')).await?;
        (suffix.len() <= MAX_SUFFIX && self.eat(">").await).then_some(suffix)
    }

    /// Skips whitespace, and returns whether the output ends there.
    pub async fn is_at_end(&self) -> bool {
        self.skip_space().await;
        self.peek().await.is_none()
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

    /// Like [`expect`](Self::expect), but consumes nothing if the marker does not come.
    pub async fn accept(&self, marker: &str) -> bool {
        self.attempt(self.expect(marker)).await.is_some()
    }

    /// Reads a closing marker if it comes, or as much of it as the output has before it ends.
    pub async fn close(&self, markers: &[&str]) -> bool {
        let read = async {
            self.clear_hit_end();
            let is_whole = self.expect_any(markers).await.is_some();
            let mut buffer = self.buffer.borrow_mut();
            if !is_whole && buffer.hit_end {
                buffer.at = buffer.text.len();
            }
            (is_whole || buffer.hit_end).then_some(is_whole)
        };
        self.attempt(read).await == Some(true)
    }

    pub async fn skip_space(&self) {
        self.copy_while(is_space, |_| {}).await;
    }

    /// Reads up to whitespace or one of `ends`. Returns `None` if the text is empty, or too long for a name.
    pub async fn name(&self, ends: &str) -> Option<String> {
        self.short_text(|it| !is_space(it) && !ends.contains(it)).await
    }

    pub async fn short_text(&self, belongs: impl Fn(char) -> bool) -> Option<String> {
        let mut text = String::new();
        let mut length = 0;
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
    pub async fn copy_until<'a>(&self, markers: &Markers<'a>, sink: impl FnMut(&str)) -> Option<&'a str> {
        self.read_until(markers, sink, None).await
    }

    /// Like [`copy_until`](Self::copy_until), for a sink that hands the text to the validator at once.
    pub async fn pass_until<'a>(&self, markers: &Markers<'a>, sink: impl FnMut(&str)) -> Option<&'a str> {
        self.read_until(markers, sink, Some(markers.passable)).await
    }

    fn read_until<'a>(
        &self,
        markers: &Markers<'a>,
        mut sink: impl FnMut(&str),
        passable: Option<PassableText>,
    ) -> impl Future<Output = Option<&'a str>> {
        self.wait(move |buffer| {
            let (length, marker) =
                markers.find(buffer.rest(), buffer.has_ended).unwrap_or((buffer.rest().len(), None));
            sink(&buffer.rest()[..length]);
            buffer.advance(length);
            if marker.is_some() {
                return Poll::Ready(marker);
            }
            buffer.passable = passable.filter(|_| buffer.rest().is_empty());
            buffer.unless_more_comes(None)
        })
    }
}
