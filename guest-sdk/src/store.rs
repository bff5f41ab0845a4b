//! The key-value client.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(target_family = "wasm")]
use crate::component::store::Bucket;
#[cfg(not(target_family = "wasm"))]
use crate::testing::store::Bucket;
use crate::{Error, Result};

const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 1 << 20;
/// An attempt fails only because another call's succeeded, so this many calls can change a key at once.
const MAX_ATTEMPTS: usize = 1000;

/// A plugin's persistent key-value store, separate for each tenant, environment and, by default, user.
///
/// A key has 1 to 512 bytes. A value is kept as JSON, of up to 1 MiB.
///
/// ```
/// # fn main() -> toolcell_sdk::Result<()> {
/// let context = toolcell_sdk::Context::for_test().with_store();
/// let store = context.store()?;
/// store.set("visits", &1)?;
/// store.update("visits", |visits: Option<u64>| Ok(visits.unwrap_or(0) + 1))?;
/// assert_eq!(store.get("visits")?, Some(2));
/// # Ok(()) }
/// ```
pub struct Store<'a>(pub(crate) Bucket<'a>);

impl Store<'_> {
    /// The value of a key, if it has one.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        decode(key, self.0.get(checked(key)?)?)
    }

    /// Sets the value of a key, in place of any that it had.
    pub fn set(&self, key: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.0.set(checked(key)?, &encode(key, value)?)
    }

    /// Removes a key. It is no error if there is none.
    pub fn delete(&self, key: &str) -> Result<()> {
        self.0.delete(checked(key)?)
    }

    /// The keys in the order of their bytes. They are fetched a page at a time, as they are needed.
    pub fn keys(&self) -> impl Iterator<Item = Result<String>> {
        let mut next_page = Some(None::<String>);
        let pages = std::iter::from_fn(move || {
            Some(match self.0.keys_after(next_page.take()?.as_deref()) {
                Ok((keys, cursor)) => {
                    next_page = cursor.map(Some);
                    keys.into_iter().map(Ok).collect()
                }
                Err(error) => vec![Err(error)],
            })
        });
        pages.flatten()
    }

    /// Changes a value so that no parallel call's change is lost, and returns the new value.
    ///
    /// `change` runs again if another call came between, so it should have no other effect. If it fails,
    /// nothing is written.
    pub fn update<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        mut change: impl FnMut(Option<T>) -> Result<T>,
    ) -> Result<T> {
        for _ in 0..MAX_ATTEMPTS {
            let (current, watch) = self.0.watch(checked(key)?)?;
            let changed = change(decode(key, current)?)?;
            if self.0.swap(watch, &encode(key, &changed)?)? {
                return Ok(changed);
            }
        }
        let message = format!("other calls keep changing '{key}', so this change was not made; try again");
        Err(Error::new(message).with_retry_after(Duration::from_millis(100)))
    }
}

fn checked(key: &str) -> Result<&str> {
    match key.len() {
        1..=MAX_KEY_BYTES => Ok(key),
        length => {
            Err(Error::new(format!("a key must have 1 to {MAX_KEY_BYTES} bytes, and this one has {length}")))
        }
    }
}

fn encode(key: &str, value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    let json =
        serde_json::to_vec(value).map_err(|error| format!("the value for '{key}' is not JSON: {error}"))?;
    if json.len() > MAX_VALUE_BYTES {
        let size = json.len();
        return Err(
            format!("the value for '{key}' has {size} bytes, and the limit is 1 MiB; split it").into()
        );
    }
    Ok(json)
}

fn decode<T: DeserializeOwned>(key: &str, json: Option<Vec<u8>>) -> Result<Option<T>> {
    json.map(|json| serde_json::from_slice(&json)).transpose().map_err(|error| {
        Error::new(format!("the value of '{key}' is not of the expected type; set or delete it: {error}"))
    })
}
