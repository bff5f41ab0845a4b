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
pub(crate) use self::prose::Voice;
pub(crate) use self::response::Start;
use crate::cursor::Cursor;
use crate::passing::{Destination, Passing};
use crate::vet::Vetter;

/// Reads one response's text, and tells the vetter what it finds.
pub(crate) struct Parser {
    input: Rc<Input>,
    /// None once it has ended.
    reading: Option<Pin<Box<dyn Future<Output = ()>>>>,
}

/// A cursor over a model's output, with what is known of the response so far.
pub(crate) struct Input {
    cursor: Cursor,
    prose: RefCell<Prose>,
    vetter: Rc<RefCell<Vetter>>,
    /// Whether prose has interrupted a section of calls, which may go on.
    is_in_section: Cell<bool>,
    /// Whether the reader is in plain prose, where nothing is being decided.
    is_in_prose: Cell<bool>,
    attempt: Cell<call::Attempt>,
    /// Where the last skimmed call broke off. Nothing before it is skimmed again, which keeps the work linear.
    broken_until: Cell<usize>,
    /// The last position at which a raw value met the start of a call, or a call ended with no closing tag.
    last_doubt: Cell<usize>,
}

impl Parser {
    pub fn new(format: &'static Format, start: Start, vetter: Rc<RefCell<Vetter>>) -> Self {
        let (cursor, prose, is_in_section, is_in_prose, attempt, broken_until, last_doubt) =
            Default::default();
        let input = Rc::new(Input {
            cursor,
            prose,
            vetter,
            is_in_section,
            is_in_prose,
            attempt,
            broken_until,
            last_doubt,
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

    /// What the next text would come out as, if it would come out unchanged.
    pub fn passing(&self) -> Option<Passing> {
        let passage = self.input.passage()?;
        let (prose, vetter) = (self.input.prose.borrow(), self.input.vetter.borrow());
        if !self.input.is_in_prose.get() {
            return Some(Passing { destination: Destination::Arguments(vetter.passing_call()?), passage });
        }
        let destination = match prose.voice {
            Voice::Content => Destination::Content,
            Voice::Reasoning => Destination::Reasoning,
            Voice::Dropped => return None,
        };
        prose.gap.is_empty().then_some(Passing { destination, passage })
    }

    /// Whether it is within a call that may turn out to be an example or a draft.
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
