//! REST, the probes, request limits, shutdown, and what an operator can see.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{Folder, Reply, Server, assert_has, eventually, finish, scripted};

const ACME: &str = "/v1/tenants/acme/envs/prod";

/// Sends bytes, and returns all that comes back before the server closes.
async fn raw(server: &Server, request: &str) -> String {
    let (mut socket, mut answer) = (TcpStream::connect(&server.address).await.unwrap(), String::new());
    socket.write_all(request.as_bytes()).await.unwrap();
    socket.read_to_string(&mut answer).await.unwrap();
    answer
}

#[tokio::test]
async fn results_pass_as_they_are_and_each_error_has_its_status() {
    let folder = Folder::with(&["unruly"]);
    folder.write("big.wasm", scripted(json!({"answer": "[123456789012345678901234567890]"})));
    folder.write("tenants/slow/unruly.toml", "limits.timeout = '100ms'");
    let server = folder.serve().await;
    assert_eq!(
        server.get(&format!("{ACME}/tools"), "").await.expect(200),
        folder.run(&["list", "--json"]).json()
    );
    assert_eq!(
        Reply::to(server.request("POST", &format!("{ACME}/tools/component:big/run"), "")).await.text,
        "[123456789012345678901234567890]"
    );
    let full = server.call("acme", "unruly/draw?full=true", json!({})).await.expect(200);
    assert_eq!(full["attachments"][0], json!({"media_type": "image/png", "data": "iVBORw=="}));

    let note = |then| json!({"text": "", "then": then});
    for (tenant, tool, arguments, status, kind, words) in [
        ("acme", "unruly/ecko", json!({}), 404, "unknown_tool", "unknown component tool 'unruly/ecko'"),
        ("acme", "unruly/note", json!({"text": 1}), 422, "invalid_arguments", "/text"),
        ("acme", "unruly/refuse", json!({}), 400, "tool", "not today"),
        ("acme", "unruly/note", note("panic"), 500, "trap", "crashed"),
        ("slow", "unruly/note", note("sleep"), 504, "timeout", "100ms"),
        ("..%2Facme", "unruly/echo", json!({}), 422, "invalid_arguments", "not a valid tenant id"),
        ("%FF", "unruly/echo", json!({}), 422, "invalid_arguments", "UTF-8"),
        ("acme", "unruly/echo?full=maybe", json!({}), 422, "invalid_arguments", "full"),
        ("acme", "unruly", json!({}), 404, "unknown_tool", "no such route"),
    ] {
        server.call(tenant, tool, arguments).await.refuses(status, kind, words);
    }
    server.get(&format!("{ACME}/tools/unruly/echo"), "").await.refuses(
        405,
        "invalid_arguments",
        "another method",
    );
    let not_text = server.request("POST", &format!("{ACME}/tools/unruly/echo"), "").body(vec![0xff]);
    Reply::to(not_text).await.refuses(422, "invalid_arguments", "UTF-8");
}

#[tokio::test]
async fn a_json_body_may_be_written_as_windows_does() {
    let folder = Folder::with(&["unruly"]);
    let server = folder.serve().await;
    for (route, json) in
        [("tools/unruly/echo", json!({"value": "é"})), ("guard", json!({"format": "hermes", "text": "é"}))]
    {
        let (path, text) = (format!("{ACME}/{route}"), format!("\u{feff}{json:#}").replace('\n', "\r\n"));
        let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        for body in [text.into_bytes(), utf16] {
            let answer = Reply::to(server.request("POST", &path, "").body(body)).await.expect(200);
            assert_has(&answer.to_string(), "é");
        }
    }
}

#[tokio::test]
async fn the_description_fits_the_real_responses() {
    let folder = Folder::with(&["granted"]);
    let server = folder.write("bad.wasm", "").write("mcp.json", "{").serve().await;
    let mut description = server.get("/openapi.json", "").await.expect(200);
    for schema in description["components"]["schemas"].as_object_mut().unwrap().values_mut() {
        // The parts of a flattened schema cannot each forbid the other's members.
        if schema.get("allOf").is_none() && schema["properties"].get("max_duration_us").is_none() {
            schema["additionalProperties"] = false.into();
        }
    }
    let fill = [
        ("{tenant}", "acme"),
        ("{env}", "prod"),
        ("{plugin}", "granted"),
        ("{operation}", "keys"),
        ("{provider}", "granted__motto"),
        ("{id}", "none"),
        ("{name}", "none"),
        ("{user}", "none"),
    ];
    server.call("acme", "granted/keys", json!({})).await.expect(403);
    let mut checked = 0;
    for (template, methods) in description["paths"].as_object().unwrap() {
        let path = fill.iter().fold(template.clone(), |path, (name, value)| path.replace(name, value));
        for (method, operation) in methods.as_object().unwrap() {
            let (reply, responses) =
                (Reply::to(server.request(&method.to_uppercase(), &path, "")).await, &operation["responses"]);
            let response = responses.get(reply.status.to_string()).unwrap_or(&responses["default"]);
            let Some(schema) = response["content"]["application/json"].get("schema") else { continue };
            let schema = json!({"allOf": [schema], "components": description["components"]});
            let faults = Vec::from_iter(
                jsonschema::validator_for(&schema)
                    .unwrap()
                    .iter_errors(&reply.expect(reply.status))
                    .map(|it| it.to_string()),
            );
            assert!(faults.is_empty(), "{method} {path}: {faults:?}");
            checked += 1;
        }
    }
    assert_eq!(checked, 84);
}

