//! The objects behind a runtime's handles.
//!
//! They are kept here so that closing frees them. An interpreter may keep a handle long after, and each runtime reserves
//! terabytes of address space.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use tokio::sync::Mutex;
use toolcell::{Catalog, Error, ErrorKind, GuardStream, Result, Runtime, Scope};

#[derive(Clone)]
pub(crate) enum Object {
    Runtime(Runtime),
    Target(Target),
    /// `None` once it is closed.
    Stream(Arc<Mutex<Option<GuardStream>>>),
}

/// What has tools.
#[derive(Clone)]
pub(crate) enum Target {
    Scope(Scope),
    Catalog(Catalog),
}

/// `None` once the runtime is closed.
pub(crate) struct Objects(RwLock<Option<Table>>);

struct Table {
    by_key: HashMap<u64, Object>,
    last_key: u64,
}

impl Objects {
    /// The key of the runtime itself, which stays until it is closed.
    pub const RUNTIME: u64 = 0;

    pub fn new(runtime: Runtime) -> Self {
        let by_key = HashMap::from([(Self::RUNTIME, Object::Runtime(runtime))]);
        Self(RwLock::new(Some(Table { by_key, last_key: Self::RUNTIME })))
    }

    pub fn add(&self, object: Object) -> Result<u64> {
        let mut table = self.0.write();
        let table = table.as_mut().ok_or_else(closed)?;
        table.last_key += 1;
        table.by_key.insert(table.last_key, object);
        Ok(table.last_key)
    }

    pub fn get(&self, key: u64) -> Result<Object> {
        self.0.read().as_ref().and_then(|table| table.by_key.get(&key).cloned()).ok_or_else(closed)
    }

    pub fn remove(&self, key: u64) -> Option<Object> {
        self.0.write().as_mut().filter(|_| key != Self::RUNTIME)?.by_key.remove(&key)
    }

    pub fn close(&self) {
        let table = self.0.write().take();
        drop(table);
    }
}

impl Target {
    pub async fn catalog(&self) -> Catalog {
        match self {
            Self::Scope(scope) => scope.catalog().await,
            Self::Catalog(catalog) => catalog.clone(),
        }
    }
}

pub(crate) fn closed() -> Error {
    Error::new(ErrorKind::Unavailable, "the runtime is closed. Open a new one.")
}
