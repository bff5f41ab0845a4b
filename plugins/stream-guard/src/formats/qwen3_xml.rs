//! Qwen3-Coder and Qwen3.5.

use super::Format;
use crate::scan::Input;
use crate::scan::raw::{self, Tags};

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";
const FUNCTION: &str = "<function=";
/// The first only where the value's opening line ended so too: a value may itself end in a carriage return.
const VALUE_ENDS: &[&str] = &["\r\n</parameter>", "\n</parameter>", "</parameter>"];
const TAGS: Tags = Tags {
    open: "<parameter=",
    after_key: &[">"],
    value_ends: &[("\r\n", VALUE_ENDS), ("\n", VALUE_ENDS.split_at(1).1), ("", VALUE_ENDS.split_at(1).1)],
    call_ends: &["</function>", CLOSE],
};

pub(super) const FORMAT: Format = Format {
    name: "qwen3-xml",
    example: "<tool_call><function=NAME><parameter=KEY>VALUE</parameter></function></tool_call>",
    read: |input| Box::pin(read(input)),
    openers: &[OPEN, FUNCTION],
    blocks: &[(TAGS.open, "</parameter>")],
    strays: TAGS.call_ends,
    ..Format::USUAL
};

async fn read(input: &Input) -> Option<()> {
    // Models often leave the wrapper out, but they also explain the syntax.
    let is_wrapped = input.eat(OPEN).await;
    input.expect(FUNCTION).await?;
    if is_wrapped {
        input.commit();
    }
    input.is_at_line_start().then_some(())?;
    let name = input.name("<>").await?;
    (is_wrapped || input.is_declared(&name)).then_some(())?;
    input.expect(">").await?;
    (is_wrapped || input.ahead(input.expect("<")).await.is_some() || input.is_starved()).then_some(())?;
    input.begin_call(&name, None);
    raw::parameters(input, &TAGS).await?;
    input.close(&[CLOSE]).await;
    Some(())
}
