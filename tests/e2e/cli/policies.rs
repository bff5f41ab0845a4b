//! `toolcell inspect` on the `policy.yaml` of Wassette.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, assert_has};

const POLICY: &str = r#"
version: "1.0"
permissions:
  storage:
    allow:
      - uri: "fs:///srv/papers/**"
        access: ["read"]
      - {uri: "fs:///srv/drafts", access: [read, write]}
      - {uri: "fs://work/**", access: [read, write]}
      - {uri: "fs:///srv/inbox", access: [write]}
      - {uri: "fs:///srv/logs/*.log", access: [read]}
      - {uri: "fs:///home/**", access: [read]}
    deny:
      - {uri: "fs:///home/ada/.ssh/**", access: [read]}
  network:
    allow:
      - host: "https://feeds.example.com/"
      - host: "http://localhost:8080"
      - host: "*.example.org"
      - host: "*.example.net"
      - cidr: "10.0.0.0/8"
      - host: "192.168.0.5:8080"
    deny:
      - cidr: "192.168.0.0/16"
      - host: "admin.example.net"
  environment:
    allow: [{key: WEATHER_KEY}]
  resources:
    limits: {cpu: "500m", memory: "256Mi"}
  ipc:
    allow: [{uri: "pipe://app"}]
"#;

fn parsed(sidecar: &str) -> Value {
    toml::from_str(sidecar).unwrap()
}

#[test]
fn a_policy_becomes_a_sidecar_that_grants_no_more() {
    let folder = Folder::with(&["granted"]);
    let path = folder.aside("policy.yaml");
    fs::write(&path, format!("\u{feff}{}", POLICY.replace('\n', "\r\n"))).unwrap();
    let sidecar = folder.run(&["inspect", path.to_str().unwrap()]).stdout;
    let allow = json!({
        "hosts": ["feeds.example.com", "localhost:8080", "*.example.org"],
        "dirs": [
            {"host": "/srv/papers", "guest": "/srv/papers", "write": false},
            {"host": "/srv/drafts", "guest": "/srv/drafts", "write": true},
        ],
        "env": ["WEATHER_KEY"],
    });
    assert_eq!(parsed(&sidecar), json!({"limits": {"memory": "256MiB"}, "allow": allow}));
    for left_out in [
        "fs://work",
        "fs:///srv/inbox",
        "192.168.0.5",
        "fs:///srv/logs/*.log",
        "fs:///home/**",
        "*.example.net",
        r#"{"cidr""#,
        "cpu",
        "ipc",
    ] {
        assert_has(&sidecar, &format!("# Left out: {left_out}"));
    }
    assert_eq!(
        folder.run(&["inspect", "granted", "--sidecar", "--policy", path.to_str().unwrap()]).stdout,
        sidecar
    );

    // A policy that only lies beside a component may be its author's, so it grants nothing yet.
    let proposed =
        folder.write("granted.policy.yaml", POLICY).run(&["inspect", "granted", "--sidecar"]).stdout;
    assert_has(&proposed, r#"# env = ["WEATHER_KEY"]"#);
    assert_eq!(parsed(&proposed), json!({"limits": {}, "allow": {}}));
}

#[test]
fn an_empty_policy_grants_nothing_and_a_wrong_one_is_refused() {
    let folder = Folder::with(&[]);
    let inspect = |text: &str| {
        fs::write(folder.aside("policy.yaml"), text).unwrap();
        folder.run(&["inspect", folder.aside("policy.yaml").to_str().unwrap()])
    };
    assert_eq!(parsed(&inspect("version: '1.0'\npermissions:\n").stdout), json!({"allow": {}}));
    for (text, words) in [
        ("version: '1.0'", "permissions"),
        ("permissions: {storage: {allow: [{uri: 'fs:///a', access: [exec]}]}}", "exec"),
        ("permissions:\n  network: [\n", "line"),
    ] {
        let refused = inspect(text);
        assert_eq!((refused.code, &*refused.stdout), (1, ""));
        assert_has(&refused.stderr, words);
    }
}
