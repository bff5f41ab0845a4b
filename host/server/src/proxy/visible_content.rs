//! Decides which of a choice's content the client gets, when the model is asked more than once.

#[derive(Default)]
pub(super) struct VisibleContent {
    /// Whether the client has content of an earlier answer.
    has_earlier_text: bool,
    /// The content that the client has of the answer that is being read.
    shown: String,
    /// What the model said before a rejected call. The model tends to repeat this, and the client already has it.
    repeatable: String,
    /// How many bytes of `repeatable` the answer has repeated. `None` once the answer has said something else.
    repeated: Option<usize>,
    /// The content of an answer that must have a call, held back until the call comes.
    held: Option<String>,
}

impl VisibleContent {
    /// Starts the next answer. Content that is still held came in place of a demanded call, and is dropped.
    pub fn begin_answer(&mut self, is_retry: bool, must_call: bool) {
        let shown = std::mem::take(&mut self.shown);
        self.has_earlier_text |= !shown.is_empty();
        if !is_retry {
            self.repeatable.clear();
        } else if !shown.trim().is_empty() {
            shown.trim().clone_into(&mut self.repeatable);
        }
        self.repeated = (!self.repeatable.is_empty()).then_some(0);
        self.held = must_call.then(String::new);
    }

    /// Takes more content, and returns what can be shown now, which may be nothing.
    pub fn pass(&mut self, text: String) -> String {
        if let Some(held) = &mut self.held {
            held.push_str(&text);
            return String::new();
        }
        let Some(repeated) = self.repeated else { return self.show(text) };
        let text = if repeated == 0 { text.trim_start() } else { &text };
        let due = &self.repeatable[repeated..];
        if let Some(more) = text.strip_prefix(due) {
            self.repeated = None;
            return self.show(more.to_owned());
        }
        if due.starts_with(text) {
            self.repeated = Some(repeated + text.len());
            return String::new();
        }
        self.repeated = None;
        self.show([&self.repeatable[..repeated], text].concat())
    }

    /// Returns all content that is held back. Call it before a tool call, and at the end of an answer.
    pub fn flush(&mut self) -> String {
        let held = self.held.take().unwrap_or_default();
        let passed = self.pass(held);
        let begun = self.repeated.take().map(|repeated| self.repeatable[..repeated].to_owned());
        passed + &self.show(begun.unwrap_or_default())
    }

    /// The text of a later answer starts a new paragraph.
    fn show(&mut self, mut text: String) -> String {
        if self.has_earlier_text && self.shown.is_empty() {
            let trimmed = text.trim_start();
            text = if trimmed.is_empty() { String::new() } else { format!("\n\n{trimmed}") };
        }
        self.shown.push_str(&text);
        text
    }
}
