//! What a tool declares: its description, schemas and hints.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::model::{Error, Result};
use crate::schema::{Schema, SchemaExt, Unreadable};

/// What a plugin declares about one of its context providers, beyond its name and description.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct ProviderDescriptor {
    /// Whether the provider's text belongs in every prompt.
    pub global: bool,
    /// The URI template that the provider asks to have as an MCP resource.
    pub uri: Option<String>,
    /// The media type of the provider's content, such as `text/markdown`.
    pub media_type: Option<String>,
    /// Whether the provider's text is bytes in base64.
    pub binary: bool,
}

/// The drafts to try for a schema that names none and is invalid under the newest.
const OLDER_DRAFTS: [&str; 2] =
    ["http://json-schema.org/draft-07/schema#", "http://json-schema.org/draft-04/schema#"];

/// What a tool declares about its effects. A component is held to `read_only` where that spares it approval, and
/// nothing enforces the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Hints {
    /// The tool changes nothing.
    pub read_only: bool,
    /// The tool may delete or overwrite something.
    pub destructive: bool,
    /// Repeating a call changes nothing more.
    pub idempotent: bool,
    /// The tool may deal with things outside a closed domain, as a web search does. Default: true.
    pub open_world: bool,
    /// The result may come with an image or a sound. MCP clients are then given no result schema, so that
    /// such a result can do without the structured content that makes some of them drop the image.
    pub attaches: bool,
}

impl Default for Hints {
    fn default() -> Self {
        Self { read_only: false, destructive: false, idempotent: false, open_world: true, attaches: false }
    }
}

/// An operation as a model sees it, with its schemas compiled. Scopes share one definition.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) title: Option<String>,
    pub(crate) description: String,
    pub(crate) parameters: Arc<Schema>,
    pub(crate) result: Option<Arc<Schema>>,
    pub(crate) hints: Hints,
    pub(crate) is_exclusive: bool,
    pub(crate) needs_approval: bool,
    pub(crate) asks_before_writes: bool,
    pub(crate) is_vouched: bool,
    pub(crate) provider: Option<ProviderDescriptor>,
}

impl Definition {
    /// Defines a context provider, which is called like a tool but never listed as one. A provider takes any object.
    pub fn of_provider(description: String, descriptor: ProviderDescriptor) -> Result<Self> {
        let hints = Hints { read_only: true, ..Hints::default() };
        Ok(Self {
            provider: Some(descriptor),
            ..Self::new(description, json!({"type": "object"}), None, hints)?
        })
    }

    /// Compiles the schemas. The parameter schema must describe an object, as model APIs demand.
    pub fn new(description: String, parameters: Value, result: Option<Value>, hints: Hints) -> Result<Self> {
        let refused = |which, why| Error::invalid(format!("its {which} schema {why}"));
        if parameters["type"] != "object" {
            let why = r#"must have "type": "object" at its root"#;
            return Err(refused("parameter", why.to_owned()));
        }
        let parameters = Schema::compile(parameters).map_err(|why| refused("parameter", why))?;
        let result = result.map(Schema::compile).transpose().map_err(|why| refused("result", why))?;
        Ok(Self::of_schemas(description, parameters.into(), result.map(Arc::new), hints))
    }

    fn of_schemas(
        description: String,
        parameters: Arc<Schema>,
        result: Option<Arc<Schema>>,
        hints: Hints,
    ) -> Self {
        Self {
            title: None,
            description,
            parameters,
            result,
            is_exclusive: false,
            needs_approval: false,
            asks_before_writes: false,
            is_vouched: false,
            hints,
            provider: None,
        }
    }

    /// Returns a tool's definition with the paragraph `words` appended to its description, and with other hints.
    pub fn amended(&self, words: &str, hints: Hints) -> Self {
        Self {
            description: format!("{}\n\n{words}", self.description),
            hints,
            provider: None,
            ..self.clone()
        }
    }

    /// Sets whether the operation runs alone among its plugin's calls in a scope.
    pub fn exclusive(self, is_exclusive: bool) -> Self {
        Self { is_exclusive, ..self }
    }

    /// Sets whether a person must approve each call.
    pub fn with_approval(self, needs_approval: bool) -> Self {
        Self { needs_approval, ..self }
    }

    /// Returns the definition of a read-only operation that needs approval if it tries to write after all.
    pub fn asking_before_writes(self) -> Self {
        Self { asks_before_writes: true, ..self }
    }

