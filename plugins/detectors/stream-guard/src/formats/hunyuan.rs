//! Hy3 and Hy4. Every tag has the checkpoint's suffix, such as `:opensource`, before its `>`.

use crate::scan::section::Section;
use crate::scan::tags::{Label, Tags};
use crate::scan::{Format, Input, THINK, raw};

pub(super) const FORMAT: Format = Format {
    name: "hunyuan",
    example: "<tool_call>NAME<tool_sep><arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>",
    read: |input| Box::pin(read(input)),
    openers: &["<tool_calls>", "<tool_calls:", "<tool_call>", "<tool_call:"],
    strays: &["</tool_calls>", "</tool_calls:", "</tool_call>", "</tool_call:"],
    thinking: &[THINK, ("<think:", "</think:")],
    ..Format::DEFAULT
};

/// The opener determines the suffix, so a tag with another suffix is data.
async fn read(input: &Input) -> Option<()> {
    let suffix = input.ahead(suffix(input)).await?;
    let pair = |name: &str| (format!("<{name}{suffix}>"), format!("</{name}{suffix}>"));
    let [section, call, separator, key, value] =
        ["tool_calls", "tool_call", "tool_sep", "arg_key", "arg_value"].map(pair);
    let tags = Tags {
        section: Section { opens: &[&section.0], call_opens: &[&call.0], closes: &[&section.1] },
        name: Label::Bare(&[]),
        after_name: &[&separator.0],
        parameter_opens: &[&key.0],
        key: Label::Bare(&[&key.1, &value.0]),
        value_ends: &[&value.1],
        call_ends: &[&call.1],
        ..Tags::DEFAULT
    };
    // A word between two mentions of a tag is no name.
    let is_call = async {
        input.expect_any(tags.section.opens).await;
        let is_mentioned = input.expect(&call.0).await.is_some() && input.eat(" ").await;
        !is_mentioned || tags.read_head(input).await.is_some_and(|name| input.is_declared(&name))
    };
    input.ahead(is_call).await.then_some(())?;
    raw::section(input, &tags).await
}

async fn suffix(input: &Input) -> Option<String> {
    let opener = input.expect_any(FORMAT.openers).await?;
    if opener.ends_with(':') { Some(format!(":{}", input.suffix().await?)) } else { Some(String::new()) }
}
