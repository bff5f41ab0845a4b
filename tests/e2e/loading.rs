//! How plugins are found, compiled and reloaded.

mod bad_plugins;
mod compiling;
mod folder;
mod large;
mod openapi;
mod reload;
mod snapshots;
