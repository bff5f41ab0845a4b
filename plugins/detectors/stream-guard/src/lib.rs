//! Turns a model's output into content, reasoning and checked tool calls.
//!
//! A [`Guard`] has two stages. `formats` parse text into calls, with the scanners of `scan`. `validate` repairs and
//! checks each call, whether it came from there or from a server's own parser. The crate builds natively too.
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
mod pass_through;
mod python;
mod scan;
mod schema;
#[cfg(test)]
mod tests;
mod validate;

use std::cell::RefCell;
use std::rc::Rc;

pub use self::component::{CallStart, CallText, Event, WholeCall};
use self::cursor::PassableText;
use self::options::Options;
use self::pass_through::{Destination, PassThrough};
use self::scan::{Format, Parser, Start};
use self::validate::Validator;

/// The guard of one model response.
pub struct Guard {
    format: Option<&'static Format>,
    /// The parser, which is created when the first text arrives.
    parser: Option<Parser>,
    start: Start,
    validator: Rc<RefCell<Validator>>,
}

/// The names of the formats.
pub fn formats() -> impl Iterator<Item = &'static str> {
    formats::ALL.iter().map(|format| format.name)
}

impl Guard {
    /// Opens a guard with options in JSON. The error says what is wrong with them.
    pub fn open(options: &str) -> Result<Self, String> {
        let options = Options::parse(options)?;
        let format = options.format.as_deref().map(formats::named).transpose()?;
        let may_be_json = options.response_format["type"].as_str().is_some_and(|it| it.starts_with("json"));
        let start = Start { is_in_reasoning: options.in_reasoning, may_be_json };
        let validator = Validator::new(options, format.map(|it| it.ids).unwrap_or_default())?;
        Ok(Self { format, parser: None, start, validator: Rc::new(validator.into()) })
    }

    /// Takes a chunk of the model's output, and returns the events that can be released.
    pub fn feed_text(&mut self, text: &str) -> Vec<Event> {
        self.parse(text);
        self.validator.borrow_mut().released()
    }

    /// Takes events, and returns the events that can be released.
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
                    self.validator.borrow_mut().was_cut_off = true;
                    continue;
                }
                Event::Call(_) | Event::CallStart(_) | Event::Stop(_) => self.end_text(),
                _ => {}
            }
            self.validator.borrow_mut().take(event);
        }
        self.validator.borrow_mut().released()
    }

    /// Ends the response, and returns the events that were held back.
    pub fn finish(&mut self) -> Vec<Event> {
        self.end_text();
        let mut validator = self.validator.borrow_mut();
        validator.finish();
        validator.released()
    }

    /// The guard's counters, as a JSON object.
    pub fn counters(&self) -> String {
        serde_json::json!(self.validator.borrow().counters).to_string()
    }

    /// Which text would now leave the guard unchanged, and as which kind of event.
    fn pass_through(&self) -> Option<PassThrough> {
        match self.format {
            _ if self.validator.borrow().has_stopped() => None,
            None => Some(PassThrough {
                destination: Destination::Content,
                passable: PassableText::Text { until: 0, not_last: 0 },
            }),
            Some(_) => self.parser.as_ref()?.pass_through(),
        }
    }

    /// Whether nothing can be released before a call has ended.
    fn holds_a_call(&self) -> bool {
        self.validator.borrow().holds_a_call() || self.parser.as_ref().is_some_and(Parser::skims_a_call)
    }

    fn parse(&mut self, text: &str) {
        match self.format {
            _ if text.is_empty() || self.validator.borrow().has_stopped() => {}
            None => self.validator.borrow_mut().content(text),
            Some(format) => {
                let start = || Parser::new(format, std::mem::take(&mut self.start), self.validator.clone());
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
