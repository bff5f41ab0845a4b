//! Components that a host supplies from a store of its own.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use easy_ext::ext;
use serde_json::{Map, Value};

use crate::model::{BoxError, Digest, Limits, Result, ScopeId, check_name};
use crate::settings::{HostPattern, Secret};

/// Supplies components to a runtime. A `Vec<Plugin>` is a source that gives every scope the same ones.
#[async_trait]
pub trait PluginSource: Send + Sync + 'static {
    /// The plugins of one scope. It is asked once per snapshot, and has 30 seconds. Only content that the
    /// runtime has not seen is compiled.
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

/// A component with a name and settings. Cloning it does not copy the component.
#[derive(Clone)]
pub struct Plugin {
    name: String,
    wasm: Arc<[u8]>,
    digest: Digest,
    settings: PluginSettings,
}

impl Plugin {
    /// A plugin with default limits and no grants. Fails on a bad name.
    pub fn new(name: &str, wasm: impl Into<Arc<[u8]>>) -> Result<Self> {
        check_name(name)?;
        let wasm = wasm.into();
        Ok(Self {
            name: name.to_owned(),
            digest: Digest::of(&wasm),
            wasm,
            settings: PluginSettings::default(),
        })
    }

    /// Replaces the settings.
    pub fn with_settings(self, settings: PluginSettings) -> Self {
        Self { settings, ..self }
    }

    /// The plugin's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The component.
    pub fn wasm(&self) -> &[u8] {
        &self.wasm
    }

    /// The hash of the component.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Its limits, grants and configuration.
    pub fn settings(&self) -> &PluginSettings {
        &self.settings
    }
}

/// Methods of [`Plugin`] for Toolcell's own crates.
#[ext(PluginExt)]
pub impl Plugin {
    /// The component, for another thread, without a copy.
    fn shared_wasm(&self) -> Arc<[u8]> {
        self.wasm.clone()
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
    /// Calls that carry one session id run in order on one instance. A call without one gets a new instance.
    Session,
}

/// A folder of the host that a plugin may use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DirGrant {
    /// Where it is on the host. A writable one is made if it is missing.
    pub host: PathBuf,
    /// Where the plugin finds it, such as `/data`.
    pub guest: String,
    /// Whether the plugin may change it.
    pub write: bool,
    /// The most bytes that its writes may fill the folder to, with what else is in it. Default: 1 GiB.
    pub quota: u64,
}

impl DirGrant {
    /// A read-only grant.
    pub fn new(host: impl Into<PathBuf>, guest: impl Into<String>) -> Self {
        Self { host: host.into(), guest: guest.into(), write: false, quota: 1 << 30 }
    }
}

/// What a sidecar file says of a plugin.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PluginSettings {
    /// Whether calls share instances.
    pub isolation: Isolation,
    /// Whether tools are named `plugin__operation`, which is the default, or just `operation`.
    pub prefix: bool,
    /// What each call may use.
    pub limits: Limits,
    /// The most bytes in one HTTP reply. Default: 16 MiB.
    pub reply: u64,
    /// The hosts that the plugin may send HTTP requests to.
    pub hosts: Vec<HostPattern>,
    /// The folders that it may use.
    pub dirs: Vec<DirGrant>,
    /// The host's environment variables that it may read.
    pub env: Vec<String>,
    /// The quota of its key-value bucket in bytes, if it has one.
    pub keyvalue: Option<u64>,
    /// The other tools that the plugin may call, by their catalog names.
    pub calls: Vec<String>,
    /// Values that the plugin can read.
    pub config: Map<String, Value>,
    /// Secrets by name, which the host attaches to its requests.
    pub secrets: BTreeMap<String, Secret>,
    /// By operation. Each takes the place of what the plugin says.
    pub descriptions: BTreeMap<String, String>,
    /// The operations that run alone in their scope, beside those that the plugin marks so itself.
    pub exclusive: Vec<String>,
}

/// Methods of [`PluginSettings`] for Toolcell's own crates.
#[ext(PluginSettingsExt)]
pub impl PluginSettings {
    fn description(&self, operation: &str) -> Option<&str> {
        let in_any_case = || self.descriptions.iter().find(|(key, _)| key.eq_ignore_ascii_case(operation));
        self.descriptions.get_key_value(operation).or_else(in_any_case).map(|(_, words)| words.as_str())
    }
}

impl Default for PluginSettings {
    fn default() -> Self {
        Self {
            isolation: Isolation::default(),
            prefix: true,
            limits: Limits::default(),
            reply: 16 << 20,
            hosts: Vec::new(),
            dirs: Vec::new(),
            env: Vec::new(),
            keyvalue: None,
            calls: Vec::new(),
            config: Map::new(),
            secrets: BTreeMap::new(),
            descriptions: BTreeMap::new(),
            exclusive: Vec::new(),
        }
    }
}
