//! Follows Markdown's code spans and fences through prose, a byte at a time.

/// The fewest backticks or tildes that make a fence.
const FENCE_LENGTH: usize = 3;

#[derive(Clone, Copy, Default)]
pub(super) struct Code {
    open: Option<Open>,
    /// The marks that were read last. What they mean depends on the byte after them.
    run: Option<Run>,
    line_has_text: bool,
    /// Whether only whitespace has come since a call.
    follows_call: bool,
    /// Whether there has been text outside code.
    has_prose: bool,
    /// Whether the span or fence that a look ahead follows has ended with its closing marks, or with its paragraph.
    was_closed: Option<bool>,
}

#[derive(Clone, Copy)]
struct Run {
    mark: u8,
    length: usize,
    starts_line: bool,
    follows_call: bool,
}

#[derive(Clone, Copy)]
struct Open {
    run: Run,
    is_fence: bool,
    is_on_first_line: bool,
    follows_prose: bool,
    /// Set once a look ahead has found the closing marks.
    is_known_to_close: bool,
}

impl Code {
    pub fn note(&mut self, byte: u8) {
        if let Some(run) = &mut self.run {
            if run.mark == byte {
                run.length += 1;
                return;
            }
            self.end_run(byte);
        }
        match byte {
            b'\n' => self.end_line(),
            b' ' | b'\t' | b'\r' => {
                // Marks in the middle of a sentence open a fence only if one word at most follows them.
                if let Some(open) = &mut self.open {
                    open.is_fence &= byte == b'\r' || open.run.starts_line || !open.is_on_first_line;
                }
            }
            _ => {
                if byte == b'`' || (byte == b'~' && !self.line_has_text) {
                    self.run = Some(Run {
                        mark: byte,
                        length: 1,
                        starts_line: !self.line_has_text,
                        follows_call: self.follows_call,
                    });
                } else {
                    self.has_prose |= self.open.is_none();
                }
                self.line_has_text = true;
                self.follows_call = false;
            }
        }
    }

    /// Moves past a call, whose own backticks are ignored.
    pub fn pass_call(&mut self) {
        *self = Self { line_has_text: false, follows_call: true, ..self.settled() };
    }

    /// The state if a marker or the end of the output comes next.
    pub fn settled(mut self) -> Self {
        self.end_run(b'\n');
        self
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Returns a copy in which [`was_closed`](Self::was_closed) reports on the span or fence that is open now.
    pub fn for_look_ahead(self) -> Self {
        Self { was_closed: None, ..self }
    }

    pub fn was_closed(&self) -> Option<bool> {
        self.was_closed
    }

    /// Whether a span or fence is open that came after prose. A call inside is an example, if the code is ever closed.
    pub fn may_quote(&self) -> bool {
        self.open.is_some_and(|open| open.follows_prose)
    }

    pub fn is_known_to_close(&self) -> bool {
        self.open.is_some_and(|open| open.is_known_to_close)
    }

    /// Records whether a look ahead has found the closing marks. Marks that are never closed open no code.
    pub fn record_look_ahead(&mut self, closes: bool) {
        self.open = self.open.filter(|_| closes).map(|open| Open { is_known_to_close: true, ..open });
    }

    fn leave(&mut self, is_closed: bool) {
        self.open = None;
        self.was_closed.get_or_insert(is_closed);
    }

    fn end_line(&mut self) {
        if let Some(open) = &mut self.open {
            open.is_on_first_line = false;
            if !open.is_fence && !self.line_has_text && !self.follows_call {
                self.leave(false);
            }
        }
        self.line_has_text = false;
    }

    fn end_run(&mut self, next: u8) {
        let Some(run) = self.run.take() else { return };
        let is_fence = run.length >= FENCE_LENGTH;
        match self.open {
            Some(open) if open.is_closed_by(run, next) => self.leave(true),
            // A fence ends the paragraph that a span is in.
            Some(open) if !open.is_fence && run.opens_fence() => {
                self.leave(false);
                self.run = Some(run);
                self.end_run(next);
            }
            None if is_fence || run.mark == b'`' => {
                self.open = Some(Open {
                    run,
                    is_fence,
                    is_on_first_line: true,
                    follows_prose: self.has_prose,
                    is_known_to_close: false,
                });
            }
            _ => {}
        }
    }
}

impl Open {
    fn is_closed_by(&self, run: Run, next: u8) -> bool {
        let is_alike = run.mark == self.run.mark && run.length >= self.run.length;
        if !self.is_fence {
            return is_alike && run.length == self.run.length && (run.follows_call || !run.opens_fence());
        }
        // With a language's name after them, the marks open a fence within this one.
        let is_alone = matches!(next, b'\n' | b'\r') || (run.starts_line && !next.is_ascii_alphanumeric());
        is_alike && (is_alone || self.is_on_first_line || run.follows_call)
    }
}

impl Run {
    fn opens_fence(&self) -> bool {
        self.starts_line && self.length >= FENCE_LENGTH
    }
}
