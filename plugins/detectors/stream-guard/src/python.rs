//! Writes a Python literal as JSON, token by token. The validator finds any misplaced token.

use crate::cursor::{Cursor, Markers};
use crate::json;

/// A bracket that is open.
struct Open {
    closer: char,
    at: usize,
    commas: usize,
}

/// How to read a single quote between two letters, inside a single-quoted string.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Apostrophe {
    EndsString,
    IsText,
}

/// Converts a text that is exactly one Python literal to JSON.
pub(crate) fn to_json(text: &str) -> Option<String> {
    let mut written = String::new();
    // A literal at the very end of an output may have been cut, so the reader wants something after it.
    Cursor::read_whole(&format!("{text} "), async |input| {
        read(input, usize::MAX, Apostrophe::EndsString, |piece| written.push_str(piece)).await?;
        input.is_at_end().await.then_some(())
    })?;
    Some(written)
}

/// Reads one literal. Past `max_bytes` of JSON, the partial text goes to `sink` and the read fails.
pub(crate) async fn read(
    input: &Cursor,
    max_bytes: usize,
    apostrophe: Apostrophe,
    mut sink: impl FnMut(&str),
) -> Option<()> {
    input.skip_space().await;
    if matches!(input.peek().await?, '\'' | '"') {
        return string(input, apostrophe, sink).await;
    }
    // A parenthesis is only known to be a tuple once it has a comma, so the literal cannot be streamed.
    let mut text = String::new();
    let mut open = Vec::new();
    loop {
        token(input, &mut text, &mut open).await?;
        if open.is_empty() || text.len() > max_bytes {
            sink(&text);
            return open.is_empty().then_some(());
        }
        input.skip_space().await;
    }
}

async fn token(input: &Cursor, text: &mut String, open: &mut Vec<Open>) -> Option<()> {
    let next = input.peek().await?;
    if matches!(next, '\'' | '"') {
        return string(input, Apostrophe::EndsString, |piece| text.push_str(piece)).await;
    }
    if !"([{}]),:".contains(next) {
        let mut word = String::new();
        input
            .copy_while(|it| it.is_ascii_alphanumeric() || "+-._".contains(it), |it| word.push_str(it))
            .await;
        input.peek().await?;
        let word = constant(&word)?;
        let is_key = input.ahead(input.expect(":")).await.is_some();
        text.push_str(&if is_key { format!("\"{word}\"") } else { format!(" {word}") });
        return Some(());
    }
    input.next().await;
    let mark = match next {
        '(' | '[' | '{' => {
            let (mark, closer) =
                if next == '{' { ("{", '}') } else { ("[", if next == '(' { ')' } else { ']' }) };
            open.push(Open { closer, at: text.len(), commas: 0 });
            mark
        }
        ',' => {
            open.last_mut()?.commas += 1;
            ","
        }
        ':' => ":",
        _ => close(text, open.pop().filter(|it| it.closer == next)?),
    };
    text.push_str(mark);
    Some(())
}

fn close(text: &mut String, Open { closer, at, commas }: Open) -> &'static str {
    if text.ends_with(',') {
        text.pop();
    }
    if closer == ')' && commas == 0 && text.len() > at + 1 && text.get(at..=at) == Some("[") {
        text.replace_range(at..=at, " ");
        return "";
    }
    if closer == '}' { "}" } else { "]" }
}

/// Converts `True`, `False`, `None` or a number to JSON. A number keeps its digits, and gains any zero that JSON needs.
pub(crate) fn constant(word: &str) -> Option<String> {
    match word {
        "True" | "False" | "true" | "false" | "null" => return Some(word.to_lowercase()),
        "None" => return Some("null".to_owned()),
        _ => {}
    }
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word).replace('_', "");
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    (mantissa.contains(|it: char| it.is_ascii_digit())
        && mantissa.starts_with(|it: char| it == '.' || it.is_ascii_digit()))
    .then_some(())?;
    let only_if = |holds, text| if holds { text } else { "" };
    let before = only_if(mantissa.starts_with('.'), "0");
    let after = only_if(mantissa.ends_with('.'), "0");
    Some([only_if(word.starts_with('-'), "-"), before, mantissa, after, exponent].concat())
}

async fn string(input: &Cursor, apostrophe: Apostrophe, mut sink: impl FnMut(&str)) -> Option<()> {
    let mark = input.peek().await?;
    let triple = mark.to_string().repeat(3);
    let quotes = if input.sees(&triple).await { &triple } else { &triple[..1] };
    input.eat(quotes).await;
    sink("\"");
    let specials = Markers::new([&triple[..1], "\\"]);
    loop {
        let mut last = None;
        let copy = |piece: &str| {
            last = piece.chars().next_back().or(last);
            json::escape(piece, &mut sink);
        };
        input.pass_until(&specials, copy).await;
        if input.eat(quotes).await {
            let may_be_text =
                apostrophe == Apostrophe::IsText && quotes == "'" && last.is_some_and(char::is_alphabetic);
            if may_be_text && input.peek().await.is_some_and(char::is_alphabetic) {
                sink("'");
                continue;
            }
            sink("\"");
            return Some(());
        }
        match input.next().await? {
            '\\' => escape(input, &mut sink).await?,
            _ => json::escape(&triple[..1], &mut sink),
        }
    }
}

async fn escape(input: &Cursor, mut sink: impl FnMut(&str)) -> Option<()> {
    const SIMPLE: [(char, char); 10] = [
        ('\\', '\\'),
        ('\'', '\''),
        ('"', '"'),
        ('n', '\n'),
        ('r', '\r'),
        ('t', '\t'),
        ('a', '\x07'),
        ('b', '\x08'),
        ('f', '\x0c'),
        ('v', '\x0b'),
    ];
    let letter = input.peek().await?;
    let code = async {
        if letter.is_digit(8) {
            return digits(input, 8, 1..=3).await;
        }
        match input.next().await? {
            'x' => digits(input, 16, 2..=2).await,
            'u' => digits(input, 16, 4..=4).await,
            'U' => digits(input, 16, 8..=8).await.filter(|code| *code <= u32::from(char::MAX)),
            _ => SIMPLE.iter().find(|(name, _)| *name == letter).map(|(_, meant)| u32::from(*meant)),
        }
    };
    match input.attempt(code).await {
        Some(code) => match char::from_u32(code) {
            Some(meant) => json::escape(meant.encode_utf8(&mut [0; 4]), sink),
            // The code is half of a surrogate pair, which JSON escapes in the same way.
            None => sink(&format!("\\u{code:04x}")),
        },
        None if input.eat("\n").await => {}
        None => sink("\\\\"),
    }
    Some(())
}

async fn digits(input: &Cursor, radix: u32, count: std::ops::RangeInclusive<usize>) -> Option<u32> {
    let mut digits = String::new();
    while digits.len() < *count.end() && input.peek().await?.is_digit(radix) {
        digits.extend(input.next().await);
    }
    u32::from_str_radix(&digits, radix).ok().filter(|_| count.contains(&digits.len()))
}
