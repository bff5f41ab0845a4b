//! Joins the SDK to the `tool` world.

pub mod connector;
pub mod database;
pub mod http;
pub mod initializer;
pub mod providers;
pub mod store;

use std::time::Duration;

use self::bindings::exports::toolcell::plugin::operations::Guest;
use self::bindings::toolcell::plugin::{host, types};
use crate::{Context, Error, FieldError, Level, Plugin, Result};

#[expect(missing_docs, reason = "generated glue for the component ABI")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "tool",
        pub_export_macro: true,
        default_bindings_module: "::toolcell_sdk::__private::bindings",
    });
}

/// Implemented by the type that `#[plugin]` exports.
pub trait Exported {
    /// The plugin's operations and providers.
    fn plugin() -> &'static Plugin;
}

impl<T: Exported> Guest for T {
    fn describe() -> String {
        T::plugin().describe().to_string()
    }

    fn invoke(
        context: &host::Context,
        operation: String,
        arguments: String,
    ) -> Result<types::Output, types::Failure> {
        let context = Context::new(Host(context));
        let value = T::plugin().invoke(&context, &operation, &arguments).map_err(failure)?;
        Ok(output(value, context))
    }
}

fn output(value: String, context: Context) -> types::Output {
    let attachments = context.attachments.into_inner().into_iter();
    let attachments = attachments.map(|it| types::Attachment { media_type: it.media_type, data: it.data });
    types::Output { value, attachments: attachments.collect() }
}

fn failure(error: Error) -> types::Failure {
    // The fields of a nested call's error point into that call's arguments, not this one's.
    let fields = if error.kind.is_some() { Vec::new() } else { error.fields };
    types::Failure {
        message: error.message,
        fields: fields
            .into_iter()
            .map(|it| types::FieldError { pointer: it.pointer, message: it.message })
            .collect(),
        retry_after_ms: error.retry_after.map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX)),
    }
}

pub(crate) struct Host<'a>(&'a host::Context);

impl Host<'_> {
    pub fn tenant(&self) -> String {
        self.0.tenant()
    }

    pub fn environment(&self) -> String {
        self.0.environment()
    }

    pub fn user(&self) -> Option<String> {
        self.0.user()
    }

    pub fn settings(&self) -> String {
        self.0.settings()
    }

    pub fn has_secret(&self, name: &str) -> bool {
        self.0.has_secret(name)
    }

    pub fn log(&self, level: Level, message: &str) {
        let level = match level {
            Level::Debug => host::Level::Debug,
            Level::Info => host::Level::Info,
            Level::Warn => host::Level::Warn,
            Level::Error => host::Level::Error,
        };
        self.0.log(level, message);
    }

    pub fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        self.0.progress(done, total, message);
    }

    pub fn call(&self, tool: &str, arguments: &str) -> Result<String> {
        answer(self.0.call(tool, arguments))
    }

    pub fn start(&self, tool: &str, arguments: &str) -> Option<u32> {
        self.0.start(tool, arguments)
    }

    pub fn wait_any(&self, calls: &[u32]) -> Option<(u32, Result<String>)> {
        self.0.wait_any(calls, None).map(|(number, ended)| (number, answer(ended)))
    }

    pub fn cancel(&self, call: u32) {
        self.0.cancel(call);
    }
}

fn answer(ended: Result<types::Output, types::CallError>) -> Result<String> {
    ended.map(|output| output.value).map_err(|types::CallError { kind, failure }| Error {
        message: failure.message,
        fields: failure
            .fields
            .into_iter()
            .map(|it| FieldError { pointer: it.pointer, message: it.message })
            .collect(),
        retry_after: failure.retry_after_ms.map(Duration::from_millis),
        kind: Some(kind),
        is_uncertain: false,
    })
}
