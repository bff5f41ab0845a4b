//! The signals that tell the command to stop.

use anyhow::Result;
use toolcell::CancellationToken;

/// Returns a token that a stop signal cancels. A call that is cancelled, rather than killed, can undo its work.
pub fn cancelled_by_signal() -> Result<CancellationToken> {
    let token = CancellationToken::new();
    let stop_signal = stop_signal()?;
    let guard = token.clone().drop_guard();
    tokio::spawn(async move {
        stop_signal.await;
        drop(guard);
    });
    Ok(token)
}

/// Installs the signal handlers at once, and returns a future that ends at the first stop signal.
#[cfg(unix)]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // With a handler for SIGXFSZ, exceeding the file size limit is an I/O error and does not kill the process.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let mut hangup = handles_hangups().then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        tokio::select! {
            Some(()) = async { hangup.as_mut()?.recv().await } => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Whether SIGHUP is known not to be ignored. Only then does it get a handler, which would otherwise undo `nohup`.
#[cfg(unix)]
fn handles_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals & 1 == 0)
}

#[cfg(not(unix))]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
