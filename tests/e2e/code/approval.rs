//! A script that waits for a person. `database::people::scripts` has the decisions by API.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use toolcell::{Approval, Call, CallOptions, ErrorKind, Tool};

use super::{Scripts, outcomes, without_approval};
use crate::support::assert_fails;

/// Options whose approver takes a while over each answer, and the tools that it was asked about.
fn asking(pause: Duration, answer: fn(&Call) -> Approval) -> (CallOptions, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let noted = asked.clone();
    let options = CallOptions::new().approver(move |call| {
        noted.lock().unwrap().push(call.tool().name().to_owned());
        async move {
            tokio::time::sleep(pause).await;
            answer(&call)
        }
    });
    (options, asked)
}

#[tokio::test]
async fn a_write_needs_approval_and_a_read_does_not() {
    let scripts = Scripts::start().await;
    let outcome = scripts.run("await tools.shop.echo()\nawait tools.shop.save({ n: 1 })").await;
    let error = assert_fails(outcome, ErrorKind::ApprovalRequired, "at line 2: shop.save failed");
    assert_eq!(outcomes(&error.to_json()), ["shop__echo ok", "shop__save approval_required"]);
    assert_eq!((scripts.saved(), error.may_have_run()), (json!([]), false));

    let caught = "try { await tools.shop.save() } catch (error) { throw new Error('after ' + error.kind) }";
    assert_fails(scripts.run(caught).await, ErrorKind::Tool, "Error: after approval_required");
}

#[tokio::test]
async fn the_script_waits_in_place_while_its_clock_stands_still() {
    let scripts = Scripts::start().await;
    scripts.report("return 'compiled'").await;
    let (options, asked) = asking(Duration::from_secs(3), |_| Approval::granted("ada"));
    let code = "const kept = Math.random(); await tools.shop.save({ kept }); return kept";
    let report = scripts.run_with(code, options.timeout(Duration::from_secs(2))).await.unwrap().value();
    assert_eq!((scripts.saved(), asked.lock().unwrap().len()), (json!([{"kept": report["result"]}]), 1));
}

#[tokio::test]
async fn a_declined_call_writes_nothing() {
    let scripts = Scripts::start().await;
    let decide = |call: &Call| {
        if call.arguments()["n"] == 2 { Approval::denied("ada") } else { Approval::granted("ada") }
    };
    let code = "for (const n of [1, 2, 3]) await tools.shop.save({ n })";
    let error = assert_fails(
        scripts.run_with(code, asking(Duration::ZERO, decide).0).await,
        ErrorKind::Denied,
        "declined",
    );
    assert_eq!(outcomes(&error.to_json()), ["shop__save ok", "shop__save denied"]);
    assert_eq!(scripts.saved(), json!([{"n": 1}]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_grant_for_the_script_covers_one_tool_and_one_script() {
    let scripts = Scripts::start().await;
    let (options, asked) = asking(Duration::from_millis(20), |_| Approval::granted_for_script("ada"));
    let code = "await Promise.all([1, 2, 3].map(n => tools.shop.save({ n }))); await tools.shop.save(); await tools.shop.delete()";
    for _ in 0..2 {
        scripts.run_with(code, options.clone()).await.unwrap();
    }
    assert_eq!(*asked.lock().unwrap(), ["shop__save", "shop__delete", "shop__save", "shop__delete"]);
    assert_eq!(scripts.saved().as_array().unwrap().len(), 8);
}

#[tokio::test]
async fn approve_none_leaves_a_tools_own_need() {
    let refund = Tool::builder("bank", "refund").needs_approval().run(async |_| Ok(json!("paid"))).unwrap();
    let scripts = Scripts::with(|builder| without_approval(builder).tool_source(vec![refund])).await;
    let outcome = scripts.run("await tools.shop.save(); await tools.bank.refund()").await;
    let error = assert_fails(outcome, ErrorKind::ApprovalRequired, "bank__refund");
    assert_eq!(outcomes(&error.to_json()), ["shop__save ok", "bank__refund approval_required"]);
}

#[tokio::test]
async fn a_script_that_works_while_it_waits_keeps_its_clock_running() {
    let scripts = Scripts::start().await;
    let options =
        asking(Duration::from_secs(600), |_| Approval::denied("ada")).0.timeout(Duration::from_millis(500));
    for work in ["while (true) await tools.gauge.wait({ ms: 100 })", "await tools.gauge.wait({ ms: 6e5 })"] {
        let outcome = scripts.run_with(&format!("tools.shop.save(); {work}"), options.clone()).await;
        assert_fails(outcome, ErrorKind::Timeout, "time limit");
    }
}
