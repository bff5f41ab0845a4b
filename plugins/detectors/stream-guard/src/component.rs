//! Exports the guard as a component of the `detector` world.

use std::cell::RefCell;

pub use self::bindings::exports::toolcell::plugin::detection::{CallStart, CallText, Event, WholeCall};
use self::bindings::exports::toolcell::plugin::detection::{Failure, Guest, GuestWatcher, Watcher};
use crate::Guard;
use crate::formats::LAST_CHARACTERS;
use crate::pass_through::PassThroughNotifier;

#[allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "detector", additional_derives: [PartialEq] });

    #[cfg(target_family = "wasm")]
    use super::Stream;
    #[cfg(target_family = "wasm")]
    export!(Stream with_types_in self);
}

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn prepare() {}

struct Stream {
    guard: RefCell<Guard>,
    notifier: RefCell<PassThroughNotifier>,
}

impl Stream {
    /// Appends a `pass-through` event if the text that the host may forward by itself has changed.
    fn with_pass_through(&self, mut events: Vec<Event>) -> Vec<Event> {
        events.extend(
            self.notifier.borrow_mut().event_for(self.guard.borrow().pass_through()).map(Event::Other),
        );
        events
    }
}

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
        Ok(Watcher::new(Self { guard: guard.into(), notifier: RefCell::default() }))
    }

    fn feed_text(&self, text: String) -> Result<Vec<Event>, Failure> {
        let mut events = self.guard.borrow_mut().feed_text(&text);
        if self.guard.borrow().holds_a_call() {
            events.push(Event::WaitFor(LAST_CHARACTERS.to_owned()));
        }
        Ok(self.with_pass_through(events))
    }

    fn feed(&self, events: Vec<Event>) -> Result<Vec<Event>, Failure> {
        let events = self.guard.borrow_mut().feed(events);
        Ok(self.with_pass_through(events))
    }

    fn finish(&self) -> Result<Vec<Event>, Failure> {
        Ok(self.guard.borrow_mut().finish())
    }

    fn counters(&self) -> String {
        self.guard.borrow().counters()
    }
}
