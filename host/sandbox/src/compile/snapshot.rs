//! Runs a component's initialiser, and rewrites the component so that it starts from the memory that was left.

mod imports;

use futures_util::FutureExt;
use toolcell_catalog::internal::text::{clip, one_line, size};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentNamedList, Instance, InstancePre, Lift, Type, WasmList};
use wasmtime::{Engine, Store, StoreLimits, StoreLimitsBuilder, Trap, format_err};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use self::imports::{CalledImport, Observed};
use super::engine::{MAX_CORE_INSTANCES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use super::outline::{Outline, not_compiled};

const INITIALIZER: &str = "toolcell:plugin/initializer@0.1.0";
/// The interface that Wizer adds to a component, with a function that reads each of its memories and globals.
const ACCESSORS: &str = "wasmtime:wizer/access";
const MAX_FUEL: u64 = 5_000_000_000;
/// How much larger than its file a component's memory may be. The snapshot is held and cached as code, by the limits
/// that go with the file's size, and Wizer needs up to 20 bytes for each of its bytes.
const MAX_ADDED_MEMORY: usize = 16 << 20;
/// The most bytes that the initialiser passes to one call of an import.
const MAX_TRANSFER: usize = 1 << 20;
/// Reading a memory grows it by a page, and none is read more than twice.
const READING_ROOM: usize = 2 << 16;

/// An instance of the component, with Wizer's accessors.
struct Guest {
    store: Store<Data>,
    instance: Instance,
}

struct Data {
    limits: StoreLimits,
    observed: Observed,
}

/// What Wizer reads in place of a live instance. Its accessors cannot fail, so the first error is kept here.
struct Initialized {
    guest: Guest,
    memory: Vec<u8>,
    error: Option<wasmtime::Error>,
}

/// Whether an export is the initialiser's interface, in any version that is compatible with the host's.
pub(crate) fn is_initializer(export: &str) -> bool {
    export.starts_with("toolcell:plugin/initializer@0.1.")
}

pub(super) fn has_initializer(wasm: &[u8]) -> bool {
    Outline::of(wasm).is_ok_and(|outline| outline.exports.iter().any(|name| is_initializer(name)))
}

/// Returns the component as its initialiser leaves it, or why it is refused.
pub(super) fn take(engine: &Engine, wasm: &[u8]) -> Result<Vec<u8>, String> {
    let wizer = Wizer::new();
    let (context, instrumented) = wizer.instrument_component(wasm).map_err(|error| unsuitable(&error))?;
    let component = Component::new(engine, instrumented).map_err(|error| not_compiled(&error))?;
    let memory_accessor = memory_accessor(&component).map_err(|error| unsuitable(&error))?;
    let linked = imports::link(&component).map_err(|error| unsuitable(&error))?;

    // The bytes that differ between these two hold the language's seed for hash tables, and whether it has one yet.
    let mut spare = Guest::start(&linked, wasm.len() + MAX_ADDED_MEMORY)?;
    let unseeded = spare.memory(&memory_accessor)?;
    spare.run::<()>("draw-hash-seed")?;
    let seeded = spare.memory(&memory_accessor)?;

    let mut guest = Guest::start(&linked, wasm.len() + MAX_ADDED_MEMORY)?;
    if let (Err(message),) = guest.run::<(Result<(), String>,)>("initialize")? {
        return Err(failed(&format!("failed: {}", one_line(&clip(&message, 500)))));
    }
    if guest.store.data().observed.drew_hash_seed && !spare.store.data().observed.drew_hash_seed {
        return Err(failed("asked for a seed for hash tables, but its `draw-hash-seed` does not"));
    }
    let mut memory = guest.memory(&memory_accessor)?;
    // With those bytes put back, each instance asks for a seed of its own.
    for ((byte, before), after) in memory.iter_mut().zip(unseeded).zip(seeded) {
        if before != after {
            *byte = before;
        }
    }

    let mut initialized = Initialized { guest, memory, error: None };
    let snapshot = wizer.snapshot_component(&context, &mut initialized).now_or_never();
    match (snapshot, initialized.error) {
        (Some(Ok(snapshot)), None) => Ok(snapshot),
        (_, Some(error)) | (Some(Err(error)), _) => Err(unsuitable(&error)),
        (None, None) => unreachable!("no accessor waits"),
    }
}

/// Returns the name of the accessor of the component's only memory.
fn memory_accessor(component: &Component) -> wasmtime::Result<String> {
    let mut names = Vec::new();
    if let Some((ComponentItem::ComponentInstance(accessors), _)) = component.get_export(None, ACCESSORS) {
        for (name, export) in accessors.exports(component.engine()) {
            if let ComponentItem::ComponentFunc(function) = export.ty
                && function.results().any(|result| matches!(result, Type::List(_)))
            {
                names.push(name.to_owned());
            }
        }
    }
    match <[String; 1]>::try_from(names) {
        Ok([name]) => Ok(name),
        Err(names) => Err(format_err!("it has {} memories instead of one", names.len())),
    }
}

impl Guest {
    fn start(linked: &InstancePre<Data>, max_memory: usize) -> Result<Self, String> {
        let limits = StoreLimitsBuilder::new()
            .memory_size(max_memory + READING_ROOM)
            .table_elements(MAX_TABLE_ELEMENTS)
            .tables(MAX_TABLES as usize)
            .instances(MAX_CORE_INSTANCES as usize)
            .trap_on_grow_failure(true)
            .build();
        let mut store = Store::new(linked.engine(), Data { limits, observed: Observed::default() });
        store.limiter(|data| &mut data.limits);
        store.set_hostcall_fuel(MAX_TRANSFER);
        match store.set_fuel(MAX_FUEL).and_then(|()| linked.instantiate(&mut store)) {
            Ok(instance) => Ok(Self { store, instance }),
            Err(error) => Err(explain(&error, &store.data().observed)),
        }
    }

    /// Runs a function of the initialiser's interface.
    fn run<R: ComponentNamedList + Lift + 'static>(&mut self, name: &str) -> Result<R, String> {
        self.call(INITIALIZER, name).map_err(|error| explain(&error, &self.store.data().observed))
    }

    fn memory(&mut self, accessor: &str) -> Result<Vec<u8>, String> {
        self.store.set_hostcall_fuel(usize::MAX);
        let read = self.call::<(WasmList<u8>,)>(ACCESSORS, accessor);
        self.store.set_hostcall_fuel(MAX_TRANSFER);
        match read {
            Ok((memory,)) => Ok(memory.as_le_slice(&self.store).to_vec()),
            Err(error) => Err(unsuitable(&error.context("its memory must be able to grow by two pages"))),
        }
    }

    fn call<R: ComponentNamedList + Lift + 'static>(
        &mut self,
        interface: &str,
        name: &str,
    ) -> wasmtime::Result<R> {
        let Self { store, instance } = self;
        let interface = instance.get_export_index(&mut *store, None, interface);
        let function = interface.and_then(|it| instance.get_export_index(&mut *store, Some(&it), name));
        let function = function.ok_or_else(|| format_err!("there is no function `{name}`"))?;
        instance.get_typed_func::<(), R>(&mut *store, function)?.call(store, ())
    }
}

