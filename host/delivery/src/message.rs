//! A row of the message log, and what an event may do to it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolcell::Result;
use toolcell_catalog::internal::text::clip;
use toolcell_store::internal::MessageRow;
use uuid::Uuid;

use crate::conform::normalize_word;
use crate::errors::unreadable;
use crate::record::Record;
use crate::time;

/// The longest external id that is kept. With the mark of a cut, it fits the 256 characters that the schema allows.
const MAX_EXTERNAL_ID: usize = 255;
pub(crate) const MAX_TEXT: usize = 4 << 10;
const MAX_MEDIA: usize = 10;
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
        Self::ALL.into_iter().find(|status| status.as_str() == normalize_word(name))
    }

    /// The status that a provider's word means. Any word that is not known to be final counts as `Sent`.
    fn meant_by(word: &str, channel: &str) -> Self {
        match normalize_word(word).as_str() {
            "completed" if channel == "voice" => Self::Delivered,
            "busy" | "no_answer" if channel == "voice" => Self::Failed,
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
    /// The row as it was read. `to_row` fills in the current `status` and `document`.
    pub row: MessageRow,
    pub status: Status,
    pub content: Content,
    /// The approximate size of the row's document, in bytes.
    pub size: usize,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Content {
    pub channel: String,
    pub external_id: Option<String>,
    pub idempotency_key: Option<String>,
    /// A hash of the arguments of the call that sent the message, if that call had an idempotency key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments_digest: Option<String>,
    pub to: Option<String>,
    pub from: Option<String>,
    pub subject: Option<String>,
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub media_urls: Vec<String>,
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

/// A provider's event, after the updater's templates have mapped it.
pub(crate) struct Update {
    pub external_id: String,
    /// The members of the mapped event.
    pub changes: Map<String, Value>,
    pub entry: Value,
    /// A hash of the event and the templates, by which a replayed event is recognized.
    pub identity: String,
}

/// A value as text of a bounded length, or `None` if it is null or empty.
pub(crate) fn text_of(value: &Value) -> Option<String> {
    let text = if let Value::String(text) = value { text } else { &value.to_string() };
    (!value.is_null() && !text.is_empty()).then(|| clip(text, MAX_TEXT).into_owned())
}

/// The `media_urls` of a call, as far as a row keeps them.
pub(crate) fn media_of(arguments: &Value) -> Vec<String> {
    arguments["media_urls"].as_array().into_iter().flatten().take(MAX_MEDIA).filter_map(text_of).collect()
}

/// Normalizes a provider's message id. An e-mail's id comes with angle brackets in some places and without in others.
pub(crate) fn normalize_id(id: &str) -> String {
    let id = id.trim();
    clip(id.strip_prefix('<').and_then(|it| it.strip_suffix('>')).unwrap_or(id), MAX_EXTERNAL_ID).into_owned()
}

impl Message {
    pub fn new(tool: &Record, status: Status, content: Content) -> Self {
        let id = Uuid::new_v4().to_string();
        let created_ms = time::now();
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
        json["created_at"] = json!(time::to_rfc3339(row.created_ms));
        json["updated_at"] = json!(time::to_rfc3339(content.updated_ms));
        json
    }

    /// Applies an update, and returns whether the message changed. The first final status stands: a later event only
    /// enters the history.
    pub fn apply_update(&mut self, update: &Update, now: i64) -> bool {
        if self.content.seen.contains(&update.identity) {
            return false;
        }
        let is_full = self.content.history.len() >= MAX_HISTORY || self.size >= FULL_SIZE;
        let before = is_full.then(|| (self.status, self.content.clone()));
        let word = update.changes.get("status").and_then(text_of);
        let status =
            word.as_deref().map_or(self.status, |word| Status::meant_by(word, &self.content.channel));
        if !self.status.is_final() || status == self.status {
            self.status = status;
            self.content.provider_status = word.or(self.content.provider_status.take());
            self.apply_details(&update.changes);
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

    pub fn apply_details(&mut self, changes: &Map<String, Value>) {
        let content = &mut self.content;
        if self.status == Status::Delivered {
            // Any error was from an earlier attempt, which the provider has since retried.
            content.error = None;
        }
        // A mapping may set `delivered_at` with every status, though for other statuses it is only the event's time.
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
            message.apply_update(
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
            message.apply_update(&Update { external_id: String::new(), changes, entry, identity }, 0);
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
