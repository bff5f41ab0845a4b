//! The resources, and what is refused when they are saved.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::provider::Cue;
use super::{Desk, assert_blames, assert_holds, custom, id, sms, with};
use crate::support::database::execute;
use crate::support::{Reply, assert_has, eventually};

const NONE: &Value = &Value::Null;

#[tokio::test]
async fn a_tool_is_in_the_catalog_while_it_and_its_data_source_are_active() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let source = json!({"name": "CRM", "uri": "https://crm.example"});
    let source_id = acme.create("data-sources", source.clone()).await;
    let tool = with(&desk.tool("Find order!", "data_exchange", "/o"), json!({"/data_source_id": source_id}));
    let created = acme.request("POST", "configured-tools", &tool).await.expect(201);
    assert_holds(
        &created,
        json!({"slug": "find-order", "tool_name": "configured__find-order", "status": "active"}),
    );
    assert_has(&acme.get("tools").await.to_string(), "configured__find-order");

    let (tool_path, source_path) =
        (format!("configured-tools/{}", id(&created)), format!("data-sources/{source_id}"));
    // What was read can be written back, though it has no credential.
    for (path, record) in [(&tool_path, &created), (&source_path, &source)] {
        for (status, answer) in [("inactive", 404), ("active", 200)] {
            acme.request("PUT", path, &with(record, json!({"/status": status, "/name": "New"})))
                .await
                .expect(200);
            acme.call("find-order", json!({})).await.expect(answer);
        }
    }

    let refused = acme.request("DELETE", &source_path, NONE).await.expect(409);
    assert_holds(&refused["referrers"][0], json!({"id": created["id"], "name": "New"}));
    for (path, status) in [(&tool_path, 204), (&tool_path, 404), (&source_path, 204)] {
        assert_eq!(acme.request("DELETE", path, NONE).await.status, status);
    }
    acme.call("find-order", json!({})).await.expect(404);
}

#[tokio::test]
async fn lists_are_filtered_and_paged_and_concurrent_creations_all_count() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let intents = ["sms", "email", "sms", "data_exchange", "sms"];
    join_all(intents.map(|intent| acme.create("configured-tools", desk.tool("same", intent, "/send")))).await;
    assert_eq!(acme.list("configured-tools", "slug").await, ["same", "same-2", "same-3", "same-4", "same-5"]);

    let first = acme.get("configured-tools?intent=sms&limit=2").await;
    let second =
        acme.get(&format!("configured-tools?intent=sms&after={}", first["next"].as_str().unwrap())).await;
    assert_eq!([&first, &second].map(|page| page["items"].as_array().unwrap().len()), [2, 1]);
    assert!(second["next"].is_null() && acme.list("configured-tools?status=inactive", "id").await.is_empty());
    assert_blames(&acme.request("GET", "messages?state=sent&limit=0", NONE).await, &["/state", "/limit"]);
}

#[tokio::test]
async fn every_fault_of_a_tool_is_told_at_once() {
    let desk = Desk::open().await;
    let (acme, tool) = (desk.of("acme"), desk.tool("sms", "sms", "/send"));
    let deep = (0..100).fold(json!({}), |inner, _| json!({"not": inner}));
    for (changes, pointers) in [
        (json!({"/name": " ", "/intent": "fax", "/colour": 1}), &["/name", "/intent", "/colour"][..]),
        (json!({"/body/tool_body_type": "pigeon"}), &["/body/tool_body_type"]),
        (json!({"/body/tool_body_type": "liquid"}), &["/body/tool_body_type"]),
        (json!({"/body": 3}), &["/body"]),
        (
            json!({"/body": {"tool_body_type": "twilio", "account_sid": "?"}, "/intent": "email"}),
            &["/body/tool_body_type", "/body/account_sid", "/body/auth_token"],
        ),
        (
            json!({"/body/request": "{% if %}", "/body/method": 3, "/response_extractor": custom("{{ a | nope }}")}),
            &["/body/request", "/body/method", "/response_extractor/body"],
        ),
        (json!({"/data_source_id": "none", "/timeout": "1h"}), &["/data_source_id", "/timeout"]),
        (json!({"/parameters": {"type": "objet"}}), &["/parameters"]),
        (json!({"/body/url": "https://{{ host }}/send"}), &["/body/url"]),
        (json!({"/body/url": "https://api.example.com/send"}), &["/body/url"]),
        (json!({"/parameters": deep}), &[""]),
    ] {
        assert_blames(&acme.request("POST", "configured-tools", &with(&tool, changes)).await, pointers);
    }
    assert_blames(
        &acme.request("POST", "configured-tools", &json!({})).await,
        &["/name", "/intent", "/body"],
    );
    assert_blames(
        &acme.request("POST", "data-sources", &json!({"name": "a", "uri": "db://a:b@c"})).await,
        &["/uri"],
    );
    assert!(acme.list("configured-tools", "id").await.is_empty());
}

