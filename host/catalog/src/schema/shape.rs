//! Measures a schema before it is compiled, and refuses one that would be too costly.

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use regex_syntax::hir::{Hir, HirKind};
use serde_json::Value;

use crate::model::text::clip;

const MAX_DEPTH: usize = 128;
/// The limit on subschemas, with every `$ref` written out.
const MAX_EXPANDED: u64 = 100_000;
/// The limit on subschemas that apply to a single value.
const MAX_PER_VALUE: u64 = 1_000;
const MAX_PATTERNS: usize = 64;
/// The limit on Unicode classes in all of a schema's patterns. A class can take a millisecond to compile.
const MAX_CLASSES: usize = 1_000;
/// A case-insensitive class counts as this many, since compiling it visits each of its characters.
const FOLDED_CLASS: usize = 25;
/// The number of automaton states that is assumed for a pattern that cannot be parsed.
const UNKNOWN_PATTERN_STATES: u64 = 1_000;

/// Keywords whose subschemas apply to the value itself. The others apply to its parts.
const SAME_VALUE: [&str; 9] =
    ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"];
const PARTS: [&str; 11] = [
    "properties",
    "patternProperties",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "contentSchema",
];
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
/// Keywords that hold subschemas under names of the author's choice.
pub(super) const NAMED: [&str; 6] =
    ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];

/// The measures of a schema that decide how costly a check can be.
#[derive(Default)]
pub(super) struct Shape {
    /// The largest number of subschemas that apply to one value.
    pub per_value: u64,
    pub patterns: Vec<String>,
    classes: usize,
    /// The automaton states of the largest `pattern`.
    pub value_states: u64,
    /// The automaton states of all `patternProperties`.
    pub name_states: u64,
}

/// Returns an upper estimate of a pattern's classes without parsing it, since the parsing is what takes the time.
fn classes(pattern: &str) -> usize {
    let count = |marks: &[&str]| marks.iter().map(|mark| pattern.matches(mark).count()).sum::<usize>();
    let ignores_case = pattern.split('?').skip(1).any(|rest| {
        let after = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '-');
        after.starts_with([')', ':']) && rest[..rest.len() - after.len()].contains('i')
    });
    let named = count(&[r"\p", r"\P"]);
    if ignores_case { (named + count(&["[", "&&", "--", "~~"])) * FOLDED_CLASS } else { named }
}

pub(super) fn measure(root: &Value) -> Result<Shape, String> {
    let mut walk =
        Walk { root, shape: Shape::default(), expanded: HashMap::default(), per_value: HashMap::default() };
    walk.expand(root, 0)?;
    Ok(walk.shape)
}

/// Both tables are keyed by a subschema's address, and hold `None` while it is being walked.
struct Walk<'a> {
    root: &'a Value,
    shape: Shape,
    expanded: HashMap<*const Value, Option<u64>>,
    per_value: HashMap<*const Value, Option<u64>>,
}

impl<'a> Walk<'a> {
    /// Counts the subschemas of `schema` with its references written out. A recursive reference counts once.
    fn expand(&mut self, schema: &'a Value, depth: usize) -> Result<u64, String> {
        if let Some(known) = self.expanded.get(&(schema as *const _)) {
            return Ok(known.unwrap_or(1));
        }
        check_depth(depth)?;
        self.expanded.insert(schema, None);
        self.inspect(schema)?;
        let per_value = self.count_per_value(schema, 0)?;
        self.shape.per_value = self.shape.per_value.max(per_value);

        let mut total = 1;
        for child in
            subschemas(schema, &SAME_VALUE).chain(subschemas(schema, &PARTS)).chain(self.target(schema)?)
        {
            total += self.expand(child, depth + 1)?;
            if total > MAX_EXPANDED {
                return Err(format!(
                    "expands to more than {MAX_EXPANDED} subschemas through its $refs; simplify it"
                ));
            }
        }
        for definition in subschemas(schema, &DEFINITIONS) {
            self.expand(definition, depth + 1)?;
        }
        self.expanded.insert(schema, Some(total));
        Ok(total)
    }

    fn count_per_value(&mut self, schema: &'a Value, depth: usize) -> Result<u64, String> {
        if let Some(known) = self.per_value.get(&(schema as *const _)) {
            return known
                .ok_or_else(|| "has a $ref that leads back to itself without entering the value".to_owned());
        }
        check_depth(depth)?;
        self.per_value.insert(schema, None);
        let mut total = 1;
        for child in subschemas(schema, &SAME_VALUE).chain(self.target(schema)?) {
            total += self.count_per_value(child, depth + 1)?;
            if total > MAX_PER_VALUE {
                return Err(format!(
                    "expands to more than {MAX_PER_VALUE} subschemas for one value; simplify it"
                ));
            }
        }
        self.per_value.insert(schema, Some(total));
        Ok(total)
    }

