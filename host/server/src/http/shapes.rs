//! The JSON of the routes, for their description. A test holds real responses against it.

mod described;

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

pub(super) use self::described::{
    AuditEntry, BusiestScopes, ChatError, Error, Report, ScopeHeaders, ScopePath, Tool, Usage,
};

#[derive(Serialize, ToSchema)]
pub(super) struct Context {
    /// The texts of the global providers that answered, joined for a prompt.
    pub text: String,
    pub providers: Vec<Provider>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Provider {
    pub name: String,
    pub plugin: String,
    pub description: String,
    /// Whether it belongs in every prompt. The others are read on request.
    pub global: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Error>)]
    pub error: Option<Value>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Key {
    /// Null until a first key is made.
    pub id: Option<String>,
    pub name: String,
    /// `call`, `manage` or `admin`.
    pub role: &'static str,
    pub tenant: Option<String>,
    pub env: Option<String>,
    /// What it is narrowed to.
    pub tools: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct StoredPlugins {
    pub items: Vec<StoredPlugin>,
    pub next: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct StoredPlugin {
    pub name: String,
    pub tenant: Option<String>,
    pub env: Option<String>,
    /// The SHA-256 of the current version. Null where a level has settings alone.
    pub digest: Option<String>,
    /// The last ten, the newest first.
    pub versions: Vec<Version>,
    /// TOML.
    pub settings: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Version {
    pub digest: String,
    pub size: u64,
    pub stored_at: String,
    /// The key's id.
    pub stored_by: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Plugins {
    pub plugins: Vec<Plugin>,
    /// Those that are about no one plugin.
    pub problems: Vec<Problem>,
}

#[derive(Default, Serialize, ToSchema)]
pub(super) struct Plugin {
    pub name: String,
    /// `component`, `detector`, `connector`, `upstream` or `native`. Null if it did not load.
    pub kind: Option<&'static str>,
    #[schema(value_type = Option<String>)]
    pub origin: Value,
    pub digest: Option<String>,
    pub tools: Vec<String>,
    pub providers: Vec<String>,
    /// `ok`, `warning`, `error` or `compiling`.
    pub health: &'static str,
    pub problems: Vec<Problem>,
    #[schema(value_type = Option<String>)]
    pub isolation: Value,
    /// `fuel`, `timeout_ms`, `memory` and `output`, before the server's ceilings.
    #[schema(value_type = Option<Object>)]
    pub limits: Value,
    /// `hosts`, `dirs`, `env`, `calls`, `secrets` and `keyvalue`. Null if its world cannot ask.
    #[schema(value_type = Option<Object>)]
    pub requested: Value,
    /// The same, with `writable_dirs`, and as `missing` what it asks for and lacks.
    #[schema(value_type = Option<Object>)]
    pub granted: Value,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Problem {
    /// `error` or `warning`.
    pub level: &'static str,
    pub message: String,
}

#[derive(Default, Serialize, ToSchema)]
pub(super) struct Guard {
    pub formats: BTreeSet<String>,
    pub detectors: BTreeSet<String>,
}
