//! Asks a person before a call runs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use easy_ext::ext;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::call::context::call_and_ancestors;
use crate::call::{Call, CallExt};
use crate::model::json::canonical;
use crate::model::{CallOptions, Error, ErrorKind, Result};

/// How long a call waits for a person.
pub const MAX_APPROVAL_WAIT: Duration = Duration::from_secs(15 * 60);

/// An [approver](crate::RegistryBuilder::approver)'s answer. An [`Error`] converts into one, and then ends the call.
#[derive(Clone, Debug)]
pub struct Approval(Option<Result<Verdict>>);

/// What a person decided.
#[derive(Clone, Debug)]
pub(crate) struct Verdict {
    is_granted: bool,
    pub by: String,
    pub id: Option<String>,
}

pub(crate) struct Approver(Box<dyn Fn(Call) -> BoxFuture<'static, Approval> + Send + Sync>);

impl Approval {
    /// The call may run, once. `by` names who decided, for the audit trail.
    pub fn granted(by: impl Into<String>) -> Self {
        Self::decided(true, by.into(), None)
    }

    /// The call fails as `denied`. `by` names who decided, for the audit trail.
    pub fn denied(by: impl Into<String>) -> Self {
        Self::decided(false, by.into(), None)
    }

    /// Nobody could be asked. The next approver is tried, and after the last the call fails as `approval_required`.
    pub fn unanswered() -> Self {
        Self(None)
    }
}

impl From<Error> for Approval {
    fn from(error: Error) -> Self {
        Self(Some(Err(error)))
    }
}

/// Methods of [`Approval`] for Toolcell's own crates.
#[ext(ApprovalExt)]
pub impl Approval {
    /// Creates a decision, with the id of the stored approval that holds it, if any does.
    fn decided(is_granted: bool, by: String, id: Option<String>) -> Approval {
        Self(Some(Ok(Verdict { is_granted, by, id })))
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
    format!("Allow the tool '{tool}'{} to run with these arguments?\n{arguments}", caller.unwrap_or_default())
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
    let may_wait = call
        .outermost_caller()
        .is_none_or(|outer| dispatcher.admission.has_room_to_wait(tenant, outer.limits().memory));
    let own = call.0.options.approver.as_deref().filter(|_| may_wait).and_then(|it| it.downcast_ref());
    let asking = async {
        for Approver(ask) in own.into_iter().chain(&dispatcher.approvers) {
            if let Approval(Some(answer)) = ask(call.clone()).await {
                return Some(answer);
            }
        }
        None
    };
    let _pause = Pause::begin(call);
    let tool = call.tool().name();
    let Ok(Some(answer)) = tokio::time::timeout(MAX_APPROVAL_WAIT, asking).await else {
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

/// While this lives, the clocks of a call and its callers stand still, and the outermost call holds no slot.
struct Pause<'a>(&'a Call);

impl<'a> Pause<'a> {
    fn begin(call: &'a Call) -> Self {
        let pause = Self(call);
        pause.set(true);
        pause
    }

    fn set(&self, is_paused: bool) {
        for call in call_and_ancestors(Some(self.0)) {
            let has_changed = call.0.waits.count(is_paused);
            if !has_changed || call.is_nested() {
                continue;
            }
            let dispatcher = call.catalog().dispatcher();
            // An outermost call is admitted only after its own approval.
            if self.0.is_nested() {
                dispatcher.admission.set_paused(call.scope().tenant(), call.limits().memory, is_paused);
            }
            if let Some(quotas) = dispatcher.quotas.as_ref().filter(|_| call.0.is_counted.load(Relaxed)) {
                quotas.set_paused(call, is_paused);
            }
        }
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.set(false);
    }
}
