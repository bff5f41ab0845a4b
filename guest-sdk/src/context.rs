use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(target_family = "wasm")]
use crate::component::Host;
use crate::database::Database;
#[cfg(not(target_family = "wasm"))]
use crate::testing::Host;
use crate::{Calls, Error, Result, Store, http};

/// The severity of a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// Details for the plugin's author.
    Debug,
    /// Ordinary events.
    Info,
    /// Something that an operator should look at.
    Warn,
    /// Something that failed.
    Error,
}

/// Bytes that travel beside a result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attachment {
    /// The media type, such as `image/png`.
    pub media_type: String,
    /// The content.
    pub data: Vec<u8>,
}

/// The call in progress. A tool gets it by taking a `&Context` parameter.
pub struct Context<'a> {
    pub(crate) host: Host<'a>,
    pub(crate) attachments: RefCell<Vec<Attachment>>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(host: Host<'a>) -> Self {
        Self { host, attachments: RefCell::default() }
    }

    /// The tenant that the call is for. An instance serves one tenant and environment for its whole life.
    pub fn tenant(&self) -> String {
        self.host.tenant()
    }

    /// The tenant's environment, such as `staging`.
    pub fn environment(&self) -> String {
        self.host.environment()
    }

    /// The end user that the call is for, if it has one. Each user has their own instances and key-value data, unless
    /// the plugin's sidecar says `state = "tenant"`.
    pub fn user(&self) -> Option<String> {
        self.host.user()
    }

    /// The `[config]` table of the plugin's sidecar, read as a `T`.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.host.settings())
            .map_err(|error| Error::new(format!("the operator must mend this plugin's [config]: {error}")))
    }

    /// Whether the operator has set this secret. A plugin never sees its value.
    pub fn has_secret(&self, name: &str) -> bool {
        self.host.has_secret(name)
    }

    /// Writes a line to the host's log.
    pub fn log(&self, level: Level, message: impl AsRef<str>) {
        self.host.log(level, message.as_ref());
    }

    /// Logs at [`Level::Info`].
    pub fn info(&self, message: impl AsRef<str>) {
        self.log(Level::Info, message);
    }

    /// Tells the caller how far the work is. `done` should rise from one report to the next.
    pub fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        self.host.progress(done, total, message);
    }

    /// Sends bytes along with the result, such as an `image/png`. They count against the output limit.
    pub fn attach(&self, media_type: impl Into<String>, data: impl Into<Vec<u8>>) {
        self.attachments.borrow_mut().push(Attachment { media_type: media_type.into(), data: data.into() });
    }

    /// The HTTP client. The operator grants its hosts with `hosts` under `[allow]`.
    pub fn http(&self) -> http::Client<'_> {
        http::Client(self)
    }

    /// Opens the plugin's key-value store. The operator grants it with `keyvalue = true` under `[allow]`.
    pub fn store(&self) -> Result<Store<'_>> {
        self.host.open_bucket().map(Store)
    }

    /// The client for one database. The operator grants it by this name, with `databases` under `[allow]`.
    pub fn database<'b>(&'b self, name: &'b str) -> Database<'b> {
        Database::new(self, name)
    }

    /// Calls another tool of the same scope by its catalog name, such as `crm__lookup`. The operator
    /// grants that with `calls` under `[allow]`.
    pub fn call<T: DeserializeOwned>(&self, tool: &str, arguments: impl Serialize) -> Result<T> {
        parse_result(tool, &self.host.call(tool, &serde_json::to_string(&arguments)?)?)
    }

    /// Returns an empty set of calls that run side by side. They share this call's fuel and deadline.
    pub fn calls(&self) -> Calls<'_> {
        Calls::new(self)
    }
}

pub(crate) fn parse_result<T: DeserializeOwned>(tool: &str, json: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| Error::new(format!("'{tool}' gave an unexpected result: {error}")))
}
