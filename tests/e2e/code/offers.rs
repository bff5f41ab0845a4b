//! What each offer lists and allows, in the library, over REST and on the command line.

use serde_json::{Value, json};
use toolcell::{CallOptions, ErrorKind, Offer, ToolFilter};

use super::Scripts;
use crate::support::{Folder, assert_fails, assert_has, assert_reports, finish, names, wasm};

const TOOLS: &str = "/v1/tenants/acme/envs/prod/tools";

fn listed(tools: Value) -> Vec<String> {
    let name = |tool: &Value| {
        format!("{}/{}", tool["plugin"].as_str().unwrap(), tool["operation"].as_str().unwrap())
    };
    tools.as_array().unwrap().iter().map(name).collect()
}

#[tokio::test]
async fn only_what_is_offered_can_be_called() {
    let catalog = Scripts::start().await.catalog.narrowed(&ToolFilter::new(["jq"]));
    let query = json!({"filter": "1", "input": null});
    for (offer, expected) in [
        ("tools", &["jq__query", "list_tools"][..]),
        ("search", &["call_tool", "search_tools"]),
        ("code", &["run_code", "search_tools"]),
        ("code,tools,search", &["jq__query", "call_tool", "list_tools", "run_code", "search_tools"]),
    ] {
        let offered = catalog.offering(offer.parse().unwrap());
        assert_eq!(names(&offered), expected);
        for (name, arguments) in [
            ("jq__query", query.clone()),
            ("call_tool", json!({"name": "jq__query", "arguments": query})),
            ("run_code", json!({"code": ""})),
        ] {
            let kind =
                offered.call_named(name, arguments, CallOptions::new()).await.err().map(|error| error.kind());
            assert_eq!(
                kind,
                (!expected.contains(&name)).then_some(ErrorKind::UnknownTool),
                "{offer}: {name}"
            );
        }
    }
    assert_has(&catalog.dispatch("jq__query", query).await.to_string(), "Call it through run_code");
}

