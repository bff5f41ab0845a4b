//! Turns a model's output into content, reasoning and checked tool calls.
//!
//! A [`Guard`] has two stages. `formats` parse text into calls, with the scanners of `scan`. `vet` repairs and
//! judges each call, whether it came from there or from a server's own parser. The crate builds natively too.
//!
//! ```
//! use stream_guard::{Event, Guard};
//!
//! let mut guard = Guard::open(r#"{"format": "pythonic", "tools": [{"name": "tide"}]}"#).unwrap();
//! assert_eq!(guard.feed_text("Looking. [ti"), [Event::Content("Looking. ".into())]);
//! let released = guard.feed_text("de(days=2)]");
//! assert!(matches!(&released[1], Event::CallArgs(it) if it.text == r#"{"days":2}"#));
//! ```

mod component;
mod cursor;
mod formats;
mod json;
mod options;
mod passing;
mod python;
mod scan;
mod schema;
mod vet;

use std::cell::RefCell;
use std::rc::Rc;

pub use self::component::{CallStart, CallText, Event, WholeCall};
use self::cursor::Passage;
use self::options::Options;
use self::passing::{Destination, Passing};
use self::scan::{Format, Parser, Start};
use self::vet::Vetter;

/// One response.
pub struct Guard {
    format: Option<&'static Format>,
    /// Made when text arrives.
    parser: Option<Parser>,
    start: Start,
    vetter: Rc<RefCell<Vetter>>,
}

/// The names of the formats.
pub fn formats() -> impl Iterator<Item = &'static str> {
    formats::ALL.iter().map(|format| format.name)
}

impl Guard {
    /// Takes the options as JSON. The error says what is wrong with them.
    pub fn open(options: &str) -> Result<Self, String> {
        let options = Options::parse(options)?;
        let format = options.format.as_deref().map(formats::named).transpose()?;
        let may_be_json = options.response_format["type"].as_str().is_some_and(|it| it.starts_with("json"));
        let start = Start { is_in_reasoning: options.in_reasoning, may_be_json };
        let vetter = Vetter::new(options, format.map(|it| it.ids).unwrap_or_default())?;
        Ok(Self { format, parser: None, start, vetter: Rc::new(vetter.into()) })
    }

    /// Takes a chunk of the model's output, and gives what can be released.
    pub fn feed_text(&mut self, text: &str) -> Vec<Event> {
        self.parse(text);
        self.vetter.borrow_mut().released()
    }

    /// Takes events, and gives what can be released.
    pub fn feed(&mut self, events: Vec<Event>) -> Vec<Event> {
        for event in events {
            match &event {
                Event::Text(text) => {
                    self.parse(text);
                    continue;
                }
                // The server has taken the reasoning out of the text.
                Event::Reasoning(text) => self.start.is_in_reasoning &= text.is_empty(),
                Event::Other(event) if is_cut_off(event) => {
                    self.vetter.borrow_mut().was_cut_off = true;
                    continue;
                }
                Event::Call(_) | Event::CallStart(_) | Event::Stop(_) => self.end_text(),
                _ => {}
            }
            self.vetter.borrow_mut().take(event);
        }
        self.vetter.borrow_mut().released()
    }

    /// Ends the response, and gives what was held back.
    pub fn finish(&mut self) -> Vec<Event> {
        self.end_text();
        let mut vetter = self.vetter.borrow_mut();
        vetter.finish();
        vetter.released()
    }

    /// A JSON object of counts.
    pub fn counters(&self) -> String {
        serde_json::json!(self.vetter.borrow().counters).to_string()
    }

    /// What the next text would come out as, if it would come out unchanged.
    fn passing(&self) -> Option<Passing> {
        match self.format {
            _ if self.vetter.borrow().has_stopped() => None,
            None => Some(Passing {
                destination: Destination::Content,
                passage: Passage::Text { until: 0, not_last: 0 },
            }),
            Some(_) => self.parser.as_ref()?.passing(),
        }
    }

    /// Whether nothing can be released before a call has ended.
    fn holds_a_call(&self) -> bool {
        self.vetter.borrow().holds_a_call() || self.parser.as_ref().is_some_and(Parser::skims_a_call)
    }

    fn parse(&mut self, text: &str) {
        match self.format {
            _ if text.is_empty() || self.vetter.borrow().has_stopped() => {}
            None => self.vetter.borrow_mut().content(text),
            Some(format) => {
                let start = || Parser::new(format, std::mem::take(&mut self.start), self.vetter.clone());
                self.parser.get_or_insert_with(start).feed(text);
            }
        }
    }

    fn end_text(&mut self) {
        if let Some(parser) = self.parser.take() {
            parser.finish();
        }
    }
}

fn is_cut_off(event: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(event).is_ok_and(|event| event["type"] == "cut-off")
}
