//! Context providers, through the library, the context route and MCP.

use serde_json::json;
use toolcell::{CallOptions, ErrorKind};

use crate::server::mcp::Wire;
use crate::support::{Folder, assert_has, names, wasm};

#[tokio::test]
async fn a_provider_is_limited_like_a_tool_and_is_none() {
    let folder = Folder::with(&["granted"]);
    let catalog = folder.write("granted.toml", "limits.fuel = 10_000_000").scope().await.catalog().await;
    let provide = async |name, request: &str| catalog.provide(name, request, CallOptions::new()).await;
    assert_eq!(provide("granted__greeting", r#"{"name": "Ada"}"#).await.unwrap(), "Hello, Ada!");
    for (name, kind) in [
        ("granted__greeting", ErrorKind::InvalidArguments),
        ("granted__endless", ErrorKind::Fuel),
        ("granted__broken", ErrorKind::Trap),
        ("granted__keys", ErrorKind::UnknownTool),
    ] {
        assert_eq!(provide(name, "").await.unwrap_err().kind(), kind, "{name}");
    }
    assert!(!names(&catalog).contains(&"granted__motto"));
    assert_eq!(catalog.dispatch("granted__motto", "").await["kind"], "unknown_tool");
}

#[tokio::test]
async fn the_route_reads_global_providers_which_fail_alone_and_are_reloaded() {
    const CONTEXT: &str = "/v1/tenants/acme/envs/prod/context";
    let folder = Folder::with(&["granted"]);
    let server = folder.write("tenants/acme/granted.toml", "config.motto = 'Be brief.'").serve().await;
    let context = server.get(CONTEXT, "").await.expect(200);
    assert_eq!(context["text"], "Be brief.");
    let providers = context["providers"].as_array().unwrap().iter();
    let outline = providers.map(|it| json!([it["name"], it["global"], it["text"], it["error"]["kind"]]));
    let expected = [
        json!(["granted__broken", true, null, "trap"]),
        json!(["granted__motto", true, "Be brief.", null]),
        json!(["granted__endless", false, null, null]),
        json!(["granted__greeting", false, null, null]),
    ];
    assert_eq!(Vec::from_iter(outline), expected);
    let greeting = server.get(&format!("{CONTEXT}/granted__greeting?name=A%26B"), "").await;
    assert_eq!(greeting.expect(200)["text"], "Hello, A&B!");
    server.get(&format!("{CONTEXT}/granted__moto"), "").await.refuses(
        404,
        "unknown_tool",
        "'granted__motto'?",
    );

    folder.write("tenants/acme/granted.toml", "config.motto = 'Be kind.'");
    folder.write("enabled.json", r#"["granted__motto"]"#);
    let report = server.reload().await;
    assert_eq!([&report["providers"], &report["missing_enabled"]], [&json!(["granted__motto"]), &json!([])]);
    assert_eq!(server.get(CONTEXT, "").await.expect(200)["text"], "Be kind.");
}

#[test]
fn providers_that_cannot_be_described_leave_the_tools_alone() {
    let mut wasm = wasm("granted");
    let name = wasm.windows(7).position(|window| window == b"endless").unwrap();
    wasm[name + 3] = b' ';
    let folder = Folder::with(&[]);
    let checked = folder.write("granted.wasm", wasm).run(&["check"]);
    let report = checked.json();
    assert_has(report["provider_errors"]["granted.wasm"].as_str().unwrap(), "'end ess' is not a valid name");
    assert_eq!((checked.code, &report["tool_errors"], &report["providers"]), (1, &json!({}), &json!([])));
    assert_eq!(folder.run(&["call", "granted", "variables"]).json(), json!({}));
}

#[tokio::test]
async fn providers_are_mcp_resources() {
    let folder = Folder::with(&["granted"]);
    let mut wire = Wire::open(&folder).await;
    let mut ask = async |method, params| {
        wire.request(1, method, params).await;
        wire.receive().await
    };
    let listed = ask("resources/list", json!({})).await;
    assert_eq!(listed["result"]["resources"][2]["uri"], "toolcell://context/granted__motto");
    let templates = ask("resources/templates/list", json!({})).await;
    assert_eq!(templates["result"]["resourceTemplates"][0]["uriTemplate"], "greeting://{name}/text");
    for uri in ["greeting://Ada%20L/text", "toolcell://context/granted__greeting?name=Ada%20L"] {
        assert_eq!(
            ask("resources/read", json!({"uri": uri})).await["result"]["contents"][0]["text"],
            "Hello, Ada L!"
        );
    }
    assert_eq!(
        ask("resources/read", json!({"uri": "toolcell://context/granted__broken"})).await["error"]["data"]["kind"],
        "trap"
    );
    assert_eq!(ask("resources/read", json!({"uri": "other://x"})).await["error"]["code"], -32002);
}

#[tokio::test]
async fn a_provider_that_crashes_does_not_end_a_session() {
    let folder = Folder::with(&["granted"]);
    let catalog = folder.write("granted.toml", "isolation = 'session'").scope().await.catalog().await;
    let in_session = || CallOptions::new().session("a");
    catalog.call("granted", "variables", "", in_session()).await.unwrap();
    assert_eq!(
        catalog.provide("granted__broken", "", in_session()).await.unwrap_err().kind(),
        ErrorKind::Trap
    );
    catalog.call("granted", "variables", "", in_session()).await.unwrap();
}
