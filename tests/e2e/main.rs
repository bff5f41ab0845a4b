//! End-to-end tests, through real components, the real command and a real MCP client.

mod admission;
mod bad_plugins;
mod catalog;
mod cli;
mod context;
mod folder;
mod instances;
mod limits;
mod mcp;
mod plugins;
mod support;
