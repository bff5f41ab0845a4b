//! The values that every other module uses: ids, errors, limits, and a call's arguments, options and output.

mod arguments;
mod budget;
mod call_id;
mod digest;
mod error;
mod id;
pub mod json;
mod limits;
pub mod long_numbers;
pub mod mask;
mod offer;
mod options;
mod output;
mod recording;
mod sweep;
pub mod text;
mod trace;
mod user;

pub use self::arguments::Arguments;
pub use self::budget::{Budget, Share};
pub use self::digest::{Digest, DigestExt};
pub use self::error::{BoxError, Error, ErrorExt, ErrorKind, FieldError, Result};
pub use self::id::{EnvId, ScopeId, TenantId, ToolId, ToolIdExt, check_name};
pub(crate) use self::id::{MAX_CATALOG_NAME, is_name_in};
pub use self::limits::{Limits, LimitsExt, Usage};
pub use self::offer::Offer;
pub use self::options::{CallOptions, CallOptionsExt, LogLevel, Progress};
pub use self::output::{Attachment, Output, OutputExt, UpstreamContent};
pub use self::recording::{RecordedCall, Recording, RecordingExt, Replay, ReplayReport, Taping, fingerprint};
pub use self::sweep::Sweeper;
pub use self::trace::{Span, Trace};
pub use self::user::{Erasure, check_user, user_folder};
