//! MiniMax M2.

use crate::scan::section::Section;
use crate::scan::tags::Tags;
use crate::scan::{Format, raw};

const OPEN: &str = "<minimax:tool_call>";
const INVOKE: &str = "<invoke name=";
const PARAMETER: &str = "<parameter name=";
const TAGS: Tags = Tags {
    section: Section { opens: &[OPEN], call_opens: &[INVOKE], closes: &["</minimax:tool_call>"] },
    parameter_opens: &[PARAMETER],
    value_ends: &["</parameter>"],
    call_ends: &["</invoke>"],
    ..Tags::DEFAULT
};

pub(super) const FORMAT: Format = Format {
    name: "invoke-xml",
    example: r#"<invoke name="NAME"><parameter name="KEY">VALUE</parameter></invoke>"#,
    read: |input| Box::pin(raw::section(input, &TAGS)),
    openers: &[OPEN, INVOKE],
    blocks: &[(INVOKE, "</invoke>"), (PARAMETER, "</parameter>")],
    strays: TAGS.section.closes,
    ..Format::DEFAULT
};
