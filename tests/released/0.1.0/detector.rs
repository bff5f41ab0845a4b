//! The world `detector` of 0.1.0. It puts content in capitals, and gives every kind of event.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

use std::cell::Cell;

use self::exports::toolcell::plugin::detection::{
    CallStart, CallText, Event, Failure, Guest, GuestWatcher, Watcher, WholeCall,
};

wit_bindgen::generate!({ path: "../released/0.1.0/wit", world: "detector" });

struct Capitals {
    /// Whether it reads its own format, in front of the guard.
    parses: bool,
    chunks: Cell<u32>,
}

impl Guest for Capitals {
    type Watcher = Self;

    fn describe() -> String {
        r#"{"description": "Of 0.1.0.", "formats": ["capitals"]}"#.to_owned()
    }
}

impl GuestWatcher for Capitals {
    fn open(options: String) -> Result<Watcher, Failure> {
        Ok(Watcher::new(Self { parses: options.contains(r#""capitals""#), chunks: Cell::new(0) }))
    }

    fn feed_text(&self, text: String) -> Result<Vec<Event>, Failure> {
        if text == "refuse" {
            return Err(Failure { message: "told to".to_owned(), fields: Vec::new(), retry_after_ms: None });
        }
        self.chunks.set(self.chunks.get() + 1);
        Ok(vec![Event::Content(text.to_uppercase()), Event::WaitFor("!".to_owned())])
    }

    fn feed(&self, events: Vec<Event>) -> Result<Vec<Event>, Failure> {
        let take = |event| match event {
            Event::Content(text) => Event::Content(text.to_uppercase()),
            other => other,
        };
        Ok(events.into_iter().map(take).collect())
    }

    fn finish(&self) -> Result<Vec<Event>, Failure> {
        if self.parses {
            return Ok(Vec::new());
        }
        let start = |index: u32| CallStart { index, id: Some(format!("id{index}")), name: "any".to_owned() };
        let arguments = |index: u32| CallText { index, text: "{}".to_owned() };
        Ok(vec![
            Event::Tokens(vec![1, 2]),
            Event::Text("text".to_owned()),
            Event::Reasoning("reasoning".to_owned()),
            Event::Call(WholeCall { start: start(0), arguments: "{}".to_owned() }),
            Event::CallStart(start(1)),
            Event::CallArgs(arguments(1)),
            Event::CallEnd(1),
            Event::CallStart(start(2)),
            Event::CallFullArgs(arguments(2)),
            Event::CallEnd(2),
            Event::Hint("hint".to_owned()),
            Event::Other(r#"{"type": "released.note"}"#.to_owned()),
            Event::Stop("call_cap".to_owned()),
        ])
    }

    fn counters(&self) -> String {
        format!(r#"{{"chunks": {}}}"#, self.chunks.get())
    }
}

export!(Capitals);
