//! What the server and the command need beyond the public API. **Any release may change it.**

pub use toolcell_sandbox::MAX_COMPONENT_SIZE;

pub use crate::builder::RuntimeBuilderExt;
pub use crate::config::sidecar::expand_home;
pub use crate::config::signatures::Signers;
pub use crate::config::{read, template, toml};
pub use crate::folder::{Granted, check_sidecar};
pub use crate::report::log as log_diagnostic;
pub use crate::runtime::RuntimeExt;
pub use crate::stored::Stored;
#[cfg(feature = "upstream")]
pub use crate::upstream::http_client;
