use std::fmt;
use std::time::Duration;

/// What a tool returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error in one argument.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldError {
    /// A JSON Pointer into the arguments. It is empty for the arguments as a whole.
    pub pointer: String,
    /// What is wrong there.
    pub message: String,
}

/// A tool's failure. Write the message for the model that will read it: the cause, and what to try.
///
/// `?` makes one from any standard error, and `.into()` from a string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub(crate) message: String,
    pub(crate) fields: Vec<FieldError>,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) kind: Option<String>,
    pub(crate) is_uncertain: bool,
}

impl Error {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            fields: Vec::new(),
            retry_after: None,
            kind: None,
            is_uncertain: false,
        }
    }

    /// An error for something that the plugin was not granted.
    pub(crate) fn denied(message: impl Into<String>) -> Self {
        Self { kind: Some("denied".to_owned()), ..Self::new(message) }
    }

    /// Marks the argument at a JSON Pointer such as `/items/0` as invalid. The caller then sees `invalid_arguments`.
    pub fn field(mut self, pointer: impl Into<String>, message: impl Into<String>) -> Self {
        self.fields.push(FieldError { pointer: pointer.into(), message: message.into() });
        self
    }

    /// Says how long to wait before the same call could succeed.
    pub fn with_retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// Says that a request was sent, and nobody knows whether the other side acted on it.
    pub fn uncertain(self) -> Self {
        Self { is_uncertain: true, ..self }
    }

    /// Whether the error is [`uncertain`](Self::uncertain). An HTTP error is, if the request may have been sent.
    pub fn is_uncertain(&self) -> bool {
        self.is_uncertain
    }

    /// The message.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The arguments that were marked as invalid.
    pub fn fields(&self) -> &[FieldError] {
        &self.fields
    }

    /// How long to wait before trying again, if waiting could help.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// For an error from [`Context::call`](crate::Context::call), its kind, such as `timeout`. It is `denied`
    /// also for a request, a store or a database that was not granted.
    pub fn kind(&self) -> Option<&str> {
        self.kind.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `Error` does not implement `std::error::Error`, since this impl would then overlap with `From<T> for T`.
impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let causes = std::iter::successors(Some(&*error), |error| error.source());
        Self::new(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}
