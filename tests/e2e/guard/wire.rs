//! Writes calls as each family's template does.

use serde_json::{Map, Value};

pub const FORMATS: [&str; 10] = [
    "hermes",
    "qwen3-xml",
    "llama3-json",
    "pythonic",
    "mistral",
    "deepseek",
    "glm",
    "kimi-k2",
    "harmony",
    "invoke-xml",
];

pub type Call = (String, Map<String, Value>);

/// Three formats have an older form as well.
pub fn write(format: &str, is_old: bool, calls: &[Call]) -> String {
    let each = |joint: &str, write: &dyn Fn(usize, &str, String) -> String| {
        let written =
            calls.iter().enumerate().map(|(at, (name, it))| write(at, name, arguments(format, is_old, it)));
        Vec::from_iter(written).join(joint)
    };
    let object = |_, name: &str, json| format!(r#"{{"name": "{name}", "arguments": {json}}}"#);
    match format {
        "hermes" => {
            each("\n", &|at, name, json| format!("<tool_call>\n{}\n</tool_call>", object(at, name, json)))
        }
        "qwen3-xml" => each("\n", &|_, name, tags| {
            format!("<tool_call>\n<function={name}>\n{tags}</function>\n</tool_call>")
        }),
        "llama3-json" => each("; ", &object),
        "pythonic" => format!("[{}]", each(", ", &|_, name, keywords| format!("{name}({keywords})"))),
        "mistral" if is_old => format!("[TOOL_CALLS][{}]", each(", ", &object)),
        "mistral" => each("", &|_, name, json| format!("[TOOL_CALLS]{name}[ARGS]{json}")),
        "deepseek" => {
            let calls = each("", &|_, name, json| match is_old {
                true => format!(
                    "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n{json}\n```<｜tool▁call▁end｜>\n"
                ),
                false => format!("<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>{json}<｜tool▁call▁end｜>"),
            });
            format!("<｜tool▁calls▁begin｜>{calls}<｜tool▁calls▁end｜>")
        }
        "glm" => each("", &|_, name, tags| format!("<tool_call>{name}{tags}</tool_call>")),
        "kimi-k2" => {
            let calls = each("", &|at, name, json| {
                format!(
                    "<|tool_call_begin|>functions.{name}:{at}<|tool_call_argument_begin|>{json}<|tool_call_end|>"
                )
            });
            format!("<|tool_calls_section_begin|>{calls}<|tool_calls_section_end|>")
        }
        "harmony" => each("<|start|>assistant", &|_, name, json| {
            format!("<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>{json}<|call|>")
        }),
        "invoke-xml" => {
            let calls = each("", &|_, name, tags| format!("<invoke name=\"{name}\">\n{tags}</invoke>\n"));
            format!("<minimax:tool_call>\n{calls}</minimax:tool_call>")
        }
        _ => unreachable!("{format}"),
    }
}

fn arguments(format: &str, is_old: bool, members: &Map<String, Value>) -> String {
    let raw =
        members.iter().map(|(key, it)| (key, it.as_str().map_or_else(|| it.to_string(), str::to_owned)));
    let line = if is_old { "\n" } else { "" };
    match format {
        "qwen3-xml" => raw.map(|(key, it)| format!("<parameter={key}>\n{it}\n</parameter>\n")).collect(),
        "glm" => raw
            .map(|(key, it)| format!("{line}<arg_key>{key}</arg_key>{line}<arg_value>{it}</arg_value>"))
            .collect(),
        "invoke-xml" => {
            raw.map(|(key, it)| format!("<parameter name=\"{key}\">{it}</parameter>\n")).collect()
        }
        "pythonic" => {
            Vec::from_iter(members.iter().map(|(key, it)| format!("{key}={}", python(it)))).join(", ")
        }
        _ => serde_json::to_string(members).unwrap(),
    }
}

fn python(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    let quoted =
        |text: &str| format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'").replace('\r', "\\r"));
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(python).collect())),
        Value::Object(members) => {
            format!(
                "{{{}}}",
                joined(members.iter().map(|(key, it)| format!("{}: {}", quoted(key), python(it))).collect())
            )
        }
    }
}
