//! Where plugins keep what must outlast an instance.

use async_trait::async_trait;

use crate::model::text::size;
use crate::model::{Error, ErrorKind, Result, ScopeId};

/// The key-value data of one plugin in one scope.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bucket {
    /// Whose data it is.
    pub scope: ScopeId,
    /// The plugin's name.
    pub plugin: String,
    /// The most that its entries may [`cost`](Self::cost) together.
    pub quota: u64,
}

impl Bucket {
    /// Names a bucket.
    pub fn new(scope: ScopeId, plugin: impl Into<String>, quota: u64) -> Self {
        Self { scope, plugin: plugin.into(), quota }
    }

    /// The bytes that an entry counts as. Even an empty one takes room.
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

/// Durable storage for the `keyvalue` grant.
///
/// A key has 1 to 512 bytes and a value at most 1 MiB. A write is all or nothing, also if its future is
/// dropped, and is durable once it returns. One that would grow a bucket past its quota gives
/// [`Bucket::full`]. The message of any error reaches the guest.
#[async_trait]
pub trait KeyValue: Send + Sync + 'static {
    /// The value of a key.
    async fn get(&self, bucket: &Bucket, key: &str) -> Result<Option<Vec<u8>>>;

    /// Writes a value.
    async fn set(&self, bucket: &Bucket, key: &str, value: &[u8]) -> Result<()>;

    /// Writes `new` only if the key holds `old`, and says whether it did.
    async fn swap(&self, bucket: &Bucket, key: &str, old: Option<&[u8]>, new: &[u8]) -> Result<bool>;

    /// Removes a key, if it is there.
    async fn delete(&self, bucket: &Bucket, key: &str) -> Result<()>;

    /// The first `limit` keys that sort after `after`, in the order of their bytes.
    async fn keys(&self, bucket: &Bucket, after: &str, limit: usize) -> Result<Vec<String>>;
}
