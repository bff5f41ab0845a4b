//! A component's side of a call: find an instance, run it, and decide whether to keep it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use toolcell_catalog::text::clip;
use toolcell_catalog::{Call, Digest, Error, ErrorKind, Handler, Isolation, Output, Result};

use crate::Component;
use crate::context::bindings::toolcell::plugin::types;
use crate::fault::Fault;
use crate::instance::Instance;
use crate::state::Role;
use crate::warm::{Key, Lease};

const MAX_MESSAGE: usize = 8 << 10;
const MAX_FIELDS: usize = 20;
const MAX_FIELD_TEXT: usize = 500;
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// Serves all operations of one plugin.
pub(crate) struct PluginHandler {
    pub component: Component,
    pub role: Arc<Role>,
    /// Of the name, the content and the settings.
    pub fingerprint: Digest,
}

#[async_trait]
impl Handler for PluginHandler {
    async fn run(&self, call: &Call) -> Result<Output> {
        let machine = self.component.machine();
        // The scope comes from the call, so not even a tool that is listed for the wrong one can mix them.
        let key = (self.role.settings.isolation == Isolation::Warm)
            .then(|| Key { scope: call.scope().clone(), plugin: self.fingerprint });
        let new = || Lease::new(Box::new(Instance::new(machine, self.role.clone())));
        let fits = |instance: &Lease<Box<Instance>>| instance.memory() <= call.limits().memory;
        let mut instance =
            key.as_ref().and_then(|key| machine.warm.take(key)).filter(fits).unwrap_or_else(new);

        let answer = loop {
            match instance.invoke(machine, self.component.code(), call).await {
                Ok(answer) => break answer.map(output).map_err(refusal),
                // The pool was full, so the operation never began.
                Err(fault) if fault.kind() == ErrorKind::Busy && machine.warm.make_room() => instance = new(),
                Err(fault) => return Err(explain(call, &fault)),
            }
        };
        let flooded = answer.as_ref().is_ok_and(|output| output.size() > call.limits().output);
        if let Some(key) = key.filter(|_| !flooded) {
            let memory = instance.memory();
            machine.warm.put(key, instance, memory);
        }
        answer
    }
}

fn output(output: types::Output) -> Output {
    let attachments = output.attachments.into_iter();
    attachments
        .fold(Output::from_json(output.value), |output, it| output.with_attachment(it.media_type, it.data))
}

fn refusal(failure: types::Failure) -> Error {
    let kind = if failure.fields.is_empty() { ErrorKind::Tool } else { ErrorKind::InvalidArguments };
    let message = match failure.message.trim() {
        "" => "the tool failed and gave no reason",
        _ => &failure.message,
    };
    let mut error = Error::new(kind, clip(message, MAX_MESSAGE));
    for field in failure.fields.iter().take(MAX_FIELDS) {
        error = error.with_field(clip(&field.pointer, MAX_FIELD_TEXT), clip(&field.message, MAX_FIELD_TEXT));
    }
    match failure.retry_after_ms {
        Some(wait) => error.with_retry_after(Duration::from_millis(wait)),
        None => error,
    }
}

fn explain(call: &Call, fault: &Fault) -> Error {
    let (kind, what) = (fault.kind(), format!("'{}' {}", call.tool().id(), fault.what()));
    match kind {
        ErrorKind::Busy => {
            Error::new(kind, format!("{what}; try again shortly")).with_retry_after(RETRY_AFTER)
        }
        ErrorKind::Trap | ErrorKind::Internal => Error::new(kind, what),
        _ if fault.started => {
            Error::new(kind, format!("{what}. Ask for less at once, or have the operator raise the limit."))
        }
        _ => Error::new(kind, format!("{what}. The operator must raise the limit.")),
    }
}