impl Initialized {
    fn global<T: Lift + Default + 'static>(&mut self, interface: &str, accessor: &str) -> T {
        match self.guest.call::<(T,)>(interface, accessor) {
            Ok((value,)) => value,
            Err(error) => {
                self.error.get_or_insert(error);
                T::default()
            }
        }
    }
}

impl ComponentInstanceState for Initialized {
    async fn call_func_ret_list_u8(&mut self, _: &str, _: &str, contents: impl FnOnce(&[u8]) + Send) {
        contents(&self.memory);
    }

    async fn call_func_ret_s32(&mut self, interface: &str, accessor: &str) -> i32 {
        self.global(interface, accessor)
    }

    async fn call_func_ret_s64(&mut self, interface: &str, accessor: &str) -> i64 {
        self.global(interface, accessor)
    }

    async fn call_func_ret_f32(&mut self, interface: &str, accessor: &str) -> u32 {
        self.global::<f32>(interface, accessor).to_bits()
    }

    async fn call_func_ret_f64(&mut self, interface: &str, accessor: &str) -> u64 {
        self.global::<f64>(interface, accessor).to_bits()
    }
}

/// Explains why the initialiser did not return.
fn explain(error: &wasmtime::Error, observed: &Observed) -> String {
    let cause = error.root_cause().to_string();
    // A panic is logged first. Whatever goes wrong while the guest then aborts is not the cause.
    failed(&match (&observed.last_error, error.downcast_ref(), error.downcast_ref()) {
        (Some(message), ..) => format!("crashed: {}", one_line(message)),
        (_, Some(CalledImport(name)), _) => format!(
            "called {}. It cannot print, or use the clock, random numbers, variables, files or the network, since \
             all instances share what it leaves. Do that in a call",
            clip(name, 200)
        ),
        (_, _, Some(Trap::OutOfFuel)) => format!("used up its fuel limit of {MAX_FUEL}"),
        // Wasmtime has no type for this error.
        _ if cause.starts_with("forcing trap when growing memory") => {
            format!("needed over {} of memory beyond the size of its file", size(MAX_ADDED_MEMORY as u64))
        }
        _ => format!("crashed: {}", one_line(&clip(&cause, 500))),
    })
}

fn failed(what: &str) -> String {
    format!("its initialiser {}. The plugin's author must mend this.", what.trim_end_matches('.'))
}

fn unsuitable(error: &wasmtime::Error) -> String {
    let why = format!("{error:#}");
    format!("it cannot start from a snapshot: {}. Build it without an initialiser.", clip(&why, 500))
}
