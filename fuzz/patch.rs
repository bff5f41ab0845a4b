//! Checks that no patch makes the parser panic or invent a line, and that neither a code fence around the patch nor its
//! line endings change the result.
//!
//! An input is a patch, a NUL, and the text of the file that each section is applied to.
#![no_main]

use std::collections::HashSet;

const BOM: char = '\u{feff}';

/// For each section, its old and new path, and the new text or the reason for the refusal.
type Outcome = Vec<(Option<String>, Option<String>, Result<String, &'static str>)>;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (patch, text) = input.split_once('\0').unwrap_or((input, ""));
    let outcome = applied(patch, text);
    let added = patch.split('\n').filter_map(|line| line.strip_prefix('+'));
    let known: HashSet<_> = text.split('\n').chain(added).chain([""]).map(bare).collect();
    for new in outcome.iter().flatten().filter_map(|(.., new)| new.as_ref().ok()) {
        assert!(new.split('\n').all(|line| known.contains(bare(line))), "{new:?}");
    }
    if !patch.contains(['\r', BOM]) {
        assert_eq!(applied(&patch.replace('\n', "\r\n"), text), outcome);
        if patch.starts_with(['-', '*']) && !patch.contains("<<") {
            let fenced = format!("```diff\n{}\n```\n", patch.strip_suffix('\n').unwrap_or(patch));
            assert_eq!(applied(&fenced, text), outcome);
        }
    }
});

fn applied(patch: &str, text: &str) -> Result<Outcome, &'static str> {
    let sections = toolcell_patch::parse(patch).map_err(|refusal| refusal.reason)?;
    let apply = |section: toolcell_patch::Section| {
        let new = section.apply(if section.old.is_some() { text } else { "" });
        (section.old, section.new, new.map(|(text, _)| text).map_err(|refusal| refusal.reason))
    };
    Ok(sections.into_iter().map(apply).collect())
}

fn bare(line: &str) -> &str {
    line.trim_start_matches(BOM).trim_end_matches('\r')
}
