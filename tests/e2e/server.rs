//! `toolcell serve`, over REST and MCP.

mod audit;
mod console;
mod direct_calls;
mod http;
mod load;
mod logs;
pub mod mcp;
mod noisy;
mod tenants;
mod traces;
