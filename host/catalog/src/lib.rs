//! Per-tenant catalogs of an AI agent's tools, and the dispatcher that calls them. This crate needs no WebAssembly.
//!
//! A [`Scope`] is one environment of one tenant. A [`Registry`] asks its [`ToolSource`]s which tools a scope may
//! call, and keeps the answer as an immutable [`Catalog`]. Every call through a catalog is checked against its
//! tool's schema, passed to the host's [hook](RegistryBuilder::hook), admitted within the node's [`Capacity`] and
//! ended at its deadline.
//!
//! ```
//! use serde_json::json;
//! use toolcell_catalog::{Call, Registry, Tool};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolcell_catalog::Error> {
//! let parameters = json!({"type": "object", "properties": {"name": {"type": "string"}}});
//! let greet = Tool::builder("hello", "greet")
//!     .description("Greets a person.")
//!     .parameters(parameters)
//!     .run(async |call: Call| Ok(json!({"greeted": call.arguments()["name"]})))?;
//!
//! let registry = Registry::builder().source(vec![greet]).build();
//! let catalog = registry.scope("acme", "prod")?.catalog().await;
//!
//! assert_eq!(catalog.openai_tools()[0]["function"]["name"], "hello__greet");
//! assert_eq!(catalog.dispatch("hello__greet", r#"{"name": "Ada"}"#).await, json!({"greeted": "Ada"}));
//! assert_eq!(catalog.dispatch("hello__greet", r#"{"name": 7}"#).await["kind"], "invalid_arguments");
//! # Ok(()) }
//! ```

mod call;
mod capacity;
pub mod internal;
mod model;
mod schema;
mod settings;

pub use async_trait::async_trait;
pub use tokio_util::sync::CancellationToken;

pub use crate::call::{
    Approval, Audit, Call, CallRecord, Catalog, Decision, Diagnostic, DiagnosticKind, GuardOptions,
    GuardStream, Listing, Provider, Quota, QuotaTable, Quotas, Rate, Registry, RegistryBuilder, Rejection,
    Scope, StreamEvent, StreamLimits, StreamStats, Tool, ToolBuilder, ToolFilter, ToolSource,
};
pub use crate::capacity::Capacity;
pub use crate::model::{
    Arguments, Attachment, BoxError, CallOptions, Digest, EnvId, Error, ErrorKind, FieldError, Limits,
    LogLevel, Offer, Output, Progress, Recording, Result, ScopeId, TenantId, ToolId, Usage,
};
pub use crate::schema::{Hints, Schema};
pub use crate::settings::{
    Approve, Bucket, CodeSettings, DatabaseGrant, DirGrant, HostPattern, Isolation, KeyValue, Plugin,
    PluginSettings, PluginSource, Secret, SecretScheme, SecretSource, Secrets, StateOwner, StoredSecret,
};
