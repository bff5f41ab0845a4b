//! Reads one sidecar: a plugin's limits, grants and settings.

mod table;

use std::time::Duration;

use serde_json::{Map, Value};
use toolcell_catalog::text::{parse_duration, parse_size};
use toolcell_catalog::{Isolation, Limits};

use self::table::Item;

const LIMITS: [&str; 4] = ["fuel", "timeout", "memory", "output"];
const GRANTS: [&str; 4] = ["hosts", "dirs", "env", "calls"];

/// What one file says. Whatever it leaves out comes from the sidecars above it, or the defaults.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Sidecar {
    pub isolation: Option<Isolation>,
    pub prefix: Option<bool>,
    pub fuel: Option<u64>,
    pub timeout: Option<Duration>,
    pub memory: Option<u64>,
    pub output: Option<u64>,
    pub calls: Option<Vec<String>>,
    pub config: Map<String, Value>,
    pub secrets: Vec<Secret>,
    pub warnings: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Secret {
    pub name: String,
    pub source: Option<SecretSource>,
    pub shared: Option<bool>,
}

#[derive(Debug, PartialEq)]
pub(super) enum SecretSource {
    Env(String),
    File(String),
}

/// The error starts with a line number.
pub(super) fn parse(text: &str) -> Result<Sidecar, String> {
    let document = table::parse(text)?;
    let root = Item::root(text, &document);
    root.members()?.iter().try_for_each(check_placed)?;
    let root = root.table(&["isolation", "prefix", "limits", "allow", "config", "secrets"])?;
    let mut sidecar = Sidecar { prefix: root.read("prefix", Item::boolean)?, ..Sidecar::default() };
    sidecar.isolation = root.read("isolation", |item| sidecar.isolation(item))?;
    root.read("limits", |item| sidecar.limits(item))?;
    root.read("allow", |item| sidecar.grants(item))?;
    root.read("secrets", |item| item.members()?.iter().try_for_each(|secret| sidecar.secret(secret)))?;
    sidecar.config = root.read("config", Item::object)?.unwrap_or_default();
    Ok(sidecar)
}

/// Forgetting a table's header is the likeliest slip.
fn check_placed(item: &Item) -> Result<(), String> {
    let is_its_table = |keys: &[&str]| keys.iter().any(|key| key.eq_ignore_ascii_case(item.key()));
    match [("limits", LIMITS), ("allow", GRANTS)].iter().find(|(_, keys)| is_its_table(keys)) {
        Some((table, _)) => Err(item.fault(format!("is an unknown key here. It belongs under [{table}]"))),
        None => Ok(()),
    }
}

fn tool_name(item: &Item) -> Result<String, String> {
    let name = item.string()?;
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Err(item.fault(r#"takes whole tool names such as "crm__lookup", and no patterns"#));
    }
    Ok(name)
}

impl Sidecar {
    fn isolation(&mut self, item: &Item) -> Result<Isolation, String> {
        match item.string()?.trim().to_lowercase().as_str() {
            "warm" => Ok(Isolation::Warm),
            "fresh" => Ok(Isolation::Fresh),
            "session" => {
                self.warnings.push(
                    item.fault("is \"session\", which is not supported: each call gets a fresh instance"),
                );
                Ok(Isolation::Fresh)
            }
            _ => Err(item.fault(r#"must be "warm" or "fresh""#)),
        }
    }

    fn limits(&mut self, item: &Item) -> Result<(), String> {
        let limits = item.table(&LIMITS)?;
        self.fuel = limits.read("fuel", |item| match item.scalar().parse() {
            Ok(fuel @ 1..) => Ok(fuel),
            _ => Err(item.fault("must be a whole number above 0, such as 10_000_000_000")),
        })?;
        let time =
            |item: &Item| parse_duration(&item.scalar(), Limits::MAX.timeout).map_err(|why| item.fault(why));
        let bytes = |item: &Item, max| parse_size(&item.scalar(), max).map_err(|why| item.fault(why));
        self.timeout = limits.read("timeout", time)?;
        self.memory = limits.read("memory", |item| bytes(item, Limits::MAX.memory))?;
        self.output = limits.read("output", |item| bytes(item, Limits::MAX.output))?;
        Ok(())
    }

    fn grants(&mut self, item: &Item) -> Result<(), String> {
        let allow = item.table(&GRANTS)?;
        self.calls = allow.read("calls", |item| item.elements()?.iter().map(tool_name).collect())?;
        let folder = |item: &Item| item.table(&["host", "guest", "write", "shared"]).map(drop);
        let name = |item: &Item| item.string().map(drop);
        for (key, check) in [("hosts", name as fn(&Item) -> _), ("dirs", folder), ("env", name)] {
            let Some(item) = allow.get(key) else { continue };
            let elements = item.elements()?;
            elements.iter().try_for_each(check)?;
            if !elements.is_empty() {
                self.warnings
                    .push(item.fault("grants nothing: plugins get no network, files or environment"));
            }
        }
        Ok(())
    }

    fn secret(&mut self, item: &Item) -> Result<(), String> {
        let table = item.table(&["env", "file", "hosts", "as", "shared"])?;
        table.read("hosts", Item::strings)?;
        table.read("as", Item::string)?;
        let shared = table.read("shared", Item::boolean)?;
        let source = match (table.read("env", Item::string)?, table.read("file", Item::string)?) {
            (Some(name), None) => Some(SecretSource::Env(name)),
            (None, Some(path)) => Some(SecretSource::File(path)),
            (Some(_), Some(_)) => return Err(item.fault("must have `env` or `file`, but not both")),
            // Its source may be in a sidecar above.
            (None, None) => None,
        };
        self.secrets.push(Secret { name: item.key().to_owned(), source, shared });
        Ok(())
    }
}

#[cfg(test)]
mod tests;
