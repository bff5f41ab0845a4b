//! What every format's response has in common: reasoning first, and then prose with calls in it.

use std::rc::Rc;

use super::markers::Markers;
use super::{Input, Voice};
use crate::formats::Format;
use crate::json::is_space;

pub(super) async fn read(input: Rc<Input>, format: &'static Format, in_reasoning: bool) {
    let input = &*input;
    let openers = Vec::from_iter(format.thinking.iter().map(|(open, _)| *open));
    let opener = input.attempt(input.expect_any(&openers)).await;
    let is_opened = opener.is_some();
    if is_opened {
        input.eat("\n").await;
    }
    let pairs = format.thinking.iter().filter(|(open, _)| opener.is_none_or(|it| it == *open));
    let closers = pairs.map(|(_, close)| *close);
    let mut markers = Markers::new(format.markers());
    if is_opened || in_reasoning {
        input.speak(Voice::Reasoning);
        markers = Markers::new(format.markers().chain(closers.clone()));
    }
    if format.needs_no_opener && (format.thinking.is_empty() || !(is_opened || in_reasoning)) {
        call(input, format).await;
    }
    while let Some(marker) = input.copy_until(&markers, |text| input.say(text)).await {
        // If a call has ended the reasoning, its closer is a stray like any other.
        let is_reasoning = input.prose.borrow().voice == Voice::Reasoning;
        if is_reasoning && closers.clone().any(|closer| closer == marker) {
            markers = Markers::new(format.markers());
            end_reasoning(input, format, marker).await;
            continue;
        }
        let is_call = format.openers.contains(&marker) && call(input, format).await;
        if !is_call && !orphan(input, format, marker).await {
            input.eat(marker).await;
            input.say(marker);
            let mentions = &mut input.prose.borrow_mut().mentions;
            *mentions = if format.has_closer(marker) { *mentions + 1 } else { mentions.saturating_sub(1) };
        }
    }
}

async fn end_reasoning(input: &Input, format: &Format, closer: &str) {
    input.eat(closer).await;
    input.speak(Voice::Content);
    input.copy_while(|it| it == '\n', |_| {}).await;
    if format.needs_no_opener {
        call(input, format).await;
    }
}

/// False, with nothing read, if the format finds no call here.
async fn call(input: &Input, format: &Format) -> bool {
    match input.possible_call((format.read)(input)).await {
        Some(false) => return false,
        Some(true) => {
            let mut gap = String::new();
            input.copy_while(is_space, |space| gap.push_str(space)).await;
            input.prose.borrow_mut().gap = gap;
        }
        None if input.is_starved() => input.vetter.borrow_mut().truncate(),
        None => input.vetter.borrow_mut().reject(&format!("it is malformed. Write it as {}", format.example)),
    }
    true
}

/// Drops markup that belongs to no call. False, with nothing read, if it may be meant as text.
async fn orphan(input: &Input, format: &Format, marker: &'static str) -> bool {
    let (before, is_in_sentence) = {
        let prose = input.prose.borrow();
        let is_quoted = !prose.word_has_text && matches!(prose.last, Some('"' | '\'' | '*'));
        if prose.voice == Voice::Reasoning || prose.is_in_code || prose.mentions > 0 || is_quoted {
            return false;
        }
        (prose.last, prose.line_has_text && matches!(prose.last, Some(' ' | '(')))
    };
    let markup = async {
        input.eat(marker).await;
        let Some((open, close)) = format.blocks.iter().find(|(open, _)| *open == marker) else {
            let is_mentioned = is_in_sentence && input.ahead(sentence_goes_on(input)).await;
            return (!is_mentioned && !format.openers.contains(&marker)).then_some(());
        };
        if !open.ends_with('>') {
            input.short_text(|it| !matches!(it, '<' | '>' | '\n')).await?;
            input.eat(">").await.then_some(())?;
        }
        let may_be_mentioned = is_in_sentence || matches!(before, None | Some('\n'));
        (!(may_be_mentioned && input.ahead(sentence_goes_on(input)).await)).then_some(())?;
        // Giving up at the next opener spares a real call, and keeps the work linear.
        let ends = Markers::new(format.openers.iter().copied().chain([*open, *close]));
        input.copy_until(&ends, |_| {}).await;
        input.eat(close).await.then_some(())
    };
    let is_dropped = input.attempt(markup).await.is_some();
    input.vetter.borrow_mut().counters.orphaned_markup += u64::from(is_dropped);
    is_dropped
}

async fn sentence_goes_on(input: &Input) -> bool {
    match input.next().await {
        Some(' ') => input.peek().await.is_some_and(|next| !is_space(next) && next != '<'),
        next => matches!(next, Some('.' | ',' | ';' | ':' | ')' | '?' | '!')),
    }
}
