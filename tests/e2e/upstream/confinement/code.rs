//! A server's own code: what of it is seen, and where its writes there go.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;

use super::{CONFINING, SCRIPT, System, allowed, folder_with, on_stdio, printed, put, report, shell};
use crate::support::assert_has;

fn source() -> String {
    fs::read_to_string(SCRIPT).unwrap()
}

#[test]
fn a_script_beside_mcp_json_runs_and_sees_only_code_there() {
    let by_placeholder = json!({"args": ["${workspaceFolder}/server.py"], "shared": true});
    let by_cwd = json!({"args": ["server.py"], "cwd": "${workspaceFolder}", "shared": true});
    let as_module = json!({"args": ["-m", "server"], "cwd": "${workspaceFolder}", "shared": true});
    for entry in [by_placeholder, by_cwd, as_module] {
        let folder = folder_with(json!({"s": on_stdio(entry)}));
        folder.write("server.py", format!("import helper, parts.one\n{}", source()));
        let code =
            ["helper.py", "parts/__init__.py", "parts/one.py", "package.json", "node_modules/a/index.js"];
        let others =
            ["p.toml", ".env", "env.sh", "secrets/token", "tenants/globex/server.py", "tenants/acme/p.toml"];
        code.iter().chain(&others).for_each(|name| _ = folder.write(name, ""));
        let read = |name: &&str| format!("cat {}/{name}", folder.path().display());
        let mut scripts = Vec::from_iter(code.iter().chain(&others).chain(&["mcp.json"]).map(read));
        scripts.extend(["new", "server.py"].map(|name| format!("touch {}/{name}", folder.path().display())));
        for system in [System::AsItIs, System::Unprivileged] {
            assert_eq!(allowed(system, &folder, "acme", &scripts), scripts[..code.len()]);
        }
    }
    let folder = folder_with(json!({"s": on_stdio(json!({"args": ["${workspaceFolder}/server.py"]}))}));
    folder.write("server.py", source());
    let scripts = ["server.py", "mcp.json"].map(|name| format!("cat {}/{name}", folder.path().display()));
    assert_eq!(allowed(System::WithoutNamespaces, &folder, "default", &scripts), scripts[..1]);
}

#[test]
fn a_plugin_folder_may_be_named_by_way_of_another() {
    let folder = folder_with(json!({"s": on_stdio(json!({"args": ["${workspaceFolder}/server.py"]}))}));
    folder.write("server.py", source());
    let other = tempfile::tempdir_in(folder.path().parent().unwrap()).unwrap();
    let roundabout = other.path().join("..").join(folder.path().file_name().unwrap());
    assert_eq!(
        printed(System::AsItIs, shell(&folder, "default", "echo hi").env("TOOLCELL_PLUGINS", roundabout)),
        "hi"
    );
}

#[test]
fn what_a_server_writes_in_its_package_is_its_scopes_own_and_lasts() {
    for system in [System::AsItIs, System::Unprivileged] {
        let installed = tempfile::Builder::new().prefix("odd, name: ").tempdir().unwrap();
        let (package, program) =
            (installed.path().join("node_modules/notes"), installed.path().join("notes"));
        put(&package.join("package.json"), "{}");
        put(&package.join("dist/notes"), "shipped\n");
        put(&package.join("dist/main"), &format!("#!/usr/bin/env python3\n{}", source()));
        fs::set_permissions(package.join("dist/main"), fs::Permissions::from_mode(0o755)).unwrap();
        symlink("node_modules/notes/dist/main", &program).unwrap();
        put(&installed.path().join("node_modules/dependency/index.js"), "");
        put(&installed.path().join(".env"), "");
        let folder =
            folder_with(json!({"s": on_stdio(json!({"command": program, "args": [], "shared": true}))}));

        let add = |tenant| {
            let script =
                format!("cd {package:?}/dist; echo {tenant} >> notes; cp notes new; mv new notes; cat notes");
            printed(system, &mut shell(&folder, tenant, &script))
        };
        assert_eq!(
            [add("acme"), add("globex"), add("acme")],
            ["shipped\nacme", "shipped\nglobex", "shipped\nacme\nacme"]
        );
        assert_eq!(fs::read_to_string(package.join("dist/notes")).unwrap(), "shipped\n");
        let scripts = ["cat ../dependency/index.js", "touch ../dependency/new", "cat ../../.env"];
        let scripts = scripts.map(|it| format!("cd {package:?}; {it}"));
        assert_eq!(allowed(system, &folder, "acme", &scripts), scripts[..1]);
        assert_has(
            &report(System::WithoutNamespaces, &folder)["warnings"].to_string(),
            "its own code is read-only",
        );
    }
}

