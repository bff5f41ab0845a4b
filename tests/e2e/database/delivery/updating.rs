//! Runs of status updaters, against providers that misbehave too.

use serde_json::{Value, json};

use super::provider::{Cue, Provider};
use super::{Desk, Tenant, assert_blames, assert_holds, custom, sms, with};
use crate::support::{Reply, assert_has, eventually};

fn event(row: &Value, state: &str) -> Value {
    json!({"id": row["external_id"], "state": state, "at": "2026-01-31T13:00:00+01:00"})
}

fn page(events: impl Into<Value>, next: impl Into<Value>) -> Cue {
    Cue::Json(json!({"items": events.into(), "next": next.into()}))
}

/// A message that was sent, and an updater for it with these changes.
async fn sent(tenant: &Tenant<'_>, changes: Value) -> (Value, String) {
    let updater = tenant.updater_for(&tenant.sender("sms").await).await;
    (tenant.send("sms").await, tenant.create("status-updaters", with(&updater, changes)).await)
}

#[tokio::test]
async fn an_event_reaches_only_the_row_of_its_own_sender_and_tenant() {
    let desk = Desk::open().await;
    let (acme, other) = (desk.of("acme"), desk.of("other"));
    desk.provider.cue(["<same>", "same", "same"].map(|id| Cue::Json(json!({"id": id}))));
    let ((row, updater), (foreign, _)) = (sent(&acme, json!({})).await, sent(&other, json!({})).await);
    acme.sender("second").await;
    let sibling = acme.send("second").await;
    assert_holds(&acme.get("messages/counts").await, json!({"sent": 2, "delivered": 0}));

    desk.provider.cue([page([event(&row, "delivered"), json!({"id": "nobody's", "state": "failed"})], ())]);
    let run = acme.run(&updater).await;
    assert_holds(&run, json!({"status": "success", "events": 2, "updated": 1, "missed": 1}));
    assert_holds(
        &acme.row(&row).await,
        json!({"status": "delivered", "delivered_at": "2026-01-31T12:00:00Z"}),
    );
    assert_eq!((acme.row(&sibling).await, other.row(&foreign).await), (sibling, foreign));
    assert_holds(&acme.get("messages/counts").await, json!({"sent": 1, "delivered": 1}));
    let shown = acme.get(&format!("status-updaters/{updater}")).await;
    assert_holds(&shown, json!({"last_run_at": run["started_at"], "last_run_error": null}));
}

#[tokio::test]
async fn events_may_be_repeated_late_or_malformed() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let item =
        json!({"type": "object", "required": ["external_id"], "properties": {"status": {"maxLength": 9}}});
    let mapping = r#"{% if state == "endless" %}{% for a in (1..999999) %}{% for b in (1..999999) %}{% endfor %}{% endfor %}{% endif %}
        {% unless state == "noise" %}{"external_id": {{ id }}, "status": {{ state }}}{% endunless %}"#;
    let changes = json!({
        "/message_config": custom(mapping),
        "/action_log_config": custom(r#"{"what": "it was {{ event.state }}"}"#),
        "/events_output_schema": {"type": "array", "items": item},
    });
    let (row, updater) = sent(&acme, changes).await;
    let states = ["queued", "endless", "noise", "far too long", "delivered", "delivered", "sent", "failed"];
    let events = [json!(7), json!({"state": "failed"})].into_iter().chain(states.map(|it| event(&row, it)));
    let events = Value::from_iter(events);
    for (updated, unchanged) in [(4, 1), (0, 5)] {
        desk.provider.cue([page(events.clone(), ())]);
        let counts = json!({"status": "success", "updated": updated, "unchanged": unchanged, "malformed": 4, "skipped": 1});
        assert_holds(&acme.run(&updater).await, counts);
        let history =
            ["queued", "delivered", "sent", "failed"].map(|it| json!({"what": format!("it was {it}")}));
        assert_holds(&acme.row(&row).await, json!({"status": "delivered", "history": history}));
    }
}

