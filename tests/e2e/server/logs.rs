//! Users' data stays out of a server's log, unless the operator asks for `debug`.

use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use crate::support::{Folder, Server, assert_has};

/// Has guests print, log and panic, and returns the log once the last of it has arrived.
async fn log_after_calls(server: &Server) -> String {
    server.call("acme", "unruly/chatter", json!({"line": "a-private", "times": 1})).await.expect(200);
    let crashed = server.call("acme", "unruly/note", json!({"text": "", "then": "b-private"})).await;
    crashed.refuses(500, "trap", "b-private");
    server.call("acme", "wasi_drafts/log", json!({"text": "c-private"})).await.expect(200);
    server.call("acme", "unruly/chatter", json!({"line": "last", "times": 1})).await.expect(200);
    server.logs("logged last").await;
    server.log()
}

#[tokio::test]
async fn what_a_guest_prints_or_logs_as_an_error_reaches_a_servers_log_only_at_debug() {
    let folder = Folder::with(&["unruly", "wasi_drafts"]);
    let log = log_after_calls(&folder.serve().await).await;
    let private = Vec::from_iter(log.lines().filter(|line| line.contains("-private")));
    let [logged, info, warning] = private[..] else { panic!("{log}") };
    assert_has(logged, "INFO logged a-private");
    assert_has(info, "INFO shop: c-private");
    assert_has(warning, "WARN shop: c-private");
    assert_eq!(log.matches("ERROR the plugin logged an error").count(), 1, "{log}");

    let log = log_after_calls(&folder.serve_with("", &["--log", "toolcell=debug"]).await).await;
    for words in ["printed a-private", "complained a-private", "not implemented: b-private"] {
        assert_has(&log, words);
    }
    assert_eq!(log.matches("shop: c-private").count(), 6, "{log}");
}

#[test]
fn a_command_run_by_hand_shows_a_guests_output_and_a_stdio_server_does_not() {
    let (folder, arguments) = (Folder::with(&["unruly"]), json!({"line": "hi", "times": 1}));
    let by_hand = folder.run(&["call", "unruly", "chatter", &arguments.to_string()]);
    for words in ["INFO logged hi", "INFO printed hi", "INFO complained hi"] {
        assert_has(&by_hand.stderr, words);
    }

    let client = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let messages = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "unruly__chatter", "arguments": arguments}}),
    ];
    let input = String::from_iter(messages.map(|message| format!("{message}\n")));
    let mut server = folder.command(&["serve", "--stdio"]).spawn().unwrap();
    server.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
    let mut answers = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    assert!(answers.any(|line| line.unwrap().contains(r#""id":2"#)));
    let log = String::from_utf8(server.wait_with_output().unwrap().stderr).unwrap();
    assert_has(&log, "logged hi");
    assert!(!log.contains("printed") && !log.contains("complained"), "{log}");
}

#[tokio::test]
async fn an_upstream_servers_standard_error_is_treated_as_a_guests() {
    let folder = Folder::with(&[]);
    // The upstream server prints a private word, and lives until it is greeted.
    let script = "echo $0-private >&2; read greeting";
    folder.write(
        "mcp.json",
        json!({"mcpServers": {"a": {"command": "sh", "args": ["-c", script, "d"]}}}).to_string(),
    );
    let (usual, verbose) = (folder.serve().await, folder.serve_with("", &["--log", "toolcell=debug"]).await);
    usual.reload().await;
    verbose.reload().await;
    verbose.logs("DEBUG d-private").await;
    assert!(!usual.log().contains("d-private"), "{}", usual.log());
}
