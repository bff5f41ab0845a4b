//! `mcp.json` entries for the mock server in `server.py`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::Folder;

pub const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/upstream/server.py");

/// An entry for the server on stdio, with `more` laid over it.
pub fn on_stdio(more: Value) -> Value {
    let mut entry = json!({"command": "python3", "args": [SCRIPT]});
    more.as_object().unwrap().iter().for_each(|(key, value)| entry[key] = value.clone());
    entry["env"]["PATH"] = std::env::var("PATH").unwrap().into();
    entry
}

pub fn folder_with(entries: Value) -> Folder {
    let folder = Folder::with(&[]);
    folder.write("mcp.json", super::servers(entries));
    folder
}

pub struct OnHttp {
    child: Child,
    port: String,
}

impl OnHttp {
    pub fn start() -> Self {
        let mut command = Command::new("python3");
        let mut child =
            command.args([SCRIPT, "http"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, port }
    }

    pub fn entry(&self, path: &str) -> Value {
        let url = format!("http://127.0.0.1:{}{path}", self.port);
        json!({"url": url, "headers": {"Authorization": "Bearer open-sesame"}})
    }
}

impl Drop for OnHttp {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
