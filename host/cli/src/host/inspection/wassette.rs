//! Reads a `policy.yaml` of Wassette into a sidecar. What a sidecar cannot say is left out and named.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde_json::{Map, Value};
use toolcell::internal::read;
use toolcell::{HostPattern, Limits};
use toolcell_catalog::internal::HostPatternExt;
use toolcell_catalog::internal::text::{clip, one_line, parse_size};

use super::api::host_entry;
use super::sidecar::string;

/// The lines of a sidecar that grants what a policy does.
#[derive(Default)]
pub struct Policy {
    file_name: String,
    memory: Option<String>,
    hosts: Vec<String>,
    dirs: Vec<String>,
    env: Vec<String>,
    left_out: Vec<String>,
    /// Whether the grants are commented out.
    is_proposal: bool,
}

#[derive(Deserialize)]
struct Document {
    // A missing key is an error, and an empty one is not.
    #[serde(deserialize_with = "Option::deserialize")]
    permissions: Option<Permissions>,
}

#[derive(Default, Deserialize)]
struct Permissions {
    storage: Option<Rules<Storage>>,
    network: Option<Rules<NetworkRule>>,
    environment: Option<Rules<Variable>>,
    #[serde(default)]
    resources: Value,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
struct Rules<T> {
    allow: Option<Vec<T>>,
    deny: Option<Vec<T>>,
}

/// A rule with a `host`, a `cidr` or `defaults`.
type NetworkRule = Map<String, Value>;

#[derive(Deserialize)]
struct Storage {
    uri: String,
    access: Vec<Access>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Access {
    Read,
    Write,
}

#[derive(Deserialize)]
struct Variable {
    key: String,
}

fn split<T>(rules: Option<Rules<T>>) -> (Vec<T>, Vec<T>) {
    rules.map(|it| (it.allow.unwrap_or_default(), it.deny.unwrap_or_default())).unwrap_or_default()
}

impl Policy {
    /// Whether a file that is not named as a plugin is meant as a policy, by its name or by its keys.
    pub fn is_meant(file_name: &str, content: &[u8]) -> bool {
        let text = read::decode(content).unwrap_or_default();
        let has_key = |key: &str| text.lines().any(|line| line.starts_with(key));
        let is_named = ["policy.yaml", "policy.yml"].iter().any(|it| file_name.to_lowercase().ends_with(it));
        (is_named || has_key("permissions:")) && !has_key("openapi:") && !has_key("swagger:")
    }

    pub fn read(path: &Path) -> Result<Self> {
        let parse = || {
            let json = toolcell_openapi::yaml_to_json(&read::text(path)?)?;
            let value: Value = serde_json::from_str(&json).map_err(|error| error.to_string())?;
            Document::deserialize(value).map_err(|error| one_line(&clip(&error.to_string(), 300)))
        };
        let document =
            parse().map_err(|why| anyhow!("{} is no policy of Wassette's: {why}", path.display()))?;
        let Permissions { storage, network, environment, resources, others } =
            document.permissions.unwrap_or_default();
        let file_name = one_line(&path.file_name().unwrap_or_default().to_string_lossy());
        let mut policy = Self { file_name, ..Self::default() };
        policy.add_storage(split(storage));
        policy.add_network(split(network));
        let (allowed, denied) = split(environment);
        let variables = allowed.iter().filter(|it| denied.iter().all(|denied| denied.key != it.key));
        policy.env = variables.map(|it| string(&it.key)).collect();
        policy.add_resources(&resources);
        for (key, _) in others.iter().filter(|(_, value)| !value.is_null()) {
            policy.leave_out(key, "a sidecar has nothing like it");
        }
        Ok(policy)
    }

    pub fn proposing(self) -> Self {
        Self { is_proposal: true, ..self }
    }

    fn leave_out(&mut self, what: &str, why: &str) {
        self.left_out.push(format!("# Left out: {}, since {why}.", one_line(&clip(what, 200))));
    }

