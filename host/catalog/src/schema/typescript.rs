//! Writes a schema as a compact TypeScript type, for a model to read. What TypeScript cannot say becomes `any`.

use serde_json::{Map, Value};

use crate::model::text::{clip, one_line};
use crate::schema::shape::resolve;

/// The ways to write a type, from the fullest to the shortest: the levels of objects that are spelled out, the levels
/// that have comments, and the most bytes of a comment.
const DETAILS: [Detail; 8] = [
    Detail { levels: 8, commented_levels: 8, comment: 300 },
    Detail { levels: 8, commented_levels: 2, comment: 120 },
    Detail { levels: 4, commented_levels: 2, comment: 60 },
    Detail { levels: 4, commented_levels: 0, comment: 0 },
    Detail { levels: 3, commented_levels: 0, comment: 0 },
    Detail { levels: 2, commented_levels: 0, comment: 0 },
    Detail { levels: 1, commented_levels: 0, comment: 0 },
    Detail { levels: 0, commented_levels: 0, comment: 0 },
];
/// The first level is spelled out even if it takes this many times the room, since a type without it says nothing.
const FIRST_LEVEL_FACTOR: usize = 4;
/// References can make a small schema stand for a huge type, so the schemas that one attempt visits are counted.
const MAX_VISITS: u32 = 2000;
const MAX_NESTING: usize = 32;
const ANY: &str = "any";

#[derive(Clone, Copy)]
struct Detail {
    levels: usize,
    commented_levels: usize,
    comment: usize,
}

struct Writer<'a> {
    root: &'a Value,
    detail: Detail,
    max_size: usize,
    visits: u32,
    /// The schemas that are being written, the outermost first.
    open: Vec<&'a Value>,
}

/// The alternatives of a type. Each binds tighter than `|`.
type Union = Vec<String>;

/// Returns the type with its members' descriptions, in as much detail as fits into about `max_size` bytes.
pub(crate) fn commented_type(schema: &Value, max_size: usize) -> String {
    first_that_fits(schema, max_size, DETAILS.iter())
}

/// Like [`commented_type`], without the descriptions.
pub(crate) fn bare_type(schema: &Value, max_size: usize) -> String {
    first_that_fits(schema, max_size, DETAILS.iter().filter(|detail| detail.comment == 0))
}

/// Whether `{}` surely fits a schema of objects.
pub(crate) fn accepts_no_members(schema: &Value) -> bool {
    let is_required = schema["required"].as_array().is_some_and(|names| !names.is_empty());
    !is_required && ["$ref", "allOf", "anyOf", "oneOf"].iter().all(|keyword| schema.get(keyword).is_none())
}

/// Returns a doc comment and a space, or nothing for blank text.
pub(crate) fn comment(text: &str, max_size: usize) -> String {
    let words = Vec::from_iter(clip(text.trim(), max_size).split_whitespace().map(one_line));
    if words.is_empty() {
        String::new()
    } else {
        format!("/** {} */ ", words.join(" ").replace("*/", "*\\/"))
    }
}

fn first_that_fits<'a>(
    root: &Value,
    max_size: usize,
    mut details: impl Iterator<Item = &'a Detail>,
) -> String {
    let attempt = |&detail: &Detail| {
        let max_size = if detail.levels == 1 { FIRST_LEVEL_FACTOR * max_size } else { max_size };
        Writer { root, detail, max_size, visits: 0, open: Vec::new() }.write(root, 0)
    };
    details.find_map(attempt).map_or(ANY.to_owned(), |union| union.join(" | "))
}

