//! The scanners that formats are built from.
//!
//! A format is an `async fn` that reads an [`Input`] from left to right, and waits whenever the text runs out.
//! So the compiler writes its state machine, and no format can tell where a chunk ended.

mod call;
pub(crate) mod envelope;
mod markers;
mod prose;
pub(crate) mod raw;
mod response;
pub(crate) mod section;

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use self::prose::Prose;
pub(crate) use self::prose::Voice;
use crate::formats::Format;
use crate::vet::Vetter;

/// Reads one response's text, and tells the vetter what it finds.
pub(crate) struct Parser {
    input: Rc<Input>,
    /// None once it has ended.
    reading: Option<Pin<Box<dyn Future<Output = ()>>>>,
}

pub(crate) struct Input {
    buffer: RefCell<Buffer>,
    prose: RefCell<Prose>,
    vetter: Rc<RefCell<Vetter>>,
    /// Whether prose has interrupted a section of calls, which may go on.
    is_in_section: Cell<bool>,
}

#[derive(Default)]
struct Buffer {
    text: String,
    at: usize,
    /// Where a call may have begun, until a format is sure of it.
    opener: Option<usize>,
    /// How many reads may yet go back. While there is one, no text is forgotten.
    attempts: usize,
    has_ended: bool,
    /// Whether a read has failed, since the last that did not, only because the output had ended.
    is_starved: bool,
}

impl Parser {
    pub fn new(format: &'static Format, in_reasoning: bool, vetter: Rc<RefCell<Vetter>>) -> Self {
        let (buffer, prose, is_in_section) = Default::default();
        let input = Rc::new(Input { buffer, prose, vetter, is_in_section });
        Self { reading: Some(Box::pin(response::read(input.clone(), format, in_reasoning))), input }
    }

    pub fn feed(&mut self, text: &str) {
        self.input.buffer.borrow_mut().push(text);
        self.resume();
    }

    pub fn finish(mut self) {
        self.input.buffer.borrow_mut().has_ended = true;
        self.resume();
    }

    fn resume(&mut self) {
        self.reading
            .take_if(|reading| reading.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
    }
}

impl Buffer {
    fn push(&mut self, text: &str) {
        if self.attempts == 0 && self.opener.is_none() {
            match std::mem::take(&mut self.at) {
                all if all == self.text.len() => self.text.clear(),
                read => drop(self.text.drain(..read)),
            }
        }
        self.text.push_str(text);
    }

    fn rest(&self) -> &str {
        &self.text[self.at..]
    }

    fn advance(&mut self, bytes: usize) {
        self.at += bytes;
        self.is_starved &= bytes == 0;
    }

    /// Gives `answer` if the output has ended, and otherwise waits for more of it.
    fn unless_more_comes<T>(&mut self, answer: T) -> Poll<T> {
        self.is_starved = self.has_ended;
        if self.has_ended { Poll::Ready(answer) } else { Poll::Pending }
    }
}

impl Input {
    /// Runs `step` now, and again after each chunk until it is ready.
    fn wait<T>(&self, mut step: impl FnMut(&mut Buffer) -> Poll<T>) -> impl Future<Output = T> {
        poll_fn(move |_| step(&mut self.buffer.borrow_mut()))
    }

    /// Goes back to where it began if `read` gives None.
    pub async fn attempt<T>(&self, read: impl Future<Output = Option<T>>) -> Option<T> {
        self.look(read, Option::is_none).await
    }

    /// Goes back to where it began.
    pub async fn ahead<T>(&self, read: impl Future<Output = T>) -> T {
        self.look(read, |_| true).await
    }

    async fn look<T>(&self, read: impl Future<Output = T>, goes_back: fn(&T) -> bool) -> T {
        self.buffer.borrow_mut().attempts += 1;
        let began = self.buffer.borrow().at;
        let found = read.await;
        let mut buffer = self.buffer.borrow_mut();
        buffer.attempts -= 1;
        if goes_back(&found) {
            buffer.at = began;
        }
        found
    }

    /// Whether the last reads failed only because the output has ended.
    pub fn is_starved(&self) -> bool {
        self.buffer.borrow().is_starved
    }
}
