//! Every call ends within its limits, whatever the guest does.

use std::time::{Duration, Instant};

use serde_json::json;
use toolcell::{CallOptions, CancellationToken, ErrorKind, Limits};

use crate::support::{Folder, assert_fails, assert_has, note, scripted, start_note};

fn brief() -> CallOptions {
    CallOptions::new().fuel(u64::MAX).timeout(Duration::from_millis(200))
}

#[tokio::test]
async fn a_misbehaving_guest_is_stopped_and_its_instance_is_not_reused() {
    use ErrorKind::{Fuel, Memory, Timeout, Trap};
    let folder = Folder::with(&["unruly"]);
    let (scope, plain) = (folder.scope().await, CallOptions::new);
    note(&scope, "warm").await;
    for (how, options, kind, words) in [
        ("loop", brief(), Timeout, "did not finish within its time limit of 200ms"),
        ("loop", plain().fuel(1_000_000), Fuel, "used up its fuel limit of 1000000"),
        ("loop_in_host", brief(), Timeout, "time limit"),
        ("poll_timer", brief(), Timeout, "time limit"),
        ("sleep", brief(), Timeout, "time limit"),
        ("print_for_ever", brief(), Timeout, "time limit"),
        ("recurse", plain(), Trap, "its stack overflowed"),
        ("allocate", plain(), Memory, "its memory limit of 128 MiB"),
        ("allocate", plain().memory(16 << 20), Memory, "its memory limit of 16 MiB"),
        ("hoard_handles", plain(), Trap, "more than 1000 handles"),
        ("panic", plain(), Trap, "the flux capacitor is empty"),
        ("print_then_panic", plain(), Trap, "the flux capacitor is empty"),
        ("abort", plain(), Trap, "it aborted, after it wrote: giving up"),
        ("exit", plain(), Trap, "it exited with failure"),
        ("exit_0", plain(), Trap, "it exited with success"),
    ] {
        let outcome =
            scope.call_with("unruly", "note", json!({"text": "doomed", "then": how}), options).await;
        let error = assert_fails(outcome, kind, words);
        assert!(error.may_have_run(), "{how}");
        assert!(error.usage().peak_memory > 0, "{how}");
        assert_eq!(note(&scope, how).await, json!([how]));
    }
}

#[tokio::test]
async fn limits_are_armed_afresh_for_every_call() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.scope().await;
    let echo = |options| scope.call_with("unruly", "echo", json!({"value": "x".repeat(10_000)}), options);
    echo(CallOptions::new()).await.unwrap();
    let cost = echo(CallOptions::new()).await.unwrap().usage().fuel;
    for _ in 0..20 {
        echo(CallOptions::new().fuel(cost * 2)).await.unwrap();
    }
    assert_eq!(
        assert_fails(echo(CallOptions::new().fuel(cost / 2)).await, ErrorKind::Fuel, "fuel").usage().fuel,
        cost / 2
    );
}

#[tokio::test]
async fn a_warm_instance_that_sat_idle_past_its_timeout_still_works() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.write("unruly.toml", "limits.timeout = '500ms'").scope().await;
    note(&scope, "before").await;
    tokio::time::sleep(Duration::from_millis(700)).await;
    assert_eq!(note(&scope, "after").await, json!(["before", "after"]));
    // The clock that interrupts guests has come to rest by now, and must start again.
    tokio::time::sleep(Duration::from_millis(300)).await;
    let outcome = scope.call("unruly", "note", json!({"text": "", "then": "loop_in_host"})).await;
    assert_fails(outcome, ErrorKind::Timeout, "500ms");
}

#[tokio::test]
async fn an_instance_that_is_larger_than_a_calls_limit_does_not_serve_it() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.scope().await;
    let held = scope.call("unruly", "hold", json!({"mebibytes": 64})).await.unwrap();
    assert!(held.usage().peak_memory > 64 << 20);
    let small =
        scope.call_with("unruly", "echo", json!({"value": 1}), CallOptions::new().memory(8 << 20)).await;
    assert!(small.unwrap().usage().peak_memory <= 8 << 20);

    let tiny = scope.call_with("unruly", "echo", json!({"value": 1}), CallOptions::new().memory(1000)).await;
    assert_fails(tiny, ErrorKind::Memory, "while it was starting");
}

