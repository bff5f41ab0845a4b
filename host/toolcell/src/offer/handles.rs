//! Handles on the sandbox and on components, which hide wasmtime's types from the compiler.
//!
//! To prove a type `Send`, rustc visits every type that it contains. For [`Sandbox`] and [`Component`] that takes
//! seconds, and it is done again for each `#[async_trait]` method that can see one. The proof stops at a trait object.
//! So keep these handles, and not the sandbox's own types, in structs and across an `await`.

use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use toolcell_catalog::{Digest, Plugin, Result};
use toolcell_sandbox::{Component, Sandbox};

pub(crate) type SandboxHandle = Opaque<Sandbox>;
pub(crate) type ComponentHandle = Opaque<Component>;

/// A shared `T` behind a trait object.
#[derive(Clone)]
pub(crate) struct Opaque<T>(Arc<dyn Borrow<T> + Send + Sync>);

impl<T: Send + Sync + 'static> Opaque<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Deref for Opaque<T> {
    type Target = T;

    fn deref(&self) -> &T {
        (*self.0).borrow()
    }
}

impl<T: PartialEq> PartialEq for Opaque<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl SandboxHandle {
    /// [`Sandbox::load`], boxed because its future contains the same types.
    pub fn load<'a>(&'a self, plugin: &'a Plugin) -> BoxFuture<'a, Result<ComponentHandle>> {
        Box::pin(async { Sandbox::load(self, plugin).await.map(Opaque::new) })
    }

    /// [`Sandbox::load_bundled`], boxed for the same reason.
    #[cfg(feature = "bundled")]
    pub fn load_bundled<'a>(&'a self, plugin: &'a Plugin) -> BoxFuture<'a, Result<ComponentHandle>> {
        Box::pin(async { Sandbox::load_bundled(self, plugin).await.map(Opaque::new) })
    }

    /// The result of loading this content, if the sandbox remembers it.
    pub fn known(&self, digest: Digest) -> Option<Result<ComponentHandle>> {
        Some(Sandbox::known(self, digest)?.map(Opaque::new))
    }
}