#[tokio::test]
async fn an_updater_must_fit_its_tools_and_holds_them_in_place() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let (sender, foreign) = (acme.sender("sms").await, desk.of("other").sender("sms").await);
    let updater = acme.updater_for(&sender).await;
    let poller = &updater["updater_tool_id"];
    for (changes, pointers) in [
        (json!({"/cron_expression": "often", "/timezone": "Mars"}), &["/cron_expression", "/timezone"][..]),
        (
            json!({"/sender_tool_ids": [foreign, sender, poller]}),
            &["/sender_tool_ids/0", "/sender_tool_ids/2"],
        ),
        (json!({"/updater_tool_id": sender}), &["/updater_tool_id"]),
        (json!({"/updater_body/updater_body_type": "twilio"}), &["/updater_body/updater_body_type"]),
        (json!({"/updater_body/url": "https://elsewhere.example/"}), &["/updater_body/url"]),
        (
            json!({"/events_output_schema": {"type": "array", "items": {"type": "object"}}}),
            &["/events_output_schema"],
        ),
        (
            json!({"/message_config": {"type": "twilio"}, "/action_log_config": custom("{% for %}")}),
            &["/message_config/type", "/action_log_config/body"],
        ),
    ] {
        assert_blames(&acme.request("POST", "status-updaters", &with(&updater, changes)).await, pointers);
    }

    let (updater, path) =
        (acme.create("status-updaters", updater).await, format!("configured-tools/{sender}"));
    acme.request("DELETE", &path, NONE).await.refuses(409, "denied", &updater);
    assert_blames(&acme.request("PUT", &path, &desk.tool("sms", "data_exchange", "/")).await, &["/intent"]);
}

#[tokio::test]
async fn a_checksum_follows_the_meaning_of_a_definition() {
    let desk = Desk::open().await;
    let (acme, tool) = (desk.of("acme"), desk.tool("sms", "sms", "/send"));
    let stored = acme.request("POST", "configured-tools", &tool).await.expect(201);
    for (definition, is_same) in [
        (tool.clone(), true),
        (stored.clone(), true),
        (with(&tool, json!({"/status": "Active", "/body/auth/token": "another"})), true),
        (with(&tool, json!({"/body/from": "+1"})), false),
    ] {
        let answer = acme.request("POST", "configured-tools/checksum", &definition).await.expect(200);
        assert_eq!(answer["checksum"] == stored["checksum"], is_same, "{definition}");
    }
}

#[tokio::test]
async fn a_test_call_is_real_and_a_providers_failure_is_its_result() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let mut extractor = custom(r#"{"total": {{ response.order.total }}, "asked": {{ args.id }}}"#);
    extractor["output_schema"] = json!({"type": "object", "properties": {"total": {"type": "number"}}});
    let changes = json!({"/status": "inactive", "/response_extractor": extractor});
    let tool =
        acme.create("configured-tools", with(&desk.tool("o", "data_exchange", "/o/{{ id }}"), changes)).await;
    let test = async |cue| {
        desk.provider.cue([cue]);
        acme.request("POST", &format!("configured-tools/{tool}/test"), &json!({"id": "7"})).await.expect(200)
    };
    let order = |total| Cue::Json(json!({"order": {"total": total}}));
    assert_holds(
        &test(order(json!(9.5))).await,
        json!({"status": "success", "result": {"total": 9.5, "asked": "7"}}),
    );
    assert_eq!(desk.provider.last().uri, "/o/7");
    for (cue, words) in [(Cue::Status(500, None), "status 500"), (order(json!("much")), "total")] {
        let outcome = test(cue).await;
        assert_eq!(outcome["status"], "error");
        assert_has(outcome["error_message"].as_str().unwrap(), words);
    }
}

