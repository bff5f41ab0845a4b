//! Kimi K2.

use super::Format;
use crate::scan::Input;
use crate::scan::section::Section;
use crate::vet::IdShape;

const CALL: &str = "<|tool_call_begin|>";
const CALL_END: &str = "<|tool_call_end|>";
const ARGUMENTS: &str = "<|tool_call_argument_begin|>";
const OPENERS: &[&str] = &[CALL, "<|tool_calls_section_begin|>", "<|tool_call_section_begin|>"];
const STRAYS: &[&str] = &[ARGUMENTS, "<|tool_calls_section_end|>", "<|tool_call_section_end|>"];
const SECTION: Section =
    Section { opens: OPENERS.split_at(1).1, call_open: CALL, closes: STRAYS.split_at(1).1 };

pub(super) const FORMAT: Format = Format {
    name: "kimi-k2",
    example: "<|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>{...}<|tool_call_end|>",
    read: |input| Box::pin(read(input)),
    openers: OPENERS,
    blocks: &[(CALL, CALL_END)],
    strays: STRAYS,
    ids: IdShape::NameAndCount,
    ..Format::USUAL
};

async fn read(input: &Input) -> Option<()> {
    SECTION.enter(input).await?;
    SECTION.calls(input, call).await
}

async fn call(input: &Input) -> Option<()> {
    input.skip_space().await;
    let id = input.name("<").await?;
    if input.ahead(input.expect(CALL_END)).await.is_none() {
        input.expect(ARGUMENTS).await?;
    }
    let name = id.strip_prefix("functions.").unwrap_or(&id);
    let numbered = name.rsplit_once(':').filter(|(_, count)| count.bytes().all(|it| it.is_ascii_digit()));
    input.begin_call(numbered.map_or(name, |(name, _)| name), Some(id.clone()));
    input.json_arguments(&[CALL_END]).await?;
    input.close(&[CALL_END]).await;
    Some(())
}
