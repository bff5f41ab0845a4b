//! Anthropic's Messages API. The official SDK and Claude Code read it in `tests/interop`.

use serde_json::{Value, json};

use super::{Proxy, events};
use crate::support::guard::hermes;
use crate::support::model::{Answer, End};
use crate::support::{Folder, Reply, assert_has};

const MESSAGES: &str = "/v1/messages?beta=true";

fn request(more: Value) -> Value {
    let tools = [json!({"name": "any", "input_schema": {"type": "object"}})];
    let mut request = json!({"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}], "tools": tools});
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

async fn ask(proxy: &Proxy, more: Value, answer: Answer) -> Reply {
    proxy.model.will([answer]);
    proxy.server.post(MESSAGES, "", request(more)).await
}

#[tokio::test]
async fn a_conversation_becomes_a_chat_completion() {
    let (proxy, text) = (Proxy::start("").await, |text| json!({"type": "text", "text": text}));
    let image =
        json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}});
    let call = |id| json!({"type": "tool_use", "id": id, "name": "any", "input": {"a": 1}});
    let results = [
        json!({"type": "tool_result", "tool_use_id": "1", "content": [image]}),
        json!({"type": "tool_result", "tool_use_id": "2", "content": "No file", "is_error": true}),
        text("Go on"),
    ];
    let more = json!({
        "system": [text("x-anthropic-billing-header: cch=1;"), text("Be brief."), text("Be kind.")],
        "messages": [
            {"role": "user", "content": [text("A"), text("B")]},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm", "signature": "s"}, text("So"), call("1"), call("2")]},
            {"role": "user", "content": results},
        ],
        "tool_choice": {"type": "auto", "disable_parallel_tool_use": true},
        "stop_sequences": ["END"],
        "metadata": {"user_id": "u"},
    });
    ask(&proxy, more, Answer::says("Yes")).await.expect(200);
    let sent = proxy.model.requests().remove(0);
    let call =
        |id| json!({"id": id, "type": "function", "function": {"name": "any", "arguments": r#"{"a":1}"#}});
    let expected = json!([
        {"role": "system", "content": "Be brief.\n\nBe kind."},
        {"role": "user", "content": "A\n\nB"},
        {"role": "assistant", "content": "So", "reasoning_content": "Hm", "tool_calls": [call("1"), call("2")]},
        {"role": "tool", "content": "(The result is attached to the next message.)", "tool_call_id": "1"},
        {"role": "tool", "content": "The call failed.\n\nNo file", "tool_call_id": "2"},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}, text("Go on")]},
    ]);
    assert_eq!(sent["messages"], expected);
    assert_eq!(
        json!([sent["max_tokens"], sent["stop"], sent["parallel_tool_calls"], sent["metadata"]]),
        json!([9, ["END"], false, null])
    );
}

