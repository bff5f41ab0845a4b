//! MiniMax M2.

use super::Format;
use crate::scan::Input;
use crate::scan::raw::{self, Tags};
use crate::scan::section::Section;

const OPEN: &str = "<minimax:tool_call>";
const INVOKE: &str = "<invoke name=\"";
const SECTION: Section = Section { opens: &[OPEN], call_open: INVOKE, closes: &["</minimax:tool_call>"] };
const TAGS: Tags = Tags {
    open: "<parameter name=\"",
    after_key: &["\"", ">"],
    value_ends: &[("", &["</parameter>"])],
    call_ends: &["</invoke>"],
};

pub(super) const FORMAT: Format = Format {
    name: "invoke-xml",
    example: r#"<invoke name="NAME"><parameter name="KEY">VALUE</parameter></invoke>"#,
    read: |input| Box::pin(read(input)),
    openers: &[OPEN, INVOKE],
    blocks: &[(INVOKE, "</invoke>"), (TAGS.open, "</parameter>")],
    strays: SECTION.closes,
    ..Format::USUAL
};

async fn read(input: &Input) -> Option<()> {
    SECTION.enter(input).await?;
    SECTION.calls(input, call).await
}

async fn call(input: &Input) -> Option<()> {
    let name = input.name("\"<>").await?;
    input.expect("\"").await?;
    input.expect(">").await?;
    input.begin_call(&name, None);
    raw::parameters(input, &TAGS).await
}
