//! Events on their way to the program's thread, and its answers on their way back.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use toolcell::Result;

use crate::Handle;

/// Something for the program to act on.
pub struct Event {
    /// `result` or `error` for an operation's end, `question` for one of the program's functions, or `withdrawal` for a
    /// question whose answer is no longer awaited.
    pub kind: &'static str,
    /// The operation's id.
    pub id: u32,
    /// The number of the question, if the event is about one.
    pub number: u32,
    /// The result, the error or the question.
    pub body: Body,
}

/// What an event carries.
pub enum Body {
    /// JSON text.
    Json(String),
    /// A runtime, scope, catalog or stream.
    Handle(Handle),
}

/// How one of the program's functions ended.
pub enum Answer {
    /// It returned this JSON.
    Returned(String),
    /// It raised a tool error, whose message is meant for its caller.
    Refused(String),
    /// It raised anything else. That text may hold the program's secrets, so it stays in the program's log.
    Crashed,
}

pub(crate) struct Mailbox {
    state: Mutex<State>,
    /// Called when the first event arrives in an empty mailbox.
    notify: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct State {
    events: Vec<Event>,
    questions: HashMap<u32, oneshot::Sender<Answer>>,
    last_number: u32,
}

/// Who started an operation, and so is asked its questions.
pub(crate) struct Caller {
    pub mailbox: Arc<Mailbox>,
    pub operation: u32,
}

impl Event {
    pub(crate) fn end(id: u32, outcome: Result<Body>) -> Self {
        match outcome {
            Ok(body) => Self { kind: "result", id, number: 0, body },
            Err(error) => {
                Self { kind: "error", id, number: 0, body: Body::Json(error.to_json().to_string()) }
            }
        }
    }
}

impl Answer {
    /// Reads an answer as a binding gives it: with JSON, with a tool error's message, or with neither.
    pub fn new(json: Option<String>, refusal: Option<String>) -> Self {
        json.map(Self::Returned).or(refusal.map(Self::Refused)).unwrap_or(Self::Crashed)
    }
}

impl Mailbox {
    pub fn new(notify: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), notify: Box::new(notify) })
    }

    pub fn post(&self, event: Event) {
        let mut state = self.state.lock();
        state.events.push(event);
        if state.events.len() == 1 {
            drop(state);
            (self.notify)();
        }
    }

    pub fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.state.lock().events)
    }

    pub fn is_awaited(&self, number: u32) -> bool {
        self.state.lock().questions.contains_key(&number)
    }

    pub fn answer(&self, number: u32, answer: Answer) {
        let asker = self.state.lock().questions.remove(&number);
        if let Some(asker) = asker {
            let _ = asker.send(answer);
        }
    }
}

impl Caller {
    /// Posts a question, and waits for its answer. Dropping the future withdraws the question.
    pub async fn ask(&self, question: String) -> Answer {
        struct Withdrawal<'a>(&'a Caller, u32);
        impl Drop for Withdrawal<'_> {
            fn drop(&mut self) {
                let Self(caller, number) = *self;
                let unanswered = caller.mailbox.state.lock().questions.remove(&number);
                if unanswered.is_some() {
                    caller.post("withdrawal", number, String::new());
                }
            }
        }

        let (sender, answer) = oneshot::channel();
        let number = {
            let mut state = self.mailbox.state.lock();
            let number = state.last_number.wrapping_add(1);
            state.last_number = number;
            state.questions.insert(number, sender);
            number
        };
        let _withdrawal = Withdrawal(self, number);
        self.post("question", number, question);
        answer.await.unwrap_or(Answer::Crashed)
    }

    fn post(&self, kind: &'static str, number: u32, json: String) {
        self.mailbox.post(Event { kind, id: self.operation, number, body: Body::Json(json) });
    }
}