    fn inspect(&mut self, schema: &Value) -> Result<(), String> {
        // These keywords change what a reference means, so the walk would measure the wrong thing.
        let rebasing = if std::ptr::eq(schema, self.root) { [].as_slice() } else { &["$id", "id"] };
        let mut unsupported = ["$dynamicRef", "$recursiveRef"].iter().chain(rebasing);
        if let Some(keyword) = unsupported.find(|keyword| schema[**keyword].is_string()) {
            return Err(format!(
                "uses {keyword}, which is not supported; use a $ref such as \"#/$defs/name\""
            ));
        }

        let names = schema["patternProperties"].as_object().into_iter().flat_map(|patterns| patterns.keys());
        let patterns =
            names.map(|it| (it.as_str(), true)).chain(schema["pattern"].as_str().map(|it| (it, false)));
        for (pattern, is_for_names) in patterns {
            let shape = &mut self.shape;
            shape.patterns.push(pattern.to_owned());
            if shape.patterns.len() > MAX_PATTERNS {
                return Err(format!("has more than {MAX_PATTERNS} patterns"));
            }
            shape.classes += classes(pattern);
            if shape.classes > MAX_CLASSES {
                return Err(format!(
                    "has patterns with too many character classes; use at most {MAX_CLASSES}, or {} under (?i)",
                    MAX_CLASSES / FOLDED_CLASS
                ));
            }
            let states =
                regex_syntax::parse(pattern).map_or(UNKNOWN_PATTERN_STATES, |parsed| states(&parsed));
            if is_for_names {
                shape.name_states = shape.name_states.saturating_add(states);
            } else {
                shape.value_states = shape.value_states.max(states);
            }
        }
        Ok(())
    }

    fn target(&self, schema: &Value) -> Result<Option<&'a Value>, String> {
        let Some(reference) = schema["$ref"].as_str() else { return Ok(None) };
        resolve(self.root, schema).map(Some).ok_or_else(|| {
            let reference = clip(reference, 200);
            format!("has the $ref '{reference}', which is no part of it; use one such as \"#/$defs/name\"")
        })
    }
}

/// The part of `root` that the `$ref` of `schema` leads to.
pub(super) fn resolve<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(&percent_decode_str(schema["$ref"].as_str()?.strip_prefix('#')?).decode_utf8_lossy())
}

fn check_depth(depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(format!("nests more than {MAX_DEPTH} subschemas deep; flatten it"));
    }
    Ok(())
}

fn subschemas<'a>(schema: &'a Value, keywords: &'static [&str]) -> impl Iterator<Item = &'a Value> {
    keywords.iter().flat_map(move |keyword| match schema.get(keyword) {
        Some(Value::Object(named)) if NAMED.contains(keyword) => named.values().collect(),
        Some(Value::Array(listed)) => listed.iter().collect(),
        single => Vec::from_iter(single),
    })
}

/// About how many states a pattern's automaton has, which bounds its work per byte.
fn states(pattern: &Hir) -> u64 {
    match pattern.kind() {
        HirKind::Literal(literal) => literal.0.len() as u64,
        HirKind::Repetition(repeat) => {
            states(&repeat.sub).saturating_mul(repeat.max.unwrap_or(repeat.min).max(1).into())
        }
        other => other.subs().iter().map(states).fold(1, u64::saturating_add),
    }
}

/// A copy of `root` whose references still resolve when it is placed at `pointer` in another schema.
pub(super) fn rebase(root: &Value, pointer: &str) -> Value {
    fn rewrite(value: &mut Value, pointer: &str, holds_names: bool) {
        let members = match value {
            Value::Object(members) => members,
            Value::Array(items) => return items.iter_mut().for_each(|item| rewrite(item, pointer, false)),
            _ => return,
        };
        for (key, member) in members {
            match (key.as_str(), member) {
                (_, member) if holds_names => rewrite(member, pointer, false),
                ("$ref", Value::String(reference)) if reference.starts_with('#') => {
                    reference.insert_str(1, pointer)
                }
                ("const" | "enum" | "default" | "examples", _) => {}
                (key, member) => rewrite(member, pointer, NAMED.contains(&key)),
            }
        }
    }
    let mut copy = root.clone();
    if let Some(members) = copy.as_object_mut() {
        members.retain(|key, _| !matches!(key.as_str(), "$id" | "$schema"));
    }
    rewrite(&mut copy, pointer, false);
    copy
}
