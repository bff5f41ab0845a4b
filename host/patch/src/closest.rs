//! Shows what a file really has where a hunk was not found. Nothing here decides where a hunk goes.

use std::collections::HashMap;

use crate::refusal::quote;

const MAX_SHOWN: usize = 12;
/// This limit and the next bound the time that finding the closest lines takes.
const MAX_VOTERS: usize = 20;
const MAX_COMPARED: usize = 20_000;

/// Says why the hunk's `old` lines were not found, and quotes the closest lines. The search began at the index `from`.
pub(crate) fn explain(lines: &[&str], old: &[&str], from: usize, at_end: bool) -> String {
    if lines.is_empty() {
        return "it expects lines that the file lacks, since that is new or empty. Start each line with `+`"
            .into();
    }
    let start = by_votes(lines, old).unwrap_or_else(|| by_spelling(lines, old));
    let same = old.iter().zip(&lines[start..]).take_while(|(old, real)| old.trim_end() == real.trim_end());
    let same = same.count();
    let cause = match old.get(same) {
        None if start < from => {
            "its lines come before its anchor or the previous hunk. Keep the file's order".into()
        }
        None if at_end => "its lines are not the file's last, as it says".to_owned(),
        None => "its lines are not in the file".to_owned(),
        Some(line) => format!(
            "its lines are not in the file. It expects `{}` at line {}",
            quote(line),
            start + same + 1
        ),
    };
    let first = (start + same.saturating_sub(MAX_SHOWN / 2)).min(lines.len() - 1);
    let shown = (first + 1..).zip(&lines[first..]).take((old.len() + 2).min(MAX_SHOWN));
    let shown = String::from_iter(shown.map(|(number, line)| format!("\n{number}: {}", quote(line))));
    format!("{cause}. The closest lines are:{shown}")
}

/// Returns the start index at which the most text of the hunk's lines equals the file's, if any line does.
fn by_votes(lines: &[&str], old: &[&str]) -> Option<usize> {
    let mut voters = HashMap::<_, Vec<_>>::new();
    let non_blank = old.iter().map(|line| line.trim()).enumerate().filter(|(_, line)| !line.is_empty());
    for (at, line) in non_blank.take(MAX_VOTERS) {
        voters.entry(line).or_default().push(at);
    }
    let mut votes = vec![0; lines.len()];
    for (index, line) in lines.iter().map(|line| line.trim()).enumerate() {
        for at in voters.get(line).into_iter().flatten() {
            votes[index.saturating_sub(*at)] += line.len();
        }
    }
    let best = votes.iter().enumerate().rev().max_by_key(|(_, votes)| **votes);
    best.filter(|(_, votes)| **votes > 0).map(|(start, _)| start)
}

/// Returns the start index that aligns the hunk's longest line with the most similar line of the file.
fn by_spelling(lines: &[&str], old: &[&str]) -> usize {
    let (at, longest) = old.iter().enumerate().max_by_key(|(_, line)| line.trim().len()).unwrap_or((0, &""));
    let longest = quote(longest.trim());
    let likeness = |line: &str| (strsim::sorensen_dice(&longest, &quote(line.trim())) * 1000.0) as u32;
    let best = lines.iter().enumerate().take(MAX_COMPARED).rev().max_by_key(|(_, line)| likeness(line));
    best.map_or(0, |(index, _)| index.saturating_sub(at))
}
