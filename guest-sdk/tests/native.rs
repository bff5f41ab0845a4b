//! A plugin as its author's tests see it.

use serde::{Deserialize, Serialize};
use toolcell_sdk::{Context, Error, JsonSchema, Level, Result, Value, json, plugin};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Unit {
    Km,
    Mi,
}

impl Unit {
    fn metres(self) -> f64 {
        match self {
            Self::Km => 1000.0,
            Self::Mi => 1609.344,
        }
    }
}

#[plugin(calls = ["crm__lookup"])]
mod units {
    /// Converts a length between two units.
    #[tool(read_only)]
    fn convert(value: f64, from: Unit, to: Unit) -> Result<f64> {
        Ok(value * from.metres() / to.metres())
    }

    #[derive(Serialize, JsonSchema)]
    struct Repeated {
        text: String,
    }

    /// Repeats a text.
    ///
    /// Twice by default.
    #[tool(name = "repeat-text", idempotent)]
    fn json(
        /// What to repeat.
        context: &str,
        times: Option<usize>,
        #[serde(default)] r#type: &[u8],
    ) -> Repeated {
        Repeated { text: context.repeat(times.unwrap_or(2) + r#type.len()) }
    }

    /// Uses all of the context.
    #[tool]
    fn survey(context: &Context) -> Result<Value> {
        context.log(Level::Warn, "looking");
        context.progress(1.0, Some(2.0), Some("half"));
        context.attach("text/plain", "note");
        let customer: Value = context.call("crm__lookup", json!({"tenant": context.tenant()}))?;
        Ok(json!([context.environment(), context.settings::<Value>()?, context.has_secret("crm"), customer]))
    }

    /// Parses a number.
    #[tool]
    fn parse(text: String) -> std::result::Result<u8, std::num::ParseIntError> {
        text.parse()
    }
}

fn call(operation: &str, arguments: Value) -> Result<Value> {
    units::PLUGIN.call(&Context::for_test(), operation, arguments)
}

#[test]
fn comments_are_descriptions_and_types_are_schemas() {
    let descriptor = units::PLUGIN.describe();
    let unit = json!({"type": "string", "enum": ["km", "mi"]});
    assert_eq!(
        descriptor["operations"][0],
        json!({
            "name": "convert",
            "description": "Converts a length between two units.",
            "parameters": {
                "type": "object",
                "properties": {"value": {"type": "number"}, "from": unit, "to": unit},
                "required": ["value", "from", "to"],
                "additionalProperties": false,
            },
            "result": {"type": "number"},
            "read_only": true,
        })
    );
    let repeat = &descriptor["operations"][1];
    assert_eq!(repeat["description"], "Repeats a text.\n\nTwice by default.");
    assert_eq!(repeat["parameters"]["required"], json!(["context"]));
    assert_eq!(repeat["parameters"]["properties"]["context"]["description"], "What to repeat.");
    assert_eq!(descriptor["operations"][2]["parameters"]["properties"], json!({}));
    assert_eq!(descriptor["requests"], json!({"calls": ["crm__lookup"]}));
}

#[test]
fn a_tool_is_called_as_a_function_or_with_json() {
    assert_eq!(units::convert(2.0, Unit::Mi, Unit::Km), Ok(3.218688));
    assert_eq!(call("repeat-text", json!({"context": "ab"})), Ok(json!({"text": "abab"})));
    assert_eq!(
        call("repeat-text", json!({"context": "a", "times": 3.0, "type": [0]})),
        Ok(json!({"text": "aaaa"}))
    );
    assert_eq!(call("parse", json!({"text": "x"})), Err(Error::new("invalid digit found in string")));
    assert!(
        call("parse", json!({"txet": "1"})).unwrap_err().fields()[0].message.contains("unknown field `txet`")
    );
}

#[test]
fn the_test_context_answers_and_records() {
    let context = Context::for_test()
        .with_tenant("acme")
        .with_environment("prod")
        .with_settings(json!({"units": "metric"}))
        .with_secret("crm")
        .with_tool("crm__lookup", Ok);
    assert_eq!(units::survey(&context), Ok(json!(["prod", {"units": "metric"}, true, {"tenant": "acme"}])));
    let logs = Vec::from_iter(context.logs().into_iter().map(|it| (it.level, it.message)));
    assert_eq!(logs, [(Level::Warn, "looking".to_owned())]);
    let reports = context.progress_reports().into_iter().map(|it| (it.done, it.total, it.message));
    assert_eq!(Vec::from_iter(reports), [(1.0, Some(2.0), Some("half".to_owned()))]);
    assert_eq!(context.attachments()[0].data, b"note");
    assert_eq!(units::survey(&Context::for_test()).unwrap_err().kind(), Some("denied"));
}
