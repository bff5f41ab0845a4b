//! What a script can say, and what comes back.

use serde_json::{Value, json};

use super::{Scripts, outcomes, without_approval};
use crate::support::{assert_has, eventually};

async fn check(cases: &[(&str, Value)]) {
    let scripts = Scripts::start().await;
    for (code, expected) in cases {
        assert_eq!(scripts.report(code).await["result"], *expected, "{code}");
    }
}

#[tokio::test]
async fn javascript_and_typescript_run_with_or_without_a_fence() {
    check(&[
        ("return 1 + 1", json!(2)),
        ("const x = 1 // no return", json!(null)),
        ("```js\nreturn await Promise.resolve('a')\n```", json!("a")),
        ("\u{feff}\r\n```TypeScript\r\nconst n: number = 3\r\nreturn n\r\n```\r\n", json!(3)),
        ("````\nreturn '```'.length\n````", json!(3)),
        ("```return 4```", json!(4)),
        ("#!/usr/bin/env node\nreturn 5", json!(5)),
        ("interface P { x: number }\nenum E { A = 2, B }\nreturn ({ x: E.B } satisfies P as P).x!", json!(3)),
        (
            "class A { constructor(private n: number) {} get() { return this.n } }\nreturn new A(7).get()",
            json!(7),
        ),
        ("Here it is:\n```js\nreturn 6\n```\nThat's all.", json!(6)),
        ("```js\nreturn 6\n```\nThat's all.", json!(6)),
        ("const a = { b: 1 }\na.b;", json!(1)),
        ("async () => {\n  return (await tools.shop.echo({ a: 2 })).a\n}", json!(2)),
        ("export default async function () { return 3 }", json!(3)),
        ("async function main() {\n  await new Promise(wake => setTimeout(wake, 5))\n  return 4\n}\nmain().catch(console.error)", json!(4)),
        // These are valid JavaScript too, with another meaning.
        ("return new Array<Date>(3).length", json!(3)),
        ("const id = x => x; return id<Error>(8)", json!(8)),
        ("total = 2; const search = 1, tools = 3; return total > (search) && tools", json!(3)),
    ])
    .await;
}

#[tokio::test]
async fn a_tool_is_reached_by_its_path_or_its_name() {
    check(&[
        ("return tools.jq.query({ filter: 'add', input: [1, 2] })", json!({"results": [3]})),
        ("return [await tools['shop__echo']({ a: 1 }), await tools.shop__echo(), await tools['shop.echo']()]", json!([{"a": 1}, {}, {}])),
        ("const { shop: { echo } } = tools; return echo({ a: undefined })", json!({})),
        ("return [await tools['my-crm']['get-sum'](), await tools.my$crm.get$sum()]", json!(["hyphen", "hyphen"])),
        ("return tools['my-crm'].get_sum()", json!("underscore")),
        ("return [Object.keys(tools), Object.keys(tools.jq), 'jq' in tools, 'x' in tools.jq]", json!([["gauge", "jq", "my-crm", "shop", "text"], ["query"], true, false])),
        ("return [search('count words')[0].name, (await search('jq', 1)).tools.length]", json!(["text__stats", 1])),
        ("return describe('jq.query').declaration.startsWith('declare namespace tools.jq')", json!(true)),
        (
            "try { await tools.text.stats({ text: 7 }) } catch (e) { return [e instanceof Error, e.kind, e.fields[0].pointer] }",
            json!([true, "invalid_arguments", "/text"]),
        ),
    ])
    .await;
}

#[tokio::test]
async fn the_usual_globals_work_and_there_is_no_other_way_out() {
    check(&[
        (
            "const u = new URL('../b c?x=1#h', 'HTTPS://Bücher.example:443/a/z/'); u.searchParams.append('q', 'a&é'); return u",
            json!("https://xn--bcher-kva.example/a/b%20c?x=1&q=a%26%C3%A9#h"),
        ),
        ("const p = new URLSearchParams({ b: 1, a: 'x y' }); p.set('b', 2); p.sort(); return `${p}`", json!("a=x+y&b=2")),
        ("return [URL.canParse('nope'), [...new URL('http://a/?k=v').searchParams]]", json!([false, [["k", "v"]]])),
        ("return new TextDecoder().decode(new TextEncoder().encode('né 🙂').subarray(1))", json!("é 🙂")),
        ("return [btoa('hi'), atob('aGk='), new Uint8Array([255]).toBase64()]", json!(["aGk=", "hi", "/w=="])),
        (
            "const seen = []; [30, 0, 10, 0].forEach((ms, n) => setTimeout(() => seen.push(n), ms * 10));
             clearTimeout(setTimeout(() => seen.push('cleared'), 1));
             await new Promise(wake => setTimeout(wake, 400)); return seen",
            json!([1, 3, 2, 0]),
        ),
        ("return ['Zoe', 'émile', 'adam', 'Eve'].sort((a, b) => a.localeCompare(b))", json!(["adam", "émile", "Eve", "Zoe"])),
        ("const a = { m: new Map([[1, [2]]]) }, b = structuredClone(a); a.m.get(1).pop(); return b", json!({"m": {"1": [2]}})),
        ("return (-1234567).toLocaleString('en-US')", json!("-1,234,567")),
        ("try { (1).toLocaleString('de', { currency: 'EUR' }) } catch (e) { return e.name }", json!("RangeError")),
        ("return Math.abs(Date.now() - new Date()) < 1e4 && Date.now() > 1.7e12", json!(true)),
        ("return ['fetch', 'require', 'process', 'native', 'std', 'os'].filter(name => name in globalThis)", json!([])),
        ("return import('node:fs').then(() => 'loaded', () => 'refused')", json!("refused")),
    ])
    .await;
}

