//! The options that a caller sets for one call, and the progress and log lines that it receives.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use easy_ext::ext;
use tokio_util::sync::CancellationToken;

use crate::model::call_id::CallId;
use crate::model::{Budget, Limits, Taping, Trace};

/// A progress report from a running tool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The work done so far, in the tool's own unit.
    pub done: f64,
    /// The total amount of work, if the tool knows it.
    pub total: Option<f64>,
    /// What the tool is doing.
    pub message: Option<String>,
}

/// The severity of a line that a tool logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LogLevel {
    /// Detail for the tool's author.
    Debug,
    /// Normal operation.
    Info,
    /// Something unexpected.
    Warn,
    /// Something failed.
    Error,
}

type OnLog = dyn Fn(LogLevel, &str) + Send + Sync;

/// The options for one call, such as its user, deadline and limits. A guest sees only the user.
///
/// ```
/// use std::time::Duration;
/// use toolcell_catalog::{CallOptions, CancellationToken};
///
/// let stop = CancellationToken::new();
/// let options = CallOptions::new()
///     .user("u-42")
///     .timeout(Duration::from_secs(2))
///     .cancellation(stop.clone())
///     .on_progress(|progress| println!("{} done", progress.done));
/// ```
#[derive(Clone, Default)]
pub struct CallOptions {
    pub(crate) call_id: Option<CallId>,
    pub(crate) user: Option<Arc<str>>,
    pub(crate) key_id: Option<Arc<str>>,
    /// An `Approver`, which this module cannot name.
    pub(crate) approver: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) session: Option<Arc<str>>,
    pub(crate) traceparent: Option<Arc<str>>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) cancellation: Option<CancellationToken>,
    pub(crate) on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    pub(crate) on_log: Option<Arc<OnLog>>,
    pub(crate) data: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) result_budget: Option<Arc<Budget>>,
    pub(crate) trace: Option<Arc<Trace>>,
    pub(crate) taping: Option<Taping>,
    pub(crate) drops_in_background: bool,
    pub(crate) is_lenient: bool,
    pub(crate) is_background: bool,
    fuel: Option<u64>,
    timeout: Option<Duration>,
    memory: Option<u64>,
}

impl CallOptions {
    /// Creates options that use the tool's own limits and set nothing else.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the call's id, which is otherwise random. The result, the error and the audit record carry the id.
    pub fn call_id(self, id: impl Into<Arc<str>>) -> Self {
        Self { call_id: Some(CallId::Given(id.into())), ..self }
    }

    /// Tolerates a model's common mistakes in the arguments. Where the schema would refuse them, `"5"` is read as
    /// 5, `"true"` as true, and `null` as a parameter that is left out.
    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    /// Sets the end user on whose behalf the call is made: any text of 1 to 256 characters. Instances, sessions and
    /// key-value data are then that user's alone, unless the plugin's [`state`](crate::PluginSettings::state) says
    /// otherwise.
    pub fn user(self, user: impl Into<Arc<str>>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// Sets the conversation that the call belongs to. Under `session` isolation, the session selects the instance.
    pub fn session(self, session: impl Into<Arc<str>>) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    /// Sets the W3C `traceparent` of the span that makes the call. The call's audit record carries it for a tracer.
    pub fn traceparent(self, traceparent: impl Into<Arc<str>>) -> Self {
        Self { traceparent: Some(traceparent.into()), ..self }
    }

    /// Sets when the caller stops waiting. A deadline can only shorten the timeout, and also covers building the
    /// catalog.
    pub fn deadline(self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Sets a token that cancels the call. Dropping the call's future cancels it as well.
    pub fn cancellation(self, token: CancellationToken) -> Self {
        Self { cancellation: Some(token), ..self }
    }

    /// Sets a callback for the tool's progress. The callback runs inside the call, so it must not block.
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(report)), ..self }
    }

    /// Sets a callback for the lines that the tool logs through its context. The callback must not block.
    pub fn on_log(self, report: impl Fn(LogLevel, &str) + Send + Sync + 'static) -> Self {
        Self { on_log: Some(Arc::new(report)), ..self }
    }

    /// Attaches a value for the hook and for native tools, which read it with [`Call::data`](crate::Call::data).
    pub fn data(self, data: impl Any + Send + Sync) -> Self {
        Self { data: Some(Arc::new(data)), ..self }
    }

    /// Marks the call as the host's own work, such as an updater's poll. Such a call is admitted and limited like
    /// any other, but uses none of the tenant's quota, and is not in the tenant's stored audit trail or usage.
    pub fn background(self) -> Self {
        Self { is_background: true, ..self }
    }

    /// Replaces the tool's fuel limit.
    pub fn fuel(self, fuel: u64) -> Self {
        Self { fuel: Some(fuel), ..self }
    }

    /// Replaces the tool's timeout.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Replaces the tool's memory limit, in bytes.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Gives the call a random id, unless it has one.
    pub(crate) fn ensure_call_id(&mut self) {
        self.call_id.get_or_insert_with(CallId::generate);
    }

    pub(crate) fn call_id_text(&self) -> Option<&str> {
        self.call_id.as_ref().map(CallId::as_str)
    }

    pub(crate) fn applied_to(&self, limits: &Limits) -> Limits {
        Limits {
            fuel: self.fuel.unwrap_or(limits.fuel),
            timeout: self.timeout.unwrap_or(limits.timeout),
            memory: self.memory.unwrap_or(limits.memory),
            output: limits.output,
        }
    }

    /// A nested call has the same id and user, but has its own tool's limits.
    pub(crate) fn for_nested_call(&self) -> Self {
        Self {
            on_progress: None,
            on_log: None,
            result_budget: None,
            taping: None,
            is_lenient: false,
            fuel: None,
            timeout: None,
            memory: None,
            ..self.clone()
        }
    }
}

/// Methods of [`CallOptions`] for Toolcell's own crates.
#[ext(CallOptionsExt)]
pub impl CallOptions {
    /// Configures a call for a server's client, which may never read the result and may disconnect at any moment.
    ///
    /// A large result counts against `results` until it is dropped, and the call does not start while that budget
    /// is spent. If a long call is dropped, a worker cleans it up, so that the cleanup delays no other call.
    fn for_client(self, results: Arc<Budget>) -> Self {
        Self { result_budget: Some(results), drops_in_background: true, ..self }
    }

    /// Has the call and its nested calls add their steps to `trace`.
    fn trace(self, trace: Arc<Trace>) -> Self {
        Self { trace: Some(trace), ..self }
    }

    /// Has the call recorded or replayed.
    fn taping(self, taping: Taping) -> Self {
        Self { taping: Some(taping), ..self }
    }

    /// The user that [`user`](CallOptions::user) set.
    fn shared_user(&self) -> Option<&Arc<str>> {
        self.user.as_ref()
    }

    /// Sets the id of the key or token with which a server's client makes the call.
    fn key_id(self, id: Option<Arc<str>>) -> Self {
        Self { key_id: id, ..self }
    }
}

impl fmt::Debug for CallOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallOptions")
            .field("call_id", &self.call_id)
            .field("user", &self.user)
            .field("session", &self.session)
            .finish_non_exhaustive()
    }
}
