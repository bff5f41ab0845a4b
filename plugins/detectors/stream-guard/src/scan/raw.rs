//! Reads calls whose values are raw text between tags, and writes their arguments as JSON.

use std::cell::Cell;

use foldhash::HashSet;

use super::Input;
use super::tags::{Tags, WireType};
use crate::cursor::Markers;
use crate::json;
use crate::schema::RawValue;

/// Reads a section of calls, or calls to a declared tool that lack the section's opener.
pub(crate) async fn section(input: &Input, tags: &Tags<'_>) -> Option<()> {
    let is_wrapped = tags.section.enter(input).await;
    let head = async |input: &Input| tags.read_head(input).await;
    (is_wrapped || tags.section.sees_declared_call(input, head).await).then_some(())?;
    let call = async |input: &Input| {
        input.begin_call(&tags.read_name(input).await?, None);
        parameters(input, tags, is_wrapped).await
    };
    tags.section.calls(input, call).await
}

/// Reads the rest of a call, with its closing tag. `is_wrapped` says whether a section's closer is due after it.
pub(crate) async fn parameters(input: &Input, tags: &Tags<'_>, is_wrapped: bool) -> Option<()> {
    if let Some((open, close)) = tags.object
        && tags.sees_object(input).await
    {
        input.expect(open).await?;
        input.json_arguments(&[]).await?;
        input.close(&[close]).await;
        input.close(tags.call_ends).await;
        return Some(());
    }
    let mut keys = HashSet::default();
    let has_met_call = Cell::new(false);
    input.write("{");
    loop {
        let starts_line = input.sees("\n").await || input.sees("\r").await;
        if input.expect_any(tags.parameter_opens).await.is_none() {
            break;
        }
        let (key, wire_type) = tags.read_key(input).await?;
        let mut written = String::new();
        json::write_key(&key, keys.is_empty(), &mut written);
        // A key that is repeated after the start of another call belongs to that other call.
        (keys.insert(key.clone()) || !has_met_call.get()).then_some(())?;
        input.write(&written);
        Value {
            input,
            tags,
            is_wrapped,
            starts_line,
            has_met_call: &has_met_call,
            goes_on_until: Cell::new(0),
        }
        .read(&key, wire_type)
        .await?;
    }
    input.write("}");
    end(input, tags).await
}

/// Reads a call's closing tag. The next call or the section's closer also shows that the call is whole.
pub(crate) async fn end(input: &Input, tags: &Tags<'_>) -> Option<()> {
    input.skip_space().await;
    if input.expect_any(tags.call_ends).await.is_some() || input.ahead(follows_call(input, tags)).await {
        input.end_call();
        return Some(());
    }
    // The output may have ended in the closing tag, but not in what could as well be a parameter's opener.
    let rest = async {
        input.clear_hit_end();
        input.peek().await.is_none()
            || (input.expect_any(tags.parameter_opens).await.is_none() && !input.hit_end())
    };
    input.ahead(rest).await.then_some(())?;
    input.close(tags.call_ends).await;
    input.peek().await.is_none().then(|| input.end_unclosed_call())
}

async fn follows_call(input: &Input, tags: &Tags<'_>) -> bool {
    input.expect_any(tags.section.closes).await.is_some() || tags.read_start(input).await.is_some()
}

/// The value of one parameter.
struct Value<'a> {
    input: &'a Input,
    tags: &'a Tags<'a>,
    is_wrapped: bool,
    /// Whether the parameter has a line of its own, as the call's closing tag then has too.
    starts_line: bool,
    /// Whether any value of this call has had the start of a call in it.
    has_met_call: &'a Cell<bool>,
    /// The position of the value's own closing tag, once a look ahead has found it.
    goes_on_until: Cell<usize>,
}

/// The start of a call within a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum InnerCall {
    /// The inner call names no declared tool, so the value may only describe the syntax.
    Possible,
    Likely,
}

