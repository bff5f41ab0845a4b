//! What a call to a sender does at the provider, and to the log.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::provider::{Cue, Provider};
use super::{Desk, assert_blames, assert_holds, custom, id, sms, with};
use crate::support::{assert_has, eventually};

const AWKWARD: &str = "\"q\" \\ 'a' &b=c+d/../?#\n{{ now_msec }} {% raw %} é😀\0";

fn keyed(key: &str) -> Value {
    with(&sms("Hello"), json!({"/idempotency_key": key}))
}

#[tokio::test]
async fn calls_with_one_key_send_once_on_any_server() {
    let desk = Desk::open().await;
    let (acme, second) = (desk.of("acme"), desk.another_server().await);
    acme.sender("sms").await;
    let calls =
        [&desk.server, &second].repeat(6).into_iter().map(|it| it.call("acme", "configured/sms", keyed("k")));
    let rows: Vec<_> = join_all(calls).await.iter().map(|reply| reply.expect(200)).collect();
    assert_holds(&rows[0], json!({"status": "sent", "external_id": "m1", "idempotency_key": "k"}));
    assert!(rows.iter().all(|row| *row == rows[0]), "{rows:#?}");
    assert_eq!(
        Vec::from_iter(desk.provider.seen().into_iter().map(|it| it.body)),
        [sms("Hello").to_string()]
    );

    // A key belongs to one tool, and long keys differ to their ends.
    acme.sender("second").await;
    let long = |end| keyed(&format!("{}{end}", "😀".repeat(255)));
    for (slug, arguments) in [("second", keyed("k")), ("sms", long('a')), ("sms", long('b'))] {
        acme.call(slug, arguments).await.expect(200);
    }
    assert_eq!(desk.provider.seen().len(), 4);
}

#[tokio::test]
async fn a_key_with_other_arguments_is_refused_and_shows_nothing_of_its_row() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let tool = acme
        .create(
            "configured-tools",
            with(&desk.tool("mail", "email", "/send"), json!({"/body/from": "us@a.example"})),
        )
        .await;
    let long = "x".repeat(5000);
    let mail = json!({"to": "ann@a.example", "subject": "Secret", "body": long, "idempotency_key": "k"});
    let row = acme.call("mail", mail.clone()).await.expect(200);
    // A correction does not make the row forget its call.
    acme.request("PUT", &format!("messages/{}", id(&row)), &row).await.expect(200);
    let mut reordered = mail.clone();
    reordered.sort_all_objects();
    assert_eq!(acme.call("mail", reordered).await.expect(200)["id"], row["id"]);
    for changes in [
        json!({"/to": "bo@a.example"}),
        json!({"/subject": "Other"}),
        json!({"/body": format!("{long}y")}),
        json!({"/html": "<p>"}),
        json!({"/from": "us@a.example"}),
    ] {
        let refused = acme.call("mail", with(&mail, changes)).await;
        assert_eq!(refused.expect(422)["fields"][0]["pointer"], "/idempotency_key");
        assert!([id(&row), "ann@", "Secret"].iter().all(|it| !refused.text.contains(it)), "{refused:?}");
    }

    // A row without its call's digest is judged by what it shows.
    let mail = with(&mail, json!({"/body": "Hi", "/idempotency_key": "entered"}));
    let entry = with(&mail, json!({"/tool_id": tool, "/from": "us@a.example"}));
    let entered = acme.create("messages", entry.clone()).await;
    assert_eq!(acme.create("messages", entry.clone()).await, entered);
    assert_blames(
        &acme.request("POST", "messages", &with(&entry, json!({"/body": "Ho"}))).await,
        &["/idempotency_key"],
    );
    assert_eq!(id(&acme.call("mail", mail.clone()).await.expect(200)), entered);
    for changes in [json!({"/body": "Ho"}), json!({"/html": "<p>"}), json!({"/from": "bo@a.example"})] {
        acme.call("mail", with(&mail, changes)).await.refuses(422, "invalid_arguments", "idempotency_key");
    }
    assert_eq!(desk.provider.seen().len(), 1);
}

