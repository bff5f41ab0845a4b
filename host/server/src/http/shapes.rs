//! The parameters that routes share, and the JSON of their replies.
//!
//! A type here is both serialised and described in the OpenAPI document. JSON that is written elsewhere, mostly by
//! other crates, has its schema in `schemas.json`. An end-to-end test checks real replies against the document.

use std::borrow::Cow;
use std::collections::BTreeSet;

use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

/// Lets attributes refer to schemas of `schemas.json`, since utoipa names a schema by a type.
macro_rules! schema_names {
    ($($name:ident),*) => {$(
        #[derive(ToSchema)]
        pub(super) struct $name;
    )*};
}

schema_names!(
    Approval,
    Approvals,
    AuditEntry,
    ChatError,
    Error,
    KeyRecord,
    Keys,
    NewSecret,
    Report,
    ScopeUsage,
    Secret,
    Secrets,
    Tenant,
    TenantChange,
    Tenants,
    Tool,
    Usage
);

/// Adds the schemas that are stated as data to the OpenAPI document, in place of those that `schema_names!` left empty.
pub(super) fn add_schemas(description: &mut Value) {
    let own: Map<String, Value> =
        serde_json::from_str(include_str!("schemas.json")).expect("the schemas are JSON");
    for (name, schema) in own.into_iter().chain(toolcell_delivery::internal::shapes()) {
        description["components"]["schemas"][name] = schema;
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct ScopePath {
    /// The tenant.
    #[param(pattern = "^[A-Za-z0-9][A-Za-z0-9_.:@-]{0,127}$")]
    pub tenant: String,
    /// One of the tenant's environments.
    #[param(pattern = "^[A-Za-z0-9][A-Za-z0-9_.:@-]{0,127}$")]
    pub env: String,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub(super) struct ScopeHeaders<'a> {
    /// The tenant, for an admin or a caller without a key. Default: `default`.
    #[param(rename = "Toolcell-Tenant", value_type = Option<String>, nullable = false)]
    pub tenant: Option<Cow<'a, str>>,
    /// The environment, for an admin or a caller without a key. Default: `default`.
    #[param(rename = "Toolcell-Env", value_type = Option<String>, nullable = false)]
    pub env: Option<Cow<'a, str>>,
}

impl<'a> ScopeHeaders<'a> {
    pub fn of(headers: &'a HeaderMap) -> Self {
        let header = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        Self { tenant: header("toolcell-tenant"), env: header("toolcell-env") }
    }
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "it only describes a header, which `Caller` reads")]
pub(super) struct UserHeader {
    /// The end user that the request is for, with a key that has none of its own.
    #[param(rename = "Toolcell-User", nullable = false)]
    user: Option<String>,
}

/// One page of a list.
#[derive(Serialize)]
pub(super) struct Page<T, Cursor> {
    items: Vec<T>,
    next: Option<Cursor>,
}

impl<T, Cursor> Page<T, Cursor> {
    /// Makes a page, which has a `next` if it is full.
    pub fn new(items: Vec<T>, limit: u16, cursor: impl FnOnce(&T) -> Cursor) -> Self {
        Self { next: items.last().filter(|_| items.len() == usize::from(limit)).map(cursor), items }
    }
}

/// The number of items that a page gets.
pub(super) fn page_size(limit: Option<u16>) -> u16 {
    limit.unwrap_or(100).clamp(1, 1000)
}

#[derive(Serialize, ToSchema)]
pub(super) struct BusiestScopes {
    #[schema(value_type = Vec<ScopeUsage>)]
    pub scopes: Vec<toolcell_store::internal::ScopeUsage>,
}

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
    /// Whether the provider's text belongs in every prompt. Other providers are read on request.
    pub global: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Error>)]
    pub error: Option<Value>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Key {
    /// The key's id, which is null until a first key is made.
    pub id: Option<String>,
    pub name: String,
    /// `call`, `manage`, `metrics` or `admin`.
    pub role: &'static str,
    pub tenant: Option<String>,
    pub env: Option<String>,
    /// The end user that the key or token is for.
    pub user: Option<String>,
    /// The tools that the key is narrowed to.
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
    /// The last ten versions, the newest first.
    pub versions: Vec<Version>,
    /// The settings, as TOML.
    pub settings: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Version {
    pub digest: String,
    pub size: u64,
    pub stored_at: String,
    /// The id of the key that stored the version.
    pub stored_by: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Plugins {
    pub plugins: Vec<Plugin>,
    /// The problems that belong to no single plugin.
    pub problems: Vec<Problem>,
}

#[derive(Default, Serialize, ToSchema)]
pub(super) struct Plugin {
    pub name: String,
    /// `component`, `detector`, `connector`, `upstream` or `native`. Null if the plugin did not load.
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
    /// What the plugin asks for: `hosts`, `dirs`, `databases`, `env`, `calls`, `secrets` and `keyvalue`. Null if its
    /// world cannot ask.
    #[schema(value_type = Option<Object>)]
    pub requested: Value,
    /// What the plugin is granted: the members of `requested`, `writable_dirs`, `writable_databases`, and as `missing`
    /// what it asks for and lacks.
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
