//! `hosts`, and the proxy that is then a server's only way out. `tests/interop` has Node's clients, curl and TLS.

use std::os::unix::fs::PermissionsExt;

use axum::Router;
use axum::extract::Request;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::confinement::{allowed, printed, put, run, shell};
use super::mock::{SCRIPT, folder_with, on_stdio};
use crate::support::{Folder, assert_has};
use crate::workspace::confinement::System;

/// Starts a site that repeats each request, and returns its address.
async fn site() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let repeat = async |request: Request| {
        let line = format!("{} {}", request.method(), request.uri());
        let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap();
        format!("{line} {}", body.len())
    };
    tokio::spawn(async move { axum::serve(listener, Router::new().fallback(repeat)).await });
    address
}

fn with_hosts(hosts: Value) -> Folder {
    folder_with(json!({"s": on_stdio(json!({"hosts": hosts, "env": {"NO_PROXY": "*"}}))}))
}

fn python(code: &str) -> String {
    let imports = "from urllib.request import urlopen; import os, socket";
    let proxy = "proxy = lambda: socket.create_connection(os.environ['http_proxy'][7:].split(':'))";
    format!("python3 - <<'END'\n{imports}\n{proxy}\n{code}\nEND\n")
}

fn get(address: &str) -> String {
    python(&format!("urlopen('http://{address}/')"))
}

fn connect_directly(address: &str) -> String {
    python(&format!("socket.create_connection('{address}'.split(':'))"))
}

fn tunnel(address: &str) -> String {
    let requests = format!(r"CONNECT {address} HTTP/1.1\r\n\r\nGET /inside HTTP/1.0\r\n\r\n");
    python(&format!(
        "it = proxy(); it.sendall(b'{requests}'); assert b'GET /inside 0' in it.makefile('rb').read()"
    ))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_reaches_its_hosts_through_the_proxy_and_nothing_else() {
    let (listed, other) = (site().await, site().await);
    let folder = with_hosts(json!([listed]));
    let scripts = [
        get(&listed),
        tunnel(&listed),
        get(&other),
        tunnel(&other),
        connect_directly(&listed),
        connect_directly(&other),
    ];
    for system in [System::AsItIs, System::Unprivileged] {
        assert_eq!(allowed(system, &folder, "default", &scripts), scripts[..2]);
    }
    let post = python(&format!("print(urlopen('http://{listed}/a?b', b'x' * 3000000).read().decode())"));
    assert_eq!(printed(System::AsItIs, &mut shell(&folder, "default", &post)), "POST /a?b 3000000");
    let log = run(System::AsItIs, &mut shell(&folder, "default", &get(&other))).stderr;
    assert_has(&log, &format!(r#"add to its entry in mcp.json: "hosts": ["{other}"]"#));

    for hosts in [json!([]), json!(["*"])] {
        let scripts = [get(&listed), get(&listed.replace("127.0.0.1", "localhost"))];
        assert_eq!(allowed(System::AsItIs, &with_hosts(hosts), "default", &scripts), scripts[..0]);
    }
    let open = folder_with(json!({"s": on_stdio(json!({}))}));
    printed(System::AsItIs, &mut shell(&open, "default", &connect_directly(&other)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_launcher_reaches_its_registry_only_until_the_server_answers() {
    let (registry, programs) = (site().await, tempfile::tempdir().unwrap());
    let folder_for = |name| {
        let program = programs.path().join(name);
        put(&program, &format!("#!/bin/sh -e\n{}exec python3 \"$1\"", get(&registry)));
        std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
        let env = json!({"npm_config_registry": format!("http://{registry}")});
        folder_with(
            json!({"s": on_stdio(json!({"command": program, "args": [SCRIPT], "env": env, "hosts": []}))}),
        )
    };
    assert!(allowed(System::AsItIs, &folder_for("npx"), "default", &[get(&registry)]).is_empty());
    let failure = folder_for("other").run(&["check", "--json"]).json()["mcp_error"].to_string();
    assert_has(&failure, &format!("It is confined, and it was refused a connection to {registry}"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_proxy_bounds_connections_and_heads_and_refuses_nonsense() {
    let listed = site().await;
    let script = python(&format!(
        r"
def status(request):
    it = proxy(); it.sendall(request); return it, it.recv(12)[9:].decode()
held = [status(b'CONNECT {listed} HTTP/1.1\r\n\r\n') for _ in range(256)]
print(*set(code for _, code in held), proxy().recv(12)[9:].decode())
held.clear()
while status(b'?\r\n\r\n')[1] == '503': pass
head = b'CONNECT {listed} HTTP/1.1\r\nx: '.ljust(32 * 1024 - 4, b'x')
for request in [head, head + b'x', b'GET / HTTP/1.1', b'CONNECT *:1 HTTP/1.1', b'\xff\x00']:
    print(status(request + b'\r\n\r\n')[1])"
    ));
    let statuses = printed(System::AsItIs, &mut shell(&with_hosts(json!([listed])), "default", &script));
    assert_eq!(statuses, "200 503\n200\n431\n400\n400\n400");
}
