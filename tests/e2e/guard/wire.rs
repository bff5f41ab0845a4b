//! Writes calls as each model family's chat template does.

use serde_json::{Map, Value};

pub const FORMATS: [&str; 18] = [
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
    "deepseek-dsml",
    "gemma4",
    "mimo",
    "hunyuan",
    "minimax-m3",
    "kimi-k3",
    "muse",
    "lfm2",
];
const MINIMAX: &str = "]<]minimax[>[";

pub type Call = (String, Map<String, Value>);

/// What ends the reasoning, if the format has a block for it.
pub fn end_of_reasoning(format: &str) -> Option<&'static str> {
    match format {
        "harmony" | "muse" => None,
        "gemma4" => Some("<channel|>"),
        "hunyuan" => Some("</think:opensource>"),
        "minimax-m3" => Some("</mm:think>"),
        "kimi-k3" => Some("<|close|>think<|sep|>"),
        _ => Some("</think>"),
    }
}

pub fn call(name: &str, arguments: Value) -> Call {
    (name.to_owned(), serde_json::from_value(arguments).unwrap())
}

/// Writes calls in a format. `is_old` chooses the older form, which some formats have.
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
        "deepseek-dsml" => {
            let (tag, section) =
                if is_old { ("｜DSML｜", "function_calls") } else { ("｜DSML｜ ", "calls") };
            let calls =
                each("", &|_, name, tags| format!("<{tag}invoke name=\"{name}\">\n{tags}</{tag}invoke>\n"));
            format!("<{tag}{section}>\n{calls}</{tag}{section}>")
        }
        "gemma4" => each("", &|_, name, literal| format!("<|tool_call>call:{name}{literal}<tool_call|>")),
        "mimo" => {
            each("", &|_, name, tags| format!("<tool_call><function={name}>{tags}</function></tool_call>"))
        }
        "hunyuan" if is_old => {
            let calls =
                each("", &|_, name, tags| format!("<tool_call>{name}<tool_sep>{tags}\n</tool_call>\n"));
            format!("<tool_calls>\n{calls}</tool_calls>")
        }
        "hunyuan" => {
            let calls = each("", &|_, name, tags| format!("<tool_call:a1>{name}{tags}</tool_call:a1>"));
            format!("<tool_calls:a1>{calls}</tool_calls:a1>")
        }
        "minimax-m3" => {
            let calls = each("", &|_, name, tags| {
                format!("{MINIMAX}<invoke name=\"{name}\">{tags}{MINIMAX}</invoke>\n")
            });
            format!("{MINIMAX}<tool_call>\n{calls}{MINIMAX}</tool_call>")
        }
        "kimi-k3" => {
            let calls = each("", &|at, name, tags| {
                format!("<|open|>call tool=\"{name}\" index=\"{}\"<|sep|>{tags}<|close|>call<|sep|>", at + 1)
            });
            format!("<|open|>tools<|sep|>{calls}<|close|>tools<|sep|>")
        }
        "muse" => each("<|eom|><|start|>assistant ", &|_, name, tags| {
            let call = format!("<atem:invoke name=\"{name}\">\n{tags}</atem:invoke>");
            format!("to={name}<|message|><atem:function_calls>\n{call}\n</atem:function_calls>")
        }),
        "lfm2" => format!("<|tool_call_start|>{}<|tool_call_end|>", write("pythonic", is_old, calls)),
        _ => unreachable!("{format}"),
    }
}

fn arguments(format: &str, is_old: bool, members: &Map<String, Value>) -> String {
    let raw =
        members.iter().map(|(key, it)| (key, it.as_str().map_or_else(|| it.to_string(), str::to_owned)));
    let line = if is_old { "\n" } else { "" };
    match format {
        "qwen3-xml" => raw.map(|(key, it)| format!("<parameter={key}>\n{it}\n</parameter>\n")).collect(),
        "mimo" => raw.map(|(key, it)| format!("<parameter={key}>{it}</parameter>")).collect(),
        "hunyuan" if !is_old => raw
            .map(|(key, it)| format!("<arg_key:a1>{key}</arg_key:a1><arg_value:a1>{it}</arg_value:a1>"))
            .collect(),
        "deepseek-dsml" => {
            let tag = if is_old { "｜DSML｜parameter" } else { "｜DSML｜ parameter" };
            raw.map(|(key, it)| {
                format!("<{tag} name=\"{key}\" string=\"{}\">{it}</{tag}>\n", members[key].is_string())
            })
            .collect()
        }
        "kimi-k3" => raw
            .map(|(key, it)| {
                let kind = if members[key].is_string() { "string" } else { "object" };
                format!("<|open|>argument key=\"{key}\" type=\"{kind}\"<|sep|>{it}<|close|>argument<|sep|>")
            })
            .collect(),
        "muse" => {
            raw.map(|(key, it)| format!("<atem:parameter name=\"{key}\">{it}</atem:parameter>\n")).collect()
        }
        "gemma4" => gemma(&members.clone().into()),
        "minimax-m3" => elements(&members.clone().into()),
        "glm" | "hunyuan" => raw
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

fn gemma(value: &Value) -> String {
    let key = |key: &str| {
        if key.is_empty() || !key.chars().all(char::is_alphanumeric) {
            gemma(&key.into())
        } else {
            key.to_owned()
        }
    };
    match value {
        Value::String(text) => format!("<|\"|>{text}<|\"|>"),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(gemma)).join(",")),
        Value::Object(members) => {
            format!(
                "{{{}}}",
                Vec::from_iter(members.iter().map(|(name, it)| format!("{}:{}", key(name), gemma(it))))
                    .join(",")
            )
        }
        other => other.to_string(),
    }
}

fn elements(value: &Value) -> String {
    let element = |key: &str, it| format!("{MINIMAX}<{key}>{}{MINIMAX}</{key}>", elements(it));
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(|it| element("item", it)).collect(),
        Value::Object(members) => members.iter().map(|(key, it)| element(key, it)).collect(),
        other => other.to_string(),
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
