//! Writes chunks as the official SDKs need them: a choice opens with its role, choices and calls are numbered
//! without gaps, nothing is said twice, and the usage comes last.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::proxy::model::Model;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use uuid::Uuid;

use super::chunk::{Chunk, Part};
use super::{ChatError, Object, keep_passable};

/// What the route is handed.
pub(crate) enum Piece {
    /// The model's server has taken the request, so an error can no longer be a status.
    Accepted,
    Chunk(Box<Chunk>),
    Done,
    Failed(ChatError),
}

pub(super) struct Outlet {
    sender: mpsc::Sender<Piece>,
    /// What every chunk has. It is taken from the first that comes in.
    head: Arc<Object>,
    /// Keys of incoming chunks that the proxy does not know, until the next goes out.
    unknown: Object,
    opened: usize,
    /// Of the answer that is being read, and of those before it.
    latest_usage: Option<Value>,
    usage: Value,
}

impl Outlet {
    pub fn new(sender: mpsc::Sender<Piece>) -> Self {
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
        let _ = self.sender.send(Piece::Accepted).await;
    }

    /// Takes what an incoming chunk has beside its choices.
    pub fn note(&mut self, chunk: Object, model: &Model) {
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
        keep_passable(&mut self.unknown, model);
    }

    /// Within an answer each usage replaces the last. Those of several answers add up.
    /// `counts_prompt_once` is for agents, which take the prompt's tokens for how full their context is.
    pub fn end_answer(&mut self, counts_prompt_once: bool) {
        let Some(mut usage) = self.latest_usage.take() else { return };
        if let Some(usage) = usage.as_object_mut().filter(|_| counts_prompt_once && !self.usage.is_null()) {
            usage.retain(|key, _| !key.starts_with("prompt_tokens"));
        }
        add(&mut self.usage, usage);
    }

    /// `rest` is what the choice has beside its delta.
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

    /// Sends the last of the choices' ends. A client that did not ask for usage may not expect a chunk without
    /// choices, so then the usage goes with that end.
    pub async fn close(&mut self, index: usize, end: Object, wants_usage: bool) {
        let mut usage = Some(self.usage.take()).filter(|it| !it.is_null()).map(|it| ("usage".to_owned(), it));
        self.unknown.extend(usage.take_if(|_| !wants_usage && index < self.opened));
        self.send(index, json!({}), end).await;
        if let Some(usage) = usage {
            self.unknown.extend([usage]);
            self.write(None).await;
        }
    }

    fn fill_in_head(&mut self) {
        let (head, now) = (Arc::make_mut(&mut self.head), SystemTime::now().duration_since(UNIX_EPOCH));
        head.entry("id").or_insert_with(|| format!("chatcmpl-{}", Uuid::new_v4().simple()).into());
        head.entry("created").or_insert(now.unwrap_or_default().as_secs().into());
        head.entry("model").or_insert("".into());
    }

    async fn write(&mut self, part: Option<Part>) {
        let chunk = Chunk { head: self.head.clone(), part, unknown: std::mem::take(&mut self.unknown) };
        // If the client has gone, the route ends the exchange.
        let _ = self.sender.send(Piece::Chunk(Box::new(chunk))).await;
    }
}

fn add(total: &mut Value, more: Value) {
    match (total, more) {
        (Value::Object(total), Value::Object(more)) => {
            more.into_iter().for_each(|(key, it)| add(total.entry(key).or_insert(Value::Null), it))
        }
        (_, Value::Null) => {}
        (total, more) => {
            *total = total.as_u64().zip(more.as_u64()).map_or(more, |(a, b)| a.saturating_add(b).into())
        }
    }
}
