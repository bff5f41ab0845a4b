//! The model is asked again after a call that is rejected or missing.

use serde_json::{Value, json};

use super::{Proxy, gist};
use crate::support::assert_has;
use crate::support::guard::hermes;
use crate::support::model::Answer;

const OBAN: &str = r#"{"harbour":"Oban"}"#;

fn last_messages(proxy: &Proxy) -> [Value; 2] {
    let messages = proxy.model.requests().pop().unwrap()["messages"].take();
    messages.as_array().unwrap().last_chunk().unwrap().clone()
}

#[tokio::test]
async fn the_model_is_shown_its_own_call() {
    let (proxy, good) = (Proxy::start("").await, Answer::says(&hermes("tide", OBAN)));
    proxy.choice(json!({}), [Answer::says(&format!("Well.{}", hermes("tyde", OBAN))), good.clone()]).await;
    let [said, result] = last_messages(&proxy);
    let call = &said["tool_calls"][0];
    assert_eq!(
        json!([said["content"], call["function"]]),
        json!(["Well.", {"name": "tyde", "arguments": OBAN}])
    );
    assert_eq!((&result["role"], &result["tool_call_id"]), (&json!("tool"), &call["id"]));
    assert_has(result["content"].as_str().unwrap(), "unknown tool 'tyde'");

    // A server would refuse a call whose arguments are no JSON.
    for (bad, shown, why) in [
        (hermes("tide", "{'harbour': 'Oban'}"), "{'harbour': 'Oban'}", "not valid JSON"),
        (
            r#"<tool_call>{"arguments": {"days": 1}}"#.to_owned(),
            r#"<tool_call>{"arguments": {"days": 1}}"#,
            "malformed",
        ),
        (
            r#"<tool_call>{"name": "tide", "arguments": {"harb"#.to_owned(),
            r#"{"harb"#,
            "the output ended inside",
        ),
    ] {
        let choice = proxy.choice(json!({}), [Answer::says(&bad), good.clone()]).await;
        let [said, correction] = last_messages(&proxy);
        assert_eq!(
            json!([gist(&choice)[0], said["tool_calls"], correction["role"]]),
            json!([null, null, "user"])
        );
        assert_has(said["content"].as_str().unwrap(), shown);
        assert_has(correction["content"].as_str().unwrap(), why);
    }
}

#[tokio::test]
async fn the_client_gets_a_preamble_once() {
    let proxy = Proxy::start("").await;
    for (again, expected) in [
        ("Let me look.\n", "Let me look.\n"),
        ("\nLet me look. Properly.", "Let me look.\n\n\nProperly."),
        ("Let me see.", "Let me look.\n\n\nLet me see."),
        ("Let me", "Let me look.\n\n\nLet me"),
    ] {
        let answers =
            [format!("Let me look.\n{}", hermes("tyde", OBAN)), format!("{again}{}", hermes("tide", OBAN))];
        let choice = proxy.choice(json!({}), answers.map(|it| Answer::says(&it))).await;
        assert_eq!(gist(&choice), json!([expected, [format!("tide{OBAN}")], "tool_calls"]));
    }
}

#[tokio::test]
async fn a_model_that_writes_the_words_of_a_rejection_keeps_them() {
    let (proxy, words) = (Proxy::start("").await, "Tool call rejected: so the log says.");
    let answers = [format!("{words}{}", hermes("tyde", OBAN)), hermes("tide", OBAN)];
    assert_eq!(gist(&proxy.choice(json!({}), answers.map(|it| Answer::says(&it))).await)[0], words);
}

#[tokio::test]
async fn a_call_that_is_required_is_asked_for_again() {
    let (proxy, words) = (Proxy::start("").await, Answer::says("High at noon."));
    let allowed = json!({"mode": "required", "tools": [{"type": "function", "function": {"name": "tide"}}]});
    for (tool_choice, demand) in [
        (json!("required"), "one of the tools"),
        (json!({"type": "function", "function": {"name": "tide"}}), "the tool 'tide'"),
        (json!({"type": "allowed_tools", "allowed_tools": allowed}), "one of the tools"),
    ] {
        let (more, call) =
            (json!({"tool_choice": tool_choice}), Answer::says(&format!("So:{}", hermes("tide", OBAN))));
        let choice = proxy.choice(more.clone(), [words.clone(), call]).await;
        assert_eq!(gist(&choice), json!(["So:", [format!("tide{OBAN}")], "tool_calls"]));
        let [said, asked] = last_messages(&proxy);
        assert_eq!(said["content"], "High at noon.");
        assert_has(asked["content"].as_str().unwrap(), demand);

        let choice = proxy.choice(more, [words.clone(), words.clone()]).await;
        assert_eq!(choice["toolcell"]["stop"], "no_call");
        assert_has(choice["message"]["content"].as_str().unwrap(), "High at noon.\n\nTool call missing: ");
    }
}

#[tokio::test]
async fn a_request_may_set_the_guards_limits_within_the_operators() {
    let proxy = Proxy::start("guard.max_calls = 3").await;
    let calls = String::from_iter((0..5).map(|days| hermes("any", json!({"days": days}))));
    for (limits, released, stop) in [
        (json!({"max_calls": 1}), 1, "call_cap"),
        (json!({"max_calls": 5}), 3, "call_cap"),
        (json!({"max_calls": 0}), 3, "call_cap"),
        (json!({"same_name": 2}), 2, "same_name"),
    ] {
        let choice = proxy.choice(json!({"toolcell": {"guard": limits}}), [Answer::says(&calls)]).await;
        assert_eq!(
            (gist(&choice)[1].as_array().unwrap().len(), &choice["toolcell"]["stop"]),
            (released, &json!(stop))
        );
        assert_has(choice["message"]["content"].as_str().unwrap(), "dropped");
    }
    proxy.ask(json!({"toolcell": {"guard": {"cwd": "/"}}}), []).await.expect(400);
}

#[tokio::test]
async fn an_earlier_calls_finish_reason_releases_no_later_call() {
    let call = |index, arguments| json!({"tool_calls": [{"index": index, "function": {"name": "any", "arguments": arguments}}]});
    let finish = json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]});
    let answer = Answer::begins("").delta(call(0, r#"{"a":1}"#)).chunk(finish).delta(call(1, ""));
    let proxy = Proxy::start("").await;
    proxy.ask(json!({}), [answer.clone()]).await.expect(502);
    assert_eq!(
        gist(&proxy.choice(json!({}), [answer.raw("data: [DONE]\n\n")]).await)[1],
        json!([r#"any{"a":1}"#])
    );
}
