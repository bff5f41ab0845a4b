//! The fake host that a tool uses in a native test.

pub mod database;
pub mod http;
pub mod store;

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Attachment, Context, Error, Level, Plugin, Result};

type FakeTool<'a> = Box<dyn Fn(Value) -> Result<Value> + 'a>;

/// A line that a tool logged in a native test.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogLine {
    /// The line's severity.
    pub level: Level,
    /// The line's text.
    pub message: String,
}

/// What a tool told [`Context::progress`] in a native test.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// How far the work is.
    pub done: f64,
    /// The total amount of work, if that is known.
    pub total: Option<f64>,
    /// What is being done.
    pub message: Option<String>,
}

pub(crate) struct Host<'a> {
    tenant: String,
    environment: String,
    user: Option<String>,
    settings: Value,
    secrets: Vec<String>,
    tools: BTreeMap<String, FakeTool<'a>>,
    /// The answers of the started calls by their numbers, until each is taken.
    started: RefCell<Vec<Option<Result<String>>>>,
    logs: RefCell<Vec<LogLine>>,
    progress: RefCell<Vec<Progress>>,
    server: RefCell<http::FakeServer>,
    store: Option<store::Entries>,
    databases: BTreeMap<String, database::FakeDatabase<'a>>,
}

/// These methods are for native tests, and do not exist in a built plugin.
impl<'a> Context<'a> {
    /// A context for tenant `default` in environment `default`, with no settings and no grants.
    pub fn for_test() -> Self {
        Self::new(Host {
            tenant: "default".to_owned(),
            environment: "default".to_owned(),
            user: None,
            settings: json!({}),
            secrets: Vec::new(),
            tools: BTreeMap::new(),
            started: RefCell::default(),
            logs: RefCell::default(),
            progress: RefCell::default(),
            server: RefCell::default(),
            store: None,
            databases: BTreeMap::new(),
        })
    }

    /// Sets the tenant.
    pub fn with_tenant(mut self, tenant: &str) -> Self {
        tenant.clone_into(&mut self.host.tenant);
        self
    }

    /// Sets the environment.
    pub fn with_environment(mut self, environment: &str) -> Self {
        environment.clone_into(&mut self.host.environment);
        self
    }

    /// Sets the end user.
    pub fn with_user(mut self, user: &str) -> Self {
        self.host.user = Some(user.to_owned());
        self
    }

    /// Sets the `[config]` table.
    pub fn with_settings(mut self, settings: Value) -> Self {
        self.host.settings = settings;
        self
    }

    /// Marks a secret as set.
    pub fn with_secret(mut self, name: &str) -> Self {
        self.host.secrets.push(name.to_owned());
        self
    }

    /// Grants a tool for [`call`](Self::call), and says how it answers.
    pub fn with_tool(mut self, name: &str, answer: impl Fn(Value) -> Result<Value> + 'a) -> Self {
        self.host.tools.insert(name.to_owned(), Box::new(answer));
        self
    }

    /// The lines that the tool has logged.
    pub fn logs(&self) -> Vec<LogLine> {
        self.host.logs.borrow().clone()
    }

    /// The arguments of each call to [`progress`](Self::progress).
    pub fn progress_reports(&self) -> Vec<Progress> {
        self.host.progress.borrow().clone()
    }

    /// The attachments that the tool has added.
    pub fn attachments(&self) -> Vec<Attachment> {
        self.attachments.borrow().clone()
    }
}

impl Plugin {
    /// Calls an operation with JSON in a native test, as a host does once its schema check has passed.
    pub fn call(&self, context: &Context, operation: &str, arguments: Value) -> Result<Value> {
        Ok(serde_json::from_str(&self.invoke(context, operation, &arguments.to_string())?)?)
    }

    /// Reads a provider with a JSON request in a native test, as a host does.
    pub fn provide(&self, context: &Context, provider: &str, request: Value) -> Result<String> {
        self.run_provider(context, provider, &request.to_string())
    }
}

impl Host<'_> {
    pub fn tenant(&self) -> String {
        self.tenant.clone()
    }

    pub fn environment(&self) -> String {
        self.environment.clone()
    }

    pub fn user(&self) -> Option<String> {
        self.user.clone()
    }

    pub fn settings(&self) -> String {
        self.settings.to_string()
    }

    pub fn has_secret(&self, name: &str) -> bool {
        self.secrets.iter().any(|secret| secret == name)
    }

    pub fn log(&self, level: Level, message: &str) {
        self.logs.borrow_mut().push(LogLine { level, message: message.to_owned() });
    }

    pub fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        self.progress.borrow_mut().push(Progress { done, total, message: message.map(str::to_owned) });
    }

    pub fn start(&self, tool: &str, arguments: &str) -> Option<u32> {
        let (answer, mut started) = (self.call(tool, arguments), self.started.borrow_mut());
        started.push(Some(answer));
        Some(started.len() as u32 - 1)
    }

    pub fn wait_any(&self, calls: &[u32]) -> Option<(u32, Result<String>)> {
        calls.iter().find_map(|&number| Some((number, self.started.borrow_mut()[number as usize].take()?)))
    }

    pub fn cancel(&self, call: u32) {
        self.started.borrow_mut()[call as usize] = None;
    }

    pub fn call(&self, tool: &str, arguments: &str) -> Result<String> {
        let Some(answer) = self.tools.get(tool) else {
            return Err(Error::denied(format!("'{tool}' was not granted; add it with `Context::with_tool`")));
        };
        match answer(serde_json::from_str(arguments)?) {
            Ok(value) => Ok(value.to_string()),
            Err(error) => {
                let kind = if error.fields.is_empty() { "tool" } else { "invalid_arguments" };
                Err(Error { kind: Some(kind.to_owned()), ..error })
            }
        }
    }
}
