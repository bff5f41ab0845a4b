//! What a tool says of itself: its description, schemas and hints.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::model::{Error, Result};
use crate::schema::{Schema, SchemaExt, Unreadable};

/// What a plugin says of one of its context providers, beyond its name and description.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct ProviderDescriptor {
    pub global: bool,
    pub uri: Option<String>,
    pub media_type: Option<String>,
    pub binary: bool,
}

/// What a schema that names no draft is tried as, if it is not valid in the newest.
const OLDER_DRAFTS: [&str; 2] =
    ["http://json-schema.org/draft-07/schema#", "http://json-schema.org/draft-04/schema#"];

/// What a tool says of its effects. These are claims, and nothing enforces them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Hints {
    /// It changes nothing.
    pub read_only: bool,
    /// It may delete or overwrite something.
    pub destructive: bool,
    /// Repeating a call changes nothing more.
    pub idempotent: bool,
    /// It may deal with things outside a closed domain, as a web search does. This is the default.
    pub open_world: bool,
    /// Its result may come with an image or a sound. MCP clients are then given no result schema, so that
    /// such a result can do without the structured content that makes some of them drop the image.
    pub attaches: bool,
}

impl Default for Hints {
    fn default() -> Self {
        Self { read_only: false, destructive: false, idempotent: false, open_world: true, attaches: false }
    }
}

/// An operation as a model sees it, with its schemas compiled. Scopes share it.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) title: Option<String>,
    pub(crate) description: String,
    pub(crate) parameters: Arc<Schema>,
    pub(crate) result: Option<Arc<Schema>>,
    pub(crate) hints: Hints,
    pub(crate) is_exclusive: bool,
    pub(crate) provider: Option<ProviderDescriptor>,
}

impl Definition {
    /// A context provider is called as a tool is, but never listed as one. It takes any object.
    pub fn of_provider(description: String, traits: ProviderDescriptor) -> Result<Self> {
        let hints = Hints { read_only: true, ..Hints::default() };
        Ok(Self { provider: Some(traits), ..Self::new(description, json!({"type": "object"}), None, hints)? })
    }

    /// Compiles the schemas. That of the parameters must describe an object, as model APIs demand.
    pub fn new(description: String, parameters: Value, result: Option<Value>, hints: Hints) -> Result<Self> {
        let refused = |which, why| Error::invalid(format!("its {which} schema {why}"));
        if parameters["type"] != "object" {
            let why = r#"must have "type": "object" at its root"#;
            return Err(refused("parameter", why.to_owned()));
        }
        let parameters = Schema::compile(parameters).map_err(|why| refused("parameter", why))?;
        let result = result.map(Schema::compile).transpose().map_err(|why| refused("result", why))?;
        Ok(Self {
            title: None,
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
            title: self.title.clone(),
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

    /// For a tool of an upstream MCP server, which checks its own values. So a pattern that cannot be read is
    /// not checked here, nor is a result against a schema that cannot be compiled.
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
        Ok(Self {
            title,
            parameters,
            result,
            ..Self::new(description, json!({"type": "object"}), None, hints)?
        })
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

/// Also takes what Go and OpenAPI's generators write: `"required": null`, `nullable`, and older drafts' keywords.
fn compile_upstream(mut schema: Value) -> Result<Arc<Schema>, String> {
    mend_dialect(&mut schema);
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

fn mend_dialect(schema: &mut Value) {
    let members = match schema {
        Value::Object(members) => members,
        Value::Array(items) => return items.iter_mut().for_each(mend_dialect),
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
            mend_dialect(member);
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
