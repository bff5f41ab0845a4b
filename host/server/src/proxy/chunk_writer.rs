//! Writes chunks as the official SDKs need them: a choice opens with its role, choices and calls are numbered
//! without gaps, nothing is said twice, and the usage comes last.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use tokio::sync::mpsc;
use uuid::Uuid;

use super::chunk::{Chunk, Part};
use super::model::Model;
use super::{ChatError, Object, retain_forwardable};

/// What an exchange sends to the route that answers the client.
pub(crate) enum ExchangeEvent {
    /// The upstream has accepted the request. A stream starts now, so a later error cannot be an HTTP status.
    Accepted,
    Chunk(Box<Chunk>),
    Done,
    Failed(ChatError),
}

pub(super) struct ChunkWriter {
    sender: mpsc::Sender<ExchangeEvent>,
    /// The fields that every chunk repeats, such as `id`. Each is taken from the first incoming chunk that has it.
    head: Arc<Object>,
    /// The unknown fields of incoming chunks, kept until the next chunk goes out.
    unknown: Object,
    /// How many choices have been opened with their role.
    opened: usize,
    /// The usage of the answer that is being read.
    latest_usage: Option<Value>,
    /// The summed usage of the answers that have ended.
    usage: Value,
}

impl ChunkWriter {
    pub fn new(sender: mpsc::Sender<ExchangeEvent>) -> Self {
        Self {
            sender,
            head: Arc::default(),
            unknown: Object::new(),
            opened: 0,
            latest_usage: None,
            usage: Value::Null,
        }
    }

    pub async fn accept(&self) {
        let _ = self.sender.send(ExchangeEvent::Accepted).await;
    }

    /// Records an incoming chunk's fields other than its choices.
    pub fn record_fields(&mut self, chunk: Object, model: &Model) {
        for (key, value) in chunk.into_iter().filter(|(_, value)| !value.is_null()) {
            match key.as_str() {
                "object" => {}
                "usage" => self.latest_usage = Some(value),
                "id" | "created" | "model" | "system_fingerprint" => {
                    // Azure's first chunk has these, but empty.
                    if value != "" && value != 0 && !self.head.keys().any(|known| *known == key) {
                        Arc::make_mut(&mut self.head).insert(key, value);
                    }
                }
                _ => drop(self.unknown.insert(key, value)),
            }
        }
        retain_forwardable(&mut self.unknown, model);
    }

    /// Adds the answer's last reported usage to the total. `counts_prompt_once` is for agents, which read from the
    /// prompt's tokens how full their context is.
    pub fn end_answer(&mut self, counts_prompt_once: bool) {
        let Some(mut usage) = self.latest_usage.take() else { return };
        if counts_prompt_once
            && !self.usage.is_null()
            && let Some(usage) = usage.as_object_mut()
        {
            usage.retain(|key, _| !key.starts_with("prompt_tokens"));
        }
        add(&mut self.usage, usage);
    }

    /// Sends a delta. `rest` holds the choice's other fields.
    pub async fn send(&mut self, index: usize, delta: Value, rest: Object) {
        if self.opened == 0 {
            self.fill_in_head();
        }
        while self.opened <= index {
            self.write(Some(Part::new(self.opened, json!({"role": "assistant"}), Object::new()))).await;
            self.opened += 1;
        }
        self.write(Some(Part::new(index, delta, rest))).await;
    }

    /// Sends the final chunk of the last choice, and the usage. A client that did not ask for usage may not expect a
    /// chunk without choices, so it gets the usage in that final chunk.
    pub async fn close(&mut self, index: usize, end: Object, wants_usage: bool) {
        let mut usage = Some(self.usage.take()).filter(|it| !it.is_null());
        if !wants_usage
            && index < self.opened
            && let Some(usage) = usage.take()
        {
            self.unknown.insert("usage".to_owned(), usage);
        }
        self.send(index, json!({}), end).await;
        if let Some(usage) = usage {
            self.unknown.insert("usage".to_owned(), usage);
            self.write(None).await;
        }
    }

    fn fill_in_head(&mut self) {
        let head = Arc::make_mut(&mut self.head);
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        head.entry("id").or_insert_with(|| format!("chatcmpl-{}", Uuid::new_v4().simple()).into());
        head.entry("created").or_insert(now.unwrap_or_default().as_secs().into());
        head.entry("model").or_insert("".into());
    }

    async fn write(&mut self, part: Option<Part>) {
        let chunk = Chunk { head: self.head.clone(), part, unknown: std::mem::take(&mut self.unknown) };
        // If the client has gone, the route ends the exchange.
        let _ = self.sender.send(ExchangeEvent::Chunk(Box::new(chunk))).await;
    }
}

fn add(total: &mut Value, more: Value) {
    match (total, more) {
        (Value::Object(total), Value::Object(more)) => {
            for (key, value) in more {
                add(total.entry(key).or_insert(Value::Null), value);
            }
        }
        (_, Value::Null) => {}
        (total, more) => {
            *total = match (total.as_u64(), more.as_u64()) {
                (Some(a), Some(b)) => a.saturating_add(b).into(),
                _ => more,
            }
        }
    }
}
