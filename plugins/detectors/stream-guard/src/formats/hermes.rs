//! Hermes 2 Pro and 3, Qwen2.5 and Qwen3.

use crate::scan::envelope::{self, Envelope};
use crate::scan::{Format, Input};

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";

pub(super) const FORMAT: Format = Format {
    name: "hermes",
    example: r#"<tool_call>{"name": "NAME", "arguments": {...}}</tool_call>"#,
    read: |input| Box::pin(read(input)),
    openers: &[OPEN],
    strays: &[CLOSE],
    ..Format::DEFAULT
};

async fn read(input: &Input) -> Option<()> {
    input.expect(OPEN).await?;
    envelope::read(input, Envelope::Marked).await?;
    input.close(&[CLOSE]).await;
    Some(())
}
