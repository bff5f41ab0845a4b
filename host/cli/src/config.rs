//! Reads `toolcell.toml`, the settings of a whole server.

mod auth;
mod code;
mod limits;
mod models;
mod options;
mod workspaces;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use toolcell::internal::toml::{self, Located, Parsed, Size, Time};
use toolcell::internal::{Signers, UploadPolicy, read};
use toolcell::{
    Capacity, CodeSettings, Compiler, DeliveryPolicy, HostPattern, Limits, Offer, StreamLimits, WarmLimits,
};
use toolcell_catalog::internal::QuotaChanges;
use toolcell_server::internal::{
    Auth, DEFAULT_CONNECTIONS, DEFAULT_REQUEST_TIMEOUT, DEFAULT_SHUTDOWN_GRACE, Model,
};
use toolcell_store::internal::DEFAULT_APPROVAL_LIFETIME;

use self::auth::AuthTable;
use self::code::CodeTable;
pub use self::limits::QuotaSettings;
use self::limits::{CapacityTable, CeilingsTable, Count, InstancesTable, StreamsTable};
use self::models::ModelTable;
pub use self::models::ProxyFlags;
use self::workspaces::WorkspaceTable;
pub use self::workspaces::{WorkspaceFlags, WorkspaceSettings};

const DAY_SECONDS: u64 = 24 * 3600;

/// The settings from the file of `--config` and from the flags. docs/server.md describes each key.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub ceilings: Limits,
    pub capacity: Capacity,
    pub warm: WarmLimits,
    pub compiler: Compiler,
    pub signing_keys: Option<Vec<String>>,
    pub quotas: QuotaSettings,
    pub auth: Auth,
    pub approval_lifetime: Duration,
    /// Whether an MCP client that can elicit is asked for approval.
    pub elicits: bool,
    pub offer: Offer,
    /// What `--offer` says, which counts for more than the file.
    pub offer_flag: Option<Offer>,
    pub code: CodeSettings,
    pub uploads: Option<UploadPolicy>,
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
            quotas: QuotaSettings::default(),
            auth: Auth::default(),
            approval_lifetime: DEFAULT_APPROVAL_LIFETIME,
            elicits: true,
            offer: Offer::default(),
            offer_flag: None,
            code: CodeSettings::default(),
            uploads: None,
            audit_retention: Duration::from_secs(30 * 24 * 3600),
            database_grace: Duration::from_secs(300),
            request_timeout: DEFAULT_REQUEST_TIMEOUT,
            shutdown_grace: DEFAULT_SHUTDOWN_GRACE,
            connections: DEFAULT_CONNECTIONS,
            origins: Vec::new(),
            streams: StreamLimits::default(),
            delivery: DeliveryPolicy::default(),
            credentials_key: None,
            proxy: Model::default(),
            models: Vec::new(),
            flags: ProxyFlags::default(),
            workspaces: WorkspaceSettings::new(WorkspaceFlags::default()),
        }
    }
}

impl Settings {
    /// Applies the proxy's flags. Call it before reading a file.
    pub fn with_flags(mut self, flags: ProxyFlags) -> Self {
        flags.apply(&mut self.proxy);
        Self { flags, ..self }
    }

    /// Applies a file to these settings. The error names the file, the line and the fix.
    pub fn with_file(self, path: &Path) -> Result<Self, String> {
        let absolute = std::path::absolute(path).unwrap_or_default();
        read::text(path)
            .and_then(|text| self.with_text_in(&text, absolute.parent().unwrap_or(&absolute)))
            .map_err(|why| format!("{}: {why}", path.display()))
    }

