//! Offers the plugins that are part of the host. This is the last source, so any other plugin of the same name wins.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use toolcell_bundled::Compressed;
use toolcell_catalog::internal::{
    CODE_EXEC, Connector, ConnectorDescriptor, ConnectorRequest, Detector, DetectorStream, Interpreter,
    LimitsExt, ListingExt, OpenWorkspace, PluginExt, RUN_CODE, Runner, STREAM_GUARD, ScriptFailure,
};
use toolcell_catalog::{
    BoxError, Call, Error, ErrorKind, GuardOptions, Limits, Listing, Output, Plugin, Result, ScopeId, Tool,
    ToolSource,
};
use toolcell_sandbox::Component;

use crate::offer::handles::SandboxHandle;

pub(crate) struct Bundled {
    guard: Arc<Lazy<dyn Detector>>,
    runner: Arc<Lazy<dyn Runner>>,
    interpreter: Arc<dyn Interpreter>,
    connectors: Vec<Arc<Lazy<dyn Connector>>>,
}

/// A plugin that is compiled at its first use, so that a host with no use for it does not pay.
struct Lazy<T: ?Sized> {
    sandbox: SandboxHandle,
    name: &'static str,
    wasm: Compressed,
    adapt: fn(&Component, &Plugin) -> Option<Arc<T>>,
    loaded: OnceCell<Arc<T>>,
}

/// Stands for the plugin that runs scripts, in a build that had no C compiler for it.
struct NotBuilt;

impl Bundled {
    pub fn new(sandbox: &SandboxHandle) -> Self {
        let connector = |&(body_type, wasm)| {
            Lazy::new(sandbox, body_type, wasm, |component, plugin| component.connector(plugin.name()))
        };
        let interpreter: Arc<dyn Interpreter> = match toolcell_bundled::RUN_CODE {
            Some(wasm) => {
                Lazy::new(sandbox, RUN_CODE, wasm, |component, plugin| component.interpreter(plugin.name()))
            }
            None => Arc::new(NotBuilt),
        };
        Self {
            interpreter,
            connectors: toolcell_bundled::CONNECTORS.iter().map(connector).collect(),
            guard: Lazy::new(sandbox, STREAM_GUARD, toolcell_bundled::STREAM_GUARD, |component, plugin| {
                component.detector(plugin.name(), plugin.settings(), Limits::DETECTOR)
            }),
            runner: Lazy::new(sandbox, CODE_EXEC, toolcell_bundled::CODE_EXEC, |component, plugin| {
                component.runner(plugin.name(), plugin.settings())
            }),
        }
    }
}

#[async_trait]
impl ToolSource for Bundled {
    async fn list(&self, _: &ScopeId) -> Result<Listing, BoxError> {
        let mut listing = Listing::default();
        listing.add_detector(self.guard.clone());
        listing.set_runner(self.runner.clone());
        listing.set_interpreter(self.interpreter.clone());
        self.connectors.iter().for_each(|connector| listing.add_connector(connector.clone()));
        Ok(listing)
    }

    fn name(&self) -> &str {
        "the bundled plugins"
    }
}

impl<T: ?Sized> Lazy<T> {
    fn new(
        sandbox: &SandboxHandle,
        name: &'static str,
        wasm: Compressed,
        adapt: fn(&Component, &Plugin) -> Option<Arc<T>>,
    ) -> Arc<Self> {
        Arc::new(Self { sandbox: sandbox.clone(), name, wasm, adapt, loaded: OnceCell::new() })
    }

    async fn get(&self) -> Result<&Arc<T>> {
        let failed =
            |kind, why: &str| Error::new(kind, format!("the bundled {} did not load: {why}", self.name));
        let load = async || {
            let (name, compressed) = (self.name, self.wasm);
            let plugin = spawn_blocking(move || Plugin::from_vec(name, compressed.wasm())).await;
            let plugin = plugin.map_err(|error| failed(ErrorKind::Internal, &error.to_string()))??;
            let component =
                self.sandbox.load_bundled(&plugin).await.map_err(|why| failed(why.kind(), why.message()))?;
            (self.adapt)(&component, &plugin)
                .ok_or_else(|| failed(ErrorKind::Internal, "it is of another world"))
        };
        self.loaded.get_or_try_init(load).await
    }
}

#[async_trait]
impl Runner for Lazy<dyn Runner> {
    async fn tool(&self, workspace: Arc<dyn OpenWorkspace>) -> Result<Tool> {
        self.get().await?.tool(workspace).await
    }
}

#[async_trait]
impl Interpreter for Lazy<dyn Interpreter> {
    fn is_loaded(&self) -> bool {
        self.loaded.initialized()
    }

    async fn load(&self) -> Result<()> {
        self.get().await.map(drop)
    }

    async fn run(&self, call: &Call, code: &str) -> Result<Result<Output, ScriptFailure>> {
        self.get().await?.run(call, code).await
    }
}

#[async_trait]
impl Interpreter for NotBuilt {
    fn is_loaded(&self) -> bool {
        false
    }

    async fn load(&self) -> Result<()> {
        let message = "this build of Toolcell cannot run scripts, since it was made without clang and WASI's C headers. \
                       Install them (on Debian or Ubuntu: apt install clang wasi-libc; elsewhere: wasi-sdk, with \
                       WASI_SDK_PATH set) and build it again, or put a built run-code.wasm into the plugin folder.";
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    async fn run(&self, _: &Call, _: &str) -> Result<Result<Output, ScriptFailure>> {
        self.load().await.map(|()| Err(ScriptFailure::default()))
    }
}

#[async_trait]
impl Connector for Lazy<dyn Connector> {
    fn name(&self) -> &str {
        self.name
    }

    fn is_bundled(&self) -> bool {
        true
    }

    fn body_type(&self) -> &str {
        self.name
    }

    async fn descriptor(&self) -> Result<Arc<ConnectorDescriptor>> {
        self.get().await?.descriptor().await
    }

    async fn run(&self, call: &Call, request: ConnectorRequest<'_>) -> Result<Output> {
        self.get().await?.run(call, request).await
    }
}

#[async_trait]
impl Detector for Lazy<dyn Detector> {
    fn name(&self) -> &str {
        STREAM_GUARD
    }

    fn is_bundled(&self) -> bool {
        true
    }

    async fn formats(&self) -> Result<&[String]> {
        self.get().await?.formats().await
    }

    async fn open(
        &self,
        scope: &ScopeId,
        options: &GuardOptions,
        ceilings: &Limits,
    ) -> Result<Box<dyn DetectorStream>> {
        self.get().await?.open(scope, options, ceilings).await
    }
}
