//! Puts a runtime together from its sources, limits and services.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use easy_ext::ext;
use toolcell_catalog::internal::{PluginStore, RegistryExt, SecretStore};
use toolcell_catalog::{
    Approval, Audit, Call, Capacity, CodeSettings, Decision, KeyValue, Limits, PluginSource, Quotas,
    Registry, RegistryBuilder, Result, ScopeId, Secrets, StreamLimits, ToolSource,
};
use toolcell_sandbox::{Compiler, Config, Sandbox, WarmLimits};

use crate::config::signatures::Signers;
use crate::config::upload_policy::UploadPolicy;
use crate::offer::context::SourceContext;
use crate::offer::handles::SandboxHandle;
use crate::runtime::builtins::Builtins;
use crate::runtime::reload::Reloader;
use crate::runtime::{Runtime, watch};
use crate::sources::folder::{Folder, LoadFilter};
use crate::sources::stored::Stored;
use crate::sources::supplied::Supplied;
#[cfg(feature = "upstream")]
use crate::sources::upstream::Upstreams;
#[cfg(feature = "workspace")]
use crate::sources::workspaces::{WorkspaceSource, Workspaces};

/// Configures a [`Runtime`].
///
/// Where names clash, the host's own tools come first, then its plugin sources, then stored plugins, then
/// folders, then upstream MCP servers.
#[must_use]
pub struct RuntimeBuilder {
    registry: RegistryBuilder,
    sandbox: Config,
    supplied: Vec<Box<dyn PluginSource>>,
    store: Option<Box<dyn PluginStore>>,
    folders: Vec<PathBuf>,
    protected: Vec<PathBuf>,
    signing_keys: Option<Vec<String>>,
    uploads: Option<UploadPolicy>,
    focus: LoadFilter,
    watch: bool,
    builtins: bool,
    #[cfg(feature = "upstream")]
    upstreams: bool,
    #[cfg(feature = "upstream")]
    upstream_folder: Option<PathBuf>,
    #[cfg(feature = "workspace")]
    workspaces: Option<Arc<dyn WorkspaceSource>>,
}

