//! Per-tenant catalogs of tools, and the one way to call them. Nothing here needs WebAssembly.
//!
//! A [`Registry`] asks its [`ToolSource`]s what a [`Scope`] may call, and keeps the answer as an
//! immutable [`Catalog`]. Every call through a catalog is checked against its tool's schema, put to the
//! host's hook, admitted fairly and ended at its deadline.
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

mod admission;
mod arguments;
mod audit;
mod budget;
mod call;
mod call_id;
mod catalog;
mod connector;
mod definition;
mod digest;
mod dispatch;
mod error;
mod filter;
mod hosts;
mod id;
#[doc(hidden)]
pub mod json;
mod keyvalue;
mod lanes;
mod limits;
#[doc(hidden)]
pub mod long_numbers;
mod options;
mod output;
mod plan;
mod plugin;
mod provider;
mod queues;
mod quota;
mod registry;
mod route;
mod schema;
mod scope;
mod secret;
mod shelf;
mod source;
mod stop;
mod stream;
#[doc(hidden)]
pub mod text;
mod tool;
#[doc(hidden)]
pub mod workers;

pub use admission::Capacity;
pub use arguments::Arguments;
pub use async_trait::async_trait;
pub use audit::{Audit, CallRecord};
#[doc(hidden)]
pub use budget::{Budget, Share};
pub use call::Call;
pub use catalog::Catalog;
#[doc(hidden)]
pub use connector::{Connector, ConnectorTraits, Errand, Tether, UpdaterTraits};
#[doc(hidden)]
pub use definition::Definition;
pub use definition::Hints;
pub use digest::Digest;
pub use dispatch::Decision;
pub use error::{BoxError, Error, ErrorKind, FieldError, Result};
pub use filter::ToolFilter;
#[doc(hidden)]
pub use hosts::Destination;
pub use hosts::HostPattern;
#[doc(hidden)]
pub use id::check_name;
pub use id::{EnvId, ScopeId, TenantId, ToolId};
pub use keyvalue::{Bucket, KeyValue};
#[doc(hidden)]
pub use lanes::Lanes;
pub use limits::{Limits, Usage};
pub use options::{CallOptions, LogLevel, Progress};
#[doc(hidden)]
pub use output::UpstreamContent;
pub use output::{Attachment, Output};
#[doc(hidden)]
pub use plan::{CODE_EXEC, Plan, PlanOptions, Runner, Terms, Worksite};
pub use plugin::{DirGrant, Isolation, Plugin, PluginSettings, PluginSource};
pub use provider::Provider;
#[doc(hidden)]
pub use provider::ProviderTraits;
#[doc(hidden)]
pub use quota::Account;
pub use quota::{Quota, QuotaTable, Quotas, Rate};
#[doc(hidden)]
pub use registry::WeakRegistry;
pub use registry::{Registry, RegistryBuilder};
#[doc(hidden)]
pub use route::Route;
pub use schema::Schema;
pub use scope::Scope;
pub use secret::{Secret, SecretScheme, SecretSource, Secrets};
#[doc(hidden)]
pub use shelf::{Content, Pulse, Reach, Shelf, Shelved};
pub use source::{Diagnostic, DiagnosticKind, Listing, ToolSource};
#[doc(hidden)]
pub use stream::{Detector, Feed, STREAM_GUARD, Watcher};
pub use stream::{GuardOptions, GuardStream, Rejection, StreamEvent, StreamLimits, StreamStats};
pub use tokio_util::sync::CancellationToken;
#[doc(hidden)]
pub use tool::{Handler, Nature, WeakTool};
pub use tool::{Tool, ToolBuilder};
