//! GLM 4.5 and later.

use crate::scan::section::Section;
use crate::scan::tags::{Label, Tags};
use crate::scan::{Format, Input, raw};

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";
const KEY: &str = "<arg_key>";
const TAGS: Tags = Tags {
    section: Section { opens: &[], call_opens: &[OPEN], closes: &[] },
    name: Label::Bare(&[]),
    parameter_opens: &[KEY],
    key: Label::Bare(&["</arg_key>", "<arg_value>"]),
    value_ends: &["</arg_value>"],
    call_ends: &[CLOSE],
    ..Tags::DEFAULT
};

pub(super) const FORMAT: Format = Format {
    name: "glm",
    example: "<tool_call>NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>",
    read: |input| Box::pin(read(input)),
    openers: &[OPEN],
    blocks: &[(KEY, "</arg_key>"), ("<arg_value>", "</arg_value>")],
    strays: &[CLOSE],
    ..Format::DEFAULT
};

async fn read(input: &Input) -> Option<()> {
    input.expect(OPEN).await?;
    let is_spaced = input.eat(" ").await;
    input.skip_space().await;
    let name = input.name("<{").await?;
    // "<tool_call> and </tool_call>" is prose.
    (input.is_declared(&name) || (!is_spaced && input.may_be_tool(&name).await)).then_some(())?;
    let is_tagged = input.ahead(input.expect_any(&[KEY, CLOSE])).await.is_some();
    let is_cut_in_tag = input.is_cut_in(&name) && input.ahead(input.expect("<")).await.is_some();
    (is_tagged || is_cut_in_tag).then(|| input.begin_call(&name, None))?;
    raw::parameters(input, &TAGS, false).await
}
