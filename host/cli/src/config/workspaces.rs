//! Reads `[workspace]` and `[workspaces]`, and finds a scope's policy in them.

mod nesting;

use std::path::{Path, PathBuf};
use std::str::FromStr;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use toolcell::internal::template;
use toolcell::internal::toml::{Integer, Located, Parsed, Size, Time};
use toolcell::{Approve, BoxError, EnvId, ScopeId, TenantId, Workspace, WorkspaceSource, async_trait};

use super::{parse_id, set};

const TENANT: &str = "{tenant}";

/// The workspace's command-line flags, which override `[workspace]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WorkspaceFlags {
    pub dir: Option<PathBuf>,
    pub tenant: Option<TenantId>,
    pub write: bool,
    pub run: bool,
    pub network: bool,
    pub unconfined: bool,
    pub tools: Option<Vec<String>>,
}

/// The workspace policies of all scopes.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkspaceSettings {
    flags: WorkspaceFlags,
    general: Entry,
    /// The entries of `[workspaces]`. A whole tenant's come before its environments', and the last match wins.
    scoped: Vec<(TenantId, Option<EnvId>, Entry)>,
}

/// A workspace policy, and who gets it. `policy.dir` is empty if unset, and may contain `{tenant}` and `{env}`.
#[derive(Clone, Debug, PartialEq)]
struct Entry {
    policy: Workspace,
    /// The only tenant that gets the folder, unless that is shared or has `{tenant}` in it.
    owner: String,
    shared: bool,
}

impl WorkspaceSettings {
    /// The settings that the flags alone give, before any file is applied.
    pub fn new(flags: WorkspaceFlags) -> Self {
        let mut general = Entry { policy: Workspace::new(""), owner: "default".to_owned(), shared: false };
        general.apply_flags(&flags);
        Self { flags, general, scoped: Vec::new() }
    }

    /// Whether no scope has a workspace.
    pub fn is_empty(&self) -> bool {
        self.entries().all(|entry| entry.policy.dir.as_os_str().is_empty())
    }

    /// Applies `[workspace]` and `[workspaces]`. Relative paths start at `folder`.
    pub(super) fn apply(
        &mut self,
        general: &WorkspaceTable,
        scoped: &IndexMap<String, Located<WorkspaceTable>>,
        folder: &Path,
    ) -> Result<(), String> {
        self.general.apply(general, folder, "default")?;
        self.general.apply_flags(&self.flags);
        let mut tables = Vec::from_iter(scoped);
        tables.sort_by_key(|(name, _)| name.contains('/'));
        for (name, table) in tables {
            let (tenant, env): (TenantId, _) = match name.split_once('/') {
                Some((tenant, env)) => (parse_id(tenant, table)?, Some(parse_id(env, table)?)),
                None => (parse_id(name, table)?, None),
            };
            let mut entry = self.entry(&tenant, None).clone();
            entry.apply(&table.value, folder, tenant.as_str())?;
            if !entry.applies_to(&tenant) {
                return Err(
                    table.error(format!("needs a `dir` of its own, or one with {TENANT} under [workspace]"))
                );
            }
            self.scoped.push((tenant, env, entry));
        }
        Ok(())
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.scoped.iter().map(|(.., entry)| entry).chain([&self.general])
    }

    fn entry(&self, tenant: &TenantId, env: Option<&EnvId>) -> &Entry {
        let matching = self.scoped.iter().rfind(|(entry_tenant, entry_env, _)| {
            entry_tenant == tenant && (entry_env.is_none() || entry_env.as_ref() == env)
        });
        matching.map_or(&self.general, |(.., entry)| entry)
    }
}

#[async_trait]
impl WorkspaceSource for WorkspaceSettings {
    async fn workspace(&self, scope: &ScopeId) -> Result<Option<Workspace>, BoxError> {
        let entry = self.entry(scope.tenant(), Some(scope.env()));
        if !entry.applies_to(scope.tenant()) {
            return Ok(None);
        }
        let mut policy = entry.policy.clone();
        if let Some(dir) = policy.dir.to_str() {
            policy.dir = template::fill(dir, scope).map_err(|why| format!("its folder {why}"))?.into();
        }
        let all = self.clone();
        let scope = scope.clone();
        let is_shared = entry.shared;
        let isolate =
            move || nesting::isolate(&mut policy, &scope, is_shared, all.entries()).map(|()| policy);
        Ok(Some(tokio::task::spawn_blocking(isolate).await??))
    }
}

