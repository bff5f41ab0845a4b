//! Plugins that every node serves. Each component is stored once, under its digest.

use std::time::SystemTime;

use async_trait::async_trait;
use easy_ext::ext;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;
use tokio::sync::watch;
use toolcell_catalog::internal::{
    DatabaseVersion, DigestExt, PluginLevel, PluginRow, PluginStore, StoredComponent,
};
use toolcell_catalog::{Digest, Plugin, Result, ScopeId};

use crate::database::{failed, outage};
use crate::outage::HealthExt;
use crate::sql::{self, Connection, Query};
use crate::{Store, milliseconds};

const VERSIONS_KEPT: usize = 10;
const PAGE: u16 = 1000;

/// The versions and settings that one level stores under a plugin's name.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct StoredPlugin {
    /// The plugin's name.
    pub name: String,
    /// The versions, the newest first. Empty if this level only has settings, for a plugin of a wider level.
    pub versions: Vec<Version>,
    /// The settings, as TOML.
    pub settings: Option<String>,
    /// Whether the tenant uploaded the plugin, and so may change it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_tenants: bool,
}

/// One upload of a stored plugin.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Version {
    /// The component's SHA-256, in hex.
    pub digest: String,
    /// The component's size in bytes.
    pub size: u64,
    /// The text of the component's `.minisig` file.
    pub signature: Option<String>,
    /// When the version was stored, in milliseconds since 1970.
    pub stored_ms: i64,
    /// The id of the key that stored the version.
    pub stored_by: Option<String>,
}

pub struct PluginAtLevel {
    pub level: PluginLevel,
    pub revision: i64,
    pub plugin: StoredPlugin,
}

/// Why a plugin cannot be rolled back.
pub enum RollbackError {
    /// The level has no version of the plugin.
    NotStored,
    /// The current version has this digest, and not the one that was to be dropped.
    OtherIsCurrent(String),
    /// The current version is the only one.
    NoEarlier,
}

impl StoredPlugin {
    /// Makes `upload` the current version. Uploading the current component again only updates its signature.
    pub fn add_version(&mut self, upload: &Plugin, signature: Option<String>, stored_by: Option<String>) {
        let (digest, size) = (upload.digest().to_string(), upload.wasm().len() as u64);
        match self.versions.first_mut() {
            Some(current) if current.digest == digest => {
                current.signature = signature.or(current.signature.take());
                return;
            }
            // The name keeps its first spelling, since the plugin's key-value data is stored under that.
            Some(_) => {}
            None => upload.name().clone_into(&mut self.name),
        }
        let stored_ms = milliseconds(SystemTime::now());
        self.versions.insert(0, Version { digest, size, signature, stored_ms, stored_by });
        self.versions.truncate(VERSIONS_KEPT);
    }

    /// Drops the current version. With its digest as `from`, a request that is repeated drops no second one.
    pub fn roll_back(&mut self, from: Option<&str>) -> Result<(), RollbackError> {
        let current = &self.versions.first().ok_or(RollbackError::NotStored)?.digest;
        if from.is_some_and(|it| !it.trim_start_matches("sha256:").eq_ignore_ascii_case(current)) {
            return Err(RollbackError::OtherIsCurrent(current.clone()));
        }
        if self.versions.len() == 1 {
            return Err(RollbackError::NoEarlier);
        }
        self.versions.remove(0);
        Ok(())
    }

    /// Whether there is neither a version nor settings.
    pub fn is_empty(&self) -> bool {
        self.versions.is_empty() && self.settings.is_none()
    }

    fn count(&self, digest: &str) -> i64 {
        self.versions.iter().filter(|it| it.digest == digest).count() as i64
    }
}

impl Store {
    /// In `filter`, `$1` and `$2` are the tenant and the environment of `level`.
    async fn read_plugins(
        &self,
        filter: &str,
        level: &PluginLevel,
        after: i64,
        limit: u16,
    ) -> Result<Vec<PluginAtLevel>> {
        let sql =
            format!("SELECT * FROM plugins WHERE {filter} AND revision > $3 ORDER BY revision LIMIT $4");
        let database = self.database().await?;
        let rows = database.query(&sql).bind(level.tenant().unwrap_or("")).bind(level.env().unwrap_or(""));
        let rows = rows.bind(after).bind(i64::from(limit)).fetch_all(&database.readers).await;
        let parse = |row: &AnyRow| {
            let text = |column| row.try_get::<String, _>(column).map_err(failed);
            let [tenant, env] =
                [text("tenant")?, text("env")?].map(|id| Some(id).filter(|id| !id.is_empty()));
            Ok(PluginAtLevel {
                level: PluginLevel::new(tenant.as_deref(), env.as_deref())?,
                revision: row.try_get("revision").map_err(failed)?,
                plugin: document(Some(row), &text("name")?)?,
            })
        };
        rows.map_err(failed)?.iter().map(parse).collect()
    }
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(PluginsExt)]
pub impl Store {
    /// The plugin that a level stores under a name. It is empty if there is none.
    async fn plugin(&self, level: &PluginLevel, name: &str) -> Result<StoredPlugin> {
        let read_once = || async {
            read(&mut self.database().await?.readers.acquire().await.map_err(failed)?, level, name).await
        };
        self.with_retries(read_once).await
    }

    /// Whether this level, or a wider one, has a version of the plugin.
    async fn has_code_for(&self, level: &PluginLevel, name: &str) -> Result<bool> {
        for candidate in PluginLevel::visible_to(&level.example()) {
            if !self.plugin(&candidate, name).await?.versions.is_empty() {
                return Ok(true);
            } else if candidate == *level {
                break;
            }
        }
        Ok(false)
    }

