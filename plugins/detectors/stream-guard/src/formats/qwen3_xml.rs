//! Qwen3-Coder and Qwen3.5.

use crate::scan::section::Section;
use crate::scan::tags::{Label, Tags};
use crate::scan::{Format, Input, Skimmed, raw};

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";
const FUNCTION: &str = "<function=";
const PARAMETER: &str = "<parameter=";
pub(super) const TAGS: Tags = Tags {
    section: Section { opens: &[OPEN], call_opens: &[FUNCTION], closes: &[CLOSE] },
    wraps_each_call: true,
    name: Label::Bare(&[">"]),
    parameter_opens: &[PARAMETER],
    key: Label::Bare(&[">"]),
    pads_values: true,
    value_ends: &["</parameter>"],
    call_ends: &["</function>", CLOSE],
    ..Tags::DEFAULT
};

pub(super) const FORMAT: Format = Format {
    name: "qwen3-xml",
    example: "<tool_call><function=NAME><parameter=KEY>VALUE</parameter></function></tool_call>",
    read: |input| Box::pin(read(input, &TAGS)),
    openers: &[OPEN, FUNCTION],
    blocks: &[(PARAMETER, "</parameter>")],
    strays: TAGS.call_ends,
    ..Format::DEFAULT
};

pub(super) async fn read(input: &Input, tags: &Tags<'_>) -> Option<()> {
    let is_wrapped = input.eat(OPEN).await;
    input.expect(FUNCTION).await?;
    // Models often leave the wrapper's opener out, but they also explain the syntax.
    if is_wrapped {
        input.commit();
    } else if !input.is_at_line_start() {
        let closed_call = async { call(input, tags, false).await?.then_some(()) };
        (input.ahead(input.skim(closed_call)).await == Skimmed::WholeCalls).then_some(())?;
    }
    call(input, tags, is_wrapped).await.map(drop)
}

/// Reads a call, and returns whether the wrapper's closer has followed it.
async fn call(input: &Input, tags: &Tags<'_>, is_wrapped: bool) -> Option<bool> {
    let name = tags.read_name(input).await?;
    if !is_wrapped {
        input.is_declared(&name).then_some(())?;
        (input.ahead(input.expect("<")).await.is_some() || input.hit_end()).then_some(())?;
    }
    input.begin_call(&name, None);
    raw::parameters(input, tags, is_wrapped).await?;
    Some(input.close(&[CLOSE]).await)
}
