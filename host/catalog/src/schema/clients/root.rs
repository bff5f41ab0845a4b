//! Makes one plain object of a root that combines several schemas.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Object, required};
use crate::model::text::clip;
use crate::schema::resolve;

const REFUSED_AT_ROOT: [&str; 7] = ["$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"];
const MAX_SENTENCE: usize = 1000;

/// The properties of an object schema, each with the schemas that it can have.
struct Members<'a> {
    properties: BTreeMap<&'a str, Vec<&'a Value>>,
    required: BTreeSet<&'a str>,
}

/// Returns an object schema that has the properties of every part, and requires those that every alternative does.
pub(super) fn flatten(root: &Value) -> Value {
    let mut keywords = root.as_object().cloned().unwrap_or_default();
    keywords.insert("type".to_owned(), "object".into());
    if !REFUSED_AT_ROOT.iter().any(|keyword| keywords.contains_key(*keyword)) {
        return keywords.into();
    }
    keywords.retain(|keyword, _| !REFUSED_AT_ROOT.contains(&keyword.as_str()));
    let Members { properties, required } = members(root, root);
    let properties = properties.into_iter().map(|(name, schemas)| {
        (name.to_owned(), if let [only] = schemas[..] { only.clone() } else { json!({"anyOf": schemas}) })
    });
    keywords.insert("properties".to_owned(), Object::from_iter(properties).into());
    if !required.is_empty() {
        keywords.insert("required".to_owned(), json!(required));
    }
    if let Some(sentence) = alternatives(root) {
        let description = format!("{} {sentence}", root["description"].as_str().unwrap_or_default());
        keywords.insert("description".to_owned(), description.trim_start().into());
    }
    keywords.into()
}

/// Collects a schema's properties. The recursion ends, since a schema in which it would not fails to compile.
fn members<'a>(root: &'a Value, schema: &'a Value) -> Members<'a> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let mut all = Members {
        properties: properties.map(|(name, schema)| (name.as_str(), vec![schema])).collect(),
        required: required(schema.get("required")),
    };
    for part in listed(schema, "allOf").iter().chain(resolve(root, schema)) {
        all.add(members(root, part));
    }
    for keyword in ["anyOf", "oneOf"] {
        let branches = listed(schema, keyword).iter().map(|branch| members(root, branch));
        if let Some(either) = branches.reduce(Members::or) {
            all.add(either);
        }
    }
    all
}

impl Members<'_> {
    /// Merges a schema that must also hold. If both describe a property, the first description is kept.
    fn add(&mut self, other: Self) {
        for (name, schemas) in other.properties {
            self.properties.entry(name).or_insert(schemas);
        }
        self.required.extend(other.required);
    }

    /// Merges a schema that may hold instead of this one.
    fn or(mut self, other: Self) -> Self {
        for (name, schemas) in other.properties {
            let known = self.properties.entry(name).or_default();
            for schema in schemas {
                if !known.contains(&schema) {
                    known.push(schema);
                }
            }
        }
        self.required.retain(|name| other.required.contains(name));
        self
    }
}

/// Returns a sentence on which properties go together, since the flattened schema no longer says so.
fn alternatives(root: &Value) -> Option<String> {
    let branches = listed(root, "anyOf").iter().chain(listed(root, "oneOf"));
    let sets = BTreeSet::from_iter(branches.map(|branch| members(root, branch).required));
    let sets = Vec::from_iter(sets.iter().map(|set| json!(set).to_string()));
    let sentence = format!("Give one of these sets of properties: {}.", sets.join(" or "));
    (sets.len() > 1).then(|| clip(&sentence, MAX_SENTENCE).into_owned())
}

fn listed<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema[keyword].as_array().map_or(&[], Vec::as_slice)
}
