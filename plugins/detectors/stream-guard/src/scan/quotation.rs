//! Tells a call that the model means from one that it shows in code, or drafts in its reasoning.
//!
//! Only what follows the call can decide that, so the text is held until it has.

use super::{Format, Input, Skimmed};
use crate::cursor::Markers;

pub(super) struct Quotations<'a> {
    input: &'a Input,
    format: &'static Format,
    /// The markers that would end the reasoning.
    closers: &'a [&'static str],
    /// Whether one of the `closers` comes later, and the position up to which that answer holds.
    closer_follows: (bool, usize),
}

impl<'a> Quotations<'a> {
    pub fn new(input: &'a Input, format: &'static Format, closers: &'a [&'static str]) -> Self {
        let closers = if format.has_messages() { format.reasoning_ends } else { closers };
        Self { input, format, closers, closer_follows: (false, 0) }
    }

    /// Passes the call at this opener on as text if it is an example or a draft. Otherwise returns false, with nothing
    /// consumed.
    pub async fn pass_on(&mut self, opener: &str) -> bool {
        let input = self.input;
        let may_be_example = input.prose.borrow().code.settled().may_quote();
        let may_be_draft = input.is_reasoning() && !self.closers.is_empty();
        if (!may_be_example && !may_be_draft) || self.closers.contains(&opener) {
            return false;
        }
        let start = input.bookmark();
        let position = input.position();
        let is_whole = match self.skim().await {
            Skimmed::Text | Skimmed::Markup => return false,
            Skimmed::WholeCalls => {
                if may_be_draft && let Some(closer) = self.overrun_closer(&start.text()) {
                    input.broken_until.set(closer);
                    start.go_back();
                    !input.eat(opener).await
                } else {
                    true
                }
            }
            Skimmed::BrokenCall => !input.eat(opener).await,
        };
        let is_quoted = (may_be_example && self.is_example(is_whole).await)
            || (may_be_draft && self.is_draft(is_whole).await);
        let length = input.position() - position;
        start.go_back();
        match (is_quoted, is_whole) {
            (true, true) => input.emit_calls_as_text(length),
            (true, false) => input.copy_seen(length, |text| input.emit_text(text)),
            (false, _) => {}
        }
        is_quoted
    }

    /// Detects a sketched call whose unclosed value has run past the end of the reasoning, into a real call or to the
    /// end of the output. Returns the position of the reasoning's closer.
    fn overrun_closer(&self, call: &str) -> Option<usize> {
        let offset = self.closers.iter().filter_map(|closer| call.find(closer)).min()?;
        Some(self.input.position() - call.len() + offset)
            .filter(|it| *it < self.input.last_suspect_position.get())
    }

    async fn skim(&self) -> Skimmed {
        self.input.skim((self.format.read)(self.input)).await
    }

    async fn is_example(&self, is_whole: bool) -> bool {
        let input = self.input;
        if input.prose.borrow().code.is_known_to_close() {
            return true;
        }
        let closes = input.ahead(self.code_closes(is_whole)).await;
        let code = &mut input.prose.borrow_mut().code;
        *code = code.settled();
        code.record_look_ahead(closes);
        closes
    }

    async fn code_closes(&self, is_whole: bool) -> bool {
        let input = self.input;
        let mut code = input.prose.borrow().code.settled().for_look_ahead();
        if is_whole {
            code.pass_call()
        } else {
            code.note(b'<')
        }
        let closers = if input.is_reasoning() { self.closers } else { &[] };
        let stops = Markers::new(self.format.openers.iter().chain(closers).chain(&["`", "~", "\n"]).copied());
        loop {
            let stop = input.copy_until(&stops, |text| text.bytes().for_each(|byte| code.note(byte))).await;
            let is_mark = matches!(stop, Some("`" | "~"));
            if let Some(was_closed) = if is_mark { code.was_closed() } else { code.settled().was_closed() } {
                return was_closed;
            }
            // In an output that was cut off, the closing marks may have been on their way.
            let Some(stop) = stop else { return input.was_cut_off() };
            let found = if self.format.openers.contains(&stop) { self.skim().await } else { Skimmed::Text };
            match found {
                Skimmed::WholeCalls => code.pass_call(),
                Skimmed::Markup => return false,
                _ if closers.contains(&stop) => return false,
                _ => input.copy_seen(stop.len(), |text| text.bytes().for_each(|byte| code.note(byte))),
            }
        }
    }

    /// Whether the call is a draft within the reasoning. Complete calls directly after it are consumed, and share the
    /// answer.
    async fn is_draft(&mut self, is_whole: bool) -> bool {
        let input = self.input;
        if is_whole {
            while input.attempt(self.next_call()).await.is_some() {}
            if input.ahead(self.block_ends()).await {
                return false;
            }
        }
        if input.position() >= self.closer_follows.1 {
            self.closer_follows = match input.ahead(self.find_closer()).await {
                Some(position) => (true, position),
                None => (input.was_cut_off(), usize::MAX),
            };
        }
        self.closer_follows.0
    }

    async fn next_call(&self) -> Option<()> {
        self.input.skip_space().await;
        self.input.ahead(self.input.expect_any(self.format.openers)).await?;
        (self.skim().await == Skimmed::WholeCalls).then_some(())
    }

    /// Whether no more reasoning comes before the closer, or before the model ends its output.
    async fn block_ends(&self) -> bool {
        let input = self.input;
        let next_message = if self.format.has_messages() { self.format.openers } else { &[] };
        input.expect_any(self.closers).await.is_some()
            || input.expect_any(next_message).await.is_some()
            || (input.peek().await.is_none() && !input.was_cut_off())
    }

    async fn find_closer(&self) -> Option<usize> {
        let input = self.input;
        let stops = Markers::new(self.format.openers.iter().chain(self.closers).copied());
        while let Some(stop) = input.copy_until(&stops, |_| {}).await {
            if self.closers.contains(&stop) {
                if input.eat_tag(stop).await {
                    return Some(input.position());
                }
            } else if self.skim().await == Skimmed::WholeCalls {
                continue;
            }
            input.eat(stop).await;
        }
        None
    }
}
