//! Components that implement none of Toolcell's worlds. `tests/interop` has some that others wrote.

mod drafts;
mod generated;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use toolcell::{CallOptions, ErrorKind, Scope};
use wit_parser::{PackageMetadata, Resolve};

use crate::support::{Folder, assert_fails, assert_has, assert_reports, names, wasm, with_section};

fn documented() -> Vec<u8> {
    let mut resolve = Resolve::new();
    let package = resolve.push_str("typed.wit", include_str!("../../guests/typed.wit")).unwrap();
    let docs = PackageMetadata::extract(&resolve, package).encode().unwrap();
    with_section(wasm("typed"), PackageMetadata::SECTION_NAME, &docs)
}

async fn call(scope: &Scope, operation: &str, arguments: Value) -> Value {
    scope.call("typed", operation, arguments).await.unwrap().value()
}

/// A component with `types` in it, whose functions are `signatures` on a core function that does nothing.
fn declaring(types: &str, functions: &[(&str, &str, &str)]) -> Vec<u8> {
    let export = |(number, (interface, name, signature)): (usize, &(&str, &str, &str))| {
        let core = if signature.is_empty() { "bare" } else { "pointer" };
        let function = format!(
            r#"(func $f{number} {signature} (canon lift (core func $i "{core}") (memory (core memory $i "m")) (realloc (core func $i "realloc"))))"#
        );
        match *interface {
            "" => format!(r#"{function} (export "{name}" (func $f{number}))"#),
            _ => format!(
                r#"{function} (instance $i{number} (export "{name}" (func $f{number}))) (export "{interface}" (instance $i{number}))"#
            ),
        }
    };
    let exports: String = functions.iter().enumerate().map(export).collect();
    let module = r#"(core module $m (memory (export "m") 1) (func (export "bare")) (func (export "pointer") (param i32))
        (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 0))"#;
    wat::parse_str(format!("(component {types} {module} (core instance $i (instantiate $m)) {exports})"))
        .unwrap()
}

#[tokio::test]
async fn functions_are_named_for_themselves_and_resources_are_left_out() {
    let folder = Folder::with(&["typed"]);
    let catalog = folder.scope().await.catalog().await;
    let expected =
        "check count divide orders-name read-file reverse setting spell spin stock-name total zeros";
    assert_eq!(names(&catalog).join(" ").replace("typed__", ""), expected);
    let warnings: Vec<_> = catalog.diagnostics().iter().map(ToString::to_string).collect();
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert_has(
        &warnings[0],
        "warning: typed.wasm: `[constructor]cart` of acme:shop/orders@1.0.0 is left out",
    );
    assert_has(
        &warnings[1],
        "`open` of acme:shop/orders@1.0.0 is left out, since it takes or gives a resource",
    );
    assert_eq!(catalog.dispatch("typed__stock-name", "{}").await, "stock");
}

#[tokio::test]
async fn clashing_names_grow_until_they_differ() {
    let interfaces = ["", "a:b/db@1.0.0", "a:b/db@2.0.0", "a:c/db", "a:c/web"];
    let folder = Folder::with(&[]);
    folder.write("p.wasm", declaring("", &interfaces.map(|interface| (interface, "get", ""))));
    let expected = ["p__a-b-db-1-0-0-get", "p__a-b-db-2-0-0-get", "p__a-c-db-get", "p__get", "p__web-get"];
    assert_eq!(names(&folder.scope().await.catalog().await), expected);
}

