//! Holds a plugin to its claim that an operation is read-only, where only that claim spares a call its approval.
//!
//! Such a call is *restricted*: its grants and the calls that it makes can read, and refuse to write. If it tries, it is
//! stopped, a person is asked as for any write, and it runs again. The first run has changed nothing, so no effect is
//! repeated, and no instance is kept while the person thinks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use easy_ext::ext;
use tokio::sync::SetOnce;

use crate::call::context::call_and_ancestors;
use crate::call::{Call, CallExt, CatalogExt, ToolExt, ToolKind};
use crate::model::{Error, ErrorExt, ErrorKind, Output, Result};

/// A kind of change that a restricted call may not make.
#[derive(Clone, Copy, Debug)]
pub enum Write {
    /// To a granted folder.
    File,
    /// To the key-value store.
    Value,
    /// To a granted database.
    Database,
    /// An HTTP request whose method is not safe.
    Request,
    /// A call of a tool that is not read-only, or that needs approval.
    Call,
}

pub(crate) struct Restriction {
    /// Whether the caller was restricted when it made the call. A started call may outlive its caller's first run.
    is_inherited: bool,
    is_on: AtomicBool,
    /// The first write that the call, or one below it, was refused.
    refused: SetOnce<Write>,
    /// Whether the call has shown that its tool's claim is false, restricted or not.
    is_write: AtomicBool,
}

impl Restriction {
    pub fn below(caller: Option<&Call>) -> Self {
        let is_inherited = caller.is_some_and(Call::is_restricted);
        Self {
            is_inherited,
            is_on: AtomicBool::new(false),
            refused: SetOnce::new(),
            is_write: AtomicBool::new(false),
        }
    }
}

/// Methods of [`Call`] for the grants that can write, and for those who ask a person.
#[ext(RestrictionExt)]
pub impl Call {
    /// Whether the call may only read.
    fn is_restricted(&self) -> bool {
        self.0.restriction.is_on.load(Relaxed)
    }

    /// Whether the call may make this change now. If not, the attempt is recorded, and the change must not be made.
    fn try_write(&self, write: Write) -> bool {
        if self.is_restricted() {
            let _ = self.0.restriction.refused.set(write);
            return false;
        }
        note_write(Some(self));
        true
    }

    /// The write that this run of the call was refused, if any. Its answer will then be dropped.
    fn refused_write(&self) -> Option<Write> {
        self.0.restriction.refused.get().copied().filter(|_| self.is_restricted())
    }

    /// Says why a person is asked about a tool that is listed as read-only, if one is.
    fn false_claim(&self) -> Option<String> {
        self.0.restriction.refused.get().copied().map(cause)
    }
}

/// Restricts a call if its claim is relied on. Fails if its caller is restricted, and may not make it.
pub(crate) fn restrict(call: &Call, needs_approval: bool) -> Result<()> {
    let (tool, caller) = (call.tool(), restricted_caller(call));
    if let Some(caller) = caller.filter(|_| needs_approval || !tool.hints().read_only) {
        return Err(refuse(caller, Write::Call));
    }
    if !tool.hints().read_only {
        note_write(call.0.parent.as_ref());
    }
    // Only a component's writes pass through the host.
    let is_claim = tool.claims_read_only() && matches!(tool.kind(), ToolKind::Component { .. });
    if is_claim && (caller.is_some() || (!needs_approval && is_relied_on(call))) {
        call.0.restriction.is_on.store(true, Relaxed);
    }
    Ok(())
}

/// Whether the call would need approval, or could not be made, if its tool were not read-only.
fn is_relied_on(call: &Call) -> bool {
    let tool = call.tool();
    tool.asks_before_writes()
        || call.calling_script().is_some_and(|script| script.asks_before_writes())
        || call.catalog().filter().is_some_and(|filter| !is_provider(call) && !filter.admits_as_writer(tool))
}

fn restricted_caller(call: &Call) -> Option<&Call> {
    call.0.parent.as_ref().filter(|_| call.0.restriction.is_inherited)
}

/// Records that a restricted call had another try a write, and returns that one's error.
fn refuse(caller: &Call, write: Write) -> Error {
    caller.try_write(write);
    Error::new(ErrorKind::Denied, format!("a read-only call may not {}", write.as_text()))
}

/// Runs a restricted call's tool, and stops it at its first refusal, so that a guest cannot spend its limits on retries.
pub(crate) async fn run(call: &Call) -> Result<Output> {
    let running = call.tool().handler().run(call);
    // Stopping a guest would lose its session.
    if call.kept_session().is_some() {
        return running.await;
    }
    tokio::select! {
        biased;
        outcome = running => outcome,
        &write = call.0.restriction.refused.wait() => Err(refuse(call, write)),
    }
}

fn is_provider(call: &Call) -> bool {
    call.tool().provider_descriptor().is_some()
}

/// Ends the restriction of a call that was refused a write, so that it can be approved. Fails if nobody can be asked
/// about this call.
pub(crate) fn lift(call: &Call, write: Write) -> Result<()> {
    let (name, operation) = (call.tool().name(), call.tool().id().operation());
    // A session's call cannot run again, since its first run may have changed the session.
    if call.kept_session().is_some() {
        let cause = cause(write);
        let message = format!(
            "'{name}' was refused a write. {cause} In a session, a person must be asked first. The operator can set \
             approve = \"all\" in its sidecar, or list {operation:?} there with all of the plugin's other writes."
        );
        return Err(Error::new(ErrorKind::Denied, message));
    }
    if is_provider(call) {
        let message = format!(
            "the context provider '{name}' may only read, but tried to {}. {}",
            write.as_text(),
            fix(call)
        );
        return Err(Error::new(ErrorKind::Denied, message));
    }
    call.0.has_started.store(false, Relaxed);
    // The person is asked about the caller instead.
    if let Some(caller) = restricted_caller(call) {
        return Err(refuse(caller, write));
    }
    call.0.restriction.is_on.store(false, Relaxed);
    note_write(Some(call));
    Ok(())
}

/// Marks a call and its callers as writes, as far up as they claim not to be, so that a script reports their effects.
fn note_write(call: Option<&Call>) {
    for call in call_and_ancestors(call).take_while(|call| call.tool().claims_read_only()) {
        if !call.0.restriction.is_write.swap(true, Relaxed)
            && let Some((script, &number)) = call.calling_script().zip(call.0.number.get())
        {
            script.note_write(call, number);
        }
    }
}

/// Whether the call's tool is not read-only, or has shown that it is not.
pub(crate) fn is_write(call: &Call) -> bool {
    !call.tool().hints().read_only || call.0.restriction.is_write.load(Relaxed)
}

/// Adds the cause and the way out to the error of a call that was not approved.
pub(crate) fn explain(call: &Call, write: Write, error: Error) -> Error {
    if error.kind() != ErrorKind::ApprovalRequired {
        return error;
    }
    let message = format!("{} {} {}", error.message(), cause(write), fix(call));
    error.with_message(message)
}

fn cause(write: Write) -> String {
    format!("It says that it is read-only, but tried to {}.", write.as_text())
}

fn fix(call: &Call) -> String {
    format!(
        "An operator who trusts it can add read_only = [{:?}] to its sidecar.",
        call.tool().id().operation()
    )
}

impl Write {
    fn as_text(self) -> &'static str {
        match self {
            Self::File => "change a file",
            Self::Value => "change a stored value",
            Self::Database => "change a database",
            Self::Request => "send a request other than GET, HEAD or OPTIONS",
            Self::Call => "call a tool that writes or needs approval",
        }
    }
}
