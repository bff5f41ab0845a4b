//! A side of a comparison that runs in a process of its own, and checks its own answers.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The process, which exits when its input closes.
pub struct Peer(Child, BufReader<ChildStdout>);

impl Peer {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().context("there is no pipe")?);
        Ok(Self(child, output))
    }

    /// Has the peer make so many calls, after which it writes a line.
    pub fn run(&mut self, calls: u32) -> Result<()> {
        self.tell(&calls.to_string())?;
        ensure!(self.1.read_line(&mut String::new())? > 0, "the peer has ended");
        Ok(())
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn tell(&mut self, line: &str) -> Result<()> {
        Ok(self.0.stdin.as_mut().context("there is no pipe")?.write_all(format!("{line}\n").as_bytes())?)
    }
}
