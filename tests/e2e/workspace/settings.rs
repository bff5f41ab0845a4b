//! Which scope gets which folder, and under what policy.

use serde_json::{Value, json};

use super::{Work, add_file, bash, feed, put, read, search};
use crate::support::{Finished, Folder, assert_has, assert_reports};

fn configured(folder: &Folder, settings: &str, scope: &str, op: Value) -> Finished {
    put(&folder.aside("toolcell.toml"), settings);
    let (tenant, env) = scope.split_once('/').unwrap();
    let mut command = folder.command(&["exec", "-", "--tenant", tenant, "--env", env, "--config"]);
    feed(command.arg(folder.aside("toolcell.toml")), [op])
}

#[test]
fn a_scope_has_the_most_particular_policy() {
    let folder = Folder::with(&[]);
    ["all/acme", "all/globex", "own"].iter().for_each(|dir| put(&folder.aside(dir).join("name"), dir));
    let settings = "\u{feff}[workspace]\r\ndir = 'all/{tenant}'\r\n\
                    [workspaces.'acme/staging']\r\ndir = 'own'\r\nrun = true\r\n[workspaces.acme]\r\nwrite = true\r\n";
    for (scope, expected) in [
        ("globex/prod", json!(["all/globex", 1, 1])),
        ("acme/prod", json!(["all/acme", 0, 1])),
        ("acme/staging", json!(["own", 0, 0])),
    ] {
        let [name, write, run] =
            [read("name"), add_file("new"), bash("true")].map(|op| configured(&folder, settings, scope, op));
        assert_eq!(json!([name.json()["results"][0]["output"]["content"], write.code, run.code]), expected);
    }
    assert_has(
        &configured(&folder, settings, "initech/prod", read("name")).stdout,
        "The operator must create it",
    );
}

#[test]
fn tenants_share_a_folder_only_if_that_is_said() {
    let folder = Folder::with(&[]);
    put(&folder.aside("one/inner/a"), "");
    let reading = |settings, scope| configured(&folder, settings, scope, read("inner/a"));
    assert_eq!(reading("workspace.dir = 'one'", "default/prod").code, 0);
    assert_has(&reading("workspace.dir = 'one'", "acme/prod").stdout, "tenant 'acme' has no workspace");
    assert_eq!(reading("workspace = { dir = 'one', shared = true }", "acme/prod").code, 0);
    for (settings, words) in [
        ("workspaces.acme.dir = 'one'\nworkspaces.globex.dir = 'one/inner'", "another tenant's workspace"),
        (
            "workspace.dir = 'one/{tenant}/{env}'\nworkspaces.acme.dir = 'one/inner'",
            "another tenant's workspace",
        ),
        ("workspace.dir = '{tenant}'\nworkspaces.acme.dir = 'one/inner'", "another tenant's workspace"),
        (
            "workspace = { dir = '{tenant}', write = true, run = true }\nworkspaces.'acme/prod'.dir = 'acme/prod'",
            "put a link",
        ),
    ] {
        assert_has(&reading(settings, "acme/prod").stderr, words);
    }
    let beside = "workspace = { dir = '{tenant}', run = true, readable = ['one/inner'] }";
    put(&folder.aside("acme/own"), "");
    assert_eq!(configured(&folder, beside, "acme/prod", bash("cat ../one/inner/a")).code, 0);
}

#[test]
fn a_mistake_in_the_settings_is_named() {
    let folder = Folder::with(&[]);
    for (settings, words) in [
        ("workspace = { dir = 'a', writ = true }", "writ"),
        ("workspace = { dir = '~/a' }", "without ~"),
        ("workspace = { dir = 'a', hidden = ['{a'] }", "hidden"),
        ("workspace = { dir = 'a', tools = ['grep'] }", "no tool 'grep'"),
        ("workspace = { dir = 'a', result = '1GiB' }", "16 MiB"),
        ("workspaces.acme.write = true", "needs a `dir`"),
    ] {
        let done = configured(&folder, settings, "default/default", read("a"));
        assert_eq!((done.code, &*done.stdout), (1, ""));
        assert_has(&done.stderr, words);
    }
}

#[tokio::test]
async fn the_hosts_own_files_are_safe_in_a_workspace() {
    let folder = Folder::with(&[]);
    let plugins = folder.path().to_owned();
    let work = Work::built(folder, |policy| policy.dir = plugins, |builder| builder).await;
    assert_reports(&work.scope.catalog().await, "it is writable, and overlaps the plugin folder");

    let work = Work::under(|policy| policy.env = vec!["TOOLCELL_CREDENTIALS_KEY".into()]).await;
    assert_reports(&work.scope.catalog().await, "its `env` has TOOLCELL_CREDENTIALS_KEY");

    let work = Work::new().await;
    work.put("my [1]/toolcell.toml", "# hunter2").put("open", "hunter2");
    let mut command = work.exec(&["--allow", "run"]);
    command.arg("--config").arg(work.dir.join("my [1]/toolcell.toml"));
    command
        .arg("--data")
        .arg(work.dir.join("data"))
        .arg("--database")
        .arg(format!("sqlite:{}/db", work.dir.display()));
    for path in ["data/server.url", "db-wal", "my [1]/toolcell.toml"] {
        assert_has(&feed(&mut command, [read(path)]).stdout, "is hidden");
    }
    let results =
        feed(&mut command, [search("hunter"), bash("grep -rl hunter .; true")]).json()["results"].take();
    assert_eq!(
        (super::listed(&results[0]["output"], &["path"]), &results[1]["output"]["stdout"]),
        (vec!["open".to_owned()], &json!("./open\n"))
    );
}

#[test]
fn a_plan_and_the_tools_that_write_can_need_approval() {
    let folder = Folder::with(&[]);
    put(&folder.aside("work/name"), "kept");
    let settings =
        "[workspace]\ndir = 'work'\nwrite = true\nrun = true\ntools = ['read', 'bash']\napprove = 'writes'";
    let plan = || configured(&folder, settings, "default/default", add_file("new"));
    let id = plan().json()["approval_id"].clone();
    assert!(!folder.aside("work/new").exists());
    assert_eq!([folder.run(&["approvals", "approve", id.as_str().unwrap()]).code, plan().code], [0, 0]);
    assert!(folder.aside("work/new").exists());

    let config = folder.aside("toolcell.toml");
    let call = |tool, arguments| {
        folder.run(&["call", "workspace", tool, arguments, "--config", config.to_str().unwrap()])
    };
    assert_eq!(call("read", r#"{"path": "name"}"#).json()["content"], "kept");
    assert_eq!(call("bash", r#"{"command": "true"}"#).json()["kind"], "approval_required");
    let misspelt =
        configured(&folder, "[workspace]\ndir = 'work'\napprove = ['bsh']", "default/default", read("name"));
    assert_has(&misspelt.stderr, "line 3: `approve` is refused");
}
