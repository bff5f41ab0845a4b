//! The log on standard error.

use toolcell::{Audit, CallRecord};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::args::serving::Serve;
use crate::args::{Cli, Command, LogFormat};

const BACKLOG_LINES: usize = 4096;

/// Logs to standard error from a thread of its own, and drops lines if nobody reads them. Otherwise a
/// guest that prints could block the executor on a full pipe, past any deadline.
pub fn start(Cli { command, options }: &Cli) -> WorkerGuard {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(BACKLOG_LINES).finish(std::io::stderr());
    let lines = tracing_subscriber::fmt::layer().with_writer(writer);
    let lines = match (options.log_format, command) {
        (LogFormat::Json, _) => lines.json().flatten_event(true).boxed(),
        (_, Command::Serve(Serve { listen: Some(_), .. })) => lines.with_target(false).boxed(),
        _ => lines.without_time().with_target(false).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(options.log.clone()).init();
    guard
}

/// An audit sink that logs a line for each call, at the level `debug`.
pub struct CallLog;

impl Audit for CallLog {
    fn record(&self, record: &CallRecord) {
        tracing::debug!(
            target: "toolcell::call",
            tenant = record.scope().tenant().as_str(),
            env = record.scope().env().as_str(),
            key = record.key_id(),
            user = record.user(),
            plugin = record.plugin(),
            operation = record.operation(),
            call_id = record.call_id(),
            outcome = record.outcome(),
            fuel = record.usage().fuel,
            duration_us = record.usage().time.as_micros() as u64,
            "call"
        );
    }
}
