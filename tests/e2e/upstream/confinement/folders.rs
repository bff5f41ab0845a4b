//! The folders that `dirs` and the arguments grant.

use std::fs;

use serde_json::json;

use super::{CONFINING, SCRIPT, System, allowed, folder_with, on_stdio, printed, put, report, shell};
use crate::support::{Folder, Reply, assert_has};
use crate::upstream::servers;

#[test]
fn dirs_follow_a_sidecars_rules() {
    let files = tempfile::tempdir().unwrap();
    let at = |name| files.path().join(name);
    put(&at("docs/a"), "");
    let dirs = json!([
        {"host": at("own/{tenant}"), "guest": "/data", "write": true},
        {"host": at("docs")},
        {"host": "manuals", "guest": "/manuals"},
        {"host": at("operators"), "guest": "/operators", "write": true},
    ]);
    let folder = folder_with(
        json!({"s": on_stdio(json!({"dirs": dirs, "args": [SCRIPT, at("docs")], "shared": true}))}),
    );
    folder.write("manuals/a", "");
    let docs = at("docs");
    let scripts = [
        "touch /data/new".to_owned(),
        format!("cat {docs:?}/a"),
        "cat /manuals/a".to_owned(),
        "touch /operators/new".to_owned(),
        format!("touch {docs:?}/new"),
        "touch /manuals/new".to_owned(),
    ];
    assert_eq!(allowed(System::AsItIs, &folder, "default", &scripts), scripts[..4]);
    assert_eq!(allowed(System::Unprivileged, &folder, "acme", &scripts), scripts[..3]);
    assert!(at("own/acme/new").exists());
    assert_has(&report(System::WithoutNamespaces, &folder)["mcp_error"].to_string(), "Leave `guest` out");

    for (dir, words) in [
        (json!({"host": "."}), "overlaps the plugin folder"),
        (json!({"host": "manuals", "write": true}), "overlaps the plugin folder"),
        (json!({"host": folder.aside("")}), "overlaps the plugin folder"),
        (json!({"host": "/proc"}), "the host's environment"),
        (json!({"host": "manuals", "guest": "/usr"}), "would cover the system's own"),
    ] {
        folder.write("mcp.json", servers(json!({"s": on_stdio(json!({"dirs": [dir]}))})));
        assert_has(&report(System::AsItIs, &folder)["mcp_error"].to_string(), words);
    }
}

#[tokio::test]
async fn a_folder_for_each_user_gives_each_a_process() {
    let files = tempfile::tempdir().unwrap();
    let dirs = json!([{"host": files.path().join("{tenant}/{user}"), "guest": "/data", "write": true}]);
    let folder =
        folder_with(json!({"s": on_stdio(json!({"dirs": dirs, "shared": true, "state": "tenant"}))}));
    let server = folder.serve().await;
    server.call("acme", "toolcell/reload_tools", json!({})).await.expect(200);
    for user in ["ann", "bo"] {
        let request = server.request("POST", "/v1/tenants/acme/envs/prod/tools/mcp__s/echo", "");
        let arguments = json!({"shell": format!("touch /data/{user}; ls /data")});
        let reply = Reply::to(request.header("Toolcell-User", user).json(&arguments)).await;
        assert_eq!(reply.expect(200)["stdout"], format!("{user}\n"));
        assert!(files.path().join(format!("acme/{user}/{user}")).exists());
    }
}

#[test]
fn a_named_folder_is_granted_without_what_is_closed() {
    let (folder, flagged) = (Folder::with(&[]), tempfile::tempdir().unwrap());
    let (home, data) = (folder.aside(""), folder.aside("home/toolcell/data"));
    put(&home.join("Documents/a"), "");
    put(&data.join("credentials.key"), "");
    folder.write("tenants/globex/p.toml", "").write("token", "");
    let (plugins, flag) = (folder.path(), format!("--root={}", flagged.path().display()));
    let closed =
        [plugins.join("tenants/globex"), plugins.join("mcp.json"), plugins.join("token"), data.clone()];
    let args = json!([SCRIPT, flag, home, plugins, closed[0], closed[1], closed[2], closed[3], "/", "/proc"]);
    folder.write("mcp.json", servers(json!({"s": on_stdio(json!({"args": args}))})));
    let scripts = [
        format!("touch {:?}/new", flagged.path()),
        format!("touch {home:?}/Documents/new"),
        format!("cat {data:?}/credentials.key"),
        format!("mkdir {data:?}/new"),
        format!("mv {home:?}/home {home:?}/moved"),
        format!("touch {home:?}/new"),
        format!("cat {:?}/p.toml", closed[0]),
        format!("cat {:?}", closed[1]),
        format!("cat {:?}", closed[2]),
    ];
    for system in CONFINING {
        assert_eq!(allowed(system, &folder, "default", &scripts), scripts[..2], "{system:?}");
    }
    assert!(home.join("Documents/new").exists());
    let warnings = report(System::AsItIs, &folder)["warnings"].to_string();
    for words in ["holds Toolcell's own files", "are always closed", "only its own scripts", "not granted /,"]
    {
        assert_has(&warnings, words);
    }
}

#[test]
fn a_link_that_a_server_leaves_grants_it_nothing_at_its_next_start() {
    let (granted, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    put(&other.path().join("secret"), "");
    let (top, inner, target) = (granted.path(), granted.path().join("inner"), other.path());
    let args = json!([SCRIPT, top, inner, inner.join("secret"), "relative"]);
    let folder = folder_with(json!({"s": on_stdio(json!({"args": args, "dirs": [{"host": inner}]}))}));
    printed(
        System::AsItIs,
        &mut shell(&folder, "default", &format!("ln -s {target:?} {inner:?}; ln -s {target:?} relative")),
    );
    let scripts = [format!("cat {inner:?}/secret"), "cat relative/secret".to_owned()];
    assert_eq!(allowed(System::AsItIs, &folder, "default", &scripts), scripts[..0]);
}

#[test]
fn a_link_out_of_a_tenants_folder_is_not_followed() {
    let files = tempfile::tempdir().unwrap();
    put(&files.path().join("globex/inbox/secret"), "");
    fs::create_dir(files.path().join("acme")).unwrap();
    std::os::unix::fs::symlink("../globex/inbox", files.path().join("acme/inbox")).unwrap();
    let args = json!([SCRIPT, files.path().join("{tenant}/inbox")]);
    let folder = folder_with(json!({"s": on_stdio(json!({"args": args, "shared": true}))}));
    let read = |tenant| [format!("cat {:?}/{tenant}/inbox/secret", files.path())];
    assert_eq!(["globex", "acme"].map(|it| allowed(System::AsItIs, &folder, it, &read(it)).len()), [1, 0]);
}

#[test]
fn a_folder_that_takes_too_many_grants_is_refused() {
    let folder = Folder::with(&[]);
    (0..2000).for_each(|number| fs::write(folder.aside(&number.to_string()), "").unwrap());
    folder.write("mcp.json", servers(json!({"s": on_stdio(json!({"args": [SCRIPT, folder.aside("")]}))})));
    assert_has(&report(System::AsItIs, &folder)["mcp_error"].to_string(), "more than 2000 separate paths");
}
