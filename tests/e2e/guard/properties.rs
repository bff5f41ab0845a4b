//! What holds for any text, wherever it is cut. Each test has a fixed seed.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use toolcell::GuardOptions;

use super::scope;
use super::wire::{Call, FORMATS, call, end_of_reasoning, write};
use crate::support::guard::{Guarded, cut, options};

/// Texts that are awkward in a value, yet in no order end one: see "Where a raw value ends" in the manual.
const SNIPPETS: [&str; 30] = [
    "tea",
    " ",
    "\n",
    "\r\n",
    "\t",
    "\"",
    "'",
    "\\",
    "\\n",
    "é",
    "潮",
    "🦀",
    "\u{1}",
    "{",
    "}",
    "]",
    ")",
    ";",
    "null",
    "007",
    "&amp;",
    "```",
    "<tool_call>",
    "</think>",
    "</parameter>.",
    "</arg_value>.",
    "[TOOL_CALLS]",
    "<|call|>",
    "<｜tool▁call▁end｜>",
    "<|tool_call_end|>",
];
const KINDS: [&str; 7] = ["string", "integer", "number", "boolean", "null", "array", "object"];
const NAMES: [&str; 3] = ["tide", "ferry.look-up", "function"];

fn text(random: &mut Rng) -> String {
    (0..random.usize(..6)).map(|_| random.choice(SNIPPETS).unwrap()).collect()
}

fn value(random: &mut Rng, kind: &str, depth: usize) -> Value {
    let inner = |random: &mut Rng| {
        let kind = random.choice(&KINDS[..if depth < 2 { 7 } else { 5 }]).unwrap();
        value(random, kind, depth + 1)
    };
    match kind {
        "string" => text(random).into(),
        "integer" => random.i64(..).into(),
        "number" => ((random.f64() - 0.5) * 10_f64.powi(random.i32(-20..20))).into(),
        "boolean" => random.bool().into(),
        "null" => Value::Null,
        "array" => (0..random.usize(..3)).map(|_| inner(random)).collect(),
        _ => Value::Object((0..random.usize(..3)).map(|_| (text(random), inner(random))).collect()),
    }
}

/// Each tool has one parameter of each type, named as the type is.
fn typed(format: &str) -> GuardOptions {
    let properties = Map::from_iter(KINDS.map(|kind| (kind.to_owned(), json!({"type": kind}))));
    let tools = NAMES.map(|name| json!({"name": name, "parameters": {"properties": properties}}));
    options(format).tools(json!(tools))
}

/// Within an array or an object, `minimax-m3` has no types but the schema's, and keys that must fit in a tag.
fn flat(value: Value) -> Value {
    let text = |it: Value| Value::from(it.as_str().map_or_else(|| it.to_string(), str::to_owned));
    match value {
        Value::Array(items) => items.into_iter().map(text).collect(),
        Value::Object(members) => {
            members.into_values().zip(0..).map(|(it, at)| (format!("k{at}"), text(it))).collect()
        }
        other => other,
    }
}

fn calls(random: &mut Rng, format: &str) -> Vec<Call> {
    let value = |random: &mut Rng, kind| match value(random, kind, 0) {
        value if format == "minimax-m3" => flat(value),
        value => value,
    };
    let (mut names, mut kinds) = (NAMES, KINDS);
    random.shuffle(&mut names);
    let names = &names[..random.usize(1..=3)];
    let call = |name: &&str| {
        random.shuffle(&mut kinds);
        let kinds = &kinds[..random.usize(..5)];
        (name.to_string(), kinds.iter().map(|kind| (kind.to_string(), value(random, kind))).collect())
    };
    names.iter().map(call).collect()
}

fn in_either_mode(options: GuardOptions, random: &mut Rng) -> GuardOptions {
    options.set("mode", if random.bool() { "hold" } else { "stream" })
}

#[tokio::test]
async fn every_vector_passes_however_it_is_cut() {
    let (scope, mut random) = (scope().await, Rng::with_seed(1));
    let cases =
        include_str!("../../data/guard.jsonl").lines().map(|it| serde_json::from_str::<Value>(it).unwrap());
    assert_eq!(cases.clone().count(), 132);
    for (case, mode) in cases.flat_map(|case| [(case.clone(), "hold"), (case, "stream")]) {
        let (text, expected) = (case["text"].as_str().unwrap(), &case["expect"]);
        let options =
            options(case["format"].as_str().unwrap()).tools(case["tools"].clone()).set("mode", mode);
        let at_random = [4, 12, 60].map(|most| cut(text, || random.usize(1..=most)));
        for chunks in [vec![text], cut(text, || 1)].into_iter().chain(at_random) {
            let got = Guarded::run(&scope, &options, &chunks).await;
            let trimmed = |key: &str| expected[key].as_str().unwrap_or_default().trim();
            assert_eq!(
                (got.content.trim(), got.reasoning.trim(), got.values().to_string(), &got.stop),
                (trimmed("content"), trimmed("reasoning"), expected["calls"].to_string(), &None),
                "{} in {mode} mode",
                case["id"]
            );
        }
    }
}

