//! Extism's side of a comparison, which runs in the process `extism-bench`.

use std::process::Command;

use anyhow::Result;
use toolcell::Limits;

use crate::compare::Rig;
use crate::compare::peer::Peer;

/// A call of a guest's function, with its right answer.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub function: &'a str,
    pub message: &'a str,
    pub answer: &'a str,
}

/// `instance` is `warm`, `fresh`, or `pooled` for a fresh one from a pool.
pub fn start(rig: &Rig, guest: &str, call: Call, instance: &str) -> Result<Peer> {
    let (mut command, limits) = (Command::new(rig.target.join("release/extism-bench")), Limits::default());
    command.arg(rig.target.join(format!("wasm32-unknown-unknown/plugin/{guest}_guest.wasm")));
    command.args([call.function, instance, &limits.fuel.to_string(), &limits.timeout.as_secs().to_string()]);
    let mut extism = Peer::start(&mut command)?;
    extism.tell(call.message)?;
    extism.tell(call.answer).map(|()| extism)
}
