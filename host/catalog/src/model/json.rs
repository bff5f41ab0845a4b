//! Reads JSON text, either whole as a [`Value`] or in parts without building a tree.
//!
//! serde_json's own reader treats the key `$serde_json::private::RawValue` specially. A caller could use that key
//! to show the hook different arguments than the schema check and the guest see, so this reader does not.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// Each level is parsed on its own, so the work grows with the depth. What lies deeper stays as it was written.
const MAX_CANONICAL_DEPTH: usize = 8;

/// Parses text that is known to be valid JSON. Returns `null` for invalid text.
pub fn value_of(text: &str) -> Value {
    serde_json::from_str(text).map(|Literal(value)| value).unwrap_or_default()
}

/// Calls `each` with the key and value text of each member, in order. Fails if `object` is not a JSON object.
pub fn for_each_member<'a>(object: &'a str, each: impl FnMut(&str, &'a str)) -> serde_json::Result<()> {
    let mut reader = serde_json::Deserializer::from_str(object);
    reader.deserialize_map(Members(each))?;
    reader.end()
}

/// Returns the value text of the members with these keys. If a key is repeated, its last value counts.
pub fn members<'a, const N: usize>(
    object: &'a str,
    keys: [&str; N],
) -> serde_json::Result<[Option<&'a str>; N]> {
    let mut found = [None; N];
    for_each_member(object, |key, value| {
        if let Some(index) = keys.iter().position(|wanted| *wanted == key) {
            found[index] = Some(value);
        }
    })?;
    Ok(found)
}

/// Calls `each` with the text of each item, in order. Fails if `list` is not a JSON array.
pub fn for_each_item<'a>(list: &'a str, each: impl FnMut(&'a str)) -> serde_json::Result<()> {
    let mut reader = serde_json::Deserializer::from_str(list);
    reader.deserialize_seq(Items(each))?;
    reader.end()
}

/// Estimates how many bytes the text takes as a [`Value`], not counting the content of its strings.
pub fn tree_size(text: &[u8]) -> usize {
    /// The bytes for one key or value, allowing for a list or map with twice the capacity that it needs.
    const NODE: usize = 2 * size_of::<Value>();
    let (mut nodes, mut in_string, mut is_escaped) = (1, false, false);
    for byte in text {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'"' => in_string = !in_string,
            _ if in_string => is_escaped = *byte == b'\\',
            b',' => nodes += 1,
            // A list or a map allocates for several entries at once.
            b'[' | b'{' => nodes += 2,
            _ => {}
        }
    }
    nodes * NODE
}

struct Members<F>(F);

impl<'de, F: FnMut(&str, &'de str)> Visitor<'de> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<(), A::Error> {
        while let Some((key, value)) = access.next_entry::<String, &RawValue>()? {
            self.0(&key, value.get());
        }
        Ok(())
    }
}

struct Items<F>(F);

impl<'de, F: FnMut(&'de str)> Visitor<'de> for Items<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut access: A) -> Result<(), A::Error> {
        while let Some(item) = access.next_element::<&RawValue>()? {
            self.0(item.get());
        }
        Ok(())
    }
}

/// A [`Value`] that is deserialised without treating any key specially.
struct Literal(Value);

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LiteralVisitor).map(Self)
    }
}

struct LiteralVisitor;

macro_rules! visit_scalars {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for LiteralVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Literal(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some((key, Literal(value))) = access.next_entry()? {
            members.insert(key, value);
        }
        Ok(members.into())
    }
}

/// Returns compact JSON with sorted keys and one spelling for each string. Numbers and repeated keys stay as they were.
pub fn canonical(text: &str) -> String {
    canonical_to_depth(text.trim(), MAX_CANONICAL_DEPTH).unwrap_or_else(|_| text.to_owned())
}

fn canonical_to_depth(text: &str, depth: usize) -> serde_json::Result<String> {
    let mut parts = Vec::new();
    let brackets = match text.as_bytes() {
        [b'"', ..] if text.contains('\\') => return Ok(serde_json::from_str::<Value>(text)?.to_string()),
        [b'{', ..] if depth > 0 => {
            for_each_member(text, |key, value| parts.push((Some(key.to_owned()), value)))?;
            parts.sort_by(|one, other| one.0.cmp(&other.0));
            ['{', '}']
        }
        [b'[', ..] if depth > 0 => {
            for_each_item(text, |item| parts.push((None, item)))?;
            ['[', ']']
        }
        _ => return Ok(text.to_owned()),
    };
    let mut written = Vec::new();
    for (key, value) in parts {
        let key = key.map(|key| format!("{}:", Value::from(key))).unwrap_or_default();
        written.push(key + &canonical_to_depth(value, depth - 1)?);
    }
    Ok(format!("{}{}{}", brackets[0], written.join(","), brackets[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_special() {
        let text =
            r#"{"$serde_json::private::RawValue":"[1]","x":[{"$serde_json::private::RawValue":-1.5},null]}"#;
        assert_eq!(value_of(text).to_string(), text);
    }
}
