//! The plugins that ship with Toolcell, as components.

mod fetch;
mod files;
mod jq;
mod ready_made;
