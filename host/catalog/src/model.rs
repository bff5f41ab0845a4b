//! The values that every other part uses: ids, errors, limits, and what goes into a call and comes out of it.

pub(crate) mod arguments;
pub(crate) mod budget;
pub(crate) mod call_id;
pub(crate) mod digest;
pub(crate) mod error;
pub(crate) mod id;
pub mod json;
pub(crate) mod limits;
pub mod long_numbers;
pub(crate) mod options;
pub(crate) mod output;
pub(crate) mod sweep;
pub mod text;

pub use self::arguments::Arguments;
pub use self::budget::{Budget, Share};
pub use self::digest::{Digest, DigestExt};
pub use self::error::{BoxError, Error, ErrorExt, ErrorKind, FieldError, Result};
pub use self::id::{EnvId, ScopeId, TenantId, ToolId, ToolIdExt, check_name};
pub use self::limits::{Limits, LimitsExt, Usage};
pub use self::options::{CallOptions, CallOptionsExt, LogLevel, Progress};
pub use self::output::{Attachment, Output, OutputExt, UpstreamContent};
pub use self::sweep::Sweeper;
