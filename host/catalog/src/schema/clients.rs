//! Rewrites a parameter schema so that no MCP client or model API refuses it.
//!
//! The result only guides a model. Arguments are always checked against the schema as it was declared.
//!
//! | Rewrite | For |
//! |---|---|
//! | No list as a `type` | Cursor and Gemini |
//! | No `true` or `false` as a property's schema | Ollama and the MCP SDKs |
//! | `properties` in every object, and `items` in every array | OpenAI |
//! | No `anyOf`, `oneOf`, `allOf`, `$ref`, `enum` or `not` at the root | Anthropic and OpenAI |
//! | The keywords of JSON Schema 2020-12 in place of older ones | Anthropic |
//! | [Aliases](aliases) for names such as `$filter` | Anthropic |

mod root;
mod strict;

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

pub(crate) use self::strict::strict;
use super::{aliases, resolve};

type Object = Map<String, Value>;

const DRAFT_2020: &str = "https://json-schema.org/draft/2020-12/schema";
/// The keywords that hold one subschema, which must not be a boolean.
const SINGLE: [&str; 7] = ["items", "contains", "propertyNames", "not", "if", "then", "else"];
/// The keywords that hold one subschema, where a boolean is usual.
const SINGLE_OR_BOOLEAN: [&str; 3] = ["additionalProperties", "unevaluatedProperties", "unevaluatedItems"];
const LISTED: [&str; 4] = ["anyOf", "oneOf", "allOf", "prefixItems"];
const NAMED: [&str; 3] = ["properties", "patternProperties", "dependentSchemas"];
/// The keywords that move with a type when a list of types becomes an `anyOf`.
const BY_TYPE: [(&str, &[&str]); 2] = [
    ("object", &["properties", "required", "additionalProperties", "patternProperties"]),
    ("array", &["items", "prefixItems"]),
];

/// Returns the schema that every client is given. `declared` must have compiled, which bounds its size and depth.
pub(crate) fn portable(declared: &Value) -> Value {
    let mut rewriter = Rewriter { root: declared, targets: Vec::new() };
    let mut schema = rewriter.rewrite(&root::flatten(declared));
    let mut definitions = Object::new();
    while let Some((name, target)) = rewriter.targets.get(definitions.len()).cloned() {
        definitions.insert(name, rewriter.rewrite(target));
    }
    if !definitions.is_empty() {
        schema["$defs"] = definitions.into();
    }
    aliases::rename(declared, &mut schema);
    schema
}

struct Rewriter<'a> {
    root: &'a Value,
    /// The subschemas that references lead to, each with its name in the new `$defs`.
    targets: Vec<(String, &'a Value)>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, schema: &Value) -> Value {
        let mut keywords = match schema {
            Value::Object(keywords) => keywords.clone(),
            Value::Bool(false) => return json!({"not": {}}),
            _ => return json!({}),
        };
        modernize(&mut keywords);
        hide_optional_nulls(&mut keywords);
        if let Some(name) = self.define_target(schema) {
            keywords.insert("$ref".to_owned(), format!("#/$defs/{name}").into());
        }
        for (keyword, value) in &mut keywords {
            let keyword = keyword.as_str();
            let subschemas = match value {
                Value::Array(listed) if LISTED.contains(&keyword) => Vec::from_iter(listed),
                Value::Object(named) if NAMED.contains(&keyword) => named.values_mut().collect(),
                Value::Bool(_) if SINGLE_OR_BOOLEAN.contains(&keyword) => Vec::new(),
                _ if SINGLE.contains(&keyword) || SINGLE_OR_BOOLEAN.contains(&keyword) => vec![value],
                _ => Vec::new(),
            };
            for subschema in subschemas {
                *subschema = self.rewrite(subschema);
            }
        }
        split_types(&mut keywords);
        complete(&mut keywords);
        keywords.into()
    }

    /// Returns the name in `$defs` for the target of the schema's `$ref`. Every target moves there, since any other
    /// pointer could dangle after the rewriting.
    fn define_target(&mut self, schema: &Value) -> Option<String> {
        let target = resolve(self.root, schema)?;
        if let Some((name, _)) = self.targets.iter().find(|(_, known)| std::ptr::eq(*known, target)) {
            return Some(name.clone());
        }
        let last = schema["$ref"].as_str()?.rsplit('/').next()?;
        let mut name = last.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while name.is_empty() || self.targets.iter().any(|(taken, _)| *taken == name) {
            name = format!("{name}_{}", self.targets.len());
        }
        self.targets.push((name.clone(), target));
        Some(name)
    }
}