#[tokio::test]
async fn generated_calls_come_back_equal() {
    let (scope, mut random) = (scope().await, Rng::with_seed(2));
    for format in FORMATS.repeat(60) {
        let calls = calls(&mut random, format);
        let (text, options) =
            (write(format, random.bool(), &calls), in_either_mode(typed(format), &mut random));
        let got = Guarded::run(&scope, &options, &cut(&text, || random.usize(1..12))).await;
        let expected =
            Value::from_iter(calls.iter().map(|(name, it)| json!({"name": name, "arguments": it})));
        // The arguments are compared as text, since the keys must keep their order.
        assert_eq!(
            (got.values().to_string(), &*got.content, got.stop),
            (expected.to_string(), "", None),
            "{text:?}"
        );
    }
}

#[tokio::test]
async fn an_output_that_ends_early_never_gives_a_shortened_value() {
    let (scope, mut random) = (scope().await, Rng::with_seed(3));
    for format in FORMATS.repeat(60) {
        let calls = calls(&mut random, format);
        let text = write(format, random.bool(), &calls);
        let text = &text[..text.floor_char_boundary(random.usize(..text.len()))];
        let got = Guarded::cut_off(&scope, &in_either_mode(typed(format), &mut random), text).await;
        assert!(matches!(got.stop.as_deref(), None | Some("truncated")), "{text:?}: {got:?}");
        for (released, (name, written)) in got.values().as_array().unwrap().iter().zip(&calls) {
            assert_eq!(*released, json!({"name": name, "arguments": written}), "{text:?}");
        }
    }
}

/// Where each closing tag or mark of a text starts and ends.
fn closing_tags(text: &str) -> Vec<std::ops::Range<usize>> {
    let tags = r#"(\]<\]minimax\[>\[)?</[^<>]+>|<\|close\|>\w+<\|sep\|>|<[^<>]*(end|call|eom)[|｜]>|<\|"\|>"#;
    regex::Regex::new(tags).unwrap().find_iter(text).map(|found| found.range()).collect()
}

