//! The keys of an `mcp.json` entry that grant a confined server something. They have a sidecar's shapes.

use jsonc_parser::JsonValue;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolcell_catalog::HostPattern;
use toolcell_catalog::internal::HostPatternExt;
use toolcell_catalog::internal::text::clip;

use super::entry::{members, normal_key};
use crate::config::sidecar::Dir;

const DIRS_FORM: &str =
    r#"must be a list of entries such as {"host": "/srv/files", "guest": "/data", "write": true}"#;

/// An entry of `dirs`, with its placeholders as they were written.
#[derive(Clone, PartialEq)]
pub(crate) struct DirEntry {
    pub host: String,
    /// The other keys.
    rest: Map<String, Value>,
}

impl DirEntry {
    /// Checks the entry as a sidecar's is checked. `host` has its variables filled in.
    pub fn with_host(&self, host: &str) -> Result<Dir, String> {
        let mut table = self.rest.clone();
        table.insert("host".to_owned(), host.into());
        table.entry("guest").or_insert("/".into());
        Dir::deserialize(Value::Object(table)).map_err(|error| error.to_string())
    }

    /// Without a `guest`, the folder is seen only at its own path.
    pub fn has_guest(&self) -> bool {
        self.rest.contains_key("guest")
    }
}

pub(super) fn dirs(value: JsonValue) -> Result<Vec<DirEntry>, String> {
    let JsonValue::Array(entries) = value else { return Err(DIRS_FORM.to_owned()) };
    entries.into_iter().map(dir).collect()
}

fn dir(entry: JsonValue) -> Result<DirEntry, String> {
    let JsonValue::Object(entry) = entry else { return Err(DIRS_FORM.to_owned()) };
    let (mut host, mut rest) = (None, Map::new());
    for (written, value) in members(entry) {
        let key = normal_key(&written);
        match (key.as_str(), value) {
            ("host", JsonValue::String(path)) => host = Some(path.into_owned()),
            ("guest", JsonValue::String(path)) => _ = rest.insert(key, path.into()),
            ("write" | "shared", JsonValue::Boolean(flag)) => _ = rest.insert(key, flag.into()),
            ("host" | "guest" | "write" | "shared", _) => return Err(DIRS_FORM.to_owned()),
            ("quota", _) => {
                return Err(
                    "has a `quota`, to which a process cannot be held. Use the file system's".to_owned()
                );
            }
            _ => return Err(format!("has the unknown key `{}`. It {DIRS_FORM}", clip(&written, 128))),
        }
    }
    let entry = DirEntry { host: host.ok_or(DIRS_FORM)?, rest };
    // A variable's value is known only when the server starts.
    entry.with_host(if entry.host.contains("${") { "/" } else { &entry.host })?;
    Ok(entry)
}

pub(super) fn hosts(entries: Vec<String>) -> Result<Vec<HostPattern>, String> {
    let parse = |entry: &String| match entry.parse::<HostPattern>() {
        Ok(pattern) if pattern.is_whole_host() => Ok(pattern),
        Ok(_) => Err("has an entry with a method or a path, which cannot be seen in a server's encrypted \
                      requests. Name the whole host, or use a plugin"
            .to_owned()),
        Err(_) => Err(
            r#"takes hosts such as "api.example.com", "*.example.com" or "127.0.0.1:8080", with no scheme"#
                .to_owned(),
        ),
    };
    entries.iter().map(parse).collect()
}