    /// Applies a file's text. Relative paths start at `folder`.
    fn with_text_in(mut self, text: &str, folder: &Path) -> Result<Self, String> {
        let file: File = toml::from_str(text)?;
        file.ceilings.apply(&mut self.ceilings);
        file.capacity.apply(&mut self.capacity);
        file.instances.apply(&mut self.warm);
        file.streams.apply(&mut self.streams);
        set(&mut self.compiler.timeout, file.compiler.timeout.map(|it| it.0));
        set(&mut self.compiler.memory, file.compiler.memory.map(|it| it.0));
        set(&mut self.audit_retention, file.audit.retention.map(|it| it.0));
        set(&mut self.database_grace, file.database.grace.map(|it| it.0));
        set(&mut self.request_timeout, file.http.request_timeout.map(|it| it.0));
        set(&mut self.shutdown_grace, file.http.shutdown_grace.map(|it| it.0));
        set(&mut self.connections, file.http.connections.map(|it| it.0 as usize));
        self.origins = file.http.origins.into_iter().map(|Parsed(Origin(origin))| origin).collect();

        if let Some(signatures) = &file.signatures {
            // Without a key, the table could be meant to refuse everything or nothing.
            if signatures.value.keys.is_empty() {
                return Err(signatures.error("needs at least one key in `keys`"));
            }
            self.signing_keys = Some(signatures.value.keys.iter().map(|Parsed(key)| key.0.clone()).collect());
        }

        self.quotas.default = file.quotas;
        for (tenant, table) in &file.tenants {
            self.quotas.tenants.push((parse_id(tenant, table)?, table.value.clone()));
        }
        set(&mut self.auth, file.auth.as_ref().map(auth::settings).transpose()?);
        set(&mut self.approval_lifetime, file.approvals.expires.map(|it| it.0));
        set(&mut self.elicits, file.approvals.elicit);
        set(&mut self.offer, self.offer_flag.or(file.offer));
        file.code.apply(&mut self.code);
        self.uploads = file.uploads;
        let patterns = |hosts: &[Parsed<HostPattern>]| hosts.iter().map(|it| it.0.clone()).collect();
        set(&mut self.delivery.hosts, file.delivery.hosts.as_deref().map(patterns));
        set(&mut self.delivery.min_interval, file.delivery.min_interval.map(|it| it.0));
        set(&mut self.delivery.upload_quota, file.delivery.upload_quota.map(|it| it.0));
        for (tenant, table) in &file.delivery.tenants {
            self.delivery.tenant_hosts.insert(parse_id(tenant, table)?, patterns(&table.value.hosts));
        }
        self.credentials_key = file.delivery.key_file.map(|path| folder.join(path));

        file.proxy.apply(&mut self.proxy);
        self.flags.apply(&mut self.proxy);
        for (name, table) in &file.models {
            self.models.push((name.clone(), models::named(name, table, &self.proxy)?));
        }

        self.workspaces.apply(&file.workspace, &file.workspaces, folder)?;
        Ok(self)
    }
}

/// Replaces a setting if the file has its key.
fn set<T>(setting: &mut T, written: Option<T>) {
    if let Some(value) = written {
        *setting = value;
    }
}

/// Parses the tenant or environment that a table is named after.
fn parse_id<Id: FromStr<Err = toolcell::Error>, T>(name: &str, table: &Located<T>) -> Result<Id, String> {
    name.parse().map_err(|error| table.error(format!("is refused: {error}")))
}

/// The tables of `toolcell.toml`, before defaults and inheritance are applied.
#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    ceilings: CeilingsTable,
    capacity: CapacityTable,
    instances: InstancesTable,
    compiler: CompilerTable,
    signatures: Option<Located<SignaturesTable>>,
    quotas: QuotaChanges,
    tenants: IndexMap<String, Located<QuotaChanges>>,
    auth: Option<Located<AuthTable>>,
    approvals: ApprovalsTable,
    offer: Option<Offer>,
    code: CodeTable,
    uploads: Option<UploadPolicy>,
    audit: AuditTable,
    database: DatabaseTable,
    http: HttpTable,
    streams: StreamsTable,
    delivery: DeliveryTable,
    proxy: ModelTable,
    models: IndexMap<String, Located<ModelTable>>,
    workspace: WorkspaceTable,
    workspaces: IndexMap<String, Located<WorkspaceTable>>,
}

#[derive(Default, Deserialize)]
struct CompilerTable {
    timeout: Option<Time<1800>>,
    memory: Option<Size>,
}

#[derive(Deserialize)]
struct SignaturesTable {
    #[serde(default)]
    keys: Vec<Parsed<SigningKey>>,
}

#[derive(Default, Deserialize)]
struct ApprovalsTable {
    expires: Option<Time<{ 30 * DAY_SECONDS }>>,
    elicit: Option<bool>,
}

