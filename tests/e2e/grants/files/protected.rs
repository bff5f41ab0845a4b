//! No grant shows a plugin the host's own state.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use crate::support::{Finished, Folder, Reply, assert_has, finish};

/// A host whose home has the data in it, with the settings, the key and the database each in a folder of its own.
fn host() -> Folder {
    let folder = Folder::with(&["granted"]);
    for name in ["home/toolcell/data", "home/Documents", "home/art", "home/.ssh", "etc", "vault", "db"] {
        fs::create_dir_all(folder.aside(name)).unwrap();
    }
    fs::write(folder.aside("etc/toolcell.toml"), "delivery.key_file = '../vault/key'").unwrap();
    folder
}

fn run(folder: &Folder, arguments: &[&str]) -> Finished {
    let mut command = folder.command(arguments);
    command.args(["--config", "etc/toolcell.toml", "--database", "sqlite:db/toolcell.db"]);
    finish(command.env("HOME", folder.aside("home")).current_dir(folder.aside("")), b"")
}

fn reading(host: impl AsRef<Path>) -> String {
    format!("allow.dirs = [{{ host = {:?}, guest = '/d' }}]", host.as_ref())
}

/// Why `check` fails with this sidecar, if it does.
fn refusal(folder: &Folder, file: &str, sidecar: &str) -> Option<String> {
    let checked = run(folder.write(file, sidecar), &["check"]);
    let refusal = checked.json()["tool_errors"]["granted.wasm"].as_str().map(str::to_owned);
    assert_eq!(checked.code, i32::from(refusal.is_some()), "{checked:?}");
    refusal
}

#[test]
fn a_read_only_folder_may_not_show_the_hosts_state() {
    let folder = host();
    symlink(folder.aside("vault"), folder.aside("alias")).unwrap();
    let aside = ["home/toolcell/data", "home/toolcell/data/in", "etc", "vault", "db", "alias", "home/art/.."];
    let others = ["/", "~", ".", "tenants", concat!(env!("CARGO_TARGET_TMPDIR"), "/toolcell")];
    for host in aside.map(|name| folder.aside(name)).into_iter().chain(others.map(Into::into)) {
        let why = refusal(&folder, "granted.toml", &reading(&host)).unwrap_or_else(|| panic!("{host:?}"));
        assert_has(&why, "its read-only folder /d overlaps");
    }
    for host in ["/proc", "/proc/self", "/dev"] {
        assert_has(&refusal(&folder, "granted.toml", &reading(host)).unwrap(), "the host's environment");
    }

    fs::write(folder.aside("etc/toolcell.toml"), "").unwrap();
    symlink(folder.aside("vault/key"), folder.aside("home/toolcell/data/credentials.key")).unwrap();
    assert!(refusal(&folder, "granted.toml", &reading(folder.aside("vault"))).is_some());
}

