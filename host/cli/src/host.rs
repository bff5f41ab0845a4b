//! Puts a runtime together from the command line and the settings.

mod follow;

use std::path::{Path, PathBuf};

use crate::config::{ProxyFlags, Settings, WorkspaceFlags, WorkspaceSettings};
use anyhow::{Context, Result, ensure};
use toolcell::internal::RuntimeBuilderExt;
use toolcell::{Compiler, Limits, QuotaTable, Runtime, RuntimeBuilder, ScopeId};
use toolcell_catalog::internal::CODE_EXEC;
use toolcell_delivery::{CredentialsKey, Delivery};
use toolcell_server::Metrics;
use toolcell_store::{AuditLog, SharedQuotas, Store};

use self::follow::follow_settings;
use crate::args::serving::Serve;
use crate::args::{Command, Options};
use crate::logging::CallLog;
use crate::traces::Traces;

const KEY_VARIABLE: &str = "TOOLCELL_CREDENTIALS_KEY";
// For a command that serves one tenant. Each slot of the instance pool delays its start.
const WARM_OF_ONE_TENANT: usize = 128;
const STREAMS_OF_ONE_TENANT: usize = 64;

pub struct Host {
    pub runtime: Runtime,
    pub settings: Settings,
    /// None for a user without a home folder who names no other place.
    pub store: Option<Store>,
    pub metrics: Metrics,
    pub audit: Option<AuditLog>,
    /// None without a store, and for the commands that have no use for tools.
    pub delivery: Option<Delivery>,
    shared_quotas: Option<SharedQuotas>,
    traces: Option<Traces>,
}

impl Host {
    pub async fn start(command: &Command, options: &Options) -> Result<Self> {
        let (defaults, settings) = settings(command, options)?;
        let data = options.data_folder().ok();
        let has_store = listens(command) || data.is_some() || options.database.is_some();
        let store = has_store.then(|| options.store()).transpose()?;
        let mut builder = configured(command, options, &settings)?;
        if let Some(store) = &store {
            store.set_grace(settings.database_grace);
            builder = builder.key_value(store.clone()).stored_plugins(store.clone());
        }
        let delivery = store
            .clone()
            .filter(|_| has_tools(command))
            .map(|store| delivery(store, &settings, data.as_deref()))
            .transpose()?;
        builder = delivery.iter().fold(builder, |builder, delivery| builder.tool_source(delivery.clone()));

        let metrics = Metrics::default();
        builder = focused(builder, command, ScopeId::new(&options.tenant, &options.env)?, &metrics);
        let audit = store
            .clone()
            .filter(|_| keeps_audit(command, options))
            .map(|it| AuditLog::start(it, settings.audit_retention));
        builder = audit.iter().fold(builder, |builder, audit| builder.audit(audit.clone()));
        let traces = traces(command)?;
        builder = traces.iter().fold(builder, |builder, traces| builder.audit(traces.clone()));

        let mut shared_quotas = None;
        if let Some(path) = options.config.clone() {
            let quotas = quotas(path, defaults, &settings, delivery.clone());
            builder = match store.clone().filter(|_| listens(command)) {
                Some(store) => {
                    builder.quotas(shared_quotas.insert(SharedQuotas::start(store, quotas)?).clone())
                }
                None => builder.quotas(quotas),
            };
        }
        let runtime = builder.build().await?;
        delivery.iter().filter(|_| matches!(command, Command::Serve(_))).for_each(|it| it.follow(&runtime));
        Ok(Self { runtime, settings, store, metrics, audit, delivery, shared_quotas, traces })
    }

    /// For a command that is about it, and so should hear why the database cannot be opened.
    pub async fn delivery(&self) -> Result<&Delivery> {
        let missing = "you have no home folder; name a folder with --data";
        let (store, delivery) = self.store.as_ref().zip(self.delivery.as_ref()).context(missing)?;
        if store.file().is_none_or(Path::exists) {
            store.open().await?;
        }
        Ok(delivery)
    }

    pub async fn stop(self) {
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

/// It counts as wrong usage.
#[derive(Debug)]
pub struct NoWorkspace;

impl std::fmt::Display for NoWorkspace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("there is no workspace. Name its folder with --workspace DIR.")
    }
}

fn listens(command: &Command) -> bool {
    matches!(command, Command::Serve(Serve { listen: Some(_), .. }))
}

fn has_tools(command: &Command) -> bool {
    !matches!(command, Command::Guard(_) | Command::Exec { .. })
}

/// A command on someone's desk makes no database unless a plugin or the user asks for one.
fn keeps_audit(command: &Command, options: &Options) -> bool {
    let makes_calls = matches!(command, Command::Serve(_) | Command::Call(_) | Command::Exec { .. });
    makes_calls && (listens(command) || options.data.is_some() || options.database.is_some())
}

