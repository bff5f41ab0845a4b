//! What a client gets when the model's server works.

use serde_json::{Value, json};

use super::{CHAT, CUT, Proxy, events, gist, request};
use crate::support::guard::hermes;
use crate::support::model::{Answer, End};
use crate::support::{Folder, assert_has, eventually};

const OBAN: &str = r#"{"harbour":"Oban"}"#;

#[tokio::test]
async fn raw_text_becomes_chunks_in_the_order_that_the_sdks_need() {
    let proxy = Proxy::start("").await;
    let answer = Answer::says(&format!("<think>Hm</think>Yes{}", hermes("tide", OBAN)));
    let reply = proxy.ask(json!({"stream": true, "stream_options": {"include_usage": true}}), [answer]).await;
    let mut chunks = events(&reply);
    assert_eq!(chunks.pop().unwrap(), "[DONE]");
    assert!(
        chunks
            .iter()
            .all(|it| it["object"] == "chat.completion.chunk" && it["id"] == "c1" && it["model"] == "m")
    );
    let last = chunks.pop().unwrap();
    assert_eq!((&last["choices"], &last["usage"]["prompt_tokens"]), (&json!([]), &json!(10)));

    let deltas = Value::from_iter(
        chunks.iter().map(|it| json!([it["choices"][0]["delta"], it["choices"][0]["finish_reason"]])),
    );
    let start = json!({"index": 0, "id": deltas[3][0]["tool_calls"][0]["id"].as_str().unwrap(), "type": "function", "function": {"name": "tide", "arguments": ""}});
    let expected = json!([
        [{"role": "assistant"}, null],
        [{"reasoning_content": "Hm"}, null],
        [{"content": "Yes"}, null],
        [{"tool_calls": [start]}, null],
        [{"tool_calls": [{"index": 0, "function": {"arguments": OBAN}}]}, null],
        [{}, "tool_calls"],
    ]);
    assert_eq!(deltas, expected);
    assert_eq!(proxy.server.metric("toolcell_guard_calls_total").await, 1.0);
}

#[tokio::test]
async fn unknown_fields_and_usage_pass_both_ways() {
    let proxy = Proxy::start("").await;
    let odd = json!({"choices": [{"index": 0, "delta": {"content": "b", "mood": "calm"}, "logprobs": {"content": [1]}}], "timings": {"ms": 4}});
    let more =
        json!({"top_k": 3, "extra": {"a": [1.5]}, "tool_choice": "auto", "toolcell": {"hints": false}});
    let completion = proxy.ask(more, [Answer::begins("a").chunk(odd).finish("stop")]).await.expect(200);
    let message = json!({"role": "assistant", "content": "ab", "mood": "calm"});
    let choice =
        json!({"index": 0, "finish_reason": "stop", "logprobs": {"content": [1]}, "message": message});
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 3});
    let expected = json!({"id": "c1", "object": "chat.completion", "created": 7, "model": "m", "choices": [choice], "timings": {"ms": 4}, "usage": usage});
    assert_eq!(completion, expected);
    let sent = json!({"top_k": 3, "extra": {"a": [1.5]}, "tool_choice": "auto", "stream": true, "stream_options": {"include_usage": true}});
    assert_eq!(proxy.model.requests(), [request(sent)]);
}

#[tokio::test]
async fn the_finish_reason_is_true() {
    let (proxy, call) = (Proxy::start("retries = 0").await, hermes("any", "{}"));
    for (text, given, expected) in [
        ("Hi".to_owned(), "tool_calls", json!(["Hi", [], "stop"])),
        ("Hi".to_owned(), "content_filter", json!(["Hi", [], "content_filter"])),
        (call.clone(), "length", json!([null, ["any{}"], "length"])),
        (call[..call.find("{}").unwrap() + 1].to_owned(), "length", json!([CUT, [], "length"])),
        ("Hi".to_owned(), "model_length", json!(["Hi", [], "length"])),
        ("Hi".to_owned(), "eos", json!(["Hi", [], "stop"])),
        (format!("<think>Perhaps {call} or"), "server_interrupted", json!(["", [], "server_interrupted"])),
    ] {
        assert_eq!(gist(&proxy.choice(json!({}), [Answer::begins(&text).finish(given)]).await), expected);
    }
}