#[tokio::test]
async fn an_oversized_or_slow_request_is_refused_and_runs_nothing() {
    let folder = Folder::with(&["unruly"]);
    let server = folder.serve_with("http.request_timeout = '1s'", &[]).await;
    let head =
        |more: &str| format!("POST {ACME}/tools/unruly/note HTTP/1.1\r\nHost: localhost\r\n{more}\r\n\r\n");
    let huge = json!({"text": "x".repeat(9 << 20)});
    server.call("acme", "unruly/note", huge).await.refuses(
        413,
        "invalid_arguments",
        "larger than the limit of 8 MiB",
    );
    let chunked =
        head("Transfer-Encoding: chunked") + &format!("100000\r\n{}\r\n", " ".repeat(1 << 20)).repeat(9);
    let requests = [
        chunked,
        head("Content-Length: 99") + r#"{"text": "cut"}"#,
        head(&format!("X: {}", "x".repeat(1 << 17))),
        "POST /".into(),
    ];
    let mut answers = Vec::new();
    for request in &requests {
        answers.push(raw(&server, request).await);
    }
    assert_eq!(
        Vec::from_iter(answers.iter().map(|it| it.get(9..12))),
        [Some("413"), Some("408"), Some("431"), None]
    );
    assert_has(&answers[1], "did not arrive within 1s");
    assert_eq!(
        server.call("acme", "unruly/note", json!({"text": "first"})).await.expect(200),
        json!(["first"])
    );
}

#[tokio::test]
async fn a_client_that_leaves_ends_its_call() {
    let folder = Folder::with(&["unruly"]);
    let server = folder.write("unruly.toml", "limits.timeout = '1h'").serve().await;
    tokio::select! {
        reply = server.call("acme", "unruly/note", json!({"text": "", "then": "sleep"})) => panic!("{reply:?}"),
        () = eventually("the call has begun", async || server.metric("toolcell_instance_cache_misses_total").await == 1.0) => {}
    }
    let cancelled = r#"toolcell_calls_total{plugin="unruly",outcome="cancelled"}"#;
    eventually("the call has ended", async || server.metric(cancelled).await == 1.0).await;
}

#[tokio::test]
async fn a_shutdown_lets_calls_finish_within_their_grace_and_keeps_their_records() {
    let folder = Folder::with(&["unruly"]);
    let mut server = folder.serve_with("http.shutdown_grace = '4s'", &[]).await;
    let (brief, endless, ()) = tokio::join!(
        server.call("acme", "unruly/note", json!({"text": "done", "wait_ms": 2000})),
        server.call("acme", "unruly/note", json!({"text": "", "then": "sleep"})),
        async {
            eventually("both have begun", async || {
                server.metric("toolcell_instance_cache_misses_total").await == 2.0
            })
            .await;
            server.terminate();
            server.logs("shutting down").await;
            assert!(TcpStream::connect(&server.address).await.is_err());
        }
    );
    assert_eq!(brief.expect(200), json!(["done"]));
    assert_eq!((&endless.expect(503)["may_have_run"], server.exit_code().await), (&json!(true), Some(0)));

    let trail = folder.serve().await.get(&format!("{ACME}/audit"), "").await.expect(200);
    assert_eq!([&trail[0]["outcome"], &trail[1]["outcome"]], ["cancelled", "ok"]);
}

#[tokio::test]
async fn it_lives_but_is_not_ready_until_the_first_load_ends() {
    let folder = Folder::with(&["text"]);
    // Describing this plugin takes the full five seconds.
    folder.write("tenants/globex/slow.wasm", scripted(json!({"describe": "sleep"})));
    let server = Server::start(&mut folder.serve_command("")).await;
    server.get("/readyz", "").await.refuses(503, "unavailable", "still loading");
    server.get("/healthz", "").await.expect(200);
    server.call("acme", "text/stats", json!({"text": ""})).await.expect(200);
    eventually("it is ready", async || server.get("/readyz", "").await.status == 200).await;
}

