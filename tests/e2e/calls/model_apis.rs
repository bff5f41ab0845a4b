//! The schemas and names that clients and model APIs are given, and the arguments that models send back.

use serde_json::{Value, json};
use toolcell::{Call, CallOptions, Catalog, ErrorKind, Output, Tool, ToolFilter};

use crate::server::mcp::Wire;
use crate::support::{Folder, assert_fails, builder, names, scripted};

/// A catalog whose one tool, `host__run`, answers with the text of its arguments.
async fn catalog_with(parameters: Value) -> Catalog {
    let echo = async |call: Call| Ok(Output::from(json!(call.arguments_json())));
    let tool = Tool::builder("host", "run").parameters(parameters).run(echo).unwrap();
    let runtime = builder().tool_source(vec![tool]).build().await.unwrap();
    runtime.scope("acme", "prod").unwrap().catalog().await
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

/// Fails on a form that one of the clients is known to refuse.
#[track_caller]
fn assert_portable(schema: &Value, is_strict: bool) {
    assert!(schema.is_object() && !schema["type"].is_array(), "{schema}");
    assert!(schema["type"] != "object" || schema["properties"].is_object(), "{schema}");
    assert!(schema["type"] != "array" || schema["items"].is_object(), "{schema}");
    if let Some(properties) = schema["properties"].as_object().filter(|_| is_strict) {
        assert_eq!(schema["required"], Value::from_iter(properties.keys().cloned()), "{schema}");
        assert_eq!(schema["additionalProperties"], false, "{schema}");
    }
    let named = ["properties", "$defs"].map(|it| schema[it].as_object()).into_iter().flatten();
    let listed = ["anyOf", "oneOf", "allOf"].map(|it| schema[it].as_array()).into_iter().flatten();
    for part in named.flat_map(|it| it.values()).chain(listed.flatten()).chain(schema.get("items")) {
        assert_portable(part, is_strict);
    }
}

#[tokio::test]
async fn each_form_that_a_client_refuses_is_rewritten() {
    let (text, nothing) = (json!({"type": "string"}), json!({"type": "null"}));
    for (declared, is_required, shown) in [
        (json!({"type": ["string", "null"]}), false, text.clone()),
        (json!({"type": ["string", "null"]}), true, json!({"anyOf": [text, nothing]})),
        (
            json!({"type": ["string", "null"], "default": "a"}),
            false,
            json!({"anyOf": [text, nothing], "default": "a"}),
        ),
        (
            json!({"anyOf": [text, nothing], "default": null, "title": "T"}),
            false,
            json!({"type": "string", "title": "T"}),
        ),
        (
            json!({"type": ["string", "null"], "enum": ["a", null]}),
            false,
            json!({"type": "string", "enum": ["a"]}),
        ),
        (
            json!({"type": ["array", "string"], "items": text}),
            true,
            json!({"anyOf": [{"type": "array", "items": text}, text]}),
        ),
        (json!(true), true, json!({})),
        (json!({"type": "object"}), true, json!({"type": "object", "properties": {}})),
        (json!({"type": "array", "items": true}), true, json!({"type": "array", "items": {}})),
        (json!({"type": "array"}), true, json!({"type": "array", "items": {}})),
        (json!({"const": {"type": ["a", "b"]}}), true, json!({"const": {"type": ["a", "b"]}})),
    ] {
        let required: &[&str] = if is_required { &["type"] } else { &[] };
        let catalog = catalog_with(object(json!({"type": declared}), required)).await;
        let expected = object(json!({"type": shown}), required);
        assert_eq!(catalog.openai_tools()[0]["function"]["parameters"], expected, "{declared}");
        assert_eq!(catalog.anthropic_tools()[0]["input_schema"], expected, "{declared}");
    }
}

#[tokio::test]
async fn older_drafts_and_references_come_out_as_a_valid_schema_of_2020() {
    let declared = json!({
        "$schema": "http://json-schema.org/draft-04/schema#", "type": "object", "$ref": "#/definitions/Root",
        "definitions": {"Root": {"required": ["from"], "properties": {
            "from": {"type": "number", "minimum": 0, "exclusiveMinimum": true},
            "to": {"$ref": "#/definitions/Root/properties/from"},
            "pair": {"type": "array", "items": [{"type": "string"}]},
        }}},
    });
    let shown = catalog_with(declared).await.anthropic_tools()[0]["input_schema"].take();
    let positive = json!({"type": "number", "exclusiveMinimum": 0});
    let pair = json!({"type": "array", "prefixItems": [{"type": "string"}], "items": {}});
    let mut expected =
        object(json!({"from": positive, "to": {"$ref": "#/$defs/from"}, "pair": pair}), &["from"]);
    expected["$defs"] = json!({"from": positive});
    assert_eq!(shown, expected);
    assert!(jsonschema::draft202012::meta::is_valid(&shown));
}

#[tokio::test]
async fn a_root_of_several_forms_is_shown_as_one_object_and_checked_as_it_was_declared() {
    let form = |kind: &str, key: &str| {
        object(json!({"kind": {"const": kind}, key: {"type": "integer"}}), &["kind", key])
    };
    let catalog =
        catalog_with(json!({"type": "object", "anyOf": [form("user", "id"), form("team", "number")]})).await;
    let kind = json!({"anyOf": [{"const": "user"}, {"const": "team"}]});
    let mut expected =
        object(json!({"id": {"type": "integer"}, "kind": kind, "number": {"type": "integer"}}), &["kind"]);
    expected["description"] =
        r#"Give one of these sets of properties: ["id","kind"] or ["kind","number"]."#.into();
    assert_eq!(catalog.anthropic_tools()[0]["input_schema"], expected);
    assert_eq!(catalog.openai_strict_tools()[0]["function"]["strict"], true);
    let written = r#"{"kind": "user", "id": "7", "number": null}"#;
    assert_eq!(catalog.dispatch("host__run", written).await, r#"{"kind":"user","id":7}"#);
    assert_eq!(
        catalog.dispatch("host__run", r#"{"kind": "team", "id": 7}"#).await["kind"],
        "invalid_arguments"
    );
}

#[tokio::test]
async fn strict_mode_requires_everything_and_its_nulls_pass() {
    let mut declared = object(
        json!({
            "to": {"type": "string", "format": "uri"},
            "count": {"type": "integer", "format": "uint32", "default": 3},
            "tags": {"type": "array", "items": {"$ref": "#/$defs/Tag"}},
        }),
        &["to"],
    );
    declared["$defs"] = json!({"Tag": object(json!({"colour": {"enum": ["red"]}}), &[])});
    let catalog = catalog_with(declared).await;
    let function = catalog.openai_strict_tools()[0]["function"].take();
    assert_eq!(function["strict"], true);
    assert_portable(&function["parameters"], true);
    assert_eq!(
        function["parameters"]["properties"]["count"],
        json!({"description": "Default: 3.", "anyOf": [{"type": "integer"}, {"type": "null"}]})
    );
    let written = json!({"to": "x", "count": null, "tags": [{"colour": null}]});
    assert!(jsonschema::is_valid(&function["parameters"], &written));
    assert_eq!(catalog.dispatch("host__run", written).await, r#"{"to":"x","tags":[{}]}"#);

    let map = json!({"type": "object", "additionalProperties": {"type": "string"}});
    for open in
        [json!({"type": "object"}), object(json!({"any": true}), &[]), object(json!({"map": map}), &[])]
    {
        let function = catalog_with(open).await.openai_strict_tools()[0]["function"].take();
        assert_eq!(function["strict"], false, "{function}");
    }
}

#[tokio::test]
async fn strict_mode_lets_a_model_leave_out_an_enum_and_hides_no_map() {
    for choice in [
        json!({"type": ["string", "null"], "enum": ["a"]}),
        json!({"type": ["string", "integer"], "enum": ["a", 1]}),
    ] {
        let tools = catalog_with(object(json!({"choice": choice}), &[])).await.openai_strict_tools();
        let shown = &tools[0]["function"]["parameters"];
        assert!(jsonschema::is_valid(shown, &json!({"choice": null})), "{shown}");
    }
    let map = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let catalog = catalog_with(json!({"type": "object", "$ref": "#/$defs/Map", "$defs": {"Map": map}})).await;
    assert_eq!(catalog.openai_strict_tools()[0]["function"]["strict"], false);
}

#[tokio::test]
async fn the_ready_made_plugins_are_portable_over_mcp_and_rest() {
    let folder = Folder::with(&["fetch", "files", "jq", "notes", "text", "time"]);
    std::fs::create_dir(folder.aside("work")).unwrap();
    let server = folder.serve_with("", &["--workspace", folder.aside("work").to_str().unwrap()]).await;
    let list =
        async |query: &str| server.get(&format!("/v1/tenants/default/envs/default/tools{query}"), "").await;
    server.reload().await;
    let (openai, anthropic) =
        (list("?format=openai").await.expect(200), list("?format=anthropic").await.expect(200));
    let mut wire = Wire::to(folder.command(&[
        "serve",
        "--stdio",
        "--workspace",
        folder.aside("work").to_str().unwrap(),
    ]))
    .await;
    wire.request(1, "tools/list", json!({})).await;
    let listed = wire.receive().await["result"]["tools"].take();
    assert!(listed.as_array().unwrap().len() > 25, "{listed}");
    for (index, tool) in listed.as_array().unwrap().iter().enumerate() {
        assert_portable(&tool["inputSchema"], false);
        assert_eq!(openai[index]["function"]["parameters"], tool["inputSchema"]);
        assert_eq!(anthropic[index]["input_schema"], tool["inputSchema"]);
    }
    for tool in list("?format=openai&strict=true").await.expect(200).as_array().unwrap() {
        let (function, takes_any_json) = (&tool["function"], [json!("jq__query"), json!("code_exec")]);
        assert!(function["strict"] == true || takes_any_json.contains(&function["name"]), "{function}");
        assert_portable(&function["parameters"], function["strict"] == true);
    }
    let fetch = list("").await.expect(200)[0].take();
    assert_eq!((&fetch["name"], &fetch["hints"]["read_only"]), (&json!("fetch__get"), &json!(true)));
    list("?format=gemini").await.refuses(422, "invalid_arguments", "`openai` or `anthropic`");
    list("?strict=true").await.refuses(422, "invalid_arguments", "format=openai");
}

#[tokio::test]
async fn a_models_slips_pass_only_where_the_meaning_is_plain() {
    let mut declared = object(
        json!({
            "int": {"type": "integer", "maximum": 1e30}, "real": {"type": "number"}, "flag": {"type": "boolean"},
            "text": {"type": "string"}, "either": {"type": ["integer", "string"]}, "maybe": {"type": ["integer", "null"]},
            "level": {"enum": [1, 2]}, "list": {"type": "array", "items": {"$ref": "#/$defs/Item"}}, "any": true,
        }),
        &[],
    );
    declared["$defs"] =
        json!({"Item": {"anyOf": [object(json!({"n": {"type": "integer"}}), &["n"]), {"type": "null"}]}});
    let catalog = catalog_with(declared).await;
    for (written, passed) in [
        (
            r#"{"int": "5", "real": "-2.5", "flag": "true", "text": null}"#,
            r#"{"int":5,"real":-2.5,"flag":true}"#,
        ),
        (r#"{"int": "89014103211118510720", "any": 1.10}"#, r#"{"int":89014103211118510720,"any":1.10}"#),
        (
            r#"{"level": "2", "text": "5", "either": "5", "maybe": null}"#,
            r#"{"level":2,"text":"5","either":"5","maybe":null}"#,
        ),
        (
            r#"{"list": [{"n": "1"}, null], "any": {"n": "1", "m": null}}"#,
            r#"{"list":[{"n":1},null],"any":{"n": "1", "m": null}}"#,
        ),
    ] {
        assert_eq!(catalog.dispatch("host__run", written).await, passed);
        assert_fails(
            catalog.call_named("host__run", written, CallOptions::new()).await,
            ErrorKind::InvalidArguments,
            "",
        );
    }
    for (written, pointer) in [
        (json!({"int": "007"}), "/int"),
        (json!({"int": "5.5"}), "/int"),
        (json!({"int": "1,000"}), "/int"),
        (json!({"int": ""}), "/int"),
        (json!({"flag": "yes"}), "/flag"),
        (json!({"flag": "1"}), "/flag"),
        (json!({"level": "3"}), "/level"),
        (json!({"int": "5", "text": 5}), "/text"),
        (json!({"list": [{"n": null}]}), "/list/0"),
    ] {
        assert_eq!(
            catalog.dispatch("host__run", &written).await["fields"][0]["pointer"],
            pointer,
            "{written}"
        );
    }
    let large = json!({"text": "x".repeat(1 << 20), "int": "5"});
    assert!(catalog.dispatch("host__run", large).await.as_str().unwrap().ends_with(r#""int":5}"#));
}

#[tokio::test]
async fn mcp_is_lenient_and_rest_is_on_request() {
    let folder = Folder::with(&["unruly"]);
    let (arguments, server) = (json!({"line": "hi", "times": "2"}), folder.serve().await);
    let answer = Wire::open(&folder).await.call("unruly__chatter", arguments.clone()).await;
    assert_eq!(answer["result"]["structuredContent"], json!({"result": 2}));
    server.call("acme", "unruly/chatter", arguments.clone()).await.refuses(
        422,
        "invalid_arguments",
        "/times",
    );
    assert_eq!(server.call("acme", "unruly/chatter?lenient=true", arguments).await.expect(200), 2);
}

#[tokio::test]
async fn a_name_leaves_room_for_the_servers_and_its_full_spelling_still_works() {
    let (folder, plugin) = (Folder::with(&[]), "p".repeat(50));
    let catalog = folder.write(&format!("{plugin}.wasm"), scripted(json!({}))).scope().await.catalog().await;
    let (short, full) = (names(&catalog)[0], format!("{plugin}__run"));
    assert!(format!("mcp_toolcell{short}").len() <= 60 && format!("mcp__toolcell__{short}").len() <= 64);
    for entry in [full.clone(), format!("{plugin}__r*")] {
        let narrowed = catalog.narrowed(&ToolFilter::new([entry]));
        assert_eq!(
            [narrowed.dispatch(short, "").await, narrowed.dispatch(&full, "").await],
            [json!({}), json!({})]
        );
    }
}
