//! Ranks the notes against some words.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;
use toolcell_sdk::{Error, JsonSchema, Result, Store};

use crate::Stored;

const MAX_MATCHES: usize = 20;
const EXCERPT_CHARS: usize = 200;
/// How much of an excerpt comes before the word.
const CHARS_BEFORE_MATCH: usize = 60;

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Found {
    /// Those with the most words come first, and then those with the most in their title.
    pub matches: Vec<Match>,
    /// How many notes matched in all.
    pub total: usize,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Match {
    pub title: String,
    /// The text around the first word found.
    pub excerpt: String,
}

pub fn find(store: &Store, query: &str) -> Result<Found> {
    let query = fold(query);
    let words: BTreeSet<_> = query.split_whitespace().collect();
    if words.is_empty() {
        return Err(
            Error::new("the query is empty; list the notes instead").field("/query", "must have a word")
        );
    }
    let mut ranked = Vec::new();
    for title in store.keys() {
        let title = title?;
        // A parallel call may have deleted the note.
        let Some(Stored { text }) = store.get(&title)? else { continue };
        let (folded_title, folded_text) = (fold(&title), fold(&text));
        let in_title = words.iter().filter(|word| folded_title.contains(**word)).count();
        let in_all =
            words.iter().filter(|word| folded_title.contains(**word) || folded_text.contains(**word)).count();
        if in_all > 0 {
            let offset = words.iter().filter_map(|word| folded_text.find(word)).min().unwrap_or(0);
            let start = folded_text[..offset].chars().count().saturating_sub(CHARS_BEFORE_MATCH);
            let excerpt = text.chars().skip(start).take(EXCERPT_CHARS).collect();
            ranked.push((Reverse((in_all, in_title)), Match { title, excerpt }));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    Ok(Found {
        total: ranked.len(),
        matches: ranked.into_iter().take(MAX_MATCHES).map(|(_, it)| it).collect(),
    })
}

/// Lower-cases each character to exactly one, so that character positions match those in the original.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().map(|it| it.to_lowercase().next().unwrap_or(it)).collect()
}
