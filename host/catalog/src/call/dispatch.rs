//! The steps of every call: quota, schema check, hook, approval, queues, admission, the tool, result check.

mod wording;

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use self::wording::{refuse_arguments, refuse_output};
use crate::call::approval::{self, Approver};
use crate::call::audit::{Subject, UnknownCall};
use crate::call::catalog::{NotFound, TableInterner, Wanted};
use crate::call::context::Target;
use crate::call::erasures::Erasures;
use crate::call::parallel::{self, Place};
use crate::call::queues::CallQueues;
use crate::call::stream::Streams;
use crate::call::{
    Audit, Call, CallExt, CallRecord, Catalog, CatalogExt, Quotas, RestrictionExt, TapingExt, Tool, Write,
    read_only, recorder,
};
use crate::capacity::workers::{self, StopPolicy, Workers};
use crate::capacity::{Admission, Permit, Stop, until_deadline, until_stopped};
use crate::model::text::duration;
use crate::model::{
    Arguments, Budget, CallOptions, Error, ErrorKind, Limits, Output, OutputExt, Recording, Result, Share,
    Span, ToolId, ToolIdExt, Usage, check_user, json,
};
use crate::schema::{self, Effort, Rejection};
use crate::settings::CodeSettings;

/// Arguments up to this size do not count against the budget for decoded values.
const UNCOUNTED_ARGUMENTS: usize = 64 << 10;
/// A call with longer arguments moves to a worker, since even a refused call has them hashed for its record.
pub(crate) const MAX_BRIEF_ARGUMENTS: usize = 256 << 10;

/// What [`Quotas`] is shown as the tool of a call to an unknown name.
static UNKNOWN_TOOL: LazyLock<Result<Tool>> =
    LazyLock::new(|| Tool::builder(ToolId::BUILT_IN, "unknown").run(async |_| Ok(serde_json::Value::Null)));

/// A [hook](crate::RegistryBuilder::hook)'s decision on a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// The call goes ahead.
    Allow,
    /// The call fails as `denied`, with this message.
    Deny(String),
}

pub(crate) type Hook = Box<dyn Fn(Call) -> BoxFuture<'static, Decision> + Send + Sync>;

/// The checks, limits and queues that all calls of a registry share.
pub(crate) struct Dispatcher {
    pub hooks: Vec<Hook>,
    pub approvers: Vec<Approver>,
    /// Counts the calls that wait for a person, since admission does not.
    pub approval_waits: Arc<Budget>,
    /// The memory of admitted calls whose nested calls wait for a person. They get only half of the capacity's.
    pub waiting_memory: Arc<Budget>,
    pub erasures: Erasures,
    pub admission: Admission,
    pub ceilings: Limits,
    pub code: CodeSettings,
    /// How long a call waits for its tenant's clients to read earlier results.
    pub wait: Duration,
    pub workers: Arc<Workers>,
    pub tables: TableInterner,
    /// The budget for large arguments that have been decoded, in bytes.
    pub values: Arc<Budget>,
    pub queues: CallQueues,
    pub streams: Streams,
    pub quotas: Option<Arc<dyn Quotas>>,
    pub audits: Vec<Box<dyn Audit>>,
    /// Whether one of the audits keeps recordings.
    pub keeps_recordings: bool,
    /// The budget for recordings that are in memory, in bytes.
    pub recordings: Arc<Budget>,
}

impl Dispatcher {
    /// Hands a call to the audits, unless its tenant or user was erased while it ran.
    pub fn record(
        &self,
        subject: impl FnOnce() -> Subject,
        error: Option<&Error>,
        usage: Usage,
        recording: Option<Arc<Recording>>,
    ) {
        if self.audits.is_empty() {
            return;
        }
        let subject = subject();
        let is_erased = match &subject {
            Subject::Known(call) => call.is_erased(),
            Subject::Unknown(call) => call.parent.as_ref().is_some_and(Call::is_erased),
        };
        if !is_erased {
            let failure = error.map(|error| (error.kind(), error.message().into()));
            let record = CallRecord { subject, ended: SystemTime::now(), failure, usage, recording };
            self.audits.iter().for_each(|audit| ignore_panic(|| audit.record(&record)));
        }
    }

