//! Writes all that is stored of a tenant, or of one of its users, as one JSON object. It has no secret and no credential.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use easy_ext::ext;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use toolcell_catalog::internal::{DigestExt, PluginLevel, PluginStore, split_user_key};
use toolcell_catalog::{Digest, Error, ErrorKind, Result, ScopeId, TenantId};

use super::TenantsExt;
use crate::approvals::ApprovalsExt;
use crate::audit::entries_of;
use crate::database::{Database, failed};
use crate::keys::{KeyExt, KeysExt};
use crate::plugins::PluginsExt;
use crate::uploads::UploadsExt;
use crate::{Store, rfc3339, sql};

/// The rows of one read. A value may have 1 MiB, so this bounds the memory of an export.
const PAGE: u16 = 32;

struct Export<'a> {
    store: &'a Store,
    database: &'a Database,
    tenant: &'a TenantId,
    user: Option<&'a str>,
    pieces: &'a mpsc::Sender<String>,
    /// What goes before the next item of the open list.
    separator: &'static str,
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(ExportExt)]
pub impl Store {
    /// Sends the export's text in pieces. It is read page by page, so it is no snapshot of one moment.
    async fn export(
        &self,
        tenant: &TenantId,
        user: Option<&str>,
        pieces: &mpsc::Sender<String>,
    ) -> Result<()> {
        let mut export =
            Export { store: self, database: self.database().await?, tenant, user, pieces, separator: "" };
        let settings = json!(self.tenant(tenant).await?.filter(|_| user.is_none()));
        export
            .send(format!(
                r#"{{"tenant":{},"user":{},"settings":{settings},"keys":["#,
                json!(tenant.as_str()),
                json!(user)
            ))
            .await?;
        export.keys().await?;
        export.values().await?;
        export.secrets().await?;
        export.approvals().await?;
        export.messages().await?;
        export.audit().await?;
        if user.is_none() {
            export.records().await?;
            export.files().await?;
            export.plugins().await?;
        }
        export.send("]}\n".to_owned()).await
    }
}

