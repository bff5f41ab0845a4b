//! `add`, `grant`, `connect`, completions and the man page. `tests/interop` has `push` and `pull`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finished, Folder, Site, assert_has, finish};

fn run(folder: &Folder, line: &str) -> Finished {
    finish(
        folder
            .command(&line.split(' ').collect::<Vec<_>>())
            .env("HOME", folder.aside(""))
            .current_dir(folder.aside("")),
        b"",
    )
}

fn read(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn add_offers_every_ready_made_plugin_and_overwrites_nothing() {
    let folder = Folder::with(&[]);
    let mut expected = ["tools", "detectors"].map(|kind| xtask::plugins_of_kind(kind).unwrap()).concat();
    expected.retain(|name| name != "stream-guard");
    expected.sort();
    let listed = run(&folder, "add").stdout;
    assert_eq!(listed.lines().filter_map(|line| line.split(' ').next()).collect::<Vec<_>>(), expected);

    assert_has(&run(&folder, "add JQ files --tenant acme").stderr, "granted nothing");
    assert_eq!(
        run(&folder, r#"call jq query {"filter":"add","input":[1,2]} --tenant acme"#).json(),
        json!({"results": [3]})
    );
    assert_eq!(run(&folder, "add jq --tenant acme").code, 0);

    folder.write("Text.wasm", "mine");
    assert_has(&run(&folder, "add time text").stderr, "Text.wasm exists, with other content");
    assert_has(&run(&folder, "add time jqq").stderr, "They are fetch, files, jq");
    assert!(read(&folder, "Text.wasm") == "mine" && !folder.path().join("time.wasm").exists());
    assert_eq!(run(&folder, "add text --force").code, 0);
    assert_eq!(run(&folder, "check").code, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_grant_takes_effect_and_so_does_its_revocation() {
    let (folder, site) = (Folder::with(&["fetch"]), Site::start().await);
    let fetch = || {
        let arguments = json!({"url": site.url("/")}).to_string();
        finish(folder.command(&["call", "fetch", "get", &arguments]).env("TOKEN", "sesame-sesame"), b"").code
    };
    assert_eq!(fetch(), 1);
    assert_eq!(run(&folder, &format!("grant fetch --host {} --secret key=TOKEN", site.host)).code, 0);
    assert_eq!((fetch(), site.saw("authorization")), (0, vec!["Bearer sesame-sesame".to_owned()]));
    assert_eq!(run(&folder, &format!("grant fetch --revoke --host {} --secret key", site.host)).code, 0);
    assert_eq!((fetch(), read(&folder, "fetch.toml")), (1, "[allow]\nhosts = []\n".to_owned()));
}

#[test]
fn grant_keeps_what_was_written() {
    const LINES: &str = "allow.env = [ # all\n  'A', # a\n  # Of b.\n  'B', # b\n  'C', # c\n]\n";
    const TABLE: &str = "[[allow.dirs]]\nhost = '/a' # Here.\nguest = '/a'\n";
    let folder = Folder::with(&[]);
    folder.write("p.wasm", "");
    let here = folder.aside("").canonicalize().unwrap();
    for (before, flags, after) in [
        (
            "",
            "--var LANG,TZ --call a__b --keyvalue",
            "[allow]\nenv = [\"LANG\", \"TZ\"]\ncalls = [\"a__b\"]\nkeyvalue = true\n",
        ),
        (
            "# Why.\r\n[Allow]\r\nHOSTS = ['a.io'] # Ours.\r\n",
            "--host b.io --host A.io",
            "# Why.\r\n[Allow]\r\nHOSTS = ['a.io', \"b.io\"] # Ours.\r\n",
        ),
        (
            "\u{feff}allow.env = ['A', 'B']\n",
            "--revoke --var A --keyvalue",
            "allow.env = ['B']\nallow.keyvalue = false\n",
        ),
        ("allow = {env = []}\n", "--keyvalue=1MiB", "allow = {env = [], keyvalue = \"1MiB\" }\n"),
        ("# Mine.", "--var A", "# Mine.\n[allow]\nenv = [\"A\"]\n"),
        ("allow.keyvalue = '1GiB'\n", "--keyvalue", "allow.keyvalue = '1GiB'\n"),
        (LINES, "--var D", &LINES.replace("c\n", "c\n  \"D\",\n")),
        (LINES, "--revoke --var A", &LINES.replace("  'A', # a\n", "")),
        (LINES, "--revoke --var B,C", "allow.env = [ # all\n  'A', # a\n]\n"),
        (
            &format!("# Why.\n{TABLE}{}", TABLE.replace("/a", "/b")),
            "--revoke --dir /b/",
            &format!("# Why.\n{TABLE}"),
        ),
        ("", "--dir out:/w:rw", "[allow]\ndirs = [{ host = \"HERE/out\", guest = \"/w\", write = true }]\n"),
        ("[[allow.dirs]]\nhost = '/a'\nguest = '/a'\n", "--revoke --dir /a", "[allow]\ndirs = []\n"),
    ] {
        let granted = run(folder.write("p.toml", before), &format!("grant p {flags}"));
        assert_eq!(read(&folder, "p.toml"), after.replace("HERE", here.to_str().unwrap()), "{granted:?}");
    }
}

#[test]
fn a_tenants_grant_adds_to_what_it_inherits() {
    let folder = Folder::with(&[]);
    folder.write("p.wasm", "").write("p.toml", "allow.hosts = ['a.io']").write("tenants/own/p.wasm", "");
    for (tenant, flags, hosts) in [
        ("acme", "--host b.io", "['a.io', \"b.io\"]"),
        ("globex", "--revoke --host a.io", "[]"),
        ("own", "--host b.io", "[\"b.io\"]"),
    ] {
        run(&folder, &format!("grant p --tenant {tenant} {flags}"));
        assert_eq!(read(&folder, &format!("tenants/{tenant}/p.toml")), format!("[allow]\nhosts = {hosts}\n"));
    }
}

#[test]
fn a_revocation_that_does_not_hold_fails_and_says_why() {
    let folder = Folder::with(&[]);
    folder.write("p.wasm", "").write("tenants/acme/p.toml", "allow = { env = ['A'], keyvalue = true }");
    for (before, flags, words) in [
        ("allow.env = ['A']", "--var A", "A, for tenant 'acme', by tenants/acme/p.toml"),
        ("allow.keyvalue = true", "--keyvalue", "keyvalue, for tenant 'acme'"),
        ("allow.hosts = ['a.b.io', '*.b.io']", "--host a.b.io", "a.b.io, for tenant 'default', by p.toml"),
        (
            "allow.dirs = [{ host = '/a', guest = '/a' }, { host = '/a/b', guest = '/b' }]",
            "--dir /a/b",
            "/a/b, for",
        ),
    ] {
        let revoked = run(folder.write("p.toml", before), &format!("grant p --revoke {flags}"));
        assert_has(&revoked.stderr, words);
        assert!(revoked.code == 1 && read(&folder, "p.toml").trim() != before);
    }
    folder.write("p.toml", "secrets.k = { env = 'A1', hosts = ['a.io'] }");
    assert_eq!(run(&folder, "grant p --env prod --revoke --secret k").code, 0);
    assert_eq!(read(&folder, "tenants/default/prod/p.toml"), "[secrets.k]\nhosts = []\n");
}

#[test]
fn a_bad_grant_changes_nothing() {
    let folder = Folder::with(&[]);
    folder.write("p.wasm", "");
    for (before, line, words) in [
        ("", "q --host a.io", "there is no plugin 'q'"),
        ("", "p --var A --host https://a.io/x", "`hosts`"),
        ("", "p --dir nowhere", "there is no folder"),
        ("", "p --dir a:data:rw", "DIR:/GUEST"),
        ("", "p --dir /:rw", "would withdraw the plugin: its writable folder /data overlaps"),
        ("", "p --host a.io --secret a=B --var B", "would withdraw the plugin: it could read its secret"),
        ("", "p --host a.io --secret a=ghp_abc123", "never the secret itself"),
        ("", "p --secret a=B", "needs a --host"),
        ("", "p --secret a=B --host *", "cannot be \"*\""),
        ("allow.hosts = ['a.io']", "p --revoke --host a.oi", "'a.oi' is not among its `hosts`"),
        ("[alow]", "p --host a.io", "line 1: `alow` is an unknown key"),
    ] {
        let granted = run(folder.write("p.toml", before), &format!("grant {line}"));
        assert_has(&granted.stderr, words);
        assert_eq!((granted.code, &*read(&folder, "p.toml")), (1, before));
    }
}

#[test]
fn grant_keeps_a_plugin_from_writing_the_credentials_key_and_the_database() {
    let folder = Folder::with(&[]);
    folder.write("p.wasm", "").write("p.toml", "");
    fs::create_dir(folder.aside("vault")).unwrap();
    fs::write(folder.aside("toolcell.toml"), "delivery.key_file = 'vault/credentials.key'").unwrap();
    for flags in ["--config toolcell.toml", "--database sqlite:vault/toolcell.db"] {
        let granted = run(&folder, &format!("grant p --dir vault:/v:rw {flags}"));
        assert_has(&granted.stderr, "would withdraw the plugin: its writable folder /v overlaps");
        assert_eq!((granted.code, &*read(&folder, "p.toml")), (1, ""));
    }
    assert_eq!(run(&folder, "grant p --dir vault:/v:rw").code, 0);
    assert_eq!(run(&folder, "grant p --revoke --dir vault --config missing.toml").code, 0);
}

#[test]
fn what_connect_prints_starts_a_server_from_anywhere() {
    let folder = Folder::with(&["text"]);
    for (client, key) in [
        ("claude-desktop", "mcpServers"),
        ("claude-code", "mcpServers"),
        ("cursor", "mcpServers"),
        ("vscode", "servers"),
    ] {
        let server = &run(&folder, &format!("connect {client}")).json()[key]["toolcell"];
        let mut command = Command::new(server["command"].as_str().unwrap());
        command
            .args(server["args"].as_array().unwrap().iter().filter_map(Value::as_str))
            .env_clear()
            .current_dir("/");
        let client = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
        let [hello, list] = [(1, "initialize", client), (2, "tools/list", json!({}))].map(
            |(id, method, params)| json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}),
        );
        assert_has(&finish(&mut command, format!("{hello}\n{list}\n").as_bytes()).stdout, "text__stats");
    }
}

#[test]
fn connect_merges_and_loses_nothing() {
    let folder = Folder::with(&[]);
    assert_eq!(run(&folder, "connect cursor --merge").code, 0);
    let written: Value =
        serde_json::from_slice(&fs::read(folder.aside(".cursor/mcp.json")).unwrap()).unwrap();
    assert_eq!(written, run(&folder, "connect cursor").json());

    let before = "{\n  // Mine.\n  \"servers\": {\"other\": 1e400, \"toolcell\": {\"command\": \"old\", \"args\": [\"serve\", \"--plugins=old\", \"--config\", \"kept\"], \"env\": {}}},\n}\n";
    let [file, backup] = ["mcp.json", "mcp.json.bak"].map(|name| folder.aside(name));
    fs::write(&file, before).unwrap();
    for _ in 0..2 {
        assert_eq!(run(&folder, "connect vscode --file mcp.json --tenant acme").code, 0);
    }
    let after = fs::read_to_string(&file).unwrap();
    ["// Mine.", "\"other\": 1e400", "\"env\": {}", "\"acme\"", "\"kept\""]
        .iter()
        .for_each(|words| assert_has(&after, words));
    // The paths in the file may have "old" in them too.
    assert!(!after.contains("\"old\"") && !after.contains("=old"), "{after}");
    assert_eq!(fs::read_to_string(backup).unwrap(), before);

    for broken in ["{oops", "[]", r#"{"servers": []}"#] {
        fs::write(&file, broken).unwrap();
        assert_has(&run(&folder, "connect vscode --file mcp.json").stderr, "is left as it is");
        assert_eq!(fs::read_to_string(&file).unwrap(), broken);
    }
}

#[cfg(unix)]
#[test]
fn completions_and_man_pages_follow_the_definition() {
    let folder = Folder::with(&[]);
    let script = run(&folder, "completions bash").stdout
        + "COMP_WORDS=(toolcell pu); COMP_CWORD=1; _toolcell toolcell pu toolcell; echo ${COMPREPLY[@]}";
    assert_eq!(finish(&mut Command::new("bash"), script.as_bytes()).stdout, "push pull\n");
    for shell in ["zsh", "fish", "powershell"] {
        assert_has(&run(&folder, &format!("completions {shell}")).stdout, "max-size");
    }
    assert_has(&run(&folder, "man").stdout, ".TH toolcell 1");
    run(&folder, "man --out man");
    assert_has(&fs::read_to_string(folder.aside("man/toolcell-pull.1")).unwrap(), "toolcell.lock");
}
