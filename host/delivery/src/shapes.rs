//! The JSON Schemas of the resources. They check what comes in, and describe the routes.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Map, Value};
use toolcell::Schema;
use toolcell_catalog::internal::SchemaExt;
use toolcell_catalog::internal::text::size;

use crate::conform::conform;
use crate::errors::FieldErrors;

const MAX_SIZE: usize = 128 << 10;
const MAX_PART: usize = 8 << 10;
/// The deepest nesting of a record. It is far less than a parser takes, since a record is stored and sent inside other
/// JSON.
const MAX_DEPTH: usize = 64;

static SCHEMAS: LazyLock<HashMap<String, Schema>> = LazyLock::new(|| {
    let compile = |(name, shape)| (name, Schema::compile(shape).expect("the shapes are schemas"));
    shapes().into_iter().map(compile).collect()
});

/// The JSON Schema of each resource, by name.
pub fn shapes() -> Map<String, Value> {
    serde_json::from_str(include_str!("shapes.json")).expect("the shapes are JSON")
}

/// Checks `given` against the JSON Schema named `shape`. Returns it with keys and enum values spelt as in the schema,
/// with defaults filled in, and without null and read-only members.
pub(crate) fn read(shape: &str, mut given: Value, errors: &mut FieldErrors) -> Value {
    let problem = match &given {
        Value::Object(_) if !fits_depth(&given, MAX_DEPTH) => {
            format!("it is nested more than {MAX_DEPTH} levels deep")
        }
        Value::Object(_) if given.to_string().len() > MAX_SIZE => {
            format!("it is larger than the limit of {}", size(MAX_SIZE as u64))
        }
        Value::Object(_) => {
            conform(&SCHEMAS[shape], &mut given, "", errors);
            return given;
        }
        _ => "it must be an object".to_owned(),
    };
    errors.add("", problem);
    Map::new().into()
}

/// Checks that `word` is one of a key's enum values. Any word passes if the key has no enum.
pub(crate) fn check_choice(shape: &str, key: &str, word: &str) -> Result<(), String> {
    let choices = &SCHEMAS[shape].as_json()["properties"][key]["enum"];
    let is_known = choices.as_array().is_none_or(|all| all.contains(&word.to_ascii_lowercase().into()));
    is_known.then_some(()).ok_or_else(|| format!("it must be one of {choices}"))
}

/// Limits the size and depth of a value that goes into a message's row, since there may be millions of rows.
pub(crate) fn check_small(value: &Value) -> Result<(), String> {
    let is_small = fits_depth(value, MAX_DEPTH / 2) && value.to_string().len() <= MAX_PART;
    is_small
        .then_some(())
        .ok_or_else(|| format!("it is larger than {}, or nested too deep", size(MAX_PART as u64)))
}

fn fits_depth(value: &Value, depth: usize) -> bool {
    let fits = |inner| depth > 0 && fits_depth(inner, depth - 1);
    match value {
        Value::Array(elements) => elements.iter().all(fits),
        Value::Object(members) => members.values().all(fits),
        _ => true,
    }
}

/// Compiles a schema on a blocking thread, since its patterns can take a while.
pub(crate) async fn compile(schema: &Value) -> Result<Schema, String> {
    let schema = schema.clone();
    let compiled =
        tokio::task::spawn_blocking(|| Schema::compile(schema)).await.map_err(|it| it.to_string())?;
    compiled.map_err(|why| format!("the schema {why}"))
}
