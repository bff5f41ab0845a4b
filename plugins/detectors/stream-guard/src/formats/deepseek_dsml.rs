//! DeepSeek V3.2, V4 and V4.1. The bars in these markers are U+FF5C, and V4.1 has a space after the second.

use crate::scan::section::Section;
use crate::scan::tags::Tags;
use crate::scan::{Format, raw};

/// Expands to each of the given tags, with and without V4.1's space.
macro_rules! spellings {
    ($start:literal, $($tag:literal),+) => {
        &[$(concat!($start, "｜DSML｜", $tag), concat!($start, "｜DSML｜ ", $tag)),+]
    };
}

const TAGS: Tags = Tags {
    // The last two names are misspellings that models make.
    section: Section {
        opens: spellings!("<", "function_calls>", "tool_calls>", "calls>", "toolcalls>", "tool>"),
        call_opens: spellings!("<", "invoke name="),
        closes: spellings!("</", "function_calls>", "tool_calls>", "calls>", "toolcalls>", "tool>"),
    },
    parameter_opens: spellings!("<", "parameter name="),
    value_ends: spellings!("</", "parameter>"),
    object: Some(("", "")),
    call_ends: spellings!("</", "invoke>"),
    ..Tags::DEFAULT
};

pub(super) const FORMAT: Format = Format {
    name: "deepseek-dsml",
    example: r#"<｜DSML｜invoke name="NAME"><｜DSML｜parameter name="KEY" string="true">VALUE</｜DSML｜parameter></｜DSML｜invoke>"#,
    read: |input| Box::pin(raw::section(input, &TAGS)),
    // The line breaks before a section are layout.
    openers: &["\n\n<｜DSML｜", "<｜DSML｜"],
    strays: spellings!("</", "function_calls>", "tool_calls>", "calls>", "invoke>", "parameter>"),
    layout: &["<｜end▁of▁sentence｜>"],
    ..Format::DEFAULT
};
