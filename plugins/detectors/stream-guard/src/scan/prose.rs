//! Emits the text outside calls, and tracks enough context to tell a stray marker from one that is only mentioned.

use super::Input;
use super::code::Code;
use crate::cursor::Markers;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum TextKind {
    #[default]
    Content,
    Reasoning,
    /// The text of a message whose recipient the client does not know.
    Dropped,
}

#[derive(Default)]
pub(super) struct Prose {
    pub kind: TextKind,
    /// The whitespace after a call. It is layout unless text follows.
    pub gap: String,
    /// The last byte of prose. It is `None` at the start, and after a call.
    pub last: Option<u8>,
    pub line_has_text: bool,
    /// Whether the word so far is more than the marks that open one, such as quotes.
    pub word_has_text: bool,
    pub code: Code,
    /// How many openers were passed on as text and not closed yet. Their closers are text too.
    pub mentions: usize,
}

impl Prose {
    /// A call ends the reasoning, but not a fence that the model has put around it.
    pub fn pass_call(&mut self) {
        let mut code = if self.kind == TextKind::Content { self.code } else { Code::default() };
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
    /// Sets the kind of the text from here on.
    pub fn begin_text(&self, kind: TextKind) {
        if !self.attempt.get().is_skimming {
            *self.prose.borrow_mut() = Prose { kind, ..Prose::default() };
        }
    }

    /// Takes what was just read for the header or the end of a message.
    pub fn begin_message(&self, kind: TextKind) {
        self.commit();
        self.begin_text(kind);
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
        self.prose.borrow().kind == TextKind::Reasoning
    }

    /// Passes text on up to the first of the markers, which stays unread.
    pub(super) async fn emit_text_until<'a>(&self, markers: &Markers<'a>) -> Option<&'a str> {
        self.is_in_prose.set(true);
        let marker = self.pass_until(markers, |text| self.emit_text(text)).await;
        self.is_in_prose.set(false);
        marker
    }

    pub(super) fn emit_text(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        let mut prose = self.prose.borrow_mut();
        let mut validator = self.validator.borrow_mut();
        for text in [&std::mem::take(&mut prose.gap), text].into_iter().filter(|text| !text.is_empty()) {
            prose.note(text);
            match prose.kind {
                TextKind::Content => validator.content(text),
                TextKind::Reasoning => validator.reasoning(text),
                TextKind::Dropped => {}
            }
        }
    }

    /// Passes on complete calls as text, since they are only examples or drafts.
    pub(super) fn emit_calls_as_text(&self, length: usize) {
        let mut code = self.prose.borrow().code;
        self.copy_seen(length, |text| self.emit_text(text));
        code.pass_call();
        self.prose.borrow_mut().code = code;
    }
}
