//! Builds a runtime from the command line and the settings. The public modules work without one.

pub mod compiler;
pub mod embedded;
pub mod inspection;
pub mod level;
pub mod project;
pub mod rebuild;
mod traces;
mod watch;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use futures_util::FutureExt;
use tokio::task::JoinSet;
use toolcell::internal::{RuntimeBuilderExt, RuntimeExt};
use toolcell::{Limits, QuotaTable, Runtime, RuntimeBuilder, ScopeId};
use toolcell_catalog::internal::CODE_EXEC;
use toolcell_delivery::internal::{RecordingsExt, SecretsExt};
use toolcell_delivery::{CredentialsKey, Delivery};
use toolcell_server::Metrics;
use toolcell_store::internal::TenantWatcher;
use toolcell_store::{AuditLog, SharedQuotas, Store};

use self::compiler::child_compiler;
use self::traces::Traces;
use self::watch::watch_settings;
use crate::args::serving::Serve;
use crate::args::{Call, Command, Options};
use crate::config::{ProxyFlags, Settings, WorkspaceFlags, WorkspaceSettings};
use crate::support::errors::NoWorkspace;
use crate::support::logging::CallLog;

const KEY_VARIABLE: &str = "TOOLCELL_CREDENTIALS_KEY";
// Smaller limits for a command that serves one tenant, since each slot of the instance pool delays its start.
const SINGLE_TENANT_INSTANCES: usize = 128;
const SINGLE_TENANT_STREAMS: usize = 64;

/// A runtime, and the services around it.
pub struct Host {
    /// The runtime.
    pub runtime: Runtime,
    pub(crate) settings: Settings,
    /// `None` if the user has no home folder, and gives neither --data nor --database.
    pub(crate) store: Option<Store>,
    pub(crate) metrics: Metrics,
    pub(crate) quotas: QuotaTable,
    pub(crate) audit: Option<AuditLog>,
    /// `None` without a store, and for the commands that use no configured tools.
    pub(crate) delivery: Option<Delivery>,
    shared_quotas: Option<SharedQuotas>,
    traces: Option<Traces>,
    /// What follows the settings and the tenants, until the host stops.
    watchers: JoinSet<()>,
}

/// The services that a host has beside its runtime. All but the first need the store.
struct Services {
    store: Option<Store>,
    has_configured_tools: bool,
    keeps_audit: bool,
    shares_quotas: bool,
    /// Whether the host reads the tenants' quotas and suspensions. An HTTP server does so itself.
    reads_tenants: bool,
    /// Whether the host applies what others go on to store.
    is_long_running: bool,
}

impl Host {
    pub(crate) async fn start(command: &Command, options: &Options) -> Result<Self> {
        let (defaults, settings) = settings(command, options)?;
        let names_database = options.data.is_some() || options.database.is_some();
        let has_store = listens(command) || names_database || options.data_folder().is_ok();
        let services = Services {
            store: has_store.then(|| options.store()).transpose()?,
            has_configured_tools: has_tools(command),
            // A local command makes no database unless a plugin or the user asks for one.
            keeps_audit: makes_calls(command) && (listens(command) || names_database),
            shares_quotas: listens(command),
            reads_tenants: makes_calls(command) && !listens(command),
            is_long_running: matches!(command, Command::Serve(_)),
        };
        let (metrics, traces) = (Metrics::default(), traces(command)?);
        let builder = command_builder(command, options, &settings)?;
        let mut builder =
            narrow_to_command(builder, command, ScopeId::new(&options.tenant, &options.env)?, &metrics);
        if let Some(traces) = &traces {
            builder = builder.audit(traces.clone());
        }
        Ok(Self { metrics, traces, ..Self::assemble(builder, services, options, defaults, settings).await? })
    }

