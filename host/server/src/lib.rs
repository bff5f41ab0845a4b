//! Serves a Toolcell scope over MCP. It translates, and has no rules of its own.
//!
//! ```no_run
//! # #[tokio::main] async fn main() -> Result<(), toolcell::BoxError> {
//! let runtime = toolcell::Runtime::builder().plugins("./plugins").build().await?;
//! toolcell_server::serve_stdio(runtime.scope("acme", "prod")?).await?;
//! # Ok(()) }
//! ```

mod mcp;

pub use mcp::serve_stdio;
