//! Calls that the model shows, drafts or sketches, and those that it means although they look so.

use serde_json::json;

use super::scope;
use super::wire::{FORMATS, call, end_of_reasoning, write};
use crate::support::guard::{Guarded, hermes, options};

fn oban(format: &str) -> String {
    write(format, false, &[call("tide", json!({"harbour": "`Oban`\n```\n</think>"}))])
}

#[tokio::test]
async fn a_call_in_code_is_meant_unless_prose_comes_before_and_the_code_is_closed() {
    let (scope, call) = (scope().await, oban("hermes"));
    for (before, after) in [
        ("```xml\n", "\n```"),
        ("Here:\n```xml\n", ""),
        ("A ` alone.\n", "\nDone.\n\nSee `x`."),
        ("A ` alone.\n\n", " See `x`."),
        ("Run:\n```sh\nls\n```", "\n```\nok\n```"),
        ("Use ``a`b`` and `c`. ", " Then `d`."),
        ("Fences are ``` in Markdown.\n\n", "\n```\nok\n```"),
    ] {
        let got = Guarded::of(&scope, &options("hermes"), &format!("{before}{call}{after}")).await;
        assert_eq!((got.calls.len(), got.content), (1, format!("{before}{after}")));
    }
}

#[tokio::test]
async fn the_real_call_after_an_example_or_a_sketch_is_released() {
    let scope = scope().await;
    for format in FORMATS.into_iter().filter(|it| *it != "llama3-json") {
        let (real, example) = (oban(format), write(format, false, &[call("any", json!({"a": "b"}))]));
        let sketch = &example[..example.rfind('b').unwrap()];
        let mut texts = vec![format!("Like this:\n```\n{example}\n```\n{real}")];
        for (closer, draft) in
            end_of_reasoning(format).into_iter().flat_map(|it| [(it, &*example), (it, sketch)])
        {
            texts.push(format!("Say {draft} or so.{closer}{real}"));
        }
        for (position, text) in texts.iter().enumerate() {
            let got = Guarded::of(&scope, &options(format).set("in_reasoning", position > 0), text).await;
            let names = Vec::from_iter(got.calls.iter().map(|it| &*it.name));
            assert_eq!((names, got.stop), (vec!["tide"], None), "{text}");
        }
    }
}

#[tokio::test]
async fn a_call_that_ends_the_reasoning_is_meant() {
    let scope = scope().await;
    for format in FORMATS.into_iter().filter(|it| *it != "llama3-json") {
        let Some(closer) = end_of_reasoning(format) else { continue };
        for after in [String::new(), format!("\n{closer}"), "\nThere.".to_owned()] {
            let text = format!("Hm.\n{}{after}", oban(format));
            let got = Guarded::of(&scope, &options(format).set("in_reasoning", true), &text).await;
            assert_eq!((got.calls.len(), got.reasoning.trim()), (1, "Hm."), "{text}");
        }
    }
}

#[tokio::test]
async fn an_output_that_is_cut_off_before_the_block_or_the_fence_closes_releases_nothing() {
    let scope = scope().await;
    for before in ["<think>Perhaps ", "Do not run:\n```\n"] {
        let text = format!("{before}{}\nBut wa", hermes("any", "{}"));
        let got = Guarded::cut_off(&scope, &options("hermes"), &text).await;
        assert!(got.calls.is_empty() && text.ends_with(&(got.reasoning + &got.content)), "{before}");
    }
}

#[tokio::test]
async fn without_tools_every_call_is_content() {
    let scope = scope().await;
    for format in FORMATS {
        let text = format!("It sent\n{}", write(format, false, &[call("tide", json!({"harbour": "Oban"}))]));
        let got = Guarded::of(&scope, &options(format).tools("[]"), &text).await;
        assert!(got.calls.is_empty() && got.stop.is_none() && got.content.contains("Oban"), "{got:?}");
        // The header of a message is no part of its text.
        assert!(got.content == text || end_of_reasoning(format).is_none(), "{got:?}");
    }
}

#[tokio::test]
async fn an_output_that_is_bare_json_is_the_answer() {
    let (scope, options) = (scope().await, options("hermes").set("in_reasoning", true));
    for (text, reasoning, content) in [
        (r#"{"a": "</think>"}"#, "", r#"{"a": "</think>"}"#),
        ("[1, 2", "", "[1, 2"),
        ("[1] says so.</think>Yes", "[1] says so.", "Yes"),
        (r#"{"a": 1}</think>{"a": 2}"#, r#"{"a": 1}"#, r#"{"a": 2}"#),
    ] {
        let got = Guarded::of(&scope, &options, text).await;
        assert_eq!((&*got.reasoning, &*got.content), (reasoning, content));
    }
    let mut stream =
        scope.guard(options.set("response_format", json!({"type": "json_object"}))).await.unwrap();
    assert_eq!(Guarded::from_iter(stream.feed_text(r#"{"a"#).await.unwrap()).content, r#"{"a"#);
}

#[tokio::test]
async fn a_sketch_whose_value_runs_past_the_reasoning_is_no_call() {
    let scope = scope().await;
    for format in FORMATS.into_iter().filter(|it| *it != "llama3-json") {
        let Some(closer) = end_of_reasoning(format) else { continue };
        let example = write(format, false, &[call("any", json!({"a": "b"}))]);
        let unknown = write(format, false, &[call("Tide", json!({"harbour": "Oban"}))]);
        let text = format!("Say {} or so.{closer}{unknown}", &example[..example.rfind('b').unwrap()]);
        let got = Guarded::of(&scope, &options(format).set("in_reasoning", true), &text).await;
        assert!(got.calls.is_empty(), "{text}");
    }
    let text = "<think>Maybe <tool_call><function=any><parameter=a>b. No.</think>Values end in </parameter>";
    assert!(Guarded::of(&scope, &options("qwen3-xml"), text).await.calls.is_empty());
}

#[tokio::test]
async fn a_draft_in_a_message_of_reasoning_is_reasoning() {
    let scope = scope().await;
    let muse_call = r#"to=any<|message|><atem:function_calls><atem:invoke name="any"><atem:parameter name="a">b</atem:parameter></atem:invoke></atem:function_calls>"#;
    for (format, start, draft, end) in [
        (
            "harmony",
            "<|channel|>analysis<|message|>",
            r#"<|channel|>commentary to=functions.any<|message|>{"a":"b"}"#,
            "<|end|>",
        ),
        ("muse", " to=self<|message|>", muse_call, "<|eom|>"),
    ] {
        for shown in [draft, &draft[..draft.rfind('b').unwrap()]] {
            let text =
                format!("{start}Say {shown} or not.{end}<|start|>assistant {}", draft.replace('b', "c"));
            let got = Guarded::of(&scope, &options(format), &text).await;
            assert_eq!((got.reasoning, got.stop), (format!("Say {shown} or not."), None));
            assert_eq!(Vec::from_iter(got.calls.iter().map(|it| &*it.arguments)), [r#"{"a":"c"}"#]);
        }
        let got = Guarded::of(&scope, &options(format), &format!("{start}So {draft}{end}")).await;
        assert_eq!(got.calls.len(), 1, "{format}");
    }
}
