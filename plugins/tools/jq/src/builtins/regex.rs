//! Regular expressions, on a port of Oniguruma, which is jq's engine. `library.jq` has their public forms.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::take;
use std::ops::Range;
use std::rc::Rc;

use ferroni::oniguruma::OnigOptionType;
use ferroni::{Regex, RegexError, SearchOptions, Syntax};

use super::Native::{Generator, Two};
use super::{Call, Table};
use crate::error::{Result, Stop};
use crate::eval::{Item, Last, Sink, send_all};
use crate::operators::add;
use crate::value::{Members, Text, Value};

const CACHED_PATTERNS: usize = 32;

pub const BUILTINS: Table = &[
    (
        "test",
        Two(|text, pattern, flags| Ok(Search::new(&text, &pattern, &flags)?.next_match()?.is_some().into())),
    ),
    ("_matches", Two(|text, pattern, flags| Search::new(&text, &pattern, &flags)?.map(Search::describe))),
    (
        "_captures",
        Two(|text, pattern, flags| Search::new(&text, &pattern, &flags)?.map(Search::named_groups)),
    ),
    ("_scans", Two(|text, pattern, flags| Search::new(&text, &pattern, &flags)?.map(Search::scanned))),
    ("_split", Two(split)),
    (
        "sub",
        Generator(3, |call, input, sink| {
            call.bind(0, input, sink, &|pattern, input, sink| {
                call.bind(2, input, sink, &|flags, input, sink| {
                    substitute(call, &pattern, &flags, &input, sink)
                })
            })
        }),
    ),
];

thread_local! {
    /// The most recently compiled patterns. A filter mostly runs the same few on many strings.
    static COMPILED: RefCell<VecDeque<(OnigOptionType, Rc<Pattern>)>> = const { RefCell::new(VecDeque::new()) };
}

struct Pattern {
    regex: Regex,
    /// The name of each group, starting with the first one.
    names: Vec<Option<Text>>,
}

/// The byte ranges of a match and its groups. A group that took no part in the match has none.
struct Match {
    whole: Range<usize>,
    groups: Vec<Option<Range<usize>>>,
}

struct Search<'t> {
    text: &'t str,
    pattern: Rc<Pattern>,
    is_global: bool,
    /// The byte at which the next search starts.
    position: usize,
    /// A byte offset and the number of characters before it, so that no match has to count from the start.
    counted: (usize, usize),
}

fn failure(error: RegexError) -> Stop {
    match error {
        RegexError::Syntax { message, .. } => Stop::error(format!("Regex failure: {message}")),
        // jq's engine may reach its limits at another point, so these are not for `try` to hide.
        _ => Stop::Unsupported(format!("Regex failure: {error}").into()),
    }
}

fn compile(source: &str, options: OnigOptionType) -> Result<Rc<Pattern>> {
    COMPILED.with_borrow_mut(|compiled| {
        let known =
            compiled.iter().find(|known| known.0 == options && known.1.regex.as_bytes() == source.as_bytes());
        if let Some((_, pattern)) = known {
            return Ok(pattern.clone());
        }
        let regex =
            Regex::builder(source).syntax_mode(Syntax::PerlNg).option(options).build().map_err(failure)?;
        let names = regex.capture_names().skip(1).map(|name| name.map(Text::from)).collect();
        let pattern = Rc::new(Pattern { regex, names });
        compiled.truncate(CACHED_PATTERNS - 1);
        compiled.push_front((options, pattern.clone()));
        Ok(pattern)
    })
}

impl<'t> Search<'t> {
    fn new(text: &'t Value, pattern: &Value, flags: &Value) -> Result<Self> {
        let text =
            text.as_str().ok_or_else(|| Stop::bad_value(text, "cannot be matched, as it is not a string"))?;
        let pattern = pattern.as_str().ok_or_else(|| Stop::bad_value(pattern, "is not a string"))?;
        let flags = if flags.is_null() {
            ""
        } else {
            flags.as_str().ok_or_else(|| Stop::bad_value(flags, "is not a string"))?
        };
        let mut options = OnigOptionType::CAPTURE_GROUP;
        for flag in flags.chars() {
            options |= match flag {
                'g' => continue,
                'i' => OnigOptionType::IGNORECASE,
                'x' => OnigOptionType::EXTEND,
                'm' => OnigOptionType::MULTILINE,
                's' => OnigOptionType::SINGLELINE,
                'p' => OnigOptionType::MULTILINE | OnigOptionType::SINGLELINE,
                'l' => OnigOptionType::FIND_LONGEST,
                'n' => OnigOptionType::FIND_NOT_EMPTY,
                _ => return Err(Stop::error(format!("{flags} is not a valid modifier string"))),
            };
        }
        Ok(Self {
            text,
            pattern: compile(pattern, options)?,
            is_global: flags.contains('g'),
            position: 0,
            counted: (0, 0),
        })
    }