#[tokio::test]
async fn a_hint_is_content_unless_the_request_says_no() {
    let (proxy, answer) = (Proxy::start("").await, || [Answer::says(&hermes("tide", "{}"))]);
    assert_has(
        proxy.choice(json!({}), answer()).await["message"]["content"].as_str().unwrap(),
        "`harbour` is missing",
    );
    let quiet = proxy.choice(json!({"toolcell": {"hints": false}}), answer()).await;
    assert_eq!(gist(&quiet), json!([null, ["tide{}"], "tool_calls"]));
    assert_has(quiet["toolcell"]["hint"].as_str().unwrap(), "`harbour` is missing");
}

#[tokio::test]
async fn after_a_hard_finding_the_model_is_asked_again_once() {
    let proxy = Proxy::start("").await;
    let (bad, good) =
        (Answer::says(&format!("Well.{}", hermes("tyde", OBAN))), Answer::says(&hermes("tide", OBAN)));
    let choice = proxy.choice(json!({}), [bad.clone(), good.clone()]).await;
    assert_eq!(gist(&choice), json!(["Well.", [format!("tide{OBAN}")], "tool_calls"]));
    assert_has(proxy.model.requests()[1]["messages"][2]["content"].as_str().unwrap(), "unknown tool 'tyde'");

    let choice = proxy.choice(json!({}), [bad.clone(), bad.clone(), good.clone()]).await;
    assert_eq!((proxy.model.requests().len(), &choice["toolcell"]["stop"]), (2, &json!("rejected")));
    assert_eq!(choice["message"]["content"].as_str().unwrap().matches("Tool call rejected").count(), 1);

    let reply = proxy.ask(json!({"stream": true, "toolcell": {"mode": "stream"}}), [bad, good]).await;
    assert!(reply.text.contains("Tool call rejected") && proxy.model.requests().len() == 1, "{reply:?}");
}

