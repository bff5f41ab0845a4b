//! The `detector` world: a plugin that watches a model's stream, on an instance of its own for each stream.

mod events;

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde_json::{Map, Value};
use toolcell_catalog::internal::text::{clip, duration, one_line};
use toolcell_catalog::internal::{
    Detector, DetectorInput, DetectorStream, GuardOptionsExt, LimitsExt, check_name,
};
use toolcell_catalog::{
    Digest, Error, ErrorKind, GuardOptions, Isolation, Limits, PluginSettings, Result, ScopeId, StreamEvent,
};
use wasmtime::component::{Component as Compiled, ResourceAny};

use self::bindings::{Detector as Exports, DetectorIndices};
use super::component::Component;
use super::describe::{Candidate, Interface, invalid_description, off_thread, wrong_exports};
use super::{Described, World};
use crate::bindings::types::Failure;
use crate::instance::{Code, Instance, is_host_full};
use crate::pool::{Lease, WarmKey};
use crate::store::PluginBinding;

mod bindings {
    wasmtime::component::bindgen!({
        world: "detector",
        exports: { default: async },
        with: { "toolcell:plugin/types": crate::bindings::types },
    });
}

const DETECTION: &str = "toolcell:plugin/detection@0.1.0";
const MAX_FORMATS: usize = 100;
const MAX_MESSAGE: usize = 2 << 10;

pub(super) struct DetectorWorld;

/// A component of this world, linked and described.
struct DetectorCode {
    code: Code,
    indices: DetectorIndices,
    formats: Vec<String>,
}

/// A detector component, with the name and settings that a scope gave it. It has no grants, whatever its sidecar.
struct DetectorPlugin {
    component: Component,
    detector: Arc<DetectorCode>,
    binding: Arc<PluginBinding>,
    limits: Limits,
    config: Map<String, Value>,
    /// The key of its instances in the warm cache, or `None` if they are not kept.
    fingerprint: Option<Digest>,
}

struct OpenStream {
    guest: StreamInstance,
    watcher: ResourceAny,
    key: Option<WarmKey>,
    erasures_before: u64,
    /// A bit for each ASCII character that the detector waits for.
    awaited: u128,
}

/// An instance while it serves a stream.
struct StreamInstance {
    component: Component,
    instance: Lease<Box<Instance>>,
    limits: Limits,
    /// The fuel that the stream has used so far.
    fuel: u64,
}

#[async_trait]
impl World for DetectorWorld {
    fn name(&self) -> Option<&'static str> {
        Some("detector")
    }

    fn matches(&self, compiled: &Compiled) -> Result<bool> {
        Ok(Interface::find(compiled, DETECTION).is_some())
    }

    async fn describe(&self, candidate: &Candidate<'_>) -> Result<Arc<dyn Described>> {
        let indices = DetectorIndices::new(&candidate.linked).map_err(|error| wrong_exports(&error))?;
        let description = candidate
            .call_describe(&|store, instance| {
                Ok(indices.load(store, &instance)?.toolcell_plugin_detection().func_describe())
            })
            .await?;
        let formats = off_thread(move || parse_formats(&description).map_err(invalid_description)).await?;
        Ok(Arc::new(DetectorCode { code: candidate.code(), indices, formats }))
    }
}

impl Described for DetectorCode {}

fn parse_formats(description: &str) -> Result<Vec<String>, String> {
    let description: Value = serde_json::from_str(description).map_err(|_| "its description is not JSON")?;
    let formats = description["formats"].as_array().map_or(&[][..], Vec::as_slice);
    let name =
        |it: &Value| Some(it.as_str().filter(|it| check_name(it).is_ok())?.to_lowercase().replace('_', "-"));
    let names = formats.iter().map(name).collect::<Option<Vec<_>>>().filter(|it| it.len() <= MAX_FORMATS);
    names.ok_or_else(|| {
        format!("its `formats` must be at most {MAX_FORMATS} names of letters, digits, `_` and `-`")
    })
}

impl Component {
    /// Returns the component as a detector with this name, if it is one. Of the settings, only the isolation and the
    /// config are used.
    pub fn detector(
        &self,
        name: &str,
        settings: &PluginSettings,
        limits: Limits,
    ) -> Option<Arc<dyn Detector>> {
        Some(Arc::new(DetectorPlugin {
            detector: self.share_described()?,
            component: self.clone(),
            binding: PluginBinding::without_grants(name),
            limits,
            config: settings.config.clone(),
            fingerprint: (settings.isolation == Isolation::Warm).then(|| self.fingerprint(name, settings)),
        }))
    }
}

#[async_trait]
impl Detector for DetectorPlugin {
    fn name(&self) -> &str {
        &self.binding.name
    }

    async fn formats(&self) -> Result<&[String]> {
        Ok(&self.detector.formats)
    }

