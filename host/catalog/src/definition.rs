//! What a tool says of itself: its description, schemas and hints.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Error, ProviderTraits, Result, Schema};

/// What a tool says of its effects. These are claims, and nothing enforces them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Hints {
    /// It changes nothing.
    pub read_only: bool,
    /// It may delete or overwrite something.
    pub destructive: bool,
    /// Repeating a call changes nothing more.
    pub idempotent: bool,
}

/// An operation as a model sees it, with its schemas compiled. Scopes share it.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) description: String,
    pub(crate) parameters: Arc<Schema>,
    pub(crate) result: Option<Arc<Schema>>,
    pub(crate) hints: Hints,
    pub(crate) is_exclusive: bool,
    pub(crate) provider: Option<ProviderTraits>,
}

impl Definition {
    /// A context provider is called as a tool is, but never listed as one. It takes any object.
    pub fn of_provider(description: String, traits: ProviderTraits) -> Result<Self> {
        let hints = Hints { read_only: true, ..Hints::default() };
        Ok(Self { provider: Some(traits), ..Self::new(description, json!({"type": "object"}), None, hints)? })
    }

    /// Compiles the schemas. That of the parameters must be a plain object, as model APIs demand.
    pub fn new(description: String, parameters: Value, result: Option<Value>, hints: Hints) -> Result<Self> {
        let refused = |which, why| Error::invalid(format!("its {which} schema {why}"));
        let combined = ["oneOf", "anyOf", "allOf"].iter().any(|key| parameters.get(key).is_some());
        if parameters["type"] != "object" || combined {
            let why = r#"must have "type": "object" at its root, and no oneOf, anyOf or allOf there"#;
            return Err(refused("parameter", why.to_owned()));
        }
        let parameters = Schema::compile(parameters).map_err(|why| refused("parameter", why))?;
        let result = result.map(Schema::compile).transpose().map_err(|why| refused("result", why))?;
        Ok(Self {
            description,
            parameters: parameters.into(),
            result: result.map(Arc::new),
            is_exclusive: false,
            hints,
            provider: None,
        })
    }

    /// The same schemas, with more words and other hints.
    pub fn amended(&self, words: &str, hints: Hints) -> Self {
        let description = format!("{}\n\n{words}", self.description);
        Self {
            description,
            parameters: self.parameters.clone(),
            result: self.result.clone(),
            is_exclusive: self.is_exclusive,
            hints,
            provider: None,
        }
    }

    /// Sets whether the operation runs alone among its plugin's calls in a scope.
    pub fn exclusive(self, is_exclusive: bool) -> Self {
        Self { is_exclusive, ..self }
    }

    /// The same, in an operator's words.
    pub fn described(&self, words: &str) -> Self {
        Self {
            description: words.to_owned(),
            provider: self.provider.clone(),
            ..self.amended("", self.hints)
        }
    }

    /// Whether it describes a context provider.
    pub fn is_provider(&self) -> bool {
        self.provider.is_some()
    }

    /// An upper estimate of the bytes that this takes in memory.
    pub fn footprint(&self) -> usize {
        self.description.len()
            + self.parameters.footprint()
            + self.result.as_deref().map_or(0, Schema::footprint)
    }
}
