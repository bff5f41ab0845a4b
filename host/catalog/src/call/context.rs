//! A call in progress, and the calls that it makes to other tools.

use std::any::Any;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use easy_ext::ext;
use parking_lot::Mutex;
use serde_json::Value;

use crate::call::audit::{Subject, Unknown};
use crate::call::catalog::{NotFound, Wanted};
use crate::call::{Catalog, CatalogExt, Tool, dispatch};
use crate::model::{
    Arguments, CallOptions, Error, ErrorKind, Limits, LimitsExt, LogLevel, Output, Progress, Result, ScopeId,
    Share, Usage,
};

/// How many tools may be waiting on one another in one call.
const MAX_NESTING: usize = 4;
const MAX_REFUSALS: usize = 8;
/// A caller keeps one part in this many of its fuel, so that it can still answer when a nested call burns the rest.
const FUEL_RESERVE: u64 = 100;

/// A call in progress, as the hook and the tool see it. Cloning it is cheap.
#[derive(Clone)]
pub struct Call(pub(crate) Arc<State>);

pub(crate) struct State {
    pub catalog: Catalog,
    pub options: CallOptions,
    pub began: Instant,
    pub deadline: Instant,
    /// The call that made this one.
    pub parent: Option<Call>,
    tool: Target,
    /// The arguments as the caller wrote them.
    pub arguments: String,
    /// The arguments as a lenient check has mended them, if it did.
    pub coerced: OnceLock<String>,
    limits: Limits,
    fuel: AtomicU64,
    peak_memory: AtomicU64,
    warm: OnceLock<bool>,
    refusals: Mutex<Vec<String>>,
    met_outage: AtomicBool,
    made_request: AtomicBool,
}

pub(crate) enum Target {
    /// An index, not a clone: scopes share tools, and would contend for the count.
    Listed(usize),
    Unlisted(Tool),
}

impl Target {
    fn among<'a>(&'a self, catalog: &'a Catalog) -> &'a Tool {
        match self {
            Self::Listed(position) => &catalog.entries()[*position],
            Self::Unlisted(tool) => tool,
        }
    }
}

impl Call {
    pub(crate) fn new(
        catalog: Catalog,
        tool: Target,
        arguments: Arguments,
        mut options: CallOptions,
        parent: Option<Call>,
        began: Instant,
    ) -> Self {
        options.ensure_call_id();
        let mut limits =
            options.applied_to(tool.among(&catalog).limits()).capped(&catalog.dispatcher().ceilings);
        // Or a tool could get round its fuel limit by calling others.
        for caller in upwards_from(parent.as_ref()) {
            let left = caller.limits_left().fuel;
            limits.fuel = limits.fuel.min(left - left / FUEL_RESERVE);
        }
        let timeout = began + limits.timeout;
        Self(Arc::new(State {
            deadline: options.deadline.map_or(timeout, |deadline| deadline.min(timeout)),
            arguments: arguments.0,
            coerced: OnceLock::new(),
            fuel: AtomicU64::new(0),
            peak_memory: AtomicU64::new(0),
            warm: OnceLock::new(),
            refusals: Mutex::default(),
            met_outage: AtomicBool::new(false),
            made_request: AtomicBool::new(false),
            catalog,
            options,
            began,
            parent,
            tool,
            limits,
        }))
    }

    /// Whom the call is for.
    pub fn scope(&self) -> &ScopeId {
        self.0.catalog.scope()
    }

    /// The snapshot that the call was made from.
    pub fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    /// What is called.
    pub fn tool(&self) -> &Tool {
        self.0.tool.among(&self.0.catalog)
    }

    /// The arguments, which have passed the tool's schema. Of a key that is given twice, the last counts.
    pub fn arguments(&self) -> Value {
        crate::model::json::value_of(self.arguments_json())
    }

    /// The arguments as the caller wrote them, except for what a [lenient](CallOptions::lenient) call has mended.
    pub fn arguments_json(&self) -> &str {
        self.0.coerced.get().unwrap_or(&self.0.arguments)
    }

    /// The id from [`CallOptions::call_id`], or else a random one. A nested call has its caller's, but a step of a
    /// plan has the id that the plan gave it, such as `code-exec-2`.
    pub fn call_id(&self) -> Option<&str> {
        self.0.options.call_id_text()
    }

    /// See [`CallOptions::user`].
    pub fn user(&self) -> Option<&str> {
        self.0.options.user.as_deref()
    }

    /// See [`CallOptions::session`].
    pub fn session(&self) -> Option<&str> {
        self.0.options.session.as_deref()
    }

    /// The value given to [`CallOptions::data`], if it is a `T`.
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.0.options.data.as_deref()?.downcast_ref()
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Tells the caller how far the work is.
    pub fn progress(&self, done: f64, total: Option<f64>, message: Option<String>) {
        // JSON has no spelling for the others.
        if let Some(report) = self.0.options.on_progress.as_ref().filter(|_| done.is_finite()) {
            report(Progress { done, total: total.filter(|total| total.is_finite()), message });
        }
    }

    /// Passes a log line on to the caller, if it listens.
    pub fn log(&self, level: LogLevel, message: &str) {
        self.0.options.on_log.iter().for_each(|report| report(level, message));
    }