    /// Records a call that ended before its tool was found, and returns the error for its caller.
    pub fn record_unknown(&self, mut call: UnknownCall, error: Error) -> Error {
        call.options.ensure_call_id();
        let error = error.of_unstarted(&call.options);
        self.record(|| Subject::Unknown(Arc::new(call)), Some(&error), Usage::default(), None);
        error
    }
}

/// Dropping this settles a call's quota and records it, also if its caller left.
struct CallAccounting<'a> {
    call: &'a Call,
    /// The step of a nested call in its caller's trace.
    span: Span,
    is_settled: bool,
}

impl CallAccounting<'_> {
    fn settle(&mut self, error: Option<&Error>, usage: Usage) {
        let (call, dispatcher) = (self.call, self.call.catalog().dispatcher());
        self.is_settled = true;
        if let Some(quotas) = dispatcher.quotas.as_ref().filter(|_| call.0.is_counted.load(Relaxed)) {
            // A started call's fuel is charged with its caller's.
            let usage = if call.is_nested() { Usage { fuel: 0, ..usage } } else { usage };
            ignore_panic(|| quotas.end(call, usage));
        }
        parallel::note_room(call);
        if let Some((script, &number)) = call.calling_script().zip(call.0.number.get()) {
            script.note_end(call, number, error);
        }
        std::mem::take(&mut self.span).end(|| error.map_or("ok", |it| it.kind().as_str()).to_owned());
        let recording = call.is_taped().then(|| recorder::finish(call, error, usage.fuel)).flatten();
        dispatcher.record(|| Subject::Known(call.clone()), error, usage, recording);
    }
}

impl Drop for CallAccounting<'_> {
    fn drop(&mut self) {
        if !self.is_settled {
            let error = Error::new(ErrorKind::Cancelled, "the caller left before the call ended");
            self.settle(Some(&error), self.call.usage());
        }
    }
}

/// Ignores a panic in the host's quota or audit code. The panic hook has reported it, and the call must still answer.
fn ignore_panic(bookkeeping: impl FnOnce()) {
    let _ = std::panic::catch_unwind(AssertUnwindSafe(bookkeeping));
}

/// Refuses and records a call to a name that the catalog lacks. The call counts against the quota like any other,
/// before a suggestion is looked for.
pub(crate) async fn refuse_unknown(
    catalog: &Catalog,
    wanted: Wanted<'_>,
    arguments: Arguments,
    options: CallOptions,
) -> Error {
    let NotFound { wanted, error } = match count_unknown(catalog, &options).await {
        Ok(()) => catalog.not_found_on_worker(wanted).await,
        Err(error) => NotFound { wanted: wanted.to_string(), error },
    };
    let call = UnknownCall { scope: catalog.scope().clone(), wanted, arguments, options, parent: None };
    if call.arguments.0.len() <= MAX_BRIEF_ARGUMENTS {
        return catalog.dispatcher().record_unknown(call, error);
    }
    // `leave_executor` works only inside `Workers::drive`, which this call never enters.
    let (owned, unrecorded) = (catalog.clone(), error.clone());
    let recording = move || owned.dispatcher().record_unknown(call, error);
    catalog.workers().run(catalog.scope().tenant(), recording).await.unwrap_or(unrecorded)
}

