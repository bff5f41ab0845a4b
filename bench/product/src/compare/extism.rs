//! Extism's side of a comparison, which runs in the process `extism-bench`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use toolcell::Limits;

use crate::compare::Rig;

/// The process, which exits when its input closes.
pub struct Extism(Child, BufReader<ChildStdout>);

/// A call of a guest's function, with its right answer.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub function: &'a str,
    pub message: &'a str,
    pub answer: &'a str,
}

impl Extism {
    /// `instance` is `warm`, `fresh`, or `pooled` for a fresh one from a pool.
    pub fn start(rig: &Rig, guest: &str, call: Call, instance: &str) -> Result<Self> {
        let (mut command, limits) =
            (Command::new(rig.target.join("release/extism-bench")), Limits::default());
        command.arg(rig.target.join(format!("wasm32-unknown-unknown/plugin/{guest}_guest.wasm")));
        command.args([
            call.function,
            instance,
            &limits.fuel.to_string(),
            &limits.timeout.as_secs().to_string(),
        ]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().context("there is no pipe")?);
        let mut extism = Self(child, output);
        extism.tell(call.message)?;
        extism.tell(call.answer).map(|()| extism)
    }

    pub fn run(&mut self, calls: u32) -> Result<()> {
        self.tell(&calls.to_string())?;
        ensure!(self.1.read_line(&mut String::new())? > 0, "Extism has ended");
        Ok(())
    }

    fn tell(&mut self, line: &str) -> Result<()> {
        Ok(self.0.stdin.as_mut().context("there is no pipe")?.write_all(format!("{line}\n").as_bytes())?)
    }
}