impl<'a> Writer<'a> {
    /// Returns `None` if the type is too large.
    fn write(&mut self, schema: &'a Value, level: usize) -> Option<Union> {
        self.visits += 1;
        let is_recursive =
            self.open.iter().any(|open| std::ptr::eq(*open, schema)) || self.open.len() == MAX_NESTING;
        let keywords = match schema {
            _ if self.visits > MAX_VISITS => return None,
            Value::Bool(false) => return Some(vec!["never".to_owned()]),
            Value::Object(keywords) if !is_recursive => keywords,
            _ => return Some(vec![ANY.to_owned()]),
        };
        self.open.push(schema);
        let mut parts = vec![self.own_type(keywords, level)?];
        let target = resolve(self.root, schema);
        for part in target.into_iter().chain(list(keywords, "allOf")) {
            parts.push(self.write(part, level)?);
        }
        for keyword in ["anyOf", "oneOf"].into_iter().filter(|keyword| !list(keywords, keyword).is_empty()) {
            let alternatives = list(keywords, keyword).iter().map(|it| self.write(it, level));
            parts.push(simplified(alternatives.collect::<Option<Vec<_>>>()?.concat()));
        }
        self.open.pop();
        let union = intersection(parts);
        (union.iter().map(|it| it.len() + 3).sum::<usize>() <= self.max_size).then_some(union)
    }

    /// The type that a schema's own keywords give, without those that combine other schemas.
    fn own_type(&mut self, keywords: &'a Map<String, Value>, level: usize) -> Option<Union> {
        let choices = keywords.get("const").map_or(list(keywords, "enum"), std::slice::from_ref);
        let literals = Vec::from_iter(
            choices
                .iter()
                .map(|it| if it.is_object() || it.is_array() { ANY.to_owned() } else { literal(it) }),
        );
        if !literals.is_empty() && literals.iter().map(String::len).sum::<usize>() <= self.max_size / 4 {
            return Some(simplified(literals));
        }
        let types = match keywords.get("type") {
            Some(Value::String(only)) => vec![only.as_str()],
            Some(Value::Array(types)) => types.iter().filter_map(Value::as_str).collect(),
            _ if keywords.contains_key("properties") => vec!["object"],
            _ if keywords.contains_key("items") => vec!["array"],
            _ => vec![ANY],
        };
        let mut union = Vec::new();
        for name in types {
            union.push(match name {
                "object" => self.object(keywords, level)?,
                "array" => self.array(keywords, level)?,
                "integer" | "number" => "number".to_owned(),
                "string" | "boolean" | "null" => name.to_owned(),
                _ => ANY.to_owned(),
            });
        }
        Some(simplified(union))
    }

    fn array(&mut self, keywords: &'a Map<String, Value>, level: usize) -> Option<String> {
        let leading =
            [list(keywords, "prefixItems"), list(keywords, "items")].into_iter().find(|it| !it.is_empty());
        let Some(leading) = leading else {
            return Some(format!(
                "{}[]",
                grouped(&self.write(keywords.get("items").unwrap_or(&Value::Null), level)?)
            ));
        };
        let mut items = Vec::new();
        for item in leading {
            items.push(self.write(item, level)?.join(" | "));
        }
        let is_closed = keywords.get("maxItems") == Some(&leading.len().into())
            || keywords.get("items") == Some(&false.into());
        Some(format!("[{}{}]", items.join(", "), if is_closed { "" } else { ", ...any[]" }))
    }

    fn object(&mut self, keywords: &'a Map<String, Value>, level: usize) -> Option<String> {
        let properties = keywords.get("properties").and_then(Value::as_object);
        let others = keywords.get("additionalProperties").filter(|it| **it != false);
        let is_open = others.is_some() || keywords.contains_key("patternProperties");
        if level == self.detail.levels
            || (properties.is_none_or(Map::is_empty) && (is_open || properties.is_none()))
        {
            let values = others.filter(|_| level < self.detail.levels).unwrap_or(&Value::Null);
            return Some(format!("Record<string, {}>", self.write(values, level + 1)?.join(" | ")));
        }
        let (mut members, mut size) = (Vec::new(), 0);
        for (name, schema) in properties.into_iter().flatten() {
            let optional = if list(keywords, "required").iter().any(|it| it == name) { "" } else { "?" };
            let remarks =
                if level < self.detail.commented_levels { self.remarks(schema) } else { String::new() };
            let member =
                format!("{remarks}{}{optional}: {}", key(name), self.write(schema, level + 1)?.join(" | "));
            size += member.len();
            members.push(Some(member).filter(|_| size <= self.max_size)?);
        }
        members.extend(is_open.then(|| "[key: string]: any".to_owned()));
        Some(format!("{{{}}}", members.join("; ")))
    }