/// Counts a call to an unknown name against the quota, or returns the quota's refusal.
async fn count_unknown(catalog: &Catalog, options: &CallOptions) -> Result<()> {
    let Some(quotas) =
        catalog.dispatcher().quotas.as_ref().filter(|it| it.has_limits() && !options.is_background)
    else {
        return Ok(());
    };
    let tool = Target::Unlisted(UNKNOWN_TOOL.clone()?);
    let call = Call::new(catalog.clone(), tool, "{}".into(), options.clone(), None, Instant::now());
    let counting = pin!(AssertUnwindSafe(quotas.begin(&call)).catch_unwind());
    let counted = until_stopped(counting, call.0.began, Some(call.deadline()), options.cancellation.as_ref());
    if let Ok(Ok(verdict)) = counted.await {
        verdict?;
        ignore_panic(|| quotas.end(&call, Usage::default()));
    }
    Ok(())
}

/// Runs a call that has no parent. If the call turns out long, it moves to a worker with all its nested calls.
pub(crate) async fn start(call: Call) -> Result<Output> {
    let CallOptions { cancellation, drops_in_background, .. } = &call.0.options;
    let (deadline, cancellation) = (|| call.0.clone() as _, cancellation.as_ref());
    let stop_policy =
        StopPolicy { deadline: Some(&deadline), cancellation, drop_waits: !drops_in_background };
    let owned = call.clone();
    let running = Box::pin(async move { run(&owned).await });
    let outcome = call.catalog().workers().drive(call.scope().tenant(), stop_policy, running).await;
    outcome
        .unwrap_or_else(|| Err(Error::new(ErrorKind::Cancelled, "the host shut down before the call ended")))
}

/// Runs a call to its end. A panic in any step becomes an error.
pub(crate) async fn run(call: &Call) -> Result<Output> {
    let options = &call.0.options;
    let span = call.0.parent.as_ref().map(|caller| caller.trace(|| format!("call {}", call.tool().name())));
    let mut accounting = CallAccounting { call, span: span.unwrap_or_default(), is_settled: false };
    let outcome = {
        // Pinned here, this large future is not copied into each one that wraps it.
        let steps = pin!(steps(call));
        let steps = AssertUnwindSafe(steps).catch_unwind();
        until_deadline(steps, call.0.began, Some(&*call.0), options.cancellation.as_ref()).await
    };
    let (tool, started, usage) = (call.tool().id(), call.0.has_started.load(Relaxed), call.usage());
    let is_cancelled = || options.cancellation.as_ref().is_some_and(|token| token.is_cancelled());
    let outcome = match outcome {
        // A nested call can see the cancellation first, and its caller then fails in its own words.
        Ok(Ok(Err(error))) if error.kind() == ErrorKind::Tool && is_cancelled() => Err(Stop::Cancelled),
        outcome => outcome,
    };
    let result = match outcome {
        Ok(Ok(result)) => result.map_err(|error| call.0.blocker.lock().take().unwrap_or(error)),
        Ok(Err(_panic)) => Err(Error::new(
            ErrorKind::Internal,
            format!("the host panicked while it ran '{tool}'; see its log"),
        )),
        Err(Stop::Cancelled) => {
            Err(Error::new(ErrorKind::Cancelled, format!("the call to '{tool}' was cancelled")))
        }
        Err(Stop::Deadline) => {
            let allowed =
                duration(call.deadline().saturating_duration_since(call.0.began + call.0.waits.total()));
            let what = if started { "did not finish" } else { "could not start" };
            let fix = "Ask for less at once, or have the operator raise its timeout.";
            Err(Error::new(
                ErrorKind::Timeout,
                format!("'{tool}' {what} within its time limit of {allowed}. {fix}"),
            ))
        }
    };
    accounting.settle(result.as_ref().err(), usage);
    match result {
        Ok(mut output) => {
            (output.usage, output.call_id) = (usage, options.call_id.clone());
            Ok(output)
        }
        Err(error) => {
            let error = error.of_call(options.call_id_text(), started, usage);
            Err(match call.script() {
                Some(script) => script.with_report(error),
                None => error,
            })
        }
    }
}

