//! Matches patterns with a look-around, which Zod and pydantic write and the linear engine refuses.
//!
//! A backtracking engine cannot be stopped in the middle of a match, and its limit on backtracking does not
//! bound its time. This matcher follows a set of positions through the pattern, and pays the meter for each step.

use foldhash::HashSet;
use regex_syntax::ast::ErrorKind;
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

use super::meter::pay;

const MAX_LOOK_AROUNDS: usize = 64;
/// The meter's steps for one position at one part of the pattern.
const STEP: u64 = 8;
/// The parser has no look-arounds, so each is parsed as a group whose name starts with this prefix.
const GROUP: &str = "toolcell_look_";
const OPENINGS: [(&str, &str); 4] =
    [("(?=", "ahead_"), ("(?!", "not_ahead_"), ("(?<=", "behind_"), ("(?<!", "not_behind_")];

pub(super) struct LookAroundPattern(Hir);

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    Backward,
}

impl LookAroundPattern {
    /// Returns `None` if the pattern has no look-around, or cannot be parsed.
    pub fn parse(pattern: &str) -> Option<Self> {
        OPENINGS.iter().find(|(opening, _)| pattern.contains(opening))?;
        let mut pattern = jsonschema_regex::to_rust_regex(pattern).ok()?.into_owned();
        for count in 0..=MAX_LOOK_AROUNDS {
            let start = match regex_syntax::parse(&pattern) {
                Ok(parsed) => return (count > 0).then_some(Self(parsed)),
                Err(regex_syntax::Error::Parse(error))
                    if *error.kind() == ErrorKind::UnsupportedLookAround =>
                {
                    error.span().start.offset
                }
                Err(_) => return None,
            };
            let (opening, kind) =
                OPENINGS.iter().find(|(opening, _)| pattern[start..].starts_with(opening))?;
            pattern.replace_range(start..start + opening.len(), &format!("(?P<{GROUP}{kind}{count}>"));
        }
        None
    }

    /// Whether the pattern matches. The answer is meaningless once the meter has run out, but the whole check's
    /// verdict is then dropped.
    pub fn is_match(&self, text: &str) -> bool {
        let starts = (0..=text.len()).filter(|&at| text.is_char_boundary(at));
        pay(STEP * text.len() as u64)
            && !advance(&self.0, text, starts.collect(), Direction::Forward).is_empty()
    }
}

/// The positions at which a match of `pattern` can end, if it starts at one of `positions`.
fn advance(pattern: &Hir, text: &str, mut positions: Vec<usize>, direction: Direction) -> Vec<usize> {
    if !pay(STEP * (1 + positions.len() as u64)) || positions.is_empty() {
        return Vec::new();
    }
    let is_forward = direction == Direction::Forward;
    let moved = |at: usize, length: usize| if is_forward { at + length } else { at - length };
    match pattern.kind() {
        HirKind::Empty => {}
        HirKind::Literal(literal) => {
            let step = |at: usize| {
                let (before, after) = text.as_bytes().split_at(at);
                let fits = pay(literal.0.len() as u64 / 16)
                    && if is_forward { after.starts_with(&literal.0) } else { before.ends_with(&literal.0) };
                fits.then(|| moved(at, literal.0.len()))
            };
            return positions.into_iter().filter_map(step).collect();
        }
        HirKind::Class(class) => {
            let step = |at: usize| {
                let (before, after) = text.split_at_checked(at)?;
                let next = if is_forward { after.chars().next() } else { before.chars().next_back() }?;
                contains(class, next).then(|| moved(at, next.len_utf8()))
            };
            return positions.into_iter().filter_map(step).collect();
        }
        HirKind::Look(look) => positions.retain(|&at| holds(*look, text, at)),
        HirKind::Capture(group) => {
            let Some(kind) = group.name.as_deref().and_then(|name| name.strip_prefix(GROUP)) else {
                return advance(&group.sub, text, positions, direction);
            };
            let direction = if kind.contains("behind") { Direction::Backward } else { Direction::Forward };
            let is_negated = kind.starts_with("not_");
            positions.retain(|&at| advance(&group.sub, text, vec![at], direction).is_empty() == is_negated);
        }
        HirKind::Concat(parts) => {
            for index in 0..parts.len() {
                let part = &parts[if is_forward { index } else { parts.len() - 1 - index }];
                positions = advance(part, text, positions, direction);
                if positions.is_empty() {
                    break;
                }
            }
        }
        HirKind::Alternation(branches) => {
            let mut ends = HashSet::default();
            for branch in branches.iter().take_while(|_| pay(1)) {
                ends.extend(advance(branch, text, positions.clone(), direction));
            }
            return ends.into_iter().collect();
        }
        HirKind::Repetition(repetition) => return repeat(repetition, text, positions, direction),
    }
    positions
}

fn repeat(
    repetition: &Repetition,
    text: &str,
    mut positions: Vec<usize>,
    direction: Direction,
) -> Vec<usize> {
    let (mut count, mut ends) = (0, HashSet::default());
    loop {
        if count >= repetition.min {
            // A position that was reached with fewer repetitions can already get wherever this one could.
            positions.retain(|&at| ends.insert(at));
        }
        if positions.is_empty() || Some(count) == repetition.max {
            return ends.into_iter().collect();
        }
        positions = advance(&repetition.sub, text, positions, direction);
        count += 1;
    }
}

fn contains(class: &Class, character: char) -> bool {
    match class {
        Class::Unicode(class) => {
            let index = class.ranges().partition_point(|range| range.end() < character);
            class.ranges().get(index).is_some_and(|range| range.start() <= character)
        }
        Class::Bytes(class) => {
            class.iter().any(|range| (range.start().into()..=range.end().into()).contains(&character))
        }
    }
}

fn holds(look: Look, text: &str, at: usize) -> bool {
    let (before, after) = (text.as_bytes()[..at].last(), text.as_bytes().get(at));
    let is_word = |byte: Option<&u8>| byte.is_some_and(|it| it.is_ascii_alphanumeric() || *it == b'_');
    let is_line_end = |byte: Option<&u8>| byte.is_none_or(|it| matches!(it, b'\n' | b'\r'));
    match look {
        Look::Start => before.is_none(),
        Look::End => after.is_none(),
        Look::StartLF | Look::StartCRLF => is_line_end(before),
        Look::EndLF | Look::EndCRLF => is_line_end(after),
        Look::WordAsciiNegate | Look::WordUnicodeNegate => is_word(before) == is_word(after),
        // ECMAScript has no other assertion than `\b`, and its words are ASCII.
        _ => is_word(before) != is_word(after),
    }
}
