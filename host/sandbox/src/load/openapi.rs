//! Loads an OpenAPI document, together with the component that makes its requests.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use toolcell_catalog::internal::PluginExt;
use toolcell_catalog::{Error, Plugin, Result};

use super::loader::Loader;
use crate::worlds::{Component, Document, off_thread, refused};

/// Loads a plugin that is not WebAssembly. `runner` gives the bytes of the bundled plugin `openapi`.
///
/// The future is boxed, since it loads the runner through the loader that has called it.
pub(super) fn load<'a>(
    loader: &'a Arc<Loader>,
    runner: fn() -> Vec<u8>,
    plugin: &'a Plugin,
) -> BoxFuture<'a, Result<Component>> {
    Box::pin(load_both(loader, runner, plugin))
}

async fn load_both(loader: &Arc<Loader>, runner: fn() -> Vec<u8>, plugin: &Plugin) -> Result<Component> {
    let text = plugin.clone();
    let reading = loader.describe_permits.compile_schemas(move || Document::read(text.wasm()));
    let loading = async {
        let runner = off_thread(move || Ok(Plugin::from_vec("openapi", runner()))).await??;
        loader.load_trusted(&runner).await.map_err(|error| {
            Error::new(error.kind(), format!("the bundled plugin `openapi` did not load: {error}"))
        })
    };
    let reading = async { reading.await.map_err(|error| explain(plugin, error)) };
    let (document, runner) = tokio::try_join!(reading, loading)?;
    document.into_component(plugin.digest(), runner)
}

/// A stored plugin has no file name to say what it was meant to be, so the error for any other text covers both.
fn explain(plugin: &Plugin, error: Error) -> Error {
    let start = &plugin.wasm()[..plugin.wasm().len().min(1 << 20)];
    match ["openapi", "swagger"].iter().any(|key| memchr::memmem::find(start, key.as_bytes()).is_some()) {
        true => error,
        false => refused(format!("it is not binary WebAssembly, so it was read as OpenAPI, but {error}")),
    }
}
