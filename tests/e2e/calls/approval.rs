//! Approval by an embedder's function.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use toolcell::{Approval, Audit, Call, CallOptions, CallRecord, Capacity, ErrorKind, Scope};

use crate::support::{Folder, assert_fails, assert_reports, eventually};

type Question = (Call, oneshot::Sender<Approval>);

/// Each record's operation, outcome and decider.
#[derive(Clone, Default)]
struct Trail(Arc<Mutex<Vec<String>>>);

impl Audit for Trail {
    fn record(&self, record: &CallRecord) {
        let line =
            format!("{} {} {}", record.operation(), record.outcome(), record.decided_by().unwrap_or("-"));
        self.0.lock().unwrap().push(line);
    }
}

/// A scope with one slot, whose questions the test answers.
async fn asking(folder: &Folder, trail: &Trail) -> (Scope, mpsc::UnboundedReceiver<Question>) {
    let ((ask, questions), mut capacity) = (mpsc::unbounded_channel(), Capacity::default());
    capacity.tenant_calls = 1;
    let approver = move |call| {
        let (answer, answered) = oneshot::channel();
        ask.send((call, answer)).unwrap();
        async { answered.await.unwrap_or(Approval::unanswered()) }
    };
    let runtime = folder.builder().capacity(capacity).audit(trail.clone()).approver(approver).build();
    (runtime.await.unwrap().scope("acme", "prod").unwrap(), questions)
}

#[tokio::test]
async fn writes_are_all_that_neither_the_author_nor_the_operator_calls_read_only() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.write("unruly.toml", "approve = 'writes'\nread_only = ['whoami']").scope().await;
    scope.call("unruly", "echo", json!({"value": 1})).await.unwrap();
    scope.call("unruly", "whoami", json!({})).await.unwrap();
    assert_fails(scope.call("unruly", "draw", json!({})).await, ErrorKind::ApprovalRequired, "has not run");
    // Nobody is asked about a call that could not run.
    assert_fails(scope.call("unruly", "note", json!({})).await, ErrorKind::InvalidArguments, "text");
}

#[tokio::test]
async fn a_rule_that_would_protect_nothing_withdraws_the_plugin() {
    for (sidecar, words) in [
        ("approve = ['nope']", "nope"),
        ("[config]\napprove = ['note']", "belongs above"),
        ("[descriptions]\napprove = 'writes'", "belongs above"),
        ("approve = ['writes']", "without brackets"),
    ] {
        let folder = Folder::with(&["unruly"]);
        let scope = folder.write("unruly.toml", sidecar).scope().await;
        assert_reports(&scope.catalog().await, words);
        scope.call("unruly", "note", json!({"text": ""})).await.unwrap_err();
    }
}

