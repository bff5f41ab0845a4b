//! Muse Glimmer and Muse Spark. The output is a series of messages, and begins inside the header of the first.

use std::cell::Cell;

use crate::scan::section::Section;
use crate::scan::tags::Tags;
use crate::scan::{Format, Input, TextKind, raw};

const START: &str = "<|start|>";
const RECIPIENT: &str = "to=";
const MESSAGE: &str = "<|message|>";
const OPENERS: &[&str] = &[START, RECIPIENT, "<|eom|>", "<|eot|>"];
const ENDS: &[&str] = OPENERS.split_at(2).1;
const TAGS: Tags = Tags {
    section: Section {
        opens: &["<atem:function_calls>"],
        call_opens: &["<atem:invoke name="],
        closes: &["</atem:function_calls>"],
    },
    parameter_opens: &["<atem:parameter name="],
    value_ends: &["</atem:parameter>"],
    call_ends: &["</atem:invoke>"],
    ..Tags::DEFAULT
};

pub(super) const FORMAT: Format = Format {
    name: "muse",
    example: r#"to=NAME<|message|><atem:function_calls><atem:invoke name="NAME"><atem:parameter name="KEY">VALUE</atem:parameter></atem:invoke></atem:function_calls>"#,
    read: |input| Box::pin(read(input)),
    openers: OPENERS,
    needs_no_opener: true,
    strays: &[MESSAGE],
    thinking: &[],
    reasoning_ends: ENDS,
    ..Format::DEFAULT
};

async fn read(input: &Input) -> Option<()> {
    let is_first = input.position() == 0;
    if input.expect_any(ENDS).await.is_some() {
        return (!input.is_in_backticks().await).then(|| input.begin_message(TextKind::Content));
    }
    let has_start = input.eat(START).await;
    if has_start {
        input.close(&["assistant"]).await;
    }
    let recipient = if input.accept(RECIPIENT).await { input.name("<").await } else { None };
    if input.expect(MESSAGE).await.is_none() {
        // The output may have ended in the header.
        (input.hit_end() && (has_start || (is_first && recipient.is_some()))).then(|| input.commit())?;
        input.copy_while(|_| true, |_| {}).await;
        return recipient.is_none_or(|it| !input.is_cut_in(&it)).then_some(());
    }
    let kind = match recipient.as_deref() {
        Some(tool) if input.is_declared(tool) => return calls(input, tool).await,
        None | Some("self") => TextKind::Reasoning,
        Some("developer") => TextKind::Dropped,
        Some(tool) if input.has_tools() && !matches!(tool, "user" | "commentary") => {
            return calls(input, tool).await;
        }
        Some(_) => TextKind::Content,
    };
    input.begin_message(kind);
    Some(())
}

async fn calls(input: &Input, recipient: &str) -> Option<()> {
    input.commit();
    let is_wrapped = TAGS.section.enter(input).await;
    let recipient = Cell::new(Some(tool_of(input, recipient)));
    let call = async |input: &Input| {
        let written = TAGS.read_name(input).await?;
        let name = match (recipient.take(), tool_of(input, &written)) {
            // Which of two tools was meant would be a guess.
            (Some(recipient), name) if recipient != name && input.is_declared(name) => return None,
            (recipient, name) => recipient.unwrap_or(name),
        };
        input.begin_call(name, None);
        raw::parameters(input, &TAGS, is_wrapped).await
    };
    input.expect_any(TAGS.section.call_opens).await?;
    call(input).await?;
    TAGS.section.further_calls(input, call).await
}

/// The template offers `NAME.*`, so the model may address the tool `read` as `read.read`.
fn tool_of<'a>(input: &Input, address: &'a str) -> &'a str {
    let (first, rest) = address.split_at(address.floor_char_boundary(address.len() / 2));
    if rest.strip_prefix('.') == Some(first) && !input.is_declared(address) { first } else { address }
}
