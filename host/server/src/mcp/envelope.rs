//! Finds the id of a message that is too large or too deep to parse. Clients often write the id last.

use rmcp::model::RequestId;
use serde_json::{Map, Value};

use crate::brackets::Brackets;

const MAX_KEPT: usize = 4096;

/// The top level of a JSON text, with every value below it emptied: `{"params":{},"id":7}`.
#[derive(Default)]
pub(crate) struct Envelope {
    kept: Vec<u8>,
    brackets: Brackets,
}

impl Envelope {
    pub fn of(bytes: &[u8]) -> Self {
        let mut envelope = Self::default();
        envelope.feed(bytes);
        envelope
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let before = self.brackets.depth();
            self.brackets.push(byte);
            if before.min(self.brackets.depth()) <= 1 && self.kept.len() < MAX_KEPT {
                self.kept.push(byte);
            }
        }
    }

    /// The id to answer with: `Some(None)` if it is unknown, and `None` for a notification or response, which get no
    /// answer.
    pub fn reply_to(&self) -> Option<Option<RequestId>> {
        let Ok(mut members) = serde_json::from_slice::<Map<String, Value>>(&self.kept) else {
            return Some(None);
        };
        let is_notification = members.contains_key("method") && !members.contains_key("id");
        let is_response = members.contains_key("result") || members.contains_key("error");
        (!is_notification && !is_response).then(|| serde_json::from_value(members.remove("id")?).ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_top_level_id_counts() {
        let seven = Some(Some(RequestId::Number(7)));
        for (text, expected) in [
            (r#"{"method":"m","params":{"id":1,"a":[[{"id":2}]]},"id":7}"#, seven.clone()),
            (r#"{"id":7,"method":"m","params":{"text":"}\"]\\","b":NaN}}"#, seven),
            (r#"{"method":"m","params":{"id":1}}"#, None),
            (r#"{"id":7,"result":{}}"#, None),
            (r#"{"id":7,"method":"m","params":{"#, Some(None)),
            ("hello", Some(None)),
        ] {
            let mut envelope = Envelope::default();
            text.as_bytes().chunks(1).for_each(|byte| envelope.feed(byte));
            assert_eq!(envelope.reply_to(), expected, "{text}");
        }
    }
}
