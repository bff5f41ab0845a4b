//! LFM2 and LFM2.5. They write the list of `pythonic` between markers of their own.

use super::pythonic;
use crate::python::Apostrophe;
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
    ..Format::DEFAULT
};

async fn read(input: &Input) -> Option<()> {
    let is_wrapped = input.eat(START).await;
    // With neither marker, a list is prose.
    if !is_wrapped {
        let closed_list = async {
            pythonic::list(input, false, Apostrophe::IsText).await?;
            input.expect(END).await
        };
        (input.ahead(input.skim(closed_list)).await == Skimmed::WholeCalls).then_some(())?;
    } else if !input.is_in_code() && input.ahead(input.expect_any(&["[", "{"])).await.is_some() {
        input.commit();
    }
    // The template escapes nothing in a string.
    pythonic::list(input, is_wrapped, Apostrophe::IsText).await?;
    input.close(&[END]).await;
    Some(())
}
