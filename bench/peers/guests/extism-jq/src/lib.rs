//! The code of the `jq` plugin, as a plugin for Extism.

#[path = "../../../../../plugins/tools/jq/src"]
mod jq {
    pub mod builtins;
    pub mod error;
    pub mod eval;
    pub mod filter;
    pub mod json;
    pub mod number;
    pub mod operators;
    pub mod path;
    pub mod syntax;
    pub mod value;
}

use extism_pdk::{Error, FnResult, plugin_fn};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

// The modules name each other from the crate's root.
use self::jq::*;

#[derive(Deserialize)]
struct Arguments {
    filter: String,
    input: Box<RawValue>,
}

#[derive(Serialize)]
struct Answer {
    results: Vec<Box<RawValue>>,
}

#[plugin_fn]
pub fn query(json: String) -> FnResult<String> {
    let Arguments { filter, input } = serde_json::from_str(&json)?;
    let results = filter::run(&filter, input.get()).map_err(|error| Error::msg(error.to_string()))?;
    Ok(serde_json::to_string(&Answer { results })?)
}
