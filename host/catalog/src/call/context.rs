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

use crate::call::approval::Verdict;
use crate::call::audit::{Subject, UnknownCall};
use crate::call::catalog::{NotFound, Wanted};
use crate::call::parallel::Children;
use crate::call::read_only::Restriction;
use crate::call::waits::Waits;
use crate::call::{Catalog, CatalogExt, Recorder, Script, StartedCall, Tool, ToolExt, dispatch, parallel};
use crate::capacity::Deadline;
use crate::model::json::value_of;
use crate::model::{
    Arguments, CallOptions, Error, ErrorKind, Limits, LimitsExt, LogLevel, Output, Progress, Result, ScopeId,
    Share, Span, Usage,
};

/// How many tools may be waiting on one another in one call.
const MAX_NESTING: usize = 4;
const MAX_REFUSALS: usize = 8;
/// A caller keeps one part in this many of its fuel, so that it can still answer when a nested call burns the rest.
const FUEL_RESERVE: u64 = 100;

/// A call in progress, as the hook and the tool see it. Cloning it is cheap.
#[derive(Clone)]
pub struct Call(pub(crate) Arc<CallState>);

pub(crate) struct CallState {
    pub catalog: Catalog,
    pub options: CallOptions,
    pub began: Instant,
    /// When the timeout runs out, if the call never waits for a person.
    timeout_at: Instant,
    pub waits: Waits,
    /// Whether the quotas have counted the call in.
    pub is_counted: AtomicBool,
    /// Whether the quota on concurrency is to take this call and its caller for one.
    pub is_in_callers_place: AtomicBool,
    /// Whether the call has been given a slot and memory of its own.
    pub is_admitted: AtomicBool,
    /// Whether the tool has begun its work.
    pub has_started: AtomicBool,
    /// The call's number, if its caller started it without waiting for it.
    pub number: OnceLock<u32>,
    /// What the calls that this one starts have in common.
    pub children: OnceLock<Box<Children>>,
    pub verdict: OnceLock<Box<Verdict>>,
    pub restriction: Restriction,
    /// What a person must do before the call can succeed. It replaces the error that the tool makes of it.
    pub blocker: Mutex<Option<Error>>,
    /// The recording of the guest's last run.
    pub recorder: Mutex<Option<Box<Recorder>>>,
    /// The call that made this one.
    pub parent: Option<Call>,
    tool: Target,
    /// The arguments as the caller wrote them.
    pub arguments: String,
    /// The arguments after coercion, if a lenient check changed them.
    pub coerced: OnceLock<String>,
    limits: Limits,
    fuel: AtomicU64,
    peak_memory: AtomicU64,
    warm: OnceLock<bool>,
    refusals: Mutex<Vec<String>>,
    met_outage: AtomicBool,
    made_request: AtomicBool,
}

impl Deadline for CallState {
    fn at(&self) -> Instant {
        let timeout = self.waits.extend(self.timeout_at);
        let outer = self.parent.as_ref().map_or(self.options.deadline, |parent| Some(parent.0.at()));
        outer.map_or(timeout, |outer| outer.min(timeout))
    }
}

