//! The `detector` world.

use std::cell::RefCell;

pub use self::bindings::exports::toolcell::plugin::detection::{CallStart, CallText, Event, WholeCall};
use self::bindings::exports::toolcell::plugin::detection::{Failure, Guest, GuestWatcher, Watcher};
use crate::Guard;
use crate::formats::LAST_CHARACTERS;

#[allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]
mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "detector", additional_derives: [PartialEq] });

    #[cfg(target_family = "wasm")]
    use super::Stream;
    #[cfg(target_family = "wasm")]
    export!(Stream with_types_in self);
}

struct Stream(RefCell<Guard>);

impl Guest for Stream {
    type Watcher = Self;

    fn describe() -> String {
        let description = "Turns a model's output into content, reasoning and checked tool calls.";
        serde_json::json!({"description": description, "formats": Vec::from_iter(crate::formats())})
            .to_string()
    }
}

impl GuestWatcher for Stream {
    fn open(options: String) -> Result<Watcher, Failure> {
        let guard = Guard::open(&options).map_err(|message| Failure {
            message,
            fields: Vec::new(),
            retry_after_ms: None,
        })?;
        Ok(Watcher::new(Self(guard.into())))
    }

    fn feed_text(&self, text: String) -> Result<Vec<Event>, Failure> {
        let mut guard = self.0.borrow_mut();
        let mut events = guard.feed_text(&text);
        events
            .extend(guard.vetter.borrow().holds_a_call().then(|| Event::WaitFor(LAST_CHARACTERS.to_owned())));
        Ok(events)
    }

    fn feed(&self, events: Vec<Event>) -> Result<Vec<Event>, Failure> {
        Ok(self.0.borrow_mut().feed(events))
    }

    fn finish(&self) -> Result<Vec<Event>, Failure> {
        Ok(self.0.borrow_mut().finish())
    }

    fn counters(&self) -> String {
        self.0.borrow().counters()
    }
}
