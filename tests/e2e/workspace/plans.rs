//! A plan as a whole: its result, its limits, `atomic`, and how plans take turns.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolcell::{Audit, CallOptions, CallRecord, CancellationToken, ErrorKind};

use super::{Work, add_file, bash, envelope, read, replace_line, search, with};
use crate::support::{Folder, assert_fails, assert_has};

fn note(text: &str) -> Value {
    json!({"op": "trace-note", "note": text})
}

#[tokio::test]
async fn a_plan_gives_each_ops_result() {
    let work = Work::new().await;
    work.put("sum.py", "def add(a, b):\n    return a - b\n");
    let plan = json!({"cell_id": "fix", "ops": [
        {"op": "ast-search", "query": "add"},
        search("return"),
        replace_line("sum.py", "    return a - b", "    return a + b"),
        with(read("./sum.py"), json!({"start_line": 2, "end_line": 2.0, "pattern": null})),
        with(bash("grep -c + sum.py"), json!({"verifier": "tests"})),
        note("done"),
    ]});
    let step = |index, op, tool: Option<&str>, output| json!({"index": index, "op": op, "tool": tool, "ok": true, "output": output, "output_truncated": false});
    let one = |found| json!({"matches": [found], "truncated": false});
    let (text, fixed) = ("def add(a, b):\n    return a - b", "    return a + b\n");
    let definition =
        json!({"path": "sum.py", "line": 1, "end_line": 2, "kind": "function", "name": "add", "text": text});
    let changed = json!({"path": "sum.py", "change": "updated", "hunks": [{"line": 2}]});
    let excerpt =
        json!({"path": "sum.py", "content": fixed, "start_line": 2, "end_line": 2, "total_lines": 2});
    let ran = json!({"exit_code": 0, "stdout": "1\n", "stderr": "", "timed_out": false});
    let results = [
        step(0, "ast-search", Some("ast_search"), one(definition)),
        step(
            1,
            "repo-search",
            Some("search"),
            one(json!({"path": "sum.py", "line": 2, "text": "    return a - b"})),
        ),
        step(2, "repo-patch", Some("apply_patch"), json!({"files": [changed]})),
        step(3, "repo-read", Some("read"), excerpt),
        with(step(4, "verify-run", Some("bash"), ran), json!({"verifier": "tests"})),
        step(5, "trace-note", None, json!({"note": "done"})),
    ];
    let head = json!({"schema_version": 1, "cell_id": "fix", "status": "passed", "ops_executed": 6});
    assert_eq!(work.run(plan.clone()).await, with(head, json!({"results": results, "artifact": plan})));
    assert_eq!(work.run(json!({"ops": []})).await["status"], "passed");
}

#[tokio::test]
async fn the_whole_plan_is_checked_before_its_first_op() {
    let work = Work::new().await;
    let after_a_patch = |op| json!({"ops": [add_file("new"), op]});
    for (plan, words) in [
        (json!({}), "ops"),
        (json!({"ops": [add_file("new")], "atomc": true}), "atomc"),
        (after_a_patch(json!({"op": "repo-write"})), "/ops/1/op"),
        (after_a_patch(json!({"op": "repo-read"})), "op 1 is repo-read, and is missing its `path`"),
        (after_a_patch(with(read("a"), json!({"command": "ls"}))), "`command` is unknown. It takes path,"),
        (after_a_patch(with(read("a"), json!({"start_line": 0}))), "start_line"),
        (after_a_patch(with(read("a"), json!({"lines": 3}))), "lines"),
        (json!({"ops": vec![add_file("new"); 101]}), "code_exec requested 101 ops but max_ops is 100"),
        (json!({"ops": vec![add_file("new"); 2], "max_ops": -4}), "requested 2 ops but max_ops is 1"),
        (json!({"ops": vec![note(""); 1001], "max_ops": 1e30}), "requested 1001 ops but max_ops is 1000"),
    ] {
        assert_fails(work.call(plan).await, ErrorKind::InvalidArguments, words);
        assert!(!work.dir.join("new").exists());
    }
    work.put("a", "");
    assert_eq!(work.run(json!({"ops": vec![read("a"); 1000], "max_ops": 1000})).await["status"], "passed");
}

#[tokio::test]
async fn outputs_shrink_once_the_results_budget_is_spent() {
    for (budget, ops) in [(300 << 10, 20), (4 << 20, 100)] {
        let work = Work::under(|policy| policy.result = budget).await;
        work.put("f", format!("{}\n", "x".repeat(99)).repeat(1000));
        let result = work.run(json!({"ops": vec![read("f"); ops]})).await;
        assert!((budget * 9 / 10..=budget).contains(&(result.to_string().len() as u64)));
        assert_eq!(
            (&result["status"], &result["results"][0]["output_truncated"]),
            (&json!("passed"), &json!(false))
        );
        assert!(result["results"][ops - 1]["output"].to_string().len() <= 1024);
    }
}

