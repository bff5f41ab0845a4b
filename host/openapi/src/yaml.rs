//! Rewrites YAML 1.2 as JSON text, so that one reader serves both.

use std::ops::Range;

use foldhash::HashMap;
use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, Tag};

use crate::tree::{MAX_NESTING, MERGE_KEY, ValueBudget, too_deep};

/// The most bytes that aliases may repeat, all together.
const MAX_REPEATED: usize = 16 << 20;

#[derive(Default)]
struct Writer {
    json: Vec<u8>,
    open: Vec<Collection>,
    /// Where the JSON of each finished node with an anchor is.
    anchors: HashMap<usize, Range<usize>>,
    repeated: usize,
}

struct Collection {
    is_mapping: bool,
    /// The nodes so far. A mapping's keys count too.
    length: usize,
    anchor: usize,
    start: usize,
}

/// Converts YAML to JSON, within the limits on nesting and aliases. The error names the cause and the place.
pub fn to_json(yaml: &str) -> Result<String, String> {
    let place = |marker: &Marker| format!("line {}, column {}", marker.line(), marker.col() + 1);
    let (mut writer, budget) = (Writer::default(), ValueBudget::default());
    for event in Parser::new_from_str(yaml) {
        let (event, span) = event.map_err(|error| {
            let (place, cause) = (place(error.marker()), crate::text::clip(&error.info(), 200));
            match error.kind() {
                ErrorKind::RecursionLimitExceeded => format!("at {place} the document {}", too_deep()),
                _ => format!("the document is not valid JSON or YAML at {place}: {cause}; correct it there"),
            }
        })?;
        if event.is_node() {
            budget.count()?;
        }
        writer.write(event).map_err(|why| format!("at {} the document {why}", place(&span.start)))?;
    }
    if writer.json.is_empty() {
        return Err("the document is empty; if it is not still being written, copy it again".to_owned());
    }
    String::from_utf8(writer.json).map_err(|error| error.to_string())
}

impl Writer {
    fn write(&mut self, event: Event) -> Result<(), String> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.scalar(&value, style, anchor_id, tag.as_deref())
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id),
            Event::MappingStart { anchor_id, .. } => self.start(true, anchor_id),
            Event::SequenceStart { anchor_id, .. } => self.start(false, anchor_id),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                if let Some(collection) = self.open.pop() {
                    self.json.push(if collection.is_mapping { b'}' } else { b']' });
                    self.remember(collection.anchor, collection.start);
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Writes the separator before a node, and returns whether the node is a key.
    fn separate(&mut self) -> Result<bool, String> {
        let Some(parent) = self.open.last_mut() else {
            return match self.json.is_empty() {
                true => Ok(false),
                false => Err("starts a second YAML document; give each a file of its own".to_owned()),
            };
        };
        let is_key = parent.is_mapping && parent.length % 2 == 0;
        if parent.length > 0 {
            self.json.push(if parent.is_mapping && !is_key { b':' } else { b',' });
        }
        parent.length += 1;
        Ok(is_key)
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        anchor: usize,
        tag: Option<&Tag>,
    ) -> Result<(), String> {
        let is_typed = match tag {
            Some(tag) => matches!(tag.core_suffix(), Some("null" | "bool" | "int" | "float" | "merge")),
            None => matches!(style, ScalarStyle::Plain { .. }),
        };
        // A `---` at the end of a file starts an empty document.
        if self.open.is_empty() && is_typed && literal(text).is_some_and(|it| it == "null") {
            return Ok(());
        }
        let is_key = self.separate()?;
        let start = self.json.len();
        let text = if is_key && is_typed && text == "<<" { MERGE_KEY } else { text };
        match (is_typed && !is_key).then(|| literal(text)).flatten() {
            Some(literal) => self.json.extend(literal.as_bytes()),
            None => serde_json::to_writer(&mut self.json, text).map_err(|error| error.to_string())?,
        }
        self.remember(anchor, start);
        Ok(())
    }

    fn alias(&mut self, anchor: usize) -> Result<(), String> {
        let is_key = self.separate()?;
        let Some(range) = self.anchors.get(&anchor).cloned() else {
            return Err("has a YAML alias inside its own anchor; use a $ref for recursion".to_owned());
        };
        self.repeated += range.len();
        if self.repeated > MAX_REPEATED {
            let limit = MAX_REPEATED >> 20;
            return Err(format!(
                "expands past the limit of {limit} MiB through YAML aliases; use $refs instead"
            ));
        }
        let quote: &[u8] = match self.json.get(range.start) {
            Some(b'{' | b'[') if is_key => return Err(compound_key()),
            Some(first) if is_key && *first != b'"' => b"\"",
            _ => b"",
        };
        self.json.extend(quote);
        self.json.extend_from_within(range);
        self.json.extend(quote);
        Ok(())
    }

    fn start(&mut self, is_mapping: bool, anchor: usize) -> Result<(), String> {
        if self.separate()? {
            return Err(compound_key());
        }
        if self.open.len() == MAX_NESTING {
            return Err(too_deep());
        }
        self.open.push(Collection { is_mapping, length: 0, anchor, start: self.json.len() });
        self.json.push(if is_mapping { b'{' } else { b'[' });
        Ok(())
    }

    /// The parser gives the anchor 0 to a node that has none.
    fn remember(&mut self, anchor: usize, start: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, start..self.json.len());
        }
    }
}

fn compound_key() -> String {
    "has a list or a mapping as a key; put it in quotes if it is text".to_owned()
}

/// The JSON of a plain scalar that is not text. A number that JSON would spell in another way, such as `007` or `1.10`,
/// stays text, since it is often a code or a version. A keyword that needs a number reads it from that text.
fn literal(text: &str) -> Option<String> {
    let in_radix = |digits, radix| u64::from_str_radix(digits, radix).ok().map(|it| it.to_string());
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some("null".to_owned()),
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Some(text.to_ascii_lowercase()),
        _ => match text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes() {
            [b'0', b'x', ..] => in_radix(text.strip_prefix("0x")?, 16),
            [b'0', b'o', ..] => in_radix(text.strip_prefix("0o")?, 8),
            [b'0'..=b'9' | b'.', ..] => match text.parse::<i128>() {
                Ok(integer) => Some(integer.to_string()),
                Err(_) => serde_json::Number::from_f64(text.parse().ok()?).map(|it| it.to_string()),
            }
            .filter(|number| number == text),
            _ => None,
        },
    }
}