#[derive(Default, Deserialize)]
struct AuditTable {
    retention: Option<Time<{ 100 * 366 * DAY_SECONDS }>>,
}

#[derive(Default, Deserialize)]
struct DatabaseTable {
    grace: Option<Time>,
}

#[derive(Default, Deserialize)]
struct HttpTable {
    request_timeout: Option<Time>,
    shutdown_grace: Option<Time>,
    connections: Option<Count>,
    #[serde(default)]
    origins: Vec<Parsed<Origin>>,
}

#[derive(Default, Deserialize)]
struct DeliveryTable {
    hosts: Option<Vec<Parsed<HostPattern>>>,
    min_interval: Option<Time<DAY_SECONDS>>,
    upload_quota: Option<Size<{ 1 << 40 }>>,
    key_file: Option<String>,
    #[serde(default)]
    tenants: IndexMap<String, Located<TenantDeliveryTable>>,
}

#[derive(Deserialize)]
struct TenantDeliveryTable {
    hosts: Vec<Parsed<HostPattern>>,
}

struct SigningKey(String);

impl FromStr for SigningKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Signers::key(text).map(|_| Self(text.to_owned())).map_err(|why| why.to_string())
    }
}

/// The origin of a web page. It is compared as text with what a browser sends, so it is not parsed as a URL.
struct Origin(String);

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let origin = text.trim().trim_end_matches('/').to_lowercase();
        match origin.split_once("://") {
            Some((_, host)) if !host.is_empty() && !host.contains(['/', '*']) => Ok(Self(origin)),
            _ => Err(r#"takes origins such as "https://app.example.com", and no patterns"#),
        }
    }
}

#[cfg(test)]
mod tests {
    use toolcell::{QuotaTable, Rate};
    use toolcell_catalog::internal::{QuotaHolder, QuotaTableExt};
    use toolcell_server::internal::Input;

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
        let mut changed = Settings { connections: 1, ..Settings::default() };
        (changed.ceilings.memory, changed.capacity.calls, changed.warm.sessions) = (1, 1, 1);
        assert_eq!(changed.with_text(example.split("```").next().unwrap()).unwrap(), Settings::default());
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
        let table = QuotaTable::default();
        Settings::default().with_text(text).unwrap().quotas.apply(&table);
        let quota = |tenant: &str| table.quota(&QuotaHolder { tenant: tenant.parse().unwrap(), user: None });
        assert_eq!(quota("globex").calls, Some(Rate::new(5, Duration::from_secs(1))));
        let acme = quota("acme");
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
            ("proxy.upstream = 'http://host:/v1'", "line 1: `upstream` must be an address such as"),
            ("proxy.upstream = 'http:///v1'", "line 1: `upstream` must be an address such as"),
            ("proxy.upstream = 'http://me:key@host/v1'", "line 1: `upstream` must be an address such as"),
            ("capacity.wait = inf", "line 1: `wait` must be a time above 0"),
            ("proxy.mode = 'held'", r#"line 1: `mode` must be one of "hold", "stream""#),
            ("capacity.calls = 0", "line 1: `calls` must be a whole number from 1 to"),
            ("quotas.per_user.calls = 5", "line 1: `calls` must be an amount and a period"),
            ("[auth.issuers.a]\nissuer = 'https://a'\ntenant = 'a'", "line 1: `auth` needs a `url`"),
            ("auth.url = 'http://tools.example.com'", "line 1: `url` must be an address with https"),
            (
                "auth.url = 'https://a'\n[auth.issuers.a]\nissuer = 'http://a'",
                "line 3: `issuer` must be an address with https",
            ),
            (
                "auth.url = 'https://a'\n[auth.issuers.a]\nissuer = 'https://a'",
                "line 2: `a` needs either `tenant` or `tenant_claim`",
            ),
            (
                "offer = ['tools', 'script']",
                "line 1: `offer` takes one or more of tools, search and code, and not 'script'",
            ),
            ("[code]\napprove = ['save']", r#"line 2: `approve` must be"#),
            ("code.approve = 'write'", r#"line 1: `approve` must be one of "writes", "all", "none""#),
            ("http.origins = ['*']", "line 1: `origins` takes origins such as"),
        ] {
            let error = Settings::default().with_text(text).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
