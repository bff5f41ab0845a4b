//! The message log. A row changes only from the version that was read, so no transaction is ever held open.

use easy_ext::ext;
use serde_json::{Value, json};
use sqlx::Row;
use sqlx::any::AnyRow;
use toolcell_catalog::internal::text::one_line;
use toolcell_catalog::{Digest, Result, ScopeId};

use crate::Store;
use crate::database::failed;
use crate::internal::LEASE;
use crate::sql;

const SELECT: &str = "SELECT position, version, id, tool, status, created_ms, document FROM messages";

/// A row of the message log.
#[derive(Clone, Default)]
pub struct MessageRow {
    /// The row's number, which rises in the order of creation.
    pub position: i64,
    /// The row's version, which rises with each change.
    pub version: i64,
    /// The message's id.
    pub id: String,
    /// The id of the configured tool that sent the message.
    pub tool: String,
    /// The delivery status, such as `pending` or `sent`.
    pub status: String,
    /// When the message was created, in milliseconds since 1970.
    pub created_ms: i64,
    /// The message as JSON.
    pub document: String,
    /// The provider's id for the message. Only its hash is stored, for lookups, so it is not read back.
    pub external_id: Option<String>,
    /// The caller's idempotency key. Only its hash is stored, for lookups, so it is not read back.
    pub idempotency_key: Option<String>,
    /// The end user whose call sent the message. It is not read back either.
    pub user: Option<String>,
}

/// Which messages to read. A message must meet every member that is set.
#[derive(Default)]
pub struct MessageFilter<'a> {
    /// The message's id.
    pub id: Option<&'a str>,
    /// The id of the configured tool.
    pub tool: Option<&'a str>,
    /// The delivery status.
    pub status: Option<&'a str>,
    /// The provider's id for the message.
    pub external_id: Option<&'a str>,
    /// The idempotency key, which is ignored unless `tool` is set.
    pub idempotency_key: Option<&'a str>,
    /// The end user whose idempotency key that is.
    pub idempotency_user: Option<&'a str>,
    /// The message's position is below this one.
    pub before: Option<i64>,
}

impl Store {
    /// Marks pending messages whose lease has expired as `unknown`. They are rare, so a read comes before the write.
    async fn expire_pending_messages(&self) -> Result<()> {
        const DEAD: &str = "status = 'pending' AND lease_ms < {now}";
        let database = self.database().await?;
        let any =
            database.query(&format!("SELECT position FROM messages WHERE {DEAD} ORDER BY lease_ms LIMIT 1"));
        if any.fetch_optional(&database.readers).await.map_err(failed)?.is_some() {
            let give_up =
                format!("UPDATE messages SET status = 'unknown', version = version + 1 WHERE {DEAD}");
            database.query(&give_up).execute(&database.writers).await.map_err(failed)?;
        }
        Ok(())
    }
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(MessagesExt)]
pub impl Store {
    /// Adds messages, except those whose idempotency key is taken. Returns the ids of the added ones.
    async fn add_messages(&self, scope: &ScopeId, rows: &[MessageRow]) -> Result<Vec<String>> {
        let database = self.database().await?;
        let insert = database.query(
            "INSERT INTO messages (id, tenant, env, tool, status, created_ms, external, idempotency, lease_ms, version, document, end_user) \
             SELECT value ->> 'id', $2, $3, value ->> 'tool', value ->> 'status', CAST(value ->> 'created_ms' AS BIGINT), \
               value ->> 'external', value ->> 'idempotency', {now} + $4, 0, value ->> 'document', value ->> 'user' \
             FROM {each $1} WHERE TRUE ON CONFLICT DO NOTHING RETURNING id",
        );
        let insert = insert.bind(batch(scope, rows)).bind(scope.tenant().as_str()).bind(scope.env().as_str());
        let insert = insert.bind(LEASE.as_millis() as i64).try_map(|row: AnyRow| row.try_get(0));
        insert.fetch_all(&database.writers).await.map_err(failed)
    }