#[tokio::test]
async fn an_id_of_another_scope_does_not_exist_and_only_a_manager_comes_in() {
    let desk = Desk::open().await;
    let (acme, other) = (desk.of("acme"), desk.of("other"));
    let (tool, row) = (acme.sender("sms").await, acme.send("sms").await);
    let updater = acme.create("status-updaters", acme.updater_for(&tool).await).await;
    let paths = [
        format!("configured-tools/{tool}"),
        format!("messages/{}", id(&row)),
        format!("status-updaters/{updater}"),
    ];
    for path in &paths {
        for method in ["GET", "PUT", "DELETE"] {
            other.request(method, path, &acme.get(path).await).await.expect(404);
        }
    }
    for (method, path) in [
        ("POST", paths[0].clone() + "/test"),
        ("POST", paths[2].clone() + "/run"),
        ("GET", paths[2].clone() + "/runs"),
    ] {
        other.request(method, &path, &sms("Hi")).await.expect(404);
    }
    assert!(other.list(&format!("messages?tool_id={tool}"), "id").await.is_empty());
    assert_blames(&other.request("POST", "messages", &json!({"tool_id": tool})).await, &["/tool_id"]);

    for (terms, status) in
        [(&["manage"][..], 200), (&["call"], 403), (&["manage", "--tools", "configured"], 403)]
    {
        let key = desk.run(&[&["keys", "create", "--role"], terms].concat()).stdout;
        let get = async |path| desk.server.get(path, key.trim()).await.status;
        assert_eq!(get("/v1/tenants/acme/envs/prod/messages").await, status);
        assert_eq!(get("/v1/tenants/other/envs/prod/messages").await, 403);
    }
}

#[tokio::test]
async fn the_description_fits_real_records() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let (tool, _) = (acme.sender("sms").await, acme.send("sms").await);
    acme.create("data-sources", json!({"name": "CRM", "uri": "https://crm.example"})).await;
    let updater = acme.create("status-updaters", acme.updater_for(&tool).await).await;
    acme.run(&updater).await;
    let description = desk.server.get("/openapi.json", "").await.expect(200);
    for path in
        ["data-sources", "configured-tools", "messages", "status-updaters", "status-updaters/{id}/runs"]
    {
        let operation = &description["paths"][format!("/v1/tenants/{{tenant}}/envs/{{env}}/{path}")]["get"];
        let schema = &operation["responses"]["200"]["content"]["application/json"]["schema"];
        let schema = json!({"allOf": [schema], "components": description["components"]});
        let (validator, page) =
            (jsonschema::validator_for(&schema).unwrap(), acme.get(&path.replace("{id}", &updater)).await);
        validator.validate(&page).unwrap();
        assert!(
            page["items"][0].is_object()
                && !validator.is_valid(&json!({"items": [{"odd": 1}], "next": null}))
        );
    }
}

#[tokio::test]
async fn a_new_policy_holds_for_stored_tools() {
    let desk = Desk::open().await;
    let (acme, other) = (desk.of("acme"), desk.of("other"));
    let (sender, _) = (acme.sender("sms").await, other.sender("sms").await);
    let updater = with(&acme.updater_for(&sender).await, json!({"/cron_expression": "*/30 * * * * *"}));
    let policy = format!("[delivery]\nhosts = []\ntenants.acme.hosts = ['{}']", desk.provider.host);
    std::fs::write(desk.folder.aside("toolcell.toml"), policy).unwrap();
    desk.server.logs("delivery policy").await;

    other.call("sms", sms("Hi")).await.refuses(403, "denied", "[delivery] hosts");
    assert!(desk.provider.seen().is_empty());
    assert_eq!(acme.send("sms").await["status"], "sent");
    assert_blames(&acme.request("POST", "status-updaters", &updater).await, &["/cron_expression"]);
}

#[tokio::test]
async fn a_database_of_the_first_format_keeps_its_keys_and_gains_records() {
    let mut desk = Desk::open().await;
    let key = desk.run(&["keys", "create", "--role", "manage"]).stdout;
    desk.server.terminate();
    desk.server.exit_code().await;
    execute(
        &desk.database,
        "DROP INDEX keys_by_revision; DROP INDEX keys_by_tenant; ALTER TABLE keys DROP COLUMN revision",
    )
    .await;
    execute(&desk.database, "ALTER TABLE audit DROP COLUMN first_ms; ALTER TABLE audit DROP COLUMN failures")
        .await;
    let later = "recordings uploads upload_locks components plugins accounts usage credentials_key runs schedules records revisions clock messages tenants erasures approvals secrets";
    for table in later.split(' ') {
        execute(&desk.database, &format!("DROP TABLE {table}")).await;
    }
    execute(&desk.database, "DELETE FROM _sqlx_migrations WHERE version > 1").await;

    let (server, tool) = (desk.another_server().await, desk.tool("sms", "sms", "/send"));
    let path = "/v1/tenants/acme/envs/prod/configured-tools";
    server.post(path, "", tool.clone()).await.expect(401);
    server.post(path, key.trim(), tool).await.expect(201);
}

#[tokio::test]
async fn a_server_follows_what_another_changes() {
    let desk = Desk::open().await;
    let second = desk.another_server().await;
    let call = async || -> Reply { second.call("acme", "configured/sms", sms("Hi")).await };
    call().await.expect(404);
    desk.of("acme").sender("sms").await;
    eventually("the second server has the tool", async || call().await.status == 200).await;
}
