//! `bash`: a native process, confined by the operating system.

mod capture;
mod environment;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use toolcell_catalog::internal::ErrorExt;
use toolcell_catalog::internal::text::{duration, size};
use toolcell_catalog::{Error, ErrorKind, Output, Result};
pub(crate) use toolcell_confine::Scratch;

use self::capture::Pipes;
#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(not(target_os = "linux"))]
use self::portable as system;
use crate::plan::Effects;
use crate::tools::Job;

/// The longest command. Linux takes 128 KiB in one argument.
const MAX_COMMAND: usize = 120 << 10;
/// How soon a cancellation is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The time allowed for killing a command, and for reading its last output. Only an escaped process makes either slow.
const GRACE: Duration = Duration::from_secs(1);
const SCRATCH_PREFIX: &str = "toolcell-plan-";
/// The least time between two looks for abandoned scratch folders.
const SWEEP_PERIOD: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub(crate) struct Request {
    command: String,
    timeout_ms: Option<u64>,
}

/// Runs a command. The scratch folder is made for a plan's first command, and serves the later ones too.
pub(crate) fn run(job: &Job, request: Request, effects: &mut Effects) -> Result<Output> {
    let Effects { scratch, journal, .. } = effects;
    job.check_running()?;
    if request.command.len() > MAX_COMMAND || request.command.contains('\0') {
        let limit = size(MAX_COMMAND as u64);
        return Err(Error::tool(format!("a command may have {limit} at most, and no NUL. Put it in a file")));
    }
    let timeout =
        request.timeout_ms.map_or(job.policy.timeout, Duration::from_millis).min(job.policy.max_timeout);
    let scratch = match scratch {
        Some(scratch) => scratch,
        None => scratch.insert(Scratch::new(&std::env::temp_dir(), SCRATCH_PREFIX).map_err(not_started)?),
    };
    let mut command = shell(&request.command);
    command.current_dir(&job.root.path).env_clear().envs(environment::of(job, scratch));
    let (mut child, mut running) = system::spawn(command, job, scratch)?;

    let mut pipes = Pipes::of(&mut child);
    let status = wait_for_exit(&mut child, &mut pipes, timeout, || {
        if let Some(journal) = &journal {
            journal.touch();
        }
        job.check_running().is_ok()
    });
    running.end();
    if status.is_none() && wait_for_exit(&mut child, &mut pipes, GRACE, || true).is_none() {
        let _ = child.kill().and_then(|()| child.wait());
    }
    let [stdout, stderr] = pipes.finish(GRACE);
    if job.policy.write
        && let Err(error) = journal.as_mut().unwrap_or(&mut Default::default()).repair_log(&job.root.dir)
    {
        return Err(Error::new(ErrorKind::Unavailable, format!("after the command, {error}")));
    }
    job.check_running()?;

    let code = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
    let details =
        json!({"exit_code": code, "timed_out": status.is_none(), "stdout": stdout, "stderr": stderr});
    let failure = match code {
        Some(0) => return Ok(details.into()),
        Some(code) => match running.limit_met(job) {
            Some(limit) => Error::tool(format!("the command exited with {code}, after it reached {limit}")),
            None => Error::tool(format!("the command exited with {code}")),
        },
        None => {
            let (limit, most) = (duration(timeout), duration(job.policy.max_timeout));
            let why = format!(
                "the command timed out after {limit}, and was killed. timeout_ms can give it up to {most}"
            );
            Error::new(ErrorKind::Timeout, why)
        }
    };
    Err(failure.with_details(details))
}

/// Removes the scratch folders of this user's hosts that were killed.
pub(crate) fn remove_abandoned_scratch() {
    static SWEPT: Mutex<Option<Instant>> = Mutex::new(None);
    match &mut *SWEPT.lock() {
        Some(at) if at.elapsed() < SWEEP_PERIOD => return,
        swept => *swept = Some(Instant::now()),
    }
    Scratch::remove_abandoned(&std::env::temp_dir(), SCRATCH_PREFIX);
}

/// Runs `script` in a shell within a shell. The outer one is the namespace's first process, which ignores signals that
/// a command should not ignore.
fn shell(script: &str) -> Command {
    let inner = ["/bin/bash", "/usr/bin/bash"].into_iter().find(|path| Path::new(path).exists());
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#""$0" -c -- "$1"; exit $?"#, inner.unwrap_or("/bin/sh"), script]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Reads a child's output until it exits. Returns `None` if `time` runs out or `should_continue` is false first.
fn wait_for_exit(
    child: &mut Child,
    pipes: &mut Pipes,
    time: Duration,
    should_continue: impl Fn() -> bool,
) -> Option<ExitStatus> {
    let began = Instant::now();
    loop {
        // A host that ignores SIGCHLD never learns how its children ended.
        let status = child.try_wait().unwrap_or(Some(ExitStatus::from_raw(255 << 8)));
        if status.is_some() || began.elapsed() >= time || !should_continue() {
            return status;
        }
        if !pipes.read(POLL_INTERVAL) {
            std::thread::sleep(POLL_INTERVAL / 10);
        }
    }
}

fn not_started(error: io::Error) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the command could not be started: {error}"))
}

fn unconfinable(why: &str) -> Error {
    let fix =
        "The operator can run commands with all the host's rights by `--unconfined`, or `unconfined = true`";
    Error::new(
        ErrorKind::Denied,
        format!("the command was not run, since this system cannot confine it: {why}. {fix}"),
    )
}
