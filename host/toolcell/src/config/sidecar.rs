//! Reads one sidecar: the TOML file beside a plugin, with its limits, grants and settings.

mod database;
mod values;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use toolcell_catalog::{Approve, HostPattern, Isolation, Limits, StateOwner};

pub(crate) use self::database::Database;
pub use self::values::expand_home;
pub(crate) use self::values::{Dir, Secret, hosts, keyvalue_quota};
use super::toml::{self, Integer, Located, Parsed, Size, Time};

/// The contents of one sidecar. What it leaves out comes from the sidecars above it, or from the defaults.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Sidecar {
    #[serde(deserialize_with = "values::isolation")]
    pub isolation: Option<Isolation>,
    pub state: Option<Parsed<StateOwner>>,
    #[serde(deserialize_with = "values::approve")]
    pub approve: Option<Approve>,
    #[serde(deserialize_with = "values::record")]
    pub record: Option<bool>,
    pub read_only: Option<Vec<String>>,
    pub prefix: Option<bool>,
    pub exclusive: Option<Vec<String>>,
    pub operations: Option<Vec<String>>,
    pub limits: LimitsTable,
    pub allow: Grants,
    pub config: Map<String, Value>,
    pub secrets: IndexMap<String, Secret>,
    pub descriptions: IndexMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct LimitsTable {
    pub fuel: Option<Integer>,
    pub timeout: Option<Time>,
    pub memory: Option<Size<{ Limits::MAX.memory }>>,
    pub output: Option<Size<{ Limits::MAX.output }>>,
    pub reply: Option<Size<{ Limits::MAX.output }>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Grants {
    #[serde(deserialize_with = "values::hosts")]
    pub hosts: Option<Vec<HostPattern>>,
    pub dirs: Option<Vec<Dir>>,
    #[serde(deserialize_with = "database::list")]
    pub databases: Option<Vec<Database>>,
    #[serde(deserialize_with = "values::variable_names")]
    pub env: Option<Vec<String>>,
    #[serde(deserialize_with = "values::keyvalue_quota")]
    pub keyvalue: Option<Option<u64>>,
    #[serde(deserialize_with = "values::tool_names")]
    pub calls: Option<Vec<String>>,
}

impl LimitsTable {
    /// Returns `inherited` with the limits that the table sets.
    pub fn over(&self, mut inherited: Limits) -> Limits {
        inherited.fuel = self.fuel.map_or(inherited.fuel, |it| it.0);
        inherited.timeout = self.timeout.map_or(inherited.timeout, |it| it.0);
        inherited.memory = self.memory.map_or(inherited.memory, |it| it.0);
        inherited.output = self.output.map_or(inherited.output, |it| it.0);
        inherited
    }
}

/// Parses a sidecar. The error starts with a line number.
pub(crate) fn parse(text: &str) -> Result<Sidecar, String> {
    let sidecar: Sidecar = toml::from_str(text).map_err(|error| misplaced_key(text).unwrap_or(error))?;
    // These tables take any key, so an `approve` that was added at the end of the file would silently protect nothing.
    let described = sidecar.descriptions.get("approve").map(|text| Value::from(text.as_str()));
    for (table, value) in [("config", sidecar.config.get("approve")), ("descriptions", described.as_ref())] {
        if sidecar.approve.is_none()
            && value.is_some_and(|it| !it.is_boolean() && Approve::try_from(it).is_ok())
        {
            return Err(format!(
                "[{table}] has `approve`, which belongs above the first table. If it is the plugin's own setting, also \
                 write approve = \"none\" there."
            ));
        }
    }
    if sidecar.record.is_none() && sidecar.config.get("record").is_some_and(|it| it == "failures") {
        return Err(
            "[config] has `record`, which belongs above the first table. If it is the plugin's own setting, \
                    also write record = \"none\" there."
                .to_owned(),
        );
    }
    Ok(sidecar)
}

/// The message for a key that lacks its table's header, which is the likeliest mistake.
fn misplaced_key(text: &str) -> Option<String> {
    let keys: IndexMap<String, Located<IgnoredAny>> = toml::from_str(text).ok()?;
    keys.iter().find_map(|(key, written)| {
        let table = match &*key.to_ascii_lowercase() {
            "fuel" | "timeout" | "memory" | "output" | "reply" => "limits",
            "hosts" | "dirs" | "databases" | "env" | "keyvalue" | "calls" => "allow",
            _ => return None,
        };
        Some(written.error(format!("is an unknown key here. It belongs under [{table}]")))
    })
}

#[cfg(test)]
mod tests;
