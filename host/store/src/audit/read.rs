//! Reads the audit trail, whole or filtered.

use std::collections::{BTreeSet, HashMap};

use sqlx::Row;
use sqlx::any::AnyRow;
use toolcell_catalog::internal::PluginLevel;
use toolcell_catalog::{Result, ScopeId};

use super::{AuditEntry, ROW_ENTRIES, level_of};
use crate::Store;
use crate::database::{failed, outage};
use crate::sql;

/// How many rows the first statement reads. A quiet scope has few entries in each row, so later statements read more.
const FIRST_READ_ROWS: i64 = 16;
/// The most rows that one statement looks at, so that a long search never holds a connection for long.
const MAX_READ_ROWS: i64 = 256;

/// Which entries to read. An entry must meet every member that is set.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AuditFilter {
    /// The entry's id is below this one.
    pub before: Option<i64>,
    /// `ok`, the kind of an error, or `error` for any.
    pub outcome: Option<String>,
    /// A plugin, `plugin__operation`, `plugin/operation` or an operation. The changes to that name match too.
    pub tool: Option<String>,
    /// The end user who made the call, or whom a change concerns.
    pub user: Option<String>,
    /// The id of the call, or of the outermost call that led to it.
    pub call_id: Option<String>,
    /// The call ended at or after this many milliseconds since 1970.
    pub since_ms: Option<i64>,
    /// The call ended before this many milliseconds since 1970.
    pub until_ms: Option<i64>,
}

impl Store {
    /// A scope's newest entries whose id is below `before`.
    pub async fn audit_trail(
        &self,
        scope: &ScopeId,
        before: Option<i64>,
        limit: u16,
    ) -> Result<Vec<AuditEntry>> {
        self.search_audit_trail(Some(scope), &AuditFilter { before, ..AuditFilter::default() }, limit).await
    }

    /// The newest entries that pass a filter. A scope's trail includes the changes to the plugins that it shares
    /// with other scopes. Without a scope, the trail is that of admins' keys and of the plugins for every tenant.
    pub async fn search_audit_trail(
        &self,
        scope: Option<&ScopeId>,
        filter: &AuditFilter,
        limit: u16,
    ) -> Result<Vec<AuditEntry>> {
        let mut levels = vec![PluginLevel::Everyone];
        if let Some(scope) = scope {
            levels.extend([PluginLevel::Tenant(scope.tenant().clone()), PluginLevel::Scope(scope.clone())]);
        }
        let is_wanted = |entry: &AuditEntry| {
            let is_for_admins =
                entry.tenant.is_empty() && entry.change.as_ref().is_some_and(|it| it.kind != "plugin");
            filter.admits(entry) && !(is_for_admins && scope.is_some())
        };
        let mut trail = Vec::new();
        for level in &levels {
            trail.extend(self.read_level(level, filter, is_wanted, limit.into()).await?);
        }
        trail.sort_by_key(|entry| std::cmp::Reverse(entry.id));
        trail.truncate(limit.into());
        self.name_keys(&mut trail).await?;
        Ok(trail)
    }

    /// Reads one level's matching entries. The SQL skips rows that cannot have a match, and `is_wanted` decides on the
    /// rest.
    async fn read_level(
        &self,
        level: &PluginLevel,
        filter: &AuditFilter,
        is_wanted: impl Fn(&AuditEntry) -> bool,
        limit: usize,
    ) -> Result<Vec<AuditEntry>> {
        const PAGE: &str = "SELECT id, CASE WHEN COALESCE(first_ms, 0) < $6 AND COALESCE(failures, 1) >= $7 \
                              AND entries LIKE $8 THEN entries ELSE '[]' END \
                            FROM audit WHERE tenant = $1 AND env = $2 AND id <= $3 AND time_ms >= $5 \
                            ORDER BY id DESC LIMIT $4";
        let database = self.database().await?;
        let (tenant, env) = level_of(level);
        let mut found = Vec::new();
        let least_failures = i64::from(filter.outcome.as_ref().is_some_and(|outcome| outcome != "ok"));
        let mut newest = (filter.before.unwrap_or(i64::MAX).max(1) - 1) / ROW_ENTRIES;
        let mut page_rows = FIRST_READ_ROWS;
        loop {
            let page = sql::query_as(PAGE).bind(tenant).bind(env).bind(newest).bind(page_rows);
            let page = page.bind(filter.since_ms.unwrap_or(0)).bind(filter.until_ms.unwrap_or(i64::MAX));
            let page = page.bind(least_failures).bind(filter.pattern()).fetch_all(&database.readers);
            let rows: Vec<(i64, String)> = page.await.map_err(failed)?;
            for (row, entries) in &rows {
                found.extend(entries_of(*row, entries)?.into_iter().rev().filter(&is_wanted));
                if found.len() >= limit {
                    return Ok(found);
                }
                newest = row - 1;
            }
            if rows.len() < page_rows as usize {
                return Ok(found);
            }
            page_rows = MAX_READ_ROWS.min(page_rows * 2);
        }
    }

