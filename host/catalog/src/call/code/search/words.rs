//! Splits text, and names such as `getUserByID`, into the stems of their words.

use std::sync::LazyLock;

use foldhash::HashSet;
use rust_stemmers::{Algorithm, Stemmer};

static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let words = "a about an and are as at be been by can did do does for from has have how i if in into is it its me my \
                 of on or our please s so some t that the their them there this to want was we were what which with you \
                 your";
    words.split(' ').collect()
});

/// Returns a text's words in lower case. A word of several parts counts whole too, so that `github` finds `GitHub`.
pub(super) fn lower_words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.flat_map(|word| {
        let parts = parts(word);
        let whole = (parts.len() > 1).then_some(word);
        parts.into_iter().chain(whole).map(str::to_lowercase)
    })
}

pub(super) fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.contains(word)
}

pub(super) fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

/// Returns the stems of a text's words, without the stop words.
pub(super) fn stems_of(text: &str) -> Vec<String> {
    lower_words(text).filter(|word| !is_stop_word(word)).map(|word| stem(&word)).collect()
}

/// Splits a word where its letter case or its script says that another begins.
fn parts(word: &str) -> Vec<&str> {
    // Chinese and Japanese have no spaces, so each of their characters counts as a word.
    let stands_alone = |character: char| ('\u{3040}'..='\u{9fff}').contains(&character);
    let (characters, mut parts, mut start) = (Vec::from_iter(word.char_indices()), Vec::new(), 0);
    for (index, pair) in characters.windows(2).enumerate() {
        let ((_, before), (at, character)) = (pair[0], pair[1]);
        // An `s` alone after capitals is a plural, as in `URLs`.
        let begins_word = matches!(characters[index + 2..], [(_, next), ref rest @ ..] if next.is_lowercase() && (next != 's' || rest.first().is_some_and(|it| it.1.is_lowercase())));
        if (character.is_uppercase() && (!before.is_uppercase() || begins_word))
            || stands_alone(before)
            || stands_alone(character)
        {
            parts.push(&word[start..at]);
            start = at;
        }
    }
    parts.push(&word[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_and_words_stemmed() {
        for (text, stems) in [
            ("mcp__crm__list-open_tickets", "mcp crm list open ticket"),
            ("getUserByID", "get user id getuserbyid"),
            ("parseHTTPResponse listURLs", "pars http respons parsehttprespons list url listurl"),
            ("Searching the repositories", "search repositori"),
            ("天気", "天 気 天気"),
        ] {
            assert_eq!(stems_of(text).join(" "), stems);
        }
    }
}
