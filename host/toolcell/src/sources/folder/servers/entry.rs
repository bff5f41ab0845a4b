//! One server of an `mcp.json`, under the keys that the various clients use.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jsonc_parser::{JsonObject, JsonValue};
use toolcell_catalog::internal::find_stored_secret;
use toolcell_catalog::internal::text::{clip, is_near_miss, parse_duration};
use toolcell_catalog::{Approve, HostPattern, Limits, StateOwner};

use super::grants::{self, DirEntry};
use crate::offer::overlap::is_own_variable;

/// The default idle timeout. A scope that is in use builds its catalog more often than this.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Each key that restricts a server, and the words whose near misses are taken for it. To ignore one would fail open.
const RESTRICTING: [(&str, &[&str]); 6] = [
    ("hosts", &["hosts", "allow", "allowedhosts", "allowhosts", "alloweddomains"]),
    (
        "disabledTools",
        &[
            "disabledtools",
            "disallowedtools",
            "excludetools",
            "excludedtools",
            "blockedtools",
            "deniedtools",
            "denytools",
        ],
    ),
    ("tools", &["tools", "enabledtools", "allowedtools", "includetools"]),
    ("disabled", &["disabled"]),
    ("enabled", &["enabled", "isenabled"]),
    ("approve", &["approve"]),
];

/// One entry, with its placeholders as they were written.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Server {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The host's variables that are passed on, if `env` is a list of names.
    pub passed_env: Vec<String>,
    pub env_file: Option<String>,
    pub cwd: Option<String>,
    pub dirs: Vec<DirEntry>,
    /// `None` leaves the network open.
    pub hosts: Option<Vec<HostPattern>>,
    pub is_unconfined: bool,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// Headers for the scope's own connection, which lists the tools and has no user's secret.
    pub list_headers: BTreeMap<String, String>,
    pub state: StateOwner,
    pub approve: Approve,
    pub read_only: Vec<String>,
    /// Whether the server speaks HTTP+SSE, the transport before streamable HTTP.
    pub is_sse: bool,
    pub timeout: Duration,
    pub idle_timeout: Duration,
    /// A tool is offered only if each of these lists has it.
    pub allowed_tools: Vec<Vec<String>>,
    pub disabled_tools: Vec<String>,
    /// The defaults of the file's `inputs`, by id.
    pub input_defaults: Arc<BTreeMap<String, String>>,
    /// The folder of the `mcp.json` that has this entry.
    pub folder: PathBuf,
    /// Whether the entry is at the root, and shared.
    pub is_for_all_tenants: bool,
    pub(super) is_disabled: bool,
    pub(super) is_shared: bool,
}

impl Server {
    /// The error, and each warning, completes a sentence about the server. None quotes a value, which may be a
    /// credential.
    pub(super) fn parse(entry: JsonValue, mut warn: impl FnMut(String)) -> Result<Self, String> {
        let JsonValue::Object(entry) = entry else { return Err("it must be an object".to_owned()) };
        let mut server =
            Self { timeout: Limits::default().timeout, idle_timeout: IDLE_TIMEOUT, ..Self::default() };
        for (key, value) in members(entry) {
            let shown = clip(&key, 128);
            let ignored =
                server.set(&normal_key(&key), value).map_err(|why| format!("its `{shown}` {why}"))?;
            if let Some(why) = ignored {
                warn(format!("has the key `{shown}`, which is ignored: {why}"));
            }
        }
        if server.command.is_some() == server.url.is_some() && !server.is_disabled {
            return Err("it must have either `command` or `url`".to_owned());
        }
        if server.is_unconfined && server.hosts.is_some() && !server.is_disabled {
            return Err(
                "it has `hosts`, which hold only a confined server. Remove that or `unconfined`".to_owned()
            );
        }
        if server.url.is_some() && server.hosts.is_some() {
            warn("has `hosts`, which is ignored: it is for a `command`".to_owned());
        }
        if (server.is_unconfined || server.url.is_some()) && !server.dirs.is_empty() {
            warn("has `dirs`, which is ignored: it is for a confined `command`".to_owned());
        } else if server.dirs.iter().any(|dir| dir.host.contains("{user}")) {
            // A process has one user's folder.
            server.state = StateOwner::User;
        }
        Ok(server)
    }

    pub fn has_user_secret(&self) -> bool {
        self.headers.values().any(|value| has_user_secret(value))
    }

    /// The headers with a stored secret that a user's connection sends, or else the scope's own.
    pub fn stored_headers_for(&self, is_users: bool) -> impl Iterator<Item = (&String, &String)> {
        let headers = self.headers.iter().filter(move |(_, value)| is_users || !has_user_secret(value));
        let for_listing = self.list_headers.iter().filter(move |_| !is_users);
        headers.chain(for_listing).filter(|(_, value)| find_stored_secret(value).is_some())
    }

