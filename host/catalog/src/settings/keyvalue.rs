//! Key-value storage, where plugins keep data that must outlast an instance.

use async_trait::async_trait;

use crate::model::text::size;
use crate::model::{Error, ErrorKind, Result, ScopeId};

/// The key-value data of one plugin in one scope. All of the scope's users share its quota.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bucket {
    /// The scope that owns the data.
    pub scope: ScopeId,
    /// The plugin's name.
    pub plugin: String,
    /// The maximum total [`cost`](Self::cost) of the bucket's entries, in bytes.
    pub quota: u64,
}

impl Bucket {
    /// Describes the bucket of one plugin in one scope.
    pub fn new(scope: ScopeId, plugin: impl Into<String>, quota: u64) -> Self {
        Self { scope, plugin: plugin.into(), quota }
    }

    /// The bytes that an entry counts against the quota, including a fixed overhead.
    pub fn cost(key: &str, value_length: usize) -> u64 {
        (key.len() + value_length + 64) as u64
    }

    /// The error for a write that would grow the bucket past its quota.
    pub fn full(&self) -> Error {
        let quota = size(self.quota);
        Error::new(
            ErrorKind::Denied,
            format!("the key-value quota of {quota} is used up; nothing was written"),
        )
    }
}

/// The character with which the keys of users begin. It sorts last, and Unicode reserves it for such uses.
pub const USER_KEY_MARK: char = char::MAX;

/// Returns what the host puts before each of a user's keys. The quotes keep one user's from being the start of another's.
pub fn user_key_prefix(user: &str) -> String {
    format!("{USER_KEY_MARK}{}", serde_json::Value::from(user))
}

/// Splits a stored key into its user, if it has one, and the key that the guest used.
pub fn split_user_key(stored: &str) -> (Option<String>, &str) {
    let Some(rest) = stored.strip_prefix(USER_KEY_MARK) else { return (None, stored) };
    let mut values = serde_json::Deserializer::from_str(rest).into_iter();
    match values.next() {
        Some(Ok(user)) => (Some(user), &rest[values.byte_offset()..]),
        _ => (None, stored),
    }
}

/// Durable storage for the `keyvalue` grant.
///
/// A guest's key has 1 to 512 bytes and a value at most 1 MiB. The host puts up to 1,542 bytes before the keys of a
/// user, which keeps users apart in any storage. A write is all or nothing, also if its future is
/// dropped, and is durable once it returns. A write that would grow a bucket past its quota must return
/// [`Bucket::full`]. The message of any error reaches the guest.
#[async_trait]
pub trait KeyValue: Send + Sync + 'static {
    /// Returns the value of a key, or `None` if the key is not set.
    async fn get(&self, bucket: &Bucket, key: &str) -> Result<Option<Vec<u8>>>;

    /// Writes a value.
    async fn set(&self, bucket: &Bucket, key: &str, value: &[u8]) -> Result<()>;

    /// Writes `new` only if the key holds `old`, and returns whether it did.
    async fn swap(&self, bucket: &Bucket, key: &str, old: Option<&[u8]>, new: &[u8]) -> Result<bool>;

    /// Removes a key, if it is there.
    async fn delete(&self, bucket: &Bucket, key: &str) -> Result<()>;

    /// Returns the first `limit` keys that sort after `after`, in byte order.
    async fn keys(&self, bucket: &Bucket, after: &str, limit: usize) -> Result<Vec<String>>;
}
