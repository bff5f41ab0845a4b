//! The id that ties a call's reply to its log line and its audit entry.

use std::fmt;
use std::sync::Arc;

/// A call's id. A generated one needs no allocation, since every call pays for it.
#[derive(Clone)]
pub(crate) enum CallId {
    /// An id that the caller chose.
    Given(Arc<str>),
    /// 64 random bits in hexadecimal. An id is no secret, so a fast generator will do.
    Generated([u8; 16]),
}

impl CallId {
    pub fn generate() -> Self {
        let bits = fastrand::u64(..);
        Self::Generated(std::array::from_fn(|at| b"0123456789abcdef"[(bits >> (4 * at)) as usize & 15]))
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Given(id) => id,
            Self::Generated(digits) => str::from_utf8(digits).unwrap_or_default(),
        }
    }
}

impl fmt::Debug for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
