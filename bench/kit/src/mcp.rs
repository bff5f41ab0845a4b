//! A running server on standard input and output, and an MCP client that costs as little as can be.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub struct Client {
    server: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Client {
    /// The server keeps its compiled code in `home`. The folder follows the last flag.
    pub fn start(toolcell: &Path, home: &Path, flags: &[&str], folder: &Path) -> Result<Self> {
        let mut command = Command::new(toolcell);
        Self::of(command.args(["serve", "--stdio"]).args(flags).arg(folder), home)
    }

    /// Starts any MCP server, and completes the handshake.
    pub fn of(command: &mut Command, home: &Path) -> Result<Self> {
        let mut client = Self::without_handshake(command, home)?;
        let info = json!({"name": "bench", "version": "1"});
        client.ask(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}),
            "result",
        )?;
        writeln!(client.input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    pub fn without_handshake(command: &mut Command, home: &Path) -> Result<Self> {
        command
            .env_clear()
            .env("HOME", home)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = command.spawn()?;
        let (input, output) = server.stdin.take().zip(server.stdout.take()).context("there are no pipes")?;
        Ok(Self { server, input, output: BufReader::with_capacity(1 << 16, output) })
    }

    pub fn call(&mut self, tool: &str, arguments: &Value) -> Result<Value> {
        let mut result = self.ask("tools/call", json!({"name": tool, "arguments": arguments}), "result")?;
        ensure!(result["isError"] != true, "{tool} failed: {result}");
        Ok(result["structuredContent"].take())
    }

    /// Sends a call to a program that only copies its input, and returns the arguments that came back.
    pub fn bounce(&mut self, tool: &str, arguments: &Value) -> Result<Value> {
        Ok(self.ask("tools/call", json!({"name": tool, "arguments": arguments}), "params")?["arguments"]
            .take())
    }

    pub fn peak_mebibytes(&self) -> Result<f64> {
        crate::memory::peak_resident_mebibytes(self.server.id())
    }

    pub fn anonymous_mebibytes(&self) -> Result<f64> {
        crate::memory::anonymous_mebibytes(self.server.id())
    }

    /// Sends a request, and returns a `member` of the first message with its id.
    fn ask(&mut self, method: &str, params: Value, member: &str) -> Result<Value> {
        let mut line =
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string() + "\n";
        self.input.write_all(line.as_bytes())?;
        loop {
            line.clear();
            self.output.read_line(&mut line)?;
            let mut message: Value = serde_json::from_str(&line).context("the server has ended")?;
            if message["id"] == 1 {
                return message.get_mut(member).map(Value::take).context(line);
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