#[tokio::test]
async fn call_tool_is_the_named_tools_own_call() {
    let catalog = Scripts::start().await.catalog.offering(Offer::SEARCH);
    let call = async |arguments: &str| catalog.call_named("call_tool", arguments, CallOptions::new()).await;
    let long = call(r#"{"name": "shop__echo", "arguments": {"id": 123456789012345678901234567890}}"#).await;
    assert_eq!(long.unwrap().json(), r#"{"id": 123456789012345678901234567890}"#);
    assert_eq!(
        call(r#"{"name": "tools.shop.echo", "arguments": "{\"a\": 1}"}"#).await.unwrap(),
        json!({"a": 1})
    );
    assert_eq!(call(r#"{"name": "shop__draw"}"#).await.unwrap().attachments().len(), 1);
    assert_eq!(call(r#"{"name": "shop__save"}"#).await.unwrap(), json!("saved"));
    assert_fails(call(r#"{"name": "text__stats"}"#).await, ErrorKind::InvalidArguments, "text");
    assert_fails(
        call(r#"{"name": "text__stat"}"#).await,
        ErrorKind::UnknownTool,
        "Did you mean 'text__stats'?",
    );
    assert_fails(
        call(r#"{"name": "shop__echo", "args": {"a": 1}}"#).await,
        ErrorKind::InvalidArguments,
        r#""arguments": {...}"#,
    );
    assert_fails(call(r#"{"name": "run_code"}"#).await, ErrorKind::UnknownTool, "--offer code");
}

#[tokio::test]
async fn a_script_has_its_keys_rights_and_a_key_its_own_offer() {
    let folder = Folder::with(&["jq", "text", "unruly"]);
    folder.write("unruly.toml", "read_only = ['relay']\nallow.calls = ['text__stats', 'run_code']");
    let key = |flags: &str| folder.key(&format!("--tenant acme --env prod {flags}"));
    let (plain, manager, narrow) = (key(""), key("--role manage"), key("--tools jq,unruly --offer code"));
    let server = folder.serve_with("offer = ['search']", &[]).await;
    assert_eq!(
        listed(server.get(TOOLS, &plain).await.expect(200)),
        ["toolcell/call_tool", "toolcell/search_tools"]
    );
    assert_eq!(
        listed(server.get(TOOLS, &narrow).await.expect(200)),
        ["toolcell/run_code", "toolcell/search_tools"]
    );
    let reload =
        server.post(&format!("{TOOLS}/toolcell/call_tool"), &plain, json!({"name": "reload_tools"})).await;
    reload.refuses(404, "unknown_tool", "reload_tools");

    let code = "const kind = call => call.then(() => 'ok', error => error.kind);
                const relay = (tool, args) => tools.unruly.relay({ tool, arguments: args });
                return [await kind(tools.text.stats({ text: '' })), await kind(tools.reload_tools()), Object.keys(tools),
                        search('count words').filter(it => it.name.startsWith('text')).length, JSON.stringify(await tools.list_tools()).includes('text__'),
                        JSON.stringify(await relay('text__stats', { text: 'a' })).includes('words'),
                        JSON.stringify(await relay('run_code', { code: '' })).includes('unknown_tool')]";
    let report =
        server.post(&format!("{TOOLS}/toolcell/run_code"), &narrow, json!({"code": code})).await.expect(200);
    assert_eq!(
        report["result"],
        json!(["unknown_tool", "unknown_tool", ["jq", "unruly"], 0, false, true, true])
    );

    let audit = "/v1/tenants/acme/envs/prod/audit?tool=unruly__relay";
    let has_both = async || server.get(audit, &manager).await.expect(200).as_array().unwrap().len() == 2;
    crate::support::eventually("each of the script's calls has a record", has_both).await;
}

#[tokio::test]
async fn the_flag_counts_for_more_than_the_setting() {
    let folder = Folder::with(&["jq"]);
    let server =
        folder.serve_with("offer = 'search'\n[code]\ncalls = 1", &["--offer", "tools", "--offer=CODE"]).await;
    let expected = ["jq/query", "toolcell/run_code", "toolcell/search_tools"];
    assert_eq!(listed(server.get(TOOLS, "").await.expect(200)), expected);
    let twice = json!({"code": "for (;;) await tools.jq.query({ filter: '1', input: 1 })"});
    let error = server.call("acme", "toolcell/run_code", twice).await.expect(400);
    assert_eq!(super::outcomes(&error), ["jq__query ok"]);
}

#[test]
fn the_command_runs_a_file_as_people_save_it() {
    let folder = Folder::with(&["text"]);
    let code = "const text: string = 'één twee'\r\nreturn (await tools.text.stats({ text })).words\r\n";
    let utf16 = [0xfeff].into_iter().chain(code.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in [code.into(), format!("\u{feff}{code}").into_bytes(), utf16] {
        std::fs::write(folder.aside("count.ts"), bytes).unwrap();
        let ran = folder.run(&["run", folder.aside("count.ts").to_str().unwrap()]);
        assert_eq!((ran.code, &ran.json()["result"]), (0, &json!(2)), "{ran:?}");
    }
    let failed = finish(&mut folder.command(&["run", "-"]), b"console.log(1); nope");
    assert_eq!((failed.code, &failed.json()["logs"]), (1, &json!(["1"])));
    assert_has(&folder.run(&["run", "missing.js"]).stdout, "the script missing.js cannot be read");
    assert_eq!(
        listed(folder.run(&["list", "--json", "--offer", "code"]).json()),
        ["toolcell/run_code", "toolcell/search_tools"]
    );
    assert_has(&folder.run(&["list", "--offer", "script"]).stderr, "tools, search and code");
}

#[tokio::test]
async fn the_folder_can_replace_the_plugin() {
    let folder = Folder::with(&[]);
    let (mut replaced, wording) = (wasm("run-code"), b"nothing will settle");
    let at = replaced.windows(wording.len()).position(|window| window == wording).unwrap();
    replaced[at..at + 7].copy_from_slice(b"NOTHING");
    folder.write("run_code.wasm", &replaced).write("other.wasm", &replaced);
    let catalog = folder.scope().await.catalog().await.offering(Offer::CODE);
    assert_reports(&catalog, "it runs scripts, which only a plugin named 'run-code' may");
    let error = catalog.dispatch("run_code", json!({"code": "await new Promise(() => {})"})).await;
    assert_has(&error.to_string(), "NOTHING will settle");
}
