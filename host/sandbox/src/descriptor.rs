//! Reads what a plugin says that it offers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;
use toolcell_catalog::text::{clip, duration, size};
use toolcell_catalog::{Definition, Hints, check_name};

pub(crate) const MAX_SIZE: u64 = 1 << 20;
const MAX_OPERATIONS: usize = 1000;
/// Compiled patterns are far larger than their text.
const MAX_FOOTPRINT: usize = 128 << 20;
/// Each schema is bounded by itself, but a plugin may have two thousand.
const MAX_TIME: Duration = Duration::from_secs(20);

pub(crate) type Operations = BTreeMap<String, Arc<Definition>>;

#[derive(Deserialize)]
struct Descriptor {
    operations: Vec<Operation>,
}

#[derive(Deserialize)]
struct Operation {
    name: String,
    description: Option<String>,
    parameters: Value,
    result: Option<Value>,
    #[serde(flatten)]
    hints: Hints,
}

/// One bad operation refuses the plugin, so that a last good version stays whole.
pub(crate) fn parse(text: &str) -> Result<Operations, String> {
    if text.len() as u64 > MAX_SIZE {
        return Err(format!("its description is larger than the limit of {}", size(MAX_SIZE)));
    }
    let Descriptor { operations: listed } = serde_json::from_str(text).map_err(|error| {
        format!("its description is not JSON of the expected shape: {}", clip(&error.to_string(), 300))
    })?;
    if listed.len() > MAX_OPERATIONS {
        return Err(format!("it has {} operations, and the limit is {MAX_OPERATIONS}", listed.len()));
    }
    let (mut operations, mut footprint, began) = (Operations::new(), 0, Instant::now());
    for Operation { name, description, parameters, result, hints } in listed {
        check_name(&name).map_err(|error| format!("an operation was refused: {error}"))?;
        let definition = Definition::new(description.unwrap_or_default(), parameters, result, hints)
            .map_err(|error| format!("operation '{name}' was refused: {error}"))?;
        footprint += definition.footprint();
        if footprint > MAX_FOOTPRINT {
            return Err("its schemas have too many patterns in all".to_owned());
        }
        if began.elapsed() > MAX_TIME {
            return Err(format!("its schemas did not compile within {}", duration(MAX_TIME)));
        }
        if operations.insert(name.clone(), Arc::new(definition)).is_some() {
            return Err(format!("two of its operations clash, since both are named '{name}'"));
        }
    }
    Ok(operations)
}
