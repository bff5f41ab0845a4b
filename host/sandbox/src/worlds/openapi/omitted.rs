//! `[config] omit`, which takes arguments out of a document's tools. Slack's document, for one, requires a `token` in most
//! operations, though a secret does that work.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use toolcell_catalog::internal::Definition;
use toolcell_catalog::{Error, ErrorKind, PluginSettings, Result};

use crate::compile::descriptor::Operations;

pub(super) const KEY: &str = "omit";
/// How many lists are kept with their operations. Most documents have one list, whatever their tenants.
const KEPT: usize = 4;
const TOKENS: [&str; 4] = ["token", "body.token", "access_token", "body.access_token"];

/// The operations for the lists that were last asked for, since their schemas must be compiled again.
#[derive(Default)]
pub(super) struct Omissions(Mutex<Vec<(Vec<String>, Arc<Operations>)>>);

impl Omissions {
    /// Returns the operations without the arguments that the settings omit, if they omit any.
    pub fn apply(&self, all: &Operations, settings: &PluginSettings) -> Result<Option<Arc<Operations>>> {
        let Some(names) = settings.config.get(KEY) else { return Ok(None) };
        let wrong = r#"`omit` under [config] must be a list of arguments, such as ["token", "body.token"]."#;
        let names =
            Vec::<String>::deserialize(names).map_err(|_| Error::new(ErrorKind::InvalidArguments, wrong))?;
        let mut kept = self.0.lock();
        if let Some((_, operations)) = kept.iter().find(|(known, _)| *known == names) {
            return Ok(Some(operations.clone()));
        }
        let mut operations = all.clone();
        for definition in operations.values_mut() {
            *definition = without(definition, &names)?;
        }
        let operations = Arc::new(operations);
        kept.truncate(KEPT - 1);
        kept.insert(0, (names, operations.clone()));
        Ok(Some(operations))
    }
}

/// Returns the usual names of a token that some of the operations require.
pub(super) fn required_tokens(operations: &Operations) -> Vec<String> {
    let is_required = |definition: &Arc<Definition>, name: &str| {
        let (pointer, name) = locate(name);
        let required = definition.parameters().pointer(pointer).and_then(|it| it["required"].as_array());
        required.is_some_and(|all| all.iter().any(|it| it == name))
    };
    let found = TOKENS.into_iter().filter(|name| operations.values().any(|it| is_required(it, name)));
    found.map(str::to_owned).collect()
}

/// Returns the pointer to the schema that has an argument, and the argument's name there.
fn locate(name: &str) -> (&'static str, &str) {
    name.strip_prefix("body.").map_or(("", name), |field| ("/properties/body", field))
}

/// Whether an operation has an argument, which may be a field of its body.
pub(super) fn has(definition: &Definition, argument: &str) -> bool {
    let (pointer, name) = locate(argument);
    definition.parameters().pointer(pointer).is_some_and(|it| it["properties"].get(name).is_some())
}

fn without(definition: &Arc<Definition>, names: &[String]) -> Result<Arc<Definition>> {
    let found = Vec::from_iter(names.iter().filter(|it| has(definition, it)).map(|it| locate(it)));
    if found.is_empty() {
        return Ok(definition.clone());
    }
    let mut parameters = definition.parameters().clone();
    for (pointer, name) in found {
        let Some(schema) = parameters.pointer_mut(pointer) else { continue };
        schema["properties"].as_object_mut().map(|properties| properties.shift_remove(name));
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|it| it != name);
        }
    }
    definition.with_parameters(parameters).map(Arc::new)
}
