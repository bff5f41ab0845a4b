//! A row of the message log, and what an event may do to it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolcell::Result;
use toolcell_catalog::internal::text::clip;
use toolcell_store::internal::MessageRow;
use uuid::Uuid;

use crate::conform::plain;
use crate::record::{Record, unreadable};
use crate::time;

/// With the mark of a cut, it fits the 256 characters of the row's shape.
const MAX_EXTERNAL_ID: usize = 255;
pub(crate) const MAX_TEXT: usize = 4 << 10;
const MAX_HISTORY: usize = 100;
const MAX_DETAILS: usize = 50;
/// A row of this size gets no more history or details. A run holds hundreds of rows at once.
const FULL_SIZE: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    #[default]
    Pending,
    Sent,
    Delivered,
    Failed,
    Unknown,
}

impl Status {
    pub const ALL: [Self; 5] = [Self::Pending, Self::Sent, Self::Delivered, Self::Failed, Self::Unknown];

    pub fn as_str(self) -> &'static str {
        ["pending", "sent", "delivered", "failed", "unknown"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|status| status.as_str() == plain(name))
    }

    /// A word that is not known to be final is not.
    fn meant_by(word: &str) -> Self {
        match plain(word).as_str() {
            "delivered" | "delivery" | "read" | "success" => Self::Delivered,
            "failed" | "failure" | "undelivered" | "canceled" | "cancelled" | "bounce" | "bounced"
            | "reject" | "rejected" | "dropped" | "expired" => Self::Failed,
            _ => Self::Sent,
        }
    }

    fn is_final(self) -> bool {
        matches!(self, Self::Delivered | Self::Failed)
    }
}

#[derive(Clone)]
pub(crate) struct Message {
    /// Its `status` and `document` are as they were read.
    pub row: MessageRow,
    pub status: Status,
    pub content: Content,
    /// About that of its document.
    pub size: usize,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Content {
    pub channel: String,
    pub external_id: Option<String>,
    pub idempotency_key: Option<String>,
    /// Of the arguments of the call that sent it, if that had an idempotency key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments_digest: Option<String>,
    pub to: Option<String>,
    pub from: Option<String>,
    pub subject: Option<String>,
    pub body: Option<String>,
    pub note: Option<String>,
    pub error: Option<String>,
    pub provider_status: Option<String>,
    pub delivered_at: Option<String>,
    pub details: Map<String, Value>,
    pub history: Vec<Value>,
    /// A hash of the event behind each entry of the history.
    pub seen: Vec<String>,
    pub updated_ms: i64,
}

/// An event, mapped.
pub(crate) struct Update {
    pub external_id: String,
    /// The other keys.
    pub changes: Map<String, Value>,
    pub entry: Value,
    /// The same whenever this event is mapped in this way.
    pub identity: String,
}

/// A scalar as text of a bounded length. None if it is empty.
pub(crate) fn text_of(value: &Value) -> Option<String> {
    let text = if let Value::String(text) = value { text } else { &value.to_string() };
    (!value.is_null() && !text.is_empty()).then(|| clip(text, MAX_TEXT).into_owned())
}

/// A provider's id in its one spelling. That of an e-mail comes with angle brackets in one place, and without in another.
pub(crate) fn plain_id(id: &str) -> String {
    let id = id.trim();
    clip(id.strip_prefix('<').and_then(|it| it.strip_suffix('>')).unwrap_or(id), MAX_EXTERNAL_ID).into_owned()
}

impl Message {
    pub fn new(tool: &Record, status: Status, content: Content) -> Self {
        let (id, created_ms) = (Uuid::new_v4().to_string(), time::now());
        let row = MessageRow { id, tool: tool.id.clone(), created_ms, ..MessageRow::default() };
        Self {
            row,
            status,
            size: 0,
            content: Content { channel: tool.text("/intent").to_owned(), updated_ms: created_ms, ..content },
        }
    }

    pub fn read(mut row: MessageRow) -> Result<Self> {
        let document = std::mem::take(&mut row.document);
        let content = serde_json::from_str(&document).map_err(|_| unreadable())?;
        Ok(Self {
            status: Status::named(&row.status).ok_or_else(unreadable)?,
            row,
            content,
            size: document.len(),
        })
    }

    pub fn to_row(&self) -> MessageRow {
        MessageRow {
            status: self.status.as_str().to_owned(),
            document: serde_json::to_string(&self.content).expect("it is plain data"),
            external_id: self.content.external_id.clone(),
            idempotency_key: self.content.idempotency_key.clone(),
            ..self.row.clone()
        }
    }

