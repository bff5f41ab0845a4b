//! End-to-end tests, through real components, the real command and real clients.

mod admission;
mod bad_plugins;
mod catalog;
mod cli;
mod context;
mod egress;
mod folder;
mod grants;
mod guard;
mod http;
mod instances;
mod limits;
mod load;
mod mcp;
mod plugins;
mod providers;
mod proxy;
mod reload;
mod sessions;
mod store;
mod support;
mod tenants;
mod upstream;
mod workspace;
