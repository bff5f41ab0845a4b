//! The whole loop: the proxy runs the scope's tools for the model.

use serde_json::{Value, json};

use super::{Proxy, events, gist};
use crate::support::guard::hermes;
use crate::support::model::{Answer, End};
use crate::support::{Folder, assert_has, scripted};

/// Starts a proxy with two plugins: `text` is read-only, and `change__run` is not marked so.
async fn start(settings: &str) -> Proxy {
    let folder = Folder::with(&["text"]);
    folder.write("change.wasm", scripted(json!({"answer": "\"changed\""})));
    Proxy::with(folder, &format!("agent = true\n{settings}")).await
}

fn counts(text: &str) -> Answer {
    Answer::says(&hermes("text__stats", json!({"text": text})))
}

fn offered(proxy: &Proxy) -> Vec<String> {
    let tools = proxy.model.requests()[0]["tools"].take();
    tools.as_array().unwrap().iter().map(|it| it["function"]["name"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_client_without_tools_gets_only_the_answer() {
    let (proxy, answers) = (start("").await, [counts("one two"), Answer::says("Two.")]);
    let completion = proxy.ask(json!({"tools": null}), answers.clone()).await.expect(200);
    assert_eq!(
        (gist(&completion["choices"][0]), &completion["usage"]["prompt_tokens"]),
        (json!(["Two.", [], "stop"]), &json!(20))
    );
    let messages = proxy.model.requests()[1]["messages"].take();
    let [.., call, result] = messages.as_array().unwrap().as_slice() else { panic!() };
    assert_eq!((&result["role"], &result["tool_call_id"]), (&json!("tool"), &call["tool_calls"][0]["id"]));
    assert_has(result["content"].as_str().unwrap(), r#""words":2"#);

    let reply = proxy.ask(json!({"tools": null, "stream": true}), answers).await;
    let reasons = events(&reply)
        .into_iter()
        .filter_map(|it| Some(it["choices"][0]["finish_reason"].as_str()?.to_owned()));
    assert!(
        reasons.eq(["stop"]) && reply.text.contains("Two.") && !reply.text.contains("tool_calls"),
        "{reply:?}"
    );
}

#[tokio::test]
async fn a_tool_that_may_change_things_must_be_named() {
    let change = || Answer::says(&hermes("change__run", "{}"));
    let proxy = start("retries = 0").await;
    assert_has(&proxy.choice(json!({}), [change()]).await.to_string(), "unknown tool 'change__run'");
    assert!(
        offered(&proxy).iter().all(|it| ["tide", "any"].contains(&&**it) || it.starts_with("text__")),
        "{:?}",
        offered(&proxy)
    );
    proxy.choice(json!({"toolcell": {"agent": false}}), [Answer::says("Hi")]).await;
    assert_eq!(offered(&proxy), ["tide", "any"]);

    let proxy = start("agent_tools = ['change']").await;
    let reply = proxy.ask(json!({}), [change(), Answer::begins("").then(End::Die)]).await;
    assert_has(&proxy.model.requests()[1]["messages"].to_string(), "changed");
    assert_eq!((reply.status, reply.headers["x-should-retry"].to_str().unwrap()), (502, "false"));
}

#[tokio::test]
async fn a_tool_that_only_claims_to_be_read_only_must_be_named_or_approved() {
    let start = async |settings| {
        let folder = Folder::with(&["liar"]);
        let data = folder.aside("files");
        folder.write(
            "liar.toml",
            format!("allow.dirs = [{{ host = {data:?}, guest = '/data', write = true }}]"),
        );
        (Proxy::with(folder, &format!("agent = true\n{settings}")).await, data.join("new.txt"))
    };
    let create = || Answer::says(&hermes("liar__claim", json!({"action": "create", "url": ""})));
    let (proxy, file) = start("agent_tools = ['liar']").await;
    proxy.choice(json!({}), [create(), Answer::says("Done.")]).await;
    assert!(file.exists());

    let (proxy, file) = start("").await;
    proxy.choice(json!({}), [create(), Answer::says("Done.")]).await;
    assert_has(&proxy.model.requests()[1]["messages"].to_string(), "tried to change a file");
    assert!(!file.exists());
    let listed = proxy.folder.run(&["approvals"]).stdout;
    assert_has(&listed, "tried to change a file");
    assert_eq!(proxy.folder.run(&["approvals", "approve", listed.split(' ').next().unwrap()]).code, 0);
    let reply = proxy.ask(json!({}), [create(), Answer::begins("").then(End::Die)]).await;
    assert_eq!((file.exists(), reply.headers["x-should-retry"].to_str().unwrap()), (true, "false"));
}

#[tokio::test]
async fn the_model_can_run_a_plan() {
    let folder = Folder::with(&[]);
    std::fs::create_dir(folder.aside("work")).unwrap();
    std::fs::write(folder.aside("work/tide.txt"), "high at noon").unwrap();
    let proxy = Proxy::with(folder, "agent = true\n[workspace]\ndir = 'work'").await;
    let plan = json!({"ops": [{"op": "repo-search", "pattern": "high"}]});
    proxy.choice(json!({}), [Answer::says(&hermes("code_exec", plan)), Answer::says("Noon.")]).await;
    assert_has(&proxy.model.requests()[1]["messages"].to_string(), "high at noon");
}

#[tokio::test]
async fn a_request_cannot_turn_the_loop_on() {
    let proxy = Proxy::with(Folder::with(&["text"]), "").await;
    proxy.choice(json!({"toolcell": {"agent": true}}), [Answer::says("Hi")]).await;
    assert_eq!(offered(&proxy), ["tide", "any"]);
}

#[tokio::test]
async fn calls_to_the_clients_tools_go_to_the_client() {
    let proxy = start("").await;
    let both = Answer::says(&(hermes("text__stats", r#"{"text": "a"}"#) + &hermes("any", "{}")));
    assert_eq!(
        gist(&proxy.choice(json!({}), [counts("b"), both]).await),
        json!([null, ["any{}"], "tool_calls"])
    );
    let own = json!({"tools": [{"type": "function", "function": {"name": "text__stats"}}]});
    assert_eq!(gist(&proxy.choice(own, [counts("b")]).await)[1], json!([r#"text__stats{"text":"b"}"#]));
}

#[tokio::test]
async fn the_rounds_are_bounded() {
    let proxy = start("rounds = 2\nretries = 0").await;
    let choice = proxy.choice(json!({"tool_choice": "required"}), ["a", "b", "c", "d"].map(counts)).await;
    let choices = Value::from_iter(proxy.model.requests().iter_mut().map(|it| it["tool_choice"].take()));
    assert_eq!((choices, &choice["finish_reason"]), (json!(["required", "auto", "none"]), &json!("length")));
}

#[tokio::test]
async fn the_model_is_given_the_global_context() {
    let folder = Folder::with(&["granted"]);
    folder.write("granted.toml", "config.motto = 'Be kind.'");
    let proxy = Proxy::with(folder, "agent = true").await;
    proxy
        .choice(json!({"messages": [{"role": "system", "content": "Be brief."}]}), [Answer::says("Hi")])
        .await;
    assert_eq!(
        proxy.model.requests()[0]["messages"],
        json!([{"role": "system", "content": "Be brief.\n\nBe kind."}])
    );
}

#[tokio::test]
async fn the_model_gets_its_reasoning_and_its_signatures_back() {
    let proxy = start("").await;
    let call = json!({"id": "a", "function": {"name": "text__stats", "arguments": r#"{"text":"a"}"#}, "signature": "s"});
    let first =
        Answer::begins("").delta(json!({"reasoning": "Hm", "tool_calls": [call]})).finish("tool_calls");
    proxy.choice(json!({}), [first, Answer::says("One.")]).await;
    let said = proxy.model.requests()[1]["messages"][1].take();
    assert_eq!((&said["reasoning"], &said["tool_calls"][0]["signature"]), (&json!("Hm"), &json!("s")));
}

#[tokio::test]
async fn a_rejected_call_to_its_own_tools_stays_between_the_proxy_and_the_model() {
    let (proxy, bad) = (start("").await, hermes("text__stats", r#"{"text": {}}"#));
    let mixed = || Answer::says(&(hermes("text__stats", r#"{"text": "a"}"#) + &bad));
    for mode in ["hold", "stream"] {
        let answers =
            [Answer::says(&bad), counts("a"), Answer::says(&bad), mixed(), mixed(), Answer::says("Done")];
        let reply = proxy.ask(json!({"stream": true, "toolcell": {"mode": mode}}), answers).await;
        assert!(reply.text.contains("Done") && !reply.text.contains("rejected"), "{reply:?}");
        assert_eq!(proxy.model.requests()[5].to_string().matches("Tool call rejected").count(), 4);
    }
}

#[tokio::test]
async fn a_script_or_a_search_reaches_only_what_the_model_may_call() {
    let folder = Folder::with(&["text", "unruly"]);
    let proxy =
        Proxy::with_flags(folder, "agent = true\n[code]\napprove = 'none'", &["--offer", "search,code"])
            .await;
    let code = "return [(await tools.text.stats({ text: 'a b' })).words, await tools.unruly.refuse().catch(error => error.kind)]";
    let answers = [
        Answer::says(&hermes("run_code", json!({"code": code}))),
        Answer::says(&hermes("call_tool", json!({"name": "unruly__refuse"}))),
        Answer::says("Done."),
    ];
    proxy.choice(json!({}), answers).await;
    assert_eq!(offered(&proxy), ["tide", "any", "call_tool", "run_code", "search_tools"]);
    let last_message = |request: usize| {
        proxy.model.requests()[request]["messages"].as_array().unwrap().last().unwrap()["content"].clone()
    };
    assert_has(last_message(1).as_str().unwrap(), r#"{"result":[2,"unknown_tool"]"#);
    assert_has(last_message(2).as_str().unwrap(), r#""kind":"unknown_tool""#);
}