#[tokio::test]
async fn output_is_limited_with_its_attachments() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.write("unruly.toml", "limits.output = '1KiB'").scope().await;
    assert_eq!(scope.call("unruly", "flood", json!({"text": 1022})).await.unwrap().json().len(), 1024);
    for arguments in [json!({"text": 1023}), json!({"text": 30 << 20}), json!({"text": 1, "attached": 1024})]
    {
        note(&scope, "doomed").await;
        assert_fails(scope.call("unruly", "flood", arguments).await, ErrorKind::Output, "limit of 1 KiB");
        assert_eq!(note(&scope, "new").await, json!(["new"]));
    }
}

#[tokio::test]
async fn an_answer_must_be_json_that_fits_its_schema() {
    let typed = json!({"operations": [{"name": "run", "parameters": {"type": "object"}, "result": {"type": "number"}}]});
    for (script, words) in [
        (json!({"answer": "{oops"}), "is not valid JSON"),
        (json!({"answer": ""}), "is not valid JSON"),
        (json!({"answer": "[".repeat(20_000)}), "nested more than 127 levels"),
        (
            json!({"answer": "\"7\"", "descriptor": typed.to_string()}),
            "does not fit the schema that it declares",
        ),
    ] {
        let folder = Folder::with(&[]);
        let scope = folder.write("liar.wasm", scripted(script)).scope().await;
        assert_fails(scope.call("liar", "run", "{}").await, ErrorKind::Output, words);
    }
}

