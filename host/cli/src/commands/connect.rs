//! `toolcell connect`: prints or merges the settings with which an MCP client starts `toolcell serve --stdio`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Map, Value, json};

use crate::args::Options;
use crate::args::managing::{Client, Connect};
use crate::support::disk::{Document, lock_folder};
use crate::support::output::{print, say};

/// The largest settings file, in bytes. Claude Code keeps its history in the same file.
const MAX_SETTINGS: u64 = 64 << 20;

pub fn run(Connect { client, merge, file, name }: &Connect, options: &Options) -> Result<()> {
    let key = if *client == Client::Vscode { "servers" } else { "mcpServers" };
    // Check the settings now, since a client would only report that the server failed.
    options.settings()?;
    let server = server(*client, options)?;
    if options.database.is_some() {
        say(
            "The database is left out, since its URL may hold a password. Set TOOLCELL_DATABASE for the client.",
        );
    }
    if !merge && file.is_none() {
        if let Ok(path) = settings_file(*client) {
            say(format_args!("For {}, where --merge puts it:", path.display()));
        }
        return print(format_args!("{:#}", json!({key: {name: server}})));
    }
    let path = file.clone().map_or_else(|| settings_file(*client), Ok)?;
    let _folder_lock = std::path::absolute(&path)?.parent().and_then(lock_folder);
    let document = Document::open(&path, MAX_SETTINGS)?;
    let merged = merged(&document.text, key, name, &server)
        .with_context(|| format!("{} is left as it is. Mend it, and try again", path.display()))?;
    if merged != document.text {
        let draft = document.draft(&merged)?;
        let backup = path.with_added_extension("bak");
        if path.exists() {
            // Remove the old backup first: if it is a link, the copy would write through it.
            let _ = fs::remove_file(&backup);
            fs::copy(&path, &backup).with_context(|| format!("cannot write {}", backup.display()))?;
        }
        draft.publish()?;
        say("Restart the client for it to take effect.");
    }
    print(path.display())
}

/// Builds the client's entry for Toolcell. Paths are absolute, since a client has its own folder and environment.
fn server(client: Client, options: &Options) -> Result<Map<String, Value>> {
    let absolute = |path: &Path| {
        let absolute = std::path::absolute(path)?.into_os_string().into_string();
        absolute.ok().with_context(|| format!("{} is not UTF-8, which JSON needs", path.display()))
    };
    let (command, first) = options.program.command_line()?;
    let mut arguments = Vec::from_iter(first.iter().map(|it| it.to_string_lossy().into_owned()));
    arguments.extend(["serve", "--stdio"].map(String::from));
    let plugins = Some(options.plugin_folder()?);
    let paths = [
        ("--plugins", &plugins),
        ("--config", &options.config),
        ("--data", &options.data),
        ("--cache", &options.cache),
    ];
    for (flag, path) in paths.into_iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?))) {
        arguments.extend([flag.to_owned(), absolute(path)?]);
    }
    for (flag, id) in [("--tenant", options.tenant.as_str()), ("--env", options.env.as_str())] {
        if id != "default" {
            arguments.extend([flag.to_owned(), id.to_owned()]);
        }
    }
    arguments.extend(options.user.iter().map(|user| format!("--user={user}")));
    arguments.extend(options.offer().map(|offer| format!("--offer={offer}")));

    let command = absolute(&command)?;
    let kind = (client != Client::ClaudeDesktop).then(|| ("type", json!("stdio")));
    let members = kind.into_iter().chain([("command", json!(command)), ("args", json!(arguments))]);
    Ok(members.map(|(key, value)| (key.to_owned(), value)).collect())
}

fn settings_file(client: Client) -> Result<PathBuf> {
    let user = etcetera::base_strategy::choose_native_strategy()
        .context("you have no home folder; name a --file")?;
    let applications = if cfg!(target_os = "macos") { user.data_dir() } else { user.config_dir() };
    Ok(match client {
        Client::ClaudeDesktop => applications.join("Claude/claude_desktop_config.json"),
        Client::ClaudeCode => env::var_os("CLAUDE_CONFIG_DIR")
            .map_or(user.home_dir().to_owned(), PathBuf::from)
            .join(".claude.json"),
        Client::Cursor => user.home_dir().join(".cursor/mcp.json"),
        Client::Vscode => applications.join("Code/User/mcp.json"),
    })
}

/// Merges the entry into a client's settings. Comments, layout, other servers and the entry's other keys and flags
/// stay.
fn merged(text: &str, key: &str, name: &str, server: &Map<String, Value>) -> Result<String> {
    let strict = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root =
        CstRootNode::parse(text, &strict).map_err(|why| anyhow::anyhow!("it is not valid JSON: {why}"))?;
    let servers = root.object_value_or_create().and_then(|it| it.object_value_or_create(key));
    let entry = servers.and_then(|it| it.object_value_or_create(name));
    let entry =
        entry.with_context(|| format!("it, its `{key}` and their `{name}` must each be an object"))?;
    let old = entry.array_value("args").map(|it| it.elements()).unwrap_or_default();
    let old: Vec<_> = old.iter().filter_map(|it| it.as_string_lit()?.decoded_value().ok()).collect();
    let mut server = server.clone();
    if let Some(new) = server["args"].as_array_mut() {
        keep_flags(&old, new);
    }
    // With these keys, the client would connect to a URL instead of starting the command.
    for key in ["url", "headers"] {
        if let Some(member) = entry.get(key) {
            member.remove();
        }
    }
    for (key, value) in &server {
        match entry.get(key) {
            Some(old) => old.set_value(input(value)),
            None => drop(entry.append(key, input(value))),
        }
    }
    Ok(root.to_string())
}

/// Adds the old flags that were not given again. Dropping a `--config` could turn off required signatures.
fn keep_flags(old: &[String], new: &mut Vec<Value>) {
    let flags = old.iter().skip_while(|it| *it != "serve").skip(1).collect::<Vec<_>>();
    for flag in flags.chunk_by(|_, next| !next.starts_with("--")) {
        if !new.iter().any(|it| it.as_str() == flag[0].split('=').next()) {
            new.extend(flag.iter().map(|it| json!(it)));
        }
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        text => CstInputValue::String(text.as_str().unwrap_or_default().to_owned()),
    }
}
