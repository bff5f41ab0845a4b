//! The text outside calls, and as much of its context as tells a stray marker from one that is talked about.

use super::Input;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Voice {
    #[default]
    Content,
    Reasoning,
}

#[derive(Default)]
pub(super) struct Prose {
    pub voice: Voice,
    /// The whitespace after a call. It is layout unless text follows.
    pub gap: String,
    /// None at the start, and after a call.
    pub last: Option<char>,
    pub line_has_text: bool,
    /// Whether the word so far is more than the marks that open one, such as quotes.
    pub word_has_text: bool,
    /// Whether the backticks so far are odd, as they are in a code span or a fence.
    pub is_in_code: bool,
    /// Openers that were passed on as text, and whose closers belong with them.
    pub mentions: usize,
}

impl Prose {
    pub fn restart(&mut self, voice: Voice) {
        *self = Self { voice, ..Self::default() };
    }

    fn note(&mut self, text: &str) {
        for byte in text.bytes() {
            self.is_in_code ^= byte == b'`';
            self.line_has_text = byte > b' ' || (self.line_has_text && byte != b'\n');
            self.word_has_text = byte > b' ' && (self.word_has_text || !b"(\"'*".contains(&byte));
        }
        self.last = text.chars().next_back();
    }
}

impl Input {
    /// Says what the text from here on is.
    pub fn speak(&self, voice: Voice) {
        self.prose.borrow_mut().restart(voice);
    }

    pub fn is_at_line_start(&self) -> bool {
        matches!(self.prose.borrow().last, None | Some('\n'))
    }

    pub fn is_in_code(&self) -> bool {
        self.prose.borrow().is_in_code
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
            }
        }
    }
}
