//! What every format's response has in common: reasoning first, and then prose with calls in it.

use std::rc::Rc;

use super::quotation::Quotations;
use super::{Format, Input, TextKind};
use crate::cursor::Markers;
use crate::json::{self, ParseError, is_space};

/// What the request says about the start of the output.
#[derive(Clone, Copy, Default)]
pub(crate) struct Start {
    pub is_in_reasoning: bool,
    /// Whether the answer was asked for as JSON, which a server may enforce from the first token on.
    pub may_be_json: bool,
}

pub(super) async fn read(input: Rc<Input>, format: &'static Format, start: Start) {
    let input = &*input;
    let closers = open_reasoning(input, format, start).await;
    // Without tools, a call is text like any other. The headers of messages must be read all the same.
    let reads_calls = input.has_tools() || format.has_messages();
    let markers_with = |closers: &[&'static str]| {
        let of_calls = format.call_markers().filter(|_| reads_calls);
        Markers::new(closers.iter().chain(format.layout).copied().chain(of_calls))
    };
    let mut markers = markers_with(&closers);
    let mut quotations = Quotations::new(input, format, &closers);
    let starts_with_call = reads_calls && format.needs_no_opener;
    if starts_with_call && (format.has_messages() || !input.is_reasoning()) {
        call(input, format).await;
    }
    while let Some(marker) = input.emit_text_until(&markers).await {
        // If a call has ended the reasoning, its closer is a stray like any other.
        if input.is_reasoning() && closers.contains(&marker) && input.eat_tag(marker).await {
            markers = markers_with(&[]);
            begin_content(input).await;
            if starts_with_call {
                call(input, format).await;
            }
            continue;
        }
        let is_markup = if format.openers.contains(&marker) {
            quotations.pass_on(marker).await || call(input, format).await
        } else {
            format.layout.contains(&marker) && layout(input, marker).await
        };
        if !is_markup && !orphan(input, format, marker).await {
            input.eat(marker).await;
            input.emit_text(marker);
            let mentions = &mut input.prose.borrow_mut().mentions;
            *mentions = if format.has_closer(marker) { *mentions + 1 } else { mentions.saturating_sub(1) };
        }
    }
}

/// Begins the reasoning, if the output starts with any, and returns the markers that end it.
async fn open_reasoning(input: &Input, format: &Format, start: Start) -> Vec<&'static str> {
    let closers_of = |opener: Option<&str>| {
        let pairs = format.thinking.iter().filter(|(open, _)| opener.is_none_or(|it| it == *open));
        Vec::from_iter(pairs.map(|(_, close)| *close))
    };
    if let Some(opener) = leading_tag(input, format.thinking.iter().map(|(open, _)| *open)).await {
        input.eat("\n").await;
        input.begin_text(TextKind::Reasoning);
        return closers_of(Some(opener));
    }
    // A lone closer says that the model did not think.
    if leading_tag(input, closers_of(None)).await.is_some() {
        begin_content(input).await;
    } else if start.is_in_reasoning && !input.ahead(is_json_answer(input, format, start)).await {
        input.begin_text(TextKind::Reasoning);
        return closers_of(None);
    }
    Vec::new()
}

async fn leading_tag(input: &Input, tags: impl IntoIterator<Item = &'static str>) -> Option<&'static str> {
    let read = async {
        input.skip_space().await;
        for tag in tags {
            if input.eat_tag(tag).await {
                return Some(tag);
            }
        }
        None
    };
    input.attempt(read).await
}

/// Whether the whole output is JSON. A grammar that the server enforces leaves the model no way to close its block.
async fn is_json_answer(input: &Input, format: &Format, start: Start) -> bool {
    input.skip_space().await;
    let first = input.peek().await;
    if start.may_be_json && first == Some('{') {
        return true;
    }
    if !matches!(first, Some('{' | '[')) && !start.may_be_json {
        return false;
    }
    let mut text = String::new();
    input.copy_json(|piece| text.push_str(piece)).await;
    input.is_at_end().await
        && match json::parse(&text, json::MAX_DEPTH) {
            Err(ParseError::Unfinished) => {
                text.starts_with(['{', '[']) && format.thinking.iter().all(|(_, close)| !text.contains(close))
            }
            parsed => parsed.is_ok(),
        }
}

async fn begin_content(input: &Input) {
    input.begin_text(TextKind::Content);
    input.copy_while(|it| it == '\n', |_| {}).await;
}

/// Reads a call. Returns false, with nothing consumed, if the format finds none here.
async fn call(input: &Input, format: &Format) -> bool {
    let start = input.bookmark();
    match input.possible_call((format.read)(input)).await {
        Some(false) => return false,
        Some(true) => {
            drop(start);
            let mut gap = String::new();
            input.copy_while(is_space, |space| gap.push_str(space)).await;
            input.prose.borrow_mut().gap = gap;
        }
        None if input.hit_end() => input.validator.borrow_mut().truncate(start.text()),
        None => input.validator.borrow_mut().reject_malformed(format.example, start.text()),
    }
    true
}

async fn layout(input: &Input, marker: &str) -> bool {
    let read = async { (input.eat(marker).await && !input.is_in_backticks().await).then_some(()) };
    input.attempt(read).await.is_some()
}

/// Drops markup that belongs to no call. Returns false, with nothing consumed, if the marker may be meant as text.
async fn orphan(input: &Input, format: &Format, marker: &'static str) -> bool {
    let (before, is_in_sentence) = {
        let prose = input.prose.borrow();
        let is_quoted = !prose.word_has_text && matches!(prose.last, Some(b'"' | b'\'' | b'*'));
        if prose.kind == TextKind::Reasoning || input.is_in_code() || prose.mentions > 0 || is_quoted {
            return false;
        }
        (prose.last, prose.line_has_text && matches!(prose.last, Some(b' ' | b'(')))
    };
    let markup = async {
        input.eat_tag(marker).await.then_some(())?;
        let Some((open, close)) = format.blocks.iter().find(|(open, _)| *open == marker) else {
            let is_mentioned = is_in_sentence && input.ahead(sentence_goes_on(input)).await;
            return (!is_mentioned && !format.openers.contains(&marker)).then_some(());
        };
        if !open.ends_with('>') {
            input.short_text(|it| !matches!(it, '<' | '>' | '\n')).await?;
            input.eat(">").await.then_some(())?;
        }
        let may_be_mentioned = is_in_sentence || matches!(before, None | Some(b'\n'));
        (!(may_be_mentioned && input.ahead(sentence_goes_on(input)).await)).then_some(())?;
        // Giving up at the next opener spares a real call, and keeps the work linear.
        let ends = Markers::new(format.openers.iter().copied().chain([*open, *close]));
        input.copy_until(&ends, |_| {}).await;
        input.eat(close).await.then_some(())
    };
    let is_dropped = input.attempt(markup).await.is_some();
    input.validator.borrow_mut().counters.orphaned_markup += u64::from(is_dropped);
    is_dropped
}

async fn sentence_goes_on(input: &Input) -> bool {
    match input.next().await {
        Some(' ') => input.peek().await.is_some_and(|next| !is_space(next) && next != '<'),
        next => matches!(next, Some('.' | ',' | ';' | ':' | ')' | '?' | '!')),
    }
}
