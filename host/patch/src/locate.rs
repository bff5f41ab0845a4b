//! Finds the one position in a file where a hunk belongs.

use std::collections::HashMap;

use serde::Serialize;

use crate::hunk::{Hunk, Line, Sign};
use crate::refusal::quote;
use crate::{BOM, Refusal, closest};

const MAX_LISTED: usize = 10;
/// The limit on line comparisons in one file. Only text that repeats itself thousands of times comes near it.
const MAX_COMPARISONS: usize = 50_000_000;

/// Where a hunk was applied, and which of its mistakes were tolerated.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct HunkPosition {
    /// The hunk's first line in the old file, counted from 1.
    pub line: usize,
    /// How many lines that is from where the hunk's header said.
    #[serde(skip_serializing_if = "is_default")]
    pub offset: i64,
    /// Whether the line counts in the hunk's header were wrong.
    #[serde(skip_serializing_if = "is_default")]
    pub recounted: bool,
    /// Whether the hunk matched only with trailing blanks ignored.
    #[serde(skip_serializing_if = "is_default")]
    pub loose: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A file's lines without their endings, and the positions among them of each line that a hunk expects.
pub(crate) struct Finder<'a> {
    lines: &'a [&'a str],
    has_bom: bool,
    positions: HashMap<&'a str, Vec<usize>>,
    comparisons: usize,
}

/// The index of a candidate's first line, and whether it matched loosely.
type Found = (usize, bool);

impl<'a> Finder<'a> {
    pub fn new(lines: &'a [&'a str], has_bom: bool, hunks: &[Hunk<'a>]) -> Self {
        let mut finder = Self { lines, has_bom, positions: HashMap::new(), comparisons: 0 };
        for line in hunks.iter().flat_map(|hunk| old_text(&hunk.lines)) {
            finder.positions.entry(loose(finder.plain(line))).or_default();
        }
        for (index, line) in lines.iter().enumerate() {
            let key = loose(finder.plain(line));
            if let Some(positions) = finder.positions.get_mut(key) {
                positions.push(index);
            }
        }
        finder
    }

