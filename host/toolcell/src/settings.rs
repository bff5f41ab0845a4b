//! Reads `toolcell.toml`, the settings of a whole server.

mod delivery;
mod families;
mod limits;
mod models;
#[cfg(feature = "workspace")]
mod workspaces;

use std::path::{Path, PathBuf};
use std::time::Duration;

use toolcell_catalog::{Capacity, Limits, Quota, StreamLimits, TenantId};
use toolcell_sandbox::{Compiler, WarmLimits};

pub use self::delivery::DeliveryPolicy;
use self::limits::{capacity, ceilings, instances, quota, streams};
pub use self::models::{Input, Model, ProxyFlags, Thinking};
#[cfg(feature = "workspace")]
pub use self::workspaces::{WorkspaceFlags, WorkspaceSettings};
use crate::Signers;
use crate::files::read;
use crate::files::table::{self, Item};

const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
const MAX_BYTES: u64 = 1 << 50;
/// Each running call and kept instance reserves 4 GiB of address space.
const MAX_INSTANCES: u64 = 1_000_000;

/// What the `toolcell` command is told by `--config`. It lives here to share the sidecars' reader.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "docs/server.md has each key")]
pub struct Settings {
    pub ceilings: Limits,
    pub capacity: Capacity,
    pub warm: WarmLimits,
    pub compiler: Compiler,
    pub signing_keys: Option<Vec<String>>,
    pub quota: Quota,
    pub tenant_quotas: Vec<(TenantId, Quota)>,
    pub audit_retention: Duration,
    pub database_grace: Duration,
    pub request_timeout: Duration,
    pub shutdown_grace: Duration,
    pub connections: usize,
    pub origins: Vec<String>,
    pub streams: StreamLimits,
    pub delivery: DeliveryPolicy,
    pub credentials_key: Option<PathBuf>,
    pub proxy: Model,
    pub models: Vec<(String, Model)>,
    pub flags: ProxyFlags,
    #[cfg(feature = "workspace")]
    pub workspaces: WorkspaceSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            ceilings: Limits::MAX,
            capacity: Capacity::default(),
            warm: WarmLimits::default(),
            compiler: Compiler::default(),
            signing_keys: None,
            quota: Quota::default(),
            tenant_quotas: Vec::new(),
            audit_retention: Duration::from_secs(30 * 24 * 3600),
            database_grace: Duration::from_secs(300),
            request_timeout: Duration::from_secs(10),
            shutdown_grace: Duration::from_secs(30),
            connections: 10_000,
            origins: Vec::new(),
            streams: StreamLimits::default(),
            delivery: DeliveryPolicy::default(),
            credentials_key: None,
            proxy: Model::default(),
            models: Vec::new(),
            flags: ProxyFlags::default(),
            #[cfg(feature = "workspace")]
            workspaces: WorkspaceSettings::new(WorkspaceFlags::default()),
        }
    }
}

impl Settings {
    /// Comes before any file.
    pub fn with_flags(mut self, flags: ProxyFlags) -> Self {
        self.proxy.lay_flags_over(&flags);
        Self { flags, ..self }
    }

    /// Lays a file over these settings. The error names the file, the line and the fix.
    pub fn with_file(self, path: &Path) -> Result<Self, String> {
        let whole = std::path::absolute(path).unwrap_or_default();
        read::text(path)
            .and_then(|text| self.with_text_in(&text, whole.parent().unwrap_or(&whole)))
            .map_err(|why| format!("{}: {why}", path.display()))
    }

    fn with_text_in(mut self, text: &str, folder: &Path) -> Result<Self, String> {
        let document = table::parse(text)?;
        let known = [
            "ceilings",
            "capacity",
            "instances",
            "compiler",
            "signatures",
            "quotas",
            "tenants",
            "audit",
            "database",
            "http",
            "streams",
            "delivery",
            "proxy",
            "models",
            "workspace",
            "workspaces",
        ];
        let root = Item::root(text, &document).table(&known)?;
        root.read("ceilings", |item| ceilings(item, &mut self.ceilings))?;
        root.read("capacity", |item| capacity(item, &mut self.capacity))?;
        root.read("instances", |item| instances(item, &mut self.warm))?;
        root.read("compiler", |item| {
            let table = item.table(&["timeout", "memory"])?;
            table.set("timeout", &mut self.compiler.timeout, |item| {
                item.duration(Duration::from_secs(1800))
            })?;
            table.set("memory", &mut self.compiler.memory, bytes)
        })?;
        root.set("signatures", &mut self.signing_keys, |item| signing_keys(item).map(Some))?;
        root.set("quotas", &mut self.quota, |item| quota(item, Quota::default()))?;
        let tenant = |item: &Item| {
            let id = item.key().parse().map_err(|error| item.fault(format!("is refused: {error}")))?;
            Ok((id, quota(item, self.quota)?))
        };
        root.set("tenants", &mut self.tenant_quotas, |item| item.members()?.iter().map(tenant).collect())?;
        root.read("audit", |item| {
            item.table(&["retention"])?
                .set("retention", &mut self.audit_retention, |it| it.duration(100 * YEAR))
        })?;
        root.read("database", |item| item.table(&["grace"])?.set("grace", &mut self.database_grace, time))?;
        root.read("http", |item| {
            let table = item.table(&["request_timeout", "shutdown_grace", "connections", "origins"])?;
            table.set("request_timeout", &mut self.request_timeout, time)?;
            table.set("shutdown_grace", &mut self.shutdown_grace, time)?;
            table.set("connections", &mut self.connections, count(1))?;
            table.set("origins", &mut self.origins, |item| item.list(origin))
        })?;
        root.read("streams", |item| streams(item, &mut self.streams))?;
        let key_file = root.read("delivery", |item| self.delivery.read(item))?.flatten();
        self.credentials_key = key_file.map(|file| folder.join(file));
        self.proxy = root.read("proxy", |item| self.proxy.clone().with(item))?.unwrap_or(self.proxy);
        self.proxy.lay_flags_over(&self.flags);
        let model = |item: &Item| match self.proxy.clone().with(item)? {
            Model { upstream: None, .. } => Err(item.fault("needs an `upstream`, here or under [proxy]")),
            mut model => match model.choose_format(item.key()) {
                Ok(()) => Ok((item.key().to_owned(), model)),
                Err(why) => Err(item.fault(format!("has a format of `auto`, but {why}"))),
            },
        };
        root.set("models", &mut self.models, |item| item.members()?.iter().map(model).collect())?;
        #[cfg(feature = "workspace")]
        self.workspaces.read(&root, folder)?;
        Ok(self)
    }
}