impl Entry {
    fn is_per_tenant(&self) -> bool {
        self.policy.dir.to_string_lossy().contains(TENANT)
    }

    fn applies_to(&self, tenant: &TenantId) -> bool {
        !self.policy.dir.as_os_str().is_empty()
            && (self.shared || self.is_per_tenant() || self.owner == tenant.as_str())
    }

    fn apply_flags(&mut self, flags: &WorkspaceFlags) {
        let policy = &mut self.policy;
        if let Some(dir) = &flags.dir {
            policy.dir = dir.clone();
            self.shared = false;
            if let Some(tenant) = &flags.tenant {
                self.owner = tenant.to_string();
            }
        }
        policy.write |= flags.write;
        policy.run |= flags.run;
        policy.network |= flags.network;
        policy.unconfined |= flags.unconfined;
        if let Some(tools) = &flags.tools {
            policy.tools.clone_from(tools);
        }
    }

    fn apply(&mut self, table: &WorkspaceTable, folder: &Path, owner: &str) -> Result<(), String> {
        let policy = &mut self.policy;
        let path = |Parsed(WrittenPath(path)): &Parsed<WrittenPath>| folder.join(path);
        if let Some(dir) = &table.dir {
            policy.dir = path(dir);
            self.owner = owner.to_owned();
            self.shared = false;
        }
        set(&mut self.shared, table.shared);
        set(&mut policy.write, table.write);
        set(&mut policy.run, table.run);
        set(&mut policy.network, table.network);
        set(&mut policy.unconfined, table.unconfined);
        set(&mut policy.readable, table.readable.as_ref().map(|paths| paths.iter().map(path).collect()));
        set(&mut policy.private, table.private.as_ref().map(|paths| paths.iter().map(path).collect()));
        set(&mut policy.timeout, table.timeout.map(|it| it.0));
        set(&mut policy.max_timeout, table.max_timeout.map(|it| it.0));
        set(&mut policy.memory, table.memory.map(|it| it.0));
        set(&mut policy.processes, table.processes.map(|it| it.0));
        set(&mut policy.result, table.result.map(|it| it.0));
        // The policy is checked after each list, so that an error names the right key.
        type Field = fn(&mut Workspace) -> &mut Vec<String>;
        let lists: [(_, Field); 4] = [
            (&table.read_only, |it| &mut it.read_only),
            (&table.hidden, |it| &mut it.hidden),
            (&table.env, |it| &mut it.env),
            (&table.tools, |it| &mut it.tools),
        ];
        for (written, field) in lists {
            if let Some(list) = written {
                field(policy).clone_from(&list.value);
                policy.check().map_err(|error| list.error(format!("is refused: {error}")))?;
            }
        }
        if let Some(written) = &table.approve {
            policy.approve = Approve::try_from(&written.value).map_err(|why| written.error(why))?;
            policy.check().map_err(|error| written.error(format!("is refused: {error}")))?;
        }
        Ok(())
    }
}

#[derive(Default, Deserialize)]
pub(super) struct WorkspaceTable {
    dir: Option<Parsed<WrittenPath>>,
    shared: Option<bool>,
    write: Option<bool>,
    run: Option<bool>,
    network: Option<bool>,
    unconfined: Option<bool>,
    read_only: Option<Located<Vec<String>>>,
    hidden: Option<Located<Vec<String>>>,
    readable: Option<Vec<Parsed<WrittenPath>>>,
    private: Option<Vec<Parsed<WrittenPath>>>,
    env: Option<Located<Vec<String>>>,
    timeout: Option<Time>,
    max_timeout: Option<Time>,
    memory: Option<Size<{ 1 << 50 }, { 1 << 20 }>>,
    processes: Option<Integer<4, { 1 << 22 }>>,
    result: Option<Size<{ Workspace::MAX_RESULT }>>,
    tools: Option<Located<Vec<String>>>,
    approve: Option<Located<Value>>,
}

struct WrittenPath(PathBuf);

impl FromStr for WrittenPath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().is_empty() || text.starts_with('~') {
            Err("must be a path, without ~")
        } else {
            Ok(Self(text.into()))
        }
    }
}
