//! The one point through which every import of a recorded or replayed guest goes.
//!
//! Such a guest runs its usual code, linked to nothing but [`intercept`]. That knows no grant: it takes any import's
//! values by their types, and reaches the real import through a [`Proxy`] in the same store.

mod proxy;
mod values;

use std::slice;
use std::sync::Arc;

use serde_json::{Value, json};
use toolcell_catalog::Call;
use toolcell_catalog::internal::{CallExt, TapingExt, workers};
use wasmtime::component::{Component, InstancePre, Linker, Resource, ResourceType, Type, Val};
use wasmtime::{AsContextMut, Store, StoreContextMut, bail, format_err};

use self::proxy::Import;
pub(super) use self::proxy::Proxy;
use self::values::{Size, from_json, to_json};
use super::{SharedEngine, charge, set_fuel, transfer_limit};
use crate::bindings::host::Context;
use crate::store::tape::{self, Mode, Player, Reply, Tape};
use crate::store::{MAX_HANDLES, OverOutputLimit, State};

/// What a guest prints or logs tells it nothing, so these run in a replay too, and are in no recording. Nor is a call
/// on a handle that one of them returned. A fix may therefore print what it likes.
const LIVE: [&str; 6] = [
    "wasi:cli/stdout#",
    "wasi:cli/stderr#",
    "wasi:cli/exit#",
    "wasi:logging/logging#",
    "toolcell:plugin/host#[method]context.log",
    "toolcell:plugin/host#[method]context.progress",
];
/// Wasmtime holds each byte of a list as a `Val`. A guest may pass this much of them at once, which is room for the largest
/// stored value, or as much as its memory limit.
const MIN_HELD_ARGUMENTS: u64 = 64 << 20;
const MAX_UNCOUNTED: usize = 4 << 20;

/// How a call to the host is answered.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    /// It is recorded, and a replay answers it from the recording.
    Taped,
    /// The host answers it, in a replay too.
    Live,
    /// It moves bytes from another stream to a live one, without the guest seeing them.
    Splice,
}

/// The guest's handles of every type are numbers on the tape. The worlds lend it a `Context`, so all are of that type.
type Handle = Resource<Context>;

/// Links a component to [`intercept`], and compiles its proxy. Blocks.
pub(super) fn link(
    engine: &SharedEngine,
    component: &Component,
) -> wasmtime::Result<(InstancePre<State>, Proxy)> {
    let (proxy, imports) = Proxy::new(engine, component)?;
    let mut linker = Linker::new(component.engine());
    for (name, imports) in imports {
        let mut interface = linker.instance(&name)?;
        for import in imports.into_iter().map(Arc::new) {
            let name = import.name.clone();
            if import.is_drop {
                interface.resource_async(&name, ResourceType::host::<Context>(), move |store, handle| {
                    let import = import.clone();
                    Box::new(async move { intercept(store, &import, vec![json!(handle)]).await.map(drop) })
                })?;
                continue;
            }
            interface.func_new_async(&name, move |mut store, _, arguments, results| {
                let import = import.clone();
                Box::new(async move {
                    let arguments = from_guest(&mut store, &import, arguments)?;
                    let result = intercept(store.as_context_mut(), &import, arguments).await?;
                    if let (Some(ty), [slot]) = (&import.result, results) {
                        let mut to_guest = |handle, _| {
                            Ok(Val::Resource(Handle::new_own(handle).try_into_resource_any(&mut store)?))
                        };
                        *slot = from_json(&result, ty, &mut to_guest)?;
                    }
                    Ok(())
                })
            })?;
        }
    }
    Ok((linker.instantiate_pre(component)?, proxy))
}

