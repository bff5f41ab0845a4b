//! LFM2 and LFM2.5. They write the list of `pythonic` between markers of their own.

use super::pythonic;
use crate::scan::{Format, Input, Skimmed};

const START: &str = "<|tool_call_start|>";
const END: &str = "<|tool_call_end|>";

pub(super) const FORMAT: Format = Format {
    name: "lfm2",
    example: "<|tool_call_start|>[NAME(KEY=LITERAL, ...)]<|tool_call_end|>, with keywords and literals only",
    read: |input| Box::pin(read(input)),
    openers: &[START, "["],
    strays: &[END],
    layout: &["<|im_end|>"],
    ..Format::USUAL
};

async fn read(input: &Input) -> Option<()> {
    let is_wrapped = input.eat(START).await;
    // With neither marker, a list is prose.
    if !is_wrapped {
        let closed_list = async {
            pythonic::list(input, false).await?;
            input.expect(END).await
        };
        (input.ahead(input.skim(closed_list)).await == Skimmed::WholeCalls).then_some(())?;
    }
    pythonic::list(input, is_wrapped).await?;
    input.close(&[END]).await;
    Some(())
}