/// Removes `null` from optional properties, which can be left out instead. A property with a default keeps its
/// `null`, since leaving it out means the default.
fn hide_optional_nulls(keywords: &mut Object) {
    let listed = keywords.get("required").cloned();
    let required = required(listed.as_ref());
    let Some(Value::Object(properties)) = keywords.get_mut("properties") else { return };
    for (name, property) in properties {
        let is_optional = !required.contains(name.as_str());
        if is_optional && property["default"].is_null() {
            without_null(property);
        }
    }
}

/// The names in a `required` keyword.
fn required(listed: Option<&Value>) -> BTreeSet<&str> {
    listed.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
}

fn without_null(property: &mut Value) {
    let Value::Object(keywords) = property else { return };
    let null_of = |keyword: &str, entry: &Value| match keyword {
        "type" => entry == "null",
        "enum" => entry.is_null(),
        _ => entry["type"] == "null",
    };
    for keyword in ["type", "enum", "anyOf", "oneOf"] {
        if let Some(Value::Array(entries)) = keywords.get_mut(keyword)
            && entries.iter().any(|entry| !null_of(keyword, entry))
        {
            entries.retain(|entry| !null_of(keyword, entry));
        }
    }
    keywords.shift_remove("default");
    // A union of one branch is that branch, if the two share no keyword that must be kept twice.
    for keyword in ["anyOf", "oneOf"] {
        if let Some([Value::Object(only)]) =
            keywords.get(keyword).and_then(Value::as_array).map(Vec::as_slice)
            && only.keys().all(|key| key == "description" || key == "title" || !keywords.contains_key(key))
        {
            let only = only.clone();
            keywords.shift_remove(keyword);
            for (key, value) in only {
                keywords.entry(key).or_insert(value);
            }
        }
    }
}

/// Spells the keywords of drafts 4 to 2019-09 as 2020-12 does, and drops ids, definitions and `dependencies`.
fn modernize(keywords: &mut Object) {
    keywords.retain(|keyword, value| match keyword.as_str() {
        "$schema" => *value == DRAFT_2020,
        "$id" | "id" | "$defs" | "definitions" | "dependencies" => false,
        _ => true,
    });
    let rest = keywords.shift_remove("additionalItems");
    if keywords.get("items").is_some_and(Value::is_array) {
        let tuple = keywords.insert("items".to_owned(), rest.unwrap_or(json!({})));
        keywords.insert("prefixItems".to_owned(), tuple.into());
    }
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if keywords.get(exclusive).is_some_and(Value::is_boolean)
            && keywords.shift_remove(exclusive) == Some(true.into())
            && let Some(bound) = keywords.shift_remove(inclusive)
        {
            keywords.insert(exclusive.to_owned(), bound);
        }
    }
}

/// Turns a list of types into one type, or into an `anyOf`.
fn split_types(keywords: &mut Object) {
    let Some(Value::Array(types)) = keywords.get("type").cloned() else { return };
    if let [only] = types.as_slice() {
        keywords.insert("type".to_owned(), only.clone());
        return;
    }
    keywords.shift_remove("type");
    let mut branches = Vec::new();
    for name in types {
        let mut branch = Object::from_iter([("type".to_owned(), name.clone())]);
        for keyword in BY_TYPE.iter().filter(|(owner, _)| name == *owner).flat_map(|(_, own)| *own) {
            branch.extend(keywords.shift_remove_entry(*keyword));
        }
        complete(&mut branch);
        branches.push(Value::Object(branch));
    }
    // An `anyOf` that is there already says more than the types do.
    keywords.entry("anyOf").or_insert(branches.into());
}

/// Adds the `properties` or `items` that OpenAI requires of every object or array.
fn complete(keywords: &mut Object) {
    let missing = match keywords.get("type").and_then(Value::as_str) {
        Some("object") => "properties",
        Some("array") => "items",
        _ => return,
    };
    keywords.entry(missing).or_insert(json!({}));
}