#[tokio::test]
async fn only_an_approved_call_runs_and_the_trail_says_who_decided() {
    let (folder, trail) = (Folder::with(&["unruly"]), Trail::default());
    let (scope, mut questions) = asking(folder.write("unruly.toml", "approve = ['note']"), &trail).await;
    let mut decide = async |text: &str, approval| {
        let call = scope.call_with("unruly", "note", json!({"text": text}), CallOptions::new().user("ann"));
        let answer = async {
            let (call, answer) = questions.recv().await.unwrap();
            assert_eq!((call.user(), &call.arguments()["text"]), (Some("ann"), &json!(text)));
            answer.send(approval).unwrap();
        };
        tokio::join!(call, answer).0
    };
    assert_fails(decide("no", Approval::denied("bo")).await, ErrorKind::Denied, "declined");
    assert_fails(decide("none", Approval::unanswered()).await, ErrorKind::ApprovalRequired, "nobody");
    assert_eq!(decide("yes", Approval::granted("cy")).await.unwrap(), json!(["yes"]));
    assert_eq!(*trail.0.lock().unwrap(), ["note denied bo", "note approval_required -", "note ok cy"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_waits_holds_no_slot_and_outlives_its_timeout_even_when_nested() {
    const TIMEOUT: Duration = Duration::from_secs(2);
    let (folder, trail) = (Folder::with(&["unruly", "granted"]), Trail::default());
    folder.write("unruly.toml", "approve = ['note']").write("granted.toml", "allow.calls = ['unruly__note']");
    let (scope, mut questions) = asking(&folder, &trail).await;
    let nested = json!({"tool": "unruly__note", "arguments": {"text": "nested"}});
    let mut waiting = Vec::new();
    for (plugin, operation, arguments) in
        [("unruly", "note", json!({"text": "direct"})), ("granted", "forward", nested)]
    {
        let (scope, options) = (scope.clone(), CallOptions::new().timeout(TIMEOUT).user(plugin));
        let call = tokio::spawn(async move { scope.call_with(plugin, operation, arguments, options).await });
        waiting.push((call, questions.recv().await.unwrap()));
    }
    scope.call("unruly", "echo", json!({"value": 1})).await.unwrap();
    tokio::time::sleep(TIMEOUT + TIMEOUT / 4).await;
    for (call, (asked, answer)) in waiting {
        answer.send(Approval::granted("bo")).unwrap();
        assert_eq!(call.await.unwrap().unwrap(), json!([asked.arguments()["text"]]));
    }
}

#[tokio::test]
async fn a_caller_that_leaves_ends_the_question() {
    let (folder, trail) = (Folder::with(&["unruly"]), Trail::default());
    let (scope, mut questions) = asking(folder.write("unruly.toml", "approve = ['note']"), &trail).await;
    let (_, answer) = tokio::select! {
        outcome = scope.call("unruly", "note", json!({"text": ""})) => panic!("{outcome:?}"),
        question = questions.recv() => question.unwrap(),
    };
    eventually("the question is withdrawn", async || answer.is_closed()).await;
}

#[tokio::test]
async fn a_plugin_cannot_hide_that_its_nested_call_needs_approval() {
    let folder = Folder::with(&["unruly", "granted"]);
    folder.write("unruly.toml", "approve = ['note']").write("granted.toml", "allow.calls = ['unruly__note']");
    let nested = json!({"tool": "unruly__note", "arguments": {"text": ""}});
    let outcome = folder.scope().await.call("granted", "forward", nested).await;
    assert_fails(outcome, ErrorKind::ApprovalRequired, "unruly__note");
}

#[tokio::test(flavor = "multi_thread")]
async fn unanswered_nested_calls_leave_half_of_the_memory() {
    let folder = Folder::with(&["unruly", "granted"]);
    folder.write("unruly.toml", "approve = ['note']").write("granted.toml", "allow.calls = ['unruly__note']");
    let (scope, (asked, mut questions)) = (folder.scope().await, mpsc::unbounded_channel());
    let forward = || {
        let (scope, asked) = (scope.clone(), asked.clone());
        let options = CallOptions::new().approver(move |_| {
            asked.send(()).unwrap();
            std::future::pending()
        });
        let nested = json!({"tool": "unruly__note", "arguments": {"text": ""}});
        tokio::spawn(async move { scope.call_with("granted", "forward", nested, options).await })
    };
    for _ in 0..8 {
        forward();
        questions.recv().await.unwrap();
    }
    assert_fails(forward().await.unwrap(), ErrorKind::ApprovalRequired, "unruly__note");
    scope.call("unruly", "echo", json!({"value": 1})).await.unwrap();
}

#[tokio::test]
async fn a_session_goes_on_while_one_of_its_calls_waits() {
    let (folder, trail) = (Folder::with(&["unruly"]), Trail::default());
    folder.write("unruly.toml", "isolation = 'session'\napprove = ['draw']");
    let (scope, mut questions) = asking(&folder, &trail).await;
    let call = async |operation, arguments| {
        scope.call_with("unruly", operation, arguments, CallOptions::new().session("s")).await
    };
    let (drawn, ()) = tokio::join!(call("draw", json!({})), async {
        let (_, answer) = questions.recv().await.unwrap();
        call("echo", json!({"value": 1})).await.unwrap();
        answer.send(Approval::granted("bo")).unwrap();
    });
    drawn.unwrap();
}
