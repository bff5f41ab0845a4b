//! Checks that no text makes the guard panic or release arguments that are not a JSON object, and that the result
//! depends neither on chunk boundaries nor on the mode.
//!
//! An input is a line with the format's name and the tools, and then the model's output.
#![no_main]

use serde_json::value::RawValue;
use stream_guard::{Event, Guard};

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    content: String,
    reasoning: String,
    /// The name and the arguments of each released call.
    calls: Vec<(String, String)>,
    hint: Option<String>,
    stop: Option<String>,
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((head, text)) = input.split_once('\n') else { return };
    let Some((format, tools)) = head.split_once(' ') else { return };
    let run = |mode: &str, chunks: &[&str]| {
        let in_reasoning = text.len() % 5 == 0;
        let settings = r#""cwd": "/w", "max_call_bytes": 2000"#;
        let options = format!(
            r#"{{"tools": {tools}, "format": "{format}", "mode": "{mode}", "in_reasoning": {in_reasoning}, {settings}}}"#
        );
        Guard::open(&options).ok().map(|guard| read(guard, chunks))
    };
    let characters = Vec::from_iter(text.split_inclusive(|_| true));
    let Some(held) = run("hold", &[text]) else { return };
    assert_eq!(run("hold", &characters).as_ref(), Some(&held));
    let Some(streamed) = run("stream", &[text]) else { return };
    assert_eq!(run("stream", &characters).as_ref(), Some(&streamed));

    // Stream mode also rejects a key that is repeated with an equal value.
    if !streamed.content.contains("is given twice") {
        let values = |it: &Outcome| {
            Vec::from_iter(
                it.calls.iter().map(|(_, text)| serde_json::from_str::<serde_json::Value>(text).ok()),
            )
        };
        assert_eq!(
            (values(&streamed), &streamed.content, &streamed.stop),
            (values(&held), &held.content, &held.stop)
        );
    }
});

fn read(mut guard: Guard, chunks: &[&str]) -> Outcome {
    let mut events = Vec::from_iter(chunks.iter().flat_map(|chunk| guard.feed_text(chunk)));
    events.extend(guard.finish());
    let mut outcome = Outcome::default();
    let mut open = None;
    for event in events {
        assert_eq!(outcome.stop, None);
        match event {
            Event::Content(text) => outcome.content += &text,
            Event::Reasoning(text) => outcome.reasoning += &text,
            Event::CallStart(start) => assert_eq!(open.replace((start.name, String::new())), None),
            Event::CallArgs(fragment) => open.as_mut().unwrap().1 += &fragment.text,
            Event::CallEnd(_) => outcome.calls.push(open.take().unwrap()),
            Event::Hint(hint) => assert_eq!(outcome.hint.replace(hint), None),
            Event::Stop(reason) => outcome.stop = Some(reason),
            other => panic!("{other:?} is no delta"),
        }
    }
    let is_object =
        |(_, text): &(_, String)| serde_json::from_str::<&RawValue>(text).is_ok() && text.starts_with('{');
    assert!(outcome.calls.iter().all(is_object) && !open.iter().any(is_object), "{outcome:?}, {open:?}");
    outcome
}