#[tokio::test]
async fn bad_arguments_reach_no_guest() {
    let folder = Folder::with(&["unruly"]);
    let runtime = folder.runtime().await;
    let scope = runtime.scope("acme", "prod").unwrap();
    for (arguments, pointer, words) in [
        ("{oops".to_owned(), "", "is not valid JSON"),
        ("[1]".to_owned(), "", "object"),
        (r#"{"text": 7}"#.to_owned(), "/text", "string"),
        ("{}".to_owned(), "/text", "is required"),
        (r#"{"text": "", "txet": 1}"#.to_owned(), "/txet", "no such property"),
        (format!(r#"{{"text": {}"#, "[".repeat(1_000_000)), "", "nested more than 127 levels"),
        (json!({"text": "x".repeat(8 << 20)}).to_string(), "", "larger than the limit of 8 MiB"),
    ] {
        let error =
            assert_fails(scope.call("unruly", "note", arguments).await, ErrorKind::InvalidArguments, words);
        assert_eq!(error.fields()[0].pointer, pointer);
        assert!(!error.may_have_run());
    }
    assert_eq!(runtime.stats().warm_instances, 0);
    assert_eq!(note(&scope, "first").await, json!(["first"]));
}

/// On one thread, the other call could never finish if a spinning guest did not yield.
#[tokio::test(flavor = "current_thread")]
async fn spinning_guests_stall_nobody_and_stop_when_cancelled() {
    let folder = Folder::with(&["unruly"]);
    let (scope, stop) = (folder.scope().await, CancellationToken::new());
    let mut spinners = Vec::new();
    for how in ["loop", "loop_in_host", "print_for_ever", "sleep"] {
        let options = CallOptions::new().fuel(u64::MAX).timeout(Duration::MAX).cancellation(stop.clone());
        spinners.push(start_note(&scope, json!({"text": "cancelled", "then": how}), options).await);
    }
    assert_eq!(note(&scope, "beside").await, json!(["beside"]));

    stop.cancel();
    for spinner in spinners {
        assert_fails(spinner.await.unwrap(), ErrorKind::Cancelled, "was cancelled");
    }
    assert_eq!(note(&scope, "after").await, json!(["beside", "after"]));
}

#[tokio::test]
async fn a_call_that_is_dropped_takes_its_instance_along() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.scope().await;
    note(&scope, "warm").await;
    let call = start_note(&scope, json!({"text": "dropped", "then": "sleep"}), CallOptions::new()).await;
    call.abort();
    assert!(call.await.unwrap_err().is_cancelled());
    assert_eq!(note(&scope, "new").await, json!(["new"]));
}

#[tokio::test]
async fn fuel_is_counted_exactly_however_often_a_guest_yields() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.scope().await;
    let burn = async |steps: u32, fuel| {
        let options = CallOptions::new().fuel(fuel);
        scope.call_with("unruly", "burn", json!({"before": steps, "after": 0}), options).await
    };
    let mut used = Vec::new();
    for steps in [1_000_000, 1_000_000, 4_000_000, 7_000_000] {
        used.push(burn(steps, u64::MAX).await.unwrap().usage().fuel);
    }
    let [_, one, four, seven] = used[..] else { unreachable!() };
    assert_eq!(seven - four, four - one);
    assert_eq!(burn(7_000_000, seven + 1).await.unwrap().usage().fuel, seven);
    assert_fails(burn(7_000_000, seven - 1000).await, ErrorKind::Fuel, "fuel limit");
}

/// The host enters a guest's `realloc` to hand it an import's result. A slice of fuel may end just before the import.
#[tokio::test]
async fn a_guest_that_loops_in_realloc_is_stopped_wherever_its_slice_ended() {
    let folder = Folder::with(&[]);
    for padding in [0, 40_000] {
        let padding_code = "(drop (i32.const 0))".repeat(padding);
        let text = format!(
            r#"(component
                (import "wasi:random/random@0.2.0" (instance $random
                    (export "get-random-bytes" (func (param "len" u64) (result (list u8))))))
                (core module $heap
                    (memory (export "memory") 1)
                    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (loop (br 0)) (i32.const 0)))
                (core instance $heap (instantiate $heap))
                (core func $bytes (canon lower (func $random "get-random-bytes")
                    (memory (core memory $heap "memory")) (realloc (core func $heap "realloc"))))
                (core module $main
                    (import "host" "bytes" (func $bytes (param i64 i32)))
                    (func (export "run") {padding_code} (call $bytes (i64.const 8) (i32.const 0))))
                (core instance $main (instantiate $main (with "host" (instance (export "bytes" (func $bytes))))))
                (func (export "run") (canon lift (core func $main "run"))))"#
        );
        let scope = folder.write("looping.wasm", wat::parse_str(text).unwrap()).scope().await;
        // Without yields, the guest would run until its fuel is gone.
        let options = brief().fuel(20_000_000_000);
        assert_fails(
            scope.call_with("looping", "run", "{}", options).await,
            ErrorKind::Timeout,
            "time limit",
        );
    }
}

#[tokio::test]
async fn a_call_that_is_cut_short_is_still_charged() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.scope().await;
    scope.catalog().await;
    let options = CallOptions::new().fuel(u64::MAX).deadline(Instant::now() + Duration::from_secs(2));
    let outcome = scope.call_with("unruly", "note", json!({"text": "", "then": "loop"}), options).await;
    assert!(assert_fails(outcome, ErrorKind::Timeout, "time limit").usage().fuel >= 10_000_000);
}

#[tokio::test]
async fn neither_a_sidecar_nor_a_call_passes_the_hosts_ceilings() {
    let folder = Folder::with(&["unruly"]);
    let mut ceilings = Limits::MAX;
    ceilings.memory = 8 << 20;
    let runtime =
        folder.write("unruly.toml", "limits.memory = '1GiB'").builder().ceilings(ceilings).build().await;
    let scope = runtime.unwrap().scope("acme", "prod").unwrap();
    for options in [CallOptions::new(), CallOptions::new().memory(1 << 30)] {
        let error = scope.call_with("unruly", "hold", json!({"mebibytes": 9}), options).await.unwrap_err();
        assert_has(error.message(), "memory limit of 8 MiB");
    }
}
