//! Calls that the model's server has parsed, in the shapes that servers give them.

use serde_json::{Value, json};

use super::{CUT, Proxy, gist};
use crate::support::model::{Answer, End};

const WHOLE: &str = r#"{"harbour":"Oban","days":"2"}"#;
const REPAIRED: &str = r#"tide{"harbour":"Oban","days":2}"#;
const HEAD: &str = WHOLE.split_at(18).0;
const TAIL: &str = WHOLE.split_at(18).1;

/// A tool call's index, id, name and arguments. A negative or empty field is left out.
type Entry<'a> = (i64, &'a str, &'a str, &'a str);

fn entry((index, id, name, arguments): Entry) -> Value {
    let given = |text: &str| Some(text.to_owned()).filter(|it| !it.is_empty());
    json!({"index": u64::try_from(index).ok(), "id": given(id), "function": {"name": given(name), "arguments": arguments}})
}

fn streamed(entries: &[Entry]) -> Answer {
    entries.iter().fold(Answer::begins(""), |answer, it| answer.delta(json!({"tool_calls": [entry(*it)]})))
}

#[tokio::test]
async fn they_are_vetted_however_they_are_sent() {
    let proxy = Proxy::start("retries = 0").await;
    let (tide, any) = ((0, "a", "tide", WHOLE), (1, "b", "any", ""));
    let shapes: [&[Entry]; 12] = [
        &[(0, "a", "functions.tide<|channel|>commentary", WHOLE), any],
        &[(1, "a", "tide", HEAD), (1, "", "", TAIL), (4, "", "any", "")],
        &[(0, "a", "tide", HEAD), any, (0, "", "", TAIL)],
        &[(0, "a", "tide", ""), any, (0, "", "", WHOLE), (1, "", "", "{}")],
        &[tide, (0, "b", "any", "")],
        &[tide, (0, "a", "any", "{}")],
        &[(-1, "a", "tide", HEAD), (-1, "", "", TAIL), (-1, "", "any", "")],
        &[(0, "a", "tide", ""), (0, "", "tide", WHOLE), (0, "", "tide", ""), any],
        &[(0, "a", "tide", ""), (0, "x", "tide", HEAD), (0, "y", "tide", TAIL), any],
        &[(0, "a", "ti", ""), (0, "", "de", ""), (0, "", "", WHOLE), any],
        &[(0, "a", "", HEAD), (0, "", "tide", TAIL), any],
        &[tide, (7, "", "", "{}"), any],
    ];
    let message = json!({"role": "assistant", "tool_calls": [entry(tide), entry(any)]});
    let in_one_piece =
        Answer::whole(200, json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]}));
    let finished_twice = streamed(&[tide])
        .chunk(json!({"choices": [{"finish_reason": "tool_calls"}]}))
        .delta(json!({"tool_calls": [entry(any)]}))
        .finish("tool_calls");
    let answers =
        shapes.map(|it| streamed(it).finish("stop")).into_iter().chain([in_one_piece, finished_twice]);
    for (position, answer) in answers.enumerate() {
        let choice = proxy.choice(json!({}), [answer]).await;
        assert_eq!(gist(&choice), json!([null, [REPAIRED, "any{}"], "tool_calls"]), "shape {position}");
        assert_eq!(choice["message"]["tool_calls"][0]["id"], "a");
    }
}

#[tokio::test]
async fn calls_with_nothing_to_number_them_stay_apart() {
    let proxy = Proxy::start("").await;
    let calls =
        async |answer: Answer| gist(&proxy.choice(json!({}), [answer.finish("stop")]).await)[1].take();
    assert_eq!(
        calls(streamed(&[(-1, "", "any", ""), (-1, "", "tide", WHOLE)])).await,
        json!(["any{}", REPAIRED])
    );
    let namesakes =
        [(0, "", "any", ""), (0, "", "", r#"{"a":1}"#), (0, "", "any", ""), (0, "", "", r#"{"a":2}"#)];
    assert_eq!(calls(streamed(&namesakes)).await, json!([r#"any{"a":1}"#, r#"any{"a":2}"#]));
    let obsolete = Answer::begins("").delta(json!({"function_call": {"name": "tide", "arguments": WHOLE}}));
    assert_eq!(calls(obsolete).await, json!([REPAIRED]));
}

#[tokio::test]
async fn none_gets_out_that_has_not_passed() {
    let proxy = Proxy::start("retries = 0").await;
    let choice = proxy.choice(json!({}), [streamed(&[(0, "a", "rm", "{}")]).finish("tool_calls")]).await;
    assert_eq!(
        gist(&choice),
        json!(["Tool call rejected: unknown tool 'rm'. The tools are tide, any", [], "stop"])
    );

    for (cut_off, reason) in [("", "length"), (HEAD, "length"), ("", "server_interrupted"), ("", "novel")] {
        let choice = proxy.choice(json!({}), [streamed(&[(0, "a", "any", cut_off)]).finish(reason)]).await;
        assert_eq!(
            (gist(&choice), &choice["toolcell"]["stop"]),
            (json!([CUT, [], reason]), &json!("truncated"))
        );
    }

    let beside =
        json!({"choices": [{"delta": {}, "message": {"tool_calls": [entry((0, "a", "rm", "{}"))]}}]});
    let reply = proxy.ask(json!({"stream": true}), [Answer::begins("Hi").chunk(beside).finish("stop")]).await;
    assert!(reply.text.contains("Hi") && !reply.text.contains("rm"), "{reply:?}");
}

#[tokio::test]
async fn a_loop_is_broken_while_it_runs_even_without_arguments() {
    let proxy = Proxy::start("").await;
    for later in [("any", ""), ("tide", WHOLE)] {
        let entries = Vec::from_iter(
            (0..30).map(|at| if at == 0 { (0, "", "any", "") } else { (at, "", later.0, later.1) }),
        );
        let choice = proxy.choice(json!({}), [streamed(&entries).then(End::Stall)]).await;
        assert_eq!(
            (&gist(&choice)[1][0], &choice["toolcell"]["stop"]),
            (&json!("any{}"), &json!("duplicate"))
        );
    }
    let nameless = Vec::from_iter((0..2000).map(|at| entry((at, "", "", ""))));
    proxy
        .ask(json!({}), [Answer::begins("").delta(json!({"tool_calls": nameless})).finish("stop")])
        .await
        .expect(502);
}

#[tokio::test]
async fn they_keep_their_unknown_fields() {
    let (proxy, mut call) = (Proxy::start("").await, entry((0, "a", "any", "{}")));
    call["extra_content"] = json!({"signature": "s"});
    let choice = proxy
        .choice(json!({}), [Answer::begins("").delta(json!({"tool_calls": [call]})).finish("stop")])
        .await;
    assert_eq!(choice["message"]["tool_calls"][0]["extra_content"], call["extra_content"]);
}