async fn steps(call: &Call) -> Result<Output> {
    let dispatcher = call.catalog().dispatcher();
    if call.0.arguments.len() > MAX_BRIEF_ARGUMENTS {
        workers::leave_executor().await;
    }
    call.user().map(check_user).transpose()?;
    recorder::check_taping(call)?;
    let mut _quota_place = None;
    if let Some(quotas) =
        dispatcher.quotas.as_ref().filter(|it| it.has_limits() && !call.0.options.is_background)
    {
        match parallel::siblings(call).filter(|_| call.0.number.get().is_some()) {
            Some(siblings) => {
                _quota_place = Some(Box::pin(parallel::count(call, siblings, &**quotas)).await?)
            }
            None if call.is_nested() => {}
            None => quotas.begin(call).await?,
        }
        call.0.is_counted.store(_quota_place.is_some() || !call.is_nested(), Relaxed);
    }
    let needs_approval = call.needs_approval();
    let session = call.kept_session();
    let mut _session_turn = None;
    // A call that needs approval joins afterwards, so that the session's other calls do not wait for the person too.
    if let Some(session) = session.filter(|_| !needs_approval) {
        _session_turn = Some(Box::new(Box::pin(dispatcher.queues.join_session(call, session)).await?));
    }
    let verdict = match check_arguments(call, Effort::Brief) {
        // A long check is work like any other, so it is admitted first. The slot is not kept, since the hook
        // may wait for a person.
        Err(Rejection::TooCostly) => {
            let permit = admit(call).await?;
            let verdict = off_thread(call, |call| check_arguments(call, Effort::Full)).await;
            drop(permit);
            parallel::note_room(call);
            verdict
        }
        verdict => verdict,
    };
    verdict.map_err(|rejection| refuse_arguments(call, rejection))?;
    for hook in &dispatcher.hooks {
        if let Decision::Deny(reason) = hook(call.clone()).await {
            return Err(Error::new(ErrorKind::Denied, reason));
        }
    }
    read_only::restrict(call, needs_approval)?;
    if needs_approval {
        Box::pin(approval::obtain(call)).await?;
        if let Some(session) = session {
            _session_turn = Some(Box::new(Box::pin(dispatcher.queues.join_session(call, session)).await?));
        }
    }
    let outcome = admit_and_run(call).await;
    let Some(write) = call.refused_write() else { return outcome };
    // The refused run's answer must not be held while a person decides.
    drop(outcome);
    Box::pin(approve_and_rerun(call, write)).await
}

/// Runs a call again, without its restriction, once a person has approved the write that it was refused.
async fn approve_and_rerun(call: &Call, write: Write) -> Result<Output> {
    call.forget_failures();
    call.0.is_admitted.store(false, Relaxed);
    parallel::note_room(call);
    read_only::lift(call, write)?;
    approval::obtain(call).await.map_err(|error| read_only::explain(call, write, error))?;
    admit_and_run(call).await
}

async fn admit_and_run(call: &Call) -> Result<Output> {
    let dispatcher = call.catalog().dispatcher();
    let _plugin_turn = match call.catalog().has_exclusive_tool(call.tool().id().plugin()) {
        true => Box::pin(dispatcher.queues.join_plugin(call)).await?.map(Box::new),
        false => None,
    };
    let place = admit(call).await?;
    call.0.is_admitted.store(matches!(place, Some(Place::Own(_))), Relaxed);
    let (budget, tenant) = (call.0.options.result_budget.as_ref(), call.scope().tenant());
    if let Some(budget) = budget.filter(|budget| budget.is_spent(tenant)) {
        Box::pin(wait_for_readers(call, budget)).await?;
    }
    // A component is given the text. Any other tool builds a tree of it.
    let _tree = match call.arguments_json().len() > UNCOUNTED_ARGUMENTS && call.tool().digest().is_none() {
        true => Some(Box::pin(reserve_for_tree(call)).await),
        false => None,
    };
    call.0.has_started.store(true, Relaxed);
    let running = match call.is_restricted() {
        true => Box::pin(read_only::run(call)),
        false => call.tool().handler().run(call),
    };
    let mut output = running.await?;
    if let Some(budget) = budget {
        output.count_against(budget, tenant);
    }
    check_output(call, output).await.map_err(|rejection| refuse_output(call, &rejection))
}

