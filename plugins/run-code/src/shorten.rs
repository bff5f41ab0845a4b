//! Cuts a large result so that it is still JSON of the same shape, with a mark wherever something is left out.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// The room that is kept for the mark at the end of a text, a list or an object.
const MARK_ROOM: usize = 48;
/// A member that would get less is left out, as are those after it.
const MIN_MEMBER: usize = 200;
/// Each level is parsed on its own, so the work grows with the depth.
const MAX_DEPTH: usize = 12;

/// Returns JSON of at most `limit` bytes.
pub fn shorten(json: &str, limit: usize) -> String {
    shorten_at(json, limit, 0)
}

fn shorten_at(json: &str, limit: usize, depth: usize) -> String {
    if json.len() <= limit {
        return json.to_owned();
    }
    let shortened = limit.checked_sub(MARK_ROOM).and_then(|room| match json.as_bytes()[0] {
        b'[' if depth < MAX_DEPTH => Some(list(serde_json::from_str(json).ok()?, room, depth)),
        b'{' if depth < MAX_DEPTH => {
            Some(object(serde_json::Deserializer::from_str(json).deserialize_map(Members).ok()?, room, depth))
        }
        b'"' => Some(text(&serde_json::from_str::<String>(json).ok()?, room)),
        _ => Some(text(json, room)),
    });
    shortened.unwrap_or_else(|| if limit < 5 { "0" } else { "\"…\"" }.to_owned())
}

fn text(text: &str, room: usize) -> String {
    let escaped_size = |character: char| match character {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        ..' ' => 6,
        _ => character.len_utf8(),
    };
    let mut size = 0;
    let is_past = |&(_, character): &(usize, char)| {
        size += escaped_size(character);
        size > room
    };
    let (kept, rest) = text.split_at(text.char_indices().find(is_past).map_or(text.len(), |(at, _)| at));
    serde_json::Value::from(format!("{kept}… ({} more characters)", rest.chars().count())).to_string()
}

/// Keeps the first items whole, since half a record could be taken for a whole one. A few large items share the room.
fn list(items: Vec<&RawValue>, room: usize, depth: usize) -> String {
    let items = Vec::from_iter(items.into_iter().map(RawValue::get));
    let mut size = 0;
    let whole = items.iter().take_while(|item| {
        size += item.len() + 1;
        size <= room
    });
    let mut kept = Vec::from_iter(whole.map(|&item| item.to_owned()));
    if kept.len() < items.len().min(5) {
        kept = share(&items[..items.len().min(20)], |_| 1, room, depth);
    }
    let left_out = items.len() - kept.len();
    kept.extend((left_out > 0).then(|| format!("\"… {left_out} more items\"")));
    format!("[{}]", kept.join(","))
}

fn object(members: Vec<(&RawValue, &RawValue)>, room: usize, depth: usize) -> String {
    let values = Vec::from_iter(members.iter().map(|(_, value)| value.get()));
    let values = share(&values, |index| members[index].0.get().len() + 2, room, depth);
    let left_out = members.len() - values.len();
    let kept = members.iter().zip(values).map(|((key, _), value)| format!("{key}:{value}"));
    let mark = (left_out > 0).then(|| format!("\"…\":\"{left_out} more members\""));
    format!("{{{}}}", Vec::from_iter(kept.chain(mark)).join(","))
}

/// Returns as many of the first values as fit. Small ones stay whole, and the large ones get equal parts of the rest.
fn share(values: &[&str], overhead: impl Fn(usize) -> usize, mut room: usize, depth: usize) -> Vec<String> {
    let (mut count, mut least) = (0, 0);
    while let Some(value) = values.get(count)
        && least + overhead(count) + value.len().min(MIN_MEMBER) <= room
    {
        least += value.len().min(MIN_MEMBER);
        room -= overhead(count);
        count += 1;
    }
    let mut by_size = Vec::from_iter(0..count);
    by_size.sort_by_key(|&index| values[index].len());
    let mut kept = vec![String::new(); count];
    for (done, index) in by_size.into_iter().enumerate() {
        kept[index] = shorten_at(values[index], room / (count - done), depth + 1);
        room = room.saturating_sub(kept[index].len());
    }
    kept
}

/// Reads an object's keys and values as text, in their order.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| access.next_entry().transpose()).collect()
    }
}