/// Gives a new instance its tape, before any code of the guest runs.
pub(super) async fn begin(store: &mut Store<State>, proxy: &Proxy) -> wasmtime::Result<()> {
    let call = store.data().current_call()?.clone();
    // Each handle is held twice, by the guest and by the proxy.
    store.set_max_component_handles(2 * MAX_HANDLES + 1);
    let held = call.limits().memory.max(MIN_HELD_ARGUMENTS).try_into().unwrap_or(usize::MAX);
    store.set_hostcall_fuel(store.hostcall_fuel().max(held));
    let (mut fuel, meter) = (store.get_fuel()?, store.data_mut().memory.suspend());
    set_fuel(&mut *store, u64::MAX)?;
    let started = proxy.start(store).await;
    store.data_mut().memory.resume(meter);
    let mode = match call.replay() {
        Some(replay) => {
            let player = Player::new(replay.clone(), call.replays_original());
            fuel = player.fuel_until_stop().map_or(fuel, |stop| stop.min(fuel));
            Mode::Replay(player)
        }
        None => Mode::Record(call.recorder(proxy.is_quick)),
    };
    set_fuel(&mut *store, fuel)?;
    let ((instance, context), state) = (started?, store.data_mut());
    state.tape = Some(Box::new(Tape::new(mode, instance, context, state.fuel_burnt)));
    Ok(())
}

fn tape<'a>(store: &'a mut StoreContextMut<'_, State>) -> wasmtime::Result<&'a mut Tape> {
    store.data_mut().tape.as_deref_mut().ok_or_else(|| format_err!("it called the host outside of a call"))
}

/// Converts a call's arguments, under the limit that they would have without a recording.
fn from_guest(
    store: &mut StoreContextMut<'_, State>,
    import: &Import,
    arguments: &[Val],
) -> wasmtime::Result<Vec<Value>> {
    if Size::of(arguments).bytes > transfer_limit(store.data().current_call()?.limits()) {
        bail!(OverOutputLimit);
    }
    let mut number = |handle: &Val| match handle {
        Val::Resource(handle) => Ok(handle.try_into_resource::<Context>(&mut *store)?.rep()),
        _ => bail!("a handle was expected"),
    };
    arguments.iter().zip(&import.parameters).map(|(value, ty)| to_json(value, ty, &mut number)).collect()
}

/// Answers one call of the guest to the host, and keeps the fuel for that apart from the guest's own.
async fn intercept(
    mut store: StoreContextMut<'_, State>,
    import: &Import,
    arguments: Vec<Value>,
) -> wasmtime::Result<Value> {
    let call = store.data().current_call()?.clone();
    charge(&mut store, &call);
    let (burnt, route) = (store.data().fuel_burnt, route(import, &arguments));
    let tape_now = tape(&mut store)?;
    tape_now.pause(burnt);
    let result = match (&mut tape_now.mode, route) {
        (Mode::Record(_), Route::Taped) => record(&mut store, import, &arguments).await,
        (Mode::Record(_), Route::Live) => forward(&mut store, import, &arguments, route).await,
        (Mode::Record(recorder), Route::Splice) => {
            recorder.give_up("it splices a stream into its standard output, which a replay could not repeat");
            forward(&mut store, import, &arguments, route).await
        }
        (Mode::Replay(_), Route::Live) => forward_unmetered(&mut store, import, &arguments).await,
        (Mode::Replay(_), _) => replay(&mut store, import, &arguments).await,
    }?;
    charge(&mut store, &call);
    // The guest goes on with a whole slice of fuel in either mode, since where a slice ends can change what it burns.
    let (fuel, burnt) = (store.get_fuel()?, store.data().fuel_burnt);
    set_fuel(&mut store, call.shared_fuel_left().unwrap_or(fuel))?;
    tape(&mut store)?.resume(burnt);
    Ok(result)
}

fn route(import: &Import, arguments: &[Value]) -> Route {
    let handles = arguments
        .iter()
        .zip(&import.parameters)
        .filter(|(_, ty)| matches!(ty, Type::Own(_) | Type::Borrow(_)));
    let are_live =
        Vec::from_iter(handles.map(|(it, _)| it.as_u64().is_some_and(|it| tape::is_live(it as u32))));
    match are_live[..] {
        _ if LIVE.iter().any(|it| import.label.starts_with(it)) => Route::Live,
        [true] => Route::Live,
        [true, ..] => Route::Splice,
        _ => Route::Taped,
    }
}

