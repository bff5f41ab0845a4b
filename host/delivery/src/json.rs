//! Works on JSON as text, since a `Value` would round a number that does not fit 64 bits.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

/// An object's members. Any other JSON has none.
pub(crate) fn members(json: &str) -> BTreeMap<String, &RawValue> {
    serde_json::from_str(json).unwrap_or_default()
}

/// Parses an object, turning each member that is a number into a string of its digits.
pub(crate) fn with_numbers_as_text(json: &str) -> Value {
    let value = |raw: &RawValue| match raw.get().as_bytes() {
        [b'-' | b'0'..=b'9', ..] => raw.get().into(),
        _ => serde_json::from_str(raw.get()).unwrap_or_default(),
    };
    Value::Object(members(json).into_iter().map(|(key, raw)| (key, value(raw))).collect())
}

/// An object without one member. The others keep their order.
pub(crate) fn without_member(json: &str, key: &str) -> String {
    let mut members = members(json);
    if members.remove(key).is_none() {
        return json.to_owned();
    }
    let mut members = Vec::from_iter(members);
    members.sort_by_key(|(_, raw)| raw.get().as_ptr());
    object(members.into_iter().map(|(key, raw)| (key, raw.get().to_owned())))
}

/// Writes a JSON object from its keys and the JSON text of their values.
fn object(members: impl IntoIterator<Item = (String, String)>) -> String {
    let members: Vec<_> =
        members.into_iter().map(|(key, json)| format!("{}:{json}", Value::from(key))).collect();
    format!("{{{}}}", members.join(","))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use toolcell_catalog::internal::json::canonical;

    use super::*;

    const LOOSE: &str =
        r#" { "z": [ 89014103211118510720, {"d": true, "c": null} ], "k": -1.50, "\u0061": "\u00e9\n" } "#;

    #[test]
    fn only_spacing_escapes_and_the_order_of_keys_are_lost() {
        assert_eq!(
            canonical(LOOSE),
            r#"{"a":"é\n","k":-1.50,"z":[89014103211118510720,{"c":null,"d":true}]}"#
        );
        assert_eq!(canonical("[[[[[[[[ [ 1 ] ]]]]]]]]"), "[[[[[[[[[ 1 ]]]]]]]]]");
    }

    #[test]
    fn members_keep_their_digits_and_their_order() {
        assert_eq!(
            without_member(LOOSE, "k"),
            r#"{"z":[ 89014103211118510720, {"d": true, "c": null} ],"a":"\u00e9\n"}"#
        );
        assert_eq!(
            with_numbers_as_text(r#"{"id": 89014103211118510720, "ok": true}"#),
            json!({"id": "89014103211118510720", "ok": true})
        );
    }
}
