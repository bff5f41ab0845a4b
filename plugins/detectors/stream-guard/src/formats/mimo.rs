//! MiMo V2 to V2.6. It has the tags of `qwen3-xml`, but the line breaks at the ends of a value are data.

use super::qwen3_xml;
use crate::scan::Format;
use crate::scan::tags::Tags;

const TAGS: Tags = Tags { pads_values: false, ..qwen3_xml::TAGS };

pub(super) const FORMAT: Format =
    Format { name: "mimo", read: |input| Box::pin(qwen3_xml::read(input, &TAGS)), ..qwen3_xml::FORMAT };