#[tokio::test]
async fn a_type_that_explodes_costs_only_its_function() {
    let doubled = |level: usize| format!("(type $t{} (tuple $t{level} $t{level}))", level + 1);
    let types = "(type $t0 u8)".to_owned() + &(0..16).map(doubled).collect::<String>();
    let folder = Folder::with(&[]);
    folder.write("p.wasm", declaring(&types, &[("", "huge", r#"(param "it" $t16)"#), ("", "plain", "")]));
    let catalog = folder.scope().await.catalog().await;
    assert_eq!(names(&catalog), ["p__plain"]);
    assert_reports(&catalog, "`huge` is left out, since its schemas would pass the limit of 256 KiB");
}

#[tokio::test]
async fn every_missing_import_is_named_and_no_other() {
    let imports = r#"(import "acme:db/query" (instance (export "run" (func))))
        (import "acme:db/types" (instance))
        (import "wasi:random/random@0.2.99" (instance (export "get-random-u64" (func (result u64)))))
        (import "wasi:messaging/producer" (instance (export "send" (func))))
        (import "ask-host" (func))"#;
    let folder = Folder::with(&[]);
    folder.write("p.wasm", declaring(imports, &[("", "get", "")]));
    assert_reports(
        &folder.scope().await.catalog().await,
        "missing here: acme:db/query, wasi:messaging/producer, ask-host. ",
    );
}

#[tokio::test]
async fn the_guest_sees_what_the_json_means() {
    let folder = Folder::with(&["typed"]);
    let scope = folder.scope().await;
    let all = json!({"speed": "slow-boat", "extras": ["insured"], "payment": {"card": "42"}, "pair": ["é", i64::MIN], "tip": {"some": 0.1}});
    let expected = r#"Speed::SlowBoat 2 Payment::Card("42") ('é', -9223372036854775808) Some(Some(0.1))"#;
    assert_eq!(call(&scope, "spell", all).await, expected);
    let few = json!({"speed": "express", "extras": [], "payment": "cash", "pair": ["😀", 3.0]});
    assert_eq!(call(&scope, "spell", few).await, "Speed::Express 0 Payment::Cash ('😀', 3) None");

    let lines = json!({"lines": [{"unit-price": u64::MAX - 1}, {"unit-price": 1, "note": "a"}]});
    assert_eq!(call(&scope, "total", lines).await, u64::MAX);
    assert_eq!(call(&scope, "reverse", json!({"data": "AQL/"})).await, "/wIB");
    assert_eq!(call(&scope, "reverse", json!({"data": ""})).await, "");
    assert_eq!(call(&scope, "check", json!({"passes": true})).await, Value::Null);
}

#[tokio::test]
async fn failures_have_their_kinds_and_leave_the_instance_in_use() {
    let folder = Folder::with(&["typed"]);
    let scope = folder.scope().await;
    assert_eq!(call(&scope, "count", json!({})).await, 1);
    let price = |text: &str| format!(r#"{{"lines": [{{"unit-price": 1}}, {{"unit-price": {text}}}]}}"#);
    let tip =
        r#"{"speed": "express", "extras": [], "payment": "cash", "pair": ["a", 1], "tip": {"some": 1e39}}"#;
    for (operation, arguments, kind, words) in [
        ("setting", r#"{"key": "a"}"#, ErrorKind::Tool, "a is not set"),
        ("check", r#"{"passes": false}"#, ErrorKind::Tool, "gave no reason"),
        ("total", &price("18446744073709551615"), ErrorKind::Tool, r#"{"code":7,"reason":"too dear"}"#),
        ("total", &price("18446744073709551616"), ErrorKind::InvalidArguments, "/lines/1/unit-price"),
        ("total", &price("9007199254740993.0"), ErrorKind::InvalidArguments, "/lines/1/unit-price"),
        ("total", &price("-1"), ErrorKind::InvalidArguments, "/lines/1/unit-price"),
        ("total", r#"{"lines": [{"unit_price": 1}]}"#, ErrorKind::InvalidArguments, "/lines/0/unit-price"),
        ("spell", tip, ErrorKind::InvalidArguments, "/tip/some: it is too large"),
        (
            "reverse",
            r#"{"data": "not base64"}"#,
            ErrorKind::InvalidArguments,
            "/data: it must be bytes in base64",
        ),
        ("divide", r#"{"a": 0, "b": 0}"#, ErrorKind::Output, "has NaN in it"),
    ] {
        assert_fails(scope.call("typed", operation, arguments).await, kind, words);
    }
    assert_eq!(call(&scope, "count", json!({})).await, 2);
}

#[tokio::test]
async fn limits_grants_and_tenants_hold() {
    let folder = Folder::with(&["typed"]);
    std::fs::create_dir(folder.aside("data")).unwrap();
    std::fs::write(folder.aside("data/a.txt"), "tea").unwrap();
    let grant = format!("[allow]\ndirs = [{{ host = {:?}, guest = '/data' }}]", folder.aside("data"));
    folder.write(
        "tenants/acme/typed.toml",
        format!("config.units = 'metric'\nlimits.output = '1MiB'\n{grant}"),
    );
    let runtime = folder.runtime().await;
    let [acme, globex] = ["acme", "globex"].map(|tenant| runtime.scope(tenant, "prod").unwrap());

    assert_eq!(call(&acme, "setting", json!({"key": "units"})).await, "metric");
    assert_eq!(call(&acme, "read-file", json!({"path": "/data/a.txt"})).await, "tea");
    globex.call("typed", "read-file", json!({"path": "/data/a.txt"})).await.unwrap_err();
    for scope in [&acme, &globex] {
        assert_eq!(call(scope, "count", json!({})).await, 1);
    }
    let spin = acme.call_with("typed", "spin", "{}", CallOptions::new().fuel(1_000_000)).await;
    assert_fails(spin, ErrorKind::Fuel, "fuel limit");
    assert_eq!(call(&acme, "count", json!({})).await, 1);

    assert_eq!(call(&acme, "zeros", json!({"count": 780_000})).await, STANDARD.encode(vec![0; 780_000]));
    for (count, kind) in
        [(800_000, ErrorKind::Output), (100_000_000, ErrorKind::Output), (200_000_000, ErrorKind::Memory)]
    {
        assert_fails(acme.call("typed", "zeros", json!({"count": count})).await, kind, "limit of");
    }
    let flood = json!({"data": STANDARD.encode(vec![0; 5 << 20])});
    assert_fails(
        acme.call("typed", "reverse", flood).await,
        ErrorKind::InvalidArguments,
        "Pass less at once",
    );
}

#[tokio::test]
async fn descriptions_come_from_the_sidecar_or_else_from_the_wit() {
    let folder = Folder::with(&[]);
    folder
        .write("typed.wasm", documented())
        .write("typed.toml", "[descriptions]\nSPELL = 'Ours.'\ntotl = 'Lost.'");
    folder.write("garbled.wasm", with_section(wasm("typed"), "package-docs", b"\x01{oops"));
    let catalog = folder.scope().await.catalog().await;
    let described =
        ["reverse", "total", "spell", "count"].map(|it| catalog.get("typed", it).unwrap().description());
    assert_eq!(
        described,
        ["Reverses some bytes.", "Adds up an order.", "Ours.", "Calls the function `count`."]
    );
    assert_eq!(catalog.get("garbled", "reverse").unwrap().description(), "Calls the function `reverse`.");

    let parameters =
        |operation| &catalog.get("typed", operation).unwrap().parameters().as_json()["properties"];
    let line = &parameters("total")["lines"]["items"];
    assert_eq!(line["required"], json!(["unit-price"]));
    assert_eq!(line["properties"]["unit-price"]["description"], "In cents.");
    assert_eq!(parameters("spell")["speed"]["description"], "How soon it is wanted.\nexpress: By tomorrow.");
    assert!(
        catalog
            .diagnostics()
            .iter()
            .any(|it| it.message.contains("'totl' to describe. Did you mean 'total'?"))
    );
}
