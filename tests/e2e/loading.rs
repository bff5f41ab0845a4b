//! How plugins are found, compiled and reloaded.

mod bad_plugins;
mod compiling;
mod folder;
mod large;
mod reload;
mod snapshots;
