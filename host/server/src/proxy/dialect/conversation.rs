//! Builds the messages of a chat completion in the form that chat templates accept: at most one system message, which
//! comes first, no two user messages in a row, and tool results that are plain text.

use serde_json::{Value, json};

#[derive(Default)]
pub(super) struct Conversation {
    system: Vec<String>,
    messages: Vec<Message>,
}

/// A piece of a user's message or of a tool's result.
pub(super) enum Part {
    Text(String),
    /// An image or a file, as a chat completion has it.
    Media(Value),
}

enum Message {
    User(Vec<Part>),
    Assistant(Answer),
    Result { call_id: String, text: String },
}

#[derive(Default)]
struct Answer {
    reasoning: Vec<String>,
    texts: Vec<String>,
    calls: Vec<Value>,
}

impl Part {
    pub fn image(url: String) -> Self {
        Self::Media(json!({"type": "image_url", "image_url": {"url": url}}))
    }

    pub fn file(name: Option<String>, data_url: String) -> Self {
        let name = name.unwrap_or_else(|| "document.pdf".to_owned());
        Self::Media(json!({"type": "file", "file": {"filename": name, "file_data": data_url}}))
    }
}

impl Conversation {
    /// Adds a system instruction. One in the middle of a conversation keeps its position, as a user message.
    pub fn add_system(&mut self, part: Part) {
        match part {
            Part::Text(text) if self.messages.is_empty() => self.system.push(text),
            part => self.add_user(part),
        }
    }

    pub fn add_user(&mut self, part: Part) {
        match self.messages.last_mut() {
            Some(Message::User(parts)) => parts.push(part),
            _ => self.messages.push(Message::User(vec![part])),
        }
    }

    pub fn add_reasoning(&mut self, text: String) {
        self.answer(|answer| answer.reasoning.push(text));
    }

    pub fn add_assistant(&mut self, text: String) {
        self.answer(|answer| answer.texts.push(text));
    }

    pub fn add_call(&mut self, id: String, name: String, arguments: String) {
        let call = json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
        self.answer(|answer| answer.calls.push(call));
    }

    /// Adds a tool's result. Its images and files go in a user message, which follows all results of the turn.
    pub fn add_result(&mut self, call_id: String, parts: Vec<Part>) {
        let (mut texts, mut media) = (Vec::new(), Vec::new());
        for part in parts {
            match part {
                Part::Text(text) => texts.push(text),
                part @ Part::Media(_) => media.push(part),
            }
        }
        if !media.is_empty() {
            texts.push("(The result is attached to the next message.)".to_owned());
        }
        let is_after_user = matches!(self.messages[..], [.., _, Message::User(_)]);
        let result = Message::Result { call_id, text: texts.join("\n\n") };
        self.messages.insert(self.messages.len() - usize::from(is_after_user), result);
        for part in media {
            self.add_user(part);
        }
    }

    pub fn into_messages(mut self) -> Value {
        self.system.retain(|text| !text.is_empty());
        let system =
            (!self.system.is_empty()).then(|| json!({"role": "system", "content": self.system.join("\n\n")}));
        system.into_iter().chain(self.messages.into_iter().map(Message::into_json)).collect()
    }

    fn answer(&mut self, add: impl FnOnce(&mut Answer)) {
        if !matches!(self.messages.last(), Some(Message::Assistant(_))) {
            self.messages.push(Message::Assistant(Answer::default()));
        }
        if let Some(Message::Assistant(answer)) = self.messages.last_mut() {
            add(answer);
        }
    }
}

impl Message {
    fn into_json(self) -> Value {
        let (role, content, more) = match self {
            Self::User(parts) => ("user", content_of(parts), Vec::new()),
            Self::Result { call_id, text } => ("tool", text.into(), vec![("tool_call_id", call_id.into())]),
            Self::Assistant(Answer { reasoning, texts, calls }) => {
                let reasoning = reasoning.join("\n\n");
                let mut more = Vec::new();
                if !reasoning.is_empty() {
                    more.push(("reasoning_content", reasoning.into()));
                }
                if !calls.is_empty() {
                    more.push(("tool_calls", calls.into()));
                }
                ("assistant", texts.join("\n\n").into(), more)
            }
        };
        [("role", role.into()), ("content", content)].into_iter().chain(more).collect()
    }
}

/// Joins the parts into a string if all are text, since the server of a model without vision may accept nothing else.
fn content_of(parts: Vec<Part>) -> Value {
    let texts = parts.iter().map(|part| if let Part::Text(text) = part { Some(&**text) } else { None });
    if let Some(texts) = texts.collect::<Option<Vec<_>>>() {
        return texts.join("\n\n").into();
    }
    let part_of = |part| match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Media(media) => media,
    };
    parts.into_iter().map(part_of).collect()
}

/// A tool as a chat completion has it.
pub(super) fn function(name: &str, description: Option<String>, parameters: Option<Value>) -> Value {
    let parameters = parameters.unwrap_or_else(|| json!({"type": "object", "properties": {}}));
    let members = [
        ("name", Some(name.into())),
        ("description", description.map(Value::from)),
        ("parameters", Some(parameters)),
    ];
    let function = Value::from_iter(members.into_iter().filter_map(|(key, value)| Some((key, value?))));
    Value::from_iter([("type", "function".into()), ("function", function)])
}