    pub fn to_json(&self) -> Value {
        let Self { row, status, content, .. } = self;
        let mut json = json!({"id": row.id, "slug": row.id, "tool_id": row.tool, "status": status});
        if let Value::Object(members) = json!(content) {
            let shown = members
                .into_iter()
                .filter(|(key, _)| !["arguments_digest", "seen", "updated_ms"].contains(&key.as_str()));
            shown.for_each(|(key, value)| json[key] = value);
        }
        if *status == Status::Unknown && content.error.is_none() {
            json["error"] = "the host stopped before it had the provider's answer".into();
        }
        json["created_at"] = json!(time::shown(row.created_ms));
        json["updated_at"] = json!(time::shown(content.updated_ms));
        json
    }

    /// Whether it changed anything. The first final status stands: a later event only enters the history.
    pub fn take(&mut self, update: &Update, now: i64) -> bool {
        if self.content.seen.contains(&update.identity) {
            return false;
        }
        let is_full = self.content.history.len() >= MAX_HISTORY || self.size >= FULL_SIZE;
        let before = is_full.then(|| (self.status, self.content.clone()));
        let word = update.changes.get("status").and_then(text_of);
        let status = word.as_deref().map_or(self.status, Status::meant_by);
        if !self.status.is_final() || status == self.status {
            self.status = status;
            self.content.provider_status = word.or(self.content.provider_status.take());
            self.take_details(&update.changes);
        }
        match before {
            Some(before) if (self.status, &self.content) == (before.0, &before.1) => return false,
            Some(_) => {}
            None => {
                self.size += update.entry.to_string().len();
                self.content.history.push(update.entry.clone());
                self.content.seen.push(update.identity.clone());
            }
        }
        self.content.updated_ms = now;
        true
    }

    pub fn take_details(&mut self, changes: &Map<String, Value>) {
        let content = &mut self.content;
        if self.status == Status::Delivered {
            // That of an attempt which was tried again.
            content.error = None;
        }
        // A mapping may give that time with every status, where it is only the event's.
        let tells_delivery =
            self.status == Status::Delivered || changes.get("status").and_then(text_of).is_none();
        for (key, value) in changes.iter().filter(|(_, value)| text_of(value).is_some()) {
            match key.as_str() {
                "status" | "external_id" => {}
                "error" | "error_message" => content.error = text_of(value),
                "delivered_at" if !tells_delivery || content.delivered_at.is_some() => {}
                "delivered_at" if let Some(time) = time::normalised(value) => {
                    content.delivered_at = Some(time)
                }
                _ if content.details.len() >= MAX_DETAILS && !content.details.contains_key(key) => {}
                _ if self.size >= FULL_SIZE => {}
                _ => {
                    let old = content.details.insert(key.clone(), value.clone());
                    self.size += (key.len() + value.to_string().len())
                        .saturating_sub(old.map_or(0, |it| it.to_string().len()));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(words: &[&str]) -> Message {
        let mut message = Message {
            row: MessageRow::default(),
            status: Status::Sent,
            content: Content::default(),
            size: 0,
        };
        for word in words {
            let changes = Map::from_iter([("status".to_owned(), json!(word))]);
            message.take(
                &Update { external_id: String::new(), changes, entry: json!({}), identity: word.to_string() },
                0,
            );
        }
        message
    }

    #[test]
    fn the_first_final_status_stands_and_a_replay_is_nothing() {
        for (words, status, word, entries) in [
            (&["queued", "opened"][..], Status::Sent, "opened", 2),
            (&["Delivered", "sent", "failed"], Status::Delivered, "Delivered", 3),
            (&["delivered", "read", "delivered"], Status::Delivered, "read", 2),
            (&["sent", "undelivered", "sent", "pending", "delivered"], Status::Failed, "undelivered", 4),
        ] {
            let Message { status: reached, content, .. } = after(words);
            assert_eq!(
                (reached, content.provider_status.as_deref(), content.history.len()),
                (status, Some(word), entries)
            );
        }
    }

    #[test]
    fn a_row_stops_growing_and_still_takes_its_status() {
        let mut message = after(&[]);
        for (count, word) in ["sent"; 40].into_iter().chain(["delivered"]).enumerate() {
            let (identity, entry) = (count.to_string(), json!("x".repeat(4000)));
            let changes =
                Map::from_iter([("status".to_owned(), json!(word)), (identity.clone(), entry.clone())]);
            message.take(&Update { external_id: String::new(), changes, entry, identity }, 0);
        }
        assert_eq!(message.status, Status::Delivered);
        assert!((FULL_SIZE..FULL_SIZE + 10_000).contains(&message.to_row().document.len()));
    }

    #[test]
    fn a_full_history_does_not_keep_a_final_status_out() {
        let noise: Vec<_> = (0..2 * MAX_HISTORY).map(|count| format!("try {count}")).collect();
        let message = after(&noise.iter().map(String::as_str).chain(["delivered"]).collect::<Vec<_>>());
        assert_eq!((message.status, message.content.history.len()), (Status::Delivered, MAX_HISTORY));
    }
}
