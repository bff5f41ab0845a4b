//! Builds a [`Value`] that says what the text says.
//!
//! serde_json's own reader gives one key, `$serde_json::private::RawValue`, a meaning of its own. A caller
//! could use it to show the hook other arguments than the schema check and the guest see.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// For text that has passed the check for JSON. Any other is null.
pub(crate) fn value_of(text: &str) -> Value {
    serde_json::from_str(text).map(|Literal(value)| value).unwrap_or_default()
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
