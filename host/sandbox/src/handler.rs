//! A component's side of a call: find an instance, run it, and decide whether to keep it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use toolcell_catalog::internal::text::clip;
use toolcell_catalog::internal::{CallExt, ConnectorRequest, Handler, OutputExt, ToolExt, ToolKind};
use toolcell_catalog::{Call, Digest, Error, ErrorKind, Isolation, Output, Result};

use crate::connector::Connection;
use crate::context::bindings::toolcell::plugin::types;
use crate::engine::MAX_IDLE_HANDLES;
use crate::fault::Fault;
use crate::grants::files;
use crate::instance::{Code, Instance};
use crate::role::Role;
use crate::typed::Function;
use crate::warm::{Key, Lease};
use crate::{Component, sessions};

const MAX_MESSAGE: usize = 8 << 10;
const MAX_FIELDS: usize = 20;
const MAX_FIELD_TEXT: usize = 500;
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// Serves all operations and providers of one plugin, or one of its typed functions.
#[derive(Clone)]
pub(crate) struct PluginHandler {
    pub component: Component,
    pub code: Arc<Code>,
    pub function: Option<Arc<Function>>,
    pub role: Arc<Role>,
    /// Of the name, the content and the settings.
    pub fingerprint: Digest,
}

/// What an instance is asked to do.
#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    /// The operation or provider that the call names.
    Operation,
    Function(&'a Arc<Function>),
    ConnectorRequest(&'a Connection, ConnectorRequest<'a>),
}

/// What has become of an instance in a call.
enum After {
    /// It may run again.
    Usable(Lease<Box<Instance>>),
    Spent,
    /// It could not be made, so no guest code has run.
    Unmade,
}

#[async_trait]
impl Handler for PluginHandler {
    async fn run(&self, call: &Call) -> Result<Output> {
        let work = self.function.as_ref().map_or(Work::Operation, Work::Function);
        let answer = match call.session().filter(|_| call.tool().keeps_sessions()) {
            Some(session) => Box::pin(self.run_in_session(call, work, session)).await,
            None => self.run_alone(call, work, self.role.settings.isolation == Isolation::Warm).await,
        };
        answer.map_err(|error| self.with_cause(call, error))
    }

    fn kind(&self) -> ToolKind {
        let sessions = self.role.settings.isolation == Isolation::Session;
        ToolKind::Component { digest: self.component.0.digest, sessions }
    }

    fn profile(&self) -> Option<serde_json::Value> {
        Some(crate::profile::of(&self.role, self.component.requests()))
    }
}

impl PluginHandler {
    pub async fn run_alone(&self, call: &Call, work: Work<'_>, is_warm: bool) -> Result<Output> {
        let warm = &self.component.machine().warm;
        // The scope comes from the call, so not even a tool that is listed for the wrong one can mix them.
        let key = is_warm.then(|| Key { scope: call.scope().clone(), plugin: self.fingerprint });
        let fits = |instance: &Lease<Box<Instance>>| instance.memory() <= call.limits().memory;
        let kept = key.as_ref().and_then(|key| warm.take(key)).filter(fits);
        let before = kept.as_ref().filter(|_| self.component.0.is_large).map(|instance| instance.memory());
        let (answer, after) = self.run_on(call, work, kept).await;
        // An interpreter collects garbage without knowing the limit, so a later call would fail for this one's.
        let is_filling = |now| before.is_some_and(|before| now > before.max(call.limits().memory / 4 * 3));
        if let (Some(key), After::Usable(instance)) = (key, after)
            && !is_filling(instance.memory())
        {
            self.component.machine().keep_warm(key, instance);
        }
        answer
    }

    async fn run_in_session(&self, call: &Call, work: Work<'_>, session: &str) -> Result<Output> {
        let (sessions, tenant, plugin) =
            (&self.component.machine().sessions, call.scope().tenant(), &self.role.name);
        let key =
            sessions::Key { env: call.scope().env().clone(), id: Digest::of(format!("{plugin}/{session}")) };
        let kept = sessions.take(tenant, &key, self.fingerprint).map_err(|loss| {
            Error::tool(format!(
                "the session was lost, since {}. All that '{plugin}' held for it is gone, and this call did \
                 not run. The next call starts the session anew.",
                loss.reason()
            ))
        })?;
        let (answer, after) = self.run_on(call, work, kept.map(Lease::new)).await;
        match after {
            After::Usable(instance) => {
                let mut instance = instance.into_inner();
                let (weight, handles) = instance.weigh();
                if handles <= MAX_IDLE_HANDLES {
                    sessions.put(tenant, key, self.fingerprint, instance, weight);
                }
            }
            After::Unmade => sessions.forget(tenant, &key),
            After::Spent => {}
        }
        answer
    }

