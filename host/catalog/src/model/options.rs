//! What a caller sets for one call, and what it hears while the call runs.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use easy_ext::ext;

use crate::model::call_id::CallId;
use crate::model::{Budget, Limits};
use tokio_util::sync::CancellationToken;

/// A tool's report of how far it is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The work done so far, in the tool's own unit.
    pub done: f64,
    /// All of the work, if the tool knows it.
    pub total: Option<f64>,
    /// What the tool is doing.
    pub message: Option<String>,
}

/// How much a tool's log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LogLevel {
    /// Detail for the tool's author.
    Debug,
    /// The ordinary course of things.
    Info,
    /// Something unexpected.
    Warn,
    /// Something failed.
    Error,
}

type OnLog = dyn Fn(LogLevel, &str) + Send + Sync;

/// How one call is made. A guest sees none of it.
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
    pub(crate) session: Option<Arc<str>>,
    pub(crate) traceparent: Option<Arc<str>>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) cancellation: Option<CancellationToken>,
    pub(crate) on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    pub(crate) on_log: Option<Arc<OnLog>>,
    pub(crate) data: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) result_budget: Option<Arc<Budget>>,
    pub(crate) drops_in_background: bool,
    pub(crate) is_lenient: bool,
    pub(crate) is_background: bool,
    fuel: Option<u64>,
    timeout: Option<Duration>,
    memory: Option<u64>,
}

impl CallOptions {
    /// The tool's own limits, and nothing else.
    pub fn new() -> Self {
        Self::default()
    }

    /// An id of the caller's choice, in place of a random one. The result, the error and the audit record have it.
    pub fn call_id(self, id: impl Into<Arc<str>>) -> Self {
        Self { call_id: Some(CallId::Given(id.into())), ..self }
    }

    /// Takes the arguments as a model's. Where the schema would refuse them, `"5"` passes for 5, `"true"` for true,
    /// and `null` for a parameter that is left out.
    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    /// The end user on whose behalf the call is made.
    pub fn user(self, user: impl Into<Arc<str>>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// The conversation that the call belongs to. Under `session` isolation, it picks the instance.
    pub fn session(self, session: impl Into<Arc<str>>) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    /// The W3C `traceparent` of the span that makes the call. The call's record has it, for a tracer.
    pub fn traceparent(self, traceparent: impl Into<Arc<str>>) -> Self {
        Self { traceparent: Some(traceparent.into()), ..self }
    }

    /// When the caller stops waiting. It can only shorten the timeout, and covers building the catalog too.
    pub fn deadline(self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// A token that ends the call. Dropping the call's future ends it as well.
    pub fn cancellation(self, token: CancellationToken) -> Self {
        Self { cancellation: Some(token), ..self }
    }

    /// Receives the tool's progress. It runs inside the call, so it must not block.
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(report)), ..self }
    }

    /// Receives the lines that the tool logs through its context. It must not block.
    pub fn on_log(self, report: impl Fn(LogLevel, &str) + Send + Sync + 'static) -> Self {
        Self { on_log: Some(Arc::new(report)), ..self }
    }

    /// A value for the hook and for native tools, which read it with [`Call::data`](crate::Call::data).
    pub fn data(self, data: impl Any + Send + Sync) -> Self {
        Self { data: Some(Arc::new(data)), ..self }
    }

    /// Marks the call as the host's own work, such as an updater's poll. It is admitted and limited like any other,
    /// but uses none of the tenant's quota, and is not in the tenant's stored audit trail or usage.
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

    /// A nested call has the same id and user and ends with its parent, but has its own tool's limits.
    pub(crate) fn for_nested_call(&self, deadline: Instant) -> Self {
        Self {
            deadline: Some(deadline),
            on_progress: None,
            on_log: None,
            result_budget: None,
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
    /// For a call whose caller is a server's client, who may never read the result, or leave at any moment.
    ///
    /// A large result counts against `results` until it is dropped, and the call does not start while that budget is
    /// spent. Dropping a long call leaves ending it to a worker, so that it holds up no other.
    fn for_client(self, results: Arc<Budget>) -> Self {
        Self { result_budget: Some(results), drops_in_background: true, ..self }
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
