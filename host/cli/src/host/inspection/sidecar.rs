//! Drafts a sidecar for a plugin. Every grant in it is commented out, since only the operator may grant.

use serde_json::Value;
use toolcell_catalog::internal::text::one_line;
use toolcell_sandbox::{Component, Requests};

use super::{Inspection, api};

impl Inspection {
    pub fn sidecar(&self) -> String {
        if let Some(api) = self.component().and_then(Component::api) {
            return format!("{}\n{}", self.heading(), api::sidecar(api));
        }
        if let Some(policy) = &self.policy {
            return policy.sidecar();
        }
        let guessed = Requests {
            hosts: Vec::from_iter(
                self.imports("wasi:http/outgoing-handler").then(|| "api.example.com".to_owned()),
            ),
            dirs: Vec::from_iter(
                (self.imports("wasi:filesystem/") || self.imports("path_open")).then(|| "/data".to_owned()),
            ),
            env: Vec::from_iter(
                (self.imports("wasi:cli/environment") || self.imports("environ_get"))
                    .then(|| "VARIABLE".to_owned()),
            ),
            keyvalue: self.imports("wasi:keyvalue/"),
            ..Requests::default()
        };
        let Requests { hosts, dirs, databases, env, calls, secrets, keyvalue } =
            self.component().and_then(Component::requests).unwrap_or(&guessed);
        let folder =
            |guest: &String| format!(r#"{{ host = "FOLDER", guest = {}, write = false }}"#, string(guest));
        let mut lines = vec![self.heading()];
        lines.extend(
            ["[limits]", r#"# timeout = "30s""#, r#"# memory = "128MiB""#, "", "[allow]"].map(String::from),
        );
        lines.extend(list("hosts", hosts, |it| string(it)));
        lines.extend(list("dirs", dirs, folder));
        let database =
            |name: &String| format!(r#"{{ name = {}, env = "VARIABLE", write = false }}"#, string(name));
        lines.extend(list("databases", databases, database));
        lines.extend(list("env", env, |it| string(it)));
        lines.extend(list("calls", calls, |it| string(it)));
        if *keyvalue {
            lines.push("# keyvalue = true".to_owned());
        }
        let named_hosts = Vec::from_iter(hosts.iter().filter(|host| *host != "*").cloned());
        for secret in secrets {
            lines.extend([format!("\n# [secrets.{}]", string(secret)), r#"# env = "VARIABLE""#.to_owned()]);
            lines.push(list("hosts", &named_hosts, |it| string(it)).unwrap_or("# hosts = []".to_owned()));
        }
        if self.imports("wasi:config/") {
            lines.push("\n[config]\n# key = \"value\"".to_owned());
        }
        if self.component().is_some_and(|it| it.world().is_none()) {
            lines.push("\n[descriptions]".to_owned());
            lines.extend(
                self.tools(false)
                    .map(|it| format!("# {} = {}", it.id().operation(), string(it.description()))),
            );
        }
        lines.join("\n")
    }

    fn heading(&self) -> String {
        format!("# {}.toml: a sidecar to start from. Remove the # before what you want.", self.name)
    }
}

pub(super) fn list(key: &str, items: &[String], write: impl Fn(&String) -> String) -> Option<String> {
    (!items.is_empty())
        .then(|| format!("# {key} = [{}]", items.iter().map(write).collect::<Vec<_>>().join(", ")))
}

/// Quotes text for TOML. A JSON string of one line is a valid TOML string.
pub(super) fn string(text: &str) -> String {
    Value::from(one_line(text)).to_string()
}
