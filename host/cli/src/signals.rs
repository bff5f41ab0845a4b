//! The signals that tell the command to stop.

use anyhow::Result;
use toolcell::CancellationToken;

/// A call that is cancelled, and not just killed, can undo its work.
pub fn cancelled_by_signal() -> Result<CancellationToken> {
    let (token, told_to_stop) = (CancellationToken::new(), told_to_stop()?);
    let guard = token.clone().drop_guard();
    tokio::spawn(async move {
        told_to_stop.await;
        drop(guard);
    });
    Ok(token)
}

/// The handlers are in place when this returns.
#[cfg(unix)]
pub fn told_to_stop() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // With a handler, passing a limit on a file's size is an error like any full disk, and not the end.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let mut hangup = heeds_hangups().then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        tokio::select! {
            Some(()) = async { hangup.as_mut()?.recv().await } => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// A handler would undo `nohup`, so there is one only where the system tells that that was not used.
#[cfg(unix)]
fn heeds_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals & 1 == 0)
}

#[cfg(not(unix))]
pub fn told_to_stop() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
