//! Tells the host of every call that has ended.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::SystemTime;

use easy_ext::ext;

use crate::call::context::call_and_ancestors;
use crate::call::{Call, CallExt};
use crate::model::{Arguments, CallOptions, Digest, ErrorKind, Recording, ScopeId, Usage};

/// Receives a record of every call, for an audit trail or for metrics.
pub trait Audit: Send + Sync + 'static {
    /// Takes the record of a call that has ended in any way, nested calls and context providers included. This
    /// method runs before the caller has the answer, so it should queue a clone and return.
    fn record(&self, record: &CallRecord);

    /// Whether this audit keeps a record's [recording](CallRecord::recording). Unless one does, no call is recorded.
    fn keeps_recordings(&self) -> bool {
        false
    }
}

/// The record of one call that has ended. Cloning a record is cheap, but keeps the arguments in memory.
#[derive(Clone, Debug)]
pub struct CallRecord {
    pub(crate) subject: Subject,
    pub(crate) ended: SystemTime,
    pub(crate) failure: Option<(ErrorKind, Arc<str>)>,
    pub(crate) usage: Usage,
    pub(crate) recording: Option<Arc<Recording>>,
}

/// The call that a record is about.
#[derive(Clone, Debug)]
pub(crate) enum Subject {
    Known(Call),
    Unknown(Arc<UnknownCall>),
}

/// A call that ended before its tool was found.
#[derive(Debug)]
pub(crate) struct UnknownCall {
    pub scope: ScopeId,
    pub wanted: String,
    pub arguments: Arguments,
    pub options: CallOptions,
    /// The call that made this one.
    pub parent: Option<Call>,
}

impl CallRecord {
    /// When the call ended.
    pub fn time(&self) -> SystemTime {
        self.ended
    }

    /// The scope that the call was made in.
    pub fn scope(&self) -> &ScopeId {
        match &self.subject {
            Subject::Known(call) => call.scope(),
            Subject::Unknown(unknown) => &unknown.scope,
        }
    }

    /// The plugin, unless the call ended before its tool was found.
    pub fn plugin(&self) -> Option<&str> {
        self.call().map(|call| call.tool().id().plugin())
    }

    /// The hash of the component that was called, if the tool was a component.
    pub fn plugin_digest(&self) -> Option<Digest> {
        self.call()?.tool().digest()
    }

    /// The operation or provider. For a tool that was not found, it is the name that was asked for.
    pub fn operation(&self) -> &str {
        match &self.subject {
            Subject::Known(call) => call.tool().id().operation(),
            Subject::Unknown(unknown) => &unknown.wanted,
        }
    }

    /// The arguments as the caller wrote them. [`Digest::of`] hashes them.
    pub fn arguments(&self) -> &str {
        match &self.subject {
            Subject::Known(call) => &call.0.arguments,
            Subject::Unknown(unknown) => &unknown.arguments.0,
        }
    }

    /// The id of the key with which a server's client made the call, or `issuer:NAME` for a token.
    pub fn key_id(&self) -> Option<&str> {
        self.options().key_id.as_deref()
    }

    /// See [`CallOptions::user`].
    pub fn user(&self) -> Option<&str> {
        self.options().user.as_deref()
    }

    /// Who approved or declined the call, if it needed approval and got an answer.
    pub fn decided_by(&self) -> Option<&str> {
        Some(&self.call()?.0.verdict.get()?.by)
    }

    /// See [`Call::call_id`].
    pub fn call_id(&self) -> Option<&str> {
        self.options().call_id_text()
    }

    /// The id of the outermost call that led to this one, if this call is nested.
    pub fn parent_call_id(&self) -> Option<&str> {
        call_and_ancestors(self.parent()).last()?.call_id()
    }

    /// See [`CallOptions::traceparent`]. A nested call has the value of its outermost caller.
    pub fn traceparent(&self) -> Option<&str> {
        self.options().traceparent.as_deref()
    }

    /// Whether another tool made the call. The calling tool's usage then includes this call's fuel.
    pub fn is_nested(&self) -> bool {
        self.parent().is_some()
    }

    /// See [`CallOptions::background`].
    pub fn is_background(&self) -> bool {
        self.options().is_background
    }

    /// `ok`, or the [kind](ErrorKind::as_str) of the call's error.
    pub fn outcome(&self) -> &'static str {
        self.failure.as_ref().map_or("ok", |(kind, _)| kind.as_str())
    }

    /// The error message that the caller received, if the call failed. The message can quote the arguments.
    pub fn error(&self) -> Option<&str> {
        self.failure.as_ref().map(|(_, message)| &**message)
    }

    /// The resources that the call used.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The recording of a failed call, if its plugin [records those](crate::PluginSettings::records_failures).
    pub fn recording(&self) -> Option<&Recording> {
        self.recording.as_deref()
    }

    /// What the plugin tried to do without a grant, whether or not the call failed because of it.
    pub fn refusals(&self) -> Vec<String> {
        self.call().map(Call::refusals).unwrap_or_default()
    }

    fn options(&self) -> &CallOptions {
        match &self.subject {
            Subject::Known(call) => &call.0.options,
            Subject::Unknown(unknown) => &unknown.options,
        }
    }

    fn parent(&self) -> Option<&Call> {
        match &self.subject {
            Subject::Known(call) => call.0.parent.as_ref(),
            Subject::Unknown(unknown) => unknown.parent.as_ref(),
        }
    }

    fn call(&self) -> Option<&Call> {
        match &self.subject {
            Subject::Known(call) => Some(call),
            Subject::Unknown(_) => None,
        }
    }
}

/// Methods of [`CallRecord`] for Toolcell's own crates.
#[ext(CallRecordExt)]
pub impl CallRecord {
    /// The id of the stored approval that decided the call.
    fn approval_id(&self) -> Option<&str> {
        self.call()?.0.verdict.get()?.id.as_deref()
    }

    /// Returns a hash for this call, then for its parent, and so on. A call has the same hash in every record.
    fn lineage(&self, hasher: &impl BuildHasher) -> Vec<u64> {
        // An address can be reused, but not by two calls that began at the same instant.
        let of_call = |call: &Call| hasher.hash_one((Arc::as_ptr(&call.0), call.0.began));
        let own = match &self.subject {
            Subject::Known(call) => of_call(call),
            Subject::Unknown(unknown) => hasher.hash_one((Arc::as_ptr(unknown), self.ended)),
        };
        [own].into_iter().chain(call_and_ancestors(self.parent()).map(of_call)).collect()
    }
}