#[tokio::test]
async fn a_refusal_is_failed_and_a_doubt_is_unknown_and_neither_is_sent_again() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let tool = with(&desk.tool("sms", "sms", "/send"), json!({"/timeout": "3s"}));
    let test = format!("configured-tools/{}/test", acme.create("configured-tools", tool).await);
    let cases = [
        (Cue::Status(400, None), "failed", "status 400"),
        (Cue::Status(429, Some(7)), "failed", "try again later. Another try needs a new idempotency_key"),
        (Cue::Status(500, None), "failed", "status 500"),
        (Cue::Status(504, None), "unknown", "may have gone out"),
        (Cue::Hang, "unknown", "may have gone out"),
    ];
    for (index, (cue, status, words)) in cases.into_iter().enumerate() {
        desk.provider.cue([cue]);
        let failure = acme.call("sms", keyed(&index.to_string())).await;
        assert!(failure.status >= 400, "{failure:?}");
        assert_has(&failure.text, words);
        let row = acme.call("sms", keyed(&index.to_string())).await.expect(200);
        assert_holds(&row, json!({"status": status, "external_id": null}));
        assert_has(&failure.text, id(&row));
        assert_eq!(
            acme.request("POST", &test, &keyed(&index.to_string())).await.expect(200)["status"],
            "error"
        );
        assert_eq!(desk.provider.seen().len(), index + 1);
    }
    assert_blames(&acme.request("GET", "configured-tools?status=sent", &Value::Null).await, &["/status"]);
    acme.call("sms", json!({"to": "+14155550100"})).await.refuses(422, "invalid_arguments", "body");
    assert_eq!(
        acme.get("messages/counts").await,
        json!({"pending": 0, "sent": 0, "delivered": 0, "failed": 3, "unknown": 2})
    );
}

#[tokio::test]
async fn the_row_comes_first_and_a_crash_leaves_it_unknown_until_an_operator_says() {
    let mut desk = Desk::open().await;
    desk.of("acme").sender("sms").await;
    desk.provider.cue([Cue::Hang]);
    let call = desk.server.request("POST", "/v1/tenants/acme/envs/prod/tools/configured/sms", "");
    let _call = tokio::spawn(call.body(keyed("k").to_string()).send());
    eventually("the provider has the message", async || !desk.provider.seen().is_empty()).await;
    let row = desk.of("acme").get("messages?status=pending").await["items"][0].clone();
    let path = format!("messages/{}", id(&row));
    desk.of("acme").request("DELETE", &path, &Value::Null).await.expect(409);

    desk.server.kill();
    desk.server = desk.another_server().await;
    let acme = desk.of("acme");
    assert_holds(
        &acme.call("sms", keyed("k")).await.expect(200),
        json!({"id": row["id"], "status": "unknown"}),
    );
    assert_eq!(desk.provider.seen().len(), 1);

    assert_blames(&acme.request("PUT", &path, &row).await, &["/status"]);
    acme.request("PUT", &path, &with(&row, json!({"/status": "sent", "/external_id": "x"})))
        .await
        .expect(200);
    assert_eq!(acme.list("messages?external_id=x&status=sent", "id").await, [row["id"].clone()]);
    assert_eq!(acme.request("DELETE", &path, &Value::Null).await.status, 204);
}

#[tokio::test]
async fn a_send_outlasts_its_caller_but_only_a_few_do() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    acme.create("configured-tools", with(&desk.tool("sms", "sms", "/send"), json!({"/timeout": "5m"}))).await;
    let leave = async |cue| {
        desk.provider.cue([cue]);
        let before = desk.provider.seen().len();
        tokio::select! {
            reply = acme.call("sms", sms("Hi")) => panic!("{reply:?}"),
            () = eventually("the provider has the message", async || desk.provider.seen().len() > before) => {}
        }
    };
    leave(Cue::Slow).await;
    eventually("the row has its id", async || acme.list("messages", "external_id").await == ["m1"]).await;
    for _ in 0..5 {
        leave(Cue::Hang).await;
    }
    let counts = json!({"pending": 4, "sent": 1, "delivered": 0, "failed": 0, "unknown": 1});
    eventually("the fifth is given up", async || acme.get("messages/counts").await == counts).await;
}

