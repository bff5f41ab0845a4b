//! The least that implements the `detector` world: it passes everything on.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

use self::exports::toolcell::plugin::detection::{Event, Failure, Guest, GuestWatcher, Watcher};

wit_bindgen::generate!({ path: "../../wit", world: "detector" });

struct PassOn;

impl Guest for PassOn {
    type Watcher = Self;

    fn describe() -> String {
        r#"{"description": "Passes everything on.", "formats": []}"#.to_owned()
    }
}

impl GuestWatcher for PassOn {
    fn open(_: String) -> Result<Watcher, Failure> {
        Ok(Watcher::new(Self))
    }

    fn feed_text(&self, text: String) -> Result<Vec<Event>, Failure> {
        Ok(vec![Event::Content(text)])
    }

    fn feed(&self, events: Vec<Event>) -> Result<Vec<Event>, Failure> {
        Ok(events)
    }

    fn finish(&self) -> Result<Vec<Event>, Failure> {
        Ok(Vec::new())
    }

    fn counters(&self) -> String {
        "{}".to_owned()
    }
}

export!(PassOn);
