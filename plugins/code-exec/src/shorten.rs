//! Shortens an op's output to a size limit. The output keeps its JSON shape, and its counts and cursors stay correct.

use serde_json::{Map, Value, json};

use crate::request::Op;

type Object = Map<String, Value>;

/// The start of the last member of a read's output. No string can contain this, since its quotes would be escaped.
const CONTENT: &str = r#","content":""#;
const TRUNCATION_MARK: &str = "\n<truncated>\n";

/// `output` is a JSON object, and `limit` is at least 1 KiB.
pub(crate) fn shorten(op: &Op, output: &str, limit: usize) -> String {
    shorten_excerpt(op, output, limit).unwrap_or_else(|| {
        let mut object: Object = serde_json::from_str(output).unwrap_or_default();
        object.insert("truncated".into(), true.into());
        let listed = |object: &Object| Some(op.start + object.get("entries")?.as_array()?.len() as u64);
        // This first `next_start` is at least the final one, so it reserves enough room.
        object.extend(listed(&object).map(|next| ("next_start".into(), next.into())));
        shrink_members(&mut object, limit);
        object.extend(listed(&object).map(|next| ("next_start".into(), next.into())));
        Value::Object(object).to_string()
    })
}

/// Keeps a read's first whole lines, or the start of a line that alone is too long. Returns `None` for other outputs.
///
/// The content stays escaped, since parsing a megabyte in each op would use up a plan's fuel.
fn shorten_excerpt(op: &Op, output: &str, limit: usize) -> Option<String> {
    let (head, content) = output.strip_suffix("\"}")?.split_once(CONTENT)?;
    let mut head: Object = serde_json::from_str(&format!("{head}}}")).ok()?;
    let number = |key| head.get(key).and_then(Value::as_u64);
    let start_line = number("start_line")?;
    let end_line = number("end_line")?;
    let last_wanted = number("total_lines")?.min(op.end_line);
    let was_partial = head.contains_key("partial_line");
    head["path"] = shortened(head["path"].take(), limit / 2);

    let head_for = |end_line: u64, is_partial: bool| {
        let mut head = head.clone();
        head.retain(|key, _| key != "partial_line" && key != "next_start_line");
        head.extend([("end_line".into(), end_line.into()), ("truncated".into(), true.into())]);
        if is_partial {
            head.insert("partial_line".into(), true.into());
        }
        if end_line < last_wanted {
            head.insert("next_start_line".into(), (end_line + 1).into());
        }
        let mut text = Value::Object(head).to_string();
        text.pop();
        text + CONTENT
    };
    let room = |head: &str| limit.saturating_sub(head.len() + 2);
    // No head for fewer lines is longer than one of these two.
    let longest = [end_line, end_line.saturating_sub(1)].map(|line| head_for(line, was_partial));
    let partial_head = head_for(start_line, true);
    let prefix = match Prefix::of(content, room(&longest[0]).min(room(&longest[1]))) {
        Prefix { lines: 0, end, .. } if end < content.len() => Prefix::of(content, room(&partial_head)),
        prefix => prefix,
    };
    let (head, end) = match prefix {
        Prefix { end, .. } if end == content.len() => (head_for(end_line, was_partial), end),
        Prefix { lines: 0, end, .. } => (partial_head, end),
        Prefix { lines, lines_end, .. } => (head_for(start_line + lines - 1, false), lines_end),
    };
    Some(format!("{head}{}\"}}", &content[..end]))
}

/// The longest start of an escaped text that fits a size, and splits no character or escape.
struct Prefix {
    end: usize,
    /// How many whole lines the prefix has. They end at `lines_end`.
    lines: u64,
    lines_end: usize,
}

impl Prefix {
    fn of(escaped: &str, room: usize) -> Self {
        let mut prefix = Self { end: escaped.floor_char_boundary(room), lines: 0, lines_end: 0 };
        let mut position = 0;
        while let Some(found) = escaped[position..prefix.end].find('\\') {
            let escape = position + found;
            let letter = escaped.as_bytes().get(position + found + 1);
            position = escape + if letter == Some(&b'u') { 6 } else { 2 };
            if position > prefix.end {
                return Self { end: escape, ..prefix };
            }
            if letter == Some(&b'n') {
                prefix.lines += 1;
                prefix.lines_end = position;
            }
        }
        prefix
    }
}

/// Gives each text and list an equal share of the room. What a short one leaves goes to the longer ones.
fn shrink_members(object: &mut Object, limit: usize) {
    let shrinkable = object.iter_mut().filter(|(_, value)| value.is_string() || value.is_array());
    let mut members = Vec::from_iter(shrinkable.map(|(key, value)| {
        let value = std::mem::replace(value, json!(0));
        (size(&value), key.clone(), value)
    }));
    members.sort_by_key(|(size, ..)| *size);
    let mut room = (limit + members.len()).saturating_sub(size(&json!(object)));
    for (left, (whole, key, value)) in (1..=members.len()).rev().zip(members) {
        let value = if whole <= room / left { value } else { shortened(value, room / left) };
        room = room.saturating_sub(size(&value));
        object.insert(key, value);
    }
}

/// A list keeps its first items. A text keeps both ends, since a command prints its outcome last.
fn shortened(value: Value, room: usize) -> Value {
    match value {
        Value::Array(items) => {
            let mut used = 1;
            let fits = |item: &Value| {
                used += size(item) + 1;
                used <= room
            };
            items.into_iter().take_while(fits).collect()
        }
        Value::String(text) if size(&json!(text)) > room => {
            let half = room.saturating_sub(size(&json!(TRUNCATION_MARK))) / 2;
            let head = text.floor_char_boundary(fitting(text.bytes(), half));
            let tail = text.ceil_char_boundary(text.len() - fitting(text.bytes().rev(), half));
            [&text[..head], TRUNCATION_MARK, &text[tail..]].concat().into()
        }
        other => other,
    }
}

/// How many of the bytes fit the room once they are escaped.
fn fitting(bytes: impl Iterator<Item = u8>, room: usize) -> usize {
    let mut used = 0;
    let fits = |byte: &u8| {
        used += match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
            ..b' ' => 6,
            _ => 1,
        };
        used <= room
    };
    bytes.take_while(fits).count()
}

fn size(value: &Value) -> usize {
    value.to_string().len()
}