#[tokio::test]
async fn text_stays_text_in_a_body_a_url_and_the_log() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let changes = json!({
        "/body/from": "+15005550006",
        "/body/query": {"q": "{{ body }}"},
        "/body/request": custom(r#"{"a": "{{ body }}", "b": {{ body }}, "c": "{{ body | json_escape }}", "d": "{{ from }}"}"#),
    });
    acme.create("configured-tools", with(&desk.tool("sms", "sms", "/to/{{ body }}"), changes)).await;
    let row = acme.call("sms", sms(AWKWARD)).await.expect(200);
    assert_holds(&acme.row(&row).await, json!({"body": AWKWARD, "from": "+15005550006", "status": "sent"}));

    let seen = desk.provider.last();
    let body: Value = serde_json::from_str(&seen.body).unwrap();
    assert_eq!(body, json!({"a": AWKWARD, "b": AWKWARD, "c": AWKWARD, "d": "+15005550006"}));
    let url = reqwest::Url::parse(&desk.provider.url(&seen.uri.to_string())).unwrap();
    assert_eq!(Vec::from_iter(url.query_pairs()), [("q".into(), AWKWARD.into())]);
    assert_eq!(url.path_segments().unwrap().count(), 2);
}

#[tokio::test]
async fn a_template_that_loops_sends_nothing_and_an_extractor_cannot_undo_a_send() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let endless = custom("{% for a in (1..999999) %}{% for b in (1..999999) %}{% endfor %}{% endfor %}{}");
    let extractor = custom(r#"{"external_id": "{{ response.ref }}", "cost": {{ response.cost }}}"#);
    for (name, changes) in [
        ("request", json!({"/body/request": endless})),
        ("endless", json!({"/response_extractor": endless})),
        ("sound", json!({"/response_extractor": extractor})),
    ] {
        acme.create("configured-tools", with(&desk.tool(name, "sms", "/send"), changes)).await;
    }
    assert!(acme.call("request", sms("Hi")).await.status >= 400 && desk.provider.seen().is_empty());
    assert_eq!(acme.list("messages", "status").await, ["failed"]);

    let row = acme.send("endless").await;
    assert_holds(&row, json!({"status": "sent", "external_id": "m1"}));
    assert_has(row["note"].as_str().unwrap(), "response_extractor failed");
    desk.provider.cue([Cue::Json(json!({"ref": "r7", "cost": 3}))]);
    assert_holds(
        &acme.send("sound").await,
        json!({"external_id": "r7", "details": {"cost": 3}, "note": null}),
    );
}

#[tokio::test]
async fn a_new_body_type_is_one_more_file_and_reaches_one_origin() {
    let (desk, elsewhere) = (Desk::with(&["pager"]).await, Provider::start().await);
    let acme = desk.of("acme");
    let body = json!({"tool_body_type": "pager", "endpoint": desk.provider.url(""), "token": super::TOKEN});
    acme.create("configured-tools", json!({"name": "page", "intent": "sms", "body": body})).await;
    let row = acme.send("page").await;
    assert_eq!(desk.provider.last().headers["authorization"], format!("Bearer {}", super::TOKEN));
    assert_has(row["note"].as_str().unwrap(), r#""token":"********""#);

    for (arguments, kind, status) in [
        (json!({"elsewhere": elsewhere.url("")}), "denied", "failed"),
        (json!({"then": "trap at once"}), "trap", "failed"),
        (json!({"then": "trap"}), "trap", "unknown"),
    ] {
        let failure = acme.call("page", arguments).await;
        assert_eq!(failure.expect(failure.status)["kind"], kind, "{failure:?}");
        assert_eq!(acme.list("messages?limit=1", "status").await, [status]);
    }
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn the_mock_says_that_it_sent_nothing_and_mcp_reaches_it() {
    let desk = Desk::open().await;
    let (acme, body) = (desk.of("acme"), json!({"tool_body_type": "email", "provider": "mock"}));
    acme.create("configured-tools", json!({"name": "mail", "intent": "email", "body": body})).await;
    let mut command =
        desk.folder.command(&["serve", "--stdio", "--tenant", "acme", "--env", "prod", "--database"]);
    command.arg(&desk.database);
    let (_server, output, input) = crate::server::mcp::start(command);
    let client = rmcp::ServiceExt::serve((), (output, input)).await.unwrap();
    let arguments = json!({"to": "ann@example.com", "subject": "Hi", "body": "Hello"});
    let call = serde_json::from_value(json!({"name": "configured__mail", "arguments": arguments})).unwrap();
    let row = client.call_tool(call).await.unwrap().structured_content.unwrap();
    assert_holds(&acme.row(&row).await, json!({"status": "sent", "channel": "email", "subject": "Hi"}));
    assert_has(row["note"].as_str().unwrap(), "mock");
}
