//! Reads a reply that is nearly JSON.

use toolcell_sdk::http::Response;
use toolcell_sdk::{Result, Value, exact};

/// A byte order mark, a stray byte or half of an emoji must not cost a whole page, or a message its id.
pub fn json(reply: &Response) -> Result<Value> {
    let mended = without_lone_surrogates(reply.text().trim_start_matches('\u{feff}'));
    // The second reading words the error.
    exact::parse(&mended).or_else(|_| reply.json())
}

fn without_lone_surrogates(mut json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(json.len());
    while let Some(start) = json.find('\\') {
        let (before, rest) = json.split_at(start);
        let (length, replacement) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, None),
            (Some(0xD800..0xE000), _) => (6, Some("\u{fffd}")),
            _ => (if rest.starts_with(r"\\") { 2 } else { 1 }, None),
        };
        mended.extend([before, replacement.unwrap_or(&rest[..length])]);
        json = &rest[length..];
    }
    mended + json
}

pub fn json_or_text(reply: &Response) -> Value {
    json(reply).unwrap_or_else(|_| reply.text().into())
}
