//! Ranks tools for a query: BM25 over their fields, less what a tool's name says beyond the query, plus the right effect.
//!
//! The weights were tuned on the model-labelled requests in `tests/data/github-search`.

use foldhash::HashMap;
use serde_json::Value;

use super::query::{Effect, Query, effect_of};
use super::words::stems_of;
use crate::call::{Tool, ToolExt, ToolKind};
use crate::model::text::clip;

/// The most bytes that are read of each field of a tool.
const MAX_FIELD: usize = 2000;
/// BM25's `k1` and `b`.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.8;
const SYNONYM: f32 = 0.7;
/// What it is worth to have any word of the query itself, in matches of the rarest word.
const OWN_WORD: f32 = 0.5;
/// Of the words that a tool has for one term, the best counts whole, and each other this much.
const FURTHER_WORD: f32 = 0.3;
/// Each word of a tool's heading that the query lacks costs this much of its rarity. So "create an issue" finds that tool
/// before the one that creates an issue's comment.
const UNASKED_WORD: f32 = 0.38;
/// A longer heading is a sentence rather than a title, and costs no more than one of this many words.
const TITLE_WORDS: usize = 8;

type FieldText = fn(&Tool) -> String;

/// Each field of a tool, with the weight of a word in it. The first two are its heading.
const FIELDS: [(FieldText, f32); 5] = [
    (|tool| format!("{} {}", tool.id().plugin(), tool.id().operation()), 1.0),
    (|tool| format!("{} {}", tool.title().unwrap_or_default(), summary(tool)), 1.0),
    (|tool| without_links(tool.description().get(summary(tool).len()..).unwrap_or_default()), 0.35),
    (|tool| parameter_words(tool, false), 0.23),
    (|tool| parameter_words(tool, true), 0.1),
];
const HEADING_FIELDS: usize = 2;

pub(crate) struct SearchIndex {
    words: HashMap<String, Word>,
    /// Each tool's effect, and the cost of its heading if a query had none of it, by its position in the catalog.
    tools: Vec<(Effect, f32)>,
}

#[derive(Default)]
struct Word {
    postings: Vec<Posting>,
    /// Whether a summary starts with the word: of a tool that only reads, and of one that does more.
    leads: (bool, bool),
}

struct Posting {
    position: u32,
    score: f32,
    /// What the word costs the tool if it was not asked for, which is 0 outside the heading.
    cost: f32,
}

/// How well a tool fits a query so far.
#[derive(Clone, Default)]
struct Match {
    score: f32,
    /// The score of its best word for the current term.
    best_word: f32,
    /// Whether it has a word of the query, or a synonym of one. Those of stop words only add to that.
    is_found: bool,
    has_own_word: bool,
}

/// BM25's inverse document frequency.
fn rarity(tools_with_word: usize, tools: usize) -> f32 {
    (1.0 + ((tools - tools_with_word) as f32 + 0.5) / (tools_with_word as f32 + 0.5)).ln()
}