async fn reserve_for_tree(call: &Call) -> Share {
    let size = off_thread(call, |call| Ok(json::tree_size(call.arguments_json().as_bytes()))).await;
    call.reserve_for_values(size.unwrap_or_default()).await
}

/// Waits until the tenant's clients have read enough earlier results. The wait comes before the tool runs, since a
/// result cannot be refused afterwards.
async fn wait_for_readers(call: &Call, budget: &Budget) -> Result<()> {
    let (tenant, wait) = (call.scope().tenant(), call.catalog().dispatcher().wait);
    tokio::time::timeout(wait, budget.until_unspent(tenant)).await.map_err(|_| {
        let message = format!("too many results for tenant '{tenant}' are unread; read them, and try again");
        Error::new(ErrorKind::Busy, message).with_retry_after(Duration::from_secs(1))
    })
}

/// Waits for admission. A nested call without siblings runs in its caller's place, or it could wait for ever on that caller.
async fn admit(call: &Call) -> Result<Option<Place<'_, Permit<'_>>>> {
    if call.is_nested() {
        let Some(siblings) = parallel::siblings(call) else { return Ok(None) };
        return Box::pin(parallel::admit(call, siblings)).await.map(Some);
    }
    let admitting = call.catalog().dispatcher().admission.admit(call.scope().tenant(), call.limits().memory);
    admitting.await.map(|permit| Some(Place::Own(permit)))
}

fn check_arguments(call: &Call, effort: Effort) -> Result<(), Rejection> {
    if call.0.arguments.len() > Arguments::MAX_SIZE {
        return Err(Rejection::TooLarge(Arguments::MAX_SIZE as u64));
    }
    let check = |text| schema::check(Some(call.tool().parameters()), text, effort);
    let written = &call.0.arguments;
    match check(written) {
        // The recorded call's schema may have depended on its plugin's settings.
        Err(Rejection::Mismatch(_)) if call.replays_original() => Ok(()),
        Err(mismatch @ Rejection::Mismatch(_)) if call.0.options.is_lenient => {
            match schema::coerce(call.tool().parameters().as_json(), written, effort) {
                Ok(Some(coerced)) => check(call.0.coerced.get_or_init(|| coerced)),
                Err(Rejection::TooCostly) if effort == Effort::Brief => Err(Rejection::TooCostly),
                Ok(None) | Err(_) => Err(mismatch),
            }
        }
        verdict => verdict,
    }
}

async fn check_output(call: &Call, output: Output) -> Result<Output, Rejection> {
    if output.size() > call.limits().output {
        return Err(Rejection::TooLarge(call.limits().output));
    }
    let check =
        |call: &Call, output: &Output, effort| schema::check(call.tool().result(), output.json(), effort);
    match check(call, &output, Effort::Brief) {
        Err(Rejection::TooCostly) => {
            off_thread(call, move |call| check(call, &output, Effort::Full).map(|()| output)).await
        }
        verdict => verdict.map(|()| output),
    }
}

/// Runs a check that would hold an executor thread for too long.
async fn off_thread<T: Send + 'static>(
    call: &Call,
    check: impl FnOnce(&Call) -> Result<T, Rejection> + Send + 'static,
) -> Result<T, Rejection> {
    let owned = call.clone();
    // Boxed, so that this rare path adds nothing to the size of every call's future.
    let checking = Box::pin(call.catalog().workers().run(call.scope().tenant(), move || check(&owned)));
    checking.await.unwrap_or(Err(Rejection::TooCostly))
}
