//! Reads the `*** Begin Patch` format.

use crate::hunk::{Hunk, Sign, is_blank, numbers, split_prefix, trailing_empty};
use crate::{Refusal, Section};

pub(crate) const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";
const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE: &str = "*** Move to:";

/// Parses the lines after `*** Begin Patch`.
pub(crate) fn parse<'a>(lines: &[&'a str]) -> Result<Vec<Section<'a>>, Refusal> {
    let Some(end) = lines.iter().position(|line| line.trim_end() == END) else {
        let why = format!("`{END}` is missing, so the patch may have been cut off. Send all of it");
        return Err(Refusal::new("cut_off", why));
    };
    expect_nothing(&lines[end + 1..], &format!("comes after `{END}`. Send one envelope, and nothing else"))?;
    let opens = |line: &str| [ADD, DELETE, UPDATE].iter().any(|marker| line.starts_with(marker));
    let start = lines[..end].iter().take_while(|line| is_blank(line)).count();
    lines[start..end].chunk_by(|_, next| !opens(next)).map(|lines| section(lines[0], &lines[1..])).collect()
}

fn section<'a>(first: &str, body: &[&'a str]) -> Result<Section<'a>, Refusal> {
    if let Some(new) = path(first, ADD) {
        Ok(Section { new: Some(new), hunks: Some(vec![content(body)?]), ..Section::default() })
    } else if let Some(old) = path(first, DELETE) {
        expect_nothing(body, &format!("follows `{DELETE}`, which takes no lines"))?;
        Ok(Section { old: Some(old), ..Section::default() })
    } else if let Some(old) = path(first, UPDATE) {
        let moved = body.first().and_then(|line| path(line, MOVE));
        let hunks = hunks(&body[usize::from(moved.is_some())..])?;
        if hunks.is_empty() && moved.is_none() {
            return Err(Refusal::malformed(first, &format!("needs a hunk or `{MOVE}` after it")));
        }
        let (new, hunks) = (moved.unwrap_or_else(|| old.clone()), Some(hunks).filter(|it| !it.is_empty()));
        Ok(Section { old: Some(old), new: Some(new), hunks, executable: None })
    } else {
        Err(Refusal::malformed(first, &format!("should start with `{ADD}`, `{DELETE}` or `{UPDATE}`")))
    }
}

fn path(line: &str, marker: &str) -> Option<String> {
    line.strip_prefix(marker).map(|path| path.trim().to_owned())
}

fn expect_nothing(lines: &[&str], problem: &str) -> Result<(), Refusal> {
    lines.iter().find(|line| !is_blank(line)).map_or(Ok(()), |line| Err(Refusal::malformed(line, problem)))
}

fn content<'a>(body: &[&'a str]) -> Result<Hunk<'a>, Refusal> {
    let is_content = |line: &&str| !line.is_empty() && line.trim_end() != END_OF_FILE;
    let body = &body[..body.iter().rposition(is_content).map_or(0, |last| last + 1)];
    let added = |line: &&'a str| match line.strip_prefix('+') {
        Some(text) => Ok((Sign::Added, text)),
        None => Err(Refusal::malformed(line, "is in a new file, where each line must start with `+`")),
    };
    Ok(Hunk { lines: body.iter().map(added).collect::<Result<_, _>>()?, appends: true, ..Hunk::default() })
}

fn hunks<'a>(body: &[&'a str]) -> Result<Vec<Hunk<'a>>, Refusal> {
    let is_head = |line: &str| line.starts_with("@@");
    let mut hunks = Vec::<Hunk>::new();
    for lines in body.chunk_by(|line, next| is_head(line) || !is_head(next)) {
        let (heads, lines) = lines.split_at(lines.iter().take_while(|line| is_head(line)).count());
        if heads.is_empty() && lines.iter().all(|line| line.is_empty()) {
            continue;
        }
        let end = lines.iter().position(|line| line.trim_end() == END_OF_FILE);
        let (lines, after) = lines.split_at(end.unwrap_or(lines.len()));
        expect_nothing(after.get(1..).unwrap_or_default(), &format!("follows `{END_OF_FILE}`"))?;
        if lines.iter().all(|line| line.is_empty()) {
            return Err(Refusal::malformed(
                heads.last().unwrap_or(&END_OF_FILE),
                "has no hunk to go with it",
            ));
        }
        let prefixed = |line: &&'a str| split_prefix(line).ok_or_else(|| Refusal::unprefixed(line));
        let anchors = heads.iter().filter(|head| numbers(head).is_none()).map(|head| head[2..].trim());
        hunks.push(Hunk {
            lines: lines.iter().map(prefixed).collect::<Result<_, _>>()?,
            anchors: anchors.filter(|anchor| !anchor.is_empty() && *anchor != "@@").collect(),
            appends: true,
            at_end: end.is_some(),
            spacing: trailing_empty(lines),
            ..Hunk::default()
        });
    }
    Ok(hunks)
}
