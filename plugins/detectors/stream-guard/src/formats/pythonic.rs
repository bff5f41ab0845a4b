//! Llama 3.2 and Llama 4.

use crate::python::Apostrophe;
use crate::scan::{Format, Input};
use crate::{json, python};

const START: &str = "<|python_start|>";
const END: &str = "<|python_end|>";
const PUNCTUATION: &str = "()[]{}<>=,'\"";

pub(super) const FORMAT: Format = Format {
    name: "pythonic",
    example: "[NAME(KEY=LITERAL, ...)], with keywords and literals only",
    read: |input| Box::pin(read(input)),
    openers: &[START, "["],
    strays: &[END],
    ..Format::DEFAULT
};

async fn read(input: &Input) -> Option<()> {
    list(input, input.eat(START).await, Apostrophe::EndsString).await?;
    input.close(&[END]).await;
    Some(())
}

/// Reads a list of calls. Unless a marker has opened the list, the first call must be to a declared tool.
pub(super) async fn list(input: &Input, is_wrapped: bool, apostrophe: Apostrophe) -> Option<()> {
    input.expect("[").await?;
    input.skip_space().await;
    let mut name = input.name(PUNCTUATION).await?;
    (is_wrapped || input.is_declared(&name)).then_some(())?;
    // "[tide (beta)]" is prose.
    if !is_wrapped && input.sees(" ").await {
        input.ahead(first_keyword(input)).await?;
    }
    loop {
        input.expect("(").await?;
        input.begin_call(&name, None);
        arguments(input, apostrophe).await?;
        let may_go_on = input.accept(",").await;
        if input.close(&["]"]).await || !may_go_on || input.peek().await.is_none() {
            return Some(());
        }
        input.skip_space().await;
        name = input.name(PUNCTUATION).await?;
    }
}

async fn first_keyword(input: &Input) -> Option<()> {
    input.expect("(").await?;
    if input.expect(")").await.is_none() {
        input.name(PUNCTUATION).await?;
        input.expect("=").await?;
    }
    Some(())
}

async fn arguments(input: &Input, apostrophe: Apostrophe) -> Option<()> {
    input.write("{");
    let mut is_first = true;
    while !input.accept(")").await {
        input.skip_space().await;
        let key = input.name(PUNCTUATION).await?;
        let mut written = String::new();
        input.expect("=").await?;
        json::write_key(&key, std::mem::take(&mut is_first), &mut written);
        input.write(&written);
        python::read(input, input.max_call_bytes(), apostrophe, |piece| input.write(piece)).await?;
        if input.expect_any(&[",", ")"]).await? == ")" {
            break;
        }
    }
    input.write("}");
    input.end_call();
    Some(())
}
