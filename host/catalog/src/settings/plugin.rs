//! Components that a host supplies from a store of its own.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use easy_ext::ext;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::{BoxError, Digest, Limits, Result, ScopeId, check_name};
use crate::schema::Hints;
use crate::settings::{DatabaseGrant, HostPattern, Secret};

/// Supplies components to a runtime. A `Vec<Plugin>` is a source that gives every scope the same ones.
#[async_trait]
pub trait PluginSource: Send + Sync + 'static {
    /// Returns the plugins of one scope. The runtime calls this once for each catalog that it builds, and waits up
    /// to 30 seconds. Only components that the runtime has not seen are compiled.
    async fn plugins(&self, scope: &ScopeId) -> Result<Vec<Plugin>, BoxError>;

    /// Names the source in diagnostics.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }
}

#[async_trait]
impl PluginSource for Vec<Plugin> {
    async fn plugins(&self, _: &ScopeId) -> Result<Vec<Plugin>, BoxError> {
        Ok(self.clone())
    }

    fn name(&self) -> &str {
        "the host's plugins"
    }
}

type SharedBytes = Arc<dyn AsRef<[u8]> + Send + Sync + RefUnwindSafe>;

/// A WebAssembly component with a name and settings. Cloning a plugin does not copy the component.
#[derive(Clone)]
pub struct Plugin {
    name: String,
    wasm: SharedBytes,
    digest: Digest,
    settings: PluginSettings,
}

impl Plugin {
    /// Creates a plugin with default limits and no grants. Fails if the name is invalid.
    pub fn new(name: &str, wasm: impl Into<Arc<[u8]>>) -> Result<Self> {
        Self::sharing(name, Arc::new(wasm.into()))
    }

    fn sharing(name: &str, wasm: SharedBytes) -> Result<Self> {
        check_name(name)?;
        let digest = Digest::of(&*wasm);
        Ok(Self { name: name.to_owned(), digest, wasm, settings: PluginSettings::default() })
    }

    /// Replaces the settings.
    pub fn with_settings(self, settings: PluginSettings) -> Self {
        Self { settings, ..self }
    }

    /// The plugin's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The component's bytes.
    pub fn wasm(&self) -> &[u8] {
        (*self.wasm).as_ref()
    }

    /// The hash of the component.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The plugin's limits, grants and configuration.
    pub fn settings(&self) -> &PluginSettings {
        &self.settings
    }
}

/// Methods of [`Plugin`] for Toolcell's own crates.
#[ext(PluginExt)]
pub impl Plugin {
    /// Like [`new`](Plugin::new), which would copy the bytes.
    fn from_vec(name: &str, wasm: Vec<u8>) -> Result<Plugin> {
        Self::sharing(name, Arc::new(wasm))
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plugin")
            .field("name", &self.name)
            .field("digest", &self.digest)
            .finish_non_exhaustive()
    }
}

/// Whether calls of one scope share instances. Two scopes never do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isolation {
    /// An instance is reused, so its memory works as a cache.
    #[default]
    Warm,
    /// Every call gets a new instance.
    Fresh,
    /// Calls with the same session id run in order on one instance. A call without a session gets a new instance.
    Session,
}

/// Whose a plugin's instances, sessions and key-value data are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StateOwner {
    /// Each user has their own, and calls without a user have the scope's.
    #[default]
    User,
    /// All users of a scope share the scope's.
    Tenant,
}

impl std::str::FromStr for StateOwner {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "user" => Ok(Self::User),
            "tenant" => Ok(Self::Tenant),
            _ => Err(r#"must be "user" or "tenant""#),
        }
    }
}

/// Which of a plugin's operations need a person's approval.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approve {
    /// The operations with these names, in any letter case.
    Named(Vec<String>),
    /// Every operation that is not read-only.
    Writes,
    /// Every operation.
    All,
}

impl Approve {
    /// Whether the operation with this name and these hints needs approval.
    pub fn covers(&self, operation: &str, hints: Hints) -> bool {
        match self {
            Self::Named(names) => names.iter().any(|name| name.eq_ignore_ascii_case(operation)),
            Self::Writes => !hints.read_only,
            Self::All => true,
        }
    }
}

/// Methods of [`Approve`] for Toolcell's own crates.
#[ext(ApproveExt)]
pub impl Approve {
    /// Like [`Approve::covers`], where there is only one operation, so that any name stands for it.
    fn covers_sole_operation(&self, hints: Hints) -> bool {
        matches!(self, Approve::Named(names) if !names.is_empty()) || self.covers("", hints)
    }
}

impl Default for Approve {
    fn default() -> Self {
        Self::Named(Vec::new())
    }
}

/// Reads `"writes"`, `"all"`, `"none"`, a flag, or a list of operations.
impl TryFrom<&Value> for Approve {
    type Error = &'static str;

    fn try_from(value: &Value) -> Result<Self, Self::Error> {
        const FORMS: &str = r#"must be "writes", "all", "none" or a list of operations, such as ["delete"]"#;
        match value {
            Value::Bool(is_on) => Ok(if *is_on { Self::All } else { Self::default() }),
            Value::String(word) => match word.trim().to_ascii_lowercase().as_str() {
                "writes" => Ok(Self::Writes),
                "all" | "*" => Ok(Self::All),
                "none" => Ok(Self::default()),
                _ => Err(FORMS),
            },
            Value::Array(names) if names.iter().any(|name| name == "*") => Ok(Self::All),
            other => Vec::deserialize(other).map(Self::Named).map_err(|_| FORMS),
        }
    }
}

