//! Ranks a catalog's tools for a query, by BM25 over their names, descriptions and parameters.

use std::sync::LazyLock;

use async_trait::async_trait;
use bm25::{Embedder, EmbedderBuilder, Embedding, Scorer, TokenEmbedding, Tokenizer};
use foldhash::{HashMap, HashSet};
use rust_stemmers::{Algorithm, Stemmer};
use serde_json::{Value, json};

use super::declarations::{self, MAX_DESCRIPTION};
use crate::call::{Call, Catalog, CatalogExt, Handler, Tool};
use crate::capacity::workers;
use crate::model::text::clip;
use crate::model::{Output, Result};

pub(crate) const DEFAULT_MATCHES: usize = 5;
pub(crate) const MAX_MATCHES: usize = 50;
/// The most bytes that are read of a query, and of each field of a tool.
const MAX_QUERY: usize = 500;
const MAX_FIELD: usize = 2000;

type FieldText = fn(&Tool) -> String;

/// Each field of a tool, with the weight of a word in it. A description's first line usually says what the tool is for.
const FIELDS: [(FieldText, f32); 4] = [
    (|tool| format!("{} {}", tool.id().plugin(), tool.id().operation()), 1.0),
    (
        |tool| {
            format!(
                "{} {}",
                tool.title().unwrap_or_default(),
                tool.description().lines().next().unwrap_or_default()
            )
        },
        1.0,
    ),
    (|tool| tool.description().split_once('\n').unwrap_or_default().1.to_owned(), 0.35),
    (parameter_words, 0.25),
];

static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let words = "a an and are as at be by can do does for from how i in into is it its me my of on or our please so some \
                 that the their them this to want was we what which with you your";
    words.split(' ').collect()
});

pub(crate) struct SearchIndex {
    /// The tools by their position in the catalog.
    scorer: Scorer<u32, u64>,
}

/// The handler of `search_tools`.
pub(crate) struct SearchTools;

/// Splits text and names such as `getUserByID` into the stems of their words.
#[derive(Default)]
struct Words;

impl SearchIndex {
    pub fn new(tools: &[Tool]) -> Self {
        let embedders = FIELDS.map(|(text, _)| {
            let words: usize = tools.iter().map(|tool| words(&clip(&text(tool), MAX_FIELD)).count()).sum();
            embedder(words as f32 / tools.len().max(1) as f32)
        });
        let mut scorer = Scorer::new();
        for (position, tool) in (0..).zip(tools).filter(|(_, tool)| !tool.is_builtin()) {
            let mut weights = HashMap::<u64, f32>::default();
            for ((text, weight), embedder) in FIELDS.iter().zip(&embedders) {
                // An embedding repeats a word as often as the text does, each time with its whole value.
                let values = embedder
                    .embed(&clip(&text(tool), MAX_FIELD))
                    .0
                    .into_iter()
                    .map(|it| (it.index, it.value));
                HashMap::from_iter(values)
                    .into_iter()
                    .for_each(|(word, value)| *weights.entry(word).or_default() += weight * value);
            }
            let weights = weights.into_iter().map(|(index, value)| TokenEmbedding { index, value });
            scorer.upsert(&position, Embedding(weights.collect()));
        }
        Self { scorer }
    }

    /// Returns the positions of the best tools. Those with the same score are in the catalog's order.
    fn best(&self, query: &str, limit: usize) -> Vec<usize> {
        let mut query = embedder(1.0).embed(query);
        query.0.sort_by_key(|word| word.index);
        query.0.dedup_by_key(|word| word.index);
        let mut matches = self.scorer.matches(&query);
        let lowest = matches.get(limit).map_or(0.0, |it| it.score);
        matches.truncate(matches.partition_point(|it| it.score >= lowest));
        matches.sort_by(|one, other| other.score.total_cmp(&one.score).then(one.id.cmp(&other.id)));
        matches.iter().take(limit).map(|it| it.id as usize).collect()
    }
}

/// Returns the list of the tools that fit a query best. A tool whose name is the query comes first.
pub(super) async fn find(catalog: &Catalog, query: &str, limit: Option<usize>) -> Value {
    // Building the index takes about 30 µs for each tool, and cannot yield.
    workers::leave_executor().await;
    let (query, limit) = (clip(query.trim(), MAX_QUERY), limit.unwrap_or(DEFAULT_MATCHES).min(MAX_MATCHES));
    let found = match &*query {
        "" | "*" => Vec::from_iter(declarations::listed(catalog).take(limit)),
        query => {
            let named = catalog.find_named(query).filter(|tool| !tool.is_builtin());
            let ranked = catalog
                .search_index()
                .best(query, limit)
                .into_iter()
                .map(|position| &catalog.tools()[position]);
            let others = ranked.filter(|tool| named.is_none_or(|named| named.id() != tool.id()));
            named.into_iter().chain(others).take(limit).collect()
        }
    };
    found.into_iter().map(|tool| declarations::entry(catalog, tool, MAX_DESCRIPTION)).collect()
}

#[async_trait]
impl Handler for SearchTools {
    async fn run(&self, call: &Call) -> Result<Output> {
        let arguments = call.arguments();
        let (query, limit) = (arguments["query"].as_str().unwrap_or_default(), arguments["limit"].as_f64());
        Ok(json!({"tools": find(call.catalog().callable(), query, limit.map(|it| it as usize)).await}).into())
    }
}

fn embedder(average_words: f32) -> Embedder<u64, Words> {
    EmbedderBuilder::with_avgdl(average_words).build()
}

/// The parameters' names, descriptions and choices, also those of a parameter that is an object.
fn parameter_words(tool: &Tool) -> String {
    fn members(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
        schema["properties"].as_object().into_iter().flatten()
    }

    let mut text = String::new();
    let outer = || members(tool.parameters().as_json());
    for (name, schema) in outer().chain(outer().flat_map(|(_, schema)| members(schema))) {
        let choices = schema["enum"].as_array().into_iter().flatten().chain([&schema["description"]]);
        for words in [name.as_str()].into_iter().chain(choices.filter_map(Value::as_str)) {
            text.extend([&clip(words, 200), " "]);
        }
        if text.len() > MAX_FIELD {
            break;
        }
    }
    text
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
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

impl Tokenizer for Words {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let (stemmer, mut stems) = (Stemmer::create(Algorithm::English), Vec::new());
        for word in words(text) {
            let parts = parts(word);
            // The whole word counts too, so that `GitHub` is found by `github`.
            let whole = (parts.len() > 1).then_some(word);
            let lower = parts.into_iter().chain(whole).map(str::to_lowercase);
            stems.extend(
                lower
                    .filter(|word| !STOP_WORDS.contains(&**word))
                    .map(|word| stemmer.stem(&word).into_owned()),
            );
        }
        stems
    }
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
            assert_eq!(Words.tokenize(text).join(" "), stems);
        }
    }
}