    /// Adds the services to the builder, and builds the runtime. `defaults` are the settings without their file.
    async fn assemble(
        mut builder: RuntimeBuilder,
        services: Services,
        options: &Options,
        defaults: Settings,
        settings: Settings,
    ) -> Result<Self> {
        let store_if = |is_wanted: bool| services.store.clone().filter(|_| is_wanted);
        if let Some(store) = &services.store {
            store.set_grace(settings.database_grace);
            store.set_approval_lifetime(settings.approval_lifetime);
            let approvals = store.clone();
            builder = builder.key_value(store.clone()).stored_plugins(store.clone());
            builder = builder.approver(move |call| approvals.clone().approval(call));
        }
        let data = options.data_folder().ok();
        let delivery = store_if(services.has_configured_tools)
            .map(|store| delivery(store, &settings, data.as_deref()))
            .transpose()?;
        if let Some(delivery) = &delivery {
            builder = builder.tool_source(delivery.clone()).stored_secrets(delivery.clone());
            builder = builder.audit(delivery.recording_log(settings.audit_retention));
        }
        let audit =
            store_if(services.keeps_audit).map(|store| AuditLog::start(store, settings.audit_retention));
        if let Some(audit) = &audit {
            builder = builder.audit(audit.clone());
        }

        let (quotas, mut watchers) = (QuotaTable::default(), JoinSet::new());
        settings.quotas.apply(&quotas);
        if let Some(path) = options.config.clone() {
            watchers.spawn(
                watch_settings(path, defaults, settings.clone(), quotas.clone(), delivery.clone()).map(drop),
            );
        }
        let shared_quotas = store_if(services.shares_quotas)
            .map(|store| SharedQuotas::start(store, quotas.clone()))
            .transpose()?;
        builder = match &shared_quotas {
            Some(shared) => builder.quotas(shared.clone()),
            None => builder.quotas(quotas.clone()),
        };

        let runtime = builder.build().await?;
        if let Some(delivery) = delivery.as_ref().filter(|_| services.is_long_running) {
            delivery.follow(&runtime);
        }
        if let Some(store) = store_if(services.reads_tenants) {
            let mut tenants = TenantWatcher::new(store, quotas.clone());
            // The store has logged a failure, and the tools that need no database still work.
            let _ = tenants.catch_up().await;
            if services.is_long_running {
                watchers.spawn(follow_tenants(tenants, runtime.clone()));
            }
        }
        let (store, metrics) = (services.store, Metrics::default());
        Ok(Self {
            runtime,
            settings,
            store,
            metrics,
            quotas,
            audit,
            delivery,
            shared_quotas,
            traces: None,
            watchers,
        })
    }

    /// Returns the delivery service, for a command that needs it. Opens an existing database, so that a failure shows.
    pub(crate) async fn delivery(&self) -> Result<&Delivery> {
        let (Some(store), Some(delivery)) = (&self.store, &self.delivery) else {
            bail!("you have no home folder; name a folder with --data")
        };
        if store.file().is_none_or(Path::exists) {
            store.open().await?;
        }
        Ok(delivery)
    }

    /// Ends the upstream servers, writes the last records, and closes the database.
    pub async fn stop(mut self) {
        self.watchers.abort_all();
        if let Some(delivery) = self.delivery {
            delivery.shut_down().await;
        }
        self.runtime.shut_down().await;
        if let Some(quotas) = self.shared_quotas {
            quotas.flush().await;
        }
        if let Some(traces) = self.traces {
            traces.stop().await;
        }
        if let Some(audit) = self.audit
            && let Err(error) = audit.flush().await
        {
            tracing::error!("the last audit records are lost: {error}");
        }
        if let Some(store) = self.store {
            store.close().await;
        }
    }
}

async fn follow_tenants(mut tenants: TenantWatcher, runtime: Runtime) {
    loop {
        for erasure in tenants.next().await {
            runtime.erase(erasure).await;
        }
    }
}

fn listens(command: &Command) -> bool {
    matches!(command, Command::Serve(Serve { listen: Some(_), .. }))
}

fn has_tools(command: &Command) -> bool {
    !matches!(command, Command::Guard(_) | Command::Exec { .. })
}

fn makes_calls(command: &Command) -> bool {
    matches!(command, Command::Serve(_) | Command::Call(_) | Command::Run(_) | Command::Exec { .. })
}

/// Returns the settings of the command line alone, and the same with the file of --config applied.
fn settings(command: &Command, options: &Options) -> Result<(Settings, Settings)> {
    let mut defaults = Settings::default();
    if let Command::Serve(Serve { upstream, format, upstream_timeout, agent, .. }) = command {
        let upstream = upstream.clone();
        let format = format.clone();
        defaults =
            defaults.with_flags(ProxyFlags { upstream, format, timeout: *upstream_timeout, agent: *agent });
    }
    let flags = command.workspace().map(|it| it.flags(options)).unwrap_or_default();
    let needs_workspace = matches!(command, Command::Exec { .. }) || flags != WorkspaceFlags::default();
    defaults.workspaces = WorkspaceSettings::new(flags);
    if !listens(command) {
        // There is one tenant, so it may have all the memory that a sidecar can ask for.
        defaults.capacity.tenant_memory = Limits::MAX.memory;
        defaults.warm.instances = SINGLE_TENANT_INSTANCES;
        defaults.streams.open = SINGLE_TENANT_STREAMS;
    }
    defaults.offer_flag = options.offer();
    defaults.offer = options.offer().unwrap_or_default();
    let settings = options.settings_over(defaults.clone())?;
    ensure!(!needs_workspace || !settings.workspaces.is_empty(), NoWorkspace);
    Ok((defaults, settings))
}

