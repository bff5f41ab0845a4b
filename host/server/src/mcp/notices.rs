//! Passes a call's progress and log lines on to the client, before its result.

use std::time::Duration;

use futures_util::FutureExt;
use rmcp::model::{LoggingLevel, LoggingMessageNotificationParam, ProgressNotificationParam};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use toolcell::{CallOptions, CancellationToken, LogLevel, Progress};

use super::Context;

/// Notices past this many are dropped while the client is not reading.
const BACKLOG: usize = 256;
/// The gap between the last notice and the result. The official TypeScript client loses a notice that it reads with the
/// result.
const RESULT_DELAY: Duration = Duration::from_millis(5);

enum Notice {
    Progress(Progress),
    Log(LoggingLevel, String),
}

/// Runs a call and forwards its notices. The call goes on, and so meets its deadline, while a send waits.
pub(super) async fn relay<T>(
    context: &Context,
    log_level: Option<LoggingLevel>,
    mut options: CallOptions,
    call: impl AsyncFnOnce(CallOptions) -> T,
) -> T {
    if context.meta.get_progress_token().is_none() && log_level.is_none() {
        return call(options).await;
    }
    let (sender, notices) = mpsc::channel(BACKLOG);
    let ended = CancellationToken::new();
    if let Some(least) = log_level {
        let sender = sender.clone();
        options = options.on_log(move |level, line| {
            let level = match level {
                LogLevel::Debug => LoggingLevel::Debug,
                LogLevel::Info => LoggingLevel::Info,
                LogLevel::Warn => LoggingLevel::Warning,
                _ => LoggingLevel::Error,
            };
            if level as u8 >= least as u8 {
                let _ = sender.try_send(Notice::Log(level, line.to_owned()));
            }
        });
    }
    let options = options.on_progress(move |progress| drop(sender.try_send(Notice::Progress(progress))));
    tokio::join!(call(options).inspect(|_| ended.cancel()), Box::pin(forward(context, notices, &ended))).0
}

async fn forward(context: &Context, mut notices: mpsc::Receiver<Notice>, ended: &CancellationToken) {
    let mut latest = f64::NEG_INFINITY;
    let mut quiet_from = Instant::now();
    // The channel may stay open after the call has ended, since a hook can keep the call and its sender.
    while let Some(notice) =
        ended.run_until_cancelled(notices.recv()).await.unwrap_or_else(|| notices.try_recv().ok())
    {
        let sent = match (notice, context.meta.get_progress_token()) {
            // The protocol demands that progress rises.
            (Notice::Progress(Progress { done, total, message, .. }), Some(token)) if done > latest => {
                latest = done;
                let mut notification = ProgressNotificationParam::new(token, done);
                (notification.total, notification.message) = (total, message);
                context.peer.notify_progress(notification).await
            }
            (Notice::Progress(_), _) => continue,
            (Notice::Log(level, line), _) => {
                context
                    .peer
                    .notify_logging_message(LoggingMessageNotificationParam::new(level, line.into()))
                    .await
            }
        };
        if sent.is_err() {
            return;
        }
        quiet_from = Instant::now() + RESULT_DELAY;
    }
    if quiet_from > Instant::now() {
        sleep_until(quiet_from).await;
    }
}
