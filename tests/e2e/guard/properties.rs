//! What holds for any text, wherever it is cut. Each test has a fixed seed.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use toolcell::GuardOptions;

use super::scope;
use super::wire::{Call, FORMATS, write};
use crate::support::guard::{Guarded, cut, options};

/// Awkward in a value, yet in no order the end of one: see "Where a raw value ends" in the manual.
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

fn calls(random: &mut Rng) -> Vec<Call> {
    let (mut names, mut kinds) = (NAMES, KINDS);
    random.shuffle(&mut names);
    let names = &names[..random.usize(1..=3)];
    let call = |name: &&str| {
        random.shuffle(&mut kinds);
        let kinds = &kinds[..random.usize(..5)];
        (name.to_string(), kinds.iter().map(|kind| (kind.to_string(), value(random, kind, 0))).collect())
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
    assert_eq!(cases.clone().count(), 90);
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
        let calls = calls(&mut random);
        let (text, options) =
            (write(format, random.bool(), &calls), in_either_mode(typed(format), &mut random));
        let got = Guarded::run(&scope, &options, &cut(&text, || random.usize(1..12))).await;
        let expected =
            Value::from_iter(calls.iter().map(|(name, it)| json!({"name": name, "arguments": it})));
        // As text, since the keys must keep their order.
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
        let calls = calls(&mut random);
        let text = write(format, random.bool(), &calls);
        let text = &text[..text.floor_char_boundary(random.usize(..text.len()))];
        let got = Guarded::run(&scope, &in_either_mode(typed(format), &mut random), &[text]).await;
        assert!(matches!(got.stop.as_deref(), None | Some("truncated")), "{text:?}: {got:?}");
        // The format itself says that a closing tag before the end of the output ends a raw value.
        if ["</parameter>", "</arg_value>"].iter().any(|tag| text.ends_with(tag)) {
            continue;
        }
        for (released, (name, written)) in got.values().as_array().unwrap().iter().zip(&calls) {
            assert_eq!(released["name"], *name);
            for (key, value) in released["arguments"].as_object().unwrap() {
                assert_eq!(*value, written[key], "{text:?}");
            }
        }
    }
}

#[tokio::test]
async fn damaged_text_never_traps_and_its_cuts_do_not_matter() {
    let (scope, mut random) = (scope().await, Rng::with_seed(4));
    for format in FORMATS.repeat(60) {
        let whole =
            format!("<think>{}{}", text(&mut random), write(format, random.bool(), &calls(&mut random)));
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
        let texts: [&dyn Fn(usize) -> String; 8] = [
            &|size| call("string", "a\"<\n".repeat(size / 4).into()),
            &|size| call("array", vec![1; size / 2].into()),
            &|size| call("string", "</parameter> </arg_value> ".repeat(size / 26).into()),
            &|size| format!("{head}{}", "a".repeat(size)),
            &|size| format!("{head}{}{}", &tail[..tail.len() / 2], " ".repeat(size)),
            &|size| " ".repeat(size),
            &|size| format!("{} ", &head[..head.find("tide").unwrap()]).repeat(size / 50),
            &|size| "<parameter=a><arg_key><invoke name=\"<|tool_call_begin|>[ ".repeat(size / 56),
        ];
        for (text, mode) in texts.into_iter().zip(["hold", "stream"].repeat(4)) {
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
