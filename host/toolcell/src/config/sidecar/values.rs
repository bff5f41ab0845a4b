//! The values of a sidecar that need more checking than their TOML type gives.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use toolcell_catalog::internal::HostPatternExt;
use toolcell_catalog::{HostPattern, Isolation, SecretScheme, SecretSource};

use crate::config::toml::{Parsed, Scalar, Size};

/// What `keyvalue = true` grants.
const DEFAULT_KEYVALUE_QUOTA: u64 = 16 << 20;

/// A granted folder. `host` may have `{tenant}` and `{env}` in it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "DirTable")]
pub(crate) struct Dir {
    pub host: String,
    pub guest: String,
    pub write: bool,
    pub shared: bool,
    pub quota: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DirTable {
    #[serde(deserialize_with = "host_path")]
    host: Option<String>,
    #[serde(deserialize_with = "guest_path")]
    guest: Option<String>,
    write: bool,
    shared: bool,
    quota: Option<Size<{ 1 << 50 }, { 4 << 10 }>>,
}

impl TryFrom<DirTable> for Dir {
    type Error = &'static str;

    fn try_from(DirTable { host, guest, write, shared, quota }: DirTable) -> Result<Self, Self::Error> {
        let (host, guest) =
            host.zip(guest).ok_or(r#"takes entries such as { host = "/srv/files", guest = "/data" }"#)?;
        Ok(Self { host, guest, write, shared, quota: quota.map(|it| it.0) })
    }
}

/// A secret, any part of which may be in a sidecar above. The source may have `{tenant}` and `{env}` in it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "SecretTable")]
pub(crate) struct Secret {
    pub source: Option<SecretSource>,
    pub hosts: Option<Vec<HostPattern>>,
    pub scheme: Option<SecretScheme>,
    pub shared: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SecretTable {
    #[serde(deserialize_with = "template")]
    env: Option<String>,
    #[serde(deserialize_with = "host_path")]
    file: Option<String>,
    #[serde(deserialize_with = "template")]
    vault: Option<String>,
    #[serde(deserialize_with = "named_hosts")]
    hosts: Option<Vec<HostPattern>>,
    r#as: Option<Parsed<SecretScheme>>,
    shared: Option<bool>,
}

impl TryFrom<SecretTable> for Secret {
    type Error = &'static str;

    fn try_from(table: SecretTable) -> Result<Self, Self::Error> {
        let source = match (table.env, table.file, table.vault) {
            (None, None, None) => None,
            (Some(name), None, None) => Some(SecretSource::Env(name)),
            (None, Some(path), None) => Some(SecretSource::File(path.into())),
            (None, None, Some(key)) => Some(SecretSource::Vault(key)),
            _ => return Err("must have only one of `env`, `file` and `vault`"),
        };
        Ok(Self { source, hosts: table.hosts, scheme: table.r#as.map(|it| it.0), shared: table.shared })
    }
}

/// What serde's `deserialize_with` takes for a key that may be left out.
type Field<'de, T, D> = Result<Option<T>, <D as Deserializer<'de>>::Error>;

pub(super) fn isolation<'de, D: Deserializer<'de>>(value: D) -> Field<'de, Isolation, D> {
    Ok(Some(match String::deserialize(value)?.trim().to_lowercase().as_str() {
        "warm" => Isolation::Warm,
        "fresh" => Isolation::Fresh,
        "session" => Isolation::Session,
        _ => return Err(Error::custom(r#"must be "warm", "fresh" or "session""#)),
    }))
}

/// Reads `true`, `false` or a size. The inner `None` withdraws the grant.
pub(super) fn keyvalue_quota<'de, D: Deserializer<'de>>(value: D) -> Field<'de, Option<u64>, D> {
    Ok(Some(match Value::deserialize(value).unwrap_or_default() {
        Value::Bool(is_granted) => is_granted.then_some(DEFAULT_KEYVALUE_QUOTA),
        size => Some(Size::<{ 1 << 40 }>::try_from(Scalar::from(size)).map_err(Error::custom)?.0),
    }))
}

pub(super) fn hosts<'de, D: Deserializer<'de>>(value: D) -> Field<'de, Vec<HostPattern>, D> {
    Ok(Some(Vec::deserialize(value)?.into_iter().map(|Parsed(host)| host).collect()))
}

fn named_hosts<'de, D: Deserializer<'de>>(value: D) -> Field<'de, Vec<HostPattern>, D> {
    #[derive(Deserialize)]
    #[serde(transparent)]
    struct NamedHost(#[serde(deserialize_with = "named_host")] HostPattern);
    Ok(Some(Vec::deserialize(value)?.into_iter().map(|NamedHost(host)| host).collect()))
}

fn named_host<'de, D: Deserializer<'de>>(value: D) -> Result<HostPattern, D::Error> {
    match Parsed::<HostPattern>::deserialize(value)?.0 {
        host if host.is_any() => {
            Err(Error::custom(r#"of a secret cannot be "*": the plugin could send it to its author"#))
        }
        host => Ok(host),
    }
}

pub(super) fn variable_names<'de, D: Deserializer<'de>>(value: D) -> Field<'de, Vec<String>, D> {
    Ok(Some(Vec::deserialize(value)?.into_iter().map(|Parsed(WholeName::<false>(name))| name).collect()))
}

pub(super) fn tool_names<'de, D: Deserializer<'de>>(value: D) -> Field<'de, Vec<String>, D> {
    Ok(Some(Vec::deserialize(value)?.into_iter().map(|Parsed(WholeName::<true>(name))| name).collect()))
}

/// The name of a tool or of a variable. Each element of a list is checked alone, so that an error has its line.
struct WholeName<const IS_TOOL: bool>(String);

impl<const IS_TOOL: bool> FromStr for WholeName<IS_TOOL> {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            let example =
                if IS_TOOL { r#"tool names such as "crm__lookup""# } else { r#"names such as "LANG""# };
            return Err(format!("takes whole {example}, and no patterns"));
        }
        Ok(Self(name.to_owned()))
    }
}

/// Text with placeholders. A misspelt placeholder is refused, since every tenant would get the same text.
fn template<'de, D: Deserializer<'de>>(value: D) -> Field<'de, String, D> {
    let text = String::deserialize(value)?;
    if text.is_empty() || text.replace("{tenant}", "").replace("{env}", "").contains(['{', '}']) {
        return Err(Error::custom("must not be empty, and may have only {tenant} and {env} in braces"));
    }
    Ok(Some(text))
}

fn host_path<'de, D: Deserializer<'de>>(value: D) -> Field<'de, String, D> {
    let path = expand_home(&template(value)?.unwrap_or_default()).map_err(Error::custom)?;
    let not_utf8 = |_| Error::custom("has a `~`, and the home folder's path is not UTF-8");
    path.into_os_string().into_string().map(Some).map_err(not_utf8)
}

fn guest_path<'de, D: Deserializer<'de>>(value: D) -> Field<'de, String, D> {
    match String::deserialize(value)? {
        path if path.starts_with('/') => Ok(Some(path)),
        _ => Err(Error::custom(r#"must be an absolute path, such as "/data""#)),
    }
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
