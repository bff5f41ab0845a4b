//! Kimi K3. Its output is a series of elements, and begins inside the first.

use crate::scan::section::Section;
use crate::scan::tags::{Label, Tags};
use crate::scan::{Format, raw};

const THINK: &str = "<|open|>think<|sep|>";
const THINK_END: &str = "<|close|>think<|sep|>";
const RESPONSE: &str = "<|open|>response<|sep|>";
const TOOLS: &str = "<|open|>tools<|sep|>";
const TOOLS_END: &str = "<|close|>tools<|sep|>";
const CALL: &str = "<|open|>call tool=";
const CALL_END: &str = "<|close|>call<|sep|>";
const LABEL: Label = Label::Attribute { end: "<|sep|>", has_entities: true };
const TAGS: Tags = Tags {
    section: Section { opens: &[TOOLS], call_opens: &[CALL], closes: &[TOOLS_END] },
    name: LABEL,
    parameter_opens: &["<|open|>argument key="],
    key: LABEL,
    value_ends: &["<|close|>argument<|sep|>"],
    object: Some((r#"<|open|>json type="object"<|sep|>"#, "<|close|>json<|sep|>")),
    call_ends: &[CALL_END],
    ..Tags::DEFAULT
};

pub(super) const FORMAT: Format = Format {
    name: "kimi-k3",
    example: r#"<|open|>call tool="NAME" index="1"<|sep|><|open|>argument key="KEY" type="string"<|sep|>VALUE<|close|>argument<|sep|><|close|>call<|sep|>"#,
    read: |input| Box::pin(raw::section(input, &TAGS)),
    openers: &[TOOLS, CALL],
    strays: &[CALL_END, TOOLS_END],
    layout: &[THINK_END, RESPONSE, "<|close|>response<|sep|>", "<|close|>message<|sep|>", "<|end_of_msg|>"],
    thinking: &[(THINK, THINK_END), (THINK, RESPONSE)],
    ..Format::DEFAULT
};
