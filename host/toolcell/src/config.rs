//! Reads what operators write: sidecars, signatures, and the TOML and text files that they are in.

pub(crate) mod delivery_policy;
pub mod lock;
pub mod plugin_file;
pub mod read;
pub(crate) mod sidecar;
pub(crate) mod signatures;
pub mod template;
pub mod toml;
pub(crate) mod upload_policy;