#[tokio::test]
async fn metrics_and_logs_tell_of_calls_and_their_series_are_bounded() {
    let folder = Folder::with(&["unruly"]);
    let server = folder.serve_with("", &["--log-format", "json", "--log", "toolcell=debug"]).await;
    let series = async |round: usize| {
        for tenant in (round..round + 10).map(|n| format!("tenant{n}")) {
            server.call(&tenant, "unruly/echo", json!({"value": 1})).await.expect(200);
            server.call(&tenant, "unruly/echo", json!({"value": 1})).await.expect(200);
            server.call(&tenant, &format!("{tenant}/{tenant}"), json!({})).await.expect(404);
        }
        server.get("/metrics", "").await.text.lines().count()
    };
    assert_eq!(series(0).await, series(10).await);
    for (name, expected) in [
        (r#"calls_total{plugin="unruly",outcome="ok"}"#, 40.0),
        (r#"call_duration_seconds_count{outcome="unknown_tool"}"#, 20.0),
        ("instance_cache_hits_total", 20.0),
        ("warm_instances", 20.0),
    ] {
        assert_eq!(server.metric(&format!("toolcell_{name}")).await, expected, "{name}");
    }
    assert!(server.metric(r#"toolcell_fuel_total{plugin="unruly"}"#).await > 0.0);

    server.logs(r#""tenant":"tenant19""#).await;
    let lines: Vec<Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let call = lines.iter().find(|line| line["message"] == "call").unwrap();
    assert_eq!([&call["tenant"], &call["plugin"], &call["outcome"]], ["tenant0", "unruly", "ok"]);
}

#[tokio::test]
async fn bad_settings_stop_the_start_and_say_why() {
    let folder = Folder::with(&[]);
    let (taken, junk) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), folder.aside("junk.db"));
    fs::write(&junk, "precious ".repeat(100)).unwrap();
    let (address, junk_url) = (taken.local_addr().unwrap().to_string(), format!("sqlite:{}", junk.display()));
    let silent = format!("postgres://me:hunter2@{address}/db");
    for (mut command, words) in [
        (
            folder.serve_command("[capacity]\ncals = 1"),
            "toolcell.toml: line 2: `cals` is an unknown key. Did you mean `calls`?",
        ),
        (
            folder.command(&["serve", "--listen", "0", "--config", "/missing.toml"]),
            "/missing.toml: it cannot be read",
        ),
        (folder.command(&["serve", "--listen", &address]), "cannot listen on"),
        (folder.command(&["serve", "--listen", "0.0.0.0:0"]), "first run `toolcell keys create --admin`"),
        (
            folder.command(&["serve", "--listen", "0", "--database", "mysql://me:hunter2@db"]),
            "is of an unknown kind",
        ),
        (folder.command(&["serve", "--listen", "0", "--database", &silent]), "/db cannot be opened"),
        (folder.command(&["serve", "--listen", "0", "--database", &junk_url]), "is not a database"),
    ] {
        let ended = finish(&mut command, b"");
        assert_has(&ended.stderr, words);
        assert!(ended.code == 1 && !ended.stderr.contains("hunter2"), "{ended:?}");
    }
    assert_eq!(fs::read_to_string(junk).unwrap(), "precious ".repeat(100));
}

#[tokio::test]
async fn a_full_disk_refuses_writes_and_loses_none_that_was_acknowledged() {
    let folder = Folder::with(&["granted"]);
    drop(folder.write("granted.toml", "allow.keyvalue = true").serve().await);
    let (unlimited, mut limited) = (folder.serve_command(""), Command::new("/bin/sh"));
    limited
        .args(["-c", r#"ulimit -f 1024; exec "$@""#, "sh"])
        .arg(unlimited.get_program())
        .args(unlimited.get_args());
    limited.env_clear().envs(unlimited.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let server = Server::start(limited.stderr(std::process::Stdio::piped())).await;

    let (mut stored, text) = (Vec::new(), "x".repeat(50_000));
    let refusal = loop {
        let key = format!("{:03}", stored.len());
        match server.call("acme", "granted/put", json!({"key": key, "text": text})).await {
            Reply { status: 200, .. } => stored.push(key),
            refusal => break refusal,
        }
    };
    refusal.refuses(503, "unavailable", "its disk is full");
    assert!(!stored.is_empty());
    assert_eq!(server.call("acme", "granted/keys", json!({})).await.expect(200), json!(stored));
    drop(server);

    let server = folder.serve().await;
    assert_eq!(server.call("acme", "granted/keys", json!({})).await.expect(200), json!(stored));
    assert_eq!(server.call("acme", "granted/get", json!({"key": stored.last()})).await.expect(200), text);
    server.call("acme", "granted/put", json!({"key": "more", "text": text})).await.expect(200);
}
