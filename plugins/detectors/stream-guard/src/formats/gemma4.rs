//! Gemma 4. Its arguments are like JSON, with bare keys, and strings between two equal marks that have no escapes.

use crate::cursor::Markers;
use crate::scan::{Format, Input};
use crate::{json, python};

const OPEN: &str = "<|tool_call>";
const CLOSE: &str = "<tool_call|>";
const MARK: &str = "<|\"|>";
const THOUGHT_END: &str = "<channel|>";

pub(super) const FORMAT: Format = Format {
    name: "gemma4",
    example: r#"<|tool_call>call:NAME{KEY:<|"|>TEXT<|"|>,KEY:1}<tool_call|>"#,
    read: |input| Box::pin(read(input)),
    openers: &[OPEN],
    strays: &[CLOSE],
    layout: &["<|tool_response>", "<turn|>"],
    thinking: &[("<|channel>thought", THOUGHT_END), ("<|channel>", THOUGHT_END)],
    ..Format::DEFAULT
};

async fn read(input: &Input) -> Option<()> {
    input.expect(OPEN).await?;
    input.expect("call:").await?;
    input.commit();
    input.begin_call(&name(input).await?, None);
    if input.sees("{").await {
        arguments(input).await?;
    }
    input.end_call();
    input.close(&[CLOSE]).await;
    Some(())
}

async fn name(input: &Input) -> Option<String> {
    input.skip_space().await;
    let name = input.name("{<").await?;
    input.skip_space().await;
    input.ahead(input.expect_any(&["{", CLOSE])).await.map(|_| name)
}

/// Writes JSON token by token, up to where the brackets balance. The validator finds any misplaced token.
async fn arguments(input: &Input) -> Option<()> {
    let mut open = Vec::new();
    let mut wants_key = false;
    loop {
        let mark = input.expect_any(&["{", "[", "}", "]", ",", ":"]).await;
        match mark {
            Some(bracket @ ("{" | "[")) => open.push(bracket),
            Some("}" | "]") => drop(open.pop()),
            Some(_) => {}
            None if input.eat(MARK).await => string(input).await?,
            None if wants_key => key(input).await?,
            None => constant(input).await?,
        }
        input.write(mark.unwrap_or_default());
        let Some(innermost) = open.last() else { return Some(()) };
        wants_key = *innermost == "{" && matches!(mark, Some("{" | ","));
    }
}

async fn key(input: &Input) -> Option<()> {
    let key = input.short_text(|it| !":{}[],<\n".contains(it)).await?;
    let mut written = String::new();
    input.ahead(input.expect(":")).await?;
    json::quote(key.trim().trim_matches(['"', '\'']), &mut written);
    input.write(&written);
    Some(())
}

async fn constant(input: &Input) -> Option<()> {
    let word = input.name(":{}[],<").await?;
    // A number at the very end of the output may have been cut.
    input.peek().await?;
    input.write(&format!("{} ", python::constant(&word)?));
    Some(())
}

async fn string(input: &Input) -> Option<()> {
    let markers = Markers::new([MARK, OPEN, CLOSE]);
    let mut write = |piece: &str| json::escape(piece, |it| input.write(it));
    // A mark after the start of another call opens a string of that call, so this string has run into it.
    let mut is_in_other_call = false;
    input.write("\"");
    loop {
        let marker = input.pass_until(&markers, &mut write).await?;
        input.eat(marker).await;
        match marker {
            MARK => return (!is_in_other_call).then(|| input.write("\"")),
            OPEN => is_in_other_call |= input.ahead(names_a_tool(input)).await,
            _ => is_in_other_call = false,
        }
        write(marker);
    }
}

async fn names_a_tool(input: &Input) -> bool {
    input.eat("call:").await && name(input).await.is_some_and(|name| input.is_declared(&name))
}
