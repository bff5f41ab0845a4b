//! Hides whatever matches the given patterns in content and reasoning, wherever the chunks are cut.

mod filter;

use std::cell::RefCell;
use std::mem::{Discriminant, discriminant};

use serde::Deserialize;
use serde_json::json;

use self::bindings::exports::toolcell::plugin::detection::{Event, Failure, Guest, GuestWatcher, Watcher};
use self::filter::Filter;

#[allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "detector" });

    #[cfg(target_family = "wasm")]
    use super::Stream;
    #[cfg(target_family = "wasm")]
    export!(Stream with_types_in self);
}

#[derive(Deserialize)]
struct Options {
    patterns: Vec<String>,
    replacement: Option<String>,
}

struct Stream(RefCell<Redactor>);

type EventConstructor = fn(String) -> Event;

struct Redactor {
    filter: Filter,
    /// The kind of event whose text the filter may be holding, and that event's constructor.
    kind: Option<(Discriminant<Event>, EventConstructor)>,
}

impl Redactor {
    fn take(&mut self, event: Event, out: &mut Vec<Event>) {
        let kind = discriminant(&event);
        let (text, wrap): (_, EventConstructor) = match event {
            Event::Text(text) => (text, Event::Text),
            Event::Content(text) => (text, Event::Content),
            Event::Reasoning(text) => (text, Event::Reasoning),
            Event::Tokens(_) | Event::Other(_) => return out.push(event),
            _ => {
                self.flush(out);
                return out.push(event);
            }
        };
        if self.kind.is_none_or(|(held, _)| held != kind) {
            self.flush(out);
            self.kind = Some((kind, wrap));
        }
        let released = self.filter.feed(&text);
        if !released.is_empty() {
            out.push(wrap(released));
        }
    }

    fn flush(&mut self, out: &mut Vec<Event>) {
        if let Some((_, wrap)) = self.kind.take() {
            let rest = self.filter.finish();
            if !rest.is_empty() {
                out.push(wrap(rest));
            }
        }
    }
}

impl Guest for Stream {
    type Watcher = Self;

    fn describe() -> String {
        json!({"description": "Hides given patterns in content and reasoning.", "formats": []}).to_string()
    }
}

impl GuestWatcher for Stream {
    fn open(options: String) -> Result<Watcher, Failure> {
        let options = serde_json::from_str::<Options>(&options).map_err(|_| {
            "it needs `patterns`, a list of regular expressions, under [config] in its sidecar".to_owned()
        });
        let filter =
            options.and_then(|it| Filter::new(it.patterns, it.replacement.unwrap_or("[redacted]".into())));
        let filter =
            filter.map_err(|message| Failure { message, fields: Vec::new(), retry_after_ms: None })?;
        Ok(Watcher::new(Self(Redactor { filter, kind: None }.into())))
    }

    fn feed_text(&self, text: String) -> Result<Vec<Event>, Failure> {
        self.feed(vec![Event::Text(text)])
    }

    fn feed(&self, events: Vec<Event>) -> Result<Vec<Event>, Failure> {
        let mut out = Vec::new();
        for event in events {
            self.0.borrow_mut().take(event, &mut out);
        }
        Ok(out)
    }

    fn finish(&self) -> Result<Vec<Event>, Failure> {
        let mut out = Vec::new();
        self.0.borrow_mut().flush(&mut out);
        Ok(out)
    }

    fn counters(&self) -> String {
        json!({"redactions": self.0.borrow().filter.redactions}).to_string()
    }
}
