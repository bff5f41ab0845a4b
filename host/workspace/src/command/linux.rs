//! Turns a workspace's policy into the rules that confine a command on Linux.

mod cargo_config;
mod masks;
mod readable;

use std::process::{Child, Command};
use std::sync::Once;

use toolcell_catalog::internal::text::size;
use toolcell_catalog::{Error, Result};
use toolcell_confine::{Files, InPlace, Lifeline, Limit, Network, Resources, Rules, Scratch, Support};

use super::{not_started, unconfinable};
use crate::policy::GIT;
use crate::tools::Job;

/// What the host keeps of a command until it has ended.
pub(super) struct Running {
    lifeline: Option<Lifeline>,
    resources: Resources,
}

pub(super) fn spawn(mut command: Command, job: &Job, scratch: &Scratch) -> Result<(Child, Running)> {
    let resources = Resources::new(&job.root.path, job.policy.memory, job.policy.processes);
    let rules = (!job.policy.unconfined).then(|| rules(job, scratch)).transpose()?;
    let lifeline =
        toolcell_confine::prepare(&mut command, rules.as_ref(), Some(&resources)).map_err(failure)?;
    Ok((command.spawn().map_err(not_started)?, Running { lifeline: Some(lifeline), resources }))
}

impl Running {
    /// Kills the command, and all that it started.
    pub fn end(&mut self) {
        self.lifeline = None;
    }

    /// Says which limit the command has met, if that is known.
    pub fn limit_met(&self, job: &Job) -> Option<String> {
        Some(match self.resources.limit_met()? {
            Limit::Memory => format!("the workspace's `memory` of {}", size(job.policy.memory)),
            Limit::Processes => format!("the workspace's limit of {} `processes`", job.policy.processes),
        })
    }
}

fn rules(job: &Job, scratch: &Scratch) -> Result<Rules> {
    let support = toolcell_confine::support().map_err(failure)?;
    let masks = match support {
        Support::Namespaces => masks::of(job)?,
        Support::WithoutNamespaces if !job.policy.hidden.is_empty() || masks::has_own_globs(job.policy) => {
            return Err(unconfinable("keeping `hidden` and `read_only` closed takes user namespaces"));
        }
        Support::WithoutNamespaces => {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!(
                    "this system allows no user namespaces. Commands are confined, but may write to a writable \
                     workspace's {GIT}, and change the modes and times of this user's files."
                );
            });
            Vec::new()
        }
    };
    let (readable, withheld) = readable::paths(job);
    let mut files = InPlace { readable, writable: vec![scratch.writable()], masks, replaced: Vec::new() };
    for (index, config) in withheld.into_iter().enumerate() {
        if support == Support::Namespaces {
            // The copy lies beside the writable folder, where no command can change it.
            let copy = scratch.writable().with_file_name(format!("cargo-config-{index}"));
            config.write_copy(&copy).map_err(not_started)?;
            files.readable.push(copy.clone());
            files.replaced.push((config.path, copy));
        } else {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!(
                    "{} has a token, so commands may not read it, and cargo will fail. Move the token to Cargo's \
                     credentials.toml.",
                    config.path.display()
                );
            });
        }
    }
    let granted = if job.policy.write { &mut files.writable } else { &mut files.readable };
    granted.push(job.root.path.clone());
    let network = if job.policy.network { Network::Host } else { Network::None };
    Ok(Rules { files: Files::InPlace(files), network, cwd: job.root.path.clone() })
}

fn failure(error: toolcell_confine::Error) -> Error {
    match error {
        toolcell_confine::Error::Unsupported(why) => unconfinable(&why),
        toolcell_confine::Error::Io(error) => not_started(error),
    }
}
