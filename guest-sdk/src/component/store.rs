//! The key-value client's calls to `wasi:keyvalue`.

use std::marker::PhantomData;

use self::wasi::keyvalue::atomics::{self, Cas, CasError};
use self::wasi::keyvalue::store;
use super::Host;
use crate::{Error, Result};

wit_bindgen::generate!({
    path: "wit",
    inline: "package toolcell:sdk; world keyvalue { import wasi:keyvalue/atomics@0.2.0-draft2; }",
    world: "toolcell:sdk/keyvalue",
    generate_all,
});

pub struct Bucket<'a>(store::Bucket, PhantomData<&'a ()>);

impl Host<'_> {
    pub fn open_bucket(&self) -> Result<Bucket<'_>> {
        Ok(Bucket(store::open("default").map_err(explain)?, PhantomData))
    }
}

impl Bucket<'_> {
    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.0.get(key).map_err(explain)
    }

    pub fn set(&self, key: &str, value: &[u8]) -> Result<()> {
        self.0.set(key, value).map_err(explain)
    }

    pub fn delete(&self, key: &str) -> Result<()> {
        self.0.delete(key).map_err(explain)
    }

    pub fn keys_after(&self, cursor: Option<&str>) -> Result<(Vec<String>, Option<String>)> {
        self.0.list_keys(cursor).map(|page| (page.keys, page.cursor)).map_err(explain)
    }

    pub fn watch(&self, key: &str) -> Result<(Option<Vec<u8>>, Cas)> {
        let cas = Cas::new(&self.0, key).map_err(explain)?;
        Ok((cas.current().map_err(explain)?, cas))
    }

    /// Writes the value, or returns false if the key has changed since `watch`.
    pub fn swap(&self, watch: Cas, value: &[u8]) -> Result<bool> {
        match atomics::swap(watch, value) {
            Ok(()) => Ok(true),
            Err(CasError::CasFailed(_)) => Ok(false),
            Err(CasError::StoreError(error)) => Err(explain(error)),
        }
    }
}

fn explain(error: store::Error) -> Error {
    match error {
        store::Error::AccessDenied => Error::denied("this plugin was not granted the key-value store"),
        store::Error::NoSuchStore => {
            Error::new("this host has no key-value store; its operator must add one")
        }
        store::Error::Other(message) => Error::new(message),
    }
}
