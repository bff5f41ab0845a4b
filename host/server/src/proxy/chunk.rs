//! A chunk of a chat completion on its way to the client. The fields that all chunks repeat are shared, not copied.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Object, take};

#[derive(Serialize)]
#[serde(tag = "object", rename = "chat.completion.chunk")]
pub(crate) struct Chunk {
    #[serde(flatten, serialize_with = "shared")]
    pub(super) head: Arc<Object>,
    #[serde(rename = "choices", serialize_with = "listed")]
    pub(super) part: Option<Part>,
    #[serde(flatten)]
    pub(super) unknown: Object,
}

/// The entry of a chunk's `choices` for one choice.
#[derive(Serialize)]
pub(super) struct Part {
    index: usize,
    pub delta: Value,
    pub finish_reason: Option<Value>,
    #[serde(flatten)]
    pub rest: Object,
}

impl Chunk {
    pub fn to_event(&self) -> Vec<u8> {
        let mut event = Vec::with_capacity(256);
        event.extend_from_slice(b"data: ");
        serde_json::to_writer(&mut event, self).expect("a chunk is plain data");
        event.extend_from_slice(b"\n\n");
        event
    }
}

impl Part {
    /// `rest` holds the choice's fields other than its delta.
    pub fn new(index: usize, delta: Value, mut rest: Object) -> Self {
        Self { index, delta, finish_reason: take(&mut rest, "finish_reason"), rest }
    }
}

fn shared<S: Serializer>(head: &Arc<Object>, serializer: S) -> Result<S::Ok, S::Error> {
    Object::serialize(head, serializer)
}

fn listed<S: Serializer>(part: &Option<Part>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(part)
}
