//! Reads a section that holds several calls.

use super::Input;

pub(crate) struct Section {
    pub opens: &'static [&'static str],
    pub call_open: &'static str,
    pub closes: &'static [&'static str],
}

impl Section {
    /// Reads the section's opener, unless prose has interrupted one that is open.
    pub async fn enter(&self, input: &Input) -> Option<()> {
        (input.expect_any(self.opens).await.is_some() || input.is_in_section.get()).then_some(())
    }

    pub fn is_open(&self, input: &Input) -> bool {
        input.is_in_section.get()
    }

    /// `call` reads what follows a call's opener.
    pub async fn calls(&self, input: &Input, call: impl AsyncFn(&Input) -> Option<()>) -> Option<()> {
        if input.attempt(input.expect_any(self.closes)).await.is_some() {
            input.is_in_section.set(false);
            return (!input.is_in_code()).then(|| input.commit());
        }
        input.expect(self.call_open).await?;
        input.commit();
        call(input).await?;
        self.further_calls(input, call).await
    }

    pub async fn further_calls(&self, input: &Input, call: impl AsyncFn(&Input) -> Option<()>) -> Option<()> {
        while input.accept(self.call_open).await {
            call(input).await?;
        }
        input.is_in_section.set(!input.close(self.closes).await);
        // The output may have ended in the next call's opener.
        if input.is_in_section.get() {
            input.close(&[self.call_open]).await;
        }
        Some(())
    }
}
