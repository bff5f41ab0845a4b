use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use etcetera::BaseStrategy;
use toolcell_catalog::{
    Call, Capacity, Decision, Limits, PluginSource, Registry, RegistryBuilder, Result, ToolSource,
};
use toolcell_sandbox::{Config, Sandbox, WarmLimits};

use crate::Runtime;
use crate::folder::Folder;
use crate::supplied::Supplied;

/// Configures a [`Runtime`].
///
/// Where names clash, the host's own tools come first, then its plugin sources, then folders.
#[must_use]
pub struct RuntimeBuilder {
    registry: RegistryBuilder,
    sandbox: Config,
    supplied: Vec<Box<dyn PluginSource>>,
    folders: Vec<PathBuf>,
    focus: Option<String>,
}

impl RuntimeBuilder {
    pub(crate) fn new() -> Self {
        let code_cache = etcetera::choose_base_strategy().ok().map(|user| user.cache_dir().join("toolcell"));
        Self {
            registry: Registry::builder(),
            sandbox: Config { code_cache, ..Config::default() },
            supplied: Vec::new(),
            folders: Vec::new(),
            focus: None,
        }
    }

    /// Adds a plugin folder. One that does not exist is empty.
    pub fn plugins(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(folder.into());
        self
    }

    /// Adds components that the host keeps, such as a `Vec<Plugin>`.
    pub fn plugin_source(mut self, source: impl PluginSource) -> Self {
        self.supplied.push(Box::new(source));
        self
    }

    /// Adds tools that run outside the sandbox, such as a `Vec<Tool>`.
    pub fn tool_source(self, source: impl ToolSource) -> Self {
        Self { registry: self.registry.source(source), ..self }
    }

    /// Decides on every call, nested ones included, after its arguments are checked and before it is
    /// admitted. Its time counts against the call's deadline. With several hooks, all must allow.
    ///
    /// ```
    /// use toolcell::{Call, CallOptions, Decision, ErrorKind, Runtime};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), toolcell::Error> {
    /// # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/plugins");
    /// let signed_in = async |call: Call| match call.user() {
    ///     Some(_) => Decision::Allow,
    ///     None => Decision::Deny("sign in first".into()),
    /// };
    /// let runtime = Runtime::builder().plugins(folder).hook(signed_in).build().await?;
    /// let (acme, arguments) = (runtime.scope("acme", "prod")?, r#"{"text": "hi"}"#);
    ///
    /// assert_eq!(acme.call("text", "stats", arguments).await.unwrap_err().kind(), ErrorKind::Denied);
    /// acme.call_with("text", "stats", arguments, CallOptions::new().user("u-42")).await?;
    /// # Ok(()) }
    /// ```
    pub fn hook<F>(self, hook: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Decision> + Send + 'static,
    {
        Self { registry: self.registry.hook(hook), ..self }
    }

    /// How long a catalog is shared before it is built again. Default: 5 minutes.
    pub fn catalog_ttl(self, ttl: Duration) -> Self {
        Self { registry: self.registry.catalog_ttl(ttl), ..self }
    }

    /// How many calls run and wait at once.
    pub fn capacity(mut self, capacity: Capacity) -> Self {
        self.sandbox.capacity = capacity;
        Self { registry: self.registry.capacity(capacity), ..self }
    }

    /// Limits that neither a sidecar nor a call's options can pass. Default: [`Limits::MAX`].
    pub fn ceilings(self, ceilings: Limits) -> Self {
        Self { registry: self.registry.ceilings(ceilings), ..self }
    }

    /// How many instances are kept between calls.
    pub fn warm_limits(mut self, limits: WarmLimits) -> Self {
        self.sandbox.warm = limits;
        self
    }

    /// Where compiled code is kept between runs. Whoever can write there can run code in the host.
    /// Default: `toolcell` in the user's cache folder.
    pub fn compile_cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.sandbox.code_cache = Some(folder.into());
        self
    }

    /// Keeps compiled code in memory only.
    pub fn no_compile_cache(mut self) -> Self {
        self.sandbox.code_cache = None;
        self
    }

    /// For a process that will call one plugin and end. A folder that has this plugin leaves its other
    /// plugins unloaded, unless this one is allowed to call tools.
    #[doc(hidden)]
    pub fn focus(self, plugin: &str) -> Self {
        Self { focus: Some(plugin.to_owned()), ..self }
    }

    /// Starts the engine. Plugins are loaded when a catalog is first needed, and one that is broken
    /// shows in that catalog's diagnostics.
    pub async fn build(self) -> Result<Runtime> {
        let sandbox = Sandbox::new(self.sandbox)?;
        let folder = |root| Folder::new(root, self.focus.clone(), sandbox.clone());
        let folders: Arc<[Folder]> = self.folders.into_iter().map(folder).collect();
        let supplied = self.supplied.into_iter().map(|source| Supplied { source, sandbox: sandbox.clone() });
        let registry = supplied.fold(self.registry, RegistryBuilder::source);
        let registry = folders.iter().cloned().fold(registry, RegistryBuilder::source).build();
        Ok(Runtime { registry, sandbox, folders })
    }
}