fn time(item: &Item) -> Result<Duration, String> {
    item.duration(Limits::MAX.timeout)
}

fn bytes(item: &Item) -> Result<u64, String> {
    item.size(MAX_BYTES)
}

fn count(least: u64) -> impl Fn(&Item) -> Result<usize, String> {
    move |item| item.number(least..=MAX_INSTANCES).map(|count| count as usize)
}

/// Without a key, the table could be meant to refuse everything or nothing.
fn signing_keys(item: &Item) -> Result<Vec<String>, String> {
    let key = |item: &Item| {
        Signers::key(&item.string()?).map_err(|why| item.fault(why)).and_then(|_| item.string())
    };
    let keys = item.table(&["keys"])?.read("keys", |item| item.list(key))?;
    keys.filter(|keys| !keys.is_empty()).ok_or_else(|| item.fault("needs at least one key in `keys`"))
}

fn origin(item: &Item) -> Result<String, String> {
    let origin = item.string()?.trim().trim_end_matches('/').to_lowercase();
    match origin.split_once("://") {
        Some((_, host)) if !host.is_empty() && !host.contains(['/', '*']) => Ok(origin),
        _ => Err(item.fault(r#"takes origins such as "https://app.example.com", and no patterns"#)),
    }
}

#[cfg(test)]
mod tests {
    use toolcell_catalog::Rate;

    use super::*;

    impl Settings {
        pub(super) fn with_text(self, text: &str) -> Result<Self, String> {
            self.with_text_in(text, Path::new("/etc"))
        }
    }

    #[test]
    fn the_manuals_example_has_the_defaults() {
        let manual = include_str!("../../../docs/server.md");
        let example = manual.split("```toml\n").find(|block| block.starts_with("[ceilings]")).unwrap();
        let mut unlike = Settings { connections: 1, ..Settings::default() };
        (unlike.ceilings.memory, unlike.capacity.calls, unlike.warm.sessions) = (1, 1, 1);
        assert_eq!(unlike.with_text(example.split("```").next().unwrap()).unwrap(), Settings::default());
    }

    #[test]
    fn a_model_inherits_from_the_flags_and_those_from_the_proxy() {
        let text = "[models.'a.1']\nINPUT = 'Calls'\nguard.max_calls = 3\n[proxy]\nupstream = 'host:1/'\nformat = 'glm'\nguard.max_call_bytes = '1KiB'";
        let flags = ProxyFlags { format: Some("hermes".into()), ..ProxyFlags::default() };
        let (name, model) = Settings::default().with_flags(flags).with_text(text).unwrap().models.remove(0);
        assert_eq!((&*name, model.upstream.as_deref()), ("a.1", Some("http://host:1/v1")));
        assert_eq!((model.format.as_deref(), model.input), (Some("hermes"), Input::Calls));
        assert_eq!(
            serde_json::json!(model.guard),
            serde_json::json!({"max_call_bytes": 1024, "max_calls": 3})
        );
    }

    #[test]
    fn a_tenant_inherits_the_quotas_that_it_does_not_set() {
        let text =
            "[tenants.acme]\ncalls = false\nFUEL = '1_000/2H'\n[quotas]\ncalls = '5/s'\nconcurrency = 2";
        let Settings { quota, tenant_quotas, .. } = Settings::default().with_text(text).unwrap();
        assert_eq!(quota.calls, Some(Rate::new(5, Duration::from_secs(1))));
        let (_, acme) = tenant_quotas[0];
        let fuel = Some(Rate::new(1000, Duration::from_secs(7200)));
        assert_eq!((acme.concurrency, acme.calls, acme.fuel), (Some(2), None, fuel));
    }

    #[test]
    fn a_fault_names_its_line_and_its_fix() {
        for (text, expected) in [
            ("[quota]", "line 1: `quota` is an unknown key. Did you mean `quotas`?"),
            ("[quotas]\ncalls = 100", "line 2: `calls` must be an amount and a period"),
            ("quotas.calls = '0/s'", "line 1: `calls` must be an amount and a period"),
            ("[tenants.'a b']", "line 1: `a b` is refused: 'a b' is not a valid tenant id"),
            ("[models.a]", "line 1: `a` needs an `upstream`"),
            ("proxy.upstream = 'ftp://a'", "line 1: `upstream` must be an address such as"),
            ("proxy.mode = 'held'", r#"line 1: `mode` must be one of "hold", "stream""#),
            ("capacity.calls = 0", "line 1: `calls` must be a whole number from 1 to"),
            ("http.origins = ['*']", "line 1: `origins` takes origins such as"),
        ] {
            let error = Settings::default().with_text(text).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
