//! Reads a section that holds several calls.

use super::Input;

#[derive(Clone, Copy)]
pub(crate) struct Section<'a> {
    pub opens: &'a [&'a str],
    pub call_opens: &'a [&'a str],
    pub closes: &'a [&'a str],
}

impl Section<'_> {
    /// Reads the section's opener. Returns whether there was one, or a section that prose interrupted is still open.
    pub async fn enter(&self, input: &Input) -> bool {
        input.expect_any(self.opens).await.is_some() || self.is_open(input)
    }

    pub fn is_open(&self, input: &Input) -> bool {
        input.is_in_section.get()
    }

    /// Whether a call to a declared tool comes next, which needs no section. `name` reads from a call's opener to its
    /// arguments.
    pub async fn sees_declared_call(
        &self,
        input: &Input,
        name: impl AsyncFn(&Input) -> Option<String>,
    ) -> bool {
        let read = async {
            input.expect_any(self.call_opens).await?;
            name(input).await
        };
        input.ahead(read).await.is_some_and(|name| input.is_declared(&name))
    }

    /// Reads a section's calls and its closer. `call` reads what follows a call's opener.
    pub async fn calls(&self, input: &Input, call: impl AsyncFn(&Input) -> Option<()>) -> Option<()> {
        if input.attempt(input.expect_any(self.closes)).await.is_some() {
            input.is_in_section.set(false);
            return (!input.is_in_code()).then(|| input.commit());
        }
        input.expect_any(self.call_opens).await?;
        input.commit();
        call(input).await?;
        self.further_calls(input, call).await
    }

    pub async fn further_calls(&self, input: &Input, call: impl AsyncFn(&Input) -> Option<()>) -> Option<()> {
        while input.attempt(input.expect_any(self.call_opens)).await.is_some() {
            call(input).await?;
        }
        input.is_in_section.set(!input.close(self.closes).await);
        // The output may have ended in the next call's opener.
        if input.is_in_section.get() {
            input.close(self.call_opens).await;
        }
        Some(())
    }
}
