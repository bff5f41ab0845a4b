//! Splits a source into text, outputs and tags. Comments, `raw` and `-` trimming are handled here.

use crate::error::OffsetError;

#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Text(&'a str),
    Raw(&'a str),
    Output(&'a str),
    Tag { name: &'a str, markup: &'a str },
}

/// What is between a pair of delimiters.
struct Delimited<'a> {
    inside: &'a str,
    trims_before: bool,
    /// The source after the closing delimiter, trimmed if that has a `-`.
    rest: &'a str,
}

/// Returns the pieces of a source, each with its byte offset.
pub fn scan(source: &str) -> Result<Vec<(usize, Piece<'_>)>, OffsetError> {
    let offset = |rest: &str| source.len() - rest.len();
    let mut pieces = Vec::new();
    let mut rest = source;
    while let Some(start) = find_opening(rest) {
        let (text, opened) = rest.split_at(start);
        let at = offset(opened);
        let tag = delimit(opened).map_err(OffsetError::at(at))?;
        pieces.push((offset(rest), Piece::Text(if tag.trims_before { text.trim_end() } else { text })));
        rest = tag.rest;
        if opened.starts_with("{{") {
            pieces.push((at, Piece::Output(tag.inside)));
            continue;
        }
        match name_and_markup(tag.inside) {
            ("raw", _) => {
                let text;
                (text, rest) = skip_block(rest, "raw").map_err(OffsetError::at(at))?;
                pieces.push((at, Piece::Raw(text)));
            }
            ("comment", _) => rest = skip_block(rest, "comment").map_err(OffsetError::at(at))?.1,
            ("doc", "") => rest = skip_block(rest, "doc").map_err(OffsetError::at(at))?.1,
            (name, _) if name.starts_with('#') => {}
            (name, markup) => pieces.push((at, Piece::Tag { name, markup })),
        }
    }
    pieces.push((offset(rest), Piece::Text(rest)));
    pieces.retain(|piece| !matches!(piece.1, Piece::Text("")));
    Ok(pieces)
}

/// Returns the tags inside a `liquid` tag, one to a line. `markup` must be a slice of `source`, for the offsets.
pub fn scan_lines<'a>(source: &str, markup: &'a str) -> Result<Vec<(usize, Piece<'a>)>, String> {
    let mut pieces = Vec::new();
    let mut open_comments = 0_usize;
    for line in markup.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match name_and_markup(line) {
            ("comment", _) => open_comments += 1,
            ("endcomment", _) if open_comments > 0 => open_comments -= 1,
            _ if open_comments > 0 => {}
            (name, markup) => {
                pieces.push((line.as_ptr().addr() - source.as_ptr().addr(), Piece::Tag { name, markup }));
            }
        }
    }
    if open_comments == 0 { Ok(pieces) } else { Err("a comment is not closed; add endcomment".to_owned()) }
}

fn name_and_markup(tag: &str) -> (&str, &str) {
    tag.split_once(char::is_whitespace).unwrap_or((tag, ""))
}

/// In `{{%` and `{{{` the first brace is text, as when a JSON object starts with a tag.
fn find_opening(text: &str) -> Option<usize> {
    let opens = |position: usize| matches!(text.as_bytes().get(position..position + 2), Some(b"{{" | b"{%"));
    (0..text.len()).find(|&position| opens(position) && !opens(position + 1))
}

fn delimit(opened: &str) -> Result<Delimited<'_>, String> {
    let (opening, after) = opened.split_at(2);
    let closing = if opening == "{{" { "}}" } else { "%}" };
    let trimmed = after.strip_prefix('-');
    let after = trimmed.unwrap_or(after);
    // A quote in a comment need not be closed.
    let name = name_and_markup(after.trim_start()).0;
    let may_hold_comments = name.starts_with('#') || name == "liquid";
    let end = if may_hold_comments { after.find(closing) } else { find_unquoted(after, closing) };
    let end =
        end.ok_or_else(|| format!("this {opening} is not closed; add {closing}, or close its quote"))?;
    let (inside, rest) = (&after[..end], &after[end + closing.len()..]);
    let (inside, rest) = inside.strip_suffix('-').map_or((inside, rest), |it| (it, rest.trim_start()));
    Ok(Delimited { inside: inside.trim(), trims_before: trimmed.is_some(), rest })
}

fn find_unquoted(text: &str, wanted: &str) -> Option<usize> {
    let mut quote = None;
    for (position, character) in text.char_indices() {
        match quote {
            Some(open) if open == character => quote = None,
            None if character == '"' || character == '\'' => quote = Some(character),
            None if text[position..].starts_with(wanted) => return Some(position),
            _ => {}
        }
    }
    None
}

/// The inside of a block that is not read as Liquid, and what follows its end. Comments nest.
fn skip_block<'a>(text: &'a str, name: &str) -> Result<(&'a str, &'a str), String> {
    let mut depth = 0_usize;
    for (position, _) in text.match_indices("{%") {
        let words = text[position + 2..].trim_start_matches('-').trim_start();
        let is = |words: &str| {
            words
                .strip_prefix(name)
                .is_some_and(|it| it.trim_start().trim_start_matches('-').starts_with("%}"))
        };
        if name == "comment" && is(words) {
            depth += 1;
        } else if words.strip_prefix("end").is_some_and(is) {
            if depth == 0 {
                let inside = &text[..position];
                let end = delimit(&text[position..])?;
                return Ok((if end.trims_before { inside.trim_end() } else { inside }, end.rest));
            }
            depth -= 1;
        }
    }
    Err(format!("this {name} is not closed; add {{% end{name} %}}"))
}
