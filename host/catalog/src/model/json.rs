//! Reads JSON text: whole as a [`Value`] that says what the text says, or in parts without a tree.
//!
//! serde_json's own reader gives one key, `$serde_json::private::RawValue`, a meaning of its own. A caller
//! could use it to show the hook other arguments than the schema check and the guest see.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// For text that has passed the check for JSON. Any other is null.
pub fn value_of(text: &str) -> Value {
    serde_json::from_str(text).map(|Literal(value)| value).unwrap_or_default()
}

/// Gives `each` the members of an object in their order. Fails if the text is no JSON object.
pub fn for_each_member<'a>(object: &'a str, each: impl FnMut(&str, &'a str)) -> serde_json::Result<()> {
    let mut reader = serde_json::Deserializer::from_str(object);
    reader.deserialize_map(Members(each))?;
    reader.end()
}

/// The text of the members with these keys. Of a key that is given twice, the last counts.
pub fn members<'a, const N: usize>(
    object: &'a str,
    keys: [&str; N],
) -> serde_json::Result<[Option<&'a str>; N]> {
    let mut found = [None; N];
    for_each_member(object, |key, value| {
        if let Some(place) = keys.iter().position(|wanted| *wanted == key) {
            found[place] = Some(value);
        }
    })?;
    Ok(found)
}

/// Gives `each` the items of a list in their order. Fails if the text is no JSON list.
pub fn for_each_item<'a>(list: &'a str, each: impl FnMut(&'a str)) -> serde_json::Result<()> {
    let mut reader = serde_json::Deserializer::from_str(list);
    reader.deserialize_seq(Items(each))?;
    reader.end()
}

/// About how many bytes the text takes as a [`Value`], beside the bytes of its strings.
pub fn tree_size(text: &[u8]) -> usize {
    /// For a key or a value, in a list or a map that may have twice the room it needs.
    const NODE: usize = 2 * size_of::<Value>();
    let (mut nodes, mut in_string, mut is_escaped) = (1, false, false);
    for byte in text {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'"' => in_string = !in_string,
            _ if in_string => is_escaped = *byte == b'\\',
            b',' => nodes += 1,
            // A list or a map makes room for several at once.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{Effort, check};

    #[test]
    fn no_key_is_special() {
        let text =
            r#"{"$serde_json::private::RawValue":"[1]","x":[{"$serde_json::private::RawValue":-1.5},null]}"#;
        assert_eq!(value_of(text).to_string(), text);
    }

    #[test]
    fn exactly_what_passes_the_check_has_a_value() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        let long = "9".repeat(400);
        for item in [
            "1e999",
            "-1e999",
            "1e-999",
            "-0",
            &long,
            r#""\ud800""#,
            r#""\u0000""#,
            &nested(126),
            &nested(127),
        ] {
            let text = format!("[{item}]");
            assert_eq!(check(None, &text, Effort::Full).is_ok(), value_of(&text).is_array(), "{item}");
        }
    }
}