    /// Replaces the messages that are still at their `version`, and returns their ids.
    async fn replace_messages(&self, scope: &ScopeId, rows: &[MessageRow]) -> Result<Vec<String>> {
        let database = self.database().await?;
        let update = database.query(
            "UPDATE messages SET tool = value ->> 'tool', status = value ->> 'status', external = value ->> 'external', \
               document = value ->> 'document', version = version + 1 FROM {each $1} AS given \
             WHERE messages.id = value ->> 'id' AND version = CAST(value ->> 'version' AS BIGINT) RETURNING messages.id",
        );
        let update = update.bind(batch(scope, rows)).try_map(|row: AnyRow| row.try_get(0));
        update.fetch_all(&database.writers).await.map_err(failed)
    }

    /// Renews the lease of a pending message, to show that its sender is alive.
    async fn renew_message(&self, id: &str) -> Result<()> {
        let database = self.database().await?;
        let renew = database.query("UPDATE messages SET lease_ms = {now} + $2 WHERE id = $1");
        renew
            .bind(id)
            .bind(LEASE.as_millis() as i64)
            .execute(&database.writers)
            .await
            .map(drop)
            .map_err(failed)
    }

    /// Deletes a message. Returns false if it does not exist or is pending.
    async fn delete_message(&self, scope: &ScopeId, id: &str) -> Result<bool> {
        let delete = sql::query(
            "DELETE FROM messages WHERE id = $1 AND tenant || '' = $2 AND env = $3 AND status <> 'pending'",
        );
        let delete = delete.bind(one_line(id)).bind(scope.tenant().as_str()).bind(scope.env().as_str());
        Ok(delete.execute(&self.database().await?.writers).await.map_err(failed)?.rows_affected() == 1)
    }

    /// The messages that pass a filter, the newest first.
    async fn messages(
        &self,
        scope: &ScopeId,
        filter: &MessageFilter<'_>,
        limit: u16,
    ) -> Result<Vec<MessageRow>> {
        if self.is_absent() {
            return Ok(Vec::new());
        }
        self.expire_pending_messages().await?;
        // The most selective columns come first. `one_line` removes NULs, which PostgreSQL refuses and no stored value
        // has.
        let wanted = [
            ("id", filter.id.map(one_line)),
            (
                "idempotency",
                filter
                    .tool
                    .zip(filter.idempotency_key)
                    .map(|(tool, key)| idempotency_hash(tool, filter.idempotency_user, key)),
            ),
            ("external", filter.external_id.map(|id| external_hash(scope, id))),
            ("status", filter.status.map(one_line)),
            ("tool", filter.tool.map(one_line)),
            ("tenant", Some(scope.tenant().to_string())),
            ("env", Some(scope.env().to_string())),
        ];
        // If the first condition selects few rows, the other columns become expressions, so that only its index is
        // usable.
        let are_few = wanted[..3].iter().any(|(_, value)| value.is_some());
        let (text, number) = if are_few { (" || ''", " + 0") } else { ("", "") };
        let wanted: Vec<_> =
            wanted.into_iter().filter_map(|(column, value)| Some((column, value?))).collect();
        let conditions = wanted.iter().enumerate().map(|(index, (column, _))| {
            format!("{column}{} = ${} AND ", if index == 0 { "" } else { text }, index + 3)
        });
        let database = self.database().await?;
        let conditions = String::from_iter(conditions);
        let select = format!(
            "{SELECT} WHERE {conditions} position{number} < $1 ORDER BY position{number} DESC LIMIT $2"
        );
        let select = database.query(&select).bind(filter.before.unwrap_or(i64::MAX)).bind(i64::from(limit));
        let select = wanted.into_iter().fold(select, |select, (_, value)| select.bind(value));
        select.try_map(read).fetch_all(&database.readers).await.map_err(failed)
    }

