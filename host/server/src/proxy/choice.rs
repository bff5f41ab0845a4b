//! The state of one of the `n` choices that a client asked for, across all of its turns.

use serde_json::{Value, json};

use super::chunk_writer::ChunkWriter;
use super::request::Request;
use super::turn::Outcome;
use super::visible_content::VisibleContent;
use super::{Object, retry};

#[derive(Default)]
pub(super) struct Choice {
    pub index: usize,
    /// The messages that the proxy has added to the conversation.
    pub later_messages: Vec<Value>,
    /// The number of retries since the last round of tools.
    pub retries: u64,
    pub rounds: u64,
    pub visible_content: VisibleContent,
    pub outcome: Outcome,
    pub has_sent_calls: bool,
}

impl Choice {
    pub async fn send(&mut self, chunk_writer: &mut ChunkWriter, mut delta: Value, rest: Object) {
        if delta.get("tool_calls").is_some() {
            self.flush(chunk_writer).await;
        }
        if let Some(Value::String(text)) = delta.get_mut("content") {
            *text = self.visible_content.pass(std::mem::take(text));
            if text.is_empty() && rest.is_empty() {
                return;
            }
        }
        chunk_writer.send(self.index, delta, rest).await;
    }

    /// Sends the content that is held back.
    pub async fn flush(&mut self, chunk_writer: &mut ChunkWriter) {
        let text = self.visible_content.flush();
        if !text.is_empty() {
            chunk_writer.send(self.index, json!({"content": text}), Object::new()).await;
        }
    }

    /// Describes the tool that the model must call, if any. Only the first round can demand a call, or the model could
    /// never answer.
    pub fn demanded(&self, request: &Request) -> Option<String> {
        request
            .tool_choice
            .as_ref()
            .filter(|_| self.rounds == 0 && !request.tools.is_empty())
            .and_then(retry::demanded)
    }
}
