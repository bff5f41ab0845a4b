//! Counts, compares and edits text: jobs that models get wrong by eye.

mod replacement;

use std::time::Duration;

use regex::{NoExpand, Regex, RegexBuilder};
use serde::Serialize;
use similar::{ChangeTag, TextDiff};
use toolcell_sdk::{Error, JsonSchema, Result, plugin};

/// After this long, a diff stops looking for the shortest answer. The answer is still correct.
const DIFF_TIMEOUT: Duration = Duration::from_millis(300);

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Stats {
    /// Lines, counting a last one that has no line end.
    lines: usize,
    /// Runs of characters between white space.
    words: usize,
    /// Unicode code points.
    chars: usize,
    /// Bytes in UTF-8.
    bytes: usize,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Diff {
    /// A unified diff. It is empty if the texts are equal.
    diff: String,
    /// Lines that only the new text has.
    added: usize,
    /// Lines that only the old text has.
    removed: usize,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Replaced {
    /// The text afterwards.
    text: String,
    /// How many matches were replaced.
    replacements: usize,
}

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn prepare() {}

#[plugin]
mod text {
    /// Counts the lines, words, characters and bytes of a text.
    #[tool(read_only, idempotent)]
    fn stats(
        /// The text to count.
        text: &str,
    ) -> Stats {
        Stats {
            lines: text.lines().count(),
            words: text.split_whitespace().count(),
            chars: text.chars().count(),
            bytes: text.len(),
        }
    }

    /// Compares two texts line by line, and gives a unified diff.
    #[tool(read_only, idempotent)]
    fn diff(
        /// The text before.
        old: &str,
        /// The text after.
        new: &str,
        /// Unchanged lines to show around each change. Default: 3.
        context: Option<u16>,
    ) -> Diff {
        let changes = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
        let count = |tag| changes.iter_all_changes().filter(|change| change.tag() == tag).count();
        Diff {
            diff: changes
                .unified_diff()
                .context_radius(context.unwrap_or(3).into())
                .header("old", "new")
                .to_string(),
            added: count(ChangeTag::Insert),
            removed: count(ChangeTag::Delete),
        }
    }

    /// Replaces matches of a literal text or a regular expression, and says how many there were.
    #[tool(read_only, idempotent)]
    fn replace(
        /// The text to edit.
        text: &str,
        /// What to find.
        pattern: &str,
        /// What to put in its place. With `regex`, `$1`, `\1` or `${name}` is a group, `\n` a line break, `$$` a
        /// dollar sign and `\\` a backslash. Without `regex` it is taken as it is.
        replacement: &str,
        /// Read `pattern` as a regular expression, which has no look-around and no back-references.
        #[serde(default)]
        regex: bool,
        /// Let upper and lower case match each other.
        #[serde(default)]
        ignore_case: bool,
        /// The most matches to replace, from the start. Default: all.
        limit: Option<u32>,
    ) -> Result<Replaced> {
        let finder = finder(pattern, regex, ignore_case)?;
        let template = regex.then(|| replacement::to_template(replacement, &finder)).transpose()?;
        let replacements =
            finder.find_iter(text).take(limit.map_or(usize::MAX, |limit| limit as usize)).count();
        let text = match template {
            // To `replacen`, 0 means all.
            _ if replacements == 0 => text.into(),
            Some(template) => finder.replacen(text, replacements, template),
            None => finder.replacen(text, replacements, NoExpand(replacement)),
        };
        Ok(Replaced { text: text.into_owned(), replacements })
    }
}

fn finder(pattern: &str, is_regex: bool, ignore_case: bool) -> Result<Regex> {
    if pattern.is_empty() {
        return Err(
            Error::new("the pattern is empty; say what to find").field("/pattern", "must not be empty")
        );
    }
    let expression = if is_regex { pattern.to_owned() } else { regex::escape(pattern) };
    RegexBuilder::new(&expression).case_insensitive(ignore_case).build().map_err(|why| {
        Error::new(format!("the pattern is not a valid regular expression: {why}"))
            .field("/pattern", why.to_string())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stats_count_characters_not_bytes() {
        assert_eq!(text::stats(""), Stats { lines: 0, words: 0, chars: 0, bytes: 0 });
        assert_eq!(text::stats("héllo  wörld\r\nbye"), Stats { lines: 2, words: 3, chars: 17, bytes: 19 });
    }

    #[test]
    fn diffs_are_unified() {
        let diff = "--- old\n+++ new\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n".to_owned();
        assert_eq!(text::diff("a\nb\nc\nd\n", "a\nB\nc\nd\n", Some(1)), Diff { diff, added: 1, removed: 1 });
        assert_eq!(text::diff("same", "same", None), Diff { diff: String::new(), added: 0, removed: 0 });
    }

    #[test]
    fn replacing_is_literal_unless_asked() {
        for (pattern, replacement, regex, ignore_case, limit, expected, count) in [
            (".", "$1", false, false, None, "a$1b A$1c", 2),
            (".", r"\1$$\n", false, false, Some(1), r"a\1$$\nb A.c", 1),
            ("a", "x", false, true, None, "x.b x.c", 2),
            ("a", "x", false, true, Some(1), "x.b A.c", 1),
            ("a", "x", false, false, Some(0), "a.b A.c", 0),
            (r"(\w)\.(?<last>\w)", "$last$$${1}", true, false, None, "b$a c$A", 2),
        ] {
            let replaced = text::replace("a.b A.c", pattern, replacement, regex, ignore_case, limit).unwrap();
            assert_eq!((replaced.text.as_str(), replaced.replacements), (expected, count), "{pattern}");
        }
    }

    #[test]
    fn groups_and_escapes_are_read_in_their_usual_spellings() {
        for (replacement, expected) in [
            (r"\2 \1", "b a"),
            (r"\g<2>0 \g<last> \k<last> $<last> $last ${last}s", "b0 b b b b bs"),
            (r"$1st \1x $1_$2", "ast ax a_b"),
            (r"$0 $& \0 \g<0>", "a.b a.b a.b a.b"),
            (r"\1\n\t\r\2", "a\n\t\rb"),
            (r"\\1 \\\1 $$1 \$1 $$$1", r"\1 \a $1 $1 $a"),
            (r"[$3] 5$ $é \. \", r"[] 5$ $é \. \"),
        ] {
            let replaced = text::replace("a.b", r"(a)\.(?<last>b)(c)?", replacement, true, false, None);
            assert_eq!(replaced.unwrap().text, expected, "{replacement}");
        }
    }

    #[test]
    fn a_bad_pattern_or_replacement_is_blamed() {
        let invalid_pointer = |pattern, replacement| {
            let error = text::replace("a", pattern, replacement, true, false, None).unwrap_err();
            error.fields()[0].pointer.clone()
        };
        for pattern in ["", "("] {
            assert_eq!(invalid_pointer(pattern, ""), "/pattern");
        }
        for replacement in
            [r"\2", "$2", "$10", "$x", "${x}", "${}", "${1", r"\g<x>", r"\g<1", r"\g1", r"\U\1", r"C:\dir"]
        {
            assert_eq!(invalid_pointer("(a)", replacement), "/replacement", "{replacement}");
        }
    }
}
