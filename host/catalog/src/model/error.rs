//! Why a call failed, in words that a model can act on.

use std::fmt;
use std::time::Duration;

use easy_ext::ext;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::model::{CallOptions, Usage};

/// A result whose error is Toolcell's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error from the embedding host's own code.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The scope's catalog has no such tool.
    UnknownTool,
    /// The arguments or an id are invalid. See [`Error::fields`].
    InvalidArguments,
    /// The tool ran and returned an error.
    Tool,
    /// The host's hook or the operator's grants forbid the call.
    Denied,
    /// A person must approve the call first. See [`Error::approval_id`].
    ApprovalRequired,
    /// The tenant or the node has no room for the call now.
    Busy,
    /// The deadline passed.
    Timeout,
    /// The guest used up its fuel.
    Fuel,
    /// The guest asked for more memory than it may have.
    Memory,
    /// The result was too large, was not JSON, or did not fit the declared schema.
    Output,
    /// The guest crashed or exited.
    Trap,
    /// The host failed.
    Internal,
    /// Something that the tool depends on is down.
    Unavailable,
    /// The caller cancelled the call.
    Cancelled,
}

impl ErrorKind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::UnknownTool,
        Self::InvalidArguments,
        Self::Tool,
        Self::Denied,
        Self::ApprovalRequired,
        Self::Busy,
        Self::Timeout,
        Self::Fuel,
        Self::Memory,
        Self::Output,
        Self::Trap,
        Self::Internal,
        Self::Unavailable,
        Self::Cancelled,
    ];

    /// The kind as it is spelled in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::UnknownTool => "unknown_tool",
            Self::InvalidArguments => "invalid_arguments",
            Self::Tool => "tool",
            Self::Denied => "denied",
            Self::ApprovalRequired => "approval_required",
            Self::Busy => "busy",
            Self::Timeout => "timeout",
            Self::Fuel => "fuel",
            Self::Memory => "memory",
            Self::Output => "output",
            Self::Trap => "trap",
            Self::Internal => "internal",
            Self::Unavailable => "unavailable",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether the call was deliberately refused, as opposed to cut short.
    pub(crate) fn is_refusal(self) -> bool {
        matches!(self, Self::UnknownTool | Self::InvalidArguments | Self::Tool | Self::Denied | Self::Busy)
    }
}

/// An error in one argument.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FieldError {
    /// A JSON Pointer into the arguments. It is empty for the arguments as a whole.
    pub pointer: String,
    /// What is wrong with the value at the pointer.
    pub message: String,
}

/// A failed call. Its message is a sentence that a model can act on.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    fields: Vec<FieldError>,
    details: Map<String, Value>,
    retry_after: Option<Duration>,
    call_id: Option<String>,
    may_have_run: bool,
    usage: Usage,
}

impl Error {
    /// Creates an error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            fields: Vec::new(),
            details: Map::new(),
            retry_after: None,
            call_id: None,
            may_have_run: false,
            usage: Usage::default(),
        }))
    }

    /// Creates an error of the kind [`ErrorKind::Tool`], which is how a tool reports its own failure.
    pub fn tool(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Tool, message)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArguments, message)
    }

    /// Adds a [`FieldError`] for the argument at the JSON Pointer `pointer`.
    pub fn with_field(mut self, pointer: impl Into<String>, message: impl Into<String>) -> Self {
        self.0.fields.push(FieldError { pointer: pointer.into(), message: message.into() });
        self
    }

    /// Sets how long the caller should wait before trying again.
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    /// Attaches the id and usage of the call that failed, and whether its tool had started.
    pub(crate) fn of_call(mut self, call_id: Option<&str>, started: bool, usage: Usage) -> Self {
        self.0.call_id = call_id.map(str::to_owned);
        self.0.may_have_run = started && !self.0.kind.is_refusal();
        self.0.usage = usage;
        self
    }

    /// Sets [`may_have_run`](Self::may_have_run) where the host knows. A call that had effects is not to be repeated.
    pub(crate) fn with_effects(mut self, has_effects: bool) -> Self {
        self.0.may_have_run = has_effects;
        self.0.retry_after = self.0.retry_after.filter(|_| !has_effects);
        self
    }

    pub(crate) fn of_unstarted(self, options: &CallOptions) -> Self {
        self.of_call(options.call_id_text(), false, Usage::default())
    }

    /// Why the call failed.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause and, where there is one, the fix.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The errors in individual arguments.
    pub fn fields(&self) -> &[FieldError] {
        &self.0.fields
    }

    /// How long to wait before trying again, if waiting could help.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// Whether the tool had started and was cut short, so that some of its effects may have happened.
    pub fn may_have_run(&self) -> bool {
        self.0.may_have_run
    }

    /// The call's id in the audit trail, or `None` if the error did not come from a call.
    pub fn call_id(&self) -> Option<&str> {
        self.0.call_id.as_deref()
    }

    /// The id under which a person can approve the call, if it failed as [`ErrorKind::ApprovalRequired`].
    pub fn approval_id(&self) -> Option<&str> {
        self.0.details.get("approval_id")?.as_str()
    }

    /// The link at which the call's user can connect the account that the call lacked.
    pub fn consent_url(&self) -> Option<&str> {
        self.0.details.get("consent_url")?.as_str()
    }

    /// What the call used before it failed.
    pub fn usage(&self) -> Usage {
        self.0.usage
    }

    /// Returns `{"error", "kind"}`, with `fields`, `call_id`, `may_have_run` and `retry_after_ms` where they apply.
    pub fn to_json(&self) -> Value {
        let mut json = json!({"error": self.0.message, "kind": self.0.kind.as_str()});
        if self.0.kind == ErrorKind::InvalidArguments || !self.0.fields.is_empty() {
            json["fields"] = json!(self.0.fields);
        }
        if let Some(call_id) = &self.0.call_id {
            json["call_id"] = json!(call_id);
        }
        if self.0.may_have_run {
            json["may_have_run"] = json!(true);
        }
        if let Some(wait) = self.0.retry_after {
            json["retry_after_ms"] = json!(u64::try_from(wait.as_millis()).unwrap_or(u64::MAX));
        }
        for (key, fact) in &self.0.details {
            json[key] = fact.clone();
        }
        json
    }
}

/// Methods of [`Error`] for Toolcell's own crates.
#[ext(ErrorExt)]
pub impl Error {
    /// Replaces the message, and keeps everything else.
    fn with_message(mut self, message: String) -> Self {
        self.0.message = message;
        self
    }

    /// Adds the members of the object `details` to the error's JSON, such as what a failed command printed.
    fn with_details(mut self, details: Value) -> Self {
        if let Value::Object(details) = details {
            self.0.details.extend(details);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
