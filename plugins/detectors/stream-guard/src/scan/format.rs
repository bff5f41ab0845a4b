//! What the scanners must know of a format.

use std::pin::Pin;

use super::Input;
use crate::validate::IdShape;

pub(crate) const THINK: (&str, &str) = ("<think>", "</think>");

/// In each list, a marker that ends in a colon is the start of a tag with a suffix, such as `<think:opensource>`.
pub(crate) struct Format {
    pub name: &'static str,
    /// A well-formed call, which is shown to a model that has written a malformed one.
    pub example: &'static str,
    /// Reads from an opener on. Until the reader [commits](Input::commit), the opener is taken for text. After that,
    /// `None` means a call that is malformed or cut off.
    pub read: fn(&Input) -> Reading<'_>,
    pub openers: &'static [&'static str],
    /// Whether `read` is also tried where the content starts.
    pub needs_no_opener: bool,
    /// Pairs of markers that are dropped with what they enclose, if they are in no call.
    pub blocks: &'static [(&'static str, &'static str)],
    /// Other markers that are dropped if they are in no call, unless the prose only mentions them.
    pub strays: &'static [&'static str],
    /// Markers that any answer may have, such as the end of the turn. They are text only between backticks.
    pub layout: &'static [&'static str],
    /// The pairs of markers around reasoning. Without any, the output is a series of messages that `read` splits.
    pub thinking: &'static [(&'static str, &'static str)],
    /// In a series of messages, the markers that end a reasoning message.
    pub reasoning_ends: &'static [&'static str],
    pub ids: IdShape,
}

type Reading<'a> = Pin<Box<dyn Future<Output = Option<()>> + 'a>>;

impl Format {
    pub const DEFAULT: Self = Self {
        name: "",
        example: "",
        read: |_| Box::pin(async { None }),
        openers: &[],
        needs_no_opener: false,
        blocks: &[],
        strays: &[],
        layout: &[],
        thinking: &[THINK],
        reasoning_ends: &[],
        ids: IdShape::OpenAi,
    };

    pub(super) fn has_messages(&self) -> bool {
        self.thinking.is_empty()
    }

    /// The markers of calls, and of what is left of broken ones.
    pub(super) fn call_markers(&self) -> impl Iterator<Item = &'static str> {
        let blocks = self.blocks.iter().flat_map(|(open, close)| [open, close]);
        self.openers.iter().chain(blocks).chain(self.strays).copied()
    }

    /// An opener as short as `[` is too common in prose to promise a closing marker.
    pub(super) fn has_closer(&self, marker: &str) -> bool {
        (marker.len() > 3 && self.openers.contains(&marker))
            || self.blocks.iter().any(|(open, _)| *open == marker)
    }
}
