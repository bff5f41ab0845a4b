//! The imports of a component while its initialiser runs. All but two of them trap.

use std::fmt;

use toolcell_catalog::internal::text::clip;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, InstancePre, Linker, LinkerInstance, ResourceType, Val};
use wasmtime::{Engine, format_err};

use super::Data;

/// A call of an import burns next to no fuel, so their number has a limit of its own.
const MAX_CALLS: u32 = 1000;

/// What the initialiser did with the imports that it may call.
#[derive(Default)]
pub(super) struct Observed {
    /// The last message that it logged as an error.
    pub last_error: Option<String>,
    pub drew_hash_seed: bool,
    calls: u32,
}

impl Observed {
    fn count_call(&mut self) -> wasmtime::Result<()> {
        self.calls += 1;
        wasmtime::ensure!(
            self.calls <= MAX_CALLS,
            "it logged, or asked for a seed, more than {MAX_CALLS} times"
        );
        Ok(())
    }
}

/// The trap of an import that the initialiser may not call, with the import's name.
#[derive(Debug)]
pub(super) struct CalledImport(pub String);

pub(super) fn link(component: &Component) -> wasmtime::Result<InstancePre<Data>> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    // An interface may be imported in two compatible versions.
    linker.allow_shadowing(true);
    for (name, import) in component.component_type().imports(engine) {
        define(&mut linker.root(), engine, "", name, import.ty)?;
    }
    linker.instantiate_pre(component)
}

fn define(
    linker: &mut LinkerInstance<'_, Data>,
    engine: &Engine,
    interface: &str,
    name: &str,
    item: ComponentItem,
) -> wasmtime::Result<()> {
    match item {
        ComponentItem::ComponentInstance(instance) => {
            let (mut inner, unversioned) = (linker.instance(name)?, name.split('@').next().unwrap_or(name));
            for (export_name, export) in instance.exports(engine) {
                define(&mut inner, engine, unversioned, export_name, export.ty)?;
            }
            Ok(())
        }
        ComponentItem::Resource(_) => linker.resource(name, ResourceType::host::<()>(), |_, _| Ok(())),
        ComponentItem::ComponentFunc(_) => define_function(linker, interface, name),
        _ => Ok(()),
    }
}

fn define_function(
    linker: &mut LinkerInstance<'_, Data>,
    interface: &str,
    name: &str,
) -> wasmtime::Result<()> {
    match (interface, name) {
        ("wasi:random/insecure-seed", "insecure-seed") => linker.func_wrap(name, |mut store, (): ()| {
            store.data_mut().observed.count_call()?;
            store.data_mut().observed.drew_hash_seed = true;
            let random = || getrandom::u64().map_err(|error| format_err!("{error}"));
            Ok(((random()?, random()?),))
        }),
        ("wasi:logging/logging", "log") => linker.func_new(name, |mut store, _, arguments, _| {
            store.data_mut().observed.count_call()?;
            if let [Val::Enum(level), _, Val::String(message)] = arguments
                && matches!(level.as_str(), "error" | "critical")
            {
                store.data_mut().observed.last_error = Some(clip(message, 500).into_owned());
            }
            Ok(())
        }),
        _ => {
            let called = if interface.is_empty() { name.to_owned() } else { format!("{interface}#{name}") };
            linker.func_new(name, move |_, _, _, _| Err(wasmtime::Error::new(CalledImport(called.clone()))))
        }
    }
}

impl fmt::Display for CalledImport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the initialiser called {}", self.0)
    }
}

impl std::error::Error for CalledImport {}