pub(crate) enum Target {
    /// An index into the catalog's entries. Scopes share tools, so cloning one would contend for its reference count.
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
        // Without this cap, a tool could get round its fuel limit by calling other tools.
        for caller in call_and_ancestors(parent.as_ref()) {
            let left = caller.limits_left().fuel;
            limits.fuel = limits.fuel.min(left - left / FUEL_RESERVE);
        }
        Self(Arc::new(CallState {
            timeout_at: began + limits.timeout,
            waits: Waits::default(),
            is_counted: AtomicBool::new(false),
            is_in_callers_place: AtomicBool::new(false),
            is_admitted: AtomicBool::new(false),
            has_started: AtomicBool::new(false),
            number: OnceLock::new(),
            children: OnceLock::new(),
            verdict: OnceLock::new(),
            restriction: Restriction::below(parent.as_ref()),
            blocker: Mutex::default(),
            recorder: Mutex::default(),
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

    /// The scope that the call is made in.
    pub fn scope(&self) -> &ScopeId {
        self.0.catalog.scope()
    }

    /// The catalog that the call was made from.
    pub fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    /// The tool that is called.
    pub fn tool(&self) -> &Tool {
        self.0.tool.among(&self.0.catalog)
    }

    /// The arguments, which have passed the tool's schema. If a key is repeated, its last value counts.
    pub fn arguments(&self) -> Value {
        value_of(self.arguments_json())
    }

    /// The arguments as the caller wrote them, except for values that a [lenient](CallOptions::lenient) call coerced.
    pub fn arguments_json(&self) -> &str {
        self.0.coerced.get().unwrap_or(&self.0.arguments)
    }

    /// The id from [`CallOptions::call_id`], or else a random one. A nested call has its caller's, but a step of a
    /// plan has the id that the plan gave it, such as `code-exec-2`.
    pub fn call_id(&self) -> Option<&str> {
        self.0.options.call_id_text()
    }

    /// The id of the key with which a server's client made the call, or `issuer:NAME` for a token.
    pub fn key_id(&self) -> Option<&str> {
        self.0.options.key_id.as_deref()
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

    /// The limits of this call, after its options and the host's ceilings are applied.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Reports progress to the caller's [`on_progress`](CallOptions::on_progress) callback, if it has one.
    pub fn progress(&self, done: f64, total: Option<f64>, message: Option<String>) {
        // JSON cannot represent NaN or infinity.
        if let Some(report) = self.0.options.on_progress.as_ref().filter(|_| done.is_finite()) {
            report(Progress { done, total: total.filter(|total| total.is_finite()), message });
        }
    }

    /// Passes a log line to the caller's [`on_log`](CallOptions::on_log) callback, if it has one.
    pub fn log(&self, level: LogLevel, message: &str) {
        if let Some(report) = &self.0.options.on_log {
            report(level, message);
        }
    }

    /// Sets [`Usage::warm`]. The first instance that serves the call decides.
    pub fn note_instance(&self, is_warm: bool) {
        self.0.warm.get_or_init(|| is_warm);
    }

    /// Adds `fuel` to the [`Usage`] of the call and its callers, and raises its peak memory to at least `peak_memory`.
    pub fn charge(&self, fuel: u64, peak_memory: u64) {
        for call in call_and_ancestors(Some(self)) {
            call.0.fuel.fetch_add(fuel, Relaxed);
        }
        self.0.peak_memory.fetch_max(peak_memory, Relaxed);
    }

    /// Calls another tool of the same catalog by its name. The nested call needs no admission of its own, and ends
    /// by this call's deadline. The hook sees the nested call too.
    pub async fn call_tool(&self, name: &str, arguments: impl Into<Arguments>) -> Result<Output> {
        // What a plugin was granted does not depend on what its caller may see.
        let nested = self.nested_named(
            self.catalog().whole(),
            name,
            arguments.into(),
            self.0.options.for_nested_call(),
        )?;
        self.run_nested(&nested).await
    }

    /// Makes a call that is nested in this one, or records and returns the error for a name that the catalog lacks.
    pub(crate) fn nested_named(
        &self,
        catalog: &Catalog,
        name: &str,
        arguments: Arguments,
        options: CallOptions,
    ) -> Result<Self> {
        if let Some(position) = catalog.position(Wanted::Name(name)) {
            return self.nested(catalog, Target::Listed(position), arguments, options);
        }
        let NotFound { wanted, error } = catalog.not_found(Wanted::Name(name));
        self.trace(|| format!("call {wanted}")).end(|| error.kind().as_str().to_owned());
        let (scope, parent) = (self.scope().clone(), Some(self.clone()));
        let call = UnknownCall { scope, wanted, arguments, options, parent };
        Err(catalog.dispatcher().record_unknown(call, error))
    }

    fn nested(
        &self,
        catalog: &Catalog,
        tool: Target,
        arguments: Arguments,
        options: CallOptions,
    ) -> Result<Self> {
        let nested = Self::new(catalog.clone(), tool, arguments, options, Some(self.clone()), Instant::now());
        if self.ancestors().count() >= MAX_NESTING {
            let message = format!("tools may call one another at most {MAX_NESTING} levels deep");
            let error = Error::new(ErrorKind::Denied, message).of_unstarted(&nested.0.options);
            catalog.dispatcher().record(|| Subject::Known(nested), Some(&error), Usage::default(), None);
            return Err(error);
        }
        Ok(nested)
    }

    async fn run_nested(&self, nested: &Self) -> Result<Output> {
        Box::pin(dispatch::run(nested)).await.inspect_err(|error| self.note_nested_error(error))
    }

    /// Keeps a nested call's error for this call's own caller, if only a person can mend it.
    pub(crate) fn note_nested_error(&self, error: &Error) {
        if error.kind() == ErrorKind::ApprovalRequired || error.consent_url().is_some() {
            self.note_blocker(error);
        }
    }

    /// Forgets what went wrong in a run whose answer is dropped, so that it cannot explain a later failure.
    pub(crate) fn forget_failures(&self) {
        *self.0.blocker.lock() = None;
        self.0.refusals.lock().clear();
        self.0.met_outage.store(false, Relaxed);
    }

    /// Whether a person must approve this call, because of its tool or because a script makes it.
    pub(crate) fn needs_approval(&self) -> bool {
        self.tool().needs_approval()
            || self.calling_script().is_some_and(|script| script.asks_before(self.tool()))
    }

    /// Whether another tool made the call.
    pub fn is_nested(&self) -> bool {
        self.0.parent.is_some()
    }

    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &Self> {
        call_and_ancestors(self.0.parent.as_ref())
    }

    pub(crate) fn usage(&self) -> Usage {
        Usage {
            fuel: self.0.fuel.load(Relaxed),
            time: self.0.began.elapsed().saturating_sub(self.0.waits.total()),
            peak_memory: self.0.peak_memory.load(Relaxed),
            warm: self.0.warm.get().copied(),
        }
    }
}

/// Methods of [`Call`] for Toolcell's own crates.
#[ext(CallExt)]
pub impl Call {
    /// Records something that the tool tried without a grant. Returns false if it is a repeat, or if the list is full.
    fn note_refusal(&self, refusal: &str) -> bool {
        let mut refusals = self.0.refusals.lock();
        let is_new = refusals.len() < MAX_REFUSALS && !refusals.iter().any(|known| known == refusal);
        if is_new {
            refusals.push(refusal.to_owned());
        }
        is_new
    }

    /// The refusals that have been recorded so far.
    fn refusals(&self) -> Vec<String> {
        self.0.refusals.lock().clone()
    }

    /// Records something that a person must do before the call can succeed. If the tool then fails, the caller gets this
    /// error in place of the tool's own, which a guest could have reworded.
    fn note_blocker(&self, error: &Error) {
        self.0.blocker.lock().get_or_insert_with(|| error.clone());
    }

    /// The call's user, in a form that is cheap to keep.
    fn shared_user(&self) -> Option<&Arc<str>> {
        self.0.options.user.as_ref()
    }

    /// The call's session, if its tool keeps an instance for each.
    fn kept_session(&self) -> Option<&Arc<str>> {
        self.0.options.session.as_ref().filter(|_| self.tool().keeps_sessions())
    }

    /// Whether the call's tenant or user has been erased since it began. Nothing of such a call may be kept.
    fn is_erased(&self) -> bool {
        self.catalog().dispatcher().erasures.covers(self)
    }

    /// The call that began it all, if this one is nested.
    fn outermost_caller(&self) -> Option<&Call> {
        self.ancestors().last()
    }

    /// Records that a service of the host, such as its database, failed while the tool was using it.
    fn note_outage(&self) {
        self.0.met_outage.store(true, Relaxed);
    }

    /// Whether [`note_outage`](CallExt::note_outage) was called.
    fn met_outage(&self) -> bool {
        self.0.met_outage.load(Relaxed)
    }

    /// Records that an HTTP request of the tool may have left the host.
    fn note_request(&self) {
        self.0.made_request.store(true, Relaxed);
    }

    /// Whether [`note_request`](CallExt::note_request) was called.
    fn made_request(&self) -> bool {
        self.0.made_request.load(Relaxed)
    }

    /// Begins a step of the call's trace, if it has one.
    fn trace(&self, what: impl FnOnce() -> String) -> Span {
        let Some(trace) = &self.0.options.trace else { return Span::default() };
        trace.begin(self.outermost_caller().unwrap_or(self).0.began, self.ancestors().count(), &what())
    }

    /// When the call was made.
    fn began(&self) -> Instant {
        self.0.began
    }

    /// When the call must end: at its timeout or at the caller's deadline, whichever is earlier. Waiting for a
    /// person moves the timeout.
    fn deadline(&self) -> Instant {
        self.0.at()
    }

    /// The call's limits, less the fuel that it has used.
    fn limits_left(&self) -> Limits {
        Limits { fuel: self.0.limits.fuel.saturating_sub(self.0.fuel.load(Relaxed)), ..self.0.limits }
    }

    /// The fuel that is left to this call, if other calls may be burning the same fuel meanwhile.
    fn shared_fuel_left(&self) -> Option<u64> {
        call_and_ancestors(Some(self)).find(|call| call.0.children.get().is_some())?;
        let spare =
            |caller: &Call| caller.limits_left().fuel.saturating_sub(caller.limits().fuel / FUEL_RESERVE);
        Some(self.ancestors().map(spare).fold(self.limits_left().fuel, u64::min))
    }

    /// Like [`call_tool`](Call::call_tool), but the call runs beside this one. It is admitted and counted as any other.
    fn start_tool(&self, name: &str, arguments: Arguments) -> StartedCall {
        parallel::start(self, name, arguments)
    }

    /// The script that this call runs, if it is a call of `run_code`.
    fn script(&self) -> Option<&Script> {
        self.0.children.get()?.script.as_ref()
    }

    /// The script that made this call itself, and not through another tool.
    fn calling_script(&self) -> Option<&Script> {
        self.0.parent.as_ref()?.script()
    }

    /// Whether a quota on concurrency must let this call start, since its caller is counted for both.
    fn is_in_callers_place(&self) -> bool {
        self.0.is_in_callers_place.load(Relaxed)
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

    /// Like [`call_tool`](Call::call_tool), for a tool that is in no catalog, and with a call id of its own.
    async fn call_unlisted(&self, tool: Tool, call_id: &str, arguments: Arguments) -> Result<Output> {
        let options = self.0.options.for_nested_call().call_id(call_id);
        self.run_nested(&self.nested(self.catalog().whole(), Target::Unlisted(tool), arguments, options)?)
            .await
    }
}

pub(crate) fn call_and_ancestors(call: Option<&Call>) -> impl Iterator<Item = &Call> {
    std::iter::successors(call, |call| call.0.parent.as_ref())
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("scope", self.scope()).field("tool", self.tool()).finish_non_exhaustive()
    }
}
