//! Commands on a Unix that is not Linux: unconfined or not at all, and ended by their process group.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process_group};
use toolcell_catalog::Result;

use super::{Scratch, not_started, unconfinable};
use crate::tools::Job;

/// A command's process group.
pub(super) struct Running(Pid);

pub(super) fn spawn(mut command: Command, job: &Job, _: &Scratch) -> Result<(Child, Running)> {
    if !job.policy.unconfined {
        return Err(unconfinable("that takes Linux"));
    }
    let child = command.process_group(0).spawn().map_err(not_started)?;
    let group = Pid::from_child(&child);
    Ok((child, Running(group)))
}

impl Running {
    pub fn end(&mut self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }

    /// Memory and processes are not limited here.
    pub fn limit_met(&self, _: &Job) -> Option<String> {
        None
    }
}
