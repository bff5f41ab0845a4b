//! What the operator sets for each model, and what a request may change of it.

use serde_json::json;

use super::{CHAT, Proxy, gist, request};
use crate::support::guard::hermes;
use crate::support::model::{Answer, Model};
use crate::support::{Folder, Server, assert_has, finish};

#[tokio::test]
async fn each_model_has_its_server_format_and_key() {
    let (folder, models) = (Folder::with(&[]), [Model::start().await, Model::start().await]);
    let settings = format!(
        "[models.'a/1.5']\nupstream = '{}/v1/'\nformat = 'pythonic'\nkey_env = 'KEY_A'\nrequest.model = 'real'\n\
         [models.b]\nupstream = '{}'\nformat = 'pythonic'\ninput = 'calls'",
        models[0].url, models[1].url
    );
    let key = folder.key("--role call --tenant acme");
    let server = Server::start(folder.serve_command(&settings).env("KEY_A", "sesame")).await;
    let ask = async |more| {
        models.iter().for_each(|model| model.will([Answer::says("[any()]")]));
        server.post(CHAT, &key, request(more)).await
    };
    let called = json!([null, ["any{}"], "tool_calls"]);
    assert_eq!(gist(&ask(json!({"model": "a/1.5"})).await.expect(200)["choices"][0]), called);
    assert_eq!((&models[0].requests()[0]["model"], models[1].requests().len()), (&json!("real"), 0));
    assert_eq!(models[0].last_headers()["authorization"], "Bearer sesame");

    assert_eq!(
        gist(&ask(json!({"model": "b"})).await.expect(200)["choices"][0]),
        json!(["[any()]", [], "stop"])
    );
    assert!(!models[1].last_headers().contains_key("authorization"));
    assert_eq!(
        gist(&ask(json!({"model": "b", "toolcell": {"input": "text"}})).await.expect(200)["choices"][0]),
        called
    );

    assert_eq!(
        ask(json!({"model": "c"})).await.expect(404)["error"]["message"],
        "unknown model 'c'. The models are a/1.5, b"
    );
    assert_eq!(server.post(CHAT, "", request(json!({"model": "b"}))).await.status, 401);
}

#[tokio::test]
async fn the_models_are_those_named_and_the_servers() {
    let list = Proxy::start("[models.own]").await.server.get("/v1/models", "").await.expect(200);
    assert_eq!(
        json!([list["object"], list["data"][0]["id"], list["data"][1]]),
        json!(["list", "own", {"id": "m", "size": 1}])
    );
}

#[tokio::test]
async fn the_thinking_switch_says_where_the_output_starts() {
    let proxy = Proxy::start("[models.on]\nthinking = 'on'\n[models.never]\nthinking = 'never'").await;
    let switch = |model, flag| json!({"model": model, "chat_template_kwargs": {"enable_thinking": flag}});
    let after = |role, content, format| json!({"model": "on", "messages": [{"role": role, "content": content}], "toolcell": {"format": format}});
    for (more, is_reasoning) in [
        (json!({}), false),
        (json!({"toolcell": {"in_reasoning": true}}), true),
        (json!({"model": "on"}), true),
        (switch("on", false), false),
        (switch("m", true), true),
        (switch("never", true), false),
        (json!({"model": "on", "reasoning_effort": "off"}), false),
        (json!({"model": "on", "chat_template_kwargs": {"reasoning_effort": "no_think"}}), false),
        (json!({"reasoning_effort": "high"}), false),
        (json!({"reasoning_effort": "high", "toolcell": {"format": "hunyuan"}}), true),
        (json!({"chat_template_kwargs": {"thinking_mode": "enabled"}}), true),
        (after("assistant", "Sure:", "hermes"), false),
        (after("assistant", "<think>First", "hermes"), true),
        (after("user", "Hi", "gemma4"), false),
        (after("tool", "Noon", "gemma4"), true),
    ] {
        let message = proxy.choice(more.clone(), [Answer::says("Hm")]).await["message"].take();
        assert_eq!(message[if is_reasoning { "reasoning_content" } else { "content" }], "Hm", "{more}");
    }
    let split_by_server =
        Answer::begins("").delta(json!({"reasoning": "Hm"})).delta(json!({"content": "Hi"})).finish("stop");
    let message = proxy.choice(json!({"model": "on"}), [split_by_server]).await["message"].take();
    assert_eq!(message, json!({"role": "assistant", "reasoning": "Hm", "content": "Hi"}));
}