    /// The messages past the position `after` that have one of these provider ids, from any of the scope's tools.
    async fn messages_known_as(
        &self,
        scope: &ScopeId,
        ids: &[&str],
        after: i64,
        limit: u16,
    ) -> Result<Vec<MessageRow>> {
        let database = self.database().await?;
        let hashes = Value::from_iter(ids.iter().map(|id| external_hash(scope, id)));
        let select = format!(
            "{SELECT} WHERE external IN (SELECT value FROM {{texts $1}}) AND position + 0 > $2 ORDER BY position + 0 LIMIT $3"
        );
        let select = database.query(&select).bind(hashes.to_string()).bind(after).bind(i64::from(limit));
        select.try_map(read).fetch_all(&database.readers).await.map_err(failed)
    }

    /// A tool's messages that are still `sent`. `after` is the creation time and position of the last one read.
    async fn unfinished_messages(
        &self,
        tool: &str,
        after: (i64, i64),
        limit: u16,
    ) -> Result<Vec<MessageRow>> {
        let database = self.database().await?;
        let select = format!(
            "{SELECT} WHERE tool = $1 AND status = 'sent' AND (created_ms, position) > ($2, $3) ORDER BY created_ms, position LIMIT $4"
        );
        let select = database.query(&select).bind(tool).bind(after.0).bind(after.1).bind(i64::from(limit));
        select.try_map(read).fetch_all(&database.readers).await.map_err(failed)
    }

    /// Counts the messages of one tool, or of all, by status.
    async fn count_messages(&self, scope: &ScopeId, tool: Option<&str>) -> Result<Vec<(String, i64)>> {
        if self.is_absent() {
            return Ok(Vec::new());
        }
        self.expire_pending_messages().await?;
        let database = self.database().await?;
        let of_tool = tool.map_or("", |_| "AND tool = $3");
        let count = format!(
            "SELECT status, COUNT(*) FROM messages WHERE tenant = $1 AND env = $2 {of_tool} GROUP BY status"
        );
        let mut count = database.query(&count).bind(scope.tenant().as_str()).bind(scope.env().as_str());
        if let Some(tool) = tool {
            count = count.bind(one_line(tool));
        }
        let count = count.try_map(|row: AnyRow| Ok((row.try_get(0)?, row.try_get(1)?)));
        count.fetch_all(&database.readers).await.map_err(failed)
    }
}

fn read(row: AnyRow) -> sqlx::Result<MessageRow> {
    Ok(MessageRow {
        position: row.try_get(0)?,
        version: row.try_get(1)?,
        id: row.try_get(2)?,
        tool: row.try_get(3)?,
        status: row.try_get(4)?,
        created_ms: row.try_get(5)?,
        document: row.try_get(6)?,
        ..MessageRow::default()
    })
}

fn batch(scope: &ScopeId, rows: &[MessageRow]) -> String {
    let written = |row: &MessageRow| {
        json!({
            "id": row.id, "version": row.version, "tool": row.tool, "status": row.status,
            "created_ms": row.created_ms, "document": row.document,
            "external": row.external_id.as_deref().map(|id| external_hash(scope, id)),
            "idempotency": row.idempotency_key.as_deref().map(|key| idempotency_hash(&row.tool, row.user.as_deref(), key)),
            "user": row.user,
        })
    };
    Value::from_iter(rows.iter().map(written)).to_string()
}

/// Hashes a provider's id with its scope. Tenant and environment ids have no slash, so the joined text is unambiguous.
fn external_hash(scope: &ScopeId, id: &str) -> String {
    hash((&format!("{}/{}", scope.tenant(), scope.env()), id))
}

/// A tool's id has neither a colon nor a slash, so no user's key has the hash of another's, or of the scope's.
fn idempotency_hash(tool: &str, user: Option<&str>, key: &str) -> String {
    match user {
        Some(user) => hash((&format!("{tool}:{}", Digest::of(user)), key)),
        None => hash((tool, key)),
    }
}

fn hash((owner, text): (&str, &str)) -> String {
    Digest::of(format!("{owner}/{text}")).to_string()[..32].to_owned()
}