fn request(import: &Import, arguments: &[Value]) -> wasmtime::Result<String> {
    Ok(format!("{} {}", import.label, serde_json::to_string(arguments)?))
}

async fn record(
    store: &mut StoreContextMut<'_, State>,
    import: &Import,
    arguments: &[Value],
) -> wasmtime::Result<Value> {
    // The request is written first, so that it is there if the call never returns.
    if let Some(recorder) = tape(store)?.recorder() {
        recorder.push(&request(import, arguments)?);
    }
    let result = forward(store, import, arguments, Route::Taped).await?;
    match tape(store)?.recorder() {
        Some(recorder) if import.is_drop => recorder.drop_line(),
        Some(recorder) => recorder.push(&format!("\t{result}\n")),
        None => {}
    }
    Ok(result)
}

async fn replay(
    store: &mut StoreContextMut<'_, State>,
    import: &Import,
    arguments: &[Value],
) -> wasmtime::Result<Value> {
    if let Mode::Replay(player) = &mut tape(store)?.mode {
        let request = request(import, arguments)?;
        if import.is_drop {
            return player.follow_drop(&request).map(|()| Value::Null);
        }
        if let Reply::Recorded(result) = player.answer(&request)? {
            return Ok(serde_json::from_str(&result)?);
        }
    }
    forward_unmetered(store, import, arguments).await
}

/// Calls the real import in a replay, where the guest has no more fuel than it needs itself.
async fn forward_unmetered(
    store: &mut StoreContextMut<'_, State>,
    import: &Import,
    arguments: &[Value],
) -> wasmtime::Result<Value> {
    let fuel = store.get_fuel()?;
    set_fuel(&mut *store, u64::MAX)?;
    let result = forward(store, import, arguments, Route::Live).await;
    set_fuel(store, fuel).and(result)
}

/// Calls the real import.
async fn forward(
    store: &mut StoreContextMut<'_, State>,
    import: &Import,
    arguments: &[Value],
    route: Route,
) -> wasmtime::Result<Value> {
    let (call, guests_transfer) = (store.data().current_call()?.clone(), store.hostcall_fuel());
    let tape_before = tape(store)?;
    let mut to_proxy = |handle, is_owned| tape_before.proxy_handle(handle, is_owned).map(Val::U32);
    let arguments =
        arguments.iter().zip(&import.parameters).map(|(json, ty)| from_json(json, ty, &mut to_proxy));
    let (arguments, proxy) = (arguments.collect::<wasmtime::Result<Vec<_>>>()?, tape_before.proxy);
    // Wasmtime holds the guest's own copy of the arguments meanwhile.
    reserve(tape_before, &call, 2 * Size::of(&arguments).held).await;

    // The proxy holds only what passes through it. If the guest's limits counted that, a replay would have more room.
    let meter = store.data_mut().memory.suspend();
    store.set_hostcall_fuel(usize::MAX);
    let result = import.entry.call(store, proxy, arguments, import.result.is_some()).await;
    store.set_hostcall_fuel(guests_transfer);
    store.data_mut().memory.resume(meter);

    let Some((result, ty)) = result?.zip(import.result.as_ref()) else { return Ok(Value::Null) };
    let (tape, held) = (tape(store)?, Size::of(slice::from_ref(&result)).held);
    let json = to_json(&result, ty, &mut |handle| match handle {
        Val::U32(in_proxy) => tape.add_handle(*in_proxy, route == Route::Live),
        _ => bail!("a handle was expected"),
    });
    drop(result);
    // The result becomes as many values again on its way to the guest.
    reserve(tape, &call, held).await;
    json
}

/// Counts large values against the tenant until the guest next calls the host, and converts them on a worker.
async fn reserve(tape: &mut Tape, call: &Call, bytes: usize) {
    tape.values = None;
    if bytes > MAX_UNCOUNTED {
        tape.values = Some(call.reserve_for_values(bytes).await);
        workers::leave_executor().await;
    }
}
