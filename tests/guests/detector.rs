//! A detector that passes everything on, unless a word in the text tells it to misbehave.
//!
//! It has a format of its own, `shout`, in which a chunk `!NAME JSON` is a call.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use self::exports::toolcell::plugin::detection::{
    CallStart, Event, Failure, Guest, GuestWatcher, Watcher, WholeCall,
};

wit_bindgen::generate!({ path: "../../wit", world: "detector" });

static STREAMS: AtomicU32 = AtomicU32::new(0);

struct PassOn;

impl Guest for PassOn {
    type Watcher = Self;

    fn describe() -> String {
        r#"{"description": "Passes everything on.", "formats": ["shout"]}"#.to_owned()
    }
}

impl GuestWatcher for PassOn {
    fn open(_: String) -> Result<Watcher, Failure> {
        STREAMS.fetch_add(1, Relaxed);
        Ok(Watcher::new(Self))
    }

    fn feed_text(&self, text: String) -> Result<Vec<Event>, Failure> {
        self.feed(vec![Event::Text(text)])
    }

    fn feed(&self, events: Vec<Event>) -> Result<Vec<Event>, Failure> {
        let take = |event| match event {
            Event::Text(text) | Event::Content(text) => obey(text),
            other => Ok(other),
        };
        events.into_iter().map(take).collect()
    }

    fn finish(&self) -> Result<Vec<Event>, Failure> {
        Ok(Vec::new())
    }

    fn counters(&self) -> String {
        format!(r#"{{"streams": {}}}"#, STREAMS.load(Relaxed))
    }
}

fn obey(text: String) -> Result<Event, Failure> {
    if let Some((name, arguments)) = text.strip_prefix('!').and_then(|call| call.split_once(' ')) {
        let start = CallStart { index: 0, id: None, name: name.to_owned() };
        return Ok(Event::Call(WholeCall { start, arguments: arguments.to_owned() }));
    }
    match text.as_str() {
        "TRAP" => panic!("told to"),
        "SPIN" => loop {
            black_box(());
        },
        "HOARD" => loop {
            black_box(vec![1_u8; 1 << 20]).leak();
        },
        "FLOOD" => Ok(Event::Content("x".repeat(1 << 20))),
        "REFUSE" => Err(Failure { message: "told to".to_owned(), fields: Vec::new(), retry_after_ms: None }),
        _ => Ok(Event::Content(text)),
    }
}

export!(PassOn);
