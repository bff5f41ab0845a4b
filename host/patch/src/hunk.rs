//! A hunk, as both patch formats describe it.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sign {
    Kept,
    Removed,
    Added,
}

pub(crate) type Line<'a> = (Sign, &'a str);

#[derive(Debug, Default)]
pub(crate) struct Hunk<'a> {
    pub lines: Vec<Line<'a>>,
    /// Lines of the file that come before the hunk, in this order.
    pub anchors: Vec<&'a str>,
    /// The old start line of a unified header.
    pub start: Option<usize>,
    /// Whether, with no other hint, added lines go to the file's end.
    pub appends: bool,
    /// Whether the hunk must end where the file does.
    pub at_end: bool,
    /// Whether the file is to end in a newline, if the hunk says.
    pub final_newline: Option<bool>,
    /// How many of the hunk's last lines are empty, and so may be spacing rather than context.
    pub spacing: usize,
    /// Whether the line counts in the hunk's header were wrong.
    pub recounted: bool,
}

/// Splits a line into its sign and text, or returns `None` if it has no sign. An empty line is context that lost
/// its space.
pub(crate) fn split_prefix(line: &str) -> Option<Line<'_>> {
    match line.as_bytes().first() {
        None => Some((Sign::Kept, "")),
        Some(b' ') => Some((Sign::Kept, &line[1..])),
        Some(b'-') => Some((Sign::Removed, &line[1..])),
        Some(b'+') => Some((Sign::Added, &line[1..])),
        Some(_) => None,
    }
}

pub(crate) fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

pub(crate) fn trailing_empty(lines: &[&str]) -> usize {
    lines.iter().rev().take_while(|line| line.is_empty()).count()
}

/// The old start and the two counts of `@@ -3,4 +3,5 @@`.
pub(crate) fn numbers(head: &str) -> Option<(usize, [usize; 2])> {
    let mut words = head.strip_prefix("@@")?.split("@@").next()?.split_whitespace();
    let mut range = |sign| {
        let range = words.next()?.strip_prefix(sign)?;
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        Some((start.parse::<u32>().ok()? as usize, count.parse().ok()?))
    };
    let ((start, old), (_, new)) = (range('-')?, range('+')?);
    Some((start, [old, new]))
}
