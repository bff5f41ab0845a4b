//! Makes a running guest yield, so that other work gets a turn and the call's deadline can end it.
//!
//! Fuel is the only meter in a guest's code. The guest gets it in slices, and calls the host for each. After that, and
//! after every other host call, which burns no fuel, the clock says whether the guest must yield.
//!
//! The slices are wasmtime's yield interval. Wasmtime would suspend the guest after each, at ten times the cost of
//! reading the clock. So the interval is lifted while the host is called with a spent slice, and is back before any
//! guest code runs.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use toolcell_catalog::Call;
use toolcell_catalog::internal::{CallExt, workers};
use wasmtime::{AsContextMut, CallHook, CallHookHandler, Store, StoreContextMut};

use crate::compile::EngineKind;
use crate::store::{Pause, State};

/// A slice lasts about 10 µs, or 2 ms if every instruction misses the processor's caches. Cranelift's code pays for each
/// byte of a `memory.fill` or `memory.copy` beforehand, so the clock is read before a long one.
const FUEL_SLICE: u64 = 32_000;
/// Winch's code pays for those as for any instruction, so one slice can hold many.
const QUICK_FUEL_SLICE: u64 = 200;

struct Yielder;

type Outcome<'a> = Pin<Box<dyn Future<Output = wasmtime::Result<()>> + Send + 'a>>;

pub(super) fn fuel_slice(kind: EngineKind) -> u64 {
    if kind.quick { QUICK_FUEL_SLICE } else { FUEL_SLICE }
}

pub(super) fn install(store: &mut Store<State>) -> wasmtime::Result<()> {
    store.call_hook_async(Yielder);
    store.fuel_async_yield_interval(Some(store.data().slice.size))
}

/// Gives the guest this much fuel in all.
pub(crate) fn set_fuel(mut store: impl AsContextMut<Data = State>, fuel: u64) -> wasmtime::Result<()> {
    let mut store = store.as_context_mut();
    let state = store.data_mut();
    (state.fuel_mark, state.slice.end) = (fuel, fuel.saturating_sub(state.slice.size));
    store.set_fuel(fuel)
}

/// Charges a call for the fuel that its guest has burnt since the last charge.
pub(crate) fn charge(mut store: impl AsContextMut<Data = State>, call: &Call) {
    let mut store = store.as_context_mut();
    let left = store.get_fuel().unwrap_or(0);
    let state = store.data_mut();
    let burnt = std::mem::replace(&mut state.fuel_mark, left).saturating_sub(left);
    state.fuel_burnt += burnt;
    call.charge(burnt, state.memory.used);
}

impl CallHookHandler<State> for Yielder {
    // An `async fn` would allocate on every entry to the guest and every exit. Boxing a future of no size does not.
    fn handle_call_event<'own, 'store, 'future>(
        &'own self,
        mut store: StoreContextMut<'store, State>,
        event: CallHook,
    ) -> Outcome<'future>
    where
        'own: 'future,
        'store: 'future,
    {
        match on_event(&mut store, event) {
            Ok(None) => Box::pin(poll_fn(|_| Poll::Ready(Ok(())))),
            outcome => Box::pin(async move {
                match outcome? {
                    Some(Pause::OnWorker) => workers::yield_now().await,
                    _ => tokio::task::yield_now().await,
                }
                store.data_mut().clock.restart();
                Ok(())
            }),
        }
    }
}

fn on_event(store: &mut StoreContextMut<'_, State>, event: CallHook) -> wasmtime::Result<Option<Pause>> {
    match event {
        CallHook::CallingHost => {
            let is_slice_spent = store.get_fuel()? <= store.data().slice.end;
            store.data_mut().clock.note_host_call(is_slice_spent);
            if is_slice_spent {
                store.data_mut().slice.is_lifted = true;
                store.fuel_async_yield_interval(None)?;
            }
            Ok(None)
        }
        // A host call can enter the guest before it returns, to have `realloc` make room for its result.
        CallHook::CallingWasm | CallHook::ReturningFromHost => {
            if store.data().slice.is_lifted {
                begin_slice(store)?;
            }
            let State { clock, memory, .. } = store.data_mut();
            Ok(clock.pause_if_large(memory).or_else(|| clock.pause_if_due()))
        }
        CallHook::ReturningFromWasm => Ok(None),
    }
}

/// Cranelift's code does not read its fuel again after a `memory.grow` of a small constant size. If the slice ended just
/// before one, the guest loses the new slice. It never gains one.
fn begin_slice(store: &mut StoreContextMut<'_, State>) -> wasmtime::Result<()> {
    // Calls that run side by side burn one budget, so each settles its fuel after every slice.
    if let Some(call) = store.data().call.as_ref().filter(|call| call.shared_fuel_left().is_some()).cloned() {
        charge(&mut *store, &call);
        set_fuel(&mut *store, call.shared_fuel_left().unwrap_or_default())?;
    }
    let fuel = store.get_fuel()?;
    let slice = &mut store.data_mut().slice;
    (slice.end, slice.is_lifted) = (fuel.saturating_sub(slice.size), false);
    let size = slice.size;
    store.fuel_async_yield_interval(Some(size))
}