    async fn run_on(
        &self,
        call: &Call,
        work: Work<'_>,
        kept: Option<Lease<Box<Instance>>>,
    ) -> (Result<Output>, After) {
        let machine = self.component.machine();
        let new = || Lease::new(Box::new(Instance::new(machine, self.role.clone())));
        call.note_instance(kept.is_some());
        let mut instance = kept.unwrap_or_else(new);
        let is_main = self.function.as_ref().is_some_and(|function| function.is_main);
        let answer = loop {
            match instance.work(machine, &self.code, work, call).await {
                Ok(answer) => break answer,
                Err(fault) if fault.found_no_room() && machine.make_room() => instance = new(),
                Err(fault)
                    if !fault.started && matches!(fault.kind(), ErrorKind::Busy | ErrorKind::Unavailable) =>
                {
                    return (Err(explain(call, &fault)), After::Unmade);
                }
                Err(fault) => {
                    break match fault.exit().filter(|_| is_main) {
                        Some(true) => Ok(Output::from_json("null".to_owned())),
                        Some(false) => Err(tool_error(ErrorKind::Tool, &fault.last_words)),
                        None => return (Err(explain(call, &fault)), After::Spent),
                    };
                }
            }
        };
        let flooded = answer.as_ref().is_ok_and(|output| output.size() > call.limits().output);
        (answer, if flooded || is_main { After::Spent } else { After::Usable(instance) })
    }

    /// A guest that fails after the host refused it something, or failed it, cannot say what the fix is.
    pub fn with_cause(&self, call: &Call, error: Error) -> Error {
        if error.kind() == ErrorKind::Tool {
            files::explain_failure(&self.role, &self.code.requests, call);
        }
        let refusals = call.refusals();
        let kind = match error.kind() {
            ErrorKind::Tool if !refusals.is_empty() => ErrorKind::Denied,
            ErrorKind::Tool if call.met_outage() => ErrorKind::Unavailable,
            ErrorKind::Trap => ErrorKind::Trap,
            _ => return error,
        };
        let untold = refusals.iter().filter(|refusal| !error.message().contains(*refusal));
        let message = untold.fold(error.message().to_owned(), |all, refusal| format!("{all}\n{refusal}"));
        // Waiting brings no grant.
        let wait = error.retry_after().filter(|_| kind != ErrorKind::Denied);
        wait.into_iter().fold(Error::new(kind, message), Error::with_retry_after)
    }
}

pub(crate) fn output(output: types::Output) -> Output {
    let attachments = output.attachments.into_iter();
    attachments
        .fold(Output::from_json(output.value), |output, it| output.with_attachment(it.media_type, it.data))
}

pub(crate) fn refusal(failure: types::Failure) -> Error {
    let kind = if failure.fields.is_empty() { ErrorKind::Tool } else { ErrorKind::InvalidArguments };
    let mut error = tool_error(kind, &failure.message);
    for field in failure.fields.iter().take(MAX_FIELDS) {
        error = error.with_field(clip(&field.pointer, MAX_FIELD_TEXT), clip(&field.message, MAX_FIELD_TEXT));
    }
    match failure.retry_after_ms {
        Some(wait) => error.with_retry_after(Duration::from_millis(wait)),
        None => error,
    }
}

pub(crate) fn tool_error(kind: ErrorKind, message: &str) -> Error {
    match message.trim() {
        "" => Error::new(kind, "the tool failed and gave no reason"),
        _ => Error::new(kind, clip(message, MAX_MESSAGE)),
    }
}

pub(crate) fn explain(call: &Call, fault: &Fault) -> Error {
    let (kind, what) = (fault.kind(), format!("'{}' {}", call.tool().id(), fault.what()));
    match kind {
        ErrorKind::Busy if fault.started => {
            let advice = "It may have done a part of its work. Try again shortly.";
            Error::new(kind, format!("{what}. {advice}")).with_retry_after(RETRY_AFTER)
        }
        ErrorKind::Busy => {
            Error::new(kind, format!("{what}; try again shortly")).with_retry_after(RETRY_AFTER)
        }
        ErrorKind::Unavailable => Error::new(kind, format!("{what}. The host's log says why.")),
        ErrorKind::Trap | ErrorKind::Internal => Error::new(kind, what),
        _ if fault.started => {
            Error::new(kind, format!("{what}. Ask for less at once, or have the operator raise the limit."))
        }
        _ => Error::new(kind, format!("{what}. The operator must raise the limit.")),
    }
}
