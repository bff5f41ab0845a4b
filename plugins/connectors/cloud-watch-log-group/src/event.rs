//! Parses the JSON in a log event's message, which an event mapping cannot do itself.

use connector_kit::without_deep_values;
use toolcell_sdk::serde_json::Map;
use toolcell_sdk::{Value, exact};

type Object = Map<String, Value>;

/// Merges CloudWatch's members, those of each envelope in the message, and those of the payload into one object. Where
/// names clash, the innermost wins.
pub fn flatten(mut logged: Object, group: &str) -> Value {
    logged.insert("logGroupName".to_owned(), group.into());
    let mut layer = logged.get("message").and_then(parse);
    let mut event = logged;
    while let Some(members) = layer {
        layer = payload(&members);
        event.extend(members);
    }
    event.into()
}

/// The payload of an SNS notification or an EventBridge event.
fn payload(envelope: &Object) -> Option<Object> {
    if envelope.get("Type").is_some_and(|kind| kind == "Notification") {
        parse(envelope.get("Message")?)
    } else if envelope.contains_key("detail-type") {
        envelope.get("detail")?.as_object().cloned()
    } else {
        None
    }
}

fn parse(text: &Value) -> Option<Object> {
    let text = text.as_str().filter(|text| text.trim_start().starts_with('{'))?;
    match exact::parse(without_deep_values(text).as_deref().unwrap_or(text)) {
        Ok(Value::Object(members)) => Some(members),
        _ => None,
    }
}
