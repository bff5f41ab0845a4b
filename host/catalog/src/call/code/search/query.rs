//! Reads a request in plain words: what it names, in which other words a tool might say that, and what it wants done.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use super::words::{is_stop_word, lower_words, stem, stems_of};

const LONGEST_PHRASE: usize = 3;
const QUESTION_WORDS: [&str; 17] = [
    "am", "any", "are", "did", "do", "does", "has", "have", "how", "is", "was", "were", "what", "when",
    "where", "which", "who",
];
/// The stems of the verbs with each effect. Other verbs have the effect of their first synonym that is here.
const VERBS: [(Effect, &[&str]); 3] = [
    (Effect::Read, &["get", "list", "search", "read", "check", "download", "compar", "count"]),
    (Effect::Delete, &["delet", "remov"]),
    (Effect::Write, &["creat", "updat", "add", "set", "enabl", "disabl", "cancel", "dispatch"]),
];

/// The stems that a tool may have for each phrase, whose own stems are joined by spaces.
static SYNONYMS: LazyLock<HashMap<String, Vec<String>>> = LazyLock::new(|| {
    let mut synonyms = HashMap::<_, Vec<_>>::default();
    let lines = include_str!("synonyms.txt").lines().filter(|line| !line.starts_with('#'));
    for (phrases, words) in lines.filter_map(|line| line.split_once(':')) {
        for phrase in phrases.split(',') {
            let stems = Vec::from_iter(lower_words(phrase).map(|word| stem(&word)));
            synonyms.entry(stems.join(" ")).or_default().extend(stems_of(words));
        }
    }
    synonyms
});

/// What a tool does, or a request wants done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effect {
    Read,
    Write,
    Delete,
}

pub(super) struct Query {
    /// No stem is in two terms.
    pub terms: Vec<Term>,
    pub effect: Option<Effect>,
}

/// One word of a request.
#[derive(Default)]
pub(super) struct Term {
    /// The word's own stem, unless it is a stop word or a repetition.
    pub stem: Option<String>,
    pub synonyms: Vec<String>,
}

/// Returns the effect of a verb's stem, if it is one of the usual ones.
pub(super) fn effect_of(verb: &str) -> Option<Effect> {
    VERBS.iter().find(|(_, verbs)| verbs.contains(&verb)).map(|(effect, _)| *effect)
}

impl Query {
    /// `only_writes` tells whether the catalog has a verb in tools that change something, and in no others.
    pub fn parse(text: &str, only_writes: impl Fn(&str) -> bool) -> Self {
        let words = Vec::from_iter(text.split_whitespace().flat_map(|it| lower_words(generalized(it))));
        let stems = Vec::from_iter(words.iter().map(|word| stem(word)));
        // The longest phrase comes first, as in `get rid of`.
        let synonyms_at = |start: usize| {
            let phrases = (1..=LONGEST_PHRASE).rev().filter_map(|length| stems.get(start..start + length));
            Vec::from_iter(phrases.filter_map(|phrase| SYNONYMS.get(&phrase.join(" "))).flatten().cloned())
        };
        let (Some(first), Some(verb)) = (words.first(), stems.first()) else {
            return Self { terms: Vec::new(), effect: None };
        };
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
        let undone = verb.strip_prefix("un").filter(|it| it.len() > 2 && !it.starts_with("read"));
        let effect = if text.ends_with('?') || QUESTION_WORDS.contains(&first.as_str()) {
            Some(Effect::Read)
        } else if has(&["rid"]) {
            Some(Effect::Delete)
        } else {
            effect_of(verb)
                .or_else(|| synonyms_at(0).iter().find_map(|it| effect_of(it)))
                .or_else(|| (undone.is_some() || has(&["off", "remove", "delete"])).then_some(Effect::Delete))
                .or_else(|| only_writes(verb).then_some(Effect::Write))
        };

        let own = |index: usize| (!is_stop_word(&words[index])).then(|| stems[index].clone());
        let (mut seen, mut terms) = (HashSet::default(), Vec::new());
        for index in 0..words.len() {
            terms.push(Term {
                stem: own(index).filter(|it| seen.insert(it.clone())),
                synonyms: synonyms_at(index),
            });
        }
        if effect == Some(Effect::Delete) {
            terms[0].synonyms.extend(undone.into_iter().chain(["delet"]).map(str::to_owned));
            // To remove a star is to unstar.
            terms
                .iter_mut()
                .for_each(|term| term.synonyms.extend(term.stem.as_ref().map(|it| format!("un{it}"))));
        } else if effect != Some(Effect::Write) && words.iter().any(|word| is_plural(word)) {
            terms.push(Term { stem: None, synonyms: vec!["list".to_owned()] });
        }
        terms.iter_mut().for_each(|term| term.synonyms.retain(|it| seen.insert(it.clone())));
        Self { terms, effect }
    }
}

/// Replaces the name of a file or of a repository by its kind, since its own words would match by chance.
fn generalized(word: &str) -> &str {
    let bare = word.trim_matches(|character: char| !character.is_alphanumeric());
    match bare.rsplit_once('.') {
        Some((name, extension)) if is_extension(extension) && !name.eq_ignore_ascii_case("readme") => "file",
        None if bare.matches('/').count() == 1 && !bare.starts_with("and/") => "repo",
        _ => word,
    }
}

fn is_extension(text: &str) -> bool {
    "c cpp css csv go h html java js json md pdf py rb rs sh toml ts tsx txt xml yaml yml"
        .split(' ')
        .any(|it| it == text)
}

fn is_plural(word: &str) -> bool {
    word.len() > 2
        && word.ends_with('s')
        && !is_stop_word(word)
        && !["ss", "us", "is"].iter().any(|it| word.ends_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_says_what_it_wants_done() {
        for (text, effect) in [
            ("who starred this", Some(Effect::Read)),
            ("Show the logs", Some(Effect::Read)),
            ("rename a branch", Some(Effect::Write)),
            ("merge it", Some(Effect::Write)),
            ("get rid of a gist", Some(Effect::Delete)),
            ("take Bob off the team", Some(Effect::Delete)),
            ("unlock the issue", Some(Effect::Delete)),
            ("unread notifications", None),
            ("", None),
        ] {
            assert_eq!(Query::parse(text, |verb| verb == "merg").effect, effect, "{text}");
        }
    }
}
