//! A first look: real calls through the `toolcell` command, each checked.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xtask::{build_cli, build_plugins, cargo, root};

const SCRIPT: &str = r#"const texts = ["one", "one two three", "one two"]
const stats = await Promise.all(texts.map(text => tools.text.stats({ text })))
const { results } = await tools.jq.query({ filter: "map(.words) | add", input: stats })
return { words: results[0] }"#;

struct Demo {
    toolcell: PathBuf,
    plugins: PathBuf,
}

pub fn run() -> Result<()> {
    eprintln!("Building. The first time, wasmtime takes several minutes.");
    let demo = Demo { plugins: build_plugins()?, toolcell: build_cli()? };

    println!("\n# The tools in {}\n$ toolcell list", demo.plugins.display());
    xtask::run(&mut demo.command("list"))?;

    println!("\n# Count the words of this checkout's LICENSE");
    let licence = fs::read_to_string(root().join("LICENSE"))?;
    demo.call("text stats --usage", &json!({"text": licence}), None)?;

    println!("\n# Ask what `cargo metadata` says of its crates");
    let metadata: Value =
        serde_json::from_slice(&cargo("metadata --no-deps --format-version 1").output()?.stdout)?;
    let filter =
        ".packages | sort_by(-(.dependencies | length))[:3][] | {name, dependencies: .dependencies | length}";
    demo.call("jq query --usage", &json!({"filter": filter, "input": metadata}), None)?;

    println!("\n# A filter that never ends is stopped by its time limit, or by its fuel");
    let endless = json!({"filter": "last(repeat(1))", "input": null});
    demo.call("jq query --timeout 200ms", &endless, Some("timeout"))?;
    demo.call("jq query --fuel 50_000_000", &endless, Some("fuel"))?;

    println!("\n# One that hoards is stopped by its memory limit");
    demo.call("jq query --memory 16MiB", &json!({"filter": "[repeat(1)]", "input": null}), Some("memory"))?;

    println!("\n# A script calls several tools inside the sandbox, and returns only what it needs");
    println!("$ toolcell run - <<'END'\n{SCRIPT}\nEND");
    let report = demo.answer("run -", SCRIPT)?;
    ensure!(report["result"] == json!({"words": 6}), "the demo expected another answer");

    println!("\n# To give these tools to an agent, paste this into your MCP client's settings");
    let server = json!({"command": demo.toolcell, "args": ["serve", "--stdio", "--plugins", demo.plugins]});
    println!("{:#}", json!({"mcpServers": {"toolcell": server}}));
    Ok(())
}

impl Demo {
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.toolcell);
        command.args(arguments.split(' ')).arg("--plugins").arg(&self.plugins);
        command
    }

    fn call(&self, tool: &str, arguments: &Value, expected_failure: Option<&str>) -> Result<()> {
        let arguments = arguments.to_string();
        let shown = &arguments[..arguments.floor_char_boundary(140)];
        println!("$ toolcell call {tool} '{shown}{}'", if shown == arguments { "" } else { "…" });

        let answer = self.answer(&format!("call {tool} -"), &arguments)?;
        ensure!(answer["kind"].as_str() == expected_failure, "the demo expected another answer");
        Ok(())
    }

    /// Runs a command on this input, and prints and returns its answer.
    fn answer(&self, arguments: &str, input: &str) -> Result<Value> {
        let mut child = self.command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        child.stdin.take().context("there is no pipe")?.write_all(input.as_bytes())?;
        let answer: Value = serde_json::from_slice(&child.wait_with_output()?.stdout)?;
        println!("{answer}");
        Ok(answer)
    }
}
