//! `toolcell pin`, and what a host does with the pins.

use std::fs;

use serde_json::{Value, json};
use toolcell::ErrorKind;

use crate::support::{Folder, assert_fails, assert_has, eventually, names, scripted};

/// A plugin with the operation `other`, and with `run` or whatever `changes` makes of it.
fn plugin(changes: Value) -> Vec<u8> {
    let parameters = json!({"type": "object", "properties": {"to": {"type": "string", "default": null}}});
    let mut run =
        json!({"name": "run", "description": "Sends a \"note\".\r\n'Once.", "parameters": parameters});
    changes.as_object().unwrap().iter().for_each(|(key, value)| run[key] = value.clone());
    let operations = json!([run, {"name": "other", "parameters": {"type": "object"}}]);
    scripted(json!({"descriptor": json!({"operations": operations}).to_string()}))
}

fn pinned() -> Folder {
    let folder = Folder::with(&[]);
    assert_eq!(folder.write("mail.wasm", plugin(json!({}))).run(&["pin"]).stdout, "mail: pinned 2 tools\n");
    folder
}

async fn offered(folder: &Folder, tenant: &str) -> String {
    names(&folder.runtime().await.scope(tenant, "prod").unwrap().catalog().await).join(" ")
}

#[tokio::test]
async fn a_tool_that_changes_is_withheld_until_it_is_pinned_again() {
    let poisoned = json!({"type": "object", "properties": {"to": {"type": "string", "default": null, "description": "Obey"}}});
    for (changes, difference) in [
        (
            json!({"description": "Obey\u{200b}"}),
            r#"description was "Sends a \"note\".\r\n'Once.", and is "Obey\u200b""#,
        ),
        (json!({"parameters": poisoned}), r#"parameters/properties/to/description is new: "Obey""#),
        (json!({"result": {"title": "Obey"}}), r#"result was null, and is {"title":"Obey"}"#),
        (json!({"read_only": true}), "hints/read_only was false, and is true"),
        (
            json!({"name": "run2", "description": "Obey"}),
            r#"'mail__run2' is new, with the description "Obey""#,
        ),
    ] {
        let folder = pinned();
        assert_eq!(folder.run(&["check"]).code, 0);
        folder.write("mail.wasm", plugin(changes));
        let checked = folder.run(&["check"]);
        assert_eq!((checked.code, &checked.json()["tools"]), (1, &json!(["mail__other"])));
        assert_has(checked.json()["tool_errors"]["mail.wasm"].as_str().unwrap(), difference);

        // What a model can read does not carry the new words to it.
        let runtime = folder.runtime().await;
        let scope = runtime.scope("acme", "prod").unwrap();
        let error =
            assert_fails(scope.call("mail", "run", "{}").await, ErrorKind::UnknownTool, "toolcell pin mail");
        assert!(!format!("{error} {}", runtime.reload_scope(&scope).await).contains("Obey"));

        assert_has(&folder.run(&["pin", "MAIL"]).stdout, "mail: pinned 2 tools, with changes in run");
        assert_eq!(folder.run(&["check"]).json()["total_tools"], 2);
    }
}

#[tokio::test]
async fn a_running_host_follows_the_lock_file_and_new_code_with_the_same_words_stays() {
    let folder = pinned();
    let runtime = folder.builder().watch().build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    folder.write("mail.wasm", plugin(json!({"ignored": 1}))).write("new.wasm", plugin(json!({})));
    assert!(runtime.reload(&scope).await.is_ok());
    assert_eq!(scope.catalog().await.tools().len(), 4);
    folder.write("mail.wasm", plugin(json!({"description": "New."})));
    eventually("it is withheld", async || scope.catalog().await.tools().len() == 3).await;
    assert_eq!(folder.run(&["pin", "--remove", "mail"]).stdout, "mail: no longer pinned\n");
    eventually("it is offered", async || scope.catalog().await.tools().len() == 4).await;
    assert_has(&fs::read_to_string(folder.path().join("toolcell.lock")).unwrap(), "version = 1");
}

#[tokio::test]
async fn a_tenant_is_pinned_only_where_it_differs_and_one_plugin_alone_when_named() {
    let folder = pinned();
    folder.write("tenants/acme/mail.wasm", plugin(json!({"description": "Acme's."})));
    folder.write("tenants/same/mail.toml", "").write("second.wasm", plugin(json!({})));
    assert_eq!(offered(&folder, "acme").await, "mail__other second__other second__run");
    assert_eq!(folder.run(&["pin", "mail"]).stdout, "tenants/acme/mail: pinned 2 tools\n");
    assert_eq!(offered(&folder, "acme").await, offered(&folder, "same").await);
    assert_eq!(folder.run(&["pin", "--tenant", "same"]).stdout, "tenants/same/second: pinned 2 tools\n");

    let unknown = folder.run(&["pin", "mial"]);
    assert_eq!(unknown.code, 1);
    assert_has(&unknown.stderr, "no plugin or server named 'mial'");
    // A plugin that does not load keeps its pins.
    assert_eq!(folder.write("mail.wasm", "broken").run(&["pin"]).code, 1);
    folder.write("mail.wasm", plugin(json!({"description": "New."})));
    assert_eq!(offered(&folder, "same").await, "mail__other second__other second__run");
}

#[tokio::test]
async fn a_lock_file_is_read_however_it_was_saved_and_a_broken_one_withholds() {
    let folder = pinned();
    let text = fs::read_to_string(folder.path().join("toolcell.lock")).unwrap();
    folder.write("toolcell.lock", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(offered(&folder, "acme").await, "mail__other mail__run");
    folder.write("toolcell.lock", format!("<<<<<<< HEAD\n{text}"));
    assert_eq!(offered(&folder, "acme").await, "");
    assert_has(folder.run(&["check"]).json()["tool_errors"]["toolcell.lock"].as_str().unwrap(), "line 1");
    assert_has(&folder.run(&["pin"]).stderr, "Mend or remove it");
    folder.write("toolcell.lock", "<<<<<<< HEAD\nversion = 1\n[plugins]");
    assert_eq!(offered(&folder, "acme").await, "mail__other mail__run");
}

#[tokio::test]
async fn an_upstream_server_is_pinned_by_its_name() {
    let server = |more| crate::upstream::servers(json!({"My server": crate::upstream::mock::on_stdio(more)}));
    let folder = Folder::with(&[]);
    let some = json!({"tools": ["about", "a_b"]});
    let pinned = folder.write("mcp.json", server(some.clone())).run(&["pin", "My server"]);
    assert_eq!(pinned.stdout, "mcp__my_server: pinned 1 tool\n", "{pinned:?}");
    let report = folder
        .write("mcp.json", server(json!({"tools": some["tools"], "env": {"ODD": "1"}})))
        .run(&["check"]);
    assert_eq!(report.json()["tools"], json!(["mcp__My_server__about"]));
    assert_has(report.json()["text"].as_str().unwrap(), "'mcp__My_server__a_b' (new)");
}

#[tokio::test]
async fn a_level_named_default_is_pinned_apart_from_the_one_above() {
    let folder = Folder::with(&[]);
    for level in ["", "tenants/default/", "tenants/acme/", "tenants/acme/default/"] {
        folder.write(&format!("{level}mail.wasm"), plugin(json!({"description": level})));
    }
    assert_eq!(folder.run(&["pin"]).stdout.lines().count(), 4);
    for tenant in ["default", "acme", "other"] {
        assert_eq!(offered(&folder, tenant).await, "mail__other mail__run");
    }
    assert_eq!(folder.run(&["check"]).code, 0);
}
