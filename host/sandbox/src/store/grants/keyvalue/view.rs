//! The part of a bucket that one call may use: its user's keys, or else the scope's own.

use std::sync::Arc;

use toolcell_catalog::internal::{USER_KEY_MARK, user_key_prefix};
use toolcell_catalog::{Bucket, KeyValue, Result};

pub(super) struct BucketView {
    storage: Arc<dyn KeyValue>,
    bucket: Bucket,
    /// What the stored keys begin with. It is empty for the scope's own keys.
    prefix: String,
}

impl BucketView {
    pub fn new(storage: Arc<dyn KeyValue>, bucket: Bucket, user: Option<&str>) -> Self {
        Self { storage, bucket, prefix: user.map(user_key_prefix).unwrap_or_default() }
    }

    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.storage.get(&self.bucket, &self.stored(key)).await
    }

    pub async fn set(&self, key: &str, value: &[u8]) -> Result<()> {
        self.storage.set(&self.bucket, &self.stored(key), value).await
    }

    pub async fn swap(&self, key: &str, old: Option<&[u8]>, new: &[u8]) -> Result<bool> {
        self.storage.swap(&self.bucket, &self.stored(key), old, new).await
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        self.storage.delete(&self.bucket, &self.stored(key)).await
    }

    pub async fn keys(&self, after: &str, limit: usize) -> Result<Vec<String>> {
        let stored = self.storage.keys(&self.bucket, &self.stored(after), limit).await?;
        let own = stored.iter().map_while(|key| key.strip_prefix(&self.prefix));
        Ok(own.take_while(|key| !key.starts_with(USER_KEY_MARK)).map(str::to_owned).collect())
    }

    fn stored(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }
}
