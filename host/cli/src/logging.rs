use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const BACKLOG_LINES: usize = 4096;

/// Logs to standard error from a thread of its own, and drops lines if nobody reads them. Otherwise a
/// guest that prints could block the executor on a full pipe, past any deadline.
pub fn start(filter: Targets) -> WorkerGuard {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(BACKLOG_LINES).finish(std::io::stderr());
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).without_time().with_target(false);
    tracing_subscriber::registry().with(lines).with(filter).init();
    guard
}