/// Applies the settings that every host has, and that need no database.
fn configure(mut builder: RuntimeBuilder, options: &Options, settings: &Settings) -> Result<RuntimeBuilder> {
    builder = builder
        .stream_limits(settings.streams)
        .ceilings(settings.ceilings)
        .code(settings.code.clone())
        .capacity(settings.capacity)
        .warm_limits(settings.warm)
        .compiler(child_compiler(options, settings)?)
        .upload_policy(settings.uploads.clone())
        .audit(CallLog);
    if let Some(keys) = &settings.signing_keys {
        builder = builder.require_signatures(keys);
    }
    if let Some(cache) = &options.cache {
        builder = builder.compile_cache(cache);
    }
    Ok(options.protected(settings).into_iter().fold(builder, RuntimeBuilder::protect))
}

/// Returns a builder with every option of the command that needs no database.
fn command_builder(command: &Command, options: &Options, settings: &Settings) -> Result<RuntimeBuilder> {
    let mut builder =
        configure(Runtime::builder(), options, settings)?.plugins(plugin_folder(command, options, settings)?);
    if let Command::Call(Call { plugin, quick: true, .. })
    | Command::Serve(Serve { quick_for: Some(plugin), .. }) = command
    {
        let plugin = plugin.strip_prefix("component:").unwrap_or(plugin);
        builder = builder.compiler(child_compiler(options, settings)?.quick_for(plugin));
    }
    if has_tools(command) && !matches!(command, Command::DeliveryCommand(_)) {
        builder = builder.upstream_servers();
        if let Ok(folder) = options.upstream_folder() {
            builder = builder.upstream_folder(folder);
        }
    }
    // A server logs no guest output, since others than the caller read its log. An MCP client stores that of `--stdio`.
    if !matches!(command, Command::Serve(Serve { is_authors: false, .. })) {
        builder = builder.for_author();
    }
    if !listens(command) {
        // The instance pool has two slots for each call, and a call with its nested calls needs up to five.
        let mut capacity = settings.capacity;
        capacity.calls = capacity.calls.min(capacity.tenant_calls.saturating_mul(3));
        builder = builder.capacity(capacity).local_time_zone();
    }
    if command.workspace().is_some() {
        builder = builder.workspaces(settings.workspaces.clone());
    }
    if let Command::Serve(Serve { tls_key: Some(key), .. }) = command {
        builder = builder.protect(std::path::absolute(key)?);
    }
    Ok(builder)
}

/// Narrows the builder, so that it loads no more than the command can use.
fn narrow_to_command(
    builder: RuntimeBuilder,
    command: &Command,
    scope: ScopeId,
    metrics: &Metrics,
) -> RuntimeBuilder {
    match command {
        Command::Serve(_) if listens(command) => builder.watch().builtin_tools().audit(metrics.clone()),
        Command::Serve(_) => builder.watch().builtin_tools().focus(scope, None),
        Command::Call(call) => builder.focus(scope, Some(&call.plugin)),
        Command::Exec { .. } => builder.focus(scope, Some(CODE_EXEC)),
        Command::Run(_) | Command::Guard(_) | Command::DeliveryCommand(_) => builder.focus(scope, None),
        _ => builder,
    }
}

fn traces(command: &Command) -> Result<Option<Traces>> {
    Ok(match command {
        Command::Serve(Serve { otlp: Some(url), .. }) if !url.is_empty() => Some(Traces::start(url)?),
        _ => None,
    })
}

pub fn delivery(store: Store, settings: &Settings, data: Option<&Path>) -> Result<Delivery> {
    let key = match (&settings.credentials_key, std::env::var(KEY_VARIABLE).ok().filter(|it| !it.is_empty()))
    {
        (Some(file), _) => CredentialsKey::in_file(file),
        (None, Some(text)) => CredentialsKey::new(&text).context(KEY_VARIABLE)?,
        (None, None) => CredentialsKey::in_file(data.unwrap_or(Path::new("")).join("credentials.key")),
    };
    let delivery = Delivery::new(store, key);
    delivery.set_policy(settings.delivery.clone());
    if let Some(url) = &settings.auth.url {
        delivery.set_public_url(url);
    }
    Ok(delivery)
}

fn plugin_folder(command: &Command, options: &Options, settings: &Settings) -> Result<PathBuf> {
    let folder = options.plugin_folder()?;
    let needs_plugins = settings.workspaces.is_empty()
        && !matches!(
            command,
            Command::Guard(_) | Command::DeliveryCommand(_) | Command::Serve(Serve { upstream: Some(_), .. })
        );
    if (needs_plugins || options.plugins.is_some()) && folder.try_exists().is_ok_and(|exists| !exists) {
        tracing::warn!(
            "the plugin folder {} does not exist. Fill it with `toolcell add`, or name another with --plugins.",
            folder.display()
        );
    }
    Ok(folder)
}