/// A folder of the host that a plugin may use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DirGrant {
    /// The folder's path on the host. A writable folder is created if it is missing.
    pub host: PathBuf,
    /// A relative path with `{user}` in it. If it is set, a call gets only its user's folder at that path below `host`,
    /// and `quota` is for all of `host`.
    pub per_user: Option<String>,
    /// The path at which the plugin sees the folder, such as `/data`.
    pub guest: String,
    /// Whether the plugin may write to the folder.
    pub write: bool,
    /// The size in bytes that the plugin's writes may grow the folder to, counting existing files. Default: 1 GiB.
    pub quota: u64,
}

impl DirGrant {
    /// Creates a read-only grant.
    pub fn new(host: impl Into<PathBuf>, guest: impl Into<String>) -> Self {
        Self { host: host.into(), per_user: None, guest: guest.into(), write: false, quota: 1 << 30 }
    }
}

/// A plugin's limits, grants and configuration, which a plugin folder keeps in a TOML sidecar file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PluginSettings {
    /// Whether calls share instances.
    pub isolation: Isolation,
    /// Whether users share instances, sessions and key-value data.
    pub state: StateOwner,
    /// The operations that need a person's approval.
    pub approve: Approve,
    /// Operations for which the operator vouches that they change nothing, whatever their hints say.
    pub read_only: Vec<String>,
    /// Whether tools are named `plugin__operation`, which is the default, or just `operation`.
    pub prefix: bool,
    /// What each call may use.
    pub limits: Limits,
    /// The fuel of a plugin that has Python or JavaScript inside, while `limits.fuel` is at its default. An interpreter
    /// burns fuel far faster for the same work, so this is enough to meet the timeout first. Default: 500 billion.
    pub interpreter_fuel: u64,
    /// Whether each call is recorded, on a new instance, so that the [audits](crate::Audit) can keep those that fail.
    pub records_failures: bool,
    /// The maximum size of one HTTP reply or one query's rows, in bytes. Default: 16 MiB.
    pub reply: u64,
    /// The hosts that the plugin may send HTTP requests to.
    pub hosts: Vec<HostPattern>,
    /// The folders that the plugin may use.
    pub dirs: Vec<DirGrant>,
    /// The databases that the plugin may query.
    pub databases: Vec<DatabaseGrant>,
    /// The host's environment variables that the plugin may read.
    pub env: Vec<String>,
    /// The quota of the plugin's key-value bucket in bytes, or `None` for no bucket.
    pub keyvalue: Option<u64>,
    /// The name of that bucket, if it is not the plugin's.
    pub bucket: Option<String>,
    /// The other tools that the plugin may call, by their catalog names or by patterns such as `crm__*`.
    pub calls: Vec<String>,
    /// Values that the plugin can read.
    pub config: Map<String, Value>,
    /// Secrets by name, which the host attaches to the plugin's HTTP requests.
    pub secrets: BTreeMap<String, Secret>,
    /// Descriptions by operation, which replace the plugin's own.
    pub descriptions: BTreeMap<String, String>,
    /// Operations that run alone among the plugin's calls in a scope, in addition to those that the plugin marks.
    pub exclusive: Vec<String>,
    /// The operations to offer, by name, by a pattern such as `issues_*`, or by their tag in an OpenAPI document.
    /// `None` offers all.
    pub operations: Option<Vec<String>>,
}

/// Methods of [`PluginSettings`] for Toolcell's own crates.
#[ext(PluginSettingsExt)]
pub impl PluginSettings {
    /// Whether a scope's users share instances. An instance keeps its folders open, so one with a user's folder cannot be.
    fn shares_instances(&self) -> bool {
        self.state == StateOwner::Tenant && self.dirs.iter().all(|dir| dir.per_user.is_none())
    }

    /// The limits of the plugin's calls.
    fn limits_for(&self, is_interpreter: bool) -> Limits {
        match is_interpreter && self.limits.fuel == Limits::default().fuel {
            true => Limits { fuel: self.interpreter_fuel, ..self.limits },
            false => self.limits,
        }
    }

    /// Whether `calls` covers this name, or all that this pattern does.
    fn may_call(&self, name: &str) -> bool {
        covers_tool_name(&self.calls, name)
    }

    /// The operator's description of an operation. A key in another letter case counts if none matches exactly.
    fn description(&self, operation: &str) -> Option<&str> {
        let in_any_case = || self.descriptions.iter().find(|(key, _)| key.eq_ignore_ascii_case(operation));
        self.descriptions.get_key_value(operation).or_else(in_any_case).map(|(_, words)| words.as_str())
    }
}

/// Whether one of the entries is `name`, or ends in `*` and is the start of `name` without it.
pub fn covers_tool_name(entries: &[String], name: &str) -> bool {
    entries.iter().any(|entry| entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start)))
}

impl Default for PluginSettings {
    fn default() -> Self {
        Self {
            isolation: Isolation::default(),
            state: StateOwner::default(),
            approve: Approve::default(),
            read_only: Vec::new(),
            prefix: true,
            limits: Limits::default(),
            interpreter_fuel: 500_000_000_000,
            records_failures: false,
            reply: 16 << 20,
            hosts: Vec::new(),
            dirs: Vec::new(),
            databases: Vec::new(),
            env: Vec::new(),
            keyvalue: None,
            bucket: None,
            calls: Vec::new(),
            config: Map::new(),
            secrets: BTreeMap::new(),
            descriptions: BTreeMap::new(),
            exclusive: Vec::new(),
            operations: None,
        }
    }
}
