//! MiniMax M3 and M3.1. Arguments are nested elements, and a token of the model's own comes before each tag.

use crate::cursor::Markers;
use crate::json::{self, MAX_DEPTH};
use crate::scan::section::Section;
use crate::scan::tags::Tags;
use crate::scan::{Format, Input, raw};
use crate::schema::RawValue;

const TOKEN: &str = "]<]minimax[>[";
const TAG: &str = "]<]minimax[>[<";
const END_TAG: &str = "]<]minimax[>[</";
const OPEN: &str = "]<]minimax[>[<tool_call>";
const CLOSE: &str = "]<]minimax[>[</tool_call>";
const INVOKE: &str = "]<]minimax[>[<invoke name=";
const INVOKE_END: &str = "]<]minimax[>[</invoke>";
const TAGS: Tags = Tags {
    section: Section { opens: &[OPEN], call_opens: &[INVOKE], closes: &[CLOSE] },
    parameter_opens: &[TAG],
    call_ends: &[INVOKE_END],
    ..Tags::DEFAULT
};

pub(super) const FORMAT: Format = Format {
    name: "minimax-m3",
    example: r#"]<]minimax[>[<invoke name="NAME">]<]minimax[>[<KEY>VALUE]<]minimax[>[</KEY>]<]minimax[>[</invoke>"#,
    read: |input| Box::pin(read(input)),
    openers: &[OPEN, INVOKE],
    strays: &[INVOKE_END, CLOSE],
    layout: &["[e~["],
    thinking: &[("<mm:think>", "</mm:think>")],
    ..Format::DEFAULT
};

async fn read(input: &Input) -> Option<()> {
    let head = async |input: &Input| TAGS.read_head(input).await;
    (TAGS.section.enter(input).await || TAGS.section.sees_declared_call(input, head).await).then_some(())?;
    TAGS.section.calls(input, call).await
}

async fn call(input: &Input) -> Option<()> {
    input.begin_call(&TAGS.read_name(input).await?, None);
    input.write("{");
    let mut is_first = true;
    while let Some(key) = input.attempt(start_tag(input)).await {
        let mut written = String::new();
        json::write_key(&key, std::mem::take(&mut is_first), &mut written);
        input.write(&written);
        parameter(input, &key).await?;
    }
    input.write("}");
    // The output may have ended in a parameter's key.
    input.skip_space().await;
    let is_in_key = input.sees(TAG).await && !input.sees(END_TAG).await && !input.sees(INVOKE).await;
    if is_in_key {
        return start_tag(input).await.map(drop);
    }
    raw::end(input, &TAGS).await
}

async fn start_tag(input: &Input) -> Option<String> {
    input.skip_space().await;
    (!input.sees(END_TAG).await && !input.sees(INVOKE).await && input.eat(TAG).await).then_some(())?;
    let key = input.short_text(|it| !matches!(it, '<' | '>' | '\n')).await?;
    input.eat(">").await.then_some(key)
}

async fn end_tag(input: &Input, key: &str) -> bool {
    input.accept(&format!("{END_TAG}{key}>")).await
}

async fn parameter(input: &Input, key: &str) -> Option<()> {
    let has_members = input.ahead(start_tag(input)).await.is_some();
    if !has_members && input.is_text_parameter(key) {
        input.write("\"");
        input.pass_until(&Markers::new([TOKEN]), |piece| json::escape(piece, |it| input.write(it))).await?;
        input.write("\"");
    } else {
        input.write_raw(key, value(input).await?);
    }
    // The call's closing tag also ends a text that lacks its own.
    (end_tag(input, key).await || (!has_members && input.sees(INVOKE_END).await)).then_some(())
}

/// Reads up to the closing tag of a parameter.
async fn value(input: &Input) -> Option<RawValue> {
    let tokens = Markers::new([TOKEN]);
    let mut bytes = 0;
    // The key of each element that is open within the parameter, with the members that came before it.
    let mut open = Vec::new();
    let mut members = Vec::new();
    loop {
        input.has_room_for(bytes).then_some(())?;
        if let Some(key) = input.attempt(start_tag(input)).await {
            bytes += key.len();
            open.push((key, std::mem::take(&mut members)));
            if open.len() > MAX_DEPTH {
                // The brackets alone make the validator report that the arguments are nested too deep.
                input.write(&"[".repeat(open.len()));
                input.end_call();
                return None;
            }
            continue;
        }
        let value = if members.is_empty() {
            let mut text = String::new();
            input.copy_until(&tokens, |piece| input.keep(&mut text, piece)).await?;
            bytes += text.len();
            if text.is_empty() { RawValue::Empty } else { RawValue::Text(text) }
        } else {
            RawValue::Elements(members)
        };
        let Some((key, earlier)) = open.pop() else { return Some(value) };
        end_tag(input, &key).await.then_some(())?;
        members = earlier;
        members.push((key, value));
    }
}
