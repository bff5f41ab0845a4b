//! The scanners that formats are built from.
//!
//! A format is an `async fn` that reads an [`Input`], and tells it of the calls that it finds.

mod call;
mod code;
pub(crate) mod envelope;
mod format;
mod prose;
mod quotation;
pub(crate) mod raw;
mod response;
pub(crate) mod section;
pub(crate) mod tags;

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

pub(crate) use self::call::Skimmed;
pub(crate) use self::format::{Format, THINK};
use self::prose::Prose;
pub(crate) use self::prose::TextKind;
pub(crate) use self::response::Start;
use crate::cursor::Cursor;
use crate::pass_through::{Destination, PassThrough};
use crate::validate::Validator;

/// Reads one response's text, and tells the validator what it finds.
pub(crate) struct Parser {
    input: Rc<Input>,
    /// The future that reads the response, or `None` once that has finished.
    reading: Option<Pin<Box<dyn Future<Output = ()>>>>,
}

/// A cursor over a model's output, with what is known of the response so far.
pub(crate) struct Input {
    cursor: Cursor,
    prose: RefCell<Prose>,
    validator: Rc<RefCell<Validator>>,
    /// Whether prose has interrupted a section of calls, which may go on.
    is_in_section: Cell<bool>,
    /// Whether the reader is in plain prose, where nothing is being decided.
    is_in_prose: Cell<bool>,
    attempt: Cell<call::Attempt>,
    /// Where the last skimmed call broke off. Nothing before it is skimmed again, which keeps the work linear.
    broken_until: Cell<usize>,
    /// The last position at which a raw value met the start of a call, or a call ended with no closing tag.
    last_suspect_position: Cell<usize>,
}

impl Parser {
    pub fn new(format: &'static Format, start: Start, validator: Rc<RefCell<Validator>>) -> Self {
        let input = Rc::new(Input {
            cursor: Cursor::default(),
            prose: RefCell::default(),
            validator,
            is_in_section: Cell::new(false),
            is_in_prose: Cell::new(false),
            attempt: Cell::default(),
            broken_until: Cell::new(0),
            last_suspect_position: Cell::new(0),
        });
        Self { reading: Some(Box::pin(response::read(input.clone(), format, start))), input }
    }

    pub fn feed(&mut self, text: &str) {
        self.input.cursor.push(text);
        self.resume();
    }

    pub fn finish(mut self) {
        self.input.cursor.end();
        self.resume();
    }

    /// Which text would now leave the parser unchanged, and as which kind of event.
    pub fn pass_through(&self) -> Option<PassThrough> {
        let passable = self.input.passable()?;
        let prose = self.input.prose.borrow();
        let validator = self.input.validator.borrow();
        if !self.input.is_in_prose.get() {
            return Some(PassThrough {
                destination: Destination::Arguments(validator.pass_through_call()?),
                passable,
            });
        }
        let destination = match prose.kind {
            TextKind::Content => Destination::Content,
            TextKind::Reasoning => Destination::Reasoning,
            TextKind::Dropped => return None,
        };
        prose.gap.is_empty().then_some(PassThrough { destination, passable })
    }

    /// Whether the parser is within a call that may turn out to be an example or a draft.
    pub fn skims_a_call(&self) -> bool {
        self.input.attempt.get().is_skimming_call()
    }

    fn resume(&mut self) {
        self.reading
            .take_if(|reading| reading.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
    }
}

impl Deref for Input {
    type Target = Cursor;

    fn deref(&self) -> &Cursor {
        &self.cursor
    }
}