/// What the command line alone comes to, and that with the file of --config laid over it.
fn settings(command: &Command, options: &Options) -> Result<(Settings, Settings)> {
    let mut defaults = Settings::default();
    if let Command::Serve(Serve { upstream, format, upstream_timeout, agent, .. }) = command {
        let (upstream, format) = (upstream.clone(), format.clone());
        defaults =
            defaults.with_flags(ProxyFlags { upstream, format, timeout: *upstream_timeout, agent: *agent });
    }
    let flags = command.workspace().map(|it| it.flags(options)).unwrap_or_default();
    let needs_workspace = matches!(command, Command::Exec { .. }) || flags != WorkspaceFlags::default();
    defaults.workspaces = WorkspaceSettings::new(flags);
    if !listens(command) {
        // There is one tenant, so it may have all the memory that a sidecar can ask for.
        defaults.capacity.tenant_memory = Limits::MAX.memory;
        (defaults.warm.instances, defaults.streams.open) = (WARM_OF_ONE_TENANT, STREAMS_OF_ONE_TENANT);
    }
    let settings = options.settings_over(defaults.clone())?;
    ensure!(!needs_workspace || !settings.workspaces.is_empty(), NoWorkspace);
    Ok((defaults, settings))
}

/// A builder with all that needs no database.
fn configured(command: &Command, options: &Options, settings: &Settings) -> Result<RuntimeBuilder> {
    let mut capacity = settings.capacity;
    if !listens(command) {
        // The pool has two slots for each of these, and a call with its nested ones needs up to five.
        capacity.calls = capacity.calls.min(capacity.tenant_calls.saturating_mul(3));
    }
    let mut builder = Runtime::builder()
        .plugins(plugin_folder(command, options, settings)?)
        .stream_limits(settings.streams)
        .ceilings(settings.ceilings)
        .capacity(capacity)
        .warm_limits(settings.warm)
        .compiler(child_compiler(settings)?)
        .audit(CallLog);
    if has_tools(command) && !matches!(command, Command::Delivering(_)) {
        builder = builder.upstream_servers();
        if let Ok(data) = options.data_folder() {
            builder = builder.upstream_folder(data.join("upstream"));
        }
    }
    // A server's log is kept, and read by others than the caller. An MCP client keeps that of `--stdio` too.
    if !matches!(command, Command::Serve(_)) {
        builder = builder.log_guest_output();
    }
    if !listens(command) {
        builder = builder.local_time_zone();
    }
    if command.workspace().is_some() {
        builder = builder.workspaces(settings.workspaces.clone());
    }
    builder = settings.signing_keys.iter().fold(builder, |builder, keys| builder.require_signatures(keys));
    builder = options.cache.iter().fold(builder, |builder, cache| builder.compile_cache(cache));
    Ok(options.protected(settings).into_iter().fold(builder, |builder, path| builder.protect(path)))
}

/// Loads no more than the command can use.
fn focused(builder: RuntimeBuilder, command: &Command, scope: ScopeId, metrics: &Metrics) -> RuntimeBuilder {
    match command {
        Command::Serve(_) if listens(command) => builder.watch().builtin_tools().audit(metrics.clone()),
        Command::Serve(_) => builder.watch().builtin_tools().focus(scope, None),
        Command::Call(call) => builder.focus(scope, Some(&call.plugin)),
        Command::Exec { .. } => builder.focus(scope, Some(CODE_EXEC)),
        Command::Guard(_) | Command::Delivering(_) => builder.focus(scope, None),
        _ => builder,
    }
}

fn traces(command: &Command) -> Result<Option<Traces>> {
    Ok(match command {
        Command::Serve(Serve { otlp: Some(url), .. }) if !url.is_empty() => Some(Traces::start(url)?),
        _ => None,
    })
}

/// They follow the file from now on, as does the delivery policy.
fn quotas(path: PathBuf, defaults: Settings, settings: &Settings, delivery: Option<Delivery>) -> QuotaTable {
    let quotas = QuotaTable::default();
    quotas.set(settings.quota, settings.tenant_quotas.clone());
    tokio::spawn(follow_settings(path, defaults, settings.clone(), quotas.clone(), delivery));
    quotas
}

fn delivery(store: Store, settings: &Settings, data: Option<&Path>) -> Result<Delivery> {
    let key = match (&settings.credentials_key, std::env::var(KEY_VARIABLE).ok().filter(|it| !it.is_empty()))
    {
        (Some(file), _) => CredentialsKey::in_file(file),
        (None, Some(text)) => CredentialsKey::new(&text).context(KEY_VARIABLE)?,
        (None, None) => CredentialsKey::in_file(data.unwrap_or(Path::new("")).join("credentials.key")),
    };
    let delivery = Delivery::new(store, key);
    delivery.set_policy(settings.delivery.clone());
    Ok(delivery)
}

fn plugin_folder(command: &Command, options: &Options, settings: &Settings) -> Result<PathBuf> {
    let folder = options.plugin_folder()?;
    let needs_plugins = settings.workspaces.is_empty()
        && !matches!(
            command,
            Command::Guard(_) | Command::Delivering(_) | Command::Serve(Serve { upstream: Some(_), .. })
        );
    if (needs_plugins || options.plugins.is_some()) && folder.try_exists().is_ok_and(|exists| !exists) {
        tracing::warn!(
            "the plugin folder {} does not exist. Fill it with `toolcell add`, or name another with --plugins.",
            folder.display()
        );
    }
    Ok(folder)
}

pub fn child_compiler(settings: &Settings) -> Result<Compiler> {
    Ok(settings.compiler.clone().with_child(this_program()?, ["compile"]))
}

/// On Linux this is the running program even after an upgrade has replaced its file.
fn this_program() -> Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if running.exists() {
        Ok(running.to_owned())
    } else {
        std::env::current_exe().context("cannot find this program")
    }
}
