//! Makes a running guest yield, so that other work gets a turn and the call's deadline can end it.
//!
//! Fuel is the only meter in a guest's code. The guest gets it in slices, and comes to the host for each. There, and
//! after every other call to the host, which burns no fuel, the clock says whether its turn is over.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use toolcell_catalog::internal::workers;
use wasmtime::{AsContextMut, CallHook, CallHookHandler, Store, StoreContextMut};

use crate::store::{Pause, State};

/// A slice lasts about 10 µs, or 2 ms if every instruction misses the processor's caches. Wasmtime charges for a
/// `memory.fill` or `memory.copy` before it runs, so the clock is read before a long one.
const FUEL_SLICE: u64 = 32_000;

struct Yielder;

type Outcome<'a> = Pin<Box<dyn Future<Output = wasmtime::Result<()>> + Send + 'a>>;

pub(super) fn install(store: &mut Store<State>) -> wasmtime::Result<()> {
    store.call_hook_async(Yielder);
    store.fuel_async_yield_interval(Some(FUEL_SLICE))
}

/// Gives the guest this much fuel in all.
pub(crate) fn set_fuel(mut store: impl AsContextMut<Data = State>, fuel: u64) -> wasmtime::Result<()> {
    let mut store = store.as_context_mut();
    let state = store.data_mut();
    (state.fuel_mark, state.slice_end) = (fuel, fuel.saturating_sub(FUEL_SLICE));
    store.set_fuel(fuel)
}

impl CallHookHandler<State> for Yielder {
    // This is not an `async fn`, which would allocate on every entry to the guest and every exit from it.
    fn handle_call_event<'own, 'store, 'future>(
        &'own self,
        store: StoreContextMut<'store, State>,
        event: CallHook,
    ) -> Outcome<'future>
    where
        'own: 'future,
        'store: 'future,
    {
        match on_event(store, event) {
            Ok(None) => Box::pin(poll_fn(|_| Poll::Ready(Ok(())))),
            outcome => Box::pin(async move {
                match outcome? {
                    Some(Pause::OnWorker) => workers::yield_now().await,
                    _ => tokio::task::yield_now().await,
                }
                Ok(())
            }),
        }
    }
}

fn on_event(mut store: StoreContextMut<'_, State>, event: CallHook) -> wasmtime::Result<Option<Pause>> {
    match event {
        CallHook::CallingWasm => {
            let state = store.data_mut();
            Ok(state.turn.pause_if_large(&state.memory))
        }
        CallHook::CallingHost => {
            // With an interval, wasmtime would suspend the guest after every slice. So it has none while it refuels.
            if store.get_fuel()? <= store.data().slice_end {
                store.data_mut().is_refuelling = true;
                store.fuel_async_yield_interval(None)?;
            }
            Ok(None)
        }
        CallHook::ReturningFromHost => {
            if std::mem::take(&mut store.data_mut().is_refuelling) {
                store.data_mut().slice_end = store.get_fuel()?.saturating_sub(FUEL_SLICE);
                store.fuel_async_yield_interval(Some(FUEL_SLICE))?;
            }
            let state = store.data_mut();
            Ok(state.turn.pause_if_large(&state.memory).or_else(|| state.turn.pause_if_over()))
        }
        CallHook::ReturningFromWasm => Ok(None),
    }
}
