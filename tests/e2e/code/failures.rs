//! Scripts that fail or misbehave.

use std::time::Duration;

use serde_json::json;
use toolcell::{CallOptions, CancellationToken, ErrorKind};

use super::{Scripts, outcomes, without_approval};
use crate::support::{assert_fails, assert_has, eventually};

#[tokio::test]
async fn an_error_names_the_scripts_own_line() {
    let scripts = Scripts::start().await;
    for (code, words) in [
        ("const a = null\n\na.b", "at line 3: TypeError: cannot read property 'b' of null\n3 | a.b"),
        ("type A = {\n  b: 1\n}\n\n\nconst f = (a: A) =>\n  a.b.c.d\nf({ b: 1 })", "at line 7: TypeError"),
        ("```ts\nconst n: number = 1\nthrow new Error('mine')\n```", "at line 3: Error: mine"),
        ("let a = 1\r\nlet b = ;\r\n", "at line 2: SyntaxError"),
        ("let a\nlet a", "at line 2: SyntaxError"),
        (
            "await 0\nawait Promise.all([\n  tools.text.stats({ text: 1 }),\n])",
            "at line 3: text.stats failed (invalid_arguments)",
        ),
        (
            "\nawait tools.jq.qeury({})",
            "at line 2: jq.qeury failed (unknown_tool): unknown component tool 'jq__qeury'. Did you mean 'jq__query'?",
        ),
        ("async function main() {\n  throw new Error('lost')\n}\nmain()", "at line 2: Error: lost"),
        ("setTimeout(() => {\n  nope()\n})\nawait new Promise(() => {})", "at line 2: ReferenceError"),
        ("import fs from 'fs'", "at line 1: SyntaxError: a script has no imports"),
        ("await fetch('http://a')", "fetch is not defined. A script has only"),
        ("return { a: tools.shop.echo() }", "Put `await` before it"),
        (
            "for (let n = 0; n < 20; n++) await tools.shop.echo()\n\nawait tools.text.stats()\nreturn 1",
            "at line 3: text.stats failed",
        ),
        ("queueMicrotask(() => {\n  nope()\n})\nawait 0", "at line 2: ReferenceError"),
        ("const text = `To do:\n```js\nreturn 1\n```\n` +", "SyntaxError"),
        ("```js\nconst a = 1\n```\nawait tools.shop.echo({ a })", "SyntaxError"),
        ("jq.query({})", "jq is not defined. Call a tool as tools.PLUGIN"),
        ("return 9007199254740993 / 2", "is a BigInt here"),
        ("throw { code: 7 }", r#"the script failed: {"code":7}"#),
        ("throw null", "the script failed: null"),
        ("await new Promise(() => {})", "a promise that nothing will settle"),
    ] {
        assert_fails(scripts.run(code).await, ErrorKind::Tool, words);
    }
}

#[tokio::test]
async fn deep_recursion_is_an_error_that_can_be_read() {
    let scripts = Scripts::start().await;
    assert_eq!(
        scripts.report("const sum = n => n && n + sum(n - 1); return sum(1000)").await["result"],
        500_500
    );
    for code in [
        "const f = () => f() + 1; f()",
        "async function f() { await f() } await f()",
        "const o = { get x() { return this.x } }; o.x",
        "JSON.parse('['.repeat(1e5))",
        "eval('('.repeat(1e5))",
        "function f() { JSON.stringify({ toJSON: f }) } f()",
    ] {
        assert_fails(
            scripts.run(code).await,
            ErrorKind::Tool,
            "at line 1: RangeError: Maximum call stack size exceeded",
        );
    }
    assert_fails(scripts.run(&"[".repeat(50_000)).await, ErrorKind::Tool, "nested more than 400 levels");
}

#[tokio::test]
async fn whatever_ends_a_script_its_logs_and_calls_are_reported() {
    let scripts = Scripts::with(without_approval).await;
    let small = || CallOptions::new().fuel(2_000_000_000).memory(16 << 20);
    let brief = || CallOptions::new().fuel(u64::MAX).timeout(Duration::from_secs(2));
    for (code, options, kind, words) in [
        ("throw new Error('x')", small(), ErrorKind::Tool, "at line 2"),
        ("while (true) {}", small(), ErrorKind::Fuel, "fuel limit"),
        ("while (true) try { await 0 } catch {}", small(), ErrorKind::Fuel, "fuel limit"),
        ("/(a+)+$/.test('a'.repeat(99) + 'b')", small(), ErrorKind::Fuel, "line 2"),
        ("while (true) search('words')", small(), ErrorKind::Fuel, "fuel limit"),
        ("while (true) {}", brief(), ErrorKind::Timeout, "time limit of 2s"),
        ("await new Promise(wake => setTimeout(wake, 1e9))", brief(), ErrorKind::Timeout, "time limit of 2s"),
        (
            "for (const all = []; ; ) all.push(new Uint8Array(1e6))",
            small(),
            ErrorKind::Memory,
            "16 MiB at line 2",
        ),
        ("for (const all = []; ; ) all.push({ all })", small(), ErrorKind::Memory, "memory limit of 16 MiB"),
        ("for (let text = 'x'; ; ) text += text", small(), ErrorKind::Memory, "memory limit of 16 MiB"),
    ] {
        let code = format!("console.log('before'); await tools.shop.save({{ n: 1 }});\n{code}");
        let error = assert_fails(scripts.run_with(&code, options).await, kind, words);
        assert_eq!(
            (&error.to_json()["logs"], outcomes(&error.to_json())),
            (&json!(["before"]), vec!["shop__save ok".to_owned()])
        );
        assert!(error.may_have_run(), "{code}");
    }
    let only_reads = scripts.run_with("await tools.shop.echo(); while (true) {}", small()).await;
    assert!(!assert_fails(only_reads, ErrorKind::Fuel, "fuel limit").may_have_run());
}

#[tokio::test]
async fn a_write_that_has_begun_finishes_when_its_script_fails() {
    let scripts = Scripts::with(without_approval).await;
    let code = "await Promise.all([tools.shop.save({ ms: 200 }), tools.gauge.wait({ ms: 6e5 }), tools.text.stats({})])";
    let error = assert_fails(scripts.run(code).await, ErrorKind::Tool, "text.stats failed");
    assert_eq!(
        outcomes(&error.to_json()),
        ["shop__save ok", "gauge__wait cancelled", "text__stats invalid_arguments"]
    );
    assert_eq!((scripts.saved(), scripts.gauge.running()), (json!([{"ms": 200}]), 0));
}

#[tokio::test]
async fn calls_code_and_logs_are_bounded() {
    let scripts = Scripts::start().await;
    for (code, made) in [
        ("for (let n = 0; n < 1e5; n++) try { await tools.shop.echo() } catch {}", 256),
        ("await Promise.all(Array.from({ length: 1e5 }, () => tools.shop.echo()))", 0),
    ] {
        let error = assert_fails(scripts.run(code).await, ErrorKind::Tool, "at most 256 calls");
        assert_eq!(outcomes(&error.to_json()).len(), made);
    }
    assert_fails(scripts.run(&" ".repeat(300 << 10)).await, ErrorKind::InvalidArguments, "limit of 256 KiB");

    let logs = scripts.report("for (let n = 0; n < 5e4; n++) console.log('line', n)").await["logs"].take();
    let lines = logs.as_array().unwrap();
    assert!(
        logs.to_string().len() < 33 << 10 && lines[0] == "line 0" && lines[lines.len() - 1] == "line 49999"
    );
    assert_has(&logs.to_string(), "lines are left out");
}

#[tokio::test]
async fn a_script_cannot_run_a_script() {
    let scripts = Scripts::start().await;
    for tool in ["tools.run_code", "tools.toolcell.run_code", "tools['toolcell__run_code']"] {
        let outcome = scripts.run(&format!("return {tool}({{ code: 'return 1' }})")).await;
        assert_fails(outcome, ErrorKind::Denied, "a script cannot call");
    }
}

#[tokio::test]
async fn cancelling_a_script_stops_its_calls() {
    let (scripts, stop) = (Scripts::start().await, CancellationToken::new());
    let code = "await Promise.all([1, 2, 3].map(() => tools.gauge.wait({ ms: 6e5 })))";
    let cancel = async {
        eventually("the calls run", async || scripts.gauge.running() == 3).await;
        stop.cancel();
    };
    let (outcome, ()) =
        tokio::join!(scripts.run_with(code, CallOptions::new().cancellation(stop.clone())), cancel);
    assert_eq!(
        outcomes(&assert_fails(outcome, ErrorKind::Cancelled, "").to_json()),
        ["gauge__wait cancelled"; 3]
    );
    eventually("the calls have stopped", async || scripts.gauge.running() == 0).await;
}
