//! Mistral's models: an array of calls up to Nemo, and a marker for each call since.

use crate::scan::envelope::{self, Envelope};
use crate::scan::{Format, Input, THINK};
use crate::validate::IdShape;

const OPEN: &str = "[TOOL_CALLS]";
const ID: &str = "[CALL_ID]";
const ARGUMENTS: &str = "[ARGS]";

pub(super) const FORMAT: Format = Format {
    name: "mistral",
    example: "[TOOL_CALLS]NAME[ARGS]{...}",
    read: |input| Box::pin(read(input)),
    openers: &[OPEN],
    // `[ARGS]` is too common in help texts.
    strays: &[ID],
    thinking: &[("[THINK]", "[/THINK]"), THINK],
    ids: IdShape::NineCharacters,
    ..Format::DEFAULT
};

async fn read(input: &Input) -> Option<()> {
    input.expect(OPEN).await?;
    if input.accept("[").await {
        array(input).await
    } else if input.ahead(input.expect("{")).await.is_some() {
        envelope::read(input, Envelope::WithId).await
    } else {
        single(input).await
    }
}

async fn array(input: &Input) -> Option<()> {
    while !input.close(&["]"]).await && input.peek().await.is_some() {
        envelope::read(input, Envelope::WithId).await?;
        if !input.accept(",").await {
            input.close(&["]"]).await;
            break;
        }
    }
    if !input.is_in_code() {
        input.commit();
    }
    Some(())
}

async fn single(input: &Input) -> Option<()> {
    input.skip_space().await;
    let name = input.name("[{").await?;
    input.may_be_tool(&name).await.then_some(())?;
    let is_marked = input.ahead(input.expect_any(&[ID, ARGUMENTS])).await.is_some();
    // With a space before the brace, it takes a tool's name to tell a call from prose.
    let is_spaced = input.is_declared(&name) && input.ahead(input.expect("{")).await.is_some();
    (is_marked || is_spaced || input.sees("{").await || input.is_cut_in(&name)).then(|| input.commit())?;
    let id = if input.accept(ID).await { input.name("[{").await } else { None };
    if !input.accept(ARGUMENTS).await {
        (!input.hit_end()).then_some(())?;
        input.ahead(input.expect("{")).await?;
    }
    input.begin_call(&name, id);
    input.json_arguments(&[OPEN]).await
}
