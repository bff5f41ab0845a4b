//! `search`: lines that match a regular expression.

use std::collections::VecDeque;
use std::io::{self, Read};

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{Ast, RepetitionKind, RepetitionRange};
use serde::{Deserialize, Serialize};
use toolcell_catalog::internal::text::{clip, size};
use toolcell_catalog::{Error, Output, Result};

use crate::read::MAX_LINE;
use crate::scan::{self, DEFAULT_RESULTS, Found, MAX_RESULTS, MAX_TEXT};
use crate::tools::{Job, output};
use crate::walk::{Entry, Walk};

const MAX_PATTERN: usize = 16 << 10;
const MAX_COMPILED: usize = 10 << 20;
/// The limit on a pattern's width times a line's length, which is the worst cost of a line. A search cannot be stopped
/// in the middle of one.
const MAX_STEPS: usize = 1 << 29;
const MAX_WIDTH: usize = 8000;
pub(crate) const MAX_CONTEXT: u64 = 100;

#[derive(Deserialize)]
pub(crate) struct Request {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    context: Option<u64>,
    max_results: Option<u64>,
}

#[derive(Serialize)]
struct Match {
    path: String,
    line: u64,
    text: String,
    /// The lines just above and below, if context was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Vec<String>>,
}

pub(crate) fn run(
    job: &Job,
    Request { pattern, path, glob, context, max_results }: Request,
) -> Result<Output> {
    let (matcher, max_line) = compile(&pattern)?;
    let walk = Walk::new(job, path.as_deref(), glob.as_deref())?;
    let context = context.unwrap_or(0).min(MAX_CONTEXT);
    // Lines of context count as matches do, so that they cannot multiply the output.
    let max_results = max_results.unwrap_or(DEFAULT_RESULTS).min(MAX_RESULTS / (2 * context + 1));
    let is_one_file = walk.is_one_file;
    let findings = scan::run(job, walk, Some(max_results), || {
        // A matcher's caches are quickest for the one thread that owns them.
        let matcher = matcher.clone();
        let mut searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .before_context(context as usize)
            .after_context(context as usize)
            .heap_limit(Some(max_line))
            .build();
        move |entry: &Entry, found: &mut Found<Match>| {
            let mut sink = Collector {
                matcher: &matcher,
                entry,
                found,
                context,
                recent: VecDeque::new(),
                met_binary: false,
            };
            let file = Stoppable(job, entry.open().map_err(|error| error.to_string())?);
            match searcher.search_reader(&matcher, file, &mut sink) {
                Ok(()) if sink.met_binary && is_one_file => Err("it is binary".to_owned()),
                Err(error) if error.to_string().contains("allocation limit") => Err(format!(
                    "it has a line that is too long, over this pattern's limit of {}",
                    size(max_line as u64)
                )),
                outcome => outcome.map_err(|error| error.to_string()),
            }
        }
    })?;
    output(&findings.if_conclusive()?)
}

/// Compiles a pattern. Also returns the length of the longest line that it may be matched against.
fn compile(pattern: &str) -> Result<(RegexMatcher, usize)> {
    if pattern.len() > MAX_PATTERN {
        return Err(Error::tool(format!(
            "the pattern is longer than the limit of {}",
            size(MAX_PATTERN as u64)
        )));
    }
    // The builder puts a group around the pattern, and would then take `a)(b`.
    let width = width(&Parser::new().parse(pattern).map_err(invalid)?);
    if width > MAX_WIDTH {
        return Err(invalid(format!("written out, it is over the size limit of {MAX_WIDTH} characters")));
    }
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true).size_limit(MAX_COMPILED).dfa_size_limit(MAX_COMPILED);
    Ok((builder.build(pattern).map_err(invalid)?, MAX_LINE.min(MAX_STEPS / width.max(1))))
}

/// The characters and classes in a pattern, with each counted repetition written out.
fn width(pattern: &Ast) -> usize {
    use RepetitionRange::{AtLeast, Bounded, Exactly};
    let sum = |parts: &[Ast]| parts.iter().map(width).fold(0, usize::saturating_add);
    match pattern {
        Ast::Concat(it) => sum(&it.asts),
        Ast::Alternation(it) => sum(&it.asts),
        Ast::Group(it) => width(&it.ast),
        Ast::Repetition(it) => match it.op.kind {
            RepetitionKind::Range(Exactly(times) | AtLeast(times) | Bounded(_, times)) => {
                width(&it.ast).saturating_mul(times.max(1) as usize)
            }
            _ => width(&it.ast),
        },
        _ => 1,
    }
}

fn invalid(error: impl ToString) -> Error {
    let why = error.to_string();
    let why = why.rsplit("error: ").next().unwrap_or_default().lines().next().unwrap_or_default();
    Error::tool(format!(
        "the pattern is not a valid regular expression: {}. It is matched against one line at a time, without its \
         ending, in ripgrep's syntax. Put \\ before a character to match it as it is",
        clip(why, 300)
    ))
}

struct Collector<'a> {
    matcher: &'a RegexMatcher,
    entry: &'a Entry,
    found: &'a mut Found<Match>,
    context: u64,
    /// The last lines that the searcher reported, up to `context` of them. At a match, they are those just above it.
    recent: VecDeque<String>,
    met_binary: bool,
}

impl Collector<'_> {
    /// Takes a match or a line of context, and says whether to go on. A match is its neighbours' context too.
    fn take(&mut self, bytes: &[u8], line: u64, is_match: bool) -> bool {
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        let text = excerpt(self.matcher, bytes.strip_suffix(b"\r").unwrap_or(bytes));
        let context = self.context;
        let has_context = self.context > 0;
        let near = self.found.matches_mut().iter_mut().rev().take_while(|it| it.line + context >= line);
        near.filter_map(|it| it.after.as_mut()).for_each(|after| after.push(text.clone()));
        let before = (has_context && is_match).then(|| Vec::from(self.recent.clone()));
        if has_context {
            self.recent.push_back(text.clone());
            self.recent.drain(..self.recent.len().saturating_sub(context as usize));
        }
        if is_match && !self.found.is_full() {
            let path = self.entry.path.clone();
            let after = has_context.then(Vec::new);
            self.found.push(Match { path, line, text, before, after });
        }
        !self.found.is_full()
            || self.found.matches_mut().last().is_some_and(|last| line < last.line + context)
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        Ok(self.take(found.bytes(), found.line_number().unwrap_or(0), true))
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext) -> io::Result<bool> {
        Ok(self.take(near.bytes(), near.line_number().unwrap_or(0), false))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.met_binary = true;
        Ok(false)
    }
}

/// A line's text or, if the line is long, the part around its first match.
fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> String {
    if line.len() <= MAX_TEXT {
        return String::from_utf8_lossy(line).into_owned();
    }
    let start = matcher.find(line).ok().flatten().map_or(0, |it| it.start().saturating_sub(MAX_TEXT / 4));
    let end = line.len().min(start + MAX_TEXT);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    let part = String::from_utf8_lossy(&line[start..end]);
    [mark(start > 0), part.trim_matches(char::REPLACEMENT_CHARACTER), mark(end < line.len())].concat()
}

/// Lets a call end in the middle of a large file.
struct Stoppable<'a, R>(&'a Job<'a>, R);

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.check_running().map_err(io::Error::other)?;
        self.1.read(buffer)
    }
}
