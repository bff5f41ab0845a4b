//! Reads `[workspace]` and `[workspaces]`, and finds a scope's policy in them.

mod nesting;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use toolcell_catalog::{BoxError, EnvId, ScopeId, TenantId};
use toolcell_workspace::Workspace;

use super::time;
use crate::WorkspaceSource;
use crate::files::table::{Item, Table};
use crate::sidecar::template;

const TENANT: &str = "{tenant}";
const KEYS: [&str; 17] = [
    "dir",
    "shared",
    "write",
    "run",
    "network",
    "unconfined",
    "read_only",
    "hidden",
    "readable",
    "private",
    "env",
    "timeout",
    "max_timeout",
    "memory",
    "processes",
    "result",
    "tools",
];

/// What the command line says of the workspace. It is laid over `[workspace]`.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "each is the flag of its name")]
pub struct WorkspaceFlags {
    pub dir: Option<PathBuf>,
    pub tenant: Option<TenantId>,
    pub write: bool,
    pub run: bool,
    pub network: bool,
    pub unconfined: bool,
    pub tools: Option<Vec<String>>,
}

/// The policies of all scopes.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkspaceSettings {
    flags: WorkspaceFlags,
    general: Entry,
    /// Those of a whole tenant come first.
    particular: Vec<(TenantId, Option<EnvId>, Entry)>,
}

/// Its folder is empty if there is none, and may have `{tenant}` and `{env}` in it.
#[derive(Clone, Debug, PartialEq)]
struct Entry {
    policy: Workspace,
    /// The only tenant that gets the folder, unless that is shared or has `{tenant}` in it.
    owner: String,
    shared: bool,
}

impl WorkspaceSettings {
    /// Comes before any file.
    pub fn new(flags: WorkspaceFlags) -> Self {
        let mut general = Entry { policy: Workspace::new(""), owner: "default".to_owned(), shared: false };
        general.lay_flags_over(&flags);
        Self { flags, general, particular: Vec::new() }
    }

    /// Whether no scope has a workspace.
    pub fn is_empty(&self) -> bool {
        self.entries().all(|entry| entry.policy.dir.as_os_str().is_empty())
    }

    /// Relative paths start at `folder`.
    pub(super) fn read(&mut self, root: &Table, folder: &Path) -> Result<(), String> {
        root.read("workspace", |item| self.general.read(item, folder, "default"))?;
        self.general.lay_flags_over(&self.flags);
        let mut members = root.read("workspaces", Item::members)?.unwrap_or_default();
        members.sort_by_key(|item| item.key().contains('/'));
        for item in members {
            let refused = |error| item.fault(format!("is refused: {error}"));
            let (tenant, env) =
                item.key().split_once('/').map_or((item.key(), None), |(it, env)| (it, Some(env)));
            let (tenant, env): (TenantId, _) =
                (tenant.parse().map_err(refused)?, env.map(str::parse).transpose().map_err(refused)?);
            let mut entry = self.entry(&tenant, None).clone();
            entry.read(&item, folder, tenant.as_str())?;
            if !entry.reaches(&tenant) {
                return Err(
                    item.fault(format!("needs a `dir` of its own, or one with {TENANT} under [workspace]"))
                );
            }
            self.particular.push((tenant, env, entry));
        }
        Ok(())
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.particular.iter().map(|(.., entry)| entry).chain([&self.general])
    }

    fn entry(&self, tenant: &TenantId, env: Option<&EnvId>) -> &Entry {
        let fitting = self
            .particular
            .iter()
            .rfind(|(its, only, _)| its == tenant && (only.is_none() || only.as_ref() == env));
        fitting.map_or(&self.general, |(.., entry)| entry)
    }
}

#[async_trait]
impl WorkspaceSource for WorkspaceSettings {
    async fn workspace(&self, scope: &ScopeId) -> Result<Option<Workspace>, BoxError> {
        let entry = self.entry(scope.tenant(), Some(scope.env()));
        if !entry.reaches(scope.tenant()) {
            return Ok(None);
        }
        let mut policy = entry.policy.clone();
        if let Some(dir) = policy.dir.to_str() {
            policy.dir = template::fill(dir, scope).map_err(|why| format!("its folder {why}"))?.into();
        }
        let (all, scope, is_shared) = (self.clone(), scope.clone(), entry.shared);
        let apart =
            move || nesting::keep_apart(&mut policy, &scope, is_shared, all.entries()).map(|()| policy);
        Ok(Some(tokio::task::spawn_blocking(apart).await??))
    }
}

impl Entry {
    fn is_for_each(&self) -> bool {
        self.policy.dir.to_string_lossy().contains(TENANT)
    }

    fn reaches(&self, tenant: &TenantId) -> bool {
        !self.policy.dir.as_os_str().is_empty()
            && (self.shared || self.is_for_each() || self.owner == tenant.as_str())
    }

    fn lay_flags_over(&mut self, flags: &WorkspaceFlags) {
        let policy = &mut self.policy;
        if let Some(dir) = &flags.dir {
            (policy.dir, self.shared) = (dir.clone(), false);
            flags.tenant.iter().for_each(|tenant| self.owner = tenant.to_string());
        }
        policy.write |= flags.write;
        policy.run |= flags.run;
        policy.network |= flags.network;
        policy.unconfined |= flags.unconfined;
        flags.tools.iter().for_each(|tools| policy.tools.clone_from(tools));
    }

    fn read(&mut self, item: &Item, folder: &Path, owner: &str) -> Result<(), String> {
        let (table, policy) = (item.table(&KEYS)?, &mut self.policy);
        let path = |item: &Item| match item.string()? {
            path if path.trim().is_empty() || path.starts_with('~') => {
                Err(item.fault("must be a path, without ~"))
            }
            path => Ok(folder.join(path)),
        };
        if let Some(dir) = table.read("dir", path)? {
            (policy.dir, self.owner, self.shared) = (dir, owner.to_owned(), false);
        }
        table.set("shared", &mut self.shared, Item::boolean)?;
        table.set("write", &mut policy.write, Item::boolean)?;
        table.set("run", &mut policy.run, Item::boolean)?;
        table.set("network", &mut policy.network, Item::boolean)?;
        table.set("unconfined", &mut policy.unconfined, Item::boolean)?;
        table.set("readable", &mut policy.readable, |item| item.list(path))?;
        table.set("private", &mut policy.private, |item| item.list(path))?;
        table.set("timeout", &mut policy.timeout, time)?;
        table.set("max_timeout", &mut policy.max_timeout, time)?;
        table.set("memory", &mut policy.memory, |item| item.size_from(1 << 20, 1 << 50))?;
        table.set("processes", &mut policy.processes, |item| item.number(4..=1 << 22))?;
        table.set("result", &mut policy.result, |item| item.size(Workspace::MAX_RESULT))?;
        type List = fn(&mut Workspace) -> &mut Vec<String>;
        let lists: [(_, List); 4] = [
            ("read_only", |it| &mut it.read_only),
            ("hidden", |it| &mut it.hidden),
            ("env", |it| &mut it.env),
            ("tools", |it| &mut it.tools),
        ];
        for (key, list) in lists {
            table.read(key, |item| {
                *list(policy) = item.list(Item::string)?;
                policy.check().map_err(|error| item.fault(format!("is refused: {error}")))
            })?;
        }
        Ok(())
    }
}