#[tokio::test]
async fn pages_are_followed_through_refusals_and_gaps_but_not_round_a_loop_or_away() {
    let (desk, elsewhere) = (Desk::open().await, Provider::start().await);
    let acme = desk.of("acme");
    let (row, updater) = sent(&acme, json!({})).await;
    let some = || [event(&row, "queued")];
    let (relative, absolute) = ("/events?page=2", desk.provider.url("/events?page=3"));
    let waits = [Cue::Status(429, Some(1)), Cue::Status(500, None)];
    desk.provider.cue(waits.into_iter().chain([
        page(some(), relative),
        page(json!([]), absolute),
        page(some(), ()),
    ]));
    assert_holds(&acme.run(&updater).await, json!({"status": "success", "pages": 3, "events": 2}));
    assert_eq!(desk.provider.last().uri, "/events?page=3");

    for (cues, words, pages) in [
        (vec![page(some(), "?a"), page(some(), "?b"), page(some(), "?a")], "given before", 3),
        (vec![page(some(), elsewhere.url("/events"))], "another origin", 1),
        (Vec::from([(); 5].map(|()| Cue::Status(500, None))), "status 500", 0),
        (vec![Cue::Status(429, Some(3600))], "status 429", 0),
        (vec![Cue::Json(json!({"error": "oops"}))], "no list of events", 0),
        (vec![page(vec![json!({}); 5], ())], "no event could be mapped", 1),
    ] {
        desk.provider.cue(cues);
        let run = acme.run(&updater).await;
        assert_holds(&run, json!({"status": "error", "pages": pages}));
        assert_has(run["error"].as_str().unwrap(), words);
        assert_eq!(acme.get(&format!("status-updaters/{updater}")).await["last_run_error"], run["error"]);
    }
    assert!(elsewhere.seen().is_empty());
    assert_eq!(acme.list(&format!("status-updaters/{updater}/runs"), "pages").await, [1, 0, 0, 0, 1, 3, 3]);
}

#[tokio::test]
async fn a_window_starts_before_the_last_run_that_succeeded() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let query = json!({"now": "{{ now_msec }}", "page": "{{ cursor }}"});
    let body = json!({"updater_body_type": "restapi", "next_token": "/next", "query": query});
    let (row, updater) =
        sent(&acme, json!({"/overlap": "10m", "/max_age": "2h", "/updater_body": body})).await;
    let window = async |cues: Vec<Cue>| {
        desk.provider.cue(cues);
        acme.run(&updater).await;
        let url = reqwest::Url::parse(&desk.provider.url(&desk.provider.last().uri.to_string())).unwrap();
        ["since", "now"]
            .map(|name| url.query_pairs().find(|it| it.0 == name).unwrap().1.parse::<i64>().unwrap())
    };
    let [from, first] = window(vec![page([event(&row, "queued")], "a&b")]).await;
    assert_has(desk.provider.last().uri.query().unwrap(), "page=a%26b");
    assert!(first - from >= 2 * 3_600_000);
    assert_eq!(window(vec![Cue::Status(403, None)]).await[0], first - 600_000);
    let [from, second] = window(vec![]).await;
    assert_eq!((from, window(vec![]).await[0]), (first - 600_000, second - 600_000));

    let path = format!("status-updaters/{updater}");
    for (changes, minutes) in
        [(json!({"/name": "new"}), 10), (json!({"/overlap": "5m"}), 125), (json!({"/max_age": "1h"}), 65)]
    {
        acme.request("PUT", &path, &with(&acme.get(&path).await, changes)).await.expect(200);
        // The run fails, so that the window does not move.
        let [from, now] = window(vec![Cue::Status(403, None)]).await;
        assert_eq!((now - from) / 60_000, minutes);
    }
}

#[tokio::test]
async fn a_run_reads_every_page_or_fails_and_keeps_its_window() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let (row, updater) = sent(&acme, json!({"/updater_body/max_empty_pages": 20})).await;
    let empty_pages = |count: usize| (0..count).map(|number| page(json!([]), format!("?{number}")));
    let mut starts = Vec::new();
    for (cues, words) in [
        (Vec::from_iter(empty_pages(20)), "Raise `max_empty_pages`"),
        (Vec::from_iter(empty_pages(2).chain(empty_pages(1))), "given before"),
        (vec![Cue::Json(json!({"items": [], "has_more": true}))], "further page"),
    ] {
        desk.provider.cue(cues);
        let run = acme.run(&updater).await;
        assert_has(run["error"].as_str().unwrap(), words);
        starts.push(run["window_start"].clone());
    }
    desk.provider
        .cue(empty_pages(19).chain([page([event(&row, "delivered")], "?end"), page(json!([]), "?end")]));
    let run = acme.run(&updater).await;
    assert_holds(&run, json!({"status": "success", "pages": 21, "updated": 1}));
    assert!(starts.iter().all(|start| *start == run["window_start"]), "{starts:?}");

    // A poller that asked in the wrong place has not read what its runs passed over.
    let start = async || acme.run(&updater).await["window_start"].as_str().unwrap()[..10].to_owned();
    let (moved, poller) = (start().await, acme.list("status-updaters", "updater_tool_id").await.remove(0));
    let path = format!("configured-tools/{}", poller.as_str().unwrap());
    let mended = with(&acme.get(&path).await, json!({"/body/url": desk.provider.url("/v2")}));
    acme.request("PUT", &path, &mended).await.expect(200);
    assert!(start().await < moved);
}

