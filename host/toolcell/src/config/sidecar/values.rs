//! The values of a sidecar that need more checking than their TOML type gives.

use std::path::{Path, PathBuf, is_separator};
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use toolcell_catalog::internal::HostPatternExt;
use toolcell_catalog::{Approve, HostPattern, Isolation, SecretScheme, SecretSource, StoredSecret};

use crate::config::toml::{Parsed, Scalar, Size};

/// What `keyvalue = true` grants.
const DEFAULT_KEYVALUE_QUOTA: u64 = 16 << 20;

/// A granted folder. `host` may have `{tenant}` and `{env}` in it, and `per_user` is the rest from `{user}` on.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "DirTable")]
pub(crate) struct Dir {
    pub host: String,
    pub per_user: Option<String>,
    pub guest: String,
    pub write: bool,
    pub shared: bool,
    pub quota: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DirTable {
    #[serde(deserialize_with = "folder_path")]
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
        let (host, per_user) = match host.find("{user}") {
            Some(at) => {
                let (all_users, own) =
                    host.split_at(host[..at].rfind(is_separator).map_or(0, |slash| slash + 1));
                if own.replace("{user}", "").contains('{') || own.split(is_separator).any(|part| part == "..")
                {
                    return Err(
                        r#"must have {user} in a folder's name below any {tenant} and {env}, and no `..` after it, as in "/srv/{tenant}/{user}""#,
                    );
                }
                (all_users.to_owned(), Some(own.to_owned()))
            }
            None => (host, None),
        };
        Ok(Self { host, per_user, guest, write, shared, quota: quota.map(|it| it.0) })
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
pub(super) struct SecretTable {
    #[serde(deserialize_with = "template")]
    pub env: Option<String>,
    #[serde(deserialize_with = "host_path")]
    pub file: Option<String>,
    #[serde(deserialize_with = "template")]
    pub vault: Option<String>,
    pub stored: Option<String>,
    pub name: Option<String>,
    #[serde(deserialize_with = "named_hosts")]
    pub hosts: Option<Vec<HostPattern>>,
    pub r#as: Option<Parsed<SecretScheme>>,
    pub shared: Option<bool>,
}

impl TryFrom<SecretTable> for Secret {
    type Error = &'static str;

    fn try_from(table: SecretTable) -> Result<Self, Self::Error> {
        let owner = table.stored.map(|it| it.trim().to_lowercase());
        // An empty name stands for the name of the secret's table.
        let name = table.name.clone().unwrap_or_default();
        let source = match (table.env, table.file, table.vault, owner.as_deref()) {
            (.., None) if table.name.is_some() => return Err("has a `name`, which goes with `stored`"),
            (None, None, None, None) => None,
            (Some(name), None, None, None) => Some(SecretSource::Env(name)),
            (None, Some(path), None, None) => Some(SecretSource::File(path.into())),
            (None, None, Some(key), None) => Some(SecretSource::Vault(key)),
            (None, None, None, Some("scope")) => Some(SecretSource::Stored(StoredSecret::of_scope(name))),
            (None, None, None, Some("user")) => Some(SecretSource::Stored(StoredSecret::of_user(name))),
            (None, None, None, Some(_)) => return Err(r#"must have stored = "scope" or stored = "user""#),
            _ => return Err("must have only one of `env`, `file`, `vault` and `stored`"),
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

/// Reads whether failed calls are recorded.
pub(super) fn record<'de, D: Deserializer<'de>>(value: D) -> Field<'de, bool, D> {
    match Value::deserialize(value)? {
        Value::String(word) if word.trim().eq_ignore_ascii_case("failures") => Ok(Some(true)),
        Value::String(word) if word.trim().eq_ignore_ascii_case("none") => Ok(Some(false)),
        Value::Bool(false) => Ok(Some(false)),
        _ => Err(Error::custom(r#"must be "failures" or "none""#)),
    }
}

pub(super) fn approve<'de, D: Deserializer<'de>>(value: D) -> Field<'de, Approve, D> {
    Approve::try_from(&Value::deserialize(value)?).map(Some).map_err(Error::custom)
}

/// Reads `true`, `false` or a size. The inner `None` withdraws the grant.
pub(crate) fn keyvalue_quota<'de, D: Deserializer<'de>>(value: D) -> Field<'de, Option<u64>, D> {
    Ok(Some(match Value::deserialize(value).unwrap_or_default() {
        Value::Bool(is_granted) => is_granted.then_some(DEFAULT_KEYVALUE_QUOTA),
        size => Some(Size::<{ 1 << 40 }>::try_from(Scalar::from(size)).map_err(Error::custom)?.0),
    }))
}

pub(crate) fn hosts<'de, D: Deserializer<'de>>(value: D) -> Field<'de, Vec<HostPattern>, D> {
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
    Ok(Some(Vec::deserialize(value)?.into_iter().map(|Parsed(GrantedName::<false>(name))| name).collect()))
}

pub(super) fn tool_names<'de, D: Deserializer<'de>>(value: D) -> Field<'de, Vec<String>, D> {
    Ok(Some(Vec::deserialize(value)?.into_iter().map(|Parsed(GrantedName::<true>(name))| name).collect()))
}

/// The name of a tool or of a variable. Each element of a list is checked alone, so that an error has its line.
struct GrantedName<const IS_TOOL: bool>(String);

impl<const IS_TOOL: bool> FromStr for GrantedName<IS_TOOL> {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let start = name.strip_suffix('*').filter(|_| IS_TOOL).unwrap_or(name);
        if name.is_empty() || !start.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            return Err(match IS_TOOL {
                true => {
                    r#"takes tool names such as "crm__lookup", and patterns that end in *, such as "crm__*""#
                }
                false => r#"takes whole names such as "LANG", and no patterns"#,
            }
            .to_owned());
        }
        Ok(Self(name.to_owned()))
    }
}

pub(super) fn template<'de, D: Deserializer<'de>>(value: D) -> Field<'de, String, D> {
    with_placeholders(value, &["{tenant}", "{env}"]).map(Some)
}

pub(super) fn host_path<'de, D: Deserializer<'de>>(value: D) -> Field<'de, String, D> {
    path_from(&with_placeholders(value, &["{tenant}", "{env}"])?)
}

fn folder_path<'de, D: Deserializer<'de>>(value: D) -> Field<'de, String, D> {
    path_from(&with_placeholders(value, &["{user}", "{tenant}", "{env}"])?)
}

/// Reads a text with placeholders. A misspelt one is refused, since every tenant would get the same text.
fn with_placeholders<'de, D: Deserializer<'de>>(value: D, known: &[&str]) -> Result<String, D::Error> {
    let text = String::deserialize(value)?;
    if text.is_empty()
        || known.iter().fold(text.clone(), |text, it| text.replace(it, "")).contains(['{', '}'])
    {
        let known = known.join(" and ").replacen(" and", ",", known.len() - 2);
        return Err(Error::custom(format!("must not be empty, and may have only {known} in braces")));
    }
    Ok(text)
}

fn path_from<E: Error>(text: &str) -> Result<Option<String>, E> {
    let path = expand_home(text).map_err(Error::custom)?;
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
