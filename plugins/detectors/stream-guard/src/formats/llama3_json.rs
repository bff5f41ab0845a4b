//! Llama 3.1 and 3.2.

use crate::scan::envelope::{self, Envelope};
use crate::scan::{Format, Input};

const TAG: &str = "<|python_tag|>";

pub(super) const FORMAT: Format = Format {
    name: "llama3-json",
    example: r#"{"name": "NAME", "parameters": {...}}"#,
    read: |input| Box::pin(read(input)),
    openers: &[TAG],
    needs_no_opener: true,
    ..Format::DEFAULT
};

async fn read(input: &Input) -> Option<()> {
    let envelope = if input.eat(TAG).await { Envelope::Marked } else { Envelope::Bare };
    envelope::read(input, envelope).await?;
    while input.possible_call(next_call(input)).await? {}
    Some(())
}

async fn next_call(input: &Input) -> Option<()> {
    input.expect(";").await?;
    input.skip_space().await;
    if input.peek().await.is_none() || input.sees(TAG).await {
        input.commit();
        return Some(());
    }
    envelope::read(input, Envelope::Bare).await
}
