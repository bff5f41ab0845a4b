//! Serves a Toolcell runtime over MCP and REST, and as a proxy in front of a model. This crate translates protocols,
//! and has no rules of its own for a call.
//!
//! One scope, on standard input and output:
//!
//! ```no_run
//! # #[tokio::main] async fn main() -> Result<(), toolcell::BoxError> {
//! let runtime = toolcell::Runtime::builder().plugins("./plugins").watch().build().await?;
//! toolcell_server::serve_stdio(runtime.scope("acme", "prod")?).await?;
//! # Ok(()) }
//! ```
//!
//! Every scope, over HTTP, behind the keys of a store:
//!
//! ```no_run
//! use toolcell_server::{HttpServer, Metrics};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolcell::BoxError> {
//! let (store, metrics) = (toolcell_store::Store::in_folder("./data")?, Metrics::default());
//! let runtime = toolcell::Runtime::builder().plugins("./plugins").watch().audit(metrics.clone());
//! let runtime = runtime.key_value(store.clone()).stored_plugins(store.clone()).build().await?;
//! let server = HttpServer::new(runtime, store).metrics(metrics).bind("127.0.0.1:8080").await?;
//! server.run(std::future::pending()).await;
//! # Ok(()) }
//! ```

mod auth;
mod brackets;
mod budgets;
mod caller;
mod failure;
mod http;
mod mcp;
mod metrics;
mod proxy;
mod reply;

pub use http::{HttpServer, Listening};
pub use mcp::serve_stdio;
pub use metrics::Metrics;

/// What the command needs beyond the public API. **Any release may change it.**
pub mod internal {
    pub use crate::auth::{Auth, ClaimValue, IssuerSettings, TenantSource, is_secure_url};
    pub use crate::http::{
        DEFAULT_CONNECTIONS, DEFAULT_REQUEST_TIMEOUT, DEFAULT_SHUTDOWN_GRACE, HttpServerExt,
    };
    pub use crate::mcp::serve_stdio_as;
    pub use crate::proxy::model::{Input, Model, Thinking};
}
