//! A bad file gets its own message, and costs only itself.

use serde_json::{Value, json};
use toolcell::{ErrorKind, Plugin};

use crate::support::{
    Folder, assert_fails, assert_has, assert_reports, builder, descriptor, names, scripted, wasm,
};

const STRANGER: &str = r#"(component (instance $none) (export "acme:db/query" (instance $none)))"#;

/// Puts all the files beside one good plugin.
async fn check(cases: Vec<(Vec<u8>, &str)>) {
    let folder = Folder::with(&[]);
    folder.write("good.wasm", scripted(json!({})));
    for (number, (content, _)) in cases.iter().enumerate() {
        folder.write(&format!("bad{number:02}.wasm"), content);
    }
    let scope = folder.scope().await;
    let catalog = scope.catalog().await;
    assert_eq!(names(&catalog), ["good__run"]);
    assert_eq!(catalog.diagnostics().len(), cases.len(), "{catalog:#?}");
    for (number, ((_, words), diagnostic)) in cases.iter().zip(catalog.diagnostics()).enumerate() {
        assert_has(&diagnostic.to_string(), &format!("error: bad{number:02}.wasm: "));
        assert_has(&diagnostic.message, words);
        assert_fails(
            scope.call(&format!("bad{number:02}"), "run", "{}").await,
            ErrorKind::UnknownTool,
            words,
        );
    }
    assert_eq!(scope.call("good", "run", "{}").await.unwrap(), json!({}));
}

fn wat(text: &str) -> Vec<u8> {
    wat::parse_str(text).unwrap()
}

/// A component with `extra` in it that exports `describe` and `invoke`, both of the wrong type.
fn impostor(extra: &str) -> Vec<u8> {
    wat(&format!(
        r#"(component {extra}
            (core module $m (func (export "f")))
            (core instance $i (instantiate $m))
            (func $f (canon lift (core func $i "f")))
            (instance $operations (export "describe" (func $f)) (export "invoke" (func $f)))
            (export "toolcell:plugin/operations@0.1.0" (instance $operations)))"#
    ))
}

