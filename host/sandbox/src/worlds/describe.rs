//! What each world uses to ask a linked component to describe itself, and to refuse one that does it wrongly.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use toolcell_catalog::internal::text::{clip, duration};
use toolcell_catalog::{Error, ErrorKind, Limits, Plugin, Result};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{self, Component as Compiled, ComponentExportIndex, InstancePre, TypedFunc};
use wasmtime::{Store, format_err};

use crate::compile::{SourceLines, descriptor};
use crate::instance::{Code, Instance, SharedEngine};
use crate::store::{PluginBinding, State};

const DESCRIPTIONS_AT_ONCE: usize = 8;
const SCHEMA_COMPILATIONS_AT_ONCE: usize = 2;
/// How many of the operations that are left out are named with their reason. The rest are only counted.
const MAX_REASONS: usize = 20;
const ADVICE_TO_AUTHOR: &str = "The plugin's author must mend this.";

/// Finds the `describe` function of a new instance, and may check the types of its other exports.
type FindDescribe<'a> =
    dyn Fn(&mut Store<State>, component::Instance) -> wasmtime::Result<TypedFunc<(), (String,)>> + Sync + 'a;

/// Limits how many components are being described at once.
pub(crate) struct DescribePermits {
    instances: Semaphore,
    schemas: Semaphore,
}

impl DescribePermits {
    pub fn new() -> Self {
        Self {
            instances: Semaphore::new(DESCRIPTIONS_AT_ONCE),
            schemas: Semaphore::new(SCHEMA_COMPILATIONS_AT_ONCE),
        }
    }

    /// Runs work that compiles many schemas on a blocking thread, for a few components at a time.
    pub async fn compile_schemas<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T> {
        let _permit = self.schemas.acquire().await;
        off_thread(work).await
    }
}

/// A component that is compiled and linked, but not yet described.
pub(crate) struct Candidate<'a> {
    pub engine: &'a Arc<SharedEngine>,
    pub permits: &'a DescribePermits,
    pub plugin: &'a Plugin,
    pub linked: InstancePre<State>,
    pub source_lines: Option<Arc<SourceLines>>,
    pub has_interpreter: bool,
}

impl Candidate<'_> {
    pub(super) fn compiled(&self) -> &Compiled {
        self.linked.component()
    }

    /// Returns the component as code that asks for no grants.
    pub(super) fn code(&self) -> Code {
        Code::new(self.linked.clone(), Arc::default(), self.source_lines.clone())
    }

    /// Calls `describe` on a new instance. All scopes share the answer, so it runs with no settings and fixed limits.
    pub(super) async fn call_describe(&self, find_describe: &FindDescribe<'_>) -> Result<String> {
        let mut limits = Limits::default();
        // A quick build of Python or JavaScript runs the author's top-level code here.
        let is_interpreter = self.has_interpreter;
        limits.fuel = if is_interpreter { u64::MAX } else { 1_000_000_000 };
        limits.timeout = Duration::from_secs(if is_interpreter && self.engine.kind.quick { 30 } else { 5 });
        limits.memory = 512 << 20;
        limits.output = descriptor::MAX_SIZE;
        let binding = PluginBinding::without_grants(self.plugin.name());
        let code = self.code();

        let _permit = self.permits.instances.acquire().await;
        let (kind, what) = loop {
            let mut instance = Instance::new(self.engine, &code, binding.clone());
            let describing = async {
                let mut run = instance.run(&limits, None);
                let outcome = async {
                    run.begin()?;
                    let (store, &describe) = run.instance.start(&code, find_describe).await?;
                    describe.call_async(store, ()).await
                };
                outcome.await.map_err(|error| run.fail(error))
            };
            match timeout(limits.timeout, describing).await {
                Ok(Ok((description,))) => return Ok(description),
                Ok(Err(error)) if error.found_no_room() && self.engine.make_room() => {}
                Ok(Err(error)) if error.is_type_mismatch() => return Err(wrong_exports(&error.error)),
                Ok(Err(error)) => break (error.kind(), error.what()),
                Err(_) => {
                    let what =
                        format!("did not answer within its time limit of {}", duration(limits.timeout));
                    break (ErrorKind::Timeout, what);
                }
            }
        };
        let advice =
            if is_host_error(kind) { "It is tried again at the next reload." } else { ADVICE_TO_AUTHOR };
        Err(Error::new(kind, format!("asked to describe itself, it {what}. {advice}")))
    }

    /// See [`DescribePermits::compile_schemas`].
    pub(super) async fn compile_schemas<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T> {
        self.permits.compile_schemas(work).await
    }
}

/// An interface that a component exports.
pub(super) struct Interface<'a> {
    compiled: &'a Compiled,
    index: ComponentExportIndex,
}

impl<'a> Interface<'a> {
    pub fn find(compiled: &'a Compiled, name: &str) -> Option<Self> {
        Some(Self { compiled, index: compiled.get_export_index(None, name)? })
    }

    /// Finds a function of the interface. The error refuses the component.
    pub fn function(&self, name: &str) -> Result<ComponentExportIndex> {
        match self.compiled.get_export(Some(&self.index), name) {
            Some((ComponentItem::ComponentFunc(_), index)) => Ok(index),
            _ => Err(wrong_exports(&format_err!("there is no function `{name}`"))),
        }
    }
}

/// Whether the host, and not the plugin, is to blame for an error of this kind.
pub(crate) fn is_host_error(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Busy | ErrorKind::Internal)
}

/// Returns the error that refuses a component.
pub(crate) fn refused(why: String) -> Error {
    Error::new(ErrorKind::Unavailable, why)
}

pub(super) fn wrong_exports(error: &wasmtime::Error) -> Error {
    let why = format!("{error:#}");
    let why = clip(&why, 500);
    refused(format!("its exports do not match toolcell:plugin@0.1.0: {why}. Build it against that WIT."))
}

pub(super) fn invalid_description(why: impl Display) -> String {
    format!("{why}. {ADVICE_TO_AUTHOR}")
}

/// Keeps the first reasons why `things` are left out, and counts the rest.
pub(super) fn shorten_reasons(reasons: &mut Vec<String>, things: &str) {
    if reasons.len() > MAX_REASONS {
        let more = reasons.drain(MAX_REASONS..).count();
        reasons.push(format!("{more} more {things} are left out."));
    }
}

/// Runs a step of loading on a blocking thread. Its error refuses the component.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T> {
    let outcome = spawn_blocking(work).await;
    outcome
        .unwrap_or_else(|error| Err(format!("the host failed while it loaded it: {error}")))
        .map_err(refused)
}
