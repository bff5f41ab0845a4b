//! Runs an AI agent's tools as sandboxed WebAssembly components.
//!
//! A [`Runtime`] finds plugins, in a folder or wherever the host keeps them. A [`Scope`] is one tenant's
//! view of it: a [`Catalog`] to show a model, and calls that end within their limits.
//!
//! ```
//! use serde_json::json;
//! use toolcell::{ErrorKind, Runtime};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolcell::Error> {
//! # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/plugins");
//! let runtime = Runtime::builder().plugins(folder).build().await?;
//! let acme = runtime.scope("acme", "prod")?;
//!
//! let answer = acme.call("jq", "query", json!({"filter": "add", "input": [1, 2]})).await?;
//! assert_eq!(answer, json!({"results": [3]}));
//!
//! let refused = acme.call("jq", "query", json!({"filter": 7, "input": null})).await.unwrap_err();
//! assert_eq!(refused.kind(), ErrorKind::InvalidArguments);
//! # Ok(()) }
//! ```
//!
//! An agent's loop needs two things of a catalog: the tools in its model's shape, and
//! [`dispatch`](Catalog::dispatch), which answers a tool call with JSON whatever happens.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), toolcell::Error> {
//! # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/plugins");
//! # let runtime = toolcell::Runtime::builder().plugins(folder).build().await?;
//! let catalog = runtime.scope("acme", "prod")?.catalog().await;
//! assert_eq!(catalog.anthropic_tools()[0]["name"], "fetch__get");
//! assert_eq!(catalog.dispatch("text__stats", r#"{"text": "one two"}"#).await["words"], 2);
//! assert_eq!(catalog.dispatch("text__stats", "{oops").await["kind"], "invalid_arguments");
//! # Ok(()) }
//! ```
//!
//! A [`GuardStream`] turns what a model writes into content and checked calls, wherever its chunks are cut.
//!
//! ```
//! use toolcell::{GuardOptions, StreamEvent};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolcell::Error> {
//! # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/plugins");
//! # let runtime = toolcell::Runtime::builder().plugins(folder).build().await?;
//! let catalog = runtime.scope("acme", "prod")?.catalog().await;
//! let mut stream = catalog.guard(GuardOptions::new().format("pythonic").tools(catalog.openai_tools())).await?;
//!
//! assert_eq!(stream.feed_text("Counting. [text__st").await?, [StreamEvent::Content("Counting. ".into())]);
//! let deltas = stream.feed_text("ats(text='one two')]").await?;
//! assert_eq!(deltas[1], StreamEvent::CallArgs { index: 0, fragment: r#"{"text":"one two"}"#.into() });
//! assert_eq!(stream.finish().await?, []);
//! # Ok(()) }
//! ```
//!
//! Everything runs on the caller's Tokio runtime, which needs its time driver.

mod config;
pub mod internal;
mod offer;
mod runtime;
mod sources;

pub use config::delivery_policy::DeliveryPolicy;
pub use runtime::Runtime;
pub use runtime::builder::RuntimeBuilder;
pub use runtime::report::Report;
#[cfg(feature = "workspace")]
pub use sources::workspaces::WorkspaceSource;
pub use toolcell_catalog::{
    Approval, Approve, Arguments, Attachment, Audit, BoxError, Bucket, Call, CallOptions, CallRecord,
    CancellationToken, Capacity, Catalog, CodeSettings, DatabaseGrant, Decision, Diagnostic, DiagnosticKind,
    Digest, DirGrant, EnvId, Error, ErrorKind, FieldError, GuardOptions, GuardStream, Hints, HostPattern,
    Isolation, KeyValue, Limits, Listing, LogLevel, Offer, Output, Plugin, PluginSettings, PluginSource,
    Progress, Provider, Quota, QuotaTable, Quotas, Rate, Recording, Rejection, Result, Schema, Scope,
    ScopeId, Secret, SecretScheme, SecretSource, Secrets, StateOwner, StoredSecret, StreamEvent,
    StreamLimits, StreamStats, TenantId, Tool, ToolBuilder, ToolFilter, ToolId, ToolSource, Usage,
    async_trait,
};
pub use toolcell_sandbox::{Compiler, Stats, WarmLimits};
#[cfg(feature = "workspace")]
pub use toolcell_workspace::Workspace;
