//! What a server's process can and cannot reach, on this system and on those with fewer means of confinement.

mod code;
mod folders;

use std::fs::{self, File};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::mock::{SCRIPT, folder_with, on_stdio};
use crate::support::{Finished, Folder, assert_has, eventually, finish};
use crate::workspace::confinement::{CONFINING, System};

/// A command that has the server `s` of a tenant run a script.
pub fn shell(folder: &Folder, tenant: &str, script: &str) -> Command {
    folder.command(&["call", "mcp__s", "echo", &json!({"shell": script}).to_string(), "--tenant", tenant])
}

pub fn run(system: System, command: &mut Command) -> Finished {
    system.within(|| finish(command, b""))
}

/// What a script prints in the server, which must succeed.
pub fn printed(system: System, command: &mut Command) -> String {
    let done = run(system, command);
    assert!(done.code == 0 && done.json()["ok"] == true, "{system:?}: {done:?}");
    done.json()["stdout"].as_str().unwrap().trim().to_owned()
}

/// Runs the scripts in the server, and returns those that succeed.
pub fn allowed<S: AsRef<str> + Clone>(
    system: System,
    folder: &Folder,
    tenant: &str,
    scripts: &[S],
) -> Vec<S> {
    let tried =
        scripts.iter().enumerate().map(|(at, it)| format!("if ({}) >&2; then echo {at}; fi\n", it.as_ref()));
    let passed = printed(system, &mut shell(folder, tenant, &String::from_iter(tried)));
    passed.lines().map(|at| scripts[at.parse::<usize>().unwrap()].clone()).collect()
}

