//! Puts a runtime together from the command line and the settings.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use etcetera::BaseStrategy;
use toolcell::{
    Compiler, Limits, ProxyFlags, QuotaTable, Runtime, ScopeId, Settings, WorkspaceFlags, WorkspaceSettings,
};
use toolcell_catalog::CODE_EXEC;
use toolcell_delivery::{CredentialsKey, Delivery};
use toolcell_server::Metrics;
use toolcell_store::{AuditLog, SharedQuotas, Store};

use crate::args::serving::Serve;
use crate::args::{Command, Options, Right, WorkspaceArgs};
use crate::logging::CallLog;
use crate::traces::Traces;

const SETTINGS_PERIOD: Duration = Duration::from_secs(1);
const KEY_VARIABLE: &str = "TOOLCELL_CREDENTIALS_KEY";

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
        let listens = matches!(command, Command::Serve(Serve { listen: Some(_), .. }));
        let mut defaults = Settings::default();
        if let Command::Serve(Serve { upstream, format, upstream_timeout, agent, .. }) = command {
            let (upstream, format) = (upstream.clone(), format.clone());
            defaults = defaults.with_flags(ProxyFlags {
                upstream,
                format,
                timeout: *upstream_timeout,
                agent: *agent,
            });
        }
        let flags = command.workspace().map(|it| it.flags(options)).unwrap_or_default();
        defaults.workspaces = WorkspaceSettings::new(flags.clone());
        if !listens {
            // There is one tenant, so it may have all the memory that a sidecar can ask for.
            defaults.capacity.tenant_memory = Limits::MAX.memory;
        }
        let settings =
            options.config.iter().try_fold(defaults.clone(), |settings, path| settings.with_file(path));
        let (settings, data) = (settings.map_err(|why| anyhow!(why))?, options.data_folder().ok());
        let needs_workspace = matches!(command, Command::Exec { .. }) || flags != WorkspaceFlags::default();
        ensure!(!needs_workspace || !settings.workspaces.is_empty(), NoWorkspace);
        let store =
            (listens || data.is_some() || options.database.is_some()).then(|| options.store()).transpose()?;

        let mut builder = Runtime::builder()
            .plugins(plugin_folder(command, options, &settings)?)
            .stream_limits(settings.streams)
            .ceilings(settings.ceilings)
            .capacity(settings.capacity)
            .warm_limits(settings.warm)
            .compiler(child_compiler(&settings)?)
            .audit(CallLog);
        let has_tools = !matches!(command, Command::Guard(_) | Command::Exec { .. });
        if has_tools && !matches!(command, Command::Delivering(_)) {
            builder = builder.upstream_servers();
        }
        let delivery = store
            .clone()
            .filter(|_| has_tools)
            .map(|store| delivery(store, &settings, data.as_deref()))
            .transpose()?;
        builder = delivery.iter().fold(builder, |builder, delivery| builder.tool_source(delivery.clone()));
        if command.workspace().is_some() {
            builder = builder.workspaces(settings.workspaces.clone());
        }
        if let Some(store) = &store {
            store.set_grace(settings.database_grace);
            builder = builder.key_value(store.clone()).stored_plugins(store.clone());
        }
        builder =
            settings.signing_keys.iter().fold(builder, |builder, keys| builder.require_signatures(keys));
        builder = options.cache.iter().fold(builder, |builder, cache| builder.compile_cache(cache));
        let with_logs = |file: &Path| {
            ["", "-wal", "-shm"].map(|end| OsString::from_iter([file.as_os_str(), end.as_ref()]))
        };
        let database = store.iter().filter_map(Store::file).flat_map(with_logs).map(PathBuf::from);
        let own =
            options.config.iter().chain(&data).chain(&settings.credentials_key).cloned().chain(database);
        builder = own.fold(builder, |builder, path| builder.protect(path));
        let (scope, metrics) = (ScopeId::new(&options.tenant, &options.env)?, Metrics::default());
        builder = match command {
            Command::Serve(_) if listens => builder.watch().builtin_tools().audit(metrics.clone()),
            Command::Serve(_) => builder.watch().builtin_tools().focus(scope, None),
            Command::Call(call) => builder.focus(scope, Some(&call.plugin)),
            Command::Exec { .. } => builder.focus(scope, Some(CODE_EXEC)),
            Command::Guard(_) | Command::Delivering(_) => builder.focus(scope, None),
            _ => builder,
        };
        // A command on someone's desk makes no database unless a plugin or the user asks for one.
        let keeps_audit = listens || options.data.is_some() || options.database.is_some();
        let makes_calls = matches!(command, Command::Serve(_) | Command::Call(_) | Command::Exec { .. });
        let audit = store
            .clone()
            .filter(|_| keeps_audit && makes_calls)
            .map(|it| AuditLog::start(it, settings.audit_retention));
        builder = audit.iter().fold(builder, |builder, audit| builder.audit(audit.clone()));
        let traces = match command {
            Command::Serve(Serve { otlp: Some(url), .. }) if !url.is_empty() => Some(Traces::start(url)?),
            _ => None,
        };
        builder = traces.iter().fold(builder, |builder, traces| builder.audit(traces.clone()));
        let mut shared_quotas = None;
        if let Some(path) = options.config.clone() {
            let quotas = QuotaTable::default();
            quotas.set(settings.quota, settings.tenant_quotas.clone());
            tokio::spawn(follow_settings(path, defaults, settings.clone(), quotas.clone(), delivery.clone()));
            builder = match store.clone().filter(|_| listens) {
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

impl WorkspaceArgs {
    fn flags(&self, options: &Options) -> WorkspaceFlags {
        let [write, run, network] =
            [Right::Write, Right::Run, Right::Network].map(|it| self.allow.contains(&it));
        WorkspaceFlags {
            dir: self.workspace.clone(),
            tenant: self.workspace.is_some().then(|| options.tenant.clone()),
            unconfined: self.unconfined,
            tools: self.workspace_tools.clone(),
            write,
            run,
            network,
        }
    }
}

impl Options {
    pub fn data_folder(&self) -> Result<PathBuf> {
        self.data.clone().map_or_else(|| user_folder("data"), Ok)
    }

    pub fn cache_folder(&self) -> Option<PathBuf> {
        self.cache.clone().or_else(toolcell_sandbox::Config::user_cache)
    }

    pub fn plugin_folder(&self) -> Result<PathBuf> {
        self.plugins.clone().map_or_else(|| user_folder("plugins"), Ok)
    }

    /// Those of --config alone.
    pub fn settings(&self) -> Result<Settings> {
        self.config
            .iter()
            .try_fold(Settings::default(), |it, path| it.with_file(path))
            .map_err(|why| anyhow!(why))
    }

    pub fn store(&self) -> Result<Store> {
        Ok(match &self.database {
            Some(url) => Store::at_url(url)?,
            None => Store::in_folder(&self.data_folder()?)?,
        })
    }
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

fn user_folder(name: &str) -> Result<PathBuf> {
    let user = etcetera::choose_base_strategy();
    let user = user.with_context(|| format!("you have no home folder; name a folder with --{name}"))?;
    Ok(user.data_dir().join("toolcell").join(name))
}

pub fn child_compiler(settings: &Settings) -> Result<Compiler> {
    let mut compiler = settings.compiler.clone();
    compiler.child = Some((this_program()?, vec!["compile".into()]));
    Ok(compiler)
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

/// Takes up new quotas and a new delivery policy. The other settings size things that exist by then.
async fn follow_settings(
    path: PathBuf,
    defaults: Settings,
    first: Settings,
    quotas: QuotaTable,
    delivery: Option<Delivery>,
) -> Option<()> {
    let (mut applied, mut latest) = (Ok(first.clone()), Ok(first.clone()));
    loop {
        tokio::time::sleep(SETTINGS_PERIOD).await;
        let (path, defaults) = (path.clone(), defaults.clone());
        let read = tokio::task::spawn_blocking(move || defaults.with_file(&path)).await.ok()?;
        // A file that is being written is empty for a moment, which must not lift the quotas.
        if std::mem::replace(&mut latest, read) != latest || latest == applied {
            continue;
        }
        applied.clone_from(&latest);
        match latest.clone() {
            Ok(new) => {
                quotas.set(new.quota, new.tenant_quotas.clone());
                delivery.iter().for_each(|it| it.set_policy(new.delivery.clone()));
                tracing::info!("the quotas were read anew, and the delivery policy");
                let Settings { quota, tenant_quotas, delivery, .. } = first.clone();
                if (Settings { quota, tenant_quotas, delivery, ..new }) != first {
                    tracing::warn!("other settings have changed too, and take effect at the next start");
                }
            }
            Err(why) => tracing::error!("{why} The last good settings stay in use."),
        }
    }
}