#[tokio::test]
async fn a_plan_stops_at_its_first_failure_and_an_atomic_one_undoes_its_patches() {
    let work = Work::new().await;
    work.put("a", "1\r\n").put("old/b", "b\n").shell("chmod 750 old; chmod 700 old/b");
    let before = work.tree();
    let ops = json!([
        replace_line("a", "1", "2"),
        envelope("*** Update File: old/b\n*** Move to: new/deep/b"),
        replace_line("a", "2", "3"),
        bash("exit 3"),
        add_file("never"),
    ]);
    let result = work.run(json!({"ops": ops, "atomic": true})).await;
    assert_eq!(
        json!([result["status"], result["failed_op"], result["ops_executed"]]),
        json!(["failed", 3, 4])
    );
    assert_eq!((&result["rolled_back"], work.tree()), (&json!(true), before));

    assert_eq!(work.run(json!({"ops": ops})).await.get("rolled_back"), None);
    assert_eq!((work.text("a"), work.dir.join("never").exists()), ("3\r\n".to_owned(), false));

    work.run(json!({"ops": [add_file("kept")], "atomic": true})).await;
    work.run(json!({"ops": [add_file("in/undone"), bash("echo own > in/own; false")], "atomic": true})).await;
    assert_eq!(work.shell("cat kept; ls in"), "new\nown\n");
}

#[tokio::test]
async fn undoing_follows_no_link_that_a_command_has_put_in_its_way() {
    let work = Work::new().await;
    work.put("in/a", "1\n").put("../outside/a", "theirs\n");
    let swap = bash("rm -r in; ln -s ../outside in; false");
    let result = work.run(json!({"ops": [replace_line("in/a", "1", "2"), swap], "atomic": true})).await;
    assert_eq!((&result["rolled_back"], work.text("../outside/a")), (&json!(false), "theirs\n".to_owned()));
    assert_has(result["rollback_error"].as_str().unwrap(), "check these files: 'in/a'");
}

#[tokio::test]
async fn a_plan_that_is_cancelled_or_dropped_is_undone() {
    let work = Work::new().await;
    let plan = json!({"ops": [add_file("new"), bash("touch started; sleep 600")], "atomic": true});
    let token = CancellationToken::new();
    let call = work.scope.call_with(
        "toolcell",
        "code_exec",
        plan.clone(),
        CallOptions::new().cancellation(token.clone()),
    );
    let (outcome, ()) = tokio::join!(call, async {
        work.comes_to_have("started").await;
        token.cancel();
    });
    assert_fails(outcome, ErrorKind::Cancelled, "cancelled");
    assert_eq!(work.shell("ls; rm started"), "started\n");

    tokio::select! {
        _ = work.call(plan) => panic!("it should still run"),
        () = work.comes_to_have("started") => {}
    }
    assert_eq!(work.shell("ls"), "started\n");
}

#[tokio::test]
async fn plans_that_write_take_turns_even_across_processes() {
    let work = Work::new().await;
    let ops = json!([bash("echo in >> log"), bash("sleep 0.1"), bash("echo out >> log")]);
    let others = [(); 2].map(|()| {
        let (mut command, ops) = (work.exec(&["--allow", "write,run"]), ops.clone());
        tokio::task::spawn_blocking(move || super::feed(&mut command, ops).code)
    });
    let mut rounds = 0;
    while rounds == 0 || !others.iter().all(|other| other.is_finished()) {
        let (_, seen) = tokio::join!(
            join_all([(); 3].map(|()| work.run(json!({"ops": ops})))),
            work.run(json!({"ops": [read("log")]}))
        );
        assert!(!seen["results"][0]["output"]["content"].as_str().unwrap_or_default().ends_with("in\n"));
        rounds += 1;
    }
    assert!(join_all(others).await.into_iter().all(|code| code.unwrap() == 0));
    assert_eq!(work.text("log"), "in\nout\n".repeat(3 * rounds + 2));
}

#[derive(Clone, Default)]
struct Trail(Arc<Mutex<Vec<String>>>);

impl Audit for Trail {
    fn record(&self, record: &CallRecord) {
        let id = if record.parent_call_id().is_some() { record.call_id().unwrap() } else { "-" };
        self.0.lock().unwrap().push(format!("{id} {} {}", record.operation(), record.outcome()));
    }
}

#[tokio::test]
async fn nested_calls_are_audited_by_their_position() {
    let trail = Trail::default();
    let work = Work::built(Folder::with(&[]), |it| it.run = false, |it| it.audit(trail.clone())).await;
    work.run(json!({"ops": [add_file("a"), note("none"), read("a"), bash("true")]})).await;
    assert_eq!(
        *trail.0.lock().unwrap(),
        ["code-exec-1 apply_patch ok", "code-exec-3 read ok", "code-exec-4 bash denied", "- code_exec ok"]
    );
}

#[tokio::test]
async fn patches_and_commands_are_off_unless_allowed() {
    let work = Work::under(|policy| *policy = toolcell::Workspace::new(&policy.dir)).await;
    let before = work.tree();
    assert_eq!(work.fails(add_file("a"), "--allow write").await["kind"], "denied");
    assert_eq!(work.fails(bash("touch a"), "--allow run").await["kind"], "denied");
    assert_eq!(work.tree(), before);
    assert!(work.scope.catalog().await.named("code_exec").unwrap().hints().read_only);
}

#[tokio::test]
async fn the_description_says_what_the_policy_forbids() {
    let description =
        async |work: Work| work.scope.catalog().await.named("code_exec").unwrap().description().to_owned();
    let closed = description(Work::under(|policy| (policy.write, policy.run) = (false, false)).await).await;
    assert_has(&closed, "repo-patch and verify-run are forbidden");

    let open = Work::under(|policy| {
        (policy.hidden, policy.private) = (vec![".env".into()], vec![policy.dir.join("host-keys")]);
        policy.read_only.push("*.lock".into());
    });
    let open = description(open.await).await;
    for words in ["no network access", "cannot be changed: .git, *.lock.", "cannot be read: .env."] {
        assert_has(&open, words);
    }
    assert!(!open.contains("forbidden") && !open.contains("host-keys"), "{open}");
}
