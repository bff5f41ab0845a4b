//! Reads unified diffs and the `*** Begin Patch` envelope, and applies them to text. This crate touches no file.
//!
//! Mistakes in the framing, such as a wrong count or a fence around the patch, are repaired. Where the content is in
//! doubt, the patch is refused.
//!
//! ```
//! let patch = "--- a/list.txt\n+++ b/list.txt\n@@ -7,9 +7,9 @@\n one\n-two\n+2\n";
//! let sections = toolcell_patch::parse(patch)?;
//! assert_eq!(sections[0].old.as_deref(), Some("list.txt"));
//!
//! let (text, landings) = sections[0].apply("one\r\ntwo\r\n")?;
//! assert_eq!(text, "one\r\n2\r\n");
//! assert_eq!((landings[0].line, landings[0].offset, landings[0].recounted), (1, -6, true));
//! # Ok::<(), toolcell_patch::Refusal>(())
//! ```
//!
//! Hosts use the `toolcell` crate. This one may change in any release.

mod closest;
mod envelope;
mod header;
mod hunk;
mod locate;
mod refusal;
mod rewrite;
mod unified;

use self::hunk::{Hunk, is_blank};
pub use self::locate::HunkPosition;
pub use self::refusal::Refusal;

const BOM: char = '\u{feff}';

/// What a patch does to one file. Its paths are as the patch wrote them, and have not been checked.
#[derive(Debug, Default)]
pub struct Section<'a> {
    /// The file's path before the patch, or `None` if the file is new.
    pub old: Option<String>,
    /// The file's path after the patch, or `None` if the file is deleted.
    pub new: Option<String>,
    /// Whether the file is to be executable, if the patch says.
    pub executable: Option<bool>,
    /// `None` if the file is moved or deleted regardless of its content.
    hunks: Option<Vec<Hunk<'a>>>,
}

impl Section<'_> {
    /// Whether the file's content matters. If not, there is nothing to [`apply`](Self::apply).
    pub fn reads_text(&self) -> bool {
        self.hunks.is_some()
    }

    /// Returns the file's new text, and where each hunk was applied. For a new file, pass the empty text.
    pub fn apply(&self, text: &str) -> Result<(String, Vec<HunkPosition>), Refusal> {
        let (new, hunk_positions) = rewrite::apply(text, self.hunks.as_deref().unwrap_or_default())?;
        if self.new.is_none() && !new.trim_start_matches(BOM).is_empty() {
            let why = "the diff deletes the file, but does not list all of its lines. Read it again";
            return Err(Refusal::new("partial_delete", why));
        }
        Ok((new, hunk_positions))
    }
}

/// Parses a patch into its sections, in order. There is at least one.
pub fn parse(patch: &str) -> Result<Vec<Section<'_>>, Refusal> {
    let lines = patch
        .trim_start_matches(BOM)
        .split_terminator('\n')
        .map(|line| line.strip_suffix('\r').unwrap_or(line));
    let lines = Vec::from_iter(lines);
    let lines = unwrapped(&lines);
    let sections = match lines.first() {
        Some(first) if first.trim_end() == envelope::BEGIN => envelope::parse(&lines[1..])?,
        _ => unified::parse(lines)?,
    };
    if sections.is_empty() {
        let why = "it changes no file. Send a unified diff, with `---`, `+++` and `@@` lines, or a text that starts \
                   with `*** Begin Patch`";
        return Err(Refusal::new("empty", why));
    }
    Ok(sections)
}

/// Strips one code fence or here-document from around a patch. Blank lines at the end stay, since they may be context.
fn unwrapped<'a, 'b>(lines: &'a [&'b str]) -> &'a [&'b str] {
    let from_first = |lines: &'a [&'b str]| &lines[lines.iter().take_while(|line| is_blank(line)).count()..];
    let lines = from_first(lines);
    match lines.iter().rposition(|line| !is_blank(line)) {
        Some(last @ 1..) if closes(lines[0].trim(), lines[last].trim_end()) => from_first(&lines[1..last]),
        _ => lines,
    }
}

fn closes(first: &str, last: &str) -> bool {
    let is_fence = |mark: &str| first.starts_with(mark) && last.starts_with(mark);
    if is_fence("```") || is_fence("~~~") {
        return last.trim_matches(['`', '~']).is_empty();
    }
    let word = first.split_once("<<").map(|(_, word)| word.trim_matches([' ', '-', '"', '\'']));
    word == Some(last) && last.chars().all(|c| c.is_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests;
