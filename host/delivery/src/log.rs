//! Reads the message log, and lets an operator add to it and correct it.

use serde_json::{Map, Value};
use toolcell::{Result, ScopeId};
use toolcell_store::Store;
use toolcell_store::internal::{MessageFilter, MessagesExt};

use crate::errors::{ATTEMPTS, FieldErrors, contended, not_found};
use crate::message::{Content, Message, Status, normalize_id};
use crate::{Kind, Page, Query, Removal, Scoped, idempotency, shapes, time};

pub(crate) const MESSAGE_FILTERS: &[&str] = &["status", "tool_id", "external_id"];
const STILL_SENDING: &str = "this message is being sent. Wait until it is no longer `pending`.";

impl Scoped {
    /// Lists messages, the newest first. The query may filter on `status`, `tool_id` and `external_id`.
    pub async fn messages(&self, query: &Query) -> Result<Page> {
        let (before, limit) = query.bounds(MESSAGE_FILTERS)?;
        let mut errors = FieldErrors::default();
        let status = query
            .get("status")
            .map(|it| Status::named(it).ok_or("it must be pending, sent, delivered, failed or unknown"));
        let status = errors.note("/status", status.transpose()).flatten().map(Status::as_str);
        errors.into_result("query")?;
        let tool = query.get("tool_id").map(str::to_ascii_lowercase);
        let external_id = query.get("external_id").map(normalize_id);
        let filter = MessageFilter {
            before,
            status,
            tool: tool.as_deref(),
            external_id: external_id.as_deref(),
            ..MessageFilter::default()
        };
        let rows = self.store().messages(self.scope.id(), &filter, limit + 1).await?;
        let items = rows.into_iter().map(|row| Ok((row.position, Message::read(row)?.to_json())));
        Ok(Page::of(items.collect::<Result<_>>()?, limit))
    }

    /// Counts the messages in each status, of one tool or of all. `sent` does not include the delivered ones.
    pub async fn message_counts(&self, tool_id: Option<&str>) -> Result<Value> {
        let mut counts: Map<_, _> =
            Status::ALL.into_iter().map(|it| (it.as_str().to_owned(), 0.into())).collect();
        let found = self
            .store()
            .count_messages(self.scope.id(), tool_id.map(str::to_ascii_lowercase).as_deref())
            .await?;
        counts.extend(found.into_iter().map(|(status, count)| (status, count.into())));
        Ok(counts.into())
    }

    /// Returns the message with this id.
    pub async fn message(&self, id: &str) -> Result<Value> {
        self.stored_message(id).await.map(|message| message.to_json())
    }

    /// Enters a message that went out some other way, so that updaters follow it. It sends nothing.
    pub async fn create_message(&self, given: Value) -> Result<Value> {
        let mut errors = FieldErrors::default();
        let snapshot = self.snapshot().await?;
        let (tool_id, status, content) = read(given, &mut errors);
        let tool = snapshot.get(Kind::ConfiguredTool, &tool_id).ok().filter(|tool| tool.is_sender());
        errors.note("/tool_id", tool.ok_or("this scope has no `sms`, `email` or `voice` tool with this id"));
        errors.into_result("message")?;
        let message = Message::new(snapshot.get(Kind::ConfiguredTool, &tool_id)?, status, content);
        if !self.store().add_messages(self.scope.id(), &[message.to_row()]).await?.is_empty() {
            self.audit_message("create", &message).await;
            return Ok(message.to_json());
        }
        let idempotency_key = message.content.idempotency_key.as_deref();
        let filter =
            MessageFilter { tool: Some(&message.row.tool), idempotency_key, ..MessageFilter::default() };
        let first = find(self.store(), self.scope.id(), &filter).await?.ok_or_else(contended)?;
        idempotency::check_entry(&first.content, &message.content).map(|()| first.to_json())
    }

    /// Corrects a row, such as one that is `unknown`. Its tool, its idempotency key and its history stay.
    pub async fn replace_message(&self, id: &str, given: Value) -> Result<Value> {
        for _ in 0..ATTEMPTS {
            let Message { row, status: was, content: old, size } = self.stored_message(id).await?;
            let mut errors = FieldErrors::default();
            let (tool_id, status, content) = read(given.clone(), &mut errors);
            if was == Status::Pending {
                errors.add("/status", STILL_SENDING);
            }
            if !tool_id.eq_ignore_ascii_case(&row.tool) {
                errors.add("/tool_id", "a message's tool cannot be changed");
            }
            if content.idempotency_key.is_some() && content.idempotency_key != old.idempotency_key {
                errors.add("/idempotency_key", "it cannot be changed");
            }
            errors.into_result("message")?;
            let Content { channel, idempotency_key, arguments_digest, history, seen, .. } = old;
            let content = Content {
                channel,
                idempotency_key,
                arguments_digest,
                history,
                seen,
                updated_ms: time::now(),
                ..content
            };
            let message = Message { row, status, content, size };
            if !self.store().replace_messages(self.scope.id(), &[message.to_row()]).await?.is_empty() {
                self.audit_message("update", &message).await;
                return Ok(message.to_json());
            }
        }
        Err(contended())
    }

    /// Deletes a message that is not being sent. Its idempotency key can then be used again.
    pub async fn delete_message(&self, id: &str) -> Result<Removal> {
        let message = self.stored_message(id).await?;
        if message.status == Status::Pending {
            return Ok(Removal::Refused { message: STILL_SENDING.to_owned(), referrers: Vec::new() });
        }
        if !self.store().delete_message(self.scope.id(), &message.row.id).await? {
            return Err(not_found("message", id));
        }
        self.audit_message("delete", &message).await;
        Ok(Removal::Done)
    }

    /// Adds an audit entry that names the message by its id, since its recipient does not belong in the audit trail.
    async fn audit_message(&self, action: &str, message: &Message) {
        let id = &message.row.id;
        self.audit(vec![toolcell_store::Change::new(action, "message", id, Some(id))]).await;
    }

    async fn stored_message(&self, id: &str) -> Result<Message> {
        let filter = MessageFilter { id: Some(&id.to_ascii_lowercase()), ..MessageFilter::default() };
        find(self.store(), self.scope.id(), &filter).await?.ok_or_else(|| not_found("message", id))
    }
}

pub(crate) async fn find(
    store: &Store,
    scope: &ScopeId,
    filter: &MessageFilter<'_>,
) -> Result<Option<Message>> {
    store.messages(scope, filter, 1).await?.pop().map(Message::read).transpose()
}

/// Reads a message that an operator entered, as its tool's id, its status and its content.
fn read(given: Value, errors: &mut FieldErrors) -> (String, Status, Content) {
    let mut given = shapes::read("Message", given, errors);
    if let Some(time) = given.get_mut("delivered_at") {
        *time = errors
            .note(
                "/delivered_at",
                time::normalised(time).ok_or("it must be a time such as 2026-01-31T12:00:00Z"),
            )
            .into();
    }
    if let Some(Value::String(id)) = given.get_mut("external_id") {
        *id = normalize_id(id);
    }
    let status = given["status"].as_str().and_then(Status::named).filter(|status| *status != Status::Pending);
    let status = errors.note("/status", status.ok_or("only a call to a tool makes a message `pending`"));
    let tool_id = given["tool_id"].as_str().unwrap_or_default().to_owned();
    (tool_id, status.unwrap_or_default(), serde_json::from_value(given).unwrap_or_default())
}
