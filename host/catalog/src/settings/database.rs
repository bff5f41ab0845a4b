//! A database that a plugin may query.

use std::time::Duration;

use crate::settings::{HostPattern, SecretSource};

/// A PostgreSQL or MySQL database that a plugin may query. It never holds the URL, which has the password.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DatabaseGrant {
    /// The name by which the plugin asks for the database.
    pub name: String,
    /// Where the URL is read, each time that it is needed.
    pub url: SecretSource,
    /// The hosts that the URL may name. With `None`, those are any public one and, for a URL in a variable or a file,
    /// the address that it spells out.
    pub hosts: Option<Vec<HostPattern>>,
    /// Whether the plugin may change the database.
    pub write: bool,
    /// The most rows of one result. Default: 10,000.
    pub rows: usize,
    /// The time for one statement, if that is less than what is left of the call's.
    pub timeout: Option<Duration>,
}

impl DatabaseGrant {
    /// Creates a read-only grant.
    pub fn new(name: impl Into<String>, url: SecretSource) -> Self {
        Self { name: name.into(), url, hosts: None, write: false, rows: 10_000, timeout: None }
    }
}