impl RuntimeBuilder {
    pub(crate) fn new() -> Self {
        let code_cache = Config::user_cache();
        Self {
            registry: Registry::builder(),
            sandbox: Config {
                code_cache,
                streams: StreamLimits::default().open,
                #[cfg(feature = "openapi")]
                openapi_runner: Some(|| toolcell_bundled::OPENAPI.wasm()),
                ..Config::default()
            },
            supplied: Vec::new(),
            store: None,
            folders: Vec::new(),
            protected: Vec::new(),
            signing_keys: None,
            uploads: None,
            focus: LoadFilter::default(),
            watch: false,
            builtins: false,
            #[cfg(feature = "upstream")]
            upstreams: false,
            #[cfg(feature = "upstream")]
            upstream_folder: None,
            #[cfg(feature = "workspace")]
            workspaces: None,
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

    /// Adds the plugins that a `toolcell_store::Store` keeps. With [`watch`](Self::watch), their changes are followed.
    ///
    /// Only that type is such a store. Its trait is internal, so a host that keeps plugins itself uses
    /// [`plugin_source`](Self::plugin_source).
    pub fn stored_plugins(self, store: impl PluginStore) -> Self {
        Self { store: Some(Box::new(store)), ..self }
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

    /// Adds a function that asks a person about each call that needs approval, nested ones included. For up to 15
    /// minutes, the call holds no slot and its timeout stands still. With several, the first that answers decides.
    ///
    /// ```
    /// use serde_json::json;
    /// use toolcell::{Approval, Call, ErrorKind, Runtime, Tool};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), toolcell::Error> {
    /// let refund = Tool::builder("shop", "refund").needs_approval().run(async |_| Ok(json!("done")))?;
    /// let ask = async |call: Call| match call.arguments()["cents"].as_u64() {
    ///     Some(..10_000) => Approval::granted("ada"),
    ///     _ => Approval::denied("ada"),
    /// };
    /// let acme = Runtime::builder().tool_source(vec![refund]).approver(ask).build().await?.scope("acme", "prod")?;
    ///
    /// assert_eq!(acme.call("shop", "refund", json!({"cents": 500})).await?, json!("done"));
    /// assert_eq!(acme.call("shop", "refund", json!({})).await.unwrap_err().kind(), ErrorKind::Denied);
    /// # Ok(()) }
    /// ```
    pub fn approver<F>(self, approver: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Approval> + Send + 'static,
    {
        Self { registry: self.registry.approver(approver), ..self }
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

    /// What guard streams may use.
    pub fn stream_limits(mut self, limits: StreamLimits) -> Self {
        self.sandbox.streams = limits.open;
        Self { registry: self.registry.stream_limits(limits), ..self }
    }

    /// Limits that neither a sidecar nor a call's options can pass. Default: [`Limits::MAX`].
    pub fn ceilings(self, ceilings: Limits) -> Self {
        Self { registry: self.registry.ceilings(ceilings), ..self }
    }

    /// What the scripts of `run_code` may do and use. A catalog has that tool once it is
    /// [offered](toolcell_catalog::Catalog::offering).
    ///
    /// ```
    /// use serde_json::json;
    /// use toolcell::{CodeSettings, Offer, Runtime};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), toolcell::Error> {
    /// # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/plugins");
    /// let mut code = CodeSettings::default();
    /// code.calls = 20;
    /// let runtime = Runtime::builder().plugins(folder).code(code).build().await?;
    /// let catalog = runtime.scope("acme", "prod")?.catalog().await.offering(Offer::CODE);
    ///
    /// let script = "const { words } = await tools.text.stats({ text: 'one two' }); return words * 2";
    /// assert_eq!(catalog.dispatch("run_code", json!({"code": script})).await["result"], 4);
    /// # Ok(()) }
    /// ```
    pub fn code(self, code: CodeSettings) -> Self {
        Self { registry: self.registry.code(code), ..self }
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

    /// Where and within what limits components are compiled.
    pub fn compiler(mut self, compiler: Compiler) -> Self {
        self.sandbox.compiler = compiler;
        self
    }

    /// Supplies the storage behind the `keyvalue` grant. Without it, that grant fails when it is used.
    pub fn key_value(mut self, storage: impl KeyValue) -> Self {
        self.sandbox.services.keyvalue = Some(Arc::new(storage));
        self
    }

    /// Supplies the secrets whose source is `vault`.
    pub fn secrets(mut self, vault: impl Secrets) -> Self {
        self.sandbox.services.secrets = Some(Arc::new(vault));
        self
    }

    /// Supplies the secrets whose source is `stored`, from a `toolcell_delivery::Delivery`. Only that type is such a
    /// store.
    pub fn stored_secrets(mut self, store: impl SecretStore) -> Self {
        self.sandbox.services.stored_secrets = Some(Arc::new(store));
        self
    }

    /// Logs what plugins and upstream servers print at `info`, and plugins' errors at `error`. By default all is
    /// logged at `debug`, since the text of a panic or an exception often has a user's data in it.
    pub fn log_guest_output(mut self) -> Self {
        self.sandbox.logs_guest_output = true;
        self
    }

    /// Decides whether a tenant may make another call. By default, only the capacity does.
    pub fn quotas(self, quotas: impl Quotas) -> Self {
        Self { registry: self.registry.quotas(quotas), ..self }
    }

    /// Adds a receiver of every call's record.
    pub fn audit(self, audit: impl Audit) -> Self {
        Self { registry: self.registry.audit(audit), ..self }
    }

    /// Adds a file or folder that no `dirs` grant may overlap, not even a read-only one. It is closed to confined
    /// upstream servers too. The plugin folders, the compile cache and the upstream folder are always protected.
    pub fn protect(mut self, path: impl Into<PathBuf>) -> Self {
        self.protected.push(path.into());
        self
    }

    /// Loads a folder's `NAME.wasm`, or a stored plugin, only with a signature by one of these minisign public
    /// keys. [`build`](Self::build) fails on a bad key. A plugin source is trusted to check its own plugins.
    pub fn require_signatures(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { signing_keys: Some(keys.into_iter().map(Into::into).collect()), ..self }
    }

    /// Loads the folders at once, and reloads them in the background whenever they change.
    pub fn watch(self) -> Self {
        Self { watch: true, ..self }
    }

    /// Lets plugins such as `time` use this machine's time zone. It suits a host on its user's own machine, and
    /// not a server.
    pub fn local_time_zone(mut self) -> Self {
        self.sandbox.services.local_time_zone = true;
        self
    }

    /// Adds `list_tools` and `reload_tools` to every catalog.
    pub fn builtin_tools(self) -> Self {
        Self { builtins: true, ..self }
    }

    /// Connects to the MCP servers that the folders' `mcp.json` files name. On Linux, their processes are confined.
    /// An entry can say `"unconfined": true`, so whoever can write such a file can run any program as the host's user.
    #[cfg(feature = "upstream")]
    pub fn upstream_servers(self) -> Self {
        Self { upstreams: true, ..self }
    }

    /// Where each scope gets the private folder in which its upstream servers start, and where they keep their caches.
    /// Keep it outside the plugin folders. Default: a temporary folder, which goes with the runtime.
    #[cfg(feature = "upstream")]
    pub fn upstream_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { upstream_folder: Some(folder.into()), ..self }
    }

    /// Gives scopes a workspace, and with it the tool `code_exec`.
    ///
    /// ```
    /// use serde_json::json;
    /// use toolcell::{Runtime, ScopeId, Workspace};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), toolcell::Error> {
    /// # let checkout = env!("CARGO_MANIFEST_DIR");
    /// let of_scope = move |scope: &ScopeId| (scope.tenant().as_str() == "acme").then(|| Workspace::new(checkout));
    /// let runtime = Runtime::builder().workspaces(of_scope).build().await?;
    ///
    /// let plan = json!({"ops": [{"op": "ast-search", "query": "RuntimeBuilder::workspaces"}]});
    /// let result = runtime.scope("acme", "prod")?.catalog().await.dispatch("code_exec", plan).await;
    /// assert_eq!(result["results"][0]["output"]["matches"][0]["path"], "src/runtime/builder.rs");
    /// # Ok(()) }
    /// ```
    #[cfg(feature = "workspace")]
    pub fn workspaces(self, source: impl WorkspaceSource) -> Self {
        Self { workspaces: Some(Arc::new(source)), ..self }
    }

    /// Starts the engine. It does not wait for any plugin, and one that is broken shows in the diagnostics
    /// of the catalogs that miss it.
    pub async fn build(self) -> Result<Runtime> {
        let protected = self.protected.iter().chain(&self.folders).chain(&self.sandbox.code_cache);
        #[cfg(feature = "upstream")]
        let protected = protected.chain(&self.upstream_folder);
        let protected = protected.filter_map(|path| std::path::absolute(path).ok()).collect();
        let plugin_folders = self.folders.iter().filter_map(|path| std::path::absolute(path).ok()).collect();
        let signers = self.signing_keys.as_deref().map(Signers::new).transpose()?;
        // Starting the engine and compiling a first schema each take milliseconds, so they overlap.
        let definitions = self.builtins.then(|| tokio::task::spawn_blocking(Builtins::definitions));
        #[cfg(feature = "upstream")]
        let stored_secrets = self.sandbox.services.stored_secrets.clone();
        let sandbox = SandboxHandle::new(Sandbox::new(self.sandbox)?);
        let context = Arc::new(SourceContext {
            sandbox,
            protected,
            plugin_folders,
            signers,
            uploads: self.uploads,
            #[cfg(feature = "upstream")]
            stored_secrets,
            registry: OnceLock::new(),
        });
        let folders: Vec<_> = self
            .folders
            .iter()
            .map(|root| Folder::new(root, self.focus.clone(), self.watch, context.clone()))
            .collect();
        let stored =
            |store| Stored::new(store, context.clone(), folders.clone(), self.focus.scope, self.watch);
        let reloader = Arc::new(Reloader {
            stored: self.store.map(stored),
            #[cfg(feature = "upstream")]
            upstreams: self
                .upstreams
                .then(|| Upstreams::new(folders.clone(), context.clone(), self.watch, self.upstream_folder)),
            loading: if self.watch { folders.len() } else { 0 }.into(),
            context: context.clone(),
            folders,
        });

        let definitions = match definitions {
            Some(made) => Some(made.await.unwrap_or_else(|_| Builtins::definitions())?),
            None => None,
        };
        let mut registry = self.registry.source(Builtins::new(&reloader, definitions)?);
        #[cfg(feature = "workspace")]
        let open_workspaces = toolcell_workspace::OpenWorkspaces::default();
        #[cfg(feature = "workspace")]
        if let Some(source) = self.workspaces {
            registry = registry.source(Workspaces {
                source,
                open_workspaces: open_workspaces.clone(),
                context: context.clone(),
                folders: reloader.folders.clone(),
            });
        }
        for source in self.supplied {
            registry = registry.source(Supplied { source, context: context.clone() });
        }
        if let Some(stored) = &reloader.stored {
            registry = registry.source(stored.clone());
        }
        for folder in &reloader.folders {
            registry = registry.source(folder.clone());
        }
        #[cfg(feature = "upstream")]
        if let Some(upstreams) = &reloader.upstreams {
            registry = registry.source(upstreams.clone());
        }
        #[cfg(feature = "bundled")]
        let registry = registry.source(crate::sources::bundled::Bundled::new(&context.sandbox));
        let registry = registry.build();
        context.registry.get_or_init(|| registry.downgrade());
        if self.watch {
            watch::start(&reloader);
            if let Some(stored) = &reloader.stored {
                stored.follow();
            }
        }
        Ok(Runtime {
            registry,
            reloader,
            #[cfg(feature = "workspace")]
            open_workspaces,
        })
    }
}

/// Methods of [`RuntimeBuilder`] for Toolcell's own crates.
#[ext(RuntimeBuilderExt)]
pub impl RuntimeBuilder {
    /// Shows what guests print, and gives their backtraces lines. This is for a host that only its own user calls.
    fn for_author(mut self) -> Self {
        self.sandbox.reads_debug_information = true;
        self.log_guest_output()
    }

    /// Sets what the plugins that tenants upload may be granted. Without a policy, none of them is offered.
    fn upload_policy(self, uploads: Option<UploadPolicy>) -> Self {
        Self { uploads, ..self }
    }

    /// Narrows the runtime to one scope, and perhaps to one plugin, for a short-lived process. Other tenants' folders
    /// are not read. A folder that has the plugin loads no other, unless the plugin may call tools.
    fn focus(self, scope: ScopeId, plugin: Option<&str>) -> Self {
        Self { focus: LoadFilter { scope: Some(scope), plugin: plugin.map(str::to_owned) }, ..self }
    }
}