pub fn put(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub fn report(system: System, folder: &Folder) -> Value {
    run(system, &mut folder.command(&["check", "--json"])).json()
}

#[test]
fn a_server_reaches_its_own_folders_and_nothing_of_the_hosts() {
    let granted = tempfile::tempdir().unwrap();
    let folder =
        folder_with(json!({"s": on_stdio(json!({"shared": true, "args": [SCRIPT, granted.path()]}))}));
    let (data, elsewhere) = (folder.aside("home/toolcell/data"), folder.aside("elsewhere"));
    put(&data.join("credentials.key"), "");
    put(&elsewhere, "");
    let (socket, name) = (granted.path().join("socket"), granted.path().to_str().unwrap());
    let _named = UnixListener::bind(&socket).unwrap();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    printed(System::AsItIs, &mut shell(&folder, "globex", "touch theirs ~/theirs $TMPDIR/theirs"));

    let connect = |to: String| format!("python3 -c 'from socket import *; socket(AF_UNIX).connect({to})'");
    let own =
        ["touch own", "touch ~/own", "touch $TMPDIR/own", &format!("touch {name}/own")].map(String::from);
    let closed = [
        "cat theirs || cat ~/theirs || cat $TMPDIR/theirs".to_owned(),
        "cat ../../globex/default/theirs".to_owned(),
        format!("cat {}/mcp.json", folder.path().display()),
        format!("touch {}/new.toml", folder.path().display()),
        format!("cat {}/credentials.key", data.display()),
        format!("ls {}/toolcell", env!("CARGO_TARGET_TMPDIR")),
        format!("cat {}", elsewhere.display()),
        format!("touch {}.new", elsewhere.display()),
        format!("cat /proc/{}/cmdline", std::process::id()),
        format!("kill -0 {}", std::process::id()),
        "grep -s TOOLCELL_PLUGINS /proc/*/environ".to_owned(),
        connect(format!("{socket:?}")),
        connect(format!(r#""\0{name}""#)),
    ];
    for system in CONFINING {
        assert_eq!(allowed(system, &folder, "acme", &[&own[..], &closed].concat()), own, "{system:?}");
    }
    assert!(data.join("upstream/acme/default/own").exists() && granted.path().join("own").exists());

    let unconfined = folder_with(json!({"s": on_stdio(json!({"unconfined": true}))}));
    assert_eq!(allowed(System::AsItIs, &unconfined, "default", &closed[11..]), closed[11..]);
}

#[test]
fn a_system_that_cannot_confine_runs_only_a_server_of_the_default_tenant() {
    let folder = folder_with(json!({
        "own": on_stdio(json!({})),
        "everyones": on_stdio(json!({"shared": true})),
        "accepted": on_stdio(json!({"shared": true, "unconfined": true})),
        "narrowed": on_stdio(json!({"hosts": []})),
    }));
    folder.write("tenants/acme/mcp.json", super::servers(json!({"acmes": on_stdio(json!({}))})));
    for (tenant, server, refusal) in [
        ("default", "own", None),
        ("acme", "accepted", None),
        ("default", "everyones", Some(r#""unconfined": true"#)),
        ("acme", "everyones", Some("cannot confine it: that takes Linux 6.2")),
        ("acme", "acmes", Some(r#""unconfined": true"#)),
        ("default", "narrowed", Some("cannot hold it to its `hosts`")),
    ] {
        let mut command = folder.command(&["call", &format!("mcp__{server}"), "about", "--tenant", tenant]);
        let done = run(System::WithoutLandlock, &mut command);
        assert_eq!(done.code == 0, refusal.is_none(), "{server}: {done:?}");
        assert_has(&done.stdout, &refusal.unwrap_or("cwd").replace('"', "\\\""));
    }
    assert_has(&report(System::WithoutLandlock, &folder)["warnings"].to_string(), "all of Toolcell's rights");
    assert_has(&report(System::WithoutNamespaces, &folder)["mcp_error"].to_string(), "takes user namespaces");
}

#[test]
fn a_failed_start_and_a_wrong_key_name_the_fix() {
    let entry = |more| on_stdio(more);
    let folder = folder_with(json!({
        "a": entry(json!({"command": "ls", "args": ["${workspaceFolder}"]})),
        "b": entry(json!({"command": "no-such-program"})),
        "c": entry(json!({"hosts": ["GET api.example.com/repos/*"]})),
        "d": entry(json!({"hosts": ["api.example.com"], "unconfined": true})),
        "e": entry(json!({"allow": {"hosts": []}})),
        "f": entry(json!({"dirs": [{"host": "/srv", "wirte": true}]})),
        "g": entry(json!({"dirs": [{"host": "/srv/{tennant}"}]})),
        "h": entry(json!({"dirs": [{"host": "/srv", "quota": "1GiB"}]})),
        "i": entry(json!({"env": {"KEY": "${TOOLCELL_CREDENTIALS_KEY}"}})),
        "j": {"command": "sh", "env": ["TOOLCELL_KEY"]},
    }));
    let report = report(System::AsItIs, &folder);
    assert_eq!(report["mcp_tools"], json!([]));
    for words in [
        "It is confined, and it is not granted",
        r#"add that to its `dirs`; "unconfined": true"#,
        "it is not on PATH",
        "a method or a path",
        "Remove that or `unconfined`",
        "Put `hosts` and `dirs` in the entry itself",
        "unknown key `wirte`",
        "may have only {user}, {tenant} and {env}",
        "has a `quota`",
        "TOOLCELL_CREDENTIALS_KEY, which is Toolcell's own",
        "TOOLCELL_KEY, which is Toolcell's own",
    ] {
        assert_has(report["mcp_error"].as_str().unwrap(), words);
    }
}

#[test]
fn a_server_gets_the_named_variables_and_the_registries_without_their_tokens() {
    let folder =
        folder_with(json!({"s": {"command": "python3", "args": [SCRIPT], "env": ["NAMED", "UNSET"]}}));
    let home = folder.aside("user");
    put(&home.join("ca.pem"), "");
    let npmrc = "\u{feff}registry=https://me:hunter2@npm.example.com/\r\n@acme:registry = https://acme.example.com/\r\n\
                 //npm.example.com/:_authToken=hunter2\r\n";
    put(&home.join(".npmrc"), npmrc);
    put(
        &home.join(".config/uv/uv.toml"),
        "[[index]]\nurl = 'https://hunter2@py.example.com/simple'\ndefault = true",
    );
    let with_settings = |mut command: Command| {
        command
            .env("PATH", std::env::var("PATH").unwrap())
            .env("HOME", &home)
            .env("SSL_CERT_FILE", home.join("ca.pem"));
        command.envs([("NAMED", "yes"), ("OTHER", "hunter2"), ("npm_config__auth", "hunter2")]);
        command
    };
    let env =
        finish(&mut with_settings(folder.command(&["call", "mcp__s", "about"])), b"").json()["env"].take();
    assert_eq!(
        ["NAMED", "npm_config_registry", "npm_config_@acme:registry", "UV_DEFAULT_INDEX"].map(|it| &env[it]),
        ["yes", "https://npm.example.com/", "https://acme.example.com/", "https://py.example.com/simple"]
    );
    assert!(!env.to_string().contains("hunter2"), "{env}");
    let script = format!("cat $SSL_CERT_FILE && ! cat {}/.npmrc", home.display());
    printed(System::AsItIs, &mut with_settings(shell(&folder, "default", &script)));
}

#[tokio::test]
async fn no_process_or_temporary_file_outlasts_its_server() {
    let folder = folder_with(json!({"s": on_stdio(json!({}))}));
    let root = folder.aside("home/toolcell/data/upstream");
    let lingerer = "rm -f held; setsid flock lock sh -c 'touch held; sleep 600' >&- 2>&- & \
                    until test -e held; do sleep 0.1; done; touch $TMPDIR/file";
    for system in CONFINING {
        printed(system, &mut shell(&folder, "default", lingerer));
        let lock = File::open(root.join("default/default/lock")).unwrap();
        eventually("it has ended", async || lock.try_lock().is_ok()).await;
        eventually("its files are gone", async || fs::read_dir(root.join("_scratch")).unwrap().count() == 0)
            .await;
    }
}

#[test]
fn an_installation_by_npx_that_was_cut_off_is_removed_and_nothing_behind_a_link() {
    let folder = folder_with(json!({"s": on_stdio(json!({}))}));
    let run = |script: &str| printed(System::AsItIs, &mut shell(&folder, "default", script));
    run("mkdir -p ~/.npm/_npx; cd ~/.npm/_npx; mkdir -p half/node_modules locked/concurrency.lock
         for it in locked whole; do mkdir -p $it/node_modules; touch $it/node_modules/.package-lock.json; done");
    assert_eq!(run("ls ~/.npm/_npx"), "whole");
    let outside = folder.aside("outside/kept/file");
    put(&outside, "");
    run(&format!("rm -r ~/.npm/_npx; ln -s {} ~/.npm/_npx", folder.aside("outside").display()));
    run("true");
    assert!(outside.exists());
}
