//! Calls that a model's server has parsed take the same way through the guard.

use toolcell::StreamEvent::{self, Call, CallArgs, CallEnd, CallFullArgs, CallStart, Content, Text, Tokens};

use super::scope;
use crate::support::guard::{Guarded, options};

fn start(index: u32, name: &str) -> StreamEvent {
    CallStart { index, id: None, name: name.into() }
}

fn part(index: u32, fragment: &str) -> StreamEvent {
    CallArgs { index, fragment: fragment.into() }
}

async fn in_both_modes(events: &[StreamEvent]) -> [Guarded; 2] {
    let scope = scope().await;
    let run = async |mode| {
        let (mut stream, mut deltas) =
            (scope.guard(options("hermes").set("mode", mode)).await.unwrap(), Vec::new());
        for event in events {
            deltas.extend(stream.feed(vec![event.clone()]).await.unwrap());
        }
        deltas.into_iter().chain(stream.finish().await.unwrap()).collect()
    };
    [run("hold").await, run("stream").await]
}

#[tokio::test]
async fn a_call_is_repaired_however_it_arrives() {
    let (written, end) = (r#"{"harbour":"Oban","days":"3"}"#, CallEnd { index: 5 });
    let full = CallFullArgs { index: 5, arguments: written.into() };
    for events in [
        vec![Call { index: 5, id: None, name: "tide".into(), arguments: written.into() }],
        vec![start(5, "tide"), part(5, &written[..14]), part(5, &written[14..]), end.clone()],
        vec![start(5, "tide"), part(5, &written[..14]), full.clone(), end.clone()],
        vec![start(5, "tide"), full, end],
        vec![start(5, "tide"), part(5, written)],
    ] {
        for got in in_both_modes(&events).await {
            assert_eq!(got.arguments(), r#"{"harbour":"Oban","days":3}"#, "{events:?}");
        }
    }
}

#[tokio::test]
async fn calls_may_interleave_and_text_is_flushed_before_them() {
    let events = [
        Text("a <tool".into()),
        start(1, "any"),
        start(0, "tide"),
        part(0, r#"{"days""#),
        part(1, "{}"),
        part(0, ":1}"),
    ];
    for got in in_both_modes(&events).await {
        let calls = Vec::from_iter(got.calls.iter().map(|it| (&*it.name, &*it.arguments)));
        assert_eq!((&*got.content, calls), ("a <tool", vec![("any", "{}"), ("tide", r#"{"days":1}"#)]));
    }
}

#[tokio::test]
async fn a_call_that_is_bad_or_unfinished_is_not_released() {
    for (events, stop) in [
        (vec![start(0, "tide"), part(0, r#"{"harbour": "Ob"#)], "truncated"),
        (vec![start(0, "tide")], "truncated"),
        (vec![start(0, "tide"), part(0, r#"{"harbour": "Oban"}{}"#), CallEnd { index: 0 }], "rejected"),
        (vec![start(0, "rm"), CallEnd { index: 0 }], "rejected"),
    ] {
        for got in in_both_modes(&events).await {
            assert_eq!((got.calls, got.stop.as_deref()), (vec![], Some(stop)), "{events:?}");
        }
    }
}

#[tokio::test]
async fn arguments_without_a_start_are_dropped_and_counted() {
    let mut stream = scope().await.guard(options("hermes")).await.unwrap();
    assert_eq!(stream.feed(vec![part(3, "{"), part(3, "}"), CallEnd { index: 3 }]).await.unwrap(), []);
    assert_eq!(stream.finish().await.unwrap(), []);
    assert_eq!(stream.counters()["stream-guard"]["dropped_fragments"], 2);
}

#[tokio::test]
async fn token_ids_come_out_once_and_in_order() {
    let mut stream = scope().await.guard(options("hermes")).await.unwrap();
    let mut feed =
        async |id, text: &str| stream.feed(vec![Tokens(vec![id]), Text(text.into())]).await.unwrap();
    assert_eq!(feed(1, "a<").await, [Tokens(vec![1]), Content("a".into())]);
    assert_eq!(feed(2, "to").await, [Tokens(vec![2])]);
    assert_eq!(feed(3, "y").await, [Tokens(vec![3]), Content("<toy".into())]);
}

#[tokio::test]
async fn a_rejection_is_an_event_for_a_caller_that_asks_for_one() {
    let mut stream = scope().await.guard(options("hermes").set("rejection_events", true)).await.unwrap();
    let events = stream.feed_text(r#"<tool_call>{"name": "rm", "arguments": {"all": true}}"#).await.unwrap();
    let [StreamEvent::Rejection(rejection), StreamEvent::Stop(_)] = events.as_slice() else {
        panic!("{events:?}")
    };
    assert!(rejection.message.contains("unknown tool 'rm'"), "{rejection:?}");
    assert_eq!(
        (rejection.name.as_deref(), rejection.arguments.as_deref()),
        (Some("rm"), Some(r#"{"all": true}"#))
    );
}
