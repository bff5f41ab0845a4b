//! The message log. A row changes only from the version that was read, so no transaction is ever held open.
#![expect(missing_docs, reason = "each is named as its column is")]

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

#[derive(Clone, Default)]
pub struct MessageRow {
    /// Rises in the order of creation.
    pub position: i64,
    pub version: i64,
    pub id: String,
    pub tool: String,
    pub status: String,
    pub created_ms: i64,
    pub document: String,
    /// To be found by. These two are hashed when they are written, and so not read back.
    pub external_id: Option<String>,
    pub idempotency_key: Option<String>,
}

#[derive(Default)]
pub struct MessageFilter<'a> {
    pub id: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub status: Option<&'a str>,
    pub external_id: Option<&'a str>,
    /// Goes with `tool`.
    pub idempotency_key: Option<&'a str>,
    pub before: Option<i64>,
}

impl Store {
    /// It looks before it writes, since there are hardly ever any.
    async fn give_up_on_dead_senders(&self) -> Result<()> {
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
    /// Gives the ids of those that were added: all but the ones whose idempotency key is taken.
    async fn add_messages(&self, scope: &ScopeId, rows: &[MessageRow]) -> Result<Vec<String>> {
        let database = self.database().await?;
        let insert = database.query(
            "INSERT INTO messages (id, tenant, env, tool, status, created_ms, external, idempotency, lease_ms, version, document) \
             SELECT value ->> 'id', $2, $3, value ->> 'tool', value ->> 'status', CAST(value ->> 'created_ms' AS BIGINT), \
               value ->> 'external', value ->> 'idempotency', {now} + $4, 0, value ->> 'document' \
             FROM {each $1} WHERE TRUE ON CONFLICT DO NOTHING RETURNING id",
        );
        let insert = insert.bind(batch(scope, rows)).bind(scope.tenant().as_str()).bind(scope.env().as_str());
        let insert = insert.bind(LEASE.as_millis() as i64).try_map(|row: AnyRow| row.try_get(0));
        insert.fetch_all(&database.writers).await.map_err(failed)
    }

    /// Gives the ids of those that were replaced: all that are still at their `version`.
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

    /// Says that a pending message's sender lives.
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

    /// False if there is none, or it is pending.
    async fn delete_message(&self, scope: &ScopeId, id: &str) -> Result<bool> {
        let delete = sql::query(
            "DELETE FROM messages WHERE id = $1 AND tenant || '' = $2 AND env = $3 AND status <> 'pending'",
        );
        let delete = delete.bind(one_line(id)).bind(scope.tenant().as_str()).bind(scope.env().as_str());
        Ok(delete.execute(&self.database().await?.writers).await.map_err(failed)?.rows_affected() == 1)
    }

    /// The newest first.
    async fn messages(
        &self,
        scope: &ScopeId,
        filter: &MessageFilter<'_>,
        limit: u16,
    ) -> Result<Vec<MessageRow>> {
        if self.is_absent() {
            return Ok(Vec::new());
        }
        self.give_up_on_dead_senders().await?;
        // The most telling first. PostgreSQL refuses a NUL, which no stored value has.
        let wanted = [
            ("id", filter.id.map(one_line)),
            ("idempotency", filter.tool.zip(filter.idempotency_key).map(hash)),
            ("external", filter.external_id.map(|id| external(scope, id))),
            ("status", filter.status.map(one_line)),
            ("tool", filter.tool.map(one_line)),
            ("tenant", Some(scope.tenant().to_string())),
            ("env", Some(scope.env().to_string())),
        ];
        // Where a few rows are meant, no other index than theirs may be usable.
        let are_few = wanted[..3].iter().any(|(_, value)| value.is_some());
        let (text, number) = if are_few { (" || ''", " + 0") } else { ("", "") };
        let wanted: Vec<_> =
            wanted.into_iter().filter_map(|(column, value)| Some((column, value?))).collect();
        let conditions = wanted.iter().enumerate().map(|(index, (column, _))| {
            format!("{column}{} = ${} AND ", if index == 0 { "" } else { text }, index + 3)
        });
        let (database, conditions) = (self.database().await?, String::from_iter(conditions));
        let select = format!(
            "{SELECT} WHERE {conditions} position{number} < $1 ORDER BY position{number} DESC LIMIT $2"
        );
        let select = database.query(&select).bind(filter.before.unwrap_or(i64::MAX)).bind(i64::from(limit));
        let select = wanted.into_iter().fold(select, |select, (_, value)| select.bind(value));
        select.try_map(read).fetch_all(&database.readers).await.map_err(failed)
    }

    /// The next rows that have one of these ids of a provider's, from any of the scope's tools.
    async fn messages_known_as(
        &self,
        scope: &ScopeId,
        ids: &[&str],
        after: i64,
        limit: u16,
    ) -> Result<Vec<MessageRow>> {
        let (database, hashes) =
            (self.database().await?, Value::from_iter(ids.iter().map(|id| external(scope, id))));
        let select = format!(
            "{SELECT} WHERE external IN (SELECT value FROM {{texts $1}}) AND position + 0 > $2 ORDER BY position + 0 LIMIT $3"
        );
        let select = database.query(&select).bind(hashes.to_string()).bind(after).bind(i64::from(limit));
        select.try_map(read).fetch_all(&database.readers).await.map_err(failed)
    }

    /// A tool's next rows that are still `sent`, after a time of creation and a position.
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

    /// By status, of one tool or of all.
    async fn count_messages(&self, scope: &ScopeId, tool: Option<&str>) -> Result<Vec<(String, i64)>> {
        if self.is_absent() {
            return Ok(Vec::new());
        }
        self.give_up_on_dead_senders().await?;
        let (database, of_tool) = (self.database().await?, tool.map_or("", |_| "AND tool = $3"));
        let count = format!(
            "SELECT status, COUNT(*) FROM messages WHERE tenant = $1 AND env = $2 {of_tool} GROUP BY status"
        );
        let count = database.query(&count).bind(scope.tenant().as_str()).bind(scope.env().as_str());
        let count = tool.into_iter().fold(count, |count, tool| count.bind(one_line(tool)));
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
            "external": row.external_id.as_deref().map(|id| external(scope, id)),
            "idempotency": row.idempotency_key.as_deref().map(|key| hash((&row.tool, key))),
        })
    };
    Value::from_iter(rows.iter().map(written)).to_string()
}

/// No id of a scope has a slash.
fn external(scope: &ScopeId, id: &str) -> String {
    hash((&format!("{}/{}", scope.tenant(), scope.env()), id))
}

fn hash((owner, text): (&str, &str)) -> String {
    Digest::of(format!("{owner}/{text}")).to_string()[..32].to_owned()
}