#[tokio::test]
async fn an_answer_has_its_blocks_reason_and_usage() {
    let (proxy, big) = (Proxy::start("").await, r#"{"n":12345678901234567890123}"#);
    let reply =
        ask(&proxy, json!({}), Answer::says(&format!("<think>Hm</think>So{}\n", hermes("any", big)))).await;
    let message = reply.expect(200);
    let kinds = Value::from_iter(message["content"].as_array().unwrap().iter().map(|it| it["type"].clone()));
    assert_eq!(json!([kinds, message["stop_reason"]]), json!([["thinking", "text", "tool_use"], "tool_use"]));
    assert_eq!(json!([message["usage"]["input_tokens"], message["usage"]["output_tokens"]]), json!([10, 3]));
    assert_has(&reply.text, big);

    let stopped = json!({"choices": [{"delta": {}, "finish_reason": "stop", "stop_reason": "END"}]});
    for (answer, reason) in [
        (Answer::says("So"), "end_turn"),
        (Answer::begins("So").finish("length"), "max_tokens"),
        (Answer::begins("So").finish("content_filter"), "refusal"),
        (Answer::begins("So").chunk(stopped), "stop_sequence"),
    ] {
        assert_eq!(
            ask(&proxy, json!({"stop_sequences": ["END"]}), answer).await.expect(200)["stop_reason"],
            reason
        );
    }
}

#[tokio::test]
async fn no_part_of_a_call_gets_out_before_it_has_passed() {
    let proxy = Proxy::start("mode = 'stream'\nretries = 0").await;
    let begun = Answer::begins(r#"So<tool_call>{"name": "any", "arguments": {"x": "unvetted", "#);
    for (answer, last) in [(begun.clone().finish("length"), "message_stop"), (begun.then(End::Die), "error")]
    {
        let reply = ask(&proxy, json!({"stream": true}), answer).await;
        assert_eq!(events(&reply).pop().unwrap()["type"], last);
        assert!(!reply.text.contains("unvetted") && !reply.text.contains("tool_use"), "{reply:?}");
    }
}

#[tokio::test]
async fn every_failure_has_anthropics_shape() {
    let folder = Folder::with(&[]);
    let key = folder.key("--role call --tenant acme");
    let proxy = Proxy::with(folder, "").await;
    let send = async |method, key: &str, body: String| {
        Reply::to(proxy.server.request(method, MESSAGES, "").header("x-api-key", key).body(body)).await
    };
    let check = |reply: Reply, status, kind: &str, words| {
        let body = reply.expect(status);
        assert_eq!(json!([body["type"], body["error"]["type"]]), json!(["error", kind]));
        assert_has(body["error"]["message"].as_str().unwrap(), words);
    };
    let with_block = |block| json!({"messages": [{"role": "user", "content": [block]}]});
    for (more, words) in [
        (json!({"max_tokens": null}), "`max_tokens` is missing"),
        (json!({"messages": []}), "at least one message"),
        (json!({"messages": [{"role": "robot", "content": "Hi"}]}), "`messages.0.role` must be"),
        (with_block(json!({"type": "text", "text": 1})), "`messages.0.content.0.text` is not valid"),
        (with_block(json!({"type": "video"})), "is 'video'"),
        (json!({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}), "`tools.0.type`"),
        (json!({"tool_choice": "auto"}), "`tool_choice` must be an object"),
    ] {
        check(send("POST", &key, request(more).to_string()).await, 400, "invalid_request_error", words);
    }
    check(send("POST", &key, "{".into()).await, 400, "invalid_request_error", "not a JSON object");
    check(send("GET", &key, String::new()).await, 405, "invalid_request_error", "another method");
    check(send("POST", "wrong", String::new()).await, 401, "authentication_error", "unknown or revoked");
    assert_eq!(proxy.model.requests(), [] as [Value; 0]);
    proxy.model.will([Answer::whole(429, json!({"error": "slow down"}))]);
    check(send("POST", &key, request(json!({})).to_string()).await, 429, "rate_limit_error", "slow down");
}

#[tokio::test]
async fn tokens_are_estimated_without_the_model() {
    let proxy = Proxy::start("").await;
    let count = async |content: Value| {
        let request = json!({"model": "m", "messages": [{"role": "user", "content": content}]});
        proxy.server.post("/v1/messages/count_tokens", "", request).await.expect(200)["input_tokens"]
            .as_u64()
            .unwrap()
    };
    assert_eq!(count("word ".repeat(700).into()).await - count("".into()).await, 1000);
    let source = json!({"type": "base64", "media_type": "image/png", "data": "A".repeat(100_000)});
    assert!((1600..1620).contains(&count(json!([{"type": "image", "source": source}])).await));
    assert_eq!(proxy.model.requests(), [] as [Value; 0]);
}

#[tokio::test]
async fn a_prefill_is_announced_and_a_retry_goes_on_from_it() {
    let proxy = Proxy::start("thinking = 'on'").await;
    proxy.model.will([Answer::says(&format!(" yes.{}", hermes("none", "{}"))), Answer::says("</think>No.")]);
    let messages = json!([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Well,"}]);
    let message = proxy.server.post(MESSAGES, "", request(json!({"messages": messages}))).await.expect(200);
    assert_eq!(message["content"][0]["text"], " yes.\n\nNo.");
    assert_eq!(json!([message["usage"]["input_tokens"], message["usage"]["output_tokens"]]), json!([10, 6]));
    let [first, second] = &proxy.model.requests()[..] else { panic!() };
    assert_eq!(
        json!([first["continue_final_message"], second["continue_final_message"]]),
        json!([true, null])
    );
    assert_eq!(
        json!([second["messages"][1]["content"], second["messages"][2]["role"]]),
        json!(["Well, yes.", "tool"])
    );
}

#[tokio::test]
async fn a_later_turn_fits_mistrals_template_and_reuses_no_id() {
    let messages = json!([
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "abcdefghi", "name": "any", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "abcdefghi"}, {"type": "text", "text": "More"}]},
    ]);
    let (proxy, more) =
        (Proxy::start("").await, json!({"messages": messages, "toolcell": {"format": "mistral"}}));
    let message =
        ask(&proxy, more, Answer::says("[TOOL_CALLS]any[CALL_ID]abcdefghi[ARGS]{}")).await.expect(200);
    assert_eq!(message["content"][0]["name"], "any");
    assert_ne!(message["content"][0]["id"], "abcdefghi");
    let sent = proxy.model.requests().remove(0);
    let roles = Value::from_iter(sent["messages"].as_array().unwrap().iter().map(|it| it["role"].clone()));
    assert_eq!(roles, json!(["user", "assistant", "tool", "assistant", "user"]));
}

#[tokio::test]
async fn a_conversation_that_is_too_long_is_refused_in_each_agents_words() {
    let proxy = Proxy::start("").await;
    for words in
        ["the request exceeds the available context size", "This model's maximum context length is 8 tokens."]
    {
        let refusal = Answer::whole(400, json!({"error": {"message": words}}));
        let error = ask(&proxy, json!({}), refusal.clone()).await.expect(400);
        assert!(error["error"]["message"].as_str().unwrap().starts_with("prompt is too long: "));
        proxy.model.will([refusal]);
        let reply = proxy
            .server
            .post("/v1/responses", "", json!({"model": "m", "input": "Hi", "stream": true}))
            .await;
        assert_eq!(events(&reply).pop().unwrap()["response"]["error"]["code"], "context_length_exceeded");
    }
}