    /// Fills in each entry's `key_name`. A key's name never changes and its row stays, so entries need not store it.
    async fn name_keys(&self, trail: &mut [AuditEntry]) -> Result<()> {
        let ids = BTreeSet::from_iter(trail.iter().filter_map(key_of));
        if ids.is_empty() {
            return Ok(());
        }
        let database = self.database().await?;
        let keys = database.query("SELECT id, terms FROM keys WHERE id IN (SELECT value FROM {texts $1})");
        let keys = keys.bind(serde_json::json!(ids).to_string());
        let keys =
            keys.try_map(|row: AnyRow| Ok((row.try_get::<String, _>(0)?, row.try_get::<String, _>(1)?)));
        let mut names = HashMap::new();
        for (id, terms) in keys.fetch_all(&database.readers).await.map_err(failed)? {
            names.insert(id, crate::keys::stored_name(&terms)?);
        }
        for entry in trail {
            entry.key_name = key_of(entry).and_then(|id| names.get(id)).cloned();
        }
        Ok(())
    }
}

impl AuditFilter {
    fn admits(&self, entry: &AuditEntry) -> bool {
        let has_outcome =
            |wanted: &str| entry.outcome == wanted || (wanted == "error" && entry.outcome != "ok");
        let has_id = |id| [entry.call_id.as_deref(), entry.parent_call_id.as_deref()].contains(&Some(id));
        self.before.is_none_or(|before| entry.id < before)
            && self.since_ms.is_none_or(|since| entry.time_ms >= since)
            && self.until_ms.is_none_or(|until| entry.time_ms < until)
            && self.outcome.as_deref().is_none_or(has_outcome)
            && self.call_id.as_deref().is_none_or(has_id)
            && self.user.as_deref().is_none_or(|user| entry.concerns(user))
            && self.tool.as_deref().is_none_or(|tool| is_about(entry, tool))
    }

    /// A `LIKE` pattern that every row with a match meets, by the id, the user or the tool.
    fn pattern(&self) -> String {
        let text =
            [&self.call_id, &self.user, &self.tool].into_iter().flatten().next().map_or("", String::as_str);
        like_pattern(text)
    }
}

/// A `LIKE` pattern that every row with `text` in an entry meets. It is the longest word, which needs no escaping.
pub(crate) fn like_pattern(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    format!("%{}%", words.max_by_key(|word| word.len()).unwrap_or_default())
}

/// A change has its key in `user`, as has a call that was recorded before calls had users.
fn key_of(entry: &AuditEntry) -> Option<&str> {
    entry.key_id.as_deref().or(entry.user.as_deref())
}

fn is_about(entry: &AuditEntry, tool: &str) -> bool {
    let spelled = |name: &str| name.replace('/', "__");
    let tool = spelled(tool);
    if let Some(change) = &entry.change {
        return change.kind != "key" && change.name == tool;
    }
    // For a tool that was not found, the operation is the whole name that was asked for.
    let name = match &entry.plugin {
        Some(plugin) => format!("{plugin}__{}", entry.operation),
        None => spelled(&entry.operation),
    };
    entry.operation == tool
        || name.strip_prefix(&tool).is_some_and(|rest| rest.is_empty() || rest.starts_with("__"))
}

pub(crate) fn entries_of(row: i64, json: &str) -> Result<Vec<AuditEntry>> {
    let entries: Vec<AuditEntry> = serde_json::from_str(json)
        .map_err(|error| outage("has an audit entry that cannot be read", &error))?;
    Ok(entries.into_iter().zip(row * ROW_ENTRIES..).map(|(entry, id)| AuditEntry { id, ..entry }).collect())
}
