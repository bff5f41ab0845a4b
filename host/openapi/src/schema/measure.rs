//! Tells whether the host would compile a schema. The limits are those of `host/catalog/src/schema/shape.rs`.

use foldhash::HashMap;
use serde_json::Value;

use super::MAX_SIZE;
use super::keywords::{APPLICATORS, Holds};

const MAX_DEPTH: usize = 120;
/// The limit on subschemas, with every `$ref` written out.
const MAX_EXPANDED: usize = 90_000;
/// The limit on subschemas that apply to a single value.
const MAX_PER_VALUE: usize = 900;
/// A schema of this estimated size, and without `$ref`s, is too small to reach any limit.
const SMALL: usize = 8 << 10;

pub fn fits(schema: &Value, estimated_size: usize) -> bool {
    if estimated_size <= SMALL && schema.get("$defs").is_none() {
        return true;
    }
    let mut walk = Walk { definitions: &schema["$defs"], expanded: HashMap::default() };
    // An escape takes up to six bytes for one.
    walk.expand(schema, 0).is_some()
        && (estimated_size * 6 <= MAX_SIZE || schema.to_string().len() <= MAX_SIZE)
}

struct Walk<'v> {
    definitions: &'v Value,
    /// The count of each definition, which is 1 while it is being walked.
    expanded: HashMap<&'v str, usize>,
}

impl<'v> Walk<'v> {
    /// Counts subschemas, or returns `None` past a limit.
    fn expand(&mut self, schema: &'v Value, depth: usize) -> Option<usize> {
        if depth > MAX_DEPTH || self.per_value(schema) > MAX_PER_VALUE {
            return None;
        }
        let mut total = 1;
        for child in subschemas(schema, false) {
            total += self.expand(child, depth + 1)?;
        }
        if let Some(name) = definition(schema) {
            if !self.expanded.contains_key(name) {
                self.expanded.insert(name, 1);
                let count = self.expand(&self.definitions[name], depth + 1)?;
                self.expanded.insert(name, count);
            }
            total += self.expanded[name];
        }
        (total <= MAX_EXPANDED).then_some(total)
    }

    /// This ends, since a definition has `$ref`s only for the parts of its value.
    fn per_value(&self, schema: &Value) -> usize {
        let mut total = 1;
        for child in
            subschemas(schema, true).into_iter().chain(definition(schema).map(|it| &self.definitions[it]))
        {
            total += self.per_value(child);
            if total > MAX_PER_VALUE {
                break;
            }
        }
        total
    }
}

fn definition(schema: &Value) -> Option<&str> {
    schema.get("$ref")?.as_str()?.strip_prefix("#/$defs/")
}

/// The subschemas in the order in which the host walks them, since the count of a recursive schema depends on it.
fn subschemas(schema: &Value, same_value_only: bool) -> Vec<&Value> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let Some(rank) = APPLICATORS.iter().position(|it| it.name == keyword) else { continue };
        match (APPLICATORS[rank].holds, value) {
            _ if same_value_only && !APPLICATORS[rank].is_for_same_value => {}
            (Holds::Named, Value::Object(named)) => found.extend(named.values().map(|it| (rank, it))),
            (_, Value::Array(listed)) => found.extend(listed.iter().map(|it| (rank, it))),
            _ => found.push((rank, value)),
        }
    }
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().map(|(_, subschema)| subschema).collect()
}