impl Export<'_> {
    async fn send(&self, piece: String) -> Result<()> {
        self.pieces
            .send(piece)
            .await
            .map_err(|_| Error::new(ErrorKind::Cancelled, "the export is no longer read"))
    }

    /// Ends the open list, and begins the next.
    async fn list(&mut self, name: &str) -> Result<()> {
        self.separator = "";
        self.send(format!("],\n\"{name}\":[")).await
    }

    /// Adds an item to the open list, unless the export is for another user than its owner.
    async fn item(&mut self, owner: Option<&str>, item: impl Serialize) -> Result<()> {
        if self.user.is_some() && owner != self.user {
            return Ok(());
        }
        let separator = std::mem::replace(&mut self.separator, ",");
        self.send(format!("{separator}\n{}", serde_json::to_string(&item).unwrap_or_default())).await
    }

    /// Reads one page. `$1` is the tenant, `$2` and `$3` are the last row's environment and position, and `$4` is the limit.
    async fn page<T: for<'r> sqlx::FromRow<'r, sqlx::any::AnyRow>>(
        &self,
        sql: &'static str,
        after: &(String, i64),
    ) -> Result<Vec<T>> {
        let select =
            sql::query_as(sql).bind(self.tenant.as_str()).bind(&after.0).bind(after.1).bind(i64::from(PAGE));
        select.fetch_all(&self.database.readers).await.map_err(failed)
    }

    async fn keys(&mut self) -> Result<()> {
        let mut after = String::new();
        while let page = self.store.keys_after(Some(self.tenant), &after, PAGE).await?
            && !page.is_empty()
        {
            for key in page {
                self.item(key.terms.user.as_deref(), key.to_json()).await?;
                after = key.id;
            }
        }
        Ok(())
    }

    async fn values(&mut self) -> Result<()> {
        self.list("values").await?;
        let buckets =
            sql::query_as("SELECT id, env, plugin FROM buckets WHERE tenant = $1 ORDER BY env, plugin");
        let buckets: Vec<(i64, String, String)> =
            buckets.bind(self.tenant.as_str()).fetch_all(&self.database.readers).await.map_err(failed)?;
        for (bucket, env, plugin) in buckets {
            let mut after = Vec::new();
            loop {
                let select = sql::query_as(
                    "SELECT key, value FROM entries WHERE bucket = $1 AND key > $2 ORDER BY key LIMIT $3",
                );
                let select = select.bind(bucket).bind(after.clone()).bind(i64::from(PAGE));
                let page: Vec<(Vec<u8>, Vec<u8>)> =
                    select.fetch_all(&self.database.readers).await.map_err(failed)?;
                let Some((last, _)) = page.last() else { break };
                after.clone_from(last);
                for (stored, value) in page {
                    let stored = String::from_utf8_lossy(&stored);
                    let (user, key) = split_user_key(&stored);
                    let mut item = json!({"env": env, "plugin": plugin, "user": user, "key": key});
                    match String::from_utf8(value) {
                        Ok(text) => item["value"] = text.into(),
                        Err(bytes) => item["base64"] = STANDARD.encode(bytes.as_bytes()).into(),
                    }
                    self.item(user.as_deref(), item).await?;
                }
            }
        }
        Ok(())
    }

    async fn secrets(&mut self) -> Result<()> {
        self.list("secrets").await?;
        let mut after = <[String; 3]>::default();
        loop {
            let select = sql::query_as(
                "SELECT env, end_user, name, about FROM secrets WHERE tenant = $1 AND (env, end_user, name) > ($2, $3, $4) \
                 AND consent IS NULL ORDER BY env, end_user, name LIMIT $5",
            );
            let select =
                after.iter().fold(select.bind(self.tenant.as_str()), |select, part| select.bind(part));
            let page: Vec<(String, String, String, String)> =
                select.bind(i64::from(PAGE)).fetch_all(&self.database.readers).await.map_err(failed)?;
            if page.is_empty() {
                return Ok(());
            }
            for (env, user, name, about) in page {
                let owner = Some(user.as_str()).filter(|user| !user.is_empty());
                self.item(owner, with(&about, json!({"env": env, "user": owner, "name": name}))).await?;
                after = [env, user, name];
            }
        }
    }

    async fn approvals(&mut self) -> Result<()> {
        self.list("approvals").await?;
        let envs = sql::query_scalar::<String>("SELECT DISTINCT env FROM approvals WHERE tenant = $1")
            .bind(self.tenant.as_str());
        for env in envs.fetch_all(&self.database.readers).await.map_err(failed)? {
            let (scope, mut after) = (ScopeId::new(self.tenant, env)?, 0);
            while let Some(approval) = self.store.approvals(&scope, None, after, 1).await?.pop() {
                self.item(approval.user.as_deref(), &approval).await?;
                after = approval.position;
            }
        }
        Ok(())
    }

    async fn messages(&mut self) -> Result<()> {
        const SELECT: &str = "SELECT env, position, id, tool, status, created_ms, end_user, document FROM messages \
                              WHERE tenant = $1 AND (env, position) > ($2, $3) ORDER BY env, position LIMIT $4";
        self.list("messages").await?;
        let mut after = Default::default();
        while let page = self
            .page::<(String, i64, String, String, String, i64, Option<String>, String)>(SELECT, &after)
            .await?
            && !page.is_empty()
        {
            for (env, position, id, tool, status, created_ms, user, document) in page {
                let columns = json!({"env": env, "id": id, "tool_id": tool, "status": status, "user": user, "created_at": rfc3339(created_ms)});
                self.item(user.as_deref(), with(&document, columns)).await?;
                after = (env, position);
            }
        }
        Ok(())
    }

    async fn audit(&mut self) -> Result<()> {
        const SELECT: &str = "SELECT env, id, entries FROM audit WHERE tenant = $1 AND (env, id) > ($2, $3) ORDER BY env, id LIMIT $4";
        self.list("audit").await?;
        let mut after = Default::default();
        while let page = self.page::<(String, i64, String)>(SELECT, &after).await?
            && !page.is_empty()
        {
            for (env, id, entries) in page {
                for entry in entries_of(id, &entries)? {
                    self.item(self.user.filter(|user| entry.concerns(user)), &entry).await?;
                }
                after = (env, id);
            }
        }
        Ok(())
    }

    async fn records(&mut self) -> Result<()> {
        const SELECT: &str = "SELECT env, position, document FROM records \
                              WHERE tenant = $1 AND (env, position) > ($2, $3) ORDER BY env, position LIMIT $4";
        self.list("records").await?;
        let mut after = Default::default();
        while let page = self.page::<(String, i64, String)>(SELECT, &after).await?
            && !page.is_empty()
        {
            for (env, position, document) in page {
                let stored = with(&document, json!({}));
                let shown = json!({"env": env, "id": stored["id"], "kind": stored["kind"], "definition": stored["definition"]});
                self.item(None, shown).await?;
                after = (env, position);
            }
        }
        Ok(())
    }

    /// Reads one file at a time, since each may be large.
    async fn files(&mut self) -> Result<()> {
        const SELECT: &str = "SELECT env, position, source, name FROM uploads \
                              WHERE tenant = $1 AND (env, position) > ($2, $3) ORDER BY env, position LIMIT $4";
        self.list("files").await?;
        let mut after = Default::default();
        while let page = self.page::<(String, i64, String, Vec<u8>)>(SELECT, &after).await?
            && !page.is_empty()
        {
            for (env, position, source, name) in page {
                let (scope, name) = (ScopeId::new(self.tenant, &env)?, String::from_utf8_lossy(&name));
                if let Some((file, content)) = self.store.upload(&scope, &source, &name, 0..u64::MAX).await? {
                    let mut item = json!({
                        "env": env, "data_source_id": source, "name": name, "content_type": file.content_type,
                        "updated_at": rfc3339(file.updated_ms),
                    });
                    item["base64"] = STANDARD.encode(content).into();
                    self.item(None, item).await?;
                }
                after = (env, position);
            }
        }
        Ok(())
    }

    async fn plugins(&mut self) -> Result<()> {
        self.list("plugins").await?;
        let (level, mut after) = (PluginLevel::Tenant(self.tenant.clone()), 0);
        while let Some(found) = self.store.plugins(&level, after, 1).await?.pop() {
            let mut item = json!(found.plugin);
            item["env"] = json!(found.level.env());
            if let Some(digest) = found.plugin.versions.first().and_then(|it| Digest::from_hex(&it.digest)) {
                item["base64"] = STANDARD.encode(self.store.component(digest).await?).into();
            }
            self.item(None, item).await?;
            after = found.revision;
        }
        Ok(())
    }
}

/// Returns the members of `first`, followed by those of a stored JSON object.
fn with(stored: &str, mut first: Value) -> Value {
    if let (Value::Object(all), Ok(Value::Object(stored))) = (&mut first, serde_json::from_str(stored)) {
        all.extend(stored);
    }
    first
}
