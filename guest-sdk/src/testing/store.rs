//! The key-value store of a native test.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::Host;
use crate::{Context, Error, Result};

const PAGE_SIZE: usize = 100;

pub type Entries = RefCell<BTreeMap<String, Vec<u8>>>;
/// A key, and the value that it had.
type Watch = (String, Option<Vec<u8>>);

pub struct Bucket<'a>(&'a Entries);

impl Context<'_> {
    /// In a native test, grants an empty [`store`](Self::store) that lasts as long as the context.
    pub fn with_store(mut self) -> Self {
        self.host.store.get_or_insert_default();
        self
    }
}

impl Host<'_> {
    pub fn open_bucket(&self) -> Result<Bucket<'_>> {
        let refusal =
            || Error::denied("the key-value store was not granted; add it with `Context::with_store`");
        self.store.as_ref().map(Bucket).ok_or_else(refusal)
    }
}

impl Bucket<'_> {
    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.0.borrow().get(key).cloned())
    }

    pub fn set(&self, key: &str, value: &[u8]) -> Result<()> {
        self.0.borrow_mut().insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    pub fn delete(&self, key: &str) -> Result<()> {
        self.0.borrow_mut().remove(key);
        Ok(())
    }

    pub fn keys_after(&self, cursor: Option<&str>) -> Result<(Vec<String>, Option<String>)> {
        let entries = self.0.borrow();
        let keys: Vec<_> =
            entries.keys().filter(|key| Some(key.as_str()) > cursor).take(PAGE_SIZE).cloned().collect();
        let cursor = keys.get(PAGE_SIZE - 1).cloned();
        Ok((keys, cursor))
    }

    pub fn watch(&self, key: &str) -> Result<(Option<Vec<u8>>, Watch)> {
        let current = self.get(key)?;
        Ok((current.clone(), (key.to_owned(), current)))
    }

    pub fn swap(&self, (key, seen): Watch, value: &[u8]) -> Result<bool> {
        if self.get(&key)? != seen {
            return Ok(false);
        }
        self.set(&key, value).map(|()| true)
    }
}