#[tokio::test]
async fn the_request_limits_the_calls() {
    let proxy = Proxy::start("retries = 0\nguard.repeat_turns = 1").await;
    let earlier = json!({"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "any", "arguments": "{}"}}]});
    for (more, calls, stop) in [
        (json!({"tool_choice": "none"}), json!([]), "rejected"),
        (
            json!({"tool_choice": {"type": "function", "function": {"name": "any"}}}),
            json!(["any{}"]),
            "rejected",
        ),
        (json!({"parallel_tool_calls": false}), json!(["any{}"]), "rejected"),
        (json!({"messages": [earlier]}), json!([]), "duplicate"),
    ] {
        let choice = proxy.choice(more, [Answer::says(&(hermes("any", "{}") + &hermes("tide", OBAN)))]).await;
        assert_eq!((&gist(&choice)[1], &choice["toolcell"]["stop"]), (&calls, &json!(stop)), "{choice}");
    }
}

#[tokio::test]
async fn a_request_without_tools_gets_a_quoted_call_as_it_is() {
    let (proxy, text) = (Proxy::start("").await, format!("It sent {} then.", hermes("tide", OBAN)));
    let choice = proxy.choice(json!({"tools": null}), [Answer::says(&text)]).await;
    assert_eq!((gist(&choice), proxy.model.requests().len()), (json!([text, [], "stop"]), 1));
}

#[tokio::test]
async fn each_choice_has_a_guard_of_its_own() {
    let (proxy, texts) =
        (Proxy::start("").await, [hermes("any", "{}"), hermes("ant", "{}"), hermes("any", "{}")]);
    let mut answer = Answer::begins("");
    for at in 0..texts[0].len() {
        let parts = texts
            .iter()
            .zip(0..)
            .map(|(text, index)| json!({"index": index, "delta": {"content": text[at..=at]}}));
        answer = answer.chunk(json!({"choices": Value::from_iter(parts)}));
    }
    let answer = answer.chunk(json!({"choices": [{"index": 2, "finish_reason": "stop"}]})).finish("stop");
    let completion = proxy.ask(json!({"n": 3}), [answer, Answer::says("Sorry.")]).await.expect(200);
    let called = json!([null, ["any{}"], "tool_calls"]);
    let gists = Value::from_iter(completion["choices"].as_array().unwrap().iter().map(gist));
    assert_eq!(gists, json!([called, ["Sorry.", [], "stop"], called]));
    assert_eq!(proxy.model.requests()[1]["n"], 1);
}

#[tokio::test]
async fn a_stop_or_a_client_that_leaves_cancels_the_model() {
    let proxy = Proxy::start("").await;
    let is_cancelled =
        async || eventually("the model is cancelled", async || proxy.model.answering() == 0).await;
    let choice =
        proxy.choice(json!({}), [Answer::begins(&hermes("any", "{}").repeat(2)).then(End::Stall)]).await;
    assert_eq!(choice["toolcell"]["stop"], "duplicate");
    is_cancelled().await;
    assert_eq!(proxy.server.metric(r#"toolcell_guard_stops_total{reason="duplicate"}"#).await, 1.0);

    for stream in [true, false] {
        proxy.model.will([Answer::begins("Hello").then(End::Stall)]);
        let request =
            proxy.server.request("POST", CHAT, "").body(request(json!({"stream": stream})).to_string());
        let client = tokio::spawn(async { request.send().await.unwrap().text().await });
        eventually("the model answers", async || proxy.model.answering() == 1).await;
        client.abort();
        is_cancelled().await;
    }
}

#[tokio::test]
async fn the_start_of_a_calls_arguments_is_logged_only_at_debug() {
    for (filter, logged) in [(&[][..], 0), (&["--log", "toolcell=debug"], 120 - r#"{"x":""#.len())] {
        let proxy = Proxy::with_flags(Folder::with(&[]), "", filter).await;
        proxy.choice(json!({}), [Answer::says(&hermes("any", json!({"x": "é".repeat(500)})))]).await;
        proxy.server.logs("released a call").await;
        assert_eq!(proxy.server.log().matches('é').count(), logged);
    }
}

#[tokio::test]
async fn content_may_come_in_parts() {
    let text = |text| json!({"type": "text", "text": text});
    let parts = json!({"content": [{"type": "thinking", "thinking": [text("Hm")]}, text("Hi")]});
    let choice =
        Proxy::start("").await.choice(json!({}), [Answer::begins("").delta(parts).finish("stop")]).await;
    assert_eq!(choice["message"], json!({"role": "assistant", "reasoning_content": "Hm", "content": "Hi"}));
}

#[tokio::test]
async fn a_rejection_that_cannot_be_retried_is_shown() {
    let last = json!({"choices": [{"delta": {"content": hermes("rm", "{}")}, "finish_reason": "length"}]});
    let choice = Proxy::start("").await.choice(json!({}), [Answer::begins("").chunk(last)]).await;
    assert_has(choice["message"]["content"].as_str().unwrap(), "Tool call rejected: unknown tool 'rm'");
}

#[tokio::test]
async fn the_usage_right_after_a_stop_is_counted() {
    let chunk = json!({"choices": [{"delta": {"content": hermes("rm", "{}")}}]});
    // The answer is sent in one piece, so that the test does not depend on timing.
    let bad = Answer::begins("")
        .raw(&format!("data: {chunk}\n\ndata: {}\n\n", json!({"usage": {"prompt_tokens": 5}})));
    let completion = Proxy::start("").await.ask(json!({}), [bad, Answer::says("Sorry.")]).await.expect(200);
    assert_eq!(completion["usage"]["prompt_tokens"], 15);
}
