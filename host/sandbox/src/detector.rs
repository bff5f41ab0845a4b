//! The host's side of the `detector` world.

mod events;

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value};
use toolcell_catalog::internal::text::{clip, duration, one_line};
use toolcell_catalog::internal::{
    Detector, DetectorInput, DetectorStream, GuardOptionsExt, LimitsExt, check_name,
};
use toolcell_catalog::{Digest, Error, ErrorKind, GuardOptions, Limits, Result, ScopeId, StreamEvent};
use wasmtime::Store;
use wasmtime::component::ResourceAny;

use self::bindings::exports::toolcell::plugin::detection::Guest;
pub(crate) use self::bindings::{Detector as Exports, DetectorPre};
use crate::Component;
use crate::context::bindings::toolcell::plugin::types::Failure;
use crate::engine::Machine;
use crate::fault::{Fault, is_host_full};
use crate::instance::{FUEL_CHECKPOINT, Instance, arm};
use crate::role::Role;
use crate::state::State;
use crate::warm::{Key, Lease};

mod bindings {
    wasmtime::component::bindgen!({
        world: "detector",
        exports: { default: async },
        with: { "toolcell:plugin/types": crate::context::bindings::toolcell::plugin::types },
    });
}

const MAX_FORMATS: usize = 100;
const MAX_MESSAGE: usize = 2 << 10;

/// A component of this world, linked and described.
pub(crate) struct Detection {
    pub linked: DetectorPre<State>,
    pub formats: Vec<String>,
}

/// One under a name, with settings. Its role has no grants, whatever its sidecar says.
pub(crate) struct DetectorPlugin {
    pub component: Component,
    pub detection: Arc<Detection>,
    pub role: Arc<Role>,
    pub limits: Limits,
    pub config: Map<String, Value>,
    /// What its instances are kept under, if they are.
    pub fingerprint: Option<Digest>,
}

struct OpenStream {
    guest: Running,
    watcher: ResourceAny,
    key: Option<Key>,
    /// A set of ASCII characters.
    awaited: u128,
}

/// An instance while it serves a stream.
struct Running {
    component: Component,
    instance: Lease<Box<Instance>>,
    limits: Limits,
    fuel: u64,
}

pub(crate) fn parse_formats(description: &str) -> Result<Vec<String>, String> {
    let description: Value = serde_json::from_str(description).map_err(|_| "its description is not JSON")?;
    let formats = description["formats"].as_array().map_or(&[][..], Vec::as_slice);
    let name =
        |it: &Value| Some(it.as_str().filter(|it| check_name(it).is_ok())?.to_lowercase().replace('_', "-"));
    let names = formats.iter().map(name).collect::<Option<Vec<_>>>().filter(|it| it.len() <= MAX_FORMATS);
    names.ok_or_else(|| {
        format!("its `formats` must be at most {MAX_FORMATS} names of letters, digits, `_` and `-`")
    })
}

impl Instance {
    /// The caller keeps the time limit, by dropping the future.
    pub async fn describe_detector(
        &mut self,
        machine: &Machine,
        linked: &DetectorPre<State>,
        limits: &Limits,
    ) -> Result<String, Fault> {
        let outcome = async {
            arm(&mut self.store, machine, limits)?;
            let (store, guest) = self.as_detector(linked).await?;
            guest.call_describe(store).await
        };
        outcome.await.map_err(|error| self.detector_fault(error, limits))
    }

    async fn as_detector(
        &mut self,
        linked: &DetectorPre<State>,
    ) -> wasmtime::Result<(&mut Store<State>, &Guest)> {
        if self.detector.is_none() {
            self.store.fuel_async_yield_interval(Some(FUEL_CHECKPOINT))?;
            self.detector = Some(Box::new(Box::pin(linked.instantiate_async(&mut self.store)).await?));
        }
        self.started_detector()
    }

    fn started_detector(&mut self) -> wasmtime::Result<(&mut Store<State>, &Guest)> {
        let exports = self.detector.as_ref().ok_or_else(|| wasmtime::format_err!("it has not started"))?;
        Ok((&mut self.store, exports.toolcell_plugin_detection()))
    }

    fn detector_fault(&mut self, error: wasmtime::Error, limits: &Limits) -> Fault {
        Fault {
            error,
            started: self.detector.is_some(),
            limits: *limits,
            last_words: self.store.data_mut().end_call(),
        }
    }
}

#[async_trait]
impl Detector for DetectorPlugin {
    fn name(&self) -> &str {
        &self.role.name
    }

    async fn formats(&self) -> Result<&[String]> {
        Ok(&self.detection.formats)
    }

