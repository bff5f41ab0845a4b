//! What a binding can ask of a handle.

use std::fmt;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use serde_path_to_error::Segment;
use toolcell::{Catalog, Offer, Tool};

use crate::call::CallRequest;
use crate::stream::{GuardRequest, StreamRequest};

/// A mistake in the program, such as an unknown option. Unlike a call's error, it is not for a model to read.
#[derive(Debug)]
pub struct Misuse(pub(crate) String);

/// A request that may wait.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    /// Its arguments travel beside the request, as the program wrote them.
    Call(CallRequest),
    Catalog,
    /// Waits until a catalog is no longer its scope's current one.
    Replacement,
    Reload,
    Guard(GuardRequest),
    Stream(StreamRequest),
    Close,
}

/// A request that is answered at once.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Query {
    Scope(String, String),
    List(Listing),
    Narrowed(Vec<String>),
    Offering(Offer),
    NeedsApproval { name: String, arguments: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Listing {
    Tools,
    Diagnostics,
    Openai,
    OpenaiStrict,
    OpenaiResponses,
    Anthropic,
}

pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Misuse> {
    serde_json::from_str(json).or_else(|_| {
        // Keeping track of the path takes time, so only a request that is wrong is read this way.
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
            let name = error.path().iter().rev().find_map(|segment| match segment {
                Segment::Map { key } | Segment::Enum { variant: key } => Some(key.as_str()),
                _ => None,
            });
            // The place is in JSON that the program has never seen.
            let (why, place) =
                (error.inner().to_string(), format!(" at line 1 column {}", error.inner().column()));
            Misuse(format!("`{}` is wrong: {}", name.unwrap_or("an option"), why.trim_end_matches(&place)))
        })
    })
}

impl Listing {
    pub fn of(&self, catalog: &Catalog) -> Value {
        match self {
            Self::Tools => catalog.tools().iter().map(described).collect(),
            Self::Diagnostics => {
                let diagnostics = catalog.diagnostics().iter();
                diagnostics.map(|it| json!({"message": it.message, "is_error": it.is_error()})).collect()
            }
            Self::Openai => catalog.openai_tools(),
            Self::OpenaiStrict => catalog.openai_strict_tools(),
            Self::OpenaiResponses => catalog.openai_responses_tools(),
            Self::Anthropic => catalog.anthropic_tools(),
        }
    }
}

fn described(tool: &Tool) -> Value {
    let mut described = tool.to_json();
    described["needs_approval"] = tool.needs_approval().into();
    described
}

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
