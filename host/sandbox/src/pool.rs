//! What all tenants share within limits: warm instances, sessions and file descriptors.

mod open_files;
mod sessions;
mod warm;

pub use self::open_files::open_file_limit;
pub(crate) use self::open_files::{FilePermit, OpenFiles, TooManyOpenFiles};
pub(crate) use self::sessions::{SessionKey, Sessions};
pub use self::warm::WarmLimits;
pub(crate) use self::warm::{Lease, WarmCache, WarmKey};
