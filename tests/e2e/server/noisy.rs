//! What the host spends for one tenant is bounded. Each bound is checked by a count, and none by a clock.

mod catalogs;
#[cfg(target_os = "linux")]
mod descriptors;
mod disk;
#[cfg(target_os = "linux")]
mod messages;
mod sessions;
mod threads;

use std::process::Command;

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::{Folder, Reply, Server, eventually};

/// Grants `greedy` the folder `data` as `/data`, with these further keys.
fn with_data(keys: &str) -> Folder {
    let folder = Folder::with(&["greedy"]);
    std::fs::create_dir(folder.aside("data")).unwrap();
    let grant = format!("{{ host = {:?}, guest = '/data', shared = true{keys} }}", folder.aside("data"));
    folder.write("greedy.toml", format!("allow.dirs = [{grant}]\n"));
    folder
}

/// The command, run by a shell that has set a limit such as `-n 256`.
fn under_ulimit(limit: &str, command: &Command) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-ec", &format!("ulimit {limit}; exec \"$@\""), "sh"]).arg(command.get_program());
    shell
        .args(command.get_args())
        .env_clear()
        .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.stderr(std::process::Stdio::piped());
    shell
}

async fn ready(command: &mut Command) -> Server {
    let server = Server::start(command).await;
    eventually("the server is ready", async || server.get("/readyz", "").await.status == 200).await;
    server
}

fn handshake(capabilities: Value) -> Value {
    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
}

/// An MCP client over HTTP for the tenant `acme`.
struct Mcp<'a> {
    server: &'a Server,
    /// The MCP session's id, or `None` for the stateless revision.
    session: Option<String>,
}

impl<'a> Mcp<'a> {
    fn stateless(server: &'a Server) -> Self {
        Self { server, session: None }
    }

    async fn session(server: &'a Server, capabilities: Value) -> Self {
        let reply = Reply::to(Self::stateless(server).http("POST").json(&handshake(capabilities))).await;
        Self { server, session: Some(reply.headers["mcp-session-id"].to_str().unwrap().to_owned()) }
    }

    fn http(&self, verb: &str) -> RequestBuilder {
        let request =
            self.server.request(verb, "/mcp", "").header("Accept", "application/json, text/event-stream");
        let request = request.header("Toolcell-Tenant", "acme").header("Toolcell-Env", "prod");
        self.session.iter().fold(request, |request, id| request.header("Mcp-Session-Id", id))
    }

    fn call(&self, id: usize, name: &str, arguments: &str) -> RequestBuilder {
        let (mut request, mut meta) =
            (self.http("POST").header("Content-Type", "application/json"), json!({}));
        if self.session.is_none() {
            request = request.header("Mcp-Protocol-Version", "2026-07-28").header("Mcp-Method", "tools/call");
            request = request.header("Mcp-Name", name);
            meta = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        let params = format!(r#"{{"name":"{name}","arguments":{arguments},"_meta":{meta}}}"#);
        request.body(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#))
    }
}

/// The last message of an answer, which is JSON or a stream of events.
fn last_message(text: &str) -> Value {
    let data = text.lines().filter_map(|line| line.strip_prefix("data: ")).next_back();
    serde_json::from_str(data.unwrap_or(text)).unwrap_or_else(|_| panic!("{text}"))
}

/// The kind of a call's failure, if it failed.
fn failure_of(message: &Value) -> Option<String> {
    let text =
        message["result"]["content"][0]["text"].as_str().filter(|_| message["result"]["isError"] == true)?;
    Some(serde_json::from_str::<Value>(text).unwrap()["kind"].as_str()?.to_owned())
}
