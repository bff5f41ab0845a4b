//! Reads an OpenAPI document, of version 2.0, 3.0 or 3.1, as a list of tools.
//!
//! Each [`Operation`] has a JSON Schema for its arguments, and a description of its request for the plugin `openapi`,
//! which makes the request in the sandbox. Nothing is fetched.
//!
//! ```
//! let document = toolcell_openapi::read(br#"
//! openapi: 3.1.0
//! servers: [{url: "https://pets.example/v1"}]
//! paths:
//!   /pets/{id}:
//!     get:
//!       operationId: pets/get
//!       parameters: [{name: id, in: path, schema: {type: integer}}]
//! "#).unwrap();
//! assert_eq!(document.servers, ["https://pets.example/v1"]);
//! assert_eq!(document.operations[0].name, "pets_get");
//! assert_eq!(document.operations[0].parameters["properties"]["id"]["type"], "integer");
//! ```

mod body;
mod names;
mod operation;
mod parameters;
mod paths;
mod schema;
mod security;
mod servers;
mod source;
#[cfg(test)]
mod tests;
mod text;
mod tree;
mod yaml;

use crate::source::Source;
use crate::tree::{Node, ValueBudget};
pub use crate::yaml::to_json as yaml_to_json;

/// The most bytes that a document may have.
pub const MAX_SIZE: usize = 64 << 20;

/// What a document offers.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// The operations that can be offered, in the document's order.
    pub operations: Vec<Operation>,
    /// The operations that cannot.
    pub skipped: Vec<Skipped>,
    /// The base URLs that the operations use, with variables at their defaults. A relative one is as it was written.
    pub servers: Vec<String>,
    /// The security schemes that a secret can serve. Those that the whole API asks for come first.
    pub credentials: Vec<Credential>,
}

/// One method of one path, as a tool.
#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    /// The tool's name, which is unique in the document.
    pub name: String,
    /// The `operationId` as it was written.
    pub id: Option<String>,
    /// The operation's tags.
    pub tags: Vec<String>,
    /// The HTTP method, in capitals.
    pub method: String,
    /// The operation's summary.
    pub summary: Option<String>,
    /// The summary, and then the start of the document's description.
    pub description: String,
    /// Whether the method changes nothing.
    pub read_only: bool,
    /// Whether the method is `DELETE`.
    pub destructive: bool,
    /// Whether repeating the method changes nothing more.
    pub idempotent: bool,
    /// The schema of the arguments: a self-contained JSON Schema 2020-12 of an object.
    pub parameters: serde_json::Value,
    /// JSON that tells the plugin `openapi` how to make the request from the arguments.
    pub request: String,
}

/// An operation that cannot be offered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// The name that the tool would have had, or the path if none of its operations can be read.
    pub operation: String,
    /// The cause and the fix.
    pub why: String,
}

/// A security scheme, as the secret that serves it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credential {
    /// The scheme's name, in letters, digits, `_` and `-`.
    pub name: String,
    /// A sidecar's `as`: `bearer`, `basic`, `header:NAME` or `query:NAME`.
    pub scheme: String,
}

/// Reads a document in JSON or YAML, and in UTF-8 or UTF-16. The error names the cause, the place and the fix.
pub fn read(bytes: &[u8]) -> Result<Document, String> {
    if bytes.len() > MAX_SIZE {
        let limit = MAX_SIZE >> 20;
        return Err(format!("the document is larger than the limit of {limit} MiB; split it into several"));
    }
    let mut text = text::decode(bytes)?;
    if !text::is_json(&text) {
        text = yaml::to_json(&text)?.into();
    }
    let budget = ValueBudget::default();
    let root = Node::parse(&text, &budget)?;
    let document = Source::new(&root).and_then(|source| paths::read(&source));
    budget.check().and(document)
}
