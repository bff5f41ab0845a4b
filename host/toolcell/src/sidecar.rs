//! Reads one sidecar: a plugin's limits, grants and settings.

pub(crate) mod merge;
pub(crate) mod template;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};
use toolcell_catalog::{HostPattern, Isolation, Limits, SecretScheme, SecretSource};

use crate::files::table::{self, Item};

const LIMITS: [&str; 5] = ["fuel", "timeout", "memory", "output", "reply"];
const GRANTS: [&str; 5] = ["hosts", "dirs", "env", "keyvalue", "calls"];
/// What `keyvalue = true` grants.
const DEFAULT_QUOTA: u64 = 16 << 20;

/// What one file says. Whatever it leaves out comes from the sidecars above it, or the defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sidecar {
    pub isolation: Option<Isolation>,
    pub prefix: Option<bool>,
    pub fuel: Option<u64>,
    pub timeout: Option<Duration>,
    pub memory: Option<u64>,
    pub output: Option<u64>,
    pub reply: Option<u64>,
    pub hosts: Option<Vec<HostPattern>>,
    pub dirs: Option<Vec<Dir>>,
    pub env: Option<Vec<String>>,
    pub keyvalue: Option<Option<u64>>,
    pub calls: Option<Vec<String>>,
    pub config: Map<String, Value>,
    pub secrets: Vec<Secret>,
    pub descriptions: Vec<(String, String)>,
    pub exclusive: Option<Vec<String>>,
}

/// `host` may have `{tenant}` and `{env}` in it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dir {
    pub host: String,
    pub guest: String,
    pub write: bool,
    pub shared: bool,
    pub quota: Option<u64>,
}

/// Any part may be in a sidecar above. The source may have `{tenant}` and `{env}` in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Secret {
    pub name: String,
    pub source: Option<SecretSource>,
    pub hosts: Option<Vec<HostPattern>>,
    pub scheme: Option<SecretScheme>,
    pub shared: Option<bool>,
}

