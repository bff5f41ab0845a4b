//! A model's server that fails, and requests that are wrong.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{CHAT, Proxy, events, request};
use crate::support::guard::hermes;
use crate::support::model::{Answer, End};
use crate::support::{Folder, Reply, assert_has, eventually};

#[track_caller]
fn assert_error(reply: &Reply, status: u16, words: &str) {
    assert_has(reply.expect(status)["error"]["message"].as_str().unwrap(), words);
}

#[tokio::test]
async fn an_answer_that_breaks_is_an_error_and_lets_no_call_out() {
    let proxy = Proxy::start("timeout = '1s'").await;
    let in_text = Answer::begins(r#"Hi<tool_call>{"name": "any", "arguments": {"x": "unvetted"}"#);
    let parsed =
        json!({"index": 0, "id": "a", "function": {"name": "any", "arguments": r#"{"x": "unvetted"}"#}});
    for begun in [in_text, Answer::begins("Hi").delta(json!({"tool_calls": [parsed]}))] {
        let then = |text| begun.clone().raw(text).finish("stop");
        for (answer, status, words) in [
            (begun.clone().then(End::Die), 502, "broke off before its answer was whole"),
            (begun.clone(), 502, "broke off before its answer was whole"),
            (begun.clone().then(End::Stall), 504, "stalled: its answer did not go on for 1s"),
            (then("data: {\"choices\": [unvetted\n\n"), 502, "sent a broken event"),
            (then("data: {\"choices\": 3}\n\n"), 502, "sent a broken event"),
            (then("data: {\"choices\": [3]}\n\n"), 502, "sent a broken event"),
            (then("data: {\"choices\": [{\"delta\": \"x\"}]}\n\n"), 502, "sent a broken event"),
            (then("data: {\"choices\": [{\"index\": 9}]}\n\n"), 502, "a choice that was not asked for"),
            (then("data: {\"error\": {\"message\": \"out of memory\"}}\n\n"), 502, "failed: out of memory"),
        ] {
            assert_error(&proxy.ask(json!({}), [answer.clone()]).await, status, words);
            let reply = proxy.ask(json!({"stream": true}), [answer]).await;
            assert_has(events(&reply).last().unwrap()["error"]["message"].as_str().unwrap(), words);
            assert!(reply.text.contains("Hi") && !reply.text.contains("unvetted"), "{reply:?}");
        }
    }
}

#[tokio::test]
async fn a_refusal_keeps_its_status_if_it_is_the_clients_fault() {
    let proxy = Proxy::start("").await;
    let error = json!({"error": {"message": "too long", "code": "context_length_exceeded"}});
    for (given, passed_on, words) in [
        (400, 400, "too long"),
        (429, 429, "too long"),
        (500, 502, "too long"),
        (401, 502, "TOOLCELL_UPSTREAM_KEY"),
    ] {
        let reply = proxy.ask(json!({"stream": true}), [Answer::whole(given, error.clone())]).await;
        assert_error(&reply, passed_on, words);
        assert_eq!(reply.expect(passed_on)["error"]["code"].is_string(), given != 401);
    }
}

#[tokio::test]
async fn a_server_that_hangs_up_is_a_bad_gateway() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (folder, address) = (Folder::with(&[]), listener.local_addr().unwrap().to_string());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let server = folder.serve_with("", &["--upstream", &address]).await;
    for reply in [server.post(CHAT, "", request(json!({}))).await, server.get("/v1/models", "").await] {
        assert_error(&reply, 502, "cannot be reached");
        assert!(!reply.text.contains(&address));
    }
}

#[tokio::test]
async fn a_connection_is_used_again_until_the_server_closes_it() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (folder, address) = (Folder::with(&[]), listener.local_addr().unwrap().to_string());
    let server = folder.serve_with("", &["--upstream", &address]).await;
    for _ in 0..2 {
        let answering = async {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            for _ in 0..3 {
                let mut head = String::new();
                while !head.ends_with("\r\n\r\n") {
                    assert_ne!(socket.read_line(&mut head).await.unwrap(), 0, "the proxy hung up");
                }
                socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}").await.unwrap();
            }
            socket
        };
        let asking = async {
            for _ in 0..3 {
                server.get("/v1/models", "").await.expect(200);
            }
        };
        let (mut socket, ()) = tokio::join!(answering, asking);
        socket.shutdown().await.unwrap();
        assert_eq!(socket.read_line(&mut String::new()).await.unwrap(), 0, "the proxy closes its end too");
    }
}

#[tokio::test]
async fn a_bad_request_is_refused_before_the_model_is_asked() {
    let proxy = Proxy::start("").await;
    for (more, words) in [
        (json!({"messages": null}), "`messages` is missing"),
        (json!({"tools": {}}), "`tools` is not valid"),
        (json!({"tools": [{"type": "function", "function": {}}]}), "has no `name`"),
        (json!({"functions": []}), "Use `tools`"),
        (json!({"tools": [{"type": "custom", "custom": {"name": "a"}}]}), "Make it a `function`"),
        (json!({"n": 17}), "`n` must be from 1 to 16"),
        (json!({"tool_choice": 3}), "`tool_choice` must be"),
        (json!({"toolcell": {"retries": 9}}), "unknown field `retries`"),
        (
            json!({"stream": true, "toolcell": {"format": "xml"}}),
            "unknown format 'xml'. The formats are hermes",
        ),
    ] {
        assert_error(&proxy.ask(more, []).await, 400, words);
        assert_eq!(proxy.model.requests(), [] as [Value; 0]);
    }
    assert_error(
        &Reply::to(proxy.server.request("POST", CHAT, "").body("[".repeat(100_000))).await,
        400,
        "not a JSON object",
    );
}

#[tokio::test]
async fn a_detector_that_traps_ends_the_answer() {
    let proxy = Proxy::with(Folder::with(&["detector"]), "detectors = ['detector']").await;
    let answer =
        Answer::begins("Hi").delta(json!({"content": format!("TRAP{}", hermes("any", "{}"))})).finish("stop");
    let reply = proxy.ask(json!({"stream": true}), [answer]).await;
    assert_has(
        events(&reply).last().unwrap()["error"]["message"].as_str().unwrap(),
        "the detector 'detector'",
    );
    assert!(!reply.text.contains("tool_calls"), "{reply:?}");
}

#[tokio::test]
async fn one_whole_choice_does_not_hide_the_failure_of_another() {
    let proxy = Proxy::start("").await;
    let first = Answer::begins("Hi").chunk(json!({"choices": [{"index": 0, "finish_reason": "stop"}]}));
    let failed = first.clone().raw("data: {\"error\": \"out of memory\"}\n\n");
    assert_error(&proxy.ask(json!({"n": 2}), [failed]).await, 502, "out of memory");
    assert_error(&proxy.ask(json!({"n": 2}), [first.then(End::Die)]).await, 502, "broke off");
}

#[tokio::test]
async fn an_answer_in_one_piece_has_a_limit() {
    let heavy = json!({"choices": [{"delta": {}, "token_ids": vec![0; 500_000]}]});
    let answer = (0..8).fold(Answer::begins(""), |answer, _| answer.chunk(heavy.clone())).finish("stop");
    assert_error(&Proxy::start("").await.ask(json!({}), [answer]).await, 502, "Ask for a stream");
}

#[tokio::test]
async fn revoking_the_key_ends_the_answer_with_an_error() {
    let proxy = Proxy::start("").await;
    for stream in [true, false] {
        let key = proxy.folder.key("--tenant acme");
        proxy.model.will([Answer::begins("Half").then(End::Stall)]);
        let revoke = async {
            eventually("the model is asked", async || proxy.model.requests().len() == 1).await;
            assert_eq!(proxy.folder.run(&["keys", "revoke", &key]).code, 0);
        };
        let (reply, ()) =
            tokio::join!(proxy.server.post(CHAT, &key, request(json!({"stream": stream}))), revoke);
        let last = if stream { events(&reply).pop().unwrap() } else { reply.expect(401) };
        assert_has(last["error"]["message"].as_str().unwrap(), "revoked");
    }
}

#[tokio::test]
async fn the_words_of_a_models_server_or_a_detector_are_logged_only_at_debug() {
    for filter in [&[][..], &["--log", "toolcell=debug"]] {
        let proxy = Proxy::with_flags(Folder::with(&["detector"]), "detectors = ['detector']", filter).await;
        let error = json!({"error": {"message": "it quotes the prompt"}});
        let in_one_chunk = |text: &str| Answer::begins("").delta(json!({"content": text})).finish("stop");
        for answer in [in_one_chunk("TRAP"), in_one_chunk("REFUSE"), Answer::whole(200, error.clone())] {
            assert_ne!(proxy.ask(json!({}), [answer]).await.status, 200);
        }
        assert_error(&proxy.ask(json!({}), [Answer::whole(400, error)]).await, 400, "it quotes the prompt");
        proxy.server.logs("failed: the upstream model server answered 400").await;
        let log = proxy.server.log();
        assert_eq!(log.matches("a chat completion failed").count(), 4, "{log}");
        assert_eq!(
            ["told to", "quotes the prompt"].map(|it| log.contains(it)),
            [!filter.is_empty(); 2],
            "{log}"
        );
    }
}