    /// Sets one key of the entry. Returns the reason if the key is ignored.
    fn set(&mut self, key: &str, value: JsonValue) -> Result<Option<&'static str>, String> {
        let duration = |value| parse_duration(&text(value)?, Limits::MAX.timeout);
        match (key, value) {
            ("command", words @ JsonValue::Array(_)) => {
                let mut words = texts(words)?.into_iter();
                self.command = words.next();
                self.args = words.chain(std::mem::take(&mut self.args)).collect();
            }
            ("command", value) => self.command = Some(text(value)?),
            ("args", value) => self.args.extend(texts(value)?),
            ("env" | "environment", names @ JsonValue::Array(_)) => {
                self.passed_env = texts(names)?;
                if self.passed_env.iter().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
                    return Err(
                        "must be an object of texts, or a list of the host's variables' names".to_owned()
                    );
                }
                if let Some(name) = self.passed_env.iter().find(|name| is_own_variable(name)) {
                    return Err(format!("has {}, which is Toolcell's own. Remove it", clip(name, 128)));
                }
            }
            ("dirs", value) => self.dirs = grants::dirs(value)?,
            ("hosts", value) => self.hosts = Some(grants::hosts(texts(value)?)?),
            ("unconfined", value) => self.is_unconfined = flag(&value)?,
            // To ignore these would leave the network open.
            ("allow" | "allowedhosts" | "allowhosts", _) => {
                return Err("is unknown. Put `hosts` and `dirs` in the entry itself".to_owned());
            }
            ("env" | "environment", value) => self.env.extend(named_texts(value)?),
            ("envfile", value) => self.env_file = Some(text(value)?),
            ("cwd", value) => self.cwd = Some(text(value)?),
            ("url" | "serverurl" | "httpurl", value) => self.url = Some(text(value)?),
            ("headers" | "httpheaders", value) => self.headers.extend(named_texts(value)?),
            ("type" | "transport" | "transporttype", value) => match normal_key(&text(value)?).as_str() {
                "sse" => self.is_sse = true,
                "stdio" | "local" | "http" | "streamablehttp" | "remote" => {}
                _ => return Err(r#"must be "stdio", "http" or "sse""#.to_owned()),
            },
            ("timeout", JsonValue::Number(_)) => {
                return Ok(Some(r#"clients disagree on the unit of a bare number. Write it as in "60s""#));
            }
            ("timeout", value) => self.timeout = duration(value)?,
            ("idletimeout", value) => self.idle_timeout = duration(value)?,
            ("tools" | "enabledtools" | "allowedtools" | "includetools", value) => {
                self.allowed_tools.push(tool_names(value)?);
            }
            ("disabledtools" | "excludetools" | "excludedtools" | "blockedtools" | "deniedtools", value) => {
                self.disabled_tools.extend(tool_names(value)?);
            }
            ("listheaders", value) => self.list_headers.extend(named_texts(value)?),
            ("state", value) => self.state = text(value)?.parse()?,
            ("approve", names @ JsonValue::Array(_)) => self.approve = Approve::Named(texts(names)?),
            ("approve", JsonValue::Boolean(is_on)) => self.approve = Approve::try_from(&is_on.into())?,
            ("approve", word) => self.approve = Approve::try_from(&text(word)?.into())?,
            ("readonly", names @ JsonValue::Array(_)) => self.read_only = texts(names)?,
            ("disabled", value) => self.is_disabled |= flag(&value)?,
            ("enabled" | "isenabled" | "isactive", value) => self.is_disabled |= !flag(&value)?,
            ("shared", value) => self.is_shared = flag(&value)?,
            ("name" | "description", _) => {}
            (key, _) if resembles_approve(key) => {
                return Err("is unknown. Did you mean `approve`?".to_owned());
            }
            (key, _) => {
                return match restriction_like(key) {
                    Some(meant) => Err(format!("is unknown. Did you mean `{meant}`?")),
                    None => Ok(Some("it is unknown")),
                };
            }
        }
        Ok(None)
    }
}

fn has_user_secret(text: &str) -> bool {
    find_stored_secret(text).is_some_and(|(_, secret, rest)| secret.is_per_user || has_user_secret(rest))
}

/// The restricting key that an unknown key was probably meant to be.
fn restriction_like(key: &str) -> Option<&'static str> {
    let found = RESTRICTING.iter().find(|(_, words)| words.iter().any(|word| is_near_miss(key, word)));
    found.map(|(meant, _)| *meant)
}

/// Whether a key in its normal form was probably meant to be `approve`. Ignoring it would let calls run unasked.
pub(super) fn resembles_approve(key: &str) -> bool {
    key.starts_with("ap") && key.contains("prov") && !key.contains("provider")
}

/// One spelling for `disabledTools`, `disabled_tools` and `DisabledTools`.
pub(super) fn normal_key(key: &str) -> String {
    key.trim().replace(['_', '-', '.'], "").to_lowercase()
}

/// An object's members in a fixed order, without those that are null.
pub(super) fn members(object: JsonObject<'_>) -> BTreeMap<String, JsonValue<'_>> {
    let members = object.into_iter().filter(|(_, value)| !matches!(value, JsonValue::Null));
    members.map(|(key, value)| (key.into_owned(), value)).collect()
}

/// A scalar as text. A number keeps its spelling.
fn text(value: JsonValue) -> Result<String, String> {
    match value {
        JsonValue::String(text) => Ok(text.into_owned()),
        JsonValue::Number(digits) => Ok(digits.to_owned()),
        JsonValue::Boolean(flag) => Ok(flag.to_string()),
        _ => Err("must be a text".to_owned()),
    }
}

fn texts(value: JsonValue) -> Result<Vec<String>, String> {
    let texts = match value {
        JsonValue::Array(items) => items.into_iter().map(|item| text(item).ok()).collect(),
        _ => None,
    };
    texts.ok_or_else(|| "must be a list of texts".to_owned())
}

fn tool_names(value: JsonValue) -> Result<Vec<String>, String> {
    if matches!(&value, JsonValue::String(all) if all == "*") {
        Ok(vec!["*".to_owned()])
    } else {
        texts(value)
    }
}

fn named_texts(value: JsonValue) -> Result<BTreeMap<String, String>, String> {
    let texts = match value {
        JsonValue::Object(object) => {
            members(object).into_iter().map(|(name, value)| Some((name, text(value).ok()?))).collect()
        }
        _ => None,
    };
    texts.ok_or_else(|| "must be an object of texts".to_owned())
}

fn flag(value: &JsonValue) -> Result<bool, String> {
    match value {
        JsonValue::Boolean(flag) => Ok(*flag),
        _ => Err("must be true or false".to_owned()),
    }
}
