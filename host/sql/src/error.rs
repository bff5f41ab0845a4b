//! Why a query gave no rows.

use std::{fmt, io};

use toolcell_catalog::internal::text::clip;

/// The most bytes that are kept of a message, which may quote a server or a guest.
const MAX_MESSAGE: usize = 2000;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A query's failure. Its message continues a sentence about the database, and never has the password.
#[derive(Debug)]
pub struct Error {
    /// What went wrong.
    pub kind: ErrorKind,
    /// The cause, and the fix if there is one.
    pub message: String,
    /// The SQLSTATE, if the database gave one.
    pub code: Option<String>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The query or its parameters are wrong, or the database refused them.
    Statement,
    /// The statement could write, and had only [`Access::Read`](crate::Access::Read). It changed nothing.
    ReadOnly,
    /// The database may not be used at all.
    Forbidden,
    /// The database has only private addresses that its hosts do not name.
    PrivateAddress,
    /// The database could not be reached, refused the login, or broke off.
    Unavailable,
    /// The connection broke while a write was being committed.
    Uncertain,
    /// The statement ran out of time, and was cancelled.
    Timeout,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: clip(message.as_ref(), MAX_MESSAGE).into_owned(), code: None }
    }

    pub(crate) fn statement(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::Statement, message)
    }

    pub(crate) fn read_only(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::ReadOnly, message)
    }

    pub(crate) fn unavailable(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn malformed() -> Self {
        Self::unavailable(
            "its answer is not in the protocol that its URL names. Check the scheme and the port",
        )
    }

    /// Turns what a server said while a connection was being set up into an outage, since no statement is at fault.
    pub(crate) fn during_login(self) -> Self {
        match self.code {
            Some(_) => Self::unavailable(format!("it refused the login: {}", self.message)),
            None => self,
        }
    }

    /// Marks an outage as one after which nobody knows whether the write was made.
    pub(crate) fn during_commit(self) -> Self {
        match self.kind {
            ErrorKind::Unavailable => Self { kind: ErrorKind::Uncertain, ..self },
            _ => self,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::unavailable("it closed the connection"),
            _ => Self::unavailable(format!("the connection failed: {error}")),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
