//! Reads parameters whose values are raw text between tags, and writes them as JSON by their schema's types.

use super::Input;
use super::markers::Markers;
use crate::json;

/// How a format writes the parameters of a call.
pub(crate) struct Tags {
    pub open: &'static str,
    /// What stands between the key and the value. Whitespace may come before each but the first.
    pub after_key: &'static [&'static str],
    /// The ways to end a value, by the layout that it starts with. The first that fits counts.
    pub value_ends: &'static [(&'static str, &'static [&'static str])],
    pub call_ends: &'static [&'static str],
}

/// Reads the rest of a call, with its closing tag.
pub(crate) async fn parameters(input: &Input, tags: &Tags) -> Option<()> {
    let mut is_first = true;
    input.write("{");
    while input.expect(tags.open).await.is_some() {
        let key =
            input.short_text(|it| !matches!(it, '\n' | '<') && !tags.after_key[0].starts_with(it)).await?;
        for tag in tags.after_key {
            input.expect(tag).await?;
        }
        let (key, mut written) = (key.trim(), String::new());
        json::write_key(key, std::mem::take(&mut is_first), &mut written);
        input.write(&written);
        let types = input.vetter.borrow().types_of(key);
        if types.is_text() {
            input.write("\"");
            copy_value(input, tags, |piece| json::escape(piece, |it| input.write(it))).await?;
            input.write("\"");
        } else {
            let mut text = String::new();
            copy_value(input, tags, |piece| input.keep(&mut text, piece)).await?;
            input.write(&types.json_of(&text));
        }
    }
    input.write("}");
    if input.peek().await.is_some() && !input.sees("</").await {
        return None;
    }
    if input.close(tags.call_ends).await {
        input.end_call();
    } else {
        input.peek().await.is_none().then(|| input.end_unclosed_call())?;
    }
    Some(())
}

/// A closing tag is data, unless the next parameter, the end of the call or the end of the output follows it.
async fn copy_value(input: &Input, tags: &Tags, mut sink: impl FnMut(&str)) -> Option<()> {
    let mut layouts = tags.value_ends;
    while !input.eat(layouts.first()?.0).await {
        layouts = &layouts[1..];
    }
    let ends = Markers::new(layouts[0].1.iter().copied());
    loop {
        let end = input.copy_until(&ends, &mut sink).await?;
        input.eat(end).await;
        let goes_on = async {
            input.expect(tags.open).await.is_none() && input.expect_any(tags.call_ends).await.is_none()
        };
        if !input.ahead(goes_on).await || input.is_starved() {
            return Some(());
        }
        sink(end);
    }
}
