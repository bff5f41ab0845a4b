//! The text outside calls, and as much of its context as tells a stray marker from one that is talked about.

use super::Input;
use super::code::Code;
use crate::cursor::Markers;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Voice {
    #[default]
    Content,
    Reasoning,
    /// For a message to nobody that the client knows.
    Dropped,
}

#[derive(Default)]
pub(super) struct Prose {
    pub voice: Voice,
    /// The whitespace after a call. It is layout unless text follows.
    pub gap: String,
    /// None at the start, and after a call.
    pub last: Option<u8>,
    pub line_has_text: bool,
    /// Whether the word so far is more than the marks that open one, such as quotes.
    pub word_has_text: bool,
    pub code: Code,
    /// Openers that were passed on as text, and whose closers belong with them.
    pub mentions: usize,
}

impl Prose {
    /// A call ends the reasoning, but not a fence that the model has put around it.
    pub fn pass_call(&mut self) {
        let mut code = if self.voice == Voice::Content { self.code } else { Code::default() };
        code.pass_call();
        *self = Self { code, ..Self::default() };
    }

    fn note(&mut self, text: &str) {
        for byte in text.bytes() {
            self.code.note(byte);
            self.line_has_text = byte > b' ' || (self.line_has_text && byte != b'\n');
            self.word_has_text = byte > b' ' && (self.word_has_text || !b"(\"'*".contains(&byte));
        }
        self.last = text.bytes().next_back();
    }
}

impl Input {
    /// Says what the text from here on is.
    pub fn speak(&self, voice: Voice) {
        if !self.attempt.get().is_skimming {
            *self.prose.borrow_mut() = Prose { voice, ..Prose::default() };
        }
    }

    /// Takes what was just read for the header or the end of a message.
    pub fn begin_message(&self, voice: Voice) {
        self.commit();
        self.speak(voice);
    }

    pub fn is_at_line_start(&self) -> bool {
        matches!(self.prose.borrow().last, None | Some(b'\n'))
    }

    pub fn is_in_code(&self) -> bool {
        self.prose.borrow().code.settled().is_open()
    }

    /// Whether the marker that was just read stands between backticks.
    pub async fn is_in_backticks(&self) -> bool {
        self.is_in_code() && self.sees("`").await
    }

    pub(super) fn is_reasoning(&self) -> bool {
        self.prose.borrow().voice == Voice::Reasoning
    }

    /// Passes text on up to the first of the markers, which stays unread.
    pub(super) async fn say_until<'a>(&self, markers: &Markers<'a>) -> Option<&'a str> {
        self.is_in_prose.set(true);
        let marker = self.pass_until(markers, |text| self.say(text)).await;
        self.is_in_prose.set(false);
        marker
    }

    pub(super) fn say(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        let (mut prose, mut vetter) = (self.prose.borrow_mut(), self.vetter.borrow_mut());
        for text in [&std::mem::take(&mut prose.gap), text].into_iter().filter(|text| !text.is_empty()) {
            prose.note(text);
            match prose.voice {
                Voice::Content => vetter.content(text),
                Voice::Reasoning => vetter.reasoning(text),
                Voice::Dropped => {}
            }
        }
    }

    /// Passes on whole calls as text.
    pub(super) fn say_calls(&self, length: usize) {
        let mut code = self.prose.borrow().code;
        self.copy_seen(length, |text| self.say(text));
        code.pass_call();
        self.prose.borrow_mut().code = code;
    }
}
