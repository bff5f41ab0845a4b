//! Reads unified and git diffs.

use crate::hunk::{Hunk, Sign, is_blank, numbers, split_prefix, trailing_empty};
use crate::{Refusal, Section, header};

pub(crate) fn parse<'a>(lines: &[&'a str]) -> Result<Vec<Section<'a>>, Refusal> {
    let mut rest = &lines[until(lines, starts_file)..];
    // Prose before the first header is skipped, but a change must not be skipped with it.
    let is_a_change = |line: &&&str| {
        let starts = ["@@", "+++ ", "*** ", "rename from ", "Binary files ", "Only in "];
        starts.iter().any(|start| line.trim_start().starts_with(start))
    };
    if let Some(line) = lines[..lines.len() - rest.len()].iter().find(is_a_change) {
        let fix = "comes before any file's header. Start with the lines `--- a/PATH`, `+++ b/PATH` and `@@`";
        return Err(Refusal::malformed(line, fix));
    }
    let mut sections = Vec::new();
    while !rest.is_empty() {
        let is_next = |lines: &[&str]| starts_hunk(lines) || lines[0].starts_with(header::GIT);
        let head;
        (head, rest) = rest.split_at(header::length(&rest[..1 + until(&rest[1..], is_next)]));
        let (mut section, mut hunks) = (header::parse(head)?, Vec::new());
        while starts_hunk(rest) {
            let (hunk, length) = hunk(rest[0], &rest[1..])?;
            hunks.push(Hunk { appends: section.old.is_none(), ..hunk });
            rest = &rest[1 + length..];
        }
        if hunks.is_empty() && section.old == section.new && section.executable.is_none() {
            return Err(Refusal::malformed(head[0], "has no hunk after it. The patch may have been cut off"));
        }
        let only_moves = hunks.is_empty() && section.old.is_some() && section.new.is_some();
        section.hunks = (!only_moves).then_some(hunks);
        sections.push(section);
    }
    Ok(sections)
}

/// Counts the lines before the first position at which `holds` is true.
fn until(lines: &[&str], holds: impl Fn(&[&str]) -> bool) -> usize {
    (0..lines.len()).find(|&at| holds(&lines[at..])).unwrap_or(lines.len())
}

fn starts_hunk(lines: &[&str]) -> bool {
    lines.first().is_some_and(|line| line.starts_with("@@"))
}

fn starts_file(lines: &[&str]) -> bool {
    let has_names = |lines: &[&str]| match lines {
        [old, new, rest @ ..] => old.starts_with("--- ") && new.starts_with("+++ ") && starts_hunk(rest),
        _ => false,
    };
    match lines {
        [first, ..] if first.starts_with(header::GIT) => true,
        [first, rest @ ..] if first.starts_with("diff ") => has_names(rest),
        _ => has_names(lines),
    }
}

fn is_boundary(lines: &[&str]) -> bool {
    lines.is_empty() || starts_hunk(lines) || starts_file(lines)
}

/// Parses a hunk, and also returns the number of lines up to the next hunk or file.
fn hunk<'a>(head: &str, rest: &[&'a str]) -> Result<(Hunk<'a>, usize), Refusal> {
    let numbers = numbers(head);
    let mut hunk = Hunk { start: numbers.map(|(start, _)| start), ..Hunk::default() };
    let (body, length) = match numbers.and_then(|(_, counts)| by_counts(rest, counts)) {
        Some((body, length)) => {
            // Counts that are too large may have taken in some spacing.
            let has_old_text = rest[..body].iter().any(|line| line.starts_with([' ', '-']));
            hunk.spacing = if has_old_text { trailing_empty(&rest[..body]) } else { 0 };
            (&rest[..body], length)
        }
        None => {
            let length = until(rest, is_boundary);
            let spacing = trailing_empty(&rest[..length]);
            let dropped = match numbers {
                // Blank lines at the very end are around the patch, and no part of it.
                _ if length == rest.len() => rest.iter().rev().take_while(|line| is_blank(line)).count(),
                Some((_, [0, _])) => spacing,
                _ => 0,
            };
            (hunk.recounted, hunk.spacing) = (numbers.is_some(), spacing.saturating_sub(dropped));
            (&rest[..length - dropped], length)
        }
    };
    read_body(&mut hunk, body)?;
    if hunk.lines.len() == hunk.spacing {
        return Err(Refusal::malformed(head, "has no lines after it. The patch may have been cut off"));
    }
    Ok((hunk, length))
}

/// Measures a hunk by its header's counts, if they end at the next hunk or file. Returns the length of the body
/// without and with the blank lines after it.
fn by_counts(rest: &[&str], [mut old, mut new]: [usize; 2]) -> Option<(usize, usize)> {
    let is_marker = |at: usize| rest.get(at).is_some_and(|line| line.starts_with('\\'));
    let mut body = 0;
    while old > 0 || new > 0 {
        let (sign, _) = split_prefix(rest.get(body)?)?;
        old = old.checked_sub(usize::from(sign != Sign::Added))?;
        new = new.checked_sub(usize::from(sign != Sign::Removed))?;
        body += 1 + usize::from(is_marker(body + 1));
    }
    // Counts that are both one too large take in the next file's names, and do end at a hunk.
    if let [.., old, new] = rest[..body]
        && starts_hunk(&rest[body..])
        && header::is_unmistakable(old, new)
    {
        return None;
    }
    let is_the_end = rest[body..].iter().all(|line| is_blank(line));
    let length = if is_the_end { rest.len() } else { body + until(&rest[body..], |it| !it[0].is_empty()) };
    is_boundary(&rest[length..]).then_some((body, length))
}

fn read_body<'a>(hunk: &mut Hunk<'a>, body: &[&'a str]) -> Result<(), Refusal> {
    let (mut old_ended, mut new_ended) = (false, false);
    for line in body {
        if line.starts_with('\\') {
            let (sign, _) = hunk.lines.last().ok_or_else(|| Refusal::malformed(line, "follows no line"))?;
            // Anything else is a line of the file, as in TeX, that lost its prefix.
            if !line.starts_with("\\ ") && !line.to_lowercase().starts_with("\\no newline") {
                return Err(Refusal::unprefixed(line));
            }
            old_ended |= *sign != Sign::Added;
            new_ended |= *sign != Sign::Removed;
            continue;
        }
        let (sign, text) = split_prefix(line).ok_or_else(|| Refusal::unprefixed(line))?;
        let is_past_the_end = (old_ended && sign != Sign::Added) || (new_ended && sign != Sign::Removed);
        if is_past_the_end && line.is_empty() && hunk.spacing > 0 {
            hunk.spacing -= 1;
        } else if is_past_the_end {
            return Err(Refusal::malformed(line, "comes after the line that is marked as the file's last"));
        } else {
            hunk.lines.push((sign, text));
        }
    }
    hunk.at_end = old_ended || new_ended;
    hunk.final_newline = (old_ended != new_ended).then_some(old_ended);
    Ok(())
}
