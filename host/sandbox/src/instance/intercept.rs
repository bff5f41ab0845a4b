//! The one point through which every import of a recorded or replayed guest goes.
//!
//! Such a guest runs its usual code, linked to nothing but [`intercept`]. That knows no grant: it takes any import's
//! values by their types, and reaches the real import through a [`Proxy`] in the same store.

mod proxy;
mod values;

use std::sync::Arc;

use serde_json::{Value, json};
use toolcell_catalog::internal::{CallExt, TapingExt};
use wasmtime::component::{Component, InstancePre, Linker, Resource, ResourceType, Type, Val};
use wasmtime::{AsContextMut, Store, StoreContextMut, bail, format_err};

use self::proxy::Import;
pub(super) use self::proxy::Proxy;
use self::values::{from_json, to_json};
use super::{SharedEngine, charge, set_fuel};
use crate::bindings::host::Context;
use crate::store::tape::{self, Mode, Player, Reply, Tape};
use crate::store::{MAX_HANDLES, State};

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
/// The proxy's fuel for one call in a replay, where the guest has no more than it needs itself.
const REPLAY_PROXY_FUEL: u64 = 1_000_000_000;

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
    // Each handle is now held twice, and each byte of a list counts as a `Val`.
    store.set_max_component_handles(2 * MAX_HANDLES + 1);
    store.set_hostcall_fuel(store.hostcall_fuel().saturating_mul(size_of::<Val>()));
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

fn from_guest(
    store: &mut StoreContextMut<'_, State>,
    import: &Import,
    arguments: &[Val],
) -> wasmtime::Result<Vec<Value>> {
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
    let burnt = store.data().fuel_burnt;
    tape(&mut store)?.pause(burnt);
    let is_on_live_handle = matches!(import.parameters.first(), Some(Type::Own(_) | Type::Borrow(_)))
        && arguments[0].as_u64().is_some_and(|handle| tape::is_live(handle as u32));
    let is_live = (is_on_live_handle && !import.takes_two_handles())
        || LIVE.iter().any(|it| import.label.starts_with(it));
    let result = match tape(&mut store)?.mode {
        Mode::Record(_) if is_live => forward(&mut store, import, &arguments, true).await,
        Mode::Record(_) => record(&mut store, import, &arguments).await,
        Mode::Replay(_) => replay(&mut store, import, &arguments, is_live).await,
    }?;
    charge(&mut store, &call);
    // The guest goes on with a whole slice of fuel in either mode, since where a slice ends can change what it burns.
    let (fuel, burnt) = (store.get_fuel()?, store.data().fuel_burnt);
    set_fuel(&mut store, call.shared_fuel_left().unwrap_or(fuel))?;
    tape(&mut store)?.resume(burnt);
    Ok(result)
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
    if let Mode::Record(recorder) = &mut tape(store)?.mode {
        recorder.push(&request(import, arguments)?);
    }
    let result = forward(store, import, arguments, false).await?;
    match &mut tape(store)?.mode {
        Mode::Record(recorder) if import.is_drop => recorder.drop_line(),
        Mode::Record(recorder) => recorder.push(&format!("\t{result}\n")),
        Mode::Replay(_) => {}
    }
    Ok(result)
}

async fn replay(
    store: &mut StoreContextMut<'_, State>,
    import: &Import,
    arguments: &[Value],
    is_live: bool,
) -> wasmtime::Result<Value> {
    if !is_live && let Mode::Replay(player) = &mut tape(store)?.mode {
        let request = request(import, arguments)?;
        if import.is_drop {
            return player.follow_drop(&request).map(|()| Value::Null);
        }
        if let Reply::Recorded(result) = player.answer(&request)? {
            return Ok(serde_json::from_str(&result)?);
        }
    }
    let fuel = store.get_fuel()?;
    set_fuel(&mut *store, REPLAY_PROXY_FUEL)?;
    let result = forward(store, import, arguments, true).await;
    set_fuel(store, fuel).and(result)
}

/// Calls the real import.
async fn forward(
    store: &mut StoreContextMut<'_, State>,
    import: &Import,
    arguments: &[Value],
    is_live: bool,
) -> wasmtime::Result<Value> {
    let tape_before = tape(store)?;
    let mut to_proxy = |handle, is_owned| tape_before.proxy_handle(handle, is_owned).map(Val::U32);
    let arguments =
        arguments.iter().zip(&import.parameters).map(|(json, ty)| from_json(json, ty, &mut to_proxy));
    let (arguments, proxy) = (arguments.collect::<wasmtime::Result<_>>()?, tape_before.proxy);
    // The proxy holds only what passes through it. If the guest's limit counted that, a replay would have more room.
    let meter = store.data_mut().memory.suspend();
    let result = import.entry.call(store, proxy, arguments, import.result.is_some()).await;
    store.data_mut().memory.resume(meter);
    let Some((result, ty)) = result?.zip(import.result.as_ref()) else { return Ok(Value::Null) };
    let tape = tape(store)?;
    to_json(&result, ty, &mut |handle| match handle {
        Val::U32(in_proxy) => tape.add_handle(*in_proxy, is_live),
        _ => bail!("a handle was expected"),
    })
}