    /// Finds a hunk at or after the index `from`. Also returns the hunk's lines, without any that were only spacing.
    pub fn locate<'h>(
        &mut self,
        hunk: &'h Hunk<'a>,
        from: usize,
    ) -> Result<(HunkPosition, &'h [Line<'a>]), Refusal> {
        let from = hunk.anchors.iter().try_fold(from, |from, anchor| self.after_anchor(anchor, from))?;
        let (whole, tight) = (&hunk.lines[..], &hunk.lines[..hunk.lines.len() - hunk.spacing]);
        for lines in [whole, tight].into_iter().take(1 + usize::from(hunk.spacing > 0)) {
            let old = Vec::from_iter(old_text(lines).map(|line| self.plain(line)));
            let found = match old.is_empty() {
                true => Some((self.insertion_point(hunk, from)?, false)),
                false => self.only_position(hunk, &old, from)?,
            };
            if let Some((index, loose)) = found {
                let offset = hunk.start.filter(|_| !old.is_empty()).map(|it| index as i64 + 1 - it as i64);
                let recounted = hunk.recounted || (hunk.start.is_some() && lines.len() < whole.len());
                return Ok((
                    HunkPosition { line: index + 1, offset: offset.unwrap_or(0), recounted, loose },
                    lines,
                ));
            }
        }
        let old = Vec::from_iter(old_text(tight).map(|line| self.plain(line)));
        Err(Refusal::new("not_found", closest::explain(self.lines, &old, from, hunk.at_end)))
    }

    /// Strips the file's byte order mark from a line, since a patch may or may not quote it.
    fn plain<'t>(&self, line: &'t str) -> &'t str {
        if self.has_bom { line.trim_start_matches(BOM) } else { line }
    }

    fn after_anchor(&mut self, anchor: &str, from: usize) -> Result<usize, Refusal> {
        let anchor = self.plain(anchor);
        let rest = (from..).zip(self.lines[from..].iter().map(|line| line.trim()));
        if let Some((index, _)) = rest.clone().find(|(_, line)| *line == anchor) {
            return Ok(index + 1);
        }
        self.charge(self.lines.len() - from)?;
        // `fn add` may stand for `fn add(a: u8) {`, but not for `fn add_all() {`.
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let opens = |line: &str| {
            line.strip_prefix(anchor)
                .is_some_and(|rest| !(anchor.ends_with(is_word) && rest.starts_with(is_word)))
        };
        match rest.filter(|(_, line)| opens(line)).take(2).collect::<Vec<_>>()[..] {
            [(index, _)] => Ok(index + 1),
            _ => {
                let (anchor, line) = (quote(anchor), from + 1);
                let why = format!(
                    "no line from line {line} on reads `{anchor}`. After `@@`, give one whole line that comes \
                     before the hunk and after the previous one, or nothing"
                );
                Err(Refusal::new("anchor_not_found", why))
            }
        }
    }

    fn insertion_point(&self, hunk: &Hunk, from: usize) -> Result<usize, Refusal> {
        let end = self.lines.len();
        match hunk.start {
            _ if hunk.appends && (hunk.at_end || hunk.anchors.is_empty()) => Ok(end),
            _ if hunk.appends => Ok(from),
            Some(start) if (from..=end).contains(&start) && (start == end || !hunk.at_end) => Ok(start),
            _ => {
                let why = "it only adds lines, and its header gives no line of the file for them to follow. \
                           Add some lines of context";
                Err(Refusal::new("no_position", why))
            }
        }
    }

    fn only_position(&mut self, hunk: &Hunk, old: &[&str], from: usize) -> Result<Option<Found>, Refusal> {
        let Some(last) = self.lines.len().checked_sub(old.len()).filter(|last| *last >= from) else {
            return Ok(None);
        };
        let from = if hunk.at_end { last } else { from };
        let stated =
            hunk.start.and_then(|start| start.checked_sub(1)).filter(|it| (from..=last).contains(it));
        for is_loose in [false, true] {
            if let Some(index) = stated
                && self.matches(old, index, is_loose)?
            {
                return Ok(Some((index, is_loose)));
            }
            let wanted = if hunk.anchors.is_empty() { MAX_LISTED + 1 } else { 1 };
            match self.candidates(old, (from, last), is_loose, wanted)?[..] {
                [] => {}
                [index] => return Ok(Some((index, is_loose))),
                ref several => return Err(ambiguous(several)),
            }
        }
        Ok(None)
    }

    /// Returns up to `wanted` indexes at which `old` matches. Only the positions of its rarest line are tried.
    fn candidates(
        &mut self,
        old: &[&str],
        (from, last): (usize, usize),
        is_loose: bool,
        wanted: usize,
    ) -> Result<Vec<usize>, Refusal> {
        let positions = std::mem::take(&mut self.positions);
        let of_each = old.iter().enumerate().map(|(at, line)| (at, &positions[loose(line)]));
        let mut found = Vec::new();
        if let Some((at, rarest)) = of_each.min_by_key(|(_, positions)| positions.len()) {
            let starts = rarest[rarest.partition_point(|it| *it < from + at)..].iter().map(|it| it - at);
            for index in starts.take_while(|index| *index <= last) {
                if self.matches(old, index, is_loose)? {
                    found.push(index);
                }
                if found.len() == wanted {
                    break;
                }
            }
        }
        self.positions = positions;
        Ok(found)
    }

    fn matches(&mut self, old: &[&str], index: usize, is_loose: bool) -> Result<bool, Refusal> {
        let pairs = old.iter().zip(self.lines[index..].iter().map(|line| self.plain(line)));
        let equal = pairs.take_while(|(old, real)| *old == real || (is_loose && loose(old) == loose(real)));
        let (count, bytes) = equal.fold((0, 0), |(count, bytes), (_, real)| (count + 1, bytes + real.len()));
        self.charge(1 + count + bytes / 256).map(|()| count == old.len())
    }

    fn charge(&mut self, comparisons: usize) -> Result<(), Refusal> {
        self.comparisons += comparisons;
        if self.comparisons > MAX_COMPARISONS {
            let why = "the file repeats itself too much to be searched. Send a unified diff with exact line numbers";
            return Err(Refusal::new("too_large", why));
        }
        Ok(())
    }
}

fn old_text<'a>(lines: &[Line<'a>]) -> impl Iterator<Item = &'a str> {
    lines.iter().filter(|(sign, _)| *sign != Sign::Added).map(|(_, text)| *text)
}

fn loose(line: &str) -> &str {
    line.trim_end_matches([' ', '\t'])
}

fn ambiguous(positions: &[usize]) -> Refusal {
    let lines =
        Vec::from_iter(positions.iter().take(MAX_LISTED).map(|index| (index + 1).to_string())).join(", ");
    let more = if positions.len() > MAX_LISTED { " and more" } else { "" };
    Refusal::new(
        "ambiguous",
        format!("it matches at lines {lines}{more}. Add context that only one of them has"),
    )
}