#[tokio::test]
async fn the_format_auto_goes_by_the_models_name() {
    let (folder, model) = (Folder::with(&[]), Model::start().await);
    let settings = "[models.fast]\nrequest.model = 'meta-llama/Llama-4-Scout'";
    let server = folder.serve_with(settings, &["--upstream", &model.url, "--format", "auto"]).await;
    for (name, text) in [
        ("qwen3:8b", hermes("any", "{}")),
        ("zai-org/GLM-4.7", "Hm</think><tool_call>any</tool_call>".to_owned()),
        ("fast", "[any()]".to_owned()),
    ] {
        model.will([Answer::says(&text)]);
        let completion = server.post(CHAT, "", request(json!({"model": name}))).await.expect(200);
        assert_eq!(gist(&completion["choices"][0]), json!([null, ["any{}"], "tool_calls"]), "{name}");
    }
    let refusal = server.post(CHAT, "", request(json!({"model": "qwen9"}))).await.expect(400);
    assert_has(refusal["error"]["message"].as_str().unwrap(), "the model 'qwen9' is not known");
}

#[tokio::test]
async fn a_chained_detector_leaves_no_way_to_read_what_it_hides() {
    let folder = Folder::with(&["redact"]);
    folder.write("redact.toml", "config.patterns = ['secret']");
    let proxy = Proxy::with(folder, "detectors = ['redact']").await;
    let delta = json!({"content": "ret.", "reasoning_details": ["secret"]});
    let spelt_out =
        json!({"choices": [{"delta": delta, "logprobs": {"content": ["secret"]}}], "raw": "secret"});
    let reply = proxy.ask(json!({}), [Answer::begins("A sec").chunk(spelt_out).finish("stop")]).await;
    assert!(reply.text.contains("A [redacted].") && !reply.text.contains("secret"), "{reply:?}");
}

#[tokio::test]
async fn the_guards_numbers_are_settings() {
    let proxy = Proxy::start("retries = 0\nguard = { cwd = '/w', max_call_bytes = '1KiB' }").await;
    let say = async |path: &str| {
        proxy.choice(json!({}), [Answer::says(&hermes("any", json!({"path": path})))]).await
    };
    assert_eq!(gist(&say("a").await)[1], json!([r#"any{"path":"/w/a"}"#]));
    assert_has(&say(&"a".repeat(1024)).await.to_string(), "larger than the size limit of 1024 bytes");
}

#[tokio::test]
async fn a_wrong_setting_keeps_the_server_from_starting() {
    let (folder, model) = (Folder::with(&[]), Model::start().await);
    for (settings, flags, words) in [
        (
            "",
            &["--upstream", &model.url, "--format", "qwen"][..],
            "unknown format 'qwen'. The formats are hermes",
        ),
        ("", &["--upstream", "ftp://a"], "must be an address such as"),
        ("", &["--upstream", "localhost:80800"], "must be an address such as"),
        ("", &["--upstream", "http://[::1]:8o81/v1"], "must be an address such as"),
        ("", &["--upstream", "http://bücher.test"], "in ASCII"),
        ("", &["--format", "hermes"], "Name the model's server with --upstream"),
        ("[models.a]\nformat = 'hermes'", &[], "upstream"),
        ("[models.a]\nformat = 'auto'", &["--upstream", &model.url], "the model 'a' is not known"),
        ("proxy.input = 'raw'", &[], r#"must be one of "text", "calls""#),
        ("proxy.guard.cwd = 'src'", &[], "must be an absolute path"),
        ("proxy.guard.max_cals = 1", &[], "max_calls"),
    ] {
        let done = finish(folder.serve_command(settings).args(flags), b"");
        assert_ne!(done.code, 0);
        assert_has(&done.stderr, words);
    }
}

#[tokio::test]
async fn the_operators_fields_are_merged_into_the_request() {
    let proxy =
        Proxy::start("request = { stop = ['END'], extra.a = 1 }\n[models.m]\nrequest.extra.b = 2").await;
    proxy.choice(json!({"stop": "Observation:", "extra": {"a": 0, "c": 3}}), [Answer::says("Hi")]).await;
    let sent = proxy.model.requests().remove(0);
    assert_eq!(
        json!([sent["stop"], sent["extra"]]),
        json!([["Observation:", "END"], {"a": 1, "b": 2, "c": 3}])
    );
}