/// The error starts with a line number.
pub(crate) fn parse(text: &str) -> Result<Sidecar, String> {
    let document = table::parse(text)?;
    let root = Item::root(text, &document);
    root.members()?.iter().try_for_each(check_placed)?;
    let root = root.table(&[
        "isolation",
        "prefix",
        "exclusive",
        "limits",
        "allow",
        "config",
        "secrets",
        "descriptions",
    ])?;
    let description = |item: &Item| Ok((item.key().to_owned(), item.string()?));
    let mut sidecar = Sidecar {
        prefix: root.read("prefix", Item::boolean)?,
        exclusive: root.read("exclusive", |item| item.list(Item::string))?,
        isolation: root.read("isolation", isolation)?,
        config: root.read("config", Item::object)?.unwrap_or_default(),
        secrets: root
            .read("secrets", |item| item.members()?.iter().map(secret).collect())?
            .unwrap_or_default(),
        descriptions: root
            .read("descriptions", |item| item.members()?.iter().map(description).collect())?
            .unwrap_or_default(),
        ..Sidecar::default()
    };
    root.read("limits", |item| sidecar.limits(item))?;
    root.read("allow", |item| sidecar.grants(item))?;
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

impl Sidecar {
    fn limits(&mut self, item: &Item) -> Result<(), String> {
        let limits = item.table(&LIMITS)?;
        self.fuel = limits.read("fuel", |item| item.number(1..=u64::MAX))?;
        self.timeout = limits.read("timeout", |item| item.duration(Limits::MAX.timeout))?;
        self.memory = limits.read("memory", |item| item.size(Limits::MAX.memory))?;
        self.output = limits.read("output", |item| item.size(Limits::MAX.output))?;
        self.reply = limits.read("reply", |item| item.size(Limits::MAX.output))?;
        Ok(())
    }

    fn grants(&mut self, item: &Item) -> Result<(), String> {
        let allow = item.table(&GRANTS)?;
        self.hosts = allow.read("hosts", |item| item.list(Item::parsed))?;
        self.dirs = allow.read("dirs", |item| item.list(dir))?;
        self.env = allow.read("env", |item| item.list(|it| exact_name(it, r#"names such as "LANG""#)))?;
        self.calls = allow
            .read("calls", |item| item.list(|it| exact_name(it, r#"tool names such as "crm__lookup""#)))?;
        self.keyvalue = allow.read("keyvalue", |item| match item.boolean() {
            Ok(granted) => Ok(granted.then_some(DEFAULT_QUOTA)),
            Err(_) => item.size(1 << 40).map(Some),
        })?;
        Ok(())
    }
}

fn isolation(item: &Item) -> Result<Isolation, String> {
    match item.string()?.trim().to_lowercase().as_str() {
        "warm" => Ok(Isolation::Warm),
        "fresh" => Ok(Isolation::Fresh),
        "session" => Ok(Isolation::Session),
        _ => Err(item.fault(r#"must be "warm", "fresh" or "session""#)),
    }
}

fn exact_name(item: &Item, example: &str) -> Result<String, String> {
    let name = item.string()?;
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Err(item.fault(format!("takes whole {example}, and no patterns")));
    }
    Ok(name)
}

/// A misspelt placeholder would give every tenant the same place.
fn place(item: &Item) -> Result<String, String> {
    let text = item.string()?;
    if text.is_empty() || text.replace("{tenant}", "").replace("{env}", "").contains(['{', '}']) {
        return Err(item.fault("must not be empty, and may have only {tenant} and {env} in braces"));
    }
    Ok(text)
}

/// A place in the file system.
fn path(item: &Item) -> Result<String, String> {
    let path = expand_home(&place(item)?).map_err(|why| item.fault(why))?;
    path.into_os_string()
        .into_string()
        .map_err(|_| item.fault("has a `~`, and the home folder's path is not UTF-8"))
}

/// Replaces a leading `~` with the user's home folder, as a shell would. The error completes a sentence about the path.
pub fn expand_home(path: &str) -> Result<PathBuf, &'static str> {
    if !path.starts_with('~') {
        return Ok(path.into());
    }
    let rest = Path::new(path)
        .strip_prefix("~")
        .map_err(|_| "may start with `~/`, but not `~name`. Write the whole path")?;
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    Ok(home
        .ok_or("starts with `~`, but this user has no home folder. Write the whole path")?
        .components()
        .chain(rest.components())
        .collect())
}

fn dir(item: &Item) -> Result<Dir, String> {
    let table = item.table(&["host", "guest", "write", "shared", "quota"])?;
    let guest = table.read("guest", |item| match item.string()? {
        path if path.starts_with('/') => Ok(path),
        _ => Err(item.fault(r#"must be an absolute path, such as "/data""#)),
    })?;
    let (Some(host), Some(guest)) = (table.read("host", path)?, guest) else {
        return Err(item.fault(r#"takes entries such as { host = "/srv/files", guest = "/data" }"#));
    };
    let flag = |key| table.read(key, Item::boolean).map(Option::unwrap_or_default);
    let quota = table.read("quota", |item| item.size_from(4 << 10, 1 << 50))?;
    Ok(Dir { host, guest, write: flag("write")?, shared: flag("shared")?, quota })
}

fn secret(item: &Item) -> Result<Secret, String> {
    let table = item.table(&["env", "file", "vault", "hosts", "as", "shared"])?;
    let sources = [
        table.read("env", place)?.map(SecretSource::Env),
        table.read("file", path)?.map(|file| SecretSource::File(file.into())),
        table.read("vault", place)?.map(SecretSource::Vault),
    ];
    let mut sources = sources.into_iter().flatten();
    let (source, None) = (sources.next(), sources.next()) else {
        return Err(item.fault("must have only one of `env`, `file` and `vault`"));
    };
    let named_host = |item: &Item| match item.parsed::<HostPattern>()? {
        any if any.is_any() => {
            Err(item.fault(r#"of a secret cannot be "*": the plugin could send it to its author"#))
        }
        host => Ok(host),
    };
    Ok(Secret {
        name: item.key().to_owned(),
        source,
        hosts: table.read("hosts", |item| item.list(named_host))?,
        scheme: table.read("as", Item::parsed)?,
        shared: table.read("shared", Item::boolean)?,
    })
}

#[cfg(test)]
mod tests;