#[tokio::test]
async fn deleting_a_closing_tag_never_moves_a_value_into_another_call() {
    let (scope, mut random) = (scope().await, Rng::with_seed(7));
    for format in FORMATS.repeat(6) {
        // Each value has the number of its call in it.
        let calls = [700, 800, 900].map(|mark| {
            let mut members = [
                ("string", json!(format!("v{mark}"))),
                ("integer", json!(mark)),
                ("array", json!([format!("i{mark}")])),
            ];
            random.shuffle(&mut members);
            call("tide", members[..random.usize(1..=3)].iter().cloned().collect())
        });
        let text = write(format, random.bool(), &calls);
        for tag in closing_tags(&text) {
            let damaged = [&text[..tag.start], &text[tag.end..]].concat();
            let options = in_either_mode(typed(format), &mut random);
            let got = Guarded::run(&scope, &options, &cut(&damaged, || random.usize(1..20))).await;
            assert!(got.calls.len() == 3 || got.stop.is_some(), "{damaged:?}: {got:?}");
            for (released, own) in got.calls.iter().zip(["700", "800", "900"]) {
                let marks =
                    ["700", "800", "900"].into_iter().filter(|mark| released.arguments.contains(mark));
                assert!(marks.eq([own]), "{damaged:?}: {got:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_call_that_is_shown_or_drafted_comes_back_as_the_same_text() {
    let (scope, mut random) = (scope().await, Rng::with_seed(8));
    for format in FORMATS.repeat(20).into_iter().filter(|it| *it != "llama3-json") {
        let written = write(format, random.bool(), &calls(&mut random, format));
        let (open, close) = random
            .choice([("\n```xml\n", "\n```"), (" `", "`"), ("\n~~~~\n", "\n~~~~"), (" ```\n", "```")])
            .unwrap();
        let shown = format!(
            "I will not run this:{open}{written}{close}{}",
            random.choice(["", "\nShall I?"]).unwrap()
        );
        let options = in_either_mode(typed(format), &mut random);
        // Between two messages of `muse` the text has ended, and the fence with it.
        if !written.contains("<|start|>") {
            let got = Guarded::run(&scope, &options, &cut(&shown, || random.usize(1..9))).await;
            assert_eq!(got, Guarded { content: shown, ..Guarded::default() }, "{format}");
        }
        if let Some(closer) = end_of_reasoning(format) {
            let reasoning = format!("Perhaps {written}\nNo.");
            let (text, options) = (format!("{reasoning}{closer}Done"), options.set("in_reasoning", true));
            let got = Guarded::run(&scope, &options, &cut(&text, || random.usize(1..9))).await;
            assert_eq!(got, Guarded { reasoning, content: "Done".into(), ..Guarded::default() }, "{format}");
        }
    }
}

#[tokio::test]
async fn damaged_text_never_traps_and_its_cuts_do_not_matter() {
    let (scope, mut random) = (scope().await, Rng::with_seed(4));
    for format in FORMATS.repeat(60) {
        let whole = format!(
            "{}{}{}",
            random.choice(["<think>", "So `", ""]).unwrap(),
            text(&mut random),
            write(format, random.bool(), &calls(&mut random, format))
        );
        let mut pieces = cut(&whole, || random.usize(1..25));
        for _ in 0..random.usize(1..4) {
            let (from, to) = (random.usize(..pieces.len()), random.usize(..pieces.len()));
            pieces[to] = random.choice(["", pieces[from], SNIPPETS[from % SNIPPETS.len()]]).unwrap();
        }
        let (text, options) = (pieces.concat(), in_either_mode(typed(format), &mut random));
        let in_pieces = Guarded::run(&scope, &options, &cut(&text, || random.usize(1..6))).await;
        assert_eq!(in_pieces, Guarded::run(&scope, &options, &[&text]).await, "{format}: {text:?}");
    }
}

#[tokio::test]
async fn text_without_markers_is_unchanged() {
    const NEAR_MISSES: [&str; 14] = [
        "<",
        "[",
        "<|",
        "<｜tool",
        "<tool_cal",
        "</tool",
        "<thin",
        "[TOOL_",
        "[tide",
        "{\"name\"",
        "to=",
        "<function",
        "<invoke ",
        "<arg_",
    ];
    let (scope, mut random) = (scope().await, Rng::with_seed(5));
    for format in FORMATS.repeat(40) {
        let words = [&SNIPPETS[..22], &NEAR_MISSES].concat();
        let text: String = (0..random.usize(..12)).map(|_| *random.choice(&words).unwrap()).collect();
        let got = Guarded::run(&scope, &options(format), &cut(&text, || random.usize(1..6))).await;
        assert_eq!(got, Guarded { content: text, ..Guarded::default() }, "{format}");
    }
}

/// Fuel is counted, not timed, so this holds on any machine.
#[tokio::test]
async fn work_is_linear_in_the_stream() {
    let scope = scope().await;
    for format in FORMATS {
        let call = |key: &str, value| {
            write(format, false, &[("tide".into(), Map::from_iter([(key.into(), value)]))])
        };
        let empty = call("string", "@".into());
        let (head, tail) = empty.split_once('@').unwrap();
        let texts: [&dyn Fn(usize) -> String; 16] = [
            &|size| call("string", "a\"<\n".repeat(size / 4).into()),
            &|size| call("array", vec![1; size / 2].into()),
            &|size| call("string", "</parameter> </arg_value> ".repeat(size / 26).into()),
            &|size| format!("{head}{}", "a".repeat(size)),
            &|size| format!("{head}{}{}", &tail[..tail.len() / 2], " ".repeat(size)),
            &|size| " ".repeat(size),
            &|size| format!("{} ", &head[..head.find("tide").unwrap()]).repeat(size / 50),
            &|size| "<parameter=a><arg_key><invoke name=\"<|tool_call_begin|>[ ".repeat(size / 56),
            &|size| format!("Look:\n```\n{}\n```", call("string", "a`\n".repeat(size / 3).into())),
            &|size| format!("Look:\n```\n{}", empty.repeat(size / 50)),
            &|size| format!("Look: {}", format!("`{head}` ").repeat(size / 50)),
            &|size| format!("<think>{}</think>", format!("{empty} or ").repeat(size / 50)),
            &|size| format!("<think>{} no</think>", empty.repeat(size / 50)),
            &|size| format!("<think>{}</think>", head.replace("tide", "x").repeat(size / 50)),
            &|size| {
                format!(
                    "<think>{}</think>{}",
                    head.replace("tide", "x").repeat(size / 50),
                    empty.replace("tide", "x")
                )
            },
            &|size| call("string", "</invoke></minimax:tool_call> ".repeat(size / 30).into()),
        ];
        for (text, mode) in texts.into_iter().zip(["hold", "stream"].repeat(8)) {
            let fuel = async |text: String| {
                let mut stream = scope.guard(typed(format).set("mode", mode)).await.unwrap();
                for chunk in cut(&text, || 32) {
                    stream.feed_text(chunk).await.unwrap();
                }
                stream.finish().await.unwrap();
                stream.usage().fuel
            };
            let (small, large) = (fuel(text(4000)).await, fuel(text(32_000)).await);
            assert!(large < small * 10, "{format}: {small} and then {large} for {:?}", text(100));
        }
    }
}