    async fn open(
        &self,
        scope: &ScopeId,
        options: &GuardOptions,
        ceilings: &Limits,
    ) -> Result<Box<dyn DetectorStream>> {
        let (machine, limits, options) =
            (self.component.machine(), self.limits.capped(ceilings), options.to_json(&self.config));
        let key = self.fingerprint.map(|plugin| Key { scope: scope.clone(), plugin });
        let mut kept = key.as_ref().and_then(|key| machine.warm.take(key));
        loop {
            let mut instance = kept
                .take()
                .unwrap_or_else(|| Lease::new(Box::new(Instance::new(machine, self.role.clone()))));
            instance.store.data_mut().stream_of = Some(scope.clone());
            let mut guest = Running { component: self.component.clone(), instance, limits, fuel: 0 };
            guest.arm()?;
            let opening = async {
                let (store, exports) = guest.instance.as_detector(&self.detection.linked).await?;
                exports.watcher().call_open(store, &options).await
            };
            let outcome = within(limits.timeout, pin!(opening)).await;
            let lacked_memory = matches!(&outcome, Some(Err(error)) if is_host_full(error));
            match guest.settle(outcome) {
                Ok(Ok(watcher)) => return Ok(Box::new(OpenStream { guest, watcher, key, awaited: 0 })),
                Ok(Err(failure)) => return Err(guest.refusal(ErrorKind::InvalidArguments, &failure)),
                Err(_) if lacked_memory && guest.instance.detector.is_none() && machine.make_room() => {}
                Err(error) => return Err(error),
            }
        }
    }
}

#[async_trait]
impl DetectorStream for OpenStream {
    async fn step(&mut self, feed: DetectorInput<'_>) -> Result<Vec<StreamEvent>> {
        let (guest, watcher) = (&mut self.guest, self.watcher);
        guest.arm()?;
        let limit = guest.limits.timeout;
        let outcome = match guest.instance.started_detector().map(|(store, it)| (store, it.watcher())) {
            Err(error) => Some(Err(error)),
            Ok((store, exports)) => match feed {
                DetectorInput::Text(text) => {
                    within(limit, pin!(exports.call_feed_text(store, watcher, text))).await
                }
                DetectorInput::Events(events) => {
                    let events = Vec::from_iter(events.into_iter().map(events::lower));
                    within(limit, pin!(exports.call_feed(store, watcher, &events))).await
                }
                DetectorInput::End => within(limit, pin!(exports.call_finish(store, watcher))).await,
            },
        };
        self.awaited = 0;
        match guest.settle(outcome)? {
            Ok(events) => {
                Ok(events.into_iter().filter_map(|it| events::lift(it, &mut self.awaited)).collect())
            }
            Err(failure) => Err(guest.refusal(ErrorKind::Tool, &failure)),
        }
    }

    fn can_wait_for(&self, text: &str) -> bool {
        self.awaited != 0 && !text.bytes().any(|byte| byte.is_ascii() && self.awaited >> byte & 1 == 1)
    }

    fn usage(&self) -> (u64, u64) {
        (self.guest.fuel, self.guest.instance.memory())
    }

    async fn close(self: Box<Self>) -> Result<Value> {
        let Self { mut guest, watcher, key, .. } = *self;
        guest.arm()?;
        let limit = guest.limits.timeout;
        let closing = async {
            let (store, exports) = guest.instance.started_detector()?;
            let counters = exports.watcher().call_counters(&mut *store, watcher).await?;
            watcher.resource_drop_async(store).await.map(|()| counters)
        };
        let outcome = within(limit, pin!(closing)).await;
        let counters = guest.settle(outcome)?;
        guest.instance.store.data_mut().end_call();
        if let Some(key) = key {
            guest.component.machine().keep_warm(key, guest.instance);
        }
        Ok(serde_json::from_str(&clip(&counters, MAX_MESSAGE)).unwrap_or_default())
    }
}

impl Running {
    fn arm(&mut self) -> Result<()> {
        let armed = arm(&mut self.instance.store, self.component.machine(), &self.limits);
        armed.map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))
    }

    /// Charges for a spell of guest code, and words its fault. It has no outcome if it ran out of time.
    fn settle<T>(&mut self, outcome: Option<wasmtime::Result<T>>) -> Result<T> {
        let left = self.instance.store.get_fuel().unwrap_or(0);
        self.fuel = self.fuel.saturating_add(self.limits.fuel.saturating_sub(left));
        let (kind, what) = match outcome {
            Some(Ok(answer)) => return Ok(answer),
            Some(Err(error)) => {
                let fault = self.instance.detector_fault(error, &self.limits);
                (fault.kind(), fault.what())
            }
            None => (
                ErrorKind::Timeout,
                format!("passed its time limit of {} for a chunk", duration(self.limits.timeout)),
            ),
        };
        Err(Error::new(kind, format!("the detector '{}' {what}", self.instance.plugin())))
    }

    fn refusal(&self, kind: ErrorKind, failure: &Failure) -> Error {
        let (name, why) = (self.instance.plugin(), one_line(&clip(&failure.message, MAX_MESSAGE)));
        Error::new(kind, format!("the detector '{name}' refused the stream: {why}"))
    }
}

/// Nearly every chunk is done at its first poll, and then touches neither the clock nor a timer. The work is
/// pinned by the caller, since moving it would cost a tenth of a chunk's time.
async fn within<T>(limit: Duration, mut work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
    match poll_fn(|context| Poll::Ready(work.as_mut().poll(context))).await {
        Poll::Ready(done) => Some(done),
        Poll::Pending => {
            Box::pin(async {
                // A guest that uses up the task's budget on every turn would keep a plain timeout from firing.
                let expired = tokio::task::coop::unconstrained(tokio::time::sleep(limit));
                tokio::select! { biased; done = work => Some(done), () = expired => None }
            })
            .await
        }
    }
}