    /// Returns the definition of an operation for which the operator or the host vouches that it changes nothing.
    pub fn vouched_read_only(self) -> Self {
        Self { hints: Hints { read_only: true, destructive: false, ..self.hints }, is_vouched: true, ..self }
    }

    /// What the operation declares about its effects.
    pub fn hints(&self) -> Hints {
        self.hints
    }

    /// Returns the definition with its description replaced by `words`.
    pub fn described(&self, words: &str) -> Self {
        Self { description: words.to_owned(), ..self.clone() }
    }

    /// Defines a tool of an upstream MCP server. The server checks its own values, so an unsupported pattern is
    /// skipped here, and so is a result schema that does not compile.
    pub fn of_upstream(
        title: Option<String>,
        description: String,
        mut parameters: Map<String, Value>,
        result: Option<Value>,
        hints: Hints,
    ) -> Result<Self> {
        // Arguments are always an object, so a schema with a root `anyOf` or `$ref` need not say so.
        parameters.insert("type".to_owned(), "object".into());
        let parameters = compile_upstream(parameters.into())
            .map_err(|why| Error::invalid(format!("its parameter schema {why}")))?;
        let result = result.and_then(|schema| compile_upstream(schema).ok());
        Ok(Self { title, ..Self::of_schemas(description, parameters, result, hints) })
    }

    /// The schema of the arguments, as it was declared.
    pub fn parameters(&self) -> &Value {
        self.parameters.as_json()
    }

    /// Returns the definition with another schema of its arguments, which is read as an upstream server's is.
    pub fn with_parameters(&self, parameters: Value) -> Result<Self> {
        let refused = |why| Error::invalid(format!("its parameter schema {why}"));
        Ok(Self { parameters: compile_upstream(parameters).map_err(refused)?, ..self.clone() })
    }

    /// Whether this defines a context provider.
    pub fn is_provider(&self) -> bool {
        self.provider.is_some()
    }

    /// An upper estimate of the bytes that the definition takes in memory.
    pub fn footprint(&self) -> usize {
        self.description.len()
            + self.parameters.footprint()
            + self.result.as_deref().map_or(0, Schema::footprint)
    }
}

/// Compiles a schema, also accepting what Go and OpenAPI generators write: `"required": null`, `nullable`, and the
/// keywords of older drafts.
fn compile_upstream(mut schema: Value) -> Result<Arc<Schema>, String> {
    normalize_dialect(&mut schema);
    let compile = |schema: Value| Schema::compile_with(schema, Unreadable::Skip).map(Arc::new);
    compile(schema.clone()).or_else(|why| {
        let as_draft = |draft: &str| {
            let mut keywords = schema.as_object().filter(|it| !it.contains_key("$schema"))?.clone();
            keywords.insert("$schema".to_owned(), draft.into());
            compile(keywords.into()).ok()
        };
        OLDER_DRAFTS.into_iter().find_map(as_draft).ok_or(why)
    })
}

fn normalize_dialect(schema: &mut Value) {
    let members = match schema {
        Value::Object(members) => members,
        Value::Array(items) => return items.iter_mut().for_each(normalize_dialect),
        _ => return,
    };
    members.retain(|key, value| !(value.is_null() && matches!(key.as_str(), "properties" | "required")));
    if members.get("nullable") == Some(&Value::Bool(true))
        && let Some(only) = members.get_mut("type").filter(|it| it.as_str().is_some_and(|it| it != "null"))
    {
        *only = Value::Array(vec![only.take(), "null".into()]);
        members.shift_remove("nullable");
    }
    for (key, member) in members {
        if !matches!(key.as_str(), "const" | "enum" | "default" | "examples") {
            normalize_dialect(member);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{Effort, check};

    #[test]
    fn an_upstreams_dialect_is_read_as_it_was_meant() {
        for (property, valid, invalid) in [
            (json!({"type": "string", "nullable": true}), "null", "1"),
            (json!({"type": "array", "items": [{"type": "string"}]}), r#"["a"]"#, "[1]"),
            (json!({"type": "number", "minimum": 0, "exclusiveMinimum": true}), "1", "0"),
            (json!({"type": "object", "properties": null, "required": null}), "{}", "1"),
        ] {
            let schema = compile_upstream(json!({"properties": {"a": property}})).unwrap();
            let fits =
                |value: &str| check(Some(&*schema), &format!(r#"{{"a":{value}}}"#), Effort::Full).is_ok();
            assert!(fits(valid) && !fits(invalid), "{property}");
        }
    }
}
