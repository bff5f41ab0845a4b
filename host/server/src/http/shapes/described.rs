//! Parameters and JSON that other code reads or writes, declared here for the description alone.
#![expect(dead_code, reason = "these only describe, and are never built")]

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
pub(in crate::http) struct ScopePath {
    /// The tenant.
    #[param(pattern = "^[A-Za-z0-9][A-Za-z0-9_.:@-]{0,127}$")]
    tenant: String,
    /// One of its environments.
    #[param(pattern = "^[A-Za-z0-9][A-Za-z0-9_.:@-]{0,127}$")]
    env: String,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub(in crate::http) struct ScopeHeaders {
    /// For an admin or a caller without a key. Default: `default`.
    #[param(rename = "Toolcell-Tenant", nullable = false)]
    tenant: Option<String>,
    /// Likewise.
    #[param(rename = "Toolcell-Env", nullable = false)]
    env: Option<String>,
}

#[derive(ToSchema)]
pub(in crate::http) struct Error {
    /// A sentence that a model can act on.
    error: String,
    /// `unknown_tool`, `invalid_arguments`, `tool`, `denied`, `busy`, `timeout`, `fuel`, `memory`, `output`,
    /// `trap`, `internal`, `unavailable` or `cancelled`.
    kind: String,
    fields: Option<Vec<FieldError>>,
    /// The call's id in the audit trail.
    call_id: Option<String>,
    /// Whether the tool was cut short, so that some of its effects may have happened.
    may_have_run: Option<bool>,
    retry_after_ms: Option<u64>,
    /// The row of a message that was not sent, or may not have been.
    message_id: Option<String>,
}

#[derive(ToSchema)]
struct FieldError {
    /// A JSON Pointer into the arguments.
    pointer: String,
    message: String,
}

#[derive(ToSchema)]
pub(in crate::http) struct Tool {
    plugin: String,
    operation: String,
    /// The name for models and MCP clients.
    name: String,
    description: String,
    /// The JSON Schema of its arguments.
    #[schema(value_type = Object)]
    parameters: Value,
    hints: Hints,
}

/// What a tool says of its effects. Nothing enforces these.
#[derive(ToSchema)]
struct Hints {
    read_only: bool,
    destructive: bool,
    idempotent: bool,
    open_world: bool,
    /// Whether a result may come with an image or a sound.
    attaches: bool,
}

#[derive(ToSchema)]
pub(in crate::http) struct Report {
    /// Whether there is no tool, provider or MCP error.
    ok: bool,
    tools: Vec<String>,
    total_tools: usize,
    /// By file.
    tool_errors: BTreeMap<String, String>,
    missing_enabled: Vec<String>,
    providers: Vec<String>,
    /// By file.
    provider_errors: BTreeMap<String, String>,
    mcp_tools: Vec<String>,
    mcp_error: Option<String>,
    /// Those of the folder.
    detectors: Vec<String>,
    warnings: Vec<String>,
    /// All of it in lines, for people and models.
    text: String,
}

#[derive(ToSchema)]
pub(in crate::http) struct AuditEntry {
    id: i64,
    /// When the call ended, since 1970.
    time_ms: i64,
    tenant: String,
    env: String,
    /// The key's id, or `local:USER` for a change that a command made.
    user: Option<String>,
    key_name: Option<String>,
    plugin: Option<String>,
    /// The SHA-256 of the component.
    plugin_digest: Option<String>,
    operation: String,
    /// The SHA-256 of the arguments as they were written.
    argument_digest: String,
    /// The id in the call's reply, or that of a plan's step, such as `code-exec-2`.
    call_id: Option<String>,
    /// For a nested call, the id of the outermost call that led to it.
    parent_call_id: Option<String>,
    /// Whether another tool made the call.
    nested: bool,
    /// `ok`, or the kind of the error.
    outcome: String,
    /// The error's message, with credentials masked, and cut to 1,000 bytes.
    error: Option<String>,
    fuel: u64,
    duration_us: u64,
    peak_memory: u64,
    /// What the plugin tried and had not been granted.
    refusals: Vec<String>,
    /// What was changed, if the entry is no call.
    change: Option<Change>,
}

#[derive(ToSchema)]
struct Change {
    /// `create`, `update`, `delete`, `configure`, `rollback` or `revoke`.
    action: String,
    /// Such as `configured_tool`, `status_updater`, `plugin` or `key`.
    kind: String,
    name: String,
    /// The id of a record or key, or the digest of a plugin's current version.
    id: Option<String>,
}

/// An error in OpenAI's shape. A request that is refused for its key or origin gets the usual one.
#[derive(ToSchema)]
pub(in crate::http) struct ChatError {
    error: ChatFault,
    kind: String,
}

#[derive(ToSchema)]
struct ChatFault {
    message: String,
    r#type: String,
}

#[derive(ToSchema)]
pub(in crate::http) struct Usage {
    step_ms: i64,
    points: Vec<UsagePoint>,
}

#[derive(Serialize, ToSchema)]
struct UsagePoint {
    /// The step's start, since 1970.
    time_ms: i64,
    #[serde(flatten)]
    sums: Sums,
}

#[derive(ToSchema)]
pub(in crate::http) struct BusiestScopes {
    scopes: Vec<ScopeUsage>,
}

#[derive(Serialize, ToSchema)]
struct ScopeUsage {
    tenant: String,
    env: String,
    #[serde(flatten)]
    sums: Sums,
}

/// A nested call is part of its parent.
#[derive(Serialize, ToSchema)]
struct Sums {
    calls: i64,
    errors: i64,
    fuel: i64,
    duration_us: i64,
    max_duration_us: i64,
}