#[tokio::test]
async fn files_that_are_no_tool_plugin() {
    let text = wasm("text");
    let package = r#"(component
        (type $api (component (export "a:b/api" (instance (export "f" (func))))))
        (export "api" (type $api)))"#;
    let memories =
        "(core module $big (memory 1))".to_owned() + &"(core instance (instantiate $big))".repeat(9);
    check(vec![
        (Vec::new(), "it is empty"),
        (text[..3].to_vec(), "it is truncated"),
        (text[..8].to_vec(), "truncated"),
        (text[..text.len() / 2].to_vec(), "it is truncated"),
        (text[..text.len() - 1].to_vec(), "it is truncated"),
        (b"<html>404</html>".to_vec(), "it is not binary WebAssembly"),
        ([&text[..8], &[0x7f, 1, 0]].concat(), "it is not a valid component"),
        (wat("(module)"), "it is a core module"),
        (wat(package), "it is a WIT package"),
        (wat(STRANGER), "no callable function among its exports, acme:db/query"),
        (wat(&STRANGER.replace("acme:db/query", "toolcell:plugin/operations@9.0.0")), "wrong world"),
        (wasm("rogue_runner"), "only a plugin named 'code-exec' may"),
        (impostor(r#"(import "acme:db/query" (instance (export "run" (func))))"#), "acme:db/query"),
        (impostor(""), "its exports do not match"),
        (impostor(&memories), "memories"),
        (impostor("(core module $big (memory 20000)) (core instance (instantiate $big))"), "memory limit"),
    ])
    .await;
}

#[tokio::test]
async fn descriptions_that_cannot_be_used() {
    let described = |text: String| scripted(json!({"descriptor": text}));
    let taking =
        |schema: Value| described(json!({"operations": [{"name": "run", "parameters": schema}]}).to_string());
    let property = |schema: Value| taking(json!({"type": "object", "properties": {"a": schema}}));
    let twice = |level: usize| json!({"allOf": vec![json!({"$ref": format!("#/$defs/d{}", level + 1)}); 2]});
    let mut bomb = json!({"type": "object", "$ref": "#/$defs/d0", "$defs": {"d40": {}}});
    (0..40).for_each(|level| bomb["$defs"][format!("d{level}")] = twice(level));
    check(vec![
        (described("{oops".into()), "its description is not JSON"),
        (described("[".repeat(10_000)), "its description is not JSON"),
        (described(r#"{"operations": [{"name": "run"}]}"#.into()), "missing field `parameters`"),
        (scripted(json!({"repeat": 50_000})), "larger than the limit of 1 MiB"),
        (scripted(json!({"repeat": 500_000})), "more than its output limit of 1 MiB"),
        (described(descriptor(&["run", "run"])), "both are named 'run'"),
        (described(descriptor(&["two words"])), "'two words' is not a valid name"),
        (taking(json!({"type": "string"})), r#"must have "type": "object""#),
        (property(json!({"type": "text"})), "is not valid JSON Schema at '/properties/a/type'"),
        (property(json!({"$ref": "other.json"})), "$ref"),
        (property(json!({"pattern": "(a)\\1"})), "operation 'run' was refused: its parameter schema"),
        (taking(bomb), "operation 'run' was refused: its parameter schema"),
    ])
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn guests_that_misbehave_while_they_start_or_describe_themselves() {
    let faults = [
        // On a slow machine, time runs out before fuel does.
        ("loop", " limit of "),
        ("sleep", "did not answer within its time limit of 5s"),
        ("recurse", "its stack overflowed"),
        ("allocate", "its memory limit of 512 MiB"),
        ("panic", "the flux capacitor is empty"),
        ("exit", "it exited with failure"),
        ("print_for_ever", " limit of "),
    ];
    let cases =
        ["start", "describe"].map(|stage| faults.map(|(how, words)| (scripted(json!({stage: how})), words)));
    check(cases.concat()).await;
}

#[tokio::test]
async fn a_fault_in_start_up_code_is_called_that() {
    let plugin = Plugin::new("early", scripted(json!({"start": "panic"}))).unwrap();
    let runtime = builder().plugin_source(vec![plugin]).build().await.unwrap();
    assert_reports(&runtime.scope("acme", "prod").unwrap().catalog().await, "crashed while it was starting");
}

#[tokio::test]
async fn a_refusal_is_not_worked_out_again_for_each_scope() {
    let folder = Folder::with(&[]);
    folder.write("stranger.wasm", wat(STRANGER));
    let runtime = folder.builder().no_compile_cache().build().await.unwrap();
    for tenant in ["acme", "globex"] {
        assert_reports(&runtime.scope(tenant, "prod").unwrap().catalog().await, "no callable function");
    }
    assert_eq!(runtime.stats().compilations, 1);
}

#[tokio::test]
async fn a_file_that_is_cut_anywhere_is_called_truncated() {
    let (mut random, whole) = (fastrand::Rng::with_seed(3), wasm("rogue_runner"));
    let cuts = (1..40).chain((0..40).map(|_| random.usize(40..whole.len() - 500)));
    let plugins: Vec<_> =
        cuts.enumerate().map(|(n, cut)| Plugin::new(&format!("p{n}"), &whole[..cut]).unwrap()).collect();
    let runtime = builder().no_compile_cache().plugin_source(plugins).build().await.unwrap();
    let catalog = runtime.scope("acme", "prod").unwrap().catalog().await;
    assert_eq!(catalog.diagnostics().len(), 79);
    catalog.diagnostics().iter().for_each(|diagnostic| assert_has(&diagnostic.message, "it is truncated"));
}

#[tokio::test]
async fn damaged_components_are_refused_without_a_panic() {
    let (mut random, whole) = (fastrand::Rng::with_seed(2), wasm("rogue_runner"));
    let damaged = (0..40).map(|number| {
        let mut bytes = whole.clone();
        bytes[random.usize(..whole.len())] = random.u8(..);
        bytes.truncate(if random.bool() { random.usize(..whole.len()) } else { whole.len() });
        Plugin::new(&format!("p{number}"), bytes).unwrap()
    });
    let runtime =
        builder().no_compile_cache().plugin_source(damaged.collect::<Vec<_>>()).build().await.unwrap();
    let catalog = runtime.scope("acme", "prod").unwrap().catalog().await;
    assert_eq!(catalog.diagnostics().len(), 40);
    assert!(catalog.diagnostics().iter().all(|it| !it.message.contains("the host failed")), "{catalog:#?}");
}
