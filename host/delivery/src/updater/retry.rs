//! Retries and pauses within a run.

use std::time::Duration;

use toolcell::{Error, ErrorKind, Result};
use toolcell_catalog::internal::text::duration;

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest pause within a run. If the provider asks for more, the run ends and the updater waits that long.
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// Runs `attempt`, and tries again with backoff after a transient failure.
pub(super) async fn with_retries<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let mut failures = 0;
    let mut backoff = FIRST_PAUSE;
    loop {
        let error = match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let is_transient =
            matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Timeout | ErrorKind::Busy);
        // A busy host only slows a run down, so that does not count as a failure.
        failures += u32::from(error.kind() != ErrorKind::Busy);
        match error.retry_after().or(is_transient.then_some(backoff)) {
            Some(wait) if failures < ATTEMPTS && wait <= MAX_PAUSE => {
                tokio::time::sleep(wait.max(FIRST_PAUSE / 5)).await
            }
            _ => return Err(error),
        }
        backoff = (backoff * 2).min(MAX_PAUSE);
    }
}

/// Waits as long as the provider asked, or fails if that is too long.
pub(super) async fn pause(wait: Duration) -> Result<()> {
    if wait > MAX_PAUSE {
        return Err(Error::tool(format!("the provider asked for a pause of {}", duration(wait)))
            .with_retry_after(wait));
    }
    tokio::time::sleep(wait).await;
    Ok(())
}