    /// The plugins of a level and the levels below it, in the order of their last change.
    async fn plugins(&self, within: &PluginLevel, after: i64, limit: u16) -> Result<Vec<PluginAtLevel>> {
        let filter = "document IS NOT NULL AND $1 IN ('', tenant) AND $2 IN ('', env)";
        self.read_plugins(filter, within, after, limit).await
    }

    /// Changes a plugin under a lock, unless `edit` fails. `upload` is the component of a version that `edit` adds.
    async fn change_plugin<T, E>(
        &self,
        (level, name): (&PluginLevel, &str),
        upload: Option<&Plugin>,
        edit: impl FnOnce(&mut StoredPlugin) -> Result<T, E>,
    ) -> Result<Result<(T, StoredPlugin), E>> {
        let (mut change, revision) = self.with_retries(|| self.begin_change()).await?;
        let old = read(&mut change, level, name).await?;
        let mut new = old.clone();
        let outcome = edit(&mut new);
        if outcome.is_err() || new == old {
            change.roll_back().await?;
            return Ok(outcome.map(|done| (done, old)));
        }
        let put = "INSERT INTO plugins VALUES ($1, $2, $3, $4, $5) \
                   ON CONFLICT (tenant, env, name) DO UPDATE SET revision = $4, document = NULLIF($5, '')";
        let document = if new.is_empty() { String::new() } else { serde_json::json!(new).to_string() };
        keyed_query(put, level, name)
            .bind(revision)
            .bind(document)
            .execute(&mut *change)
            .await
            .map_err(failed)?;
        count_uses(&mut change, &old, &new, upload).await.map_err(failed)?;
        change.commit().await.map(|()| outcome.map(|done| (done, new)))
    }
}

#[async_trait]
impl PluginStore for Store {
    async fn plugin_rows(&self, scope: Option<&ScopeId>, mut after: i64) -> Result<Vec<PluginRow>> {
        let (filter, level) = match scope {
            Some(scope) => ("tenant IN ('', $1) AND env IN ('', $2)", PluginLevel::Scope(scope.clone())),
            None => ("$1 = '' AND $2 = ''", PluginLevel::Everyone),
        };
        let mut all = Vec::new();
        while !self.is_absent() {
            let page = self.unless_down(self.read_plugins(filter, &level, after, PAGE)).await?;
            let is_last = page.len() < PAGE.into();
            for PluginAtLevel {
                level,
                revision,
                plugin: StoredPlugin { name, versions, settings, is_tenants },
            } in page
            {
                let content =
                    versions.into_iter().next().and_then(|Version { digest, size, signature, .. }| {
                        Some(StoredComponent { digest: Digest::from_hex(&digest)?, size, signature })
                    });
                all.push(PluginRow { level, name, content, settings, is_tenants, revision });
                after = revision;
            }
            if is_last {
                break;
            }
        }
        Ok(all)
    }

    async fn component(&self, digest: Digest) -> Result<Vec<u8>> {
        let read = || async {
            let wasm =
                sql::query_scalar("SELECT wasm FROM components WHERE digest = $1").bind(digest.to_string());
            wasm.fetch_one(&self.database().await?.readers).await.map_err(failed)
        };
        self.with_retries(read).await
    }

    fn versions(&self) -> watch::Receiver<DatabaseVersion> {
        self.watch_versions()
    }
}

async fn read(connection: &mut Connection, level: &PluginLevel, name: &str) -> Result<StoredPlugin> {
    let row =
        keyed_query("SELECT document FROM plugins WHERE tenant = $1 AND env = $2 AND name = $3", level, name);
    document(row.fetch_optional(connection).await.map_err(failed)?.as_ref(), name)
}

fn document(row: Option<&AnyRow>, name: &str) -> Result<StoredPlugin> {
    match row.map(|row| row.try_get::<Option<String>, _>("document")).transpose().map_err(failed)?.flatten() {
        None => Ok(StoredPlugin { name: name.to_owned(), ..StoredPlugin::default() }),
        Some(text) => {
            serde_json::from_str(&text).map_err(|it| outage("has a plugin that cannot be read", &it))
        }
    }
}

/// Updates the components' use counts: stores a new component, and deletes those that no version uses any more.
pub(crate) async fn count_uses(
    connection: &mut Connection,
    old: &StoredPlugin,
    new: &StoredPlugin,
    upload: Option<&Plugin>,
) -> sqlx::Result<()> {
    let digests = old.versions.iter().chain(&new.versions).map(|it| it.digest.as_str());
    for digest in std::collections::BTreeSet::from_iter(digests) {
        let more = new.count(digest) - old.count(digest);
        if more == 0 {
            continue;
        }
        let keyed_query = |sql| sql::query(sql).bind(digest);
        let count = keyed_query("UPDATE components SET uses = uses + $2 WHERE digest = $1").bind(more);
        let is_known = count.execute(&mut *connection).await?.rows_affected() == 1;
        let step = match upload.filter(|it| !is_known && it.digest().to_string() == digest) {
            Some(upload) => keyed_query("INSERT INTO components VALUES ($1, 1, $2)").bind(upload.wasm()),
            None => keyed_query("DELETE FROM components WHERE digest = $1 AND uses <= 0"),
        };
        step.execute(&mut *connection).await?;
    }
    Ok(())
}

/// A query whose first three parameters name the plugin.
fn keyed_query(sql: &'static str, level: &PluginLevel, name: &str) -> Query {
    sql::query(sql)
        .bind(level.tenant().unwrap_or(""))
        .bind(level.env().unwrap_or(""))
        .bind(name.to_lowercase())
}