impl SearchIndex {
    pub fn new(tools: &[Tool]) -> Self {
        let length =
            |text: &str| clip(text, MAX_FIELD).split(|it: char| !it.is_alphanumeric()).count() as f32;
        let averages = FIELDS
            .map(|(text, _)| tools.iter().map(|it| length(&text(it))).sum::<f32>() / tools.len() as f32);
        let mut index = Self { words: HashMap::default(), tools: vec![(Effect::Read, 0.0); tools.len()] };
        for (position, tool) in (0..).zip(tools).filter(|(_, tool)| !tool.is_builtin()) {
            let mut postings = HashMap::<String, Posting>::default();
            for (field, ((text, weight), average)) in FIELDS.iter().zip(averages).enumerate() {
                let text = text(tool);
                let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length(&text) / average);
                let mut stems = stems_of(&clip(&text, MAX_FIELD));
                stems.sort_unstable();
                for same in stems.chunk_by(|one, other| one == other) {
                    let new = Posting { position, score: 0.0, cost: f32::from(field < HEADING_FIELDS) };
                    let count = same.len() as f32;
                    postings.entry(same[0].clone()).or_insert(new).score +=
                        weight * count * (SATURATION + 1.0) / (count + damping);
                }
            }
            let heading_words = postings.values().filter(|it| it.cost > 0.0).count();
            for (stem, mut posting) in postings {
                posting.cost *= UNASKED_WORD * TITLE_WORDS as f32 / heading_words.max(TITLE_WORDS) as f32;
                index.words.entry(stem).or_default().postings.push(posting);
            }
            let effect = effect_of_tool(tool);
            index.tools[position as usize].0 = effect;
            if let Some(word) = first_stem(summary(tool)).and_then(|verb| index.words.get_mut(&verb)) {
                *(if effect == Effect::Read { &mut word.leads.0 } else { &mut word.leads.1 }) = true;
            }
        }
        index.weigh_by_rarity();
        index
    }

    /// A word such as `repository` is in most descriptions, and still tells the headings apart.
    fn weigh_by_rarity(&mut self) {
        // Sums of floats depend on their order, and a ranking must be the same on every node.
        let mut words = Vec::from_iter(&mut self.words);
        words.sort_unstable_by_key(|(stem, _)| *stem);
        for (_, word) in words {
            let in_headings =
                rarity(word.postings.iter().filter(|it| it.cost > 0.0).count(), self.tools.len());
            let anywhere = rarity(word.postings.len(), self.tools.len());
            for posting in &mut word.postings {
                posting.score *= anywhere.midpoint(in_headings.min(anywhere + 2.0));
                posting.cost *= in_headings;
                self.tools[posting.position as usize].1 += posting.cost;
            }
        }
    }

    /// Returns the positions of the best tools. Those with the same score are in the catalog's order.
    pub(super) fn best(&self, text: &str, limit: usize) -> Vec<usize> {
        let query =
            Query::parse(text, |verb| self.words.get(verb).is_some_and(|it| it.leads == (false, true)));
        let mut matches = vec![Match::default(); self.tools.len()];
        for term in &query.terms {
            let stems =
                term.stem.iter().map(|it| (it, true)).chain(term.synonyms.iter().map(|it| (it, false)));
            let words = stems.filter_map(|(stem, is_own)| Some((self.words.get(stem)?, is_own)));
            for (word, is_own) in words.clone() {
                for posting in &word.postings {
                    let found = &mut matches[posting.position as usize];
                    let score = posting.score * if is_own { 1.0 } else { SYNONYM };
                    let gain =
                        FURTHER_WORD * score + (1.0 - FURTHER_WORD) * (score - found.best_word).max(0.0);
                    found.score += gain + posting.cost;
                    found.best_word = score.max(found.best_word);
                    found.is_found |= term.stem.is_some();
                    found.has_own_word |= is_own;
                }
            }
            for posting in words.flat_map(|(word, _)| &word.postings) {
                matches[posting.position as usize].best_word = 0.0;
            }
        }
        let rarest = rarity(self.tools.len().min(1), self.tools.len());
        let found = matches.iter().zip(&self.tools).enumerate().filter(|(_, (it, _))| it.is_found);
        let mut ranked = Vec::from_iter(found.map(|(position, (found, &(effect, cost)))| {
            let bonus = agreement(query.effect, effect) + if found.has_own_word { OWN_WORD } else { 0.0 };
            (found.score - cost + rarest * bonus, position)
        }));
        let order =
            |one: &(f32, usize), other: &(f32, usize)| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1));
        if ranked.len() > limit {
            ranked.select_nth_unstable_by(limit, order);
            ranked.truncate(limit);
        }
        ranked.sort_unstable_by(order);
        ranked.into_iter().map(|(_, position)| position).collect()
    }
}

/// What a tool's effect is worth, in matches of the rarest word.
fn agreement(wanted: Option<Effect>, effect: Effect) -> f32 {
    match (wanted, effect) {
        (Some(Effect::Read), Effect::Read) | (Some(Effect::Write), Effect::Write) => 0.7,
        (Some(Effect::Delete), Effect::Delete) => 0.9,
        (Some(Effect::Delete), Effect::Write) => 0.7,
        (Some(Effect::Write), Effect::Delete) => 0.5,
        (None, Effect::Read) => 0.1,
        (None, Effect::Delete) => -0.2,
        _ => 0.0,
    }
}

/// Many tools have no hints, and an upstream server's are then destructive, so the verb of a name counts too.
fn effect_of_tool(tool: &Tool) -> Effect {
    if tool.hints().read_only {
        Effect::Read
    } else if tool.hints().destructive && tool.kind() != ToolKind::Upstream {
        Effect::Delete
    } else {
        first_stem(tool.id().operation()).and_then(|verb| effect_of(&verb)).unwrap_or(Effect::Write)
    }
}

fn first_stem(text: &str) -> Option<String> {
    stems_of(&clip(text, 40)).into_iter().next()
}

/// A description's first sentence or line, which usually says what the tool is for.
fn summary(tool: &Tool) -> &str {
    let line = tool.description().lines().next().unwrap_or_default();
    let sentence = line.split(". ").next().unwrap_or_default();
    &sentence[..sentence.floor_char_boundary(200)]
}

/// The words of an address say nothing about the tool.
fn without_links(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(2 * MAX_FIELD)];
    text.split([' ', '(']).filter(|word| !word.contains("://")).flat_map(|word| [word, " "]).collect()
}

/// The parameters' names and choices, also those of a parameter that is an object, and perhaps their descriptions.
fn parameter_words(tool: &Tool, with_descriptions: bool) -> String {
    fn members(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
        schema["properties"].as_object().into_iter().flatten()
    }

    let mut text = String::new();
    let outer = || members(tool.parameters().as_json());
    for (name, schema) in outer().chain(outer().flat_map(|(_, schema)| members(schema))) {
        let description = with_descriptions.then(|| &schema["description"]);
        let choices = schema["enum"].as_array().into_iter().flatten().chain(description);
        for words in [name.as_str()].into_iter().chain(choices.filter_map(Value::as_str)) {
            text += &without_links(&clip(words, 200));
        }
        if text.len() > MAX_FIELD {
            break;
        }
    }
    text
}
