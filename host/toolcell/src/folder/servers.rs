//! `mcp.json`: the upstream MCP servers of a scope, in the form that MCP clients use.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};
use toolcell_catalog::text::{clip, parse_duration};
use toolcell_catalog::{Diagnostic, DiagnosticKind, Limits, ScopeId, check_name};

use super::layout::{DEFAULT, File};
use super::tree::{Level, read_only};

#[derive(PartialEq)]
pub(super) struct ServersFile {
    origin: String,
    content: Result<BTreeMap<String, Result<Server, String>>, Diagnostic>,
}

/// One entry, as it was written. Other clients add keys of their own, so unknown ones are ignored.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Server {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    #[serde(skip)]
    pub timeout: Duration,
    #[serde(rename = "type")]
    transport: String,
    disabled: bool,
    shared: bool,
}

/// What a scope is to be connected to, by name, and what is wrong with the rest.
#[derive(Default)]
pub(crate) struct Servers {
    pub servers: BTreeMap<String, Server>,
    pub diagnostics: Vec<Diagnostic>,
}

impl ServersFile {
    pub fn read(namesakes: &[File]) -> Option<Self> {
        Some(Self { origin: namesakes.first()?.origin.clone(), content: read_only(namesakes, parse) })
    }
}

impl Servers {
    /// An entry replaces its namesake above. A file that cannot be read withdraws all, since it might disable any.
    pub(super) fn of(levels: &[&Level], scope: &ScopeId) -> Self {
        let mut found = Self::default();
        for (depth, level) in levels.iter().enumerate() {
            let Some(ServersFile { origin, content }) = &level.servers else { continue };
            let entries = match content {
                Ok(entries) => entries,
                Err(error) => {
                    let mut error = error.clone();
                    error.kind = DiagnosticKind::UpstreamError;
                    error.message += " Until it is mended, the MCP servers are withdrawn.";
                    return Self { servers: BTreeMap::new(), diagnostics: vec![error] };
                }
            };
            // A server at the root holds the operator's credentials.
            let is_own = depth > 0 || scope.tenant().as_str() == DEFAULT;
            for (name, entry) in entries {
                found.servers.remove(name);
                match entry {
                    Ok(server) if !server.disabled && (is_own || server.shared) => {
                        let cwd = Some(level.path.join(server.cwd.clone().unwrap_or_default()));
                        found.servers.insert(name.clone(), Server { cwd, ..server.clone() });
                    }
                    Err(why) if is_own => {
                        let message = format!("the server '{}' is left out: {why}.", clip(name, 128));
                        found.diagnostics.push(Diagnostic::new(
                            DiagnosticKind::UpstreamError,
                            origin,
                            message,
                        ));
                    }
                    _ => {}
                }
            }
        }
        found
    }
}

fn parse(text: &str) -> Result<BTreeMap<String, Result<Server, String>>, String> {
    let document = serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}."))?;
    match lower_keys(document).remove("mcpservers") {
        Some(Value::Object(entries)) => {
            Ok(entries.into_iter().map(|(name, it)| (name.clone(), server(&name, it))).collect())
        }
        _ => Err(r#"it must have the form {"mcpServers": {"NAME": {"command": "..."}}}."#.to_owned()),
    }
}

fn lower_keys(object: Value) -> Map<String, Value> {
    let Value::Object(members) = object else { return Map::new() };
    members
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.to_lowercase(), value))
        .collect()
}

/// No message quotes a value, since it may be a credential.
fn server(name: &str, entry: Value) -> Result<Server, String> {
    check_name(name).and_then(|()| check_name(&format!("mcp__{name}"))).map_err(|error| error.to_string())?;
    let entry = lower_keys(entry);
    let is_wrong =
        |(key, value): &(&String, &Value)| Server::deserialize(serde_json::json!({*key: value})).is_err();
    if let Some((key, _)) = entry.iter().find(is_wrong) {
        return Err(format!(
            "its `{key}` has the wrong type. `args` is a list of texts, `env` and `headers` are objects of texts, \
             `disabled` and `shared` are true or false, and the rest is text"
        ));
    }
    // Clients disagree on the unit of a bare number, so only text counts.
    let timeout =
        entry.get("timeout").and_then(Value::as_str).map(|text| parse_duration(text, Limits::MAX.timeout));
    let timeout = timeout
        .transpose()
        .map_err(|why| format!("its `timeout` {why}"))?
        .unwrap_or(Limits::default().timeout);
    let server = Server { timeout, ..Server::deserialize(Value::Object(entry)).unwrap_or_default() };
    if server.transport.eq_ignore_ascii_case("sse") {
        Err("the old HTTP+SSE transport is not spoken. Use its streamable HTTP address".to_owned())
    } else if server.command.is_some() == server.url.is_some() && !server.disabled {
        Err("it must have either `command` or `url`".to_owned())
    } else {
        Ok(server)
    }
}