    async fn open(
        &self,
        scope: &ScopeId,
        options: &GuardOptions,
        ceilings: &Limits,
    ) -> Result<Box<dyn DetectorStream>> {
        let DetectorCode { code, indices, .. } = &*self.detector;
        let engine = self.component.engine();
        let limits = self.limits.capped(ceilings);
        let user = options.shared_user().cloned();
        let options = options.to_json(&self.config);
        let key = self.fingerprint.map(|plugin| WarmKey { scope: scope.clone(), user, plugin });
        let erasures_before = engine.erasures.load(Relaxed);
        let mut kept = key.as_ref().and_then(|key| engine.warm.take(key));
        loop {
            let mut instance = kept
                .take()
                .unwrap_or_else(|| Lease::new(Box::new(Instance::new(engine, code, self.binding.clone()))));
            instance.store.data_mut().log_scope = Some(scope.clone());
            let mut guest = StreamInstance { component: self.component.clone(), instance, limits, fuel: 0 };
            guest.set_limits()?;
            let opening = async {
                let (store, exports) =
                    guest.instance.start(code, |store, it| indices.load(store, &it)).await?;
                exports.toolcell_plugin_detection().watcher().call_open(store, &options).await
            };
            let outcome = with_timeout(limits.timeout, pin!(opening)).await;
            let lacked_memory = matches!(&outcome, Some(Err(error)) if is_host_full(error));
            match guest.finish_run(outcome) {
                Ok(Ok(watcher)) => {
                    return Ok(Box::new(OpenStream { guest, watcher, key, erasures_before, awaited: 0 }));
                }
                Ok(Err(failure)) => return Err(guest.refusal(ErrorKind::InvalidArguments, &failure)),
                Err(_) if lacked_memory && !guest.instance.has_started() && engine.make_room() => {}
                Err(error) => return Err(error),
            }
        }
    }
}

#[async_trait]
impl DetectorStream for OpenStream {
    async fn step(&mut self, input: DetectorInput<'_>) -> Result<Vec<StreamEvent>> {
        let (guest, watcher) = (&mut self.guest, self.watcher);
        guest.set_limits()?;
        let limit = guest.limits.timeout;
        let started = guest.instance.exports::<Exports>();
        let outcome = match started.map(|(store, it)| (store, it.toolcell_plugin_detection().watcher())) {
            Err(error) => Some(Err(error)),
            Ok((store, exports)) => match input {
                DetectorInput::Text(text) => {
                    with_timeout(limit, pin!(exports.call_feed_text(store, watcher, text))).await
                }
                DetectorInput::Events(events) => {
                    let events = Vec::from_iter(events.into_iter().map(events::lower));
                    with_timeout(limit, pin!(exports.call_feed(store, watcher, &events))).await
                }
                DetectorInput::End => with_timeout(limit, pin!(exports.call_finish(store, watcher))).await,
            },
        };
        self.awaited = 0;
        match guest.finish_run(outcome)? {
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
        let Self { mut guest, watcher, key, erasures_before, .. } = *self;
        guest.set_limits()?;
        let limit = guest.limits.timeout;
        let closing = async {
            let (store, exports) = guest.instance.exports::<Exports>()?;
            let counters =
                exports.toolcell_plugin_detection().watcher().call_counters(&mut *store, watcher).await?;
            watcher.resource_drop_async(store).await.map(|()| counters)
        };
        let outcome = with_timeout(limit, pin!(closing)).await;
        let counters = guest.finish_run(outcome)?;
        guest.instance.store.data_mut().end_call();
        if let Some(key) = key.filter(|_| guest.component.engine().erasures.load(Relaxed) == erasures_before)
        {
            guest.component.engine().keep_warm(key, guest.instance, Instant::now());
        }
        Ok(serde_json::from_str(&clip(&counters, MAX_MESSAGE)).unwrap_or_default())
    }
}

impl StreamInstance {
    fn set_limits(&mut self) -> Result<()> {
        let outcome = self.instance.set_limits(&self.limits);
        outcome.map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))
    }

    /// Counts the fuel of one run of guest code, and explains its error. `outcome` is `None` if it ran out of time.
    fn finish_run<T>(&mut self, outcome: Option<wasmtime::Result<T>>) -> Result<T> {
        let left = self.instance.store.get_fuel().unwrap_or(0);
        self.fuel = self.fuel.saturating_add(self.limits.fuel.saturating_sub(left));
        let (kind, what) = match outcome {
            Some(Ok(answer)) => return Ok(answer),
            Some(Err(error)) => {
                let error = self.instance.fail(error, &self.limits);
                let frames = if error.kind() == ErrorKind::Trap { error.backtrace() } else { String::new() };
                (error.kind(), error.what() + &frames)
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

/// Runs `work` with a timeout. Nearly every chunk is done at its first poll, and then touches neither the clock nor a
/// timer. The caller pins the work, since moving it would cost a tenth of a chunk's time.
async fn with_timeout<T>(limit: Duration, mut work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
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