#[test]
fn the_refusal_of_a_home_names_folders_that_can_be_granted() {
    let folder = host();
    let home = folder.aside("home").canonicalize().unwrap();
    let advice = format!("instead, such as {0}/Documents or {0}/art.", home.display());
    assert_has(&refusal(&folder, "granted.toml", &reading("~")).unwrap(), &advice);
    let for_tenant = run(&folder, &["list", "--tenant", "acme"]).stderr;
    assert_has(&for_tenant, "Grant a subfolder instead");
    assert!(!for_tenant.contains("/art"), "{for_tenant}");

    // A grant is refused even while another grant is invalid.
    let granted = run(
        folder.write("granted.toml", "allow.env = ['TOOLCELL_KEY']"),
        &["grant", "granted", "--dir", "~"],
    );
    assert_has(&granted.stderr, &advice);
    assert_eq!(granted.code, 1);

    fs::write(home.join("Documents/a"), "mine").unwrap();
    let read = |folder| run(folder, &["call", "granted", "read_file", r#"{"path": "/d/a"}"#]).json();
    assert_eq!(read(folder.write("granted.toml", reading("~/Documents"))), "mine");
    assert_eq!(run(&folder, &["grant", "granted", "--revoke", "--dir", "~/Documents"]).code, 0);
    assert!(read(&folder).is_object());
    assert_eq!(run(&folder, &["grant", "granted", "--dir=~/Documents:/d"]).code, 0);
    assert_eq!(read(&folder), "mine");
}

#[test]
fn in_the_plugin_folder_only_documents_of_the_plugins_own_tenant_can_be_read() {
    let folder = host();
    folder.write("docs/a", "").write("tenants/acme/docs/a", "").write("tenants/globex/docs/a", "");
    folder.write("tenants/acme/prod/mcp.json", r#"{"mcpServers": {}}"#);
    fs::create_dir_all(folder.aside("linked/docs")).unwrap();
    symlink(folder.aside("linked"), folder.path().join("tenants/initech")).unwrap();
    for (host, is_refused) in [
        ("docs", false),
        ("../../docs", false),
        (".", true),
        ("prod", true),
        ("../globex/docs", true),
        ("../initech/docs", true),
    ] {
        let why = refusal(&folder, "tenants/acme/granted.toml", &reading(host));
        assert_eq!(why.is_some(), is_refused, "{host}: {why:?}");
    }
}

#[test]
fn a_tenant_whose_name_leads_to_the_hosts_state_alone_loses_the_plugin() {
    let folder = host();
    folder.write("granted.toml", reading(folder.aside("{tenant}")));
    let has_it = |tenant| run(&folder, &["list", "--tenant", tenant]).stdout.contains("granted");
    assert_eq!([has_it("acme"), has_it("vault")], [true, false]);
}

#[test]
fn toolcells_own_variables_and_files_are_neither_granted_nor_sent_as_secrets() {
    let folder = host();
    let key = format!("secrets.a.file = {:?}", folder.aside("vault/key"));
    for (sidecar, words) in [
        ("allow.env = ['LANG', 'TOOLCELL_DATABASE']", "its `env` has TOOLCELL_DATABASE"),
        ("allow.env = ['toolcell_later']", "its `env` has toolcell_later"),
        ("secrets.a.env = 'TOOLCELL_CREDENTIALS_KEY'", "its secret 'a' is one of Toolcell's own"),
        ("secrets.a.file = '/proc/self/cmdline'", "its secret 'a' is one of Toolcell's own"),
        (&key, "its secret 'a' is one of Toolcell's own"),
    ] {
        assert_has(&refusal(&folder, "granted.toml", sidecar).unwrap(), words);
    }
    let granted = run(folder.write("granted.toml", ""), &["grant", "granted", "--var", "TOOLCELL_KEY"]);
    assert_eq!((granted.code, &*fs::read_to_string(folder.path().join("granted.toml")).unwrap()), (1, ""));
}

#[tokio::test]
async fn stored_settings_are_held_to_the_same() {
    let folder = host();
    let server = folder.serve().await;
    for (settings, words) in [
        (reading(folder.aside("home")), "its read-only folder /d overlaps"),
        ("allow.env = ['TOOLCELL_DATABASE']".to_owned(), "its `env` has TOOLCELL_DATABASE"),
    ] {
        let request = server.request("PUT", "/v1/admin/plugins/granted/settings", "").body(settings);
        Reply::to(request).await.refuses(422, "invalid_arguments", words);
    }
}

#[test]
fn a_secret_that_is_not_set_gets_a_warning() {
    let folder = host();
    let secrets =
        "[secrets]\na.env = 'UNSET'\nb.file = 'gone'\nc.file = 'blank'\nd.env = 'HOME'\ne.file = '~/token'";
    fs::write(folder.aside("home/token"), "set").unwrap();
    let report = run(folder.write("blank", "\n").write("granted.toml", secrets), &["check"]).json();
    let warning = |name, place| {
        format!(
            "granted.wasm: its secret '{name}' is not set, so requests go without it. The {place} is missing or empty."
        )
    };
    let expected = [warning("a", "variable UNSET"), warning("b", "file gone"), warning("c", "file blank")];
    assert_eq!((&report["ok"], &report["warnings"]), (&json!(true), &json!(expected)));
}