    /// Sets [`Usage::warm`]. The first instance that serves the call decides.
    pub fn note_instance(&self, is_warm: bool) {
        self.0.warm.get_or_init(|| is_warm);
    }

    /// Adds to the call's [`Usage`].
    pub fn charge(&self, fuel: u64, peak_memory: u64) {
        self.0.fuel.fetch_add(fuel, Relaxed);
        self.0.peak_memory.fetch_max(peak_memory, Relaxed);
    }

    /// Calls another tool of the same snapshot by its catalog name, on this call's permit and within its
    /// deadline. The hook sees that call too.
    pub async fn call_tool(&self, name: &str, arguments: impl Into<Arguments>) -> Result<Output> {
        let (arguments, options) = (arguments.into(), self.0.options.for_nested_call(self.0.deadline));
        // What a plugin was granted does not depend on what its caller may see.
        let catalog = self.catalog().whole();
        let tool = match catalog.position(Wanted::Name(name)) {
            Some(position) => Target::Listed(position),
            None => {
                let NotFound { wanted, error } = catalog.not_found(Wanted::Name(name));
                let (scope, parent) = (self.scope().clone(), Some(self.clone()));
                let call = Unknown { scope, wanted, arguments, options, parent };
                return Err(self.catalog().dispatcher().turn_away(call, error));
            }
        };
        self.nest(tool, arguments, options).await
    }

    async fn nest(&self, tool: Target, arguments: Arguments, options: CallOptions) -> Result<Output> {
        let catalog = self.catalog().whole().clone();
        let nested = Self::new(catalog, tool, arguments, options, Some(self.clone()), Instant::now());
        if self.ancestors().count() >= MAX_NESTING {
            let message = format!("tools may call one another at most {MAX_NESTING} levels deep");
            let error = Error::new(ErrorKind::Denied, message).of_unstarted(&nested.0.options);
            self.catalog().dispatcher().record(|| Subject::Known(nested), Some(&error), Usage::default());
            return Err(error);
        }
        let _bill = Bill { from: &nested, to: self };
        Box::pin(dispatch::run(&nested)).await
    }

    pub(crate) fn is_nested(&self) -> bool {
        self.0.parent.is_some()
    }

    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &Self> {
        upwards_from(self.0.parent.as_ref())
    }

    pub(crate) fn usage(&self) -> Usage {
        Usage {
            fuel: self.0.fuel.load(Relaxed),
            time: self.0.began.elapsed(),
            peak_memory: self.0.peak_memory.load(Relaxed),
            warm: self.0.warm.get().copied(),
        }
    }
}

/// Methods of [`Call`] for Toolcell's own crates.
#[ext(CallExt)]
pub impl Call {
    /// Notes something that the tool was refused. False if it is not new, or there are enough.
    fn note_refusal(&self, refusal: &str) -> bool {
        let mut refusals = self.0.refusals.lock();
        let is_new = refusals.len() < MAX_REFUSALS && !refusals.iter().any(|known| known == refusal);
        refusals.extend(is_new.then(|| refusal.to_owned()));
        is_new
    }

    fn refusals(&self) -> Vec<String> {
        self.0.refusals.lock().clone()
    }

    /// Notes that a service of the host's, such as its database, failed the tool.
    fn note_outage(&self) {
        self.0.met_outage.store(true, Relaxed);
    }

    fn met_outage(&self) -> bool {
        self.0.met_outage.load(Relaxed)
    }

    /// Notes that a request of the tool's may have left the host.
    fn note_request(&self) {
        self.0.made_request.store(true, Relaxed);
    }

    fn made_request(&self) -> bool {
        self.0.made_request.load(Relaxed)
    }

    fn deadline(&self) -> Instant {
        self.0.deadline
    }

    /// The limits, less the fuel that is burnt.
    fn limits_left(&self) -> Limits {
        Limits { fuel: self.0.limits.fuel.saturating_sub(self.0.fuel.load(Relaxed)), ..self.0.limits }
    }

    /// Waits until the tenant has room for `bytes` of decoded values, such as a tree of the arguments.
    async fn reserve_for_values(&self, bytes: usize) -> Share {
        let mut share = self.catalog().dispatcher().values.share(self.scope().tenant());
        // A nested call could wait for ever on its own parent.
        if self.is_nested() {
            share.set(bytes)
        } else {
            share.reserve(bytes).await
        }
        share
    }

    /// [`call_tool`](Self::call_tool) for a tool that is in no catalog.
    async fn call_unlisted(&self, tool: Tool, call_id: &str, arguments: Arguments) -> Result<Output> {
        let options = self.0.options.for_nested_call(self.0.deadline).call_id(call_id);
        self.nest(Target::Unlisted(tool), arguments, options).await
    }
}

pub(crate) fn upwards_from(call: Option<&Call>) -> impl Iterator<Item = &Call> {
    std::iter::successors(call, |call| call.0.parent.as_ref())
}

/// Passes a nested call's fuel up to its parent, also when it is dropped unfinished.
struct Bill<'a> {
    from: &'a Call,
    to: &'a Call,
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        self.to.charge(self.from.0.fuel.load(Relaxed), 0);
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("scope", self.scope()).field("tool", self.tool()).finish_non_exhaustive()
    }
}
