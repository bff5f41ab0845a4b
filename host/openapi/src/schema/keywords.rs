//! The keywords of a schema that are kept, and how those that hold plain values are mended.

use serde_json::{Map, Number, Value};

use crate::tree::Node;

const MAX_PATTERN: usize = 512;
/// The most characters that a pattern may have with its repetitions written out. The host refuses far larger ones.
const MAX_UNROLLED_PATTERN: usize = 1_100;
/// How deep a `default`, a `const` or a member of an `enum` may nest.
const MAX_VALUE_DEPTH: usize = 6;

pub type Keywords = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    One,
    List,
    Named,
}

/// A keyword that holds subschemas.
pub struct Applicator {
    pub name: &'static str,
    pub holds: Holds,
    /// Whether the subschemas apply to the value itself, and not to its parts.
    pub is_for_same_value: bool,
    /// Whether the keyword could refuse a valid value once other subschemas have lost detail.
    pub needs_detail: bool,
}

const fn applicator(
    name: &'static str,
    holds: Holds,
    is_for_same_value: bool,
    needs_detail: bool,
) -> Applicator {
    Applicator { name, holds, is_for_same_value, needs_detail }
}

pub const APPLICATORS: [Applicator; 16] = [
    applicator("allOf", Holds::List, true, false),
    applicator("anyOf", Holds::List, true, false),
    applicator("oneOf", Holds::List, true, false),
    applicator("not", Holds::One, true, true),
    applicator("if", Holds::One, true, true),
    applicator("then", Holds::One, true, true),
    applicator("else", Holds::One, true, true),
    applicator("dependentSchemas", Holds::Named, true, false),
    applicator("properties", Holds::Named, false, false),
    applicator("patternProperties", Holds::Named, false, false),
    applicator("additionalProperties", Holds::One, false, false),
    applicator("unevaluatedProperties", Holds::One, false, true),
    applicator("propertyNames", Holds::One, false, false),
    applicator("items", Holds::One, false, false),
    applicator("prefixItems", Holds::List, false, false),
    applicator("contains", Holds::One, false, false),
];

/// Whether a keyword only informs, and so counts beside a `$ref` in every version.
pub fn is_annotation(keyword: &str) -> bool {
    matches!(keyword, "title" | "description" | "default" | "deprecated")
}

pub fn is_file(schema: &Node) -> bool {
    let is_encoded = !schema.get("contentEncoding").is_null();
    let is_media = schema.get("contentMediaType").as_str().is_some_and(|it| !crate::body::is_json(it));
    schema.get("type").as_str() == Some("file")
        || schema.get("format").as_str() == Some("binary")
        || (is_media && !is_encoded)
}

/// The types that a schema names, or none if one of them is unknown.
pub fn types(schema: &Node) -> Vec<&'static str> {
    const KNOWN: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];
    let written = schema.get("type");
    let listed = if written.as_str().is_some() { std::slice::from_ref(written) } else { written.items() };
    let mut types = Vec::new();
    for node in listed.iter().take(2 * KNOWN.len()) {
        let name = match node.as_str() {
            Some("file") => "string",
            None if node.is_null() => "null",
            name => name.unwrap_or_default(),
        };
        match KNOWN.into_iter().find(|known| known.eq_ignore_ascii_case(name)) {
            Some(known) if types.contains(&known) => {}
            Some(known) => types.push(known),
            None => return Vec::new(),
        }
    }
    types.sort_by_key(|name| *name == "null");
    types
}

/// The value of a keyword that holds no subschema, or `None` if the keyword is dropped or its value makes no sense.
pub fn plain(keyword: &str, value: &Node, schema: &Node, types: &[&str]) -> Option<Value> {
    let is_exclusive = |flag| schema.get(flag).is_true();
    match keyword {
        "format" | "contentEncoding" | "contentMediaType" => value.as_str().map(Value::from),
        "deprecated" | "uniqueItems" => value.is_true().then_some(true.into()),
        "minimum" if is_exclusive("exclusiveMinimum") => None,
        "maximum" if is_exclusive("exclusiveMaximum") => None,
        "exclusiveMinimum" if value.is_true() => number(schema.get("minimum")).map(Value::from),
        "exclusiveMaximum" if value.is_true() => number(schema.get("maximum")).map(Value::from),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => number(value).map(Value::from),
        "multipleOf" => number(value).filter(|it| it.as_f64() > Some(0.0)).map(Value::from),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            number(value)?.as_u64().map(Value::from)
        }
        "required" => names(value),
        "dependentRequired" | "dependencies" => {
            let lists =
                Map::from_iter(value.members().filter_map(|(name, it)| Some((name.to_owned(), names(it)?))));
            (!lists.is_empty()).then(|| lists.into())
        }
        "const" => copy(value, 0),
        "default" if !value.is_null() => typed(value, types),
        "enum" => {
            let values = Vec::from_iter(value.items().iter().filter_map(|it| typed(it, types)));
            values.iter().any(|it| !it.is_null() || types.is_empty()).then(|| values.into())
        }
        _ => None,
    }
}

