//! The limits and the approval policy of scripts.

use std::time::Duration;

use crate::model::Limits;
use crate::settings::Approve;

/// What a script of the tool `run_code` may do and use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CodeSettings {
    /// The calls of a script that need a person's approval, beyond those that need it anyway. Default:
    /// [`Approve::Writes`], since the script's caller sees none of them.
    pub approve: Approve,
    /// How long such a call waits for a decision by API, where nobody can be asked. Default: 30 seconds.
    pub wait: Duration,
    /// The most calls of one script. Default: 256.
    pub calls: u32,
    /// The most bytes of code. Default: 256 KiB.
    pub size: u64,
    /// The bytes to which the result is cut, and the logs too. Default: 32 KiB.
    pub output: u64,
    /// The script's limits. Its fuel and time are for its calls too, and `output` is for its attachments.
    pub limits: Limits,
}

impl Default for CodeSettings {
    fn default() -> Self {
        Self {
            approve: Approve::Writes,
            wait: Duration::from_secs(30),
            calls: 256,
            size: 256 << 10,
            output: 32 << 10,
            limits: Limits::default(),
        }
    }
}
