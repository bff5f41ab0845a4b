use serde_json::{Value, json};

use super::{Event, Guard};

/// Guards a call to the tool `t` in both modes. `expected` has the released arguments, or words of the rejection.
#[track_caller]
fn check(schema: &Value, format: &str, text: &str, expected: Result<&str, &str>) {
    for mode in ["hold", "stream"] {
        let options =
            json!({"format": format, "mode": mode, "tools": [{"name": "t", "inputSchema": schema}]});
        let mut guard = Guard::open(&options.to_string()).unwrap();
        let (mut arguments, mut content, mut is_released) = (String::new(), String::new(), false);
        for event in guard.feed_text(text).into_iter().chain(guard.finish()) {
            match event {
                Event::CallArgs(part) => arguments += &part.text,
                Event::Content(part) => content += &part,
                Event::CallEnd(_) => is_released = true,
                _ => {}
            }
        }
        let is_right = match expected {
            Ok(expected) => is_released && arguments == expected,
            Err(words) => !is_released && content.contains(words),
        };
        assert!(is_right, "{mode} {text}: {arguments} {content}");
    }
}

fn hermes(arguments: &str) -> String {
    format!(r#"<tool_call>{{"name": "t", "arguments": {arguments}}}</tool_call>"#)
}

#[test]
fn a_key_with_two_values_is_rejected() {
    let schema = json!({"properties": {"o": {"type": "object"}, "s": {"type": "string"}}});
    let qwen = |parameters: &str| format!("<tool_call><function=t>{parameters}</function></tool_call>");
    let minimax = r#"<tool_call><invoke name="t"><o><k>1</k><k>2</k></o></invoke></tool_call>"#;
    let dsml = r#"<~calls><~invoke name="t"><~parameter name="x" string="false">{"k":1,"k":2}</~parameter></~invoke></~calls>"#;
    for (format, text) in [
        ("hermes", hermes(r#"{"k":"a","s":"one","k":"b","s":"two"}"#)),
        ("hermes", hermes(r#"{"x":[{"k":1,"\u006b":2}]}"#)),
        ("hermes", hermes(r#""{\"k\":1,\"k\":2}""#)),
        ("pythonic", "[t(k=1, k=2)]".into()),
        ("gemma4", "<|tool_call>call:t{o:{k:1,k:2}}<tool_call|>".into()),
        ("qwen3-xml", qwen("<parameter=k>a</parameter><parameter=k>b</parameter>")),
        ("qwen3-xml", qwen("<parameter=o>{'k': 1, 'k': 2}</parameter>")),
        ("minimax-m3", minimax.replace('<', "]<]minimax[>[<")),
        ("deepseek-dsml", dsml.replace('~', "｜DSML｜ ")),
    ] {
        check(&schema, format, &text, Err("`k` is given twice"));
    }
    check(&schema, "hermes", &hermes(r#"{"o":"{\"k\":1,\"k\":2}"}"#), Err("object"));
    check(&schema, "hermes", &hermes(r#"{"o":{"k":1,"k":1}}"#), Ok(r#"{"o":{"k":1}}"#));
    let text = qwen(r#"<parameter=s>{"k":1,"k":2}</parameter>"#);
    check(&schema, "qwen3-xml", &text, Ok(r#"{"s":"{\"k\":1,\"k\":2}"}"#));
}

#[test]
fn no_default_is_taken_beside_an_unknown_key() {
    let properties = json!({"scope": {"default": "all"}, "more": {"items": {"$ref": "#"}}});
    let schema = json!({"properties": properties, "patternProperties": {"^x-": {}}, "required": ["scope"]});
    let rejected = Err("`scope` is missing, and `scop` is not a parameter");
    for (arguments, expected) in [
        (r#"{"scop":"tmp"}"#, rejected),
        (r#"{"scope":"a","more":[{"scop":"tmp"}]}"#, rejected),
        (r#"{"scope":"a","scop":"tmp"}"#, Ok(r#"{"scope":"a","scop":"tmp"}"#)),
        (r#"{"x-id":1,"more":[{}]}"#, Ok(r#"{"x-id":1,"more":[{"scope":"all"}],"scope":"all"}"#)),
    ] {
        check(&schema, "hermes", &hermes(arguments), expected);
    }
}

#[test]
fn a_key_under_a_schema_for_other_keys_is_known() {
    let rejected = Err("`unit` is missing, and `paris` is not a parameter");
    for (others, expected) in [
        (json!({"type": "number"}), Ok(r#"{"paris":3,"unit":"km"}"#)),
        (json!(true), rejected),
        (json!({}), rejected),
    ] {
        let properties = json!({"unit": {"default": "km"}});
        let schema = json!({"properties": properties, "additionalProperties": others, "required": ["unit"]});
        check(&schema, "hermes", &hermes(r#"{"paris":3}"#), expected);
    }
}
