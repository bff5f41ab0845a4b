//! Commands on a Unix that is not Linux: unconfined or not at all, and ended by their process group.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process_group};
use toolcell_catalog::Result;

use super::{Scratch, not_started, unconfinable};
use crate::tools::Job;

/// Memory and processes are not limited here.
pub(super) struct Resources;

impl Resources {
    pub fn of(_: &Job) -> Self {
        Self
    }

    pub fn limit_met(&self) -> Option<String> {
        None
    }
}

pub(super) fn spawn(mut command: Command, job: &Job, _: &Scratch, _: &Resources) -> Result<Child> {
    if !job.policy.unconfined {
        return Err(unconfinable("that takes Linux"));
    }
    command.process_group(0).spawn().map_err(not_started)
}

pub(super) fn end(child: &mut Child) {
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
}