#[tokio::test]
async fn no_value_is_silently_lost() {
    check(&[
        (
            "return [new Map([['a', new Set([1])]]), new Uint8Array([1]), new Date(0), /a/g]",
            json!([{"a": [1]}, [1], "1970-01-01T00:00:00.000Z", "/a/g"]),
        ),
        ("return (await Promise.allSettled([tools.no.such()]))[0].reason.kind", json!("unknown_tool")),
        ("return 0 / 0", json!("NaN")),
        (
            "return { avg: 0 / 0, ends: [1 / 0, -1 / 0, null], on: new Date('x') }",
            json!({"avg": "NaN", "ends": ["Infinity", "-Infinity", null], "on": "Invalid Date"}),
        ),
        ("return new Map([[1, 'a'], ['1', 'b']])", json!([[1, "a"], ["1", "b"]])),
        ("return new TypeError('t')", json!({"name": "TypeError", "message": "t"})),
        (r"return ['🙂'.slice(0, 1), '\\ud83d']", json!(["\u{fffd}", "\\ud83d"])),
    ])
    .await;
}

#[tokio::test]
async fn an_argument_that_json_cannot_hold_is_an_error_but_can_be_logged() {
    let scripts = Scripts::start().await;
    for (arguments, words) in [
        ("{ limit: Number('x') }", "args.limit is NaN"),
        ("{ a: [{}, { b: new Set([-1 / 0]) }] }", "args.a[1].b[0] is -Infinity"),
        ("{ since: new Date('x') }", "args.since is Invalid Date"),
        ("{ m: new Map([[1, 'a'], ['1', 'b']]) }", "args.m is a Map whose keys"),
    ] {
        let code = format!("try {{ await tools.shop.echo({arguments}) }} catch (e) {{ return String(e) }}");
        let report = scripts.report(&code).await;
        assert_has(
            report["result"].as_str().unwrap(),
            &format!("TypeError: shop.echo was not called: {words}"),
        );
    }
    let report = scripts.report("console.log(NaN, { a: 1 / 0 })").await;
    assert_eq!(report["logs"], json!([r#"NaN {"a":"Infinity"}"#]));
}

#[tokio::test]
async fn large_integers_keep_their_digits() {
    let scripts = Scripts::start().await;
    for (code, result) in [
        (
            "return tools.shop.echo({ id: 9007199254740993, big: -123456789012345678901234567890n })",
            r#"{"id":9007199254740993,"big":-123456789012345678901234567890}"#,
        ),
        (
            "const { id } = await tools.shop.echo({ id: 9_007_199_254_740_993 }); return [id + 1n, `${id}`]",
            r#"[9007199254740994,"9007199254740993"]"#,
        ),
        (
            r#"return JSON.stringify(JSON.parse('[18446744073709551615, 1.5, "12345678901234567"]'))"#,
            r#""[18446744073709551615,1.5,\"12345678901234567\"]""#,
        ),
        (
            "return [2 * 1000000000000000000, 1234567890123456 + 1, 0.1234567890123456]",
            "[2000000000000000000,1234567890123457,0.1234567890123456]",
        ),
    ] {
        assert_has(scripts.run(code).await.unwrap().json(), &format!(r#"{{"result":{result},"#));
    }
}

#[tokio::test]
async fn attachments_can_be_passed_on_and_returned() {
    let scripts = Scripts::start().await;
    let code = "const drawn = await tools.shop.draw({ value: { title: 't' } }), bare = await tools.shop.draw({ value: 7 });
                const [image] = drawn.attachments;
                return { drawn, again: image, bare: bare.result, passed: await tools.shop.echo({ image }), first: image.bytes[0] }";
    let output = scripts.run(code).await.unwrap();
    let mark = json!({"attachment": 0, "media_type": "image/png", "size": 4});
    let expected = json!({"drawn": {"title": "t", "attachments": [mark]}, "again": mark, "bare": 7, "passed": {"image": "iVBORw=="}, "first": 0x89});
    assert_eq!(output.value()["result"], expected);
    let [attachment] = output.attachments() else { panic!("{output:?}") };
    assert_eq!((&*attachment.media_type, &*attachment.data), ("image/png", &b"\x89PNG"[..]));
}

#[tokio::test]
async fn the_report_has_the_logs_and_the_calls() {
    let scripts = Scripts::with(without_approval).await;
    let code = "console.log('%s is %d', 'n', 1, { a: [1n] }, undefined); console.error(new Error('e'));
                await tools.shop.echo(); await tools.shop.save({ n: 1 })";
    let calls = json!([{"tool": "shop__echo", "outcome": "ok"}, {"tool": "shop__save", "outcome": "ok", "arguments": "{\"n\":1}"}]);
    let logs = ["n is 1 {\"a\":[1]} undefined", "[error] Error: e"];
    assert_eq!(scripts.report(code).await, json!({"result": "saved", "logs": logs, "calls": calls}));
}

#[tokio::test]
async fn a_large_result_is_cut_and_keeps_its_shape() {
    let scripts = Scripts::start().await;
    let code = r#"const rows = Array.from({ length: 50_000 }, (_, id) => ({ id, name: 'é"'.repeat(9) }));
                  return { rows, text: '\n🙂'.repeat(1e5), total: rows.length }"#;
    let report = scripts.report(code).await;
    let (result, rows) = (&report["result"], report["result"]["rows"].as_array().unwrap());
    assert!((30 << 10..=32 << 10).contains(&result.to_string().len()));
    assert_eq!((&result["total"], &rows[9]), (&json!(50_000), &json!({"id": 9, "name": "é\"".repeat(9)})));
    assert_eq!(rows[rows.len() - 1], format!("… {} more items", 50_001 - rows.len()));
    assert_has(result["text"].as_str().unwrap(), " more characters)");
    assert_has(report["logs"][0].as_str().unwrap(), "is cut to 32768");

    for code in [
        "return Object.fromEntries(Array.from({ length: 1e4 }, (_, n) => ['k'.repeat(n % 99) + n, [n]]))",
        "return Array(3).fill('\\0'.repeat(1e5))",
        "return { ['k'.repeat(1e5)]: 1 }",
        "let deep = 'x'.repeat(1e5); for (let n = 0; n < 60; n++) deep = n % 2 ? [deep, deep.length] : { deep }; return deep",
        "return 10n ** 40000n",
    ] {
        assert!(scripts.report(code).await["result"].to_string().len() <= 32 << 10, "{code}");
    }
}

#[tokio::test]
async fn each_script_has_a_fresh_instance_and_its_own_random_numbers() {
    let scripts = Scripts::start().await;
    let code = "const seen = [globalThis.left, [].left]; globalThis.left = Array.prototype.left = 1; return [seen, Math.random()]";
    let (first, second) = (scripts.report(code).await, scripts.report(code).await);
    assert_eq!(second["result"][0], json!([null, null]));
    assert_ne!(first["result"][1], second["result"][1]);
}

#[tokio::test]
async fn calls_run_sixteen_at_a_time() {
    let scripts = Scripts::start().await;
    let code =
        "return Promise.all(Array.from({ length: 100 }, (_, n) => tools.gauge.wait({ n, until: 16 })))";
    assert_eq!(scripts.report(code).await["result"], Value::from_iter(0..100));
    assert_eq!(scripts.gauge.peak(), 16);
}

#[tokio::test]
async fn calls_that_were_not_awaited_finish_but_the_losers_of_a_race_do_not() {
    let scripts = Scripts::with(without_approval).await;
    let code = "await Promise.race([0]); [1, 2].forEach(async n => tools.shop.save({ n: await tools.gauge.wait({ n, ms: 50 * n }) })); return 'early'";
    assert_eq!(scripts.report(code).await["result"], "early");
    assert_eq!(scripts.saved(), json!([{"n": 1}, {"n": 2}]));

    let code = "for (let n = 0; n < 30; n++) tools.shop.save({ ms: 20 }); await Promise.race([0])";
    scripts.report(code).await;
    assert_eq!(scripts.saved().as_array().unwrap().len(), 32);

    let code = "return Promise.race([tools.gauge.wait({ ms: 6e5 }), new Promise(end => setTimeout(end, 20, 'late'))])";
    let report = scripts.report(code).await;
    assert_eq!(
        (&report["result"], outcomes(&report)),
        (&json!("late"), vec!["gauge__wait cancelled".to_owned()])
    );
    eventually("the loser has stopped", async || scripts.gauge.running() == 0).await;
}
