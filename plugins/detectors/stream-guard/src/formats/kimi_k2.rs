//! Kimi K2.

use crate::scan::section::Section;
use crate::scan::{Format, Input};
use crate::validate::IdShape;

const CALL: &str = "<|tool_call_begin|>";
const CALL_END: &str = "<|tool_call_end|>";
const ARGUMENTS: &str = "<|tool_call_argument_begin|>";
const OPENERS: &[&str] = &[CALL, "<|tool_calls_section_begin|>", "<|tool_call_section_begin|>"];
const STRAYS: &[&str] = &[ARGUMENTS, "<|tool_calls_section_end|>", "<|tool_call_section_end|>"];
const SECTION: Section =
    Section { opens: OPENERS.split_at(1).1, call_opens: &[CALL], closes: STRAYS.split_at(1).1 };

pub(super) const FORMAT: Format = Format {
    name: "kimi-k2",
    example: "<|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>{...}<|tool_call_end|>",
    read: |input| Box::pin(read(input)),
    openers: OPENERS,
    blocks: &[(CALL, CALL_END)],
    strays: STRAYS,
    ids: IdShape::NameAndCount,
    ..Format::DEFAULT
};

async fn read(input: &Input) -> Option<()> {
    let name = async |input: &Input| Some(name_in(&id(input).await?).to_owned());
    (SECTION.enter(input).await || SECTION.sees_declared_call(input, name).await).then_some(())?;
    SECTION.calls(input, call).await
}

/// Reads from a call's opener to its arguments.
async fn id(input: &Input) -> Option<String> {
    input.skip_space().await;
    let id = input.name("<").await?;
    if input.ahead(input.expect(CALL_END)).await.is_none() {
        input.expect(ARGUMENTS).await?;
    }
    Some(id)
}

fn name_in(id: &str) -> &str {
    let name = id.strip_prefix("functions.").unwrap_or(id);
    let numbered = name.rsplit_once(':').filter(|(_, count)| count.bytes().all(|it| it.is_ascii_digit()));
    numbered.map_or(name, |(name, _)| name)
}

async fn call(input: &Input) -> Option<()> {
    let id = id(input).await?;
    input.begin_call(name_in(&id), Some(id.clone()));
    input.json_arguments(&[CALL_END]).await?;
    input.close(&[CALL_END]).await;
    Some(())
}