    /// A member's description, with what its type cannot say.
    fn remarks(&self, schema: &Value) -> String {
        let mut text =
            clip(schema["description"].as_str().unwrap_or_default(), self.detail.comment).into_owned();
        for keyword in ["format", "minimum", "maximum", "default"] {
            let is_plain = |value: &&Value| {
                !value.is_null()
                    && !(keyword != "default"
                        && (**value == 0 || value.as_f64().is_some_and(|it| it.abs() > 2e9)))
            };
            if let Some(value) = schema.get(keyword).filter(is_plain) {
                text += &format!(" @{keyword} {}", clip(&value.to_string(), 40));
            }
        }
        comment(&text, usize::MAX)
    }
}

fn list<'a>(keywords: &'a Map<String, Value>, keyword: &str) -> &'a [Value] {
    keywords.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// JSON allows two line separators in a string that TypeScript's parser does not.
fn literal(value: &Value) -> String {
    value.to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}

fn key(name: &str) -> String {
    let is_identifier = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_' || it == '$');
    if is_identifier { name.to_owned() } else { literal(&name.into()) }
}

/// Drops the alternatives that are repeated or that `any` covers.
fn simplified(union: Union) -> Union {
    let mut seen = foldhash::HashSet::default();
    match union.iter().any(|it| it == ANY) || union.is_empty() {
        true => vec![ANY.to_owned()],
        false => union.into_iter().filter(|it| seen.insert(it.clone())).collect(),
    }
}

fn intersection(mut parts: Vec<Union>) -> Union {
    parts.retain(|part| *part != [ANY]);
    if parts.len() > 1 {
        parts.retain(|part| *part != ["Record<string, any>"]);
    }
    parts.dedup();
    match parts.len() {
        0 | 1 => parts.pop().unwrap_or_else(|| vec![ANY.to_owned()]),
        _ => vec![format!("({})", Vec::from_iter(parts.iter().map(grouped)).join(" & "))],
    }
}

fn grouped(union: &Union) -> String {
    if let [only] = &union[..] { only.clone() } else { format!("({})", union.join(" | ")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn schemas_become_types() {
        for (schema, expected) in [
            (json!({"type": ["integer", "number", "null"]}), "number | null"),
            (json!({"items": {"enum": ["a", 1, null]}}), r#"("a" | 1 | null)[]"#),
            (
                json!({"type": "array", "prefixItems": [{"type": "string"}, true], "maxItems": 2}),
                "[string, any]",
            ),
            (
                json!({"type": "object", "additionalProperties": {"type": "boolean"}}),
                "Record<string, boolean>",
            ),
            (
                json!({"properties": {"a-b": {"type": "string", "description": "Ends */\n here", "default": "x"}, "c": false}, "required": ["a-b"]}),
                r#"{/** Ends *\/ here @default "x" */ "a-b": string; c?: never}"#,
            ),
            (
                json!({"properties": {"a": {"const": 1}}, "additionalProperties": true}),
                "{a?: 1; [key: string]: any}",
            ),
            (
                json!({"type": "object", "anyOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}),
                "{a?: any} | {b?: any}",
            ),
            (
                json!({"allOf": [{"properties": {"a": {}}}, {"$ref": "#/$defs/b"}], "$defs": {"b": {"properties": {"b": {}}}}}),
                "({a?: any} & {b?: any})",
            ),
            (json!({"properties": {"children": {"items": {"$ref": "#"}}}}), "{children?: any[]}"),
        ] {
            assert_eq!(commented_type(&schema, 1000), expected);
        }
    }

    #[test]
    fn a_huge_type_loses_its_inner_levels() {
        let mut definitions = Map::new();
        for level in 0..30 {
            let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
            definitions.insert(level.to_string(), json!({"properties": {"left": next, "right": next}}));
        }
        let written = bare_type(&json!({"$ref": "#/$defs/0", "$defs": definitions}), 80);
        assert_eq!(written, "{left?: Record<string, any>; right?: Record<string, any>}");
    }
}
