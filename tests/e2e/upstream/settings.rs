//! The forms of `mcp.json`, and where a server starts.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::mock::{SCRIPT, folder_with, on_stdio};
use super::servers;
use crate::support::{Folder, assert_has, finish};

fn check(folder: &Folder) -> Value {
    folder.run(&["check", "--json"]).json()
}

#[test]
fn the_entries_are_found_wherever_a_client_keeps_them() {
    let entries = json!({"io.github.acme/My CRM": on_stdio(json!({"type": "stdio", "tools": ["echo"]}))});
    for text in [
        format!("// VS Code\n{{\"inputs\": [], /* mine */ \"servers\": {entries},}}"),
        json!({"mcp": {"servers": entries}}).to_string(),
        json!({"mcp.servers": entries}).to_string(),
        entries.to_string(),
    ] {
        let report = check(Folder::with(&[]).write("mcp.json", &text));
        assert_eq!(report["mcp_tools"], json!(["mcp__io_github_acme_My_CRM__echo"]), "{report}");
        assert_eq!((&report["ok"], &report["warnings"]), (&json!(true), &json!([])), "{report}");
    }
    let misspelt = json!({"mcpServer": entries}).to_string();
    assert_has(&check(Folder::with(&[]).write("mcp.json", misspelt)).to_string(), "must have the form");
}

#[test]
fn a_key_that_restricts_is_honoured_and_any_other_reported() {
    let report = check(&folder_with(json!({
        "a": on_stdio(json!({"disabledTools": ["mail.send", "re*", "dropped"], "autoApprove": []})),
        "b": on_stdio(json!({"tools": []})),
        "c": on_stdio(json!({"enabled": false})),
        "d": on_stdio(json!({"enabled_tools": ["*"], "excludeTools": "echo"})),
        "e f": on_stdio(json!({})),
        "e.f": on_stdio(json!({})),
        "g": on_stdio(json!({"args": ["${input:api-key}"]})),
    })));
    assert_eq!(report["mcp_tools"], json!(["mcp__a__about", "mcp__a__echo"]), "{report}");
    for words in ["`autoApprove`, which is ignored", "names the tool 'dropped'"] {
        assert_has(&report["warnings"].to_string(), words);
    }
    for words in ["`excludeTools` must be a list", "both be called 'e_f'", "TOOLCELL_INPUT_API_KEY"] {
        assert_has(report["mcp_error"].as_str().unwrap(), words);
    }
}

#[test]
fn a_near_miss_of_a_key_that_restricts_leaves_its_server_out() {
    for (key, meant) in [
        ("host", "hosts"),
        ("alowedHosts", "hosts"),
        ("tool", "tools"),
        ("includTools", "tools"),
        ("disableTools", "disabledTools"),
        ("disallowedTools", "disabledTools"),
        ("denyTools", "disabledTools"),
        ("allowedDomains", "hosts"),
        ("disable", "disabled"),
        ("enable", "enabled"),
        ("approe", "approve"),
    ] {
        let report = check(&folder_with(json!({"s": on_stdio(json!({key: []}))})));
        assert_eq!(report["mcp_tools"], json!([]), "{report}");
        assert_has(
            report["mcp_error"].as_str().unwrap(),
            &format!("`{key}` is unknown. Did you mean `{meant}`?"),
        );
        assert!(!report["mcp_error"].as_str().unwrap().contains("?."), "{report}");
    }
}

#[test]
fn a_name_that_is_no_near_miss_only_gets_a_warning() {
    let report = check(&folder_with(json!({
        "a": on_stdio(json!({"tools": ["echo", "about"], "disabledTools": ["acho", "abode"]})),
        "b": on_stdio(json!({"tools": ["echo"], "allowedRoots": [], "inactive": false})),
        "c": on_stdio(json!({"isEnabled": false})),
    })));
    assert_eq!(report["mcp_tools"], json!(["mcp__a__about", "mcp__a__echo", "mcp__b__echo"]), "{report}");
    for words in ["names the tool 'acho'", "`allowedRoots`, which is ignored", "`inactive`, which is ignored"]
    {
        assert_has(&report["warnings"].to_string(), words);
    }
}

#[test]
fn a_near_miss_of_a_disabled_tool_withholds_it() {
    let report = check(&folder_with(json!({
        "a": on_stdio(json!({"disabledTools": ["Mail-Send", "ecko", "REP*", "dropped"]})),
        // A typo in `tools` offers nothing.
        "b": on_stdio(json!({"tools": ["echo", "abuot"], "disabledTools": ["reply"]})),
    })));
    assert_eq!(report["mcp_tools"], json!(["mcp__a__about", "mcp__b__echo"]), "{report}");
    for words in ["'mail.send' is left out", "'echo' is left out, since 'ecko'", "names the tool 'dropped'"] {
        assert_has(&report["warnings"].to_string(), words);
    }
}

#[test]
fn placeholders_numbers_and_an_env_file_reach_the_process() {
    let args = json!([
        SCRIPT,
        "NUMBER",
        "${workspaceFolder}/x",
        "${userHome}",
        "${env:A}",
        "${input:b}",
        "${input:c}"
    ]);
    let entry = on_stdio(json!({"args": args, "env": {"PORT": 8080, "BOTH": "entry"}, "envFile": ".env"}));
    let text = json!({"inputs": [{"id": "c", "default": "sea"}], "servers": {"s": entry}}).to_string();
    let folder = Folder::with(&[]);
    folder.write("mcp.json", text.replace("\"NUMBER\"", "89014103211118510720"));
    folder.write(
        ".env",
        "\u{feff}# mine\r\nexport ONE=pa$word # note\r\nTWO=\"a\\nb\" # note\r\nBOTH=file\r\n",
    );

    let mut command = folder.command(&["call", "mcp__s", "about"]);
    let about =
        finish(command.envs([("A", "ay"), ("TOOLCELL_INPUT_B", "bee"), ("HOME", "/home/me")]), b"").json();
    assert_eq!(
        about["args"],
        json!(["89014103211118510720", folder.path().join("x"), "/home/me", "ay", "bee", "sea"])
    );
    assert_eq!(
        ["PORT", "ONE", "TWO", "BOTH"].map(|it| &about["env"][it]),
        ["8080", "pa$word", "a\nb", "entry"]
    );
}

#[test]
fn a_server_starts_in_a_private_folder_of_its_scope() {
    let folder = folder_with(json!({"s": on_stdio(json!({"shared": true}))}));
    folder.write("tenants/globex/mcp.json", servers(json!({"s": on_stdio(json!({"cwd": "."}))})));
    let cwd = |tenant, env| {
        let about = folder.run(&["call", "mcp__s", "about", "--tenant", tenant, "--env", env]).json();
        Path::new(about["cwd"].as_str().unwrap()).to_owned()
    };
    let folders = [cwd("acme", "prod"), cwd("acme", "test"), cwd("globex", "prod")];
    let root = folder.aside("home/toolcell/data/upstream").canonicalize().unwrap();
    assert_eq!(folders, ["acme/prod", "acme/test", "globex/prod"].map(|it| root.join(it)));
    for folder in folders {
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&folder.metadata().unwrap()) & 0o777, 0o700);
    }
}