#[tokio::test]
async fn long_numbers_keep_their_digits_and_a_deep_event_spoils_no_page() {
    const ID: &str = "89014103211118510720";
    const NEXT_ID: &str = "89014103211118510721";
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let parameters = json!({"type": "object", "properties": {"to": {"type": "integer"}}});
    let changes = json!({"/parameters": parameters, "/body/request": {"type": "json"}});
    let sender = with(&desk.tool("sms", "sms", "/send"), changes);
    let extracting = with(
        &sender,
        json!({"/name": "other", "/response_extractor": custom(r#"{"external_id": {{ ref }}}"#)}),
    );
    acme.create("configured-tools", extracting).await;
    let updater = acme.updater_for(&acme.create("configured-tools", sender.clone()).await).await;
    let body =
        json!({"updater_body_type": "restapi", "next_token": "/next", "query": {"after": "{{ cursor }}"}});
    let updater = acme.create("status-updaters", with(&updater, json!({"/updater_body": body}))).await;
    let send = async |slug: &str, to: &str, key: &str| {
        desk.provider.cue([Cue::Text(format!(r#"{{"id": {to}, "ref": {NEXT_ID}}}"#))]);
        let request =
            desk.server.request("POST", &format!("/v1/tenants/acme/envs/prod/tools/configured/{slug}"), "");
        Reply::to(request.body(format!(r#"{{"idempotency_key": "{key}", "to": {to}}}"#))).await
    };
    assert_holds(&send("sms", ID, "a").await.expect(200), json!({"external_id": ID, "to": ID}));
    assert_eq!(desk.provider.last().body, format!(r#"{{"to":{ID}}}"#));
    send("sms", NEXT_ID, "a").await.expect(422);
    send("sms", NEXT_ID, "b").await.expect(200);
    assert_eq!(send("other", ID, "c").await.expect(200)["external_id"], NEXT_ID);

    let deep = "[".repeat(200) + &"]".repeat(200);
    let [first, second] = [ID, NEXT_ID]
        .map(|it| format!(r#"{{"id": {ID}, "event": {it}, "state": "delivered", "deep": {deep}}}"#));
    desk.provider.cue([Cue::Text(format!(r#"{{"items": [{first}, {second}], "next": {NEXT_ID}}}"#))]);
    assert_holds(&acme.run(&updater).await, json!({"status": "success", "updated": 2}));
    assert_has(desk.provider.last().uri.query().unwrap(), &format!("after={NEXT_ID}"));
    assert_eq!(acme.list("messages", "status").await, ["sent", "sent", "delivered"]);

    let rounded = with(&sender, json!({"/body/query": {"sim": 8.9e19}}));
    assert_blames(&acme.request("POST", "configured-tools", &rounded).await, &["/body/query/sim"]);
}

#[tokio::test]
async fn a_run_shows_as_running_and_is_none_of_the_tenants_calls() {
    let mut desk = Desk::open().await;
    let settings = format!("[delivery]\nhosts = ['{}']\n[quotas]\ncalls = '1/h'", desk.provider.host);
    desk.server = desk.folder.serve_with(&settings, &["--database", &desk.database]).await;
    let acme = desk.of("acme");
    let (row, updater) = sent(&acme, json!({})).await;
    desk.provider.cue([page([event(&row, "delivered")], ())]);
    assert_holds(&acme.run(&updater).await, json!({"status": "success", "updated": 1}));
    acme.call("sms", sms("Hi")).await.expect(429);
    let mut calls = 0;
    eventually("the usage has the refused call", async || {
        let usage = acme.get("usage").await;
        let sum = |key: &str| {
            usage["points"].as_array().unwrap().iter().map(|it| it[key].as_u64().unwrap()).sum::<u64>()
        };
        calls = sum("calls");
        sum("errors") == 1
    })
    .await;
    assert_eq!(calls, 2);

    assert_eq!(acme.list("status-updaters", "running").await, [false]);
    desk.provider.cue([Cue::Hang]);
    let path = format!("status-updaters/{updater}");
    tokio::select! {
        run = acme.run(&updater) => panic!("{run}"),
        () = eventually("it is running", async || acme.get(&path).await["running"] == true) => {}
    }
}

#[tokio::test]
async fn of_two_servers_one_runs_each_tick() {
    let desk = Desk::open().await;
    let (acme, _second) = (desk.of("acme"), desk.another_server().await);
    let (_, updater) =
        sent(&acme, json!({"/cron_expression": "* * * * * *", "/timezone": "Asia/Kolkata"})).await;
    let (path, mut starts) = (format!("status-updaters/{updater}"), Vec::new());
    eventually("there were five ticks", async || {
        starts = acme.list(&format!("{path}/runs"), "started_at").await;
        starts.len() >= 5
    })
    .await;
    // A tick that began late may share its second with the next, but two servers would double them all.
    let seconds =
        std::collections::HashSet::<_>::from_iter(starts.iter().map(|it| &it.as_str().unwrap()[..19]));
    assert!(seconds.len() + 1 >= starts.len(), "{starts:?}");

    let paused = with(&acme.get(&path).await, json!({"/status": "inactive"}));
    assert!(acme.request("PUT", &path, &paused).await.expect(200)["next_run_at"].is_null());
}
