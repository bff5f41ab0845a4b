//! Guests that compute for long, or whose values are large in the host.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use toolcell::{Audit, CallOptions, CallRecord, ErrorKind};

use crate::support::{Folder, assert_fails};

/// Notes the threads on which calls end.
#[derive(Clone, Default)]
struct Threads(Arc<Mutex<HashSet<thread::ThreadId>>>);

impl Audit for Threads {
    fn record(&self, _: &CallRecord) {
        self.0.lock().unwrap().insert(thread::current().id());
    }
}

impl Threads {
    /// Whether calls have ended since this was last asked, and none on this thread.
    fn were_others(&self) -> bool {
        let threads = std::mem::take(&mut *self.0.lock().unwrap());
        !threads.is_empty() && !threads.contains(&thread::current().id())
    }
}

#[tokio::test]
async fn long_guests_and_long_lists_leave_the_executors_thread() {
    let (folder, threads) = (Folder::with(&["unruly", "greedy", "lists"]), Threads::default());
    let scope = folder.builder().audit(threads.clone()).build().await.unwrap().scope("acme", "prod").unwrap();
    let options = || CallOptions::new().fuel(1_000_000_000);
    let spin = scope.call_with("unruly", "note", json!({"text": "", "then": "loop"}), options());
    assert_fails(spin.await, ErrorKind::Fuel, "fuel");
    assert!(threads.were_others());

    // The guest reports progress just before its first fill, which nothing could interrupt.
    let filling = Threads::default();
    let noting = filling.clone();
    let options = options().on_progress(move |_| _ = noting.0.lock().unwrap().insert(thread::current().id()));
    let churn = scope.call_with("greedy", "churn", json!({"mebibytes": 100, "copies": false}), options);
    assert_fails(churn.await, ErrorKind::Fuel, "fuel");
    assert!(filling.were_others() && threads.were_others());

    let sum = scope.call("lists", "sum", json!({"numbers": vec![3; 10_000]})).await.unwrap();
    assert!(sum == json!(30_000) && threads.were_others());
    let ones = scope.call("lists", "ones", json!({"count": 500_000})).await.unwrap();
    assert!(ones.json().len() == 1_000_001 && threads.were_others());
}

#[tokio::test]
async fn calls_that_wait_for_a_turn_end_at_their_deadline() {
    let folder = Folder::with(&["greedy"]);
    let scope = folder.scope().await;
    let options = CallOptions::new().timeout(Duration::from_millis(300)).fuel(u64::MAX / 2);
    let churn =
        || scope.call_with("greedy", "churn", json!({"mebibytes": 40, "copies": true}), options.clone());
    for outcome in join_all((0..16).map(|_| churn())).await {
        assert_fails(outcome, ErrorKind::Timeout, "300ms");
    }
}

#[tokio::test]
async fn large_arguments_wait_for_room_to_be_decoded() {
    let (entered, mut entries) = tokio::sync::mpsc::unbounded_channel();
    let waits = toolcell::Tool::builder("native", "wait").run(move |_| {
        let _ = entered.send(());
        std::future::pending::<toolcell::Result<serde_json::Value>>()
    });
    let runtime = crate::support::builder().tool_source(vec![waits.unwrap()]).build().await.unwrap();
    let arguments = json!({"numbers": vec![0; 1_000_000]}).to_string();
    let call = |tenant, timeout| {
        let (scope, arguments) = (runtime.scope(tenant, "prod").unwrap(), arguments.clone());
        tokio::spawn(async move {
            scope.call_with("native", "wait", arguments, CallOptions::new().timeout(timeout)).await
        })
    };
    // The JSON tree of each value would take more than half of a tenant's memory budget.
    for tenant in ["acme", "globex"] {
        call(tenant, Duration::from_secs(600));
        entries.recv().await;
    }
    assert_fails(call("acme", Duration::from_secs(3)).await.unwrap(), ErrorKind::Timeout, "could not start");
    assert!(entries.is_empty());
}
