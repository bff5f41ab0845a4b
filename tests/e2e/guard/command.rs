//! `toolcell guard`.

use std::fs;

use serde_json::{Value, json};

use crate::support::guard::{hermes, tools};
use crate::support::{Finished, Folder, assert_has, finish};

fn guard(tools: impl AsRef<[u8]>, flags: &str, input: impl AsRef<[u8]>) -> Finished {
    let folder = Folder::with(&[]);
    fs::write(folder.aside("tools.json"), tools).unwrap();
    let mut command = folder.command(&Vec::from_iter(["guard"].into_iter().chain(flags.split(' '))));
    finish(command.arg("--tools").arg(folder.aside("tools.json")), input.as_ref())
}

#[test]
fn it_prints_the_outcome_whatever_the_chunks() {
    let text = format!(
        "\u{feff}Hm é</think>Here.{}",
        hermes("tide", r#"{"days": 12345678901234567890123, "path": "a"}"#)
    );
    for flags in ["--chunk 1", "--chunk 7 --mode stream", "--mode HOLD"] {
        let done =
            guard(tools().to_string(), &format!("--format hermes --in-reasoning --cwd /w {flags}"), &text);
        assert_has(
            &done.stdout,
            r#""name":"tide","arguments":{"days":12345678901234567890123,"path":"/w/a"}}]"#,
        );
        let outcome = done.json();
        assert_eq!(
            Vec::from_iter(outcome.as_object().unwrap().keys()),
            ["content", "reasoning", "calls", "hint", "stop"]
        );
        assert_eq!(
            json!([done.code, outcome["content"], outcome["reasoning"], outcome["stop"]]),
            json!([0, "Here.", "Hm é", null])
        );
        assert_has(outcome["hint"].as_str().unwrap(), "`harbour` is missing");
    }
}

#[test]
fn a_stop_is_no_failure_and_events_come_a_line_each() {
    let (tools, text) =
        (tools().to_string(), hermes("any", "{}") + &hermes("tide", r#"{"harbour": "Oban", "days": []}"#));
    let done = guard(&tools, "--format hermes --mode stream", &text);
    assert_eq!(
        (done.code, done.json()["calls"].as_array().unwrap().len(), &done.json()["stop"]),
        (0, 1, &json!("rejected"))
    );

    let lines = guard(&tools, "--format hermes --events", &text).stdout;
    let kinds =
        Value::from_iter(lines.lines().map(|it| serde_json::from_str::<Value>(it).unwrap()["type"].take()));
    assert_eq!(kinds, json!(["call-start", "call-args", "call-end", "content", "stop"]));
}

#[test]
fn the_tools_may_be_in_any_of_the_usual_shapes() {
    let schema = json!({"properties": {"days": {"type": "integer"}}});
    let shapes =
        ["parameters", "input_schema", "inputSchema"].map(|key| json!([{"name": "tide", key: schema}]));
    let from_windows = format!("\u{feff}{:#}\r\n", json!({"tools": tools()})).replace('\n', "\r\n");
    for tools in shapes.map(|it| it.to_string()).into_iter().chain([from_windows]) {
        let done = guard(
            tools,
            "--format GLM",
            "<tool_call>tide<arg_key>days</arg_key><arg_value>3</arg_value></tool_call>",
        );
        assert_eq!(done.json()["calls"][0]["arguments"], json!({"days": 3}));
    }
}

#[test]
fn bad_input_is_named() {
    for (tools, flags, input, words) in [
        (
            "[]",
            "--format qwen",
            &b""[..],
            "unknown format 'qwen'. The formats are hermes, qwen3-xml, llama3-json",
        ),
        ("[", "--format glm", b"", "tools.json: it is not valid JSON"),
        ("{}", "--format glm", b"", "it must be a list of tools"),
        ("[]", "--format glm", b"a\xffb", "standard input is not UTF-8"),
        ("[]", "--format glm --chunk 0", b"", "--chunk"),
    ] {
        let done = guard(tools, flags, input);
        assert!(done.code != 0 && done.stdout.is_empty(), "{done:?}");
        assert_has(&done.stderr, words);
    }
}

#[test]
fn the_format_auto_needs_a_model_that_it_knows() {
    let run = |flags| guard(tools().to_string(), flags, "<|tool_call>call:any{}<tool_call|>");
    assert_eq!(run("--format auto --model google/gemma-4-31B-it").json()["calls"][0]["name"], "any");
    for (flags, words) in
        [("--format auto", "--model"), ("--format auto --model gemma-3", "'gemma-3' is not known")]
    {
        let done = run(flags);
        assert_eq!(done.code, 2);
        assert_has(&done.stderr, words);
    }
}
