//! A third-party connector. A message's `then` makes it misbehave.

use toolcell_sdk::{Connector, Context, Result, Value, export_connector, json};

struct Pager;

export_connector!(Pager);

impl Connector for Pager {
    fn describe() -> Value {
        let fields = json!({"endpoint": {"type": "string"}, "token": {"type": "string", "writeOnly": true}});
        let body = json!({"type": "object", "properties": fields, "required": ["endpoint", "token"]});
        json!({"body_type": "pager", "intents": ["sms"], "body": body})
    }

    fn perform(context: &Context, definition: Value, action: &str, request: Value) -> Result<Value> {
        let origin = definition["body"]["endpoint"].as_str().unwrap_or_default();
        if action == "prepare" {
            return Ok(json!({"origin": origin, "auth": {"as": "bearer", "token": "/token"}}));
        }
        assert_ne!(request["then"], "trap at once");
        let origin = request["elsewhere"].as_str().unwrap_or(origin);
        let reply: Value = context.http().post(format!("{origin}/send")).json(&request).send()?.json()?;
        assert_ne!(request["then"], "trap");
        Ok(json!({"external_id": reply["id"], "note": definition.to_string()}))
    }
}