#[test]
fn a_package_that_holds_other_tenants_folders_shows_only_its_code() {
    let app = tempfile::tempdir().unwrap();
    put(&app.path().join("server.py"), &source());
    let files = ["package.json", "files/acme/a", "files/globex/a"].map(|name| app.path().join(name));
    files.iter().for_each(|file| put(file, ""));
    let args = json!([app.path().join("server.py"), app.path().join("files/{tenant}")]);
    let folder = folder_with(json!({"s": on_stdio(json!({"args": args, "shared": true}))}));
    let scripts = files.map(|file| format!("cat {file:?}"));
    assert_eq!(allowed(System::AsItIs, &folder, "acme", &scripts), scripts[..2]);
}

#[test]
fn a_cwd_with_the_code_in_it_is_a_package_and_any_other_is_written_through() {
    let (app, files) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    put(&app.path().join("code/server.py"), &source());
    let folder = folder_with(
        json!({"s": on_stdio(json!({"cwd": app.path(), "args": ["code/server.py"], "shared": true}))}),
    );
    printed(System::AsItIs, &mut shell(&folder, "acme", "touch saved"));
    assert_eq!(
        ["acme", "globex"].map(|it| allowed(System::AsItIs, &folder, it, &["cat saved"]).len()),
        [1, 0]
    );
    assert!(!app.path().join("saved").exists());

    let folder = folder_with(json!({"s": on_stdio(json!({"cwd": files.path()}))}));
    printed(System::AsItIs, &mut shell(&folder, "default", "touch saved"));
    assert!(files.path().join("saved").exists());
}

#[test]
fn a_virtual_environment_runs_though_it_is_not_on_the_path() {
    let venv = tempfile::tempdir().unwrap();
    assert!(
        Command::new("python3")
            .args(["-m", "venv", "--without-pip"])
            .arg(venv.path())
            .status()
            .unwrap()
            .success()
    );
    let version = fs::read_dir(venv.path().join("lib")).unwrap().next().unwrap().unwrap().path();
    put(&version.join("site-packages/installed.py"), &source());
    let folder =
        folder_with(json!({"s": {"command": venv.path().join("bin/python"), "args": ["-m", "installed"]}}));
    for system in CONFINING {
        assert_eq!(printed(system, &mut shell(&folder, "default", "echo runs")), "runs");
    }
}

#[test]
fn a_module_in_the_cwd_is_code_and_other_tenants_files_beside_it_are_not_seen() {
    let app = tempfile::tempdir().unwrap();
    let at = |name: &str| format!("{}/{name}", app.path().display());
    put(&app.path().join("server.py"), &source());
    ["data/globex/notes", "env.acme", "env.globex"].iter().for_each(|name| put(&app.path().join(name), ""));
    let entry = |more: serde_json::Value| {
        let mut entry = on_stdio(json!({"args": ["-m", "server"], "cwd": app.path(), "shared": true}));
        more.as_object().unwrap().iter().for_each(|(key, value)| entry[key] = value.clone());
        folder_with(json!({"s": entry}))
    };
    printed(System::AsItIs, &mut shell(&entry(json!({})), "acme", "echo changed > server.py"));
    assert_eq!(fs::read_to_string(at("server.py")).unwrap(), source());

    let scripts = ["server.py", "data/globex/notes", "env.globex"].map(|name| format!("cat {}", at(name)));
    for more in [
        json!({"dirs": [{"host": at("data/{tenant}"), "write": true}]}),
        json!({"args": ["-m", "server", at("data/{tenant}/{env}"), at("data")]}),
        json!({"envFile": at("env.{tenant}")}),
    ] {
        let _ = fs::remove_dir(at("data/acme"));
        assert_eq!(allowed(System::AsItIs, &entry(more.clone()), "acme", &scripts), scripts[..1], "{more}");
    }
}
