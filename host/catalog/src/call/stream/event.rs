//! The events that go into a guard stream and come out of it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A piece of a model's response.
///
/// A guard stream accepts all of these events. It never returns `Text`, `Call`, `CallFullArgs` or `CutOff`, and a
/// `Stop` comes last.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's comment describes its fields")]
pub enum StreamEvent {
    /// Model output that nothing has parsed yet.
    Text(String),
    /// Text for the user.
    Content(String),
    /// The model's thinking.
    Reasoning(String),
    /// A call in one piece, with its arguments as JSON.
    Call { index: u32, id: Option<String>, name: String, arguments: String },
    /// The start of a call. `index` is the call's position in the response. The guard always sets `id`.
    CallStart { index: u32, id: Option<String>, name: String },
    /// A part of a call's arguments.
    CallArgs { index: u32, fragment: String },
    /// All of a call's arguments, in place of any fragments before.
    CallFullArgs { index: u32, arguments: String },
    /// The call is complete. From the guard, this event means that the call has passed: run no call without it.
    CallEnd { index: u32 },
    /// The token ids of what follows.
    Tokens(Vec<u32>),
    /// Advice for the model about a call that was released.
    Hint(String),
    /// The model's output was cut off, as when it ran out of tokens. Feed this event before finishing the stream,
    /// so that the guard releases no call that may be incomplete.
    CutOff,
    /// Why the `Stop` that follows drops a call. With the option `rejection_events`, this event replaces content.
    Rejection(Box<Rejection>),
    /// Generation should be cancelled: `rejected`, `truncated`, `duplicate`, `same_name` or `call_cap`.
    Stop(String),
    /// Any other event, as a JSON object with a `type`. A `type` without a dot is reserved for later releases, and
    /// a detector's own must be `vendor.name`.
    Other(String),
}

/// A call that the guard has dropped. Nothing in it has been checked, so show it only to the model that wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejection {
    /// What is wrong, worded for the model.
    pub message: String,
    /// The call's id, if the call got as far as its name.
    pub id: Option<String>,
    /// The tool's name, if the call got that far.
    pub name: Option<String>,
    /// The arguments so far, if the call got as far as its name. They may be invalid JSON.
    pub arguments: Option<String>,
    /// What the model wrote from the call's opener on, if the guard could not read that as a call.
    pub text: Option<String>,
}

impl StreamEvent {
    /// Returns the event as an object with a `type`, as `toolcell guard --events` prints it.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Text(text) => json!({"type": "text", "text": text}),
            Self::Content(text) => json!({"type": "content", "text": text}),
            Self::Reasoning(text) => json!({"type": "reasoning", "text": text}),
            Self::Call { index, id, name, arguments } => {
                json!({"type": "call", "index": index, "id": id, "name": name, "arguments": arguments})
            }
            Self::CallStart { index, id, name } => {
                json!({"type": "call-start", "index": index, "id": id, "name": name})
            }
            Self::CallArgs { index, fragment } => {
                json!({"type": "call-args", "index": index, "fragment": fragment})
            }
            Self::CallFullArgs { index, arguments } => {
                json!({"type": "call-full-args", "index": index, "arguments": arguments})
            }
            Self::CallEnd { index } => json!({"type": "call-end", "index": index}),
            Self::Tokens(ids) => json!({"type": "tokens", "ids": ids}),
            Self::Hint(text) => json!({"type": "hint", "text": text}),
            Self::CutOff => json!({"type": "cut-off"}),
            Self::Rejection(rejection) => {
                let mut event = json!(rejection);
                event["type"] = "rejection".into();
                event
            }
            Self::Stop(reason) => json!({"type": "stop", "reason": reason}),
            Self::Other(text) => json!({"type": "other", "event": serde_json::from_str::<Value>(text).ok()}),
        }
    }

    pub(super) fn is_stop(&self) -> bool {
        matches!(self, Self::Stop(_))
    }

    /// The bytes that the event counts against a stream's limits. Even an empty event counts as one.
    pub(super) fn size(&self) -> usize {
        let of = |id: &Option<String>| id.as_ref().map_or(0, String::len);
        1 + match self {
            Self::Text(text)
            | Self::Content(text)
            | Self::Reasoning(text)
            | Self::Hint(text)
            | Self::Stop(text)
            | Self::Other(text) => text.len(),
            Self::CallArgs { fragment: text, .. } | Self::CallFullArgs { arguments: text, .. } => text.len(),
            Self::Call { id, name, arguments, .. } => of(id) + name.len() + arguments.len(),
            Self::CallStart { id, name, .. } => of(id) + name.len(),
            Self::Rejection(it) => {
                it.message.len() + [&it.id, &it.name, &it.arguments, &it.text].map(of).iter().sum::<usize>()
            }
            Self::CallEnd { .. } | Self::CutOff => 0,
            Self::Tokens(ids) => size_of_val(ids.as_slice()),
        }
    }
}

/// Converts the last detector's events into the kinds that a [`GuardStream`](super::GuardStream) promises to return.
pub(super) fn deltas(events: Vec<StreamEvent>) -> Vec<StreamEvent> {
    use StreamEvent::{Call, CallArgs, CallEnd, CallFullArgs, CallStart, Content, Other, Stop, Text};
    if !events
        .iter()
        .any(|event| matches!(event, Text(_) | Call { .. } | CallFullArgs { .. } | Other(_) | Stop(_)))
    {
        return events;
    }
    let (mut deltas, mut stop) = (Vec::new(), None);
    for event in events {
        match event {
            Text(text) => deltas.push(Content(text)),
            Call { index, id, name, arguments } => {
                deltas.extend([
                    CallStart { index, id, name },
                    CallArgs { index, fragment: arguments },
                    CallEnd { index },
                ]);
            }
            CallFullArgs { index, arguments } => deltas.push(CallArgs { index, fragment: arguments }),
            Stop(_) => stop = stop.or(Some(event)),
            Other(json) => deltas.extend(typed(json)),
            event => deltas.push(event),
        }
    }
    deltas.extend(stop);
    deltas
}

/// Parses an event that travels as JSON because the `detector` world has no case for it. Returns `None` for an
/// event that is only ever input.
fn typed(json: String) -> Option<StreamEvent> {
    #[derive(Deserialize)]
    struct Head {
        r#type: String,
    }
    let rejection = match serde_json::from_str::<Head>(&json).as_ref().map(|head| &*head.r#type) {
        Ok("cut-off") => return None,
        Ok("rejection") => serde_json::from_str(&json).ok(),
        _ => None,
    };
    Some(rejection.map_or(StreamEvent::Other(json), StreamEvent::Rejection))
}
