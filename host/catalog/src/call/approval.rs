//! Asks a person before a call runs.

use std::sync::Arc;
use std::time::Duration;

use easy_ext::ext;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use crate::call::waits::{Wait, keep_callers_memory};
use crate::call::{Call, CallExt, RestrictionExt};
use crate::model::json::canonical;
use crate::model::{CallOptions, Error, ErrorKind, Result};

/// How long a call waits for a person.
pub const MAX_APPROVAL_WAIT: Duration = Duration::from_secs(15 * 60);

/// An [approver](crate::RegistryBuilder::approver)'s answer. An [`Error`] converts into one, and then ends the call.
#[derive(Clone, Debug)]
pub struct Approval(Answer);

#[derive(Clone, Debug)]
enum Answer {
    Nobody,
    Given(Result<Verdict>),
    /// The question has been put, and the script's other questions need not wait for its answer.
    Later(Shared<BoxFuture<'static, Approval>>),
}

/// What a person decided.
#[derive(Clone, Debug)]
pub(crate) struct Verdict {
    is_granted: bool,
    /// Whether the calling script's later calls of the tool are granted too.
    pub is_for_script: bool,
    pub by: String,
    pub id: Option<String>,
}

pub(crate) struct Approver(Box<dyn Fn(Call) -> BoxFuture<'static, Approval> + Send + Sync>);

impl Approval {
    /// The call may run, once. `by` names who decided, for the audit trail.
    pub fn granted(by: impl Into<String>) -> Self {
        Self::decided(true, by.into(), None)
    }

    /// Like [`granted`](Self::granted). If a script made the call, its later calls of the same tool may run too.
    pub fn granted_for_script(by: impl Into<String>) -> Self {
        Self::granted(by).for_script(true)
    }

    /// The call fails as `denied`. `by` names who decided, for the audit trail.
    pub fn denied(by: impl Into<String>) -> Self {
        Self::decided(false, by.into(), None)
    }

    /// Nobody could be asked. The next approver is tried, and after the last the call fails as `approval_required`.
    pub fn unanswered() -> Self {
        Self(Answer::Nobody)
    }
}

impl From<Error> for Approval {
    fn from(error: Error) -> Self {
        Self(Answer::Given(Err(error)))
    }
}

/// Methods of [`Approval`] for Toolcell's own crates.
#[ext(ApprovalExt)]
pub impl Approval {
    /// Creates a decision, with the id of the stored approval that holds it, if any does.
    fn decided(is_granted: bool, by: String, id: Option<String>) -> Approval {
        Self(Answer::Given(Ok(Verdict { is_granted, is_for_script: false, by, id })))
    }

    /// Sets whether a grant holds for the rest of the calling script.
    fn for_script(mut self, is_for_script: bool) -> Approval {
        if let Answer::Given(Ok(verdict)) = &mut self.0 {
            verdict.is_for_script = is_for_script && verdict.is_granted;
        }
        self
    }

    /// Creates the answer of an approver that has put the question, and goes on waiting for the decision.
    fn later(decision: impl Future<Output = Approval> + Send + 'static) -> Approval {
        Self(Answer::Later(decision.boxed().shared()))
    }

    /// The grant that a person has given this call's tool for the rest of the calling script, if any has.
    fn standing(call: &Call) -> Option<Approval> {
        Some(Self(Answer::Given(Ok(call.calling_script()?.standing_grant(call.tool())?))))
    }
}

impl Approver {
    pub fn new<F>(approver: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Approval> + Send + 'static,
    {
        Self(Box::new(move |call| approver(call).boxed()))
    }
}

impl CallOptions {
    /// Sets who is asked first if this call, or one that it makes, needs approval. See
    /// [`RegistryBuilder::approver`](crate::RegistryBuilder::approver).
    pub fn approver<F>(mut self, approver: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Approval> + Send + 'static,
    {
        self.approver = Some(Arc::new(Approver::new(approver)));
        self
    }
}

/// Returns the question for a person, with the call's tool and its exact arguments.
pub fn approval_question(call: &Call) -> String {
    let caller =
        call.outermost_caller().map(|outer| format!(", which '{}' is calling,", outer.tool().name()));
    let (tool, arguments) = (call.tool().name(), visible_json(&canonical(call.arguments_json())));
    let cause = call.false_claim().map(|cause| format!(" {cause}")).unwrap_or_default();
    format!(
        "Allow the tool '{tool}'{} to run with these arguments?{cause}\n{arguments}",
        caller.unwrap_or_default()
    )
}

/// Returns the same JSON on one line, with an escape for each character that could hide or reorder what a person reads.
pub fn visible_json(json: &str) -> String {
    let mut visible = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\n' | '\r' | '\t' => visible.push(' '),
            // `escape_debug` knows which characters print.
            _ if character.is_ascii_graphic() || character.escape_debug().len() == 1 => {
                visible.push(character)
            }
            _ => character
                .encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| visible += &format!("\\u{unit:04x}")),
        }
    }
    visible
}

/// Returns once a person has approved the call.
pub(crate) async fn obtain(call: &Call) -> Result<()> {
    let (dispatcher, tenant) = (call.catalog().dispatcher(), call.scope().tenant());
    let mut share = dispatcher.approval_waits.share(tenant);
    if !share.grow_to(1) {
        let message = format!("too many calls of tenant '{tenant}' wait for approval; try again shortly");
        return Err(Error::new(ErrorKind::Busy, message).with_retry_after(Duration::from_secs(5)));
    }
    // A client that never answers must not be able to tie up all of its tenant's memory.
    let kept_memory = keep_callers_memory(call);
    let _wait = Wait::for_person(call);
    let tool = call.tool().name();
    let Ok(Some(answer)) = tokio::time::timeout(MAX_APPROVAL_WAIT, ask(call, kept_memory.is_some())).await
    else {
        let message = format!("'{tool}' needs a person's approval, and nobody has answered. It has not run.");
        return Err(Error::new(ErrorKind::ApprovalRequired, message));
    };
    let verdict = answer?;
    if call.is_erased() {
        return Err(Error::new(ErrorKind::Denied, "the call's tenant or user was erased while it waited"));
    }
    if call.0.verdict.get_or_init(|| Box::new(verdict)).is_granted {
        return Ok(());
    }
    let message =
        format!("a person declined this call of '{tool}', so it has not run. Do not repeat it unasked.");
    Err(Error::new(ErrorKind::Denied, message))
}

/// Tries the approvers in turn. A script asks one question at a time, since an answer may settle its next ones.
async fn ask(call: &Call, may_wait: bool) -> Option<Result<Verdict>> {
    let script = call.calling_script();
    let mut turn = None;
    if let Some(script) = script {
        if !may_wait {
            script.stop_waiting();
        }
        turn = Some(script.questions.lock().await);
        if let Some(verdict) = script.standing_grant(call.tool()) {
            return Some(Ok(verdict));
        }
    }
    let own = call.0.options.approver.as_deref().filter(|_| may_wait).and_then(|it| it.downcast_ref());
    for Approver(ask) in own.into_iter().chain(&call.catalog().dispatcher().approvers) {
        let mut approval = ask(call.clone()).await;
        if let Answer::Later(decision) = approval.0 {
            drop(turn.take());
            approval = decision.await;
        }
        if let Answer::Given(answer) = approval.0 {
            if let Some(script) = script {
                script.note_answer(call.tool(), &answer);
            }
            return Some(answer);
        }
    }
    None
}
