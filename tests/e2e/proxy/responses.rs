//! OpenAI's Responses API. The official SDK and Codex read it in `tests/interop`.

use serde_json::{Value, json};

use super::{Proxy, events};
use crate::support::guard::hermes;
use crate::support::model::{Answer, End};
use crate::support::{Reply, assert_has};

async fn ask(proxy: &Proxy, more: Value, answers: impl IntoIterator<Item = Answer>) -> Reply {
    let function = |name| json!({"type": "function", "name": name, "parameters": {"type": "object"}});
    let grammar = json!({"type": "grammar", "syntax": "lark", "definition": "start: PATCH"});
    let tools = json!([
        function("any"),
        {"type": "custom", "name": "patch", "format": grammar},
        {"type": "namespace", "name": "mcp__sea__", "tools": [function("tide")]},
        {"type": "web_search"},
    ]);
    let mut request = json!({"model": "m", "input": "Hi", "tools": tools});
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    proxy.model.will(answers);
    proxy.server.post("/v1/responses", "", request).await
}

#[tokio::test]
async fn a_response_can_be_sent_back_as_input() {
    let proxy = Proxy::start("").await;
    let calls = hermes("patch", json!({"input": "a\nb"})) + &hermes("mcp__sea__tide", "{}");
    let response =
        ask(&proxy, json!({}), [Answer::says(&format!("<think>Hm</think>So{calls}"))]).await.expect(200);
    let [_, _, patch, tide] = response["output"].as_array().unwrap().as_slice() else { panic!("{response}") };
    assert_eq!(
        json!([patch["type"], patch["name"], patch["input"]]),
        json!(["custom_tool_call", "patch", "a\nb"])
    );
    assert_eq!(
        json!([tide["type"], tide["namespace"], tide["name"]]),
        json!(["function_call", "mcp__sea__", "tide"])
    );
    assert_eq!(json!([response["status"], response["usage"]["total_tokens"]]), json!(["completed", 13]));
    assert_has(&proxy.model.requests()[0]["tools"][1].to_string(), "start: PATCH");

    let image = json!({"type": "input_image", "image_url": "data:image/png;base64,AA"});
    let mut input =
        vec![json!({"role": "developer", "content": "Be kind."}), json!({"role": "user", "content": "Hi"})];
    input.extend(response["output"].as_array().unwrap().clone());
    input.push(json!({"type": "custom_tool_call_output", "call_id": patch["call_id"], "output": "Done"}));
    input.push(json!({"type": "function_call_output", "call_id": tide["call_id"], "output": [image]}));
    ask(&proxy, json!({"instructions": "Be brief.", "input": input}), [Answer::says("Yes")])
        .await
        .expect(200);
    let call = |item: &Value, name, arguments| json!({"id": item["call_id"], "type": "function", "function": {"name": name, "arguments": arguments}});
    let calls = [call(patch, "patch", r#"{"input":"a\nb"}"#), call(tide, "mcp__sea__tide", "{}")];
    let expected = json!([
        {"role": "system", "content": "Be brief.\n\nBe kind."},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "So", "reasoning_content": "Hm", "tool_calls": calls},
        {"role": "tool", "content": "Done", "tool_call_id": patch["call_id"]},
        {"role": "tool", "content": "(The result is attached to the next message.)", "tool_call_id": tide["call_id"]},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}]},
    ]);
    assert_eq!(proxy.model.requests()[0]["messages"], expected);
}

#[tokio::test]
async fn a_custom_call_without_its_input_is_not_released() {
    let answers =
        [Answer::says(&hermes("patch", "{}")), Answer::says(&hermes("patch", json!({"patch": "a"})))];
    let response = ask(&Proxy::start("").await, json!({}), answers).await.expect(200);
    assert_eq!(json!([response["output"][0]["type"], response["output"][1]]), json!(["message", null]));
    assert_eq!(response["toolcell"]["stop"], "rejected");
}

#[tokio::test]
async fn no_part_of_a_call_gets_out_before_it_has_passed() {
    let proxy = Proxy::start("mode = 'stream'\nretries = 0").await;
    let begun = Answer::begins(r#"So<tool_call>{"name": "any", "arguments": {"x": "unvetted", "#);
    for (answer, last) in
        [(begun.clone().finish("length"), "response.incomplete"), (begun.then(End::Die), "response.failed")]
    {
        let reply = ask(&proxy, json!({"stream": true}), [answer]).await;
        let events = events(&reply);
        assert!(events.iter().zip(0..).all(|(event, number)| event["sequence_number"] == number));
        assert_eq!(events.last().unwrap()["type"], last);
        assert!(!reply.text.contains("unvetted") && !reply.text.contains("function_call"), "{reply:?}");
    }
}

#[tokio::test]
async fn a_bad_request_gets_openais_error_with_the_parameter() {
    let proxy = Proxy::start("").await;
    let twice = json!({"type": "function", "name": "a"});
    for (more, parameter) in [
        (json!({"input": null}), "input"),
        (json!({"input": 3}), "input"),
        (json!({"model": null}), "model"),
        (json!({"previous_response_id": "resp_1"}), "previous_response_id"),
        (json!({"background": true}), "background"),
        (json!({"input": [{"type": "item_reference", "id": "a"}]}), "input.0.type"),
        (json!({"input": [{"type": "function_call", "name": "a", "arguments": "{}"}]}), "input.0.call_id"),
        (
            json!({"input": [{"role": "user", "content": [{"type": "input_image", "file_id": "f"}]}]}),
            "input.0.content.0.file_id",
        ),
        (json!({"tools": [{"type": "file_search"}]}), "tools.0.type"),
        (json!({"tools": [twice, twice]}), "tools.1.name"),
    ] {
        let error = ask(&proxy, more, []).await.expect(400)["error"].take();
        assert_eq!(json!([error["type"], error["param"]]), json!(["invalid_request_error", parameter]));
        assert_eq!(proxy.model.requests(), [] as [Value; 0]);
    }
    assert!(proxy.server.get("/v1/responses/resp_1", "").await.expect(404)["error"]["message"].is_string());
}

#[tokio::test]
async fn a_tool_that_the_clients_search_has_found_can_be_called() {
    let (proxy, tools) =
        (Proxy::start("").await, json!([{"type": "tool_search", "execution": "client", "parameters": {}}]));
    let search = Answer::says(&hermes("tool_search", json!({"query": "tide"})));
    let call = ask(&proxy, json!({"tools": tools}), [search]).await.expect(200)["output"][0].take();
    assert_eq!(json!([call["type"], call["arguments"]]), json!(["tool_search_call", {"query": "tide"}]));

    let found =
        json!([{"type": "namespace", "name": "sea", "tools": [{"type": "function", "name": "tide"}]}]);
    let input = json!([
        {"type": "agent_message", "content": [{"type": "encrypted_content", "encrypted_content": "Find the tide."}]},
        {"type": "web_search_call", "status": "completed"},
        call,
        {"type": "tool_search_output", "call_id": call["call_id"], "tools": found},
        {"type": "additional_tools", "tools": found},
    ]);
    let answers = [Answer::says(&hermes("sea__tide", "{}"))];
    let call =
        ask(&proxy, json!({"tools": tools, "input": input}), answers).await.expect(200)["output"][0].take();
    assert_eq!(json!([call["namespace"], call["name"]]), json!(["sea", "tide"]));
    let sent = proxy.model.requests().remove(0);
    assert_eq!(json!([sent["messages"][0]["content"], sent["tools"][2]]), json!(["Find the tide.", null]));
    assert_has(sent["messages"][2]["content"].as_str().unwrap(), "sea__tide");
}
