//! DeepSeek V3, R1 and V3.1. The bars in these markers are U+FF5C, and the words are parted by U+2581.

use crate::scan::section::Section;
use crate::scan::{Format, Input};

const CALL: &str = "<｜tool▁call▁begin｜>";
const CALL_END: &str = "<｜tool▁call▁end｜>";
const SEPARATOR: &str = "<｜tool▁sep｜>";
const END: &str = "<｜tool▁calls▁end｜>";
const FENCE: &str = "```";
/// All but the first section opener are misspellings that models make.
const OPENERS: &[&str] =
    &[CALL, "<｜tool▁calls▁begin｜>", "<｜tool_calls_begin｜>", "<｜tool calls begin｜>", "<｜tool▁calls｜>"];
const SECTION: Section = Section { opens: OPENERS.split_at(1).1, call_opens: &[CALL], closes: &[END] };

pub(super) const FORMAT: Format = Format {
    name: "deepseek",
    example: "<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>{...}<｜tool▁call▁end｜>",
    read: |input| Box::pin(read(input)),
    openers: OPENERS,
    blocks: &[(CALL, CALL_END)],
    strays: &[SEPARATOR, END],
    ..Format::DEFAULT
};

async fn read(input: &Input) -> Option<()> {
    let is_wrapped = SECTION.enter(input).await;
    (is_wrapped || SECTION.sees_declared_call(input, name_before_arguments).await).then_some(())?;
    if lacks_opener(input).await {
        call_without_opener(input).await?;
    } else {
        SECTION.calls(input, call).await?;
    }
    while SECTION.is_open(input) && lacks_opener(input).await {
        call_without_opener(input).await?;
    }
    Some(())
}

async fn lacks_opener(input: &Input) -> bool {
    let read = async {
        input.skip_space().await;
        input.may_be_tool(&input.name("<").await?).await.then_some(())?;
        input.expect(SEPARATOR).await
    };
    input.ahead(read).await.is_some()
}

async fn call_without_opener(input: &Input) -> Option<()> {
    input.commit();
    call(input).await?;
    SECTION.further_calls(input, call).await
}

async fn name(input: &Input) -> Option<String> {
    input.skip_space().await;
    // Before the separator, V3.1 has the tool's name and V3 has the word `function`.
    let mut name = input.name("<").await?;
    input.expect(SEPARATOR).await?;
    input.skip_space().await;
    if name == "function" && !matches!(input.peek().await?, '{' | '<') {
        name = input.name("`{<").await?;
        input.peek().await?;
    }
    Some(name)
}

async fn name_before_arguments(input: &Input) -> Option<String> {
    let name = name(input).await?;
    input.expect_any(&["{", FENCE, CALL_END]).await.map(|_| name)
}

async fn call(input: &Input) -> Option<()> {
    input.begin_call(&name(input).await?, None);
    let is_fenced = input.accept(FENCE).await;
    if is_fenced && !input.eat("json").await && input.hit_end() {
        return None;
    }
    input.json_arguments(&[FENCE, CALL_END]).await?;
    if is_fenced {
        input.close(&[FENCE]).await;
    }
    input.close(&[CALL_END]).await;
    Some(())
}