    fn add_storage(&mut self, (allowed, denied): (Vec<Storage>, Vec<Storage>)) {
        for Storage { uri, access } in allowed {
            let Some(path) = uri.strip_prefix("fs://") else {
                self.leave_out(&uri, "it does not start with fs://");
                continue;
            };
            let path = path.strip_suffix("/**").map_or(path, |it| if it.is_empty() { "/" } else { it });
            let overlaps = |denied: &Storage| {
                let fixed = denied.uri.trim_start_matches("fs://").split('*').next().unwrap_or_default();
                path.starts_with(fixed.trim_end_matches('/')) || Path::new(fixed).starts_with(path)
            };
            let write = access.contains(&Access::Write);
            if path.contains(['*', '{']) || path.is_empty() || Path::new(path).is_file() {
                self.leave_out(&uri, "a sidecar grants only a whole folder");
            } else if denied.iter().any(overlaps) {
                self.leave_out(
                    &uri,
                    "the policy denies a part of it, and a sidecar grants only a whole folder",
                );
            } else if write && !path.starts_with(['/', '~']) {
                self.leave_out(
                    &uri,
                    "it would lie in the plugin folder, where nothing may write. Grant another folder",
                );
            } else if write && !access.contains(&Access::Read) {
                self.leave_out(&uri, "a plugin can read every folder that it can write");
            } else if !access.is_empty() {
                let guest = string(&format!("/{}", path.trim_start_matches("./").trim_matches('/')));
                self.dirs.push(format!("{{ host = {}, guest = {guest}, write = {write} }}", string(path)));
            }
        }
    }

    fn add_network(&mut self, (allowed, denied): (Vec<NetworkRule>, Vec<NetworkRule>)) {
        let entry_of = |rule: &NetworkRule| {
            let host = rule.get("host")?.as_str()?.trim();
            if host.contains("://") { host_entry(host) } else { Some(host.trim_end_matches('/').to_owned()) }
        };
        let pattern = |entry: &String| entry.parse::<HostPattern>().ok();
        let denies_range = denied.iter().any(|rule| rule.contains_key("cidr"));
        if denies_range {
            self.leave_out(
                "the denied ranges",
                "a sidecar has no exceptions. It opens no private address unless it names it",
            );
        }
        let denied = Vec::from_iter(denied.iter().filter_map(entry_of).filter_map(|it| pattern(&it)));
        for rule in allowed {
            let Some((entry, allowed)) = entry_of(&rule).and_then(|it| Some((it.clone(), pattern(&it)?)))
            else {
                self.leave_out(&Value::Object(rule).to_string(), "a sidecar names each host");
                continue;
            };
            let is_address =
                entry.starts_with('[') || !entry.contains(|it: char| it.is_alphabetic() || it == '*');
            if (denies_range && is_address)
                || denied.iter().any(|it| it.covers(&allowed) || allowed.covers(it))
            {
                self.leave_out(&entry, "the policy denies some of it, and a sidecar has no exceptions");
            } else {
                self.hosts.push(string(&entry));
            }
        }
    }

    /// Memory is written as in Kubernetes, such as `512Mi`. A bare number is in MiB.
    fn add_resources(&mut self, resources: &Value) {
        let memory = match (&resources["limits"]["memory"], &resources["memory"]) {
            (Value::String(text), _) if text.ends_with(char::is_alphabetic) => Some(format!("{text}B")),
            (Value::String(bytes), _) => Some(format!("{bytes} B")),
            (Value::Number(mebibytes), _) | (_, Value::Number(mebibytes)) => Some(format!("{mebibytes}MiB")),
            _ => None,
        };
        match memory {
            Some(size) if parse_size(&size, Limits::MAX.memory).is_err() => {
                self.leave_out(&format!("the memory limit {size}"), "no plugin can have it");
            }
            size => self.memory = size,
        }
        if !resources["limits"]["cpu"].is_null() || !resources["cpu"].is_null() {
            self.leave_out("cpu", "a call has `fuel` and `timeout` instead");
        }
    }

    pub fn sidecar(&self) -> String {
        let (mark, advice) =
            if self.is_proposal { ("# ", " Remove the # before what you want.") } else { ("", "") };
        let mut lines = vec![format!("# A sidecar with the grants of {}.{advice}", self.file_name)];
        lines.extend(self.left_out.iter().cloned());
        lines.extend(self.memory.iter().map(|size| format!("\n[limits]\n{mark}memory = {}", string(size))));
        lines.push("\n[allow]".to_owned());
        for (key, items) in [("hosts", &self.hosts), ("dirs", &self.dirs), ("env", &self.env)] {
            if !items.is_empty() {
                lines.push(format!("{mark}{key} = [{}]", items.join(", ")));
            }
        }
        lines.join("\n")
    }
}
