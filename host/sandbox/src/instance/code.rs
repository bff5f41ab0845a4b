//! A component that is ready to be instantiated, and its copies for the other pools.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use tokio::sync::OnceCell;
use toolcell_catalog::Digest;
use wasmtime::component::types::{ComponentExtern, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre};

use super::SharedEngine;
use super::intercept::{self, Proxy};
use crate::compile::{Requests, SourceLines};
use crate::store::State;

/// A component with its imports resolved, and the grants that it asks for.
pub(crate) struct Code {
    pub linked: InstancePre<State>,
    pub requests: Arc<Requests>,
    pub(super) source_lines: Option<Arc<SourceLines>>,
    /// In the copy for recorded and replayed calls: the way to the real imports.
    pub(super) proxy: Option<Proxy>,
    intercepted: OnceCell<Result<Arc<Code>, String>>,
    /// In a copy: the index of each of its exports, by the index in the original.
    exports: HashMap<ComponentExportIndex, ComponentExportIndex>,
    resident: OnceLock<Box<Code>>,
    is_copying: AtomicBool,
}

impl Code {
    pub fn new(
        linked: InstancePre<State>,
        requests: Arc<Requests>,
        source_lines: Option<Arc<SourceLines>>,
    ) -> Self {
        Self {
            linked,
            requests,
            source_lines,
            proxy: None,
            intercepted: OnceCell::new(),
            exports: HashMap::new(),
            resident: OnceLock::new(),
            is_copying: false.into(),
        }
    }

    /// Returns the index in this code of an export that was looked up in the original.
    pub fn export(&self, original: ComponentExportIndex) -> ComponentExportIndex {
        self.exports.get(&original).copied().unwrap_or(original)
    }

    /// Returns the copy whose instances come from the resident pool. The first call begins to make it, and no call waits.
    pub fn resident(self: &Arc<Self>, engine: &Arc<SharedEngine>, digest: Digest) -> Option<&Self> {
        if self.proxy.is_some() {
            return None;
        }
        if self.resident.get().is_none() && !self.is_copying.swap(true, Relaxed) {
            let (code, engine) = (self.clone(), engine.clone());
            tokio::task::spawn_blocking(move || {
                match engine.link_resident(code.linked.component(), digest) {
                    Ok(Some(linked)) => drop(code.resident.set(Box::new(code.copy(linked)))),
                    Ok(None) => {}
                    Err(error) => tracing::warn!(
                        "large plugins' fresh calls get no resident pool, and are slower: {error:#}"
                    ),
                }
            });
        }
        self.resident.get().map(Box::as_ref)
    }

    /// Returns the copy whose instances record or replay their call, or why there can be none.
    pub async fn intercepted(self: &Arc<Self>, engine: &Arc<SharedEngine>) -> Result<Arc<Self>, String> {
        let (code, engine) = (self.clone(), engine.clone());
        let link = move || {
            let (linked, proxy) =
                intercept::link(&engine, code.linked.component()).map_err(|it| format!("{it:#}"))?;
            Ok(Arc::new(Self { proxy: Some(proxy), ..code.copy(linked) }))
        };
        let linking =
            async || tokio::task::spawn_blocking(link).await.unwrap_or_else(|it| Err(it.to_string()));
        self.intercepted.get_or_init(linking).await.clone()
    }

    /// Returns a copy whose instances have the stack and the pool of scripts. Blocks.
    pub fn for_scripts(&self, engine: &SharedEngine, digest: Digest) -> wasmtime::Result<Self> {
        Ok(self.copy(engine.link_for_scripts(self.linked.component(), digest)?))
    }

    fn copy(&self, linked: InstancePre<State>) -> Self {
        let (original, mut exports) = (self.linked.component(), HashMap::new());
        let component_type = original.component_type();
        let listed = Vec::from_iter(component_type.exports(original.engine()));
        pair_exports([original, linked.component()], [None, None], listed, &mut exports);
        Self { exports, ..Self::new(linked, self.requests.clone(), self.source_lines.clone()) }
    }
}

/// Looks up each of the `listed` exports of one instance in both components, and so on within them.
fn pair_exports(
    components @ [original, copy]: [&Component; 2],
    [in_original, in_copy]: [Option<&ComponentExportIndex>; 2],
    listed: Vec<(&str, ComponentExtern<'_>)>,
    pairs: &mut HashMap<ComponentExportIndex, ComponentExportIndex>,
) {
    for (name, export) in listed {
        let Some((old, new)) =
            original.get_export_index(in_original, name).zip(copy.get_export_index(in_copy, name))
        else {
            continue;
        };
        pairs.insert(old, new);
        if let ComponentItem::ComponentInstance(instance) = export.ty {
            let inner = instance.exports(original.engine()).collect();
            pair_exports(components, [Some(&old), Some(&new)], inner, pairs);
        }
    }
}