impl Value<'_> {
    async fn read(&self, key: &str, wire_type: WireType) -> Option<()> {
        let input = self.input;
        if wire_type == WireType::Text || (wire_type == WireType::Unspecified && input.is_text_parameter(key))
        {
            input.write("\"");
            self.copy(|piece| json::escape(piece, |it| input.write(it))).await?;
            input.write("\"");
        } else {
            let mut text = String::new();
            self.copy(|piece| input.keep(&mut text, piece)).await?;
            input.write_raw(
                key,
                if wire_type == WireType::Json { RawValue::Json(text) } else { RawValue::Text(text) },
            );
        }
        Some(())
    }

    /// A closing tag is data, unless what follows shows that it closes the value or the call.
    async fn copy(&self, mut sink: impl FnMut(&str)) -> Option<()> {
        let Self { input, tags, .. } = *self;
        let closers = self.closers().await;
        let openers = tags.section.call_opens.iter().copied();
        let markers = Markers::new(closers.iter().map(String::as_str).chain(openers));
        let mut inner_call = None;
        let mut has_met_call_end = false;
        loop {
            let marker = input.pass_until(&markers, &mut sink).await?;
            let tag = marker.trim_start();
            if tags.section.call_opens.contains(&tag) {
                if let Some(name) = input.ahead(tags.read_start(input)).await {
                    let is_likely = has_met_call_end || input.is_declared(&name);
                    inner_call =
                        inner_call.max(Some(if is_likely { InnerCall::Likely } else { InnerCall::Possible }));
                    self.has_met_call.set(true);
                    input.last_suspect_position.set(input.position());
                }
                input.eat(marker).await;
            } else if self.ends_at(marker, tags.value_ends.contains(&tag)).await {
                // A closer after the start of another call belongs to that call, so this value has run into it.
                let has_run_on = match inner_call {
                    Some(InnerCall::Possible) => {
                        input.ahead(input.expect_any(tags.parameter_opens)).await.is_some()
                    }
                    inner_call => inner_call.is_some(),
                };
                input.clear_hit_end();
                return (!has_run_on).then_some(());
            } else {
                inner_call = None;
                has_met_call_end |= tags.call_ends.contains(&tag);
            }
            sink(marker);
        }
    }

    /// Reads the layout at the start of the value. Returns the tags that may end the value, with the layout before
    /// each.
    async fn closers(&self) -> Vec<String> {
        let Self { input, tags, .. } = *self;
        // A value may itself end in a carriage return, so that is layout only if the first line ended so too.
        let has_crlf = tags.pads_values && input.eat("\r\n").await;
        if tags.pads_values && !has_crlf {
            input.eat("\n").await;
        }
        let mut closers = Vec::new();
        for (ends, is_padded) in
            [(tags.value_ends, tags.pads_values), (tags.call_ends, tags.pads_values || self.starts_line)]
        {
            let layouts = [("\r\n", has_crlf), ("\n", is_padded), ("", true)];
            for (layout, _) in layouts.into_iter().filter(|(_, is_possible)| *is_possible) {
                closers.extend(ends.iter().map(|end| [layout, end].concat()));
            }
        }
        closers
    }

    /// Reads a closer, and returns whether it ends the value. A call's closer that does so is left for the call to
    /// read.
    async fn ends_at(&self, closer: &str, is_value_closer: bool) -> bool {
        let input = self.input;
        let start = self.input.bookmark();
        input.eat(closer).await;
        if is_value_closer {
            return input.ahead(self.follows_value()).await;
        }
        let ends = input.ahead(self.follows_unclosed_value(closer.trim_start())).await;
        if ends {
            start.go_back();
        }
        ends
    }

    async fn follows_value(&self) -> bool {
        let Self { input, tags, .. } = *self;
        input.expect_any(tags.parameter_opens).await.is_some()
            || input.expect_any(tags.call_ends).await.is_some()
            || follows_call(input, tags).await
            || input.hit_end()
    }

    /// Whether the next call or the end of the calls follows the call's closing tag.
    async fn follows_unclosed_value(&self, closer: &str) -> bool {
        let Self { input, tags, .. } = *self;
        let has_left_section =
            tags.section.closes.contains(&closer) || input.expect_any(tags.section.closes).await.is_some();
        if has_left_section && !tags.wraps_each_call {
            return input.position() > self.goes_on_until.get() && !self.is_closed_later().await;
        }
        if input.is_at_end().await {
            return (has_left_section || !self.is_wrapped) && !input.was_cut_off();
        }
        tags.read_start(input).await.is_some()
    }

    /// Whether the value's own closing tag comes before any further call.
    async fn is_closed_later(&self) -> bool {
        let Self { input, tags, .. } = *self;
        let stops = Markers::new(tags.value_ends.iter().chain(tags.section.call_opens).copied());
        while let Some(stop) = input.copy_until(&stops, |_| {}).await {
            if input.ahead(tags.read_start(input)).await.is_some() {
                return false;
            }
            input.eat(stop).await;
            if tags.value_ends.contains(&stop) && input.ahead(self.follows_value()).await && !input.hit_end()
            {
                self.goes_on_until.set(input.position());
                return true;
            }
        }
        false
    }
}