fn number(node: &Node) -> Option<Number> {
    match node {
        Node::Number(number) => Some(number.clone()),
        _ => node.as_str().filter(|text| text.len() <= 64).and_then(|text| {
            text.parse::<i64>().map(Number::from).ok().or_else(|| Number::from_f64(text.parse().ok()?))
        }),
    }
}

fn names(list: &Node) -> Option<Value> {
    let names = indexmap::IndexSet::<_, foldhash::fast::RandomState>::from_iter(
        list.items().iter().filter_map(Node::text),
    );
    (!names.is_empty()).then(|| names.into_iter().collect())
}

/// A value as one of `types`. Documents often have `"1"` for an integer, and YAML makes `1` of a string.
fn typed(node: &Node, types: &[&str]) -> Option<Value> {
    let own = match node {
        Node::String(_) => "string",
        Node::Number(_) if types.contains(&"integer") => "integer",
        Node::Number(_) => "number",
        Node::Bool(_) => "boolean",
        Node::Array(_) => "array",
        Node::Null => return Some(Value::Null),
        _ => "object",
    };
    if types.is_empty() || types.contains(&own) {
        return copy(node, 0);
    }
    types.iter().find_map(|name| match *name {
        "string" => node.text().map(Value::from),
        "integer" | "number" => number(node).map(Value::from),
        "boolean" => node.flag().map(Value::from),
        _ => None,
    })
}

fn copy(node: &Node, depth: usize) -> Option<Value> {
    match node {
        _ if depth > MAX_VALUE_DEPTH => None,
        Node::Null => Some(Value::Null),
        Node::Bool(flag) => Some((*flag).into()),
        Node::Number(number) => Some(number.clone().into()),
        Node::String(text) => Some((**text).into()),
        Node::Array(items) => items.iter().map(|item| copy(item, depth + 1)).collect(),
        Node::Object(_) => node.members().map(|(key, it)| Some((key, copy(it, depth + 1)?))).collect(),
        Node::Deferred(_) | Node::Unreadable(_) => None,
    }
}

/// About how many bytes the JSON of a value has, or `None` as soon as that is more than `limit`.
pub fn size(node: &Node, limit: usize) -> Option<usize> {
    let mut total = node.as_str().map_or(8, |text| text.len() + 3);
    for (key, part) in node.members().chain(node.items().iter().map(|item| ("", item))) {
        total += key.len() + size(part, limit.checked_sub(total)?)?;
    }
    (total <= limit).then_some(total)
}

/// Whether a pattern is cheap to compile, and is not a JavaScript literal such as `/^a$/i`, which nothing would match.
pub fn is_usable_pattern(pattern: &str) -> bool {
    if pattern.len() > MAX_PATTERN || [r"\p", r"\P", "(?i"].iter().any(|costly| pattern.contains(costly)) {
        return false;
    }
    let without_flags = pattern.trim_end_matches(['g', 'i', 'm', 's', 'u']);
    if pattern.starts_with("/^")
        || (pattern.starts_with('/') && without_flags.len() > 2 && without_flags.ends_with('/'))
    {
        return false;
    }
    unrolled_length(pattern) <= MAX_UNROLLED_PATTERN
}

/// How many characters and classes a pattern has with each count, such as `{2,40}`, written out.
fn unrolled_length(pattern: &str) -> usize {
    let (mut total, mut last, mut outer) = (0_usize, 1_usize, Vec::new());
    let (mut characters, mut is_in_class) = (pattern.chars(), false);
    while let Some(character) = characters.next() {
        match character {
            '\\' if is_in_class => _ = characters.next(),
            _ if is_in_class => is_in_class = character != ']',
            '(' => outer.push(std::mem::take(&mut total)),
            ')' => (last, total) = (total, total.saturating_add(outer.pop().unwrap_or_default())),
            '{' => {
                let bounds = characters.as_str().split('}').next().unwrap_or_default();
                let count =
                    bounds.split(',').filter_map(|it| it.trim().parse::<usize>().ok()).max().unwrap_or(1);
                total = total.saturating_add(last.saturating_mul(count.saturating_sub(1)));
                last = last.saturating_mul(count.max(1));
            }
            '0'..='9' | ',' | '}' => total = total.saturating_add(1),
            _ => {
                is_in_class = character == '[';
                if character == '\\' {
                    characters.next();
                }
                (last, total) = (1, total.saturating_add(1));
            }
        }
    }
    outer.into_iter().fold(total, usize::saturating_add)
}
