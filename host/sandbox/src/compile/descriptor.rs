//! Parses the JSON in which a plugin describes what it offers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcell_catalog::Hints;
use toolcell_catalog::internal::text::{clip, duration, size};
use toolcell_catalog::internal::{Definition, ProviderDescriptor, check_name};

pub(crate) const MAX_SIZE: u64 = 1 << 20;
pub(crate) const MAX_OPERATIONS: usize = 1000;
const MAX_PROVIDERS: usize = 32;
/// The most memory for one plugin's compiled schemas. Compiled patterns are far larger than their text.
const MAX_FOOTPRINT: usize = 128 << 20;
/// The time for compiling all of a plugin's schemas. Each is bounded by itself, but there may be two thousand.
pub(crate) const MAX_TIME: Duration = Duration::from_secs(20);

pub(crate) type Operations = BTreeMap<String, Arc<Definition>>;

#[derive(Deserialize)]
struct Descriptor {
    operations: Vec<Operation>,
    #[serde(default)]
    requests: Value,
}

/// What a plugin asks to be granted, in its own words.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
#[expect(missing_docs, reason = "each is named as in a sidecar")]
pub struct Requests {
    pub hosts: Vec<String>,
    pub dirs: Vec<String>,
    pub databases: Vec<String>,
    pub env: Vec<String>,
    pub calls: Vec<String>,
    pub secrets: Vec<String>,
    pub keyvalue: bool,
}

#[derive(Deserialize)]
struct Providers {
    providers: Vec<Provider>,
}

#[derive(Deserialize)]
struct Provider {
    name: String,
    description: Option<String>,
    #[serde(flatten)]
    traits: ProviderDescriptor,
}

#[derive(Deserialize)]
struct Operation {
    name: String,
    description: Option<String>,
    parameters: Value,
    result: Option<Value>,
    #[serde(default)]
    exclusive: bool,
    #[serde(flatten)]
    hints: Hints,
}

/// Parses a plugin's operations and requests. One invalid operation fails them all, so that the last good version of
/// the plugin stays in use as a whole.
pub(crate) fn parse(text: &str) -> Result<(Operations, Requests), String> {
    let Descriptor { operations: listed, requests } = read(text)?;
    if listed.len() > MAX_OPERATIONS {
        return Err(format!("it has {} operations, and the limit is {MAX_OPERATIONS}", listed.len()));
    }
    let (mut operations, mut footprint) = (Operations::new(), 0);
    let began = Instant::now();
    for Operation { name, description, parameters, result, exclusive, hints } in listed {
        check_name(&name).map_err(|error| format!("an operation was refused: {error}"))?;
        let definition = Definition::new(description.unwrap_or_default(), parameters, result, hints)
            .map_err(|error| format!("operation '{name}' was refused: {error}"))?
            .exclusive(exclusive);
        footprint += definition.footprint();
        if footprint > MAX_FOOTPRINT {
            let most = size(MAX_FOOTPRINT as u64);
            return Err(format!(
                "its schemas have too many patterns in all, and would take more than {most}"
            ));
        }
        if began.elapsed() > MAX_TIME {
            return Err(format!("its schemas did not compile within {}", duration(MAX_TIME)));
        }
        if operations.insert(name.clone(), Arc::new(definition)).is_some() {
            return Err(format!("two of its operations clash, since both are named '{name}'"));
        }
    }
    // Asking grants nothing, so a request of an unknown shape is no reason to refuse the plugin.
    Ok((operations, Requests::deserialize(requests).unwrap_or_default()))
}

pub(crate) fn parse_providers(text: &str) -> Result<Operations, String> {
    let Providers { providers: listed } = read(text)?;
    if listed.len() > MAX_PROVIDERS {
        return Err(format!("it has {} providers, and the limit is {MAX_PROVIDERS}", listed.len()));
    }
    let mut providers = Operations::new();
    for Provider { name, description, traits } in listed {
        let definition =
            check_name(&name).and_then(|()| Definition::of_provider(description.unwrap_or_default(), traits));
        let definition = definition.map_err(|error| format!("a provider was refused: {error}"))?;
        if providers.insert(name.clone(), Arc::new(definition)).is_some() {
            return Err(format!("two of its providers clash, since both are named '{name}'"));
        }
    }
    Ok(providers)
}

/// Deserializes a description of any shape, within the limit on its size.
pub(crate) fn read<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    if text.len() as u64 > MAX_SIZE {
        return Err(format!("its description is larger than the limit of {}", size(MAX_SIZE)));
    }
    serde_json::from_str(text).map_err(|error| {
        format!("its description is not JSON of the expected shape: {}", clip(&error.to_string(), 300))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn too_many_providers_are_refused() {
        let of = |count| {
            let providers = Value::from_iter((0..count).map(|n| json!({"name": format!("p{n}")})));
            parse_providers(&json!({"providers": providers}).to_string()).map(|it| it.len())
        };
        assert_eq!((of(32), of(33)), (Ok(32), Err("it has 33 providers, and the limit is 32".to_owned())));
    }
}
