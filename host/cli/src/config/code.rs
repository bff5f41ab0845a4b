//! The table `[code]`, with the settings of scripts.

use serde::Deserialize;
use toolcell::internal::toml::{Integer, Size, Time};
use toolcell::{Approve, CodeSettings, Limits};
use toolcell_catalog::internal::MAX_APPROVAL_WAIT;

use super::set;

#[derive(Default, Deserialize)]
pub(super) struct CodeTable {
    approve: Option<Approved>,
    wait: Option<Time<{ MAX_APPROVAL_WAIT.as_secs() - 60 }>>,
    calls: Option<Integer<1, 100_000>>,
    size: Option<Size<{ 4 << 20 }>>,
    output: Option<Size<{ 64 << 20 }, 256>>,
    fuel: Option<Integer>,
    timeout: Option<Time>,
    memory: Option<Size<{ Limits::MAX.memory }>>,
}

/// A list of names is not among the choices, since a typo in one would let that tool run unasked.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Approved {
    Writes,
    All,
    None,
}

impl CodeTable {
    pub fn apply(&self, code: &mut CodeSettings) {
        let approve = self.approve.map(|approved| match approved {
            Approved::Writes => Approve::Writes,
            Approved::All => Approve::All,
            Approved::None => Approve::default(),
        });
        set(&mut code.approve, approve);
        set(&mut code.wait, self.wait.map(|it| it.0));
        set(&mut code.calls, self.calls.map(|it| it.0 as u32));
        set(&mut code.size, self.size.map(|it| it.0));
        set(&mut code.output, self.output.map(|it| it.0));
        set(&mut code.limits.fuel, self.fuel.map(|it| it.0));
        set(&mut code.limits.timeout, self.timeout.map(|it| it.0));
        set(&mut code.limits.memory, self.memory.map(|it| it.0));
    }
}