    fn next_match(&mut self) -> Result<Option<Match>> {
        if self.position > self.text.len() {
            return Ok(None);
        }
        let found = self.pattern.regex.captures_bytes_at_with(
            self.text.as_bytes(),
            self.position,
            SearchOptions::new(),
        );
        let Some(captures) = found.map_err(failure)? else { return Ok(None) };
        let mut groups = captures.iter().map(|group| group.map(|group| group.range()));
        let Some(mut whole) = groups.next().flatten() else { return Ok(None) };
        let mut groups: Vec<_> = groups.collect();

        self.position = if self.is_global { whole.end } else { self.text.len() + 1 };
        if whole.is_empty() {
            // jq advances by a byte and not by a character, and reports all groups of an empty match as empty.
            self.position += 1;
            let boundary = self.text.ceil_char_boundary(whole.end);
            whole = boundary..boundary;
            groups.iter_mut().flatten().for_each(|group| *group = whole.clone());
        }
        if groups.iter().flatten().chain([&whole]).any(|range| self.text.get(range.clone()).is_none()) {
            let message = "after an empty match, the regular expression matched part of a character; \
                           write it so that it cannot match the empty string, or add the flag \"n\"";
            return Err(Stop::Unsupported(message.into()));
        }
        Ok(Some(Match { whole, groups }))
    }

    fn map(mut self, convert: fn(&mut Self, &Match) -> Value) -> Result<Value> {
        let mut converted = Vec::new();
        while let Some(found) = self.next_match()? {
            converted.push(convert(&mut self, &found));
        }
        Ok(converted.into())
    }

    fn group_text(&self, group: &Option<Range<usize>>) -> Value {
        group.clone().map_or(Value::Null, |range| self.text[range].into())
    }

    /// The text from `start` up to `end`. It is empty if `end` comes first, which `\K` can cause.
    fn between(&self, start: usize, end: usize) -> Value {
        self.text.get(start..end).unwrap_or_default().into()
    }

    fn characters_before(&mut self, offset: usize) -> usize {
        let (known, count) = self.counted;
        let distance = self.text[known.min(offset)..known.max(offset)].chars().count();
        self.counted = (offset, if offset < known { count - distance } else { count + distance });
        self.counted.1
    }

    /// The object that `match` returns for one match.
    fn describe(&mut self, found: &Match) -> Value {
        let pattern = self.pattern.clone();
        let mut span = |range: &Option<Range<usize>>| {
            let offset =
                range.as_ref().map_or((-1.0).into(), |range| self.characters_before(range.start).into());
            let length = range.clone().map_or(0, |range| self.text[range].chars().count());
            [("offset", offset), ("length", length.into()), ("string", self.group_text(range))]
        };
        let [offset, length, string] = span(&Some(found.whole.clone()));
        let captures = found.groups.iter().zip(&pattern.names).map(|(group, name)| {
            let [offset, length, string] = span(group);
            let name = ("name", name.clone().map_or(Value::Null, Value::from));
            // jq orders the keys of an empty group differently.
            match group.as_ref().is_none_or(Range::is_empty) {
                true => Value::object([offset, string, length, name]),
                false => Value::object([offset, length, string, name]),
            }
        });
        Value::object([offset, length, string, ("captures", captures.collect())])
    }

    fn named_groups(&mut self, found: &Match) -> Value {
        let groups = self.pattern.names.iter().zip(&found.groups);
        groups
            .filter_map(|(name, group)| Some((name.clone()?, self.group_text(group))))
            .collect::<Members>()
            .into()
    }

    fn scanned(&mut self, found: &Match) -> Value {
        match found.groups.is_empty() {
            true => self.between(found.whole.start, found.whole.end),
            false => found.groups.iter().map(|group| self.group_text(group)).collect(),
        }
    }
}

fn split(text: Value, pattern: Value, flags: Value) -> Result<Value> {
    let mut search = Search::new(&text, &pattern, &flags)?;
    let mut pieces = Vec::new();
    let mut start = 0;
    while let Some(found) = search.next_match()? {
        pieces.push(search.between(start, found.whole.start));
        start = found.whole.end;
    }
    pieces.push(search.between(start, search.text.len()));
    Ok(pieces.into())
}

/// Runs `sub`. If the replacement has several outputs, the nth result uses the nth output at every match.
fn substitute(call: Call, pattern: &Value, flags: &Value, input: &Item, sink: Sink) -> Last {
    let mut search = Search::new(&input.value, pattern, flags)?;
    let mut results = Vec::new();
    let mut start = 0;
    while let Some(found) = search.next_match()? {
        let replacements = call.collect(1, search.named_groups(&found))?;
        results.resize(results.len().max(replacements.len()), Value::Null);
        for (result, replacement) in results.iter_mut().zip(replacements) {
            *result = add(take(result), add(search.between(start, found.whole.start), replacement)?)?;
        }
        start = found.whole.end;
    }
    if results.is_empty() {
        return Ok(Some(input.clone().with_value(search.text)));
    }
    for result in &mut results {
        *result = add(take(result), search.between(start, search.text.len()))?;
    }
    send_all(results.into_iter().map(|result| input.clone().with_value(result)), sink)
}
