//! How plugins are found, compiled and reloaded.

mod bad_plugins;
mod folder;
mod large;
mod reload;
