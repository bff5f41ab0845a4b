//! What the server and the command need beyond the public API. **Any release may change it.**

pub use toolcell_sandbox::{MAX_COMPONENT_SIZE, is_wasm};

pub use crate::config::sidecar::expand_home;
pub use crate::config::signatures::Signers;
pub use crate::config::upload_policy::UploadPolicy;
pub use crate::config::{lock, plugin_file, read, template, toml};
#[cfg(feature = "http-client")]
pub use crate::offer::http_client::{http_client, read_json, unreachable};
pub use crate::offer::log_diagnostic;
pub use crate::runtime::RuntimeExt;
pub use crate::runtime::builder::RuntimeBuilderExt;
pub use crate::sources::folder::{Granted, check_sidecar};
pub use crate::sources::stored::Stored;
#[cfg(feature = "upstream")]
pub use crate::sources::upstream::erase_upstream_folders;
