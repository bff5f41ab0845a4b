//! Reads the lines that name a file in a unified diff.

use crate::{Refusal, Section};

pub(crate) const GIT: &str = "diff --git ";
const NOTHING: &str = "/dev/null";

/// The old and the new path. A path is `None` if the file does not exist on that side.
type Names = (Option<String>, Option<String>);

/// Reads the paths from a `---` line and a `+++` line.
pub(crate) fn names(old: &str, new: &str) -> Option<Names> {
    let side = |line: &str, mark| Some(Some(name(line.strip_prefix(mark)?)?).filter(|it| it != NOTHING));
    Some(without_prefixes(side(old, "--- ")?, side(new, "+++ ")?))
}

/// Whether two lines are almost surely a file header, and not a removed `-- x` and an added `++ y`.
pub(crate) fn is_unmistakable(old: &str, new: &str) -> bool {
    match names(old, new) {
        Some((Some(old), Some(new))) => old == new && old.contains(['/', '.']),
        names => names.is_some(),
    }
}

/// Counts how many of the lines before a hunk belong to the first section. A git section may have no hunk, and be
/// followed by the header of a plain diff.
pub(crate) fn length(lines: &[&str]) -> usize {
    let [git_lines @ .., old, new] = lines else { return lines.len() };
    let (Ok(first), Some((old, new))) = (parse(git_lines), names(old, new)) else { return lines.len() };
    let is_in_first = |name: &String| {
        let mut own = first.old.iter().chain(&first.new);
        own.any(|it| it == name || it.strip_suffix(name).is_some_and(|start| matches!(start, "a/" | "b/")))
    };
    if old.iter().chain(&new).all(is_in_first) { lines.len() } else { git_lines.len() }
}

/// Parses the lines of a section that come before its first hunk.
pub(crate) fn parse<'a>(lines: &[&str]) -> Result<Section<'a>, Refusal> {
    let mut section = Section::default();
    let (mut paths, mut renamed, mut is_new, mut is_deleted) = (None, (None, None), false, false);
    let mut rest = lines.iter().filter(|line| !line.is_empty());
    while let Some(&line) = rest.next() {
        let unreadable = || Refusal::malformed(line, "does not name its files as a diff does");
        if let Some(both) = line.strip_prefix(GIT) {
            paths = git_names(both);
        } else if line.starts_with("--- ") {
            paths = Some(rest.next().and_then(|next| names(line, next)).ok_or_else(unreadable)?);
        } else if let Some(old) = line.strip_prefix("rename from ") {
            renamed.0 = Some(name(old).ok_or_else(unreadable)?);
        } else if let Some(new) = line.strip_prefix("rename to ") {
            renamed.1 = Some(name(new).ok_or_else(unreadable)?);
        } else if let Some((what, mode)) = line.split_once(" mode ") {
            let executable = match mode.trim() {
                "100644" => false,
                "100755" => true,
                _ => return Err(Refusal::unsupported(line)),
            };
            match what {
                "new" => section.executable = Some(executable),
                "new file" => (section.executable, is_new) = (Some(executable), true),
                "deleted file" => is_deleted = true,
                "old" => {}
                _ => return Err(Refusal::unsupported(line)),
            }
        } else if !is_remark(line) {
            return Err(Refusal::unsupported(line));
        }
    }
    let first = lines.first().copied().unwrap_or_default();
    let (old, new) = match renamed {
        (None, None)
            if !first.starts_with(GIT) && matches!(&paths, Some((Some(old), Some(new))) if old != new) =>
        {
            let why = "names another file than the `+++` line. Name one as `a/PATH` and `b/PATH`, or rename as git does";
            return Err(Refusal::malformed(first, why));
        }
        (None, None) => paths.unwrap_or_default(),
        (Some(_), Some(_)) => renamed,
        _ => return Err(Refusal::malformed(first, "needs both `rename from` and `rename to`")),
    };
    (section.old, section.new) = (old.filter(|_| !is_new), new.filter(|_| !is_deleted));
    if section.old.is_none() && section.new.is_none() {
        return Err(Refusal::malformed(first, "names no file. Add `--- a/PATH` and `+++ b/PATH` lines"));
    }
    Ok(section)
}

fn is_remark(line: &str) -> bool {
    let is_of_a_link = line.ends_with(" 120000") || line.ends_with(" 160000");
    let remarks = ["index ", "similarity index ", "dissimilarity index ", "diff "];
    remarks.iter().any(|remark| line.starts_with(remark)) && !is_of_a_link
}

/// Reads the paths of a `diff --git` line. Paths may hold spaces, so this works only if the line names one file twice.
fn git_names(both: &str) -> Option<Names> {
    let (old, new) = both.split_at_checked(both.len() / 2)?;
    let (old, new) = without_prefixes(Some(name(old)?), Some(name(new.strip_prefix(' ')?)?));
    (old == new).then_some((old, new))
}

fn without_prefixes(old: Option<String>, new: Option<String>) -> Names {
    let has = |name: &Option<String>, prefix| name.as_ref().is_none_or(|name| name.starts_with(prefix));
    let cut = if has(&old, "a/") && has(&new, "b/") { 2 } else { 0 };
    (old.map(|name| name[cut..].to_owned()), new.map(|name| name[cut..].to_owned()))
}

fn name(text: &str) -> Option<String> {
    match text.strip_prefix('"') {
        Some(quoted) => unquote(quoted),
        None => text.split('\t').next().map(str::to_owned),
    }
}

fn unquote(quoted: &str) -> Option<String> {
    let (mut rest, mut name) = (quoted.bytes(), Vec::new());
    loop {
        name.push(match rest.next()? {
            b'"' => return String::from_utf8(name).ok(),
            b'\\' => match rest.next()? {
                first @ b'0'..=b'3' => {
                    u8::from_str_radix(str::from_utf8(&[first, rest.next()?, rest.next()?]).ok()?, 8).ok()?
                }
                letter => {
                    b"\x07\x08\t\n\x0b\x0c\r\"\\"[b"abtnvfr\"\\".iter().position(|it| *it == letter)?]
                }
            },
            byte => byte,
        });
    }
}
