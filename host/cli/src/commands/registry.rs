//! `toolcell push` and `toolcell pull`, and the OCI registry client that they share.

mod artifact;
mod client;
mod credentials;
mod pull;
mod push;
mod transport;

pub(super) use self::artifact::is_digest;
pub use self::pull::pull;
pub use self::push::push;
