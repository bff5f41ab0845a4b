//! WASI commands, as components and as preview 1 modules. `tests/interop` has programs in Go and C.

use serde_json::{Value, json};
use toolcell::ErrorKind;

use crate::support::{Folder, assert_fails, assert_reports};

/// A preview 1 module with these imports, whose `_start` has this body.
fn module(imports: &[(&str, &str)], body: &str) -> Vec<u8> {
    let import = |(name, signature): &(&str, &str)| {
        format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} {signature}))"#)
    };
    let imports = String::from_iter(imports.iter().map(import));
    wat::parse_str(format!(
        r#"(module {imports} (memory (export "memory") 2) (func (export "_start") {body}))"#
    ))
    .unwrap()
}

const EXIT: (&str, &str) = ("proc_exit", "(param i32)");
const READ: (&str, &str) = ("fd_read", "(param i32 i32 i32 i32) (result i32)");
const WRITE: (&str, &str) = ("fd_write", "(param i32 i32 i32 i32) (result i32)");

fn ended(stdout: &str, stderr: &str, exit_code: i32) -> Value {
    json!({"stdout": stdout, "stderr": stderr, "exit_code": exit_code})
}

/// Writes `length` bytes from address 1024, after an empty buffer.
fn write(descriptor: u32, length: &str) -> String {
    format!(
        "(i32.store (i32.const 8) (i32.const 1024)) (i32.store (i32.const 12) {length})
         (drop (call $fd_write (i32.const {descriptor}) (i32.const 0) (i32.const 2) (i32.const 32)))"
    )
}

#[tokio::test]
async fn a_component_runs_anew_each_time_and_may_end_by_exit() {
    let program = |status: u8| {
        wat::parse_str(format!(
            r#"(component (import "wasi:cli/exit@0.2.0" (instance $exit (export "exit" (func (param "status" (result))))))
                (core func $exit (canon lower (func $exit "exit")))
                (core module $m (import "" "exit" (func $exit (param i32))) (global $ran (mut i32) (i32.const 0))
                    (func (export "run") (result i32)
                        (if (i32.lt_u (i32.const {status}) (i32.const 2)) (then (call $exit (i32.const {status}))))
                        (global.get $ran) (global.set $ran (i32.const 1))))
                (core instance $i (instantiate $m (with "" (instance (export "exit" (func $exit))))))
                (func $run (result (result)) (canon lift (core func $i "run")))
                (instance $main (export "run" (func $run))) (export "wasi:cli/run@0.2.0" (instance $main)))"#
        ))
        .unwrap()
    };
    let folder = Folder::with(&[]);
    folder.write("exits.wasm", program(0)).write("fails.wasm", program(1)).write("returns.wasm", program(2));
    let scope = folder.scope().await;
    for (plugin, code) in [("exits", 0), ("exits", 0), ("returns", 0), ("returns", 0), ("fails", 1)] {
        assert_eq!(scope.call(plugin, "run", "{}").await.unwrap(), ended("", "", code));
    }
}

#[tokio::test]
async fn a_module_keeps_its_exit_code_and_needs_neither_imports_nor_memory() {
    let folder = Folder::with(&[]);
    let codes = [(0, 0), (3, 3), (255, 255), (-1, 255), (256, 1)];
    for (index, (given, _)) in codes.iter().enumerate() {
        folder.write(
            &format!("p{index}.wasm"),
            module(&[EXIT], &format!("(call $proc_exit (i32.const {given}))")),
        );
    }
    folder.write("bare.wasm", wat::parse_str(r#"(module (func (export "_start")))"#).unwrap());
    let scope = folder.scope().await;
    for (index, (_, seen)) in codes.into_iter().enumerate() {
        assert_eq!(scope.call(&format!("p{index}"), "run", "{}").await.unwrap(), ended("", "", seen));
    }
    assert_eq!(scope.call("bare", "run", "{}").await.unwrap(), ended("", "", 0));
}

#[tokio::test]
async fn a_module_owns_all_of_its_memory_and_reads_its_input() {
    // It takes every page for its own between two calls, as the allocators of Go and of older C libraries do.
    let body = format!(
        "{} (memory.fill (i32.const 0) (i32.const 0) (i32.mul (memory.size) (i32.const 65536)))
         (i32.store (i32.const 8) (i32.const 1024)) (i32.store (i32.const 12) (i32.const 100))
         (drop (call $fd_read (i32.const 0) (i32.const 0) (i32.const 2) (i32.const 36))) {} {}
         (call $proc_exit (memory.size))",
        write(1, "(i32.const 0)"),
        write(1, "(i32.load (i32.const 36))"),
        write(2, "(i32.const 1)"),
    );
    let folder = Folder::with(&[]);
    folder.write("cat.wasm", module(&[EXIT, READ, WRITE], &body));
    let scope = folder.scope().await;
    assert_eq!(
        scope.call("cat", "run", json!({"stdin": "Grüße\n"})).await.unwrap(),
        ended("Grüße\n", "G", 2)
    );
    // The first byte of `é` is no text, and on standard error it is only replaced.
    assert_eq!(scope.call("cat", "run", json!({"stdin": "é"})).await.unwrap(), ended("é", "\u{fffd}", 2));
    for (arguments, words) in [
        (json!({"args": ["a\0b"]}), "NUL"),
        (json!({"args": ["x".repeat(32 << 10), "y"]}), "longer than 32"),
        (json!({"args": vec![""; 1025]}), "1024"),
        (json!({"argv": []}), "no such property"),
    ] {
        assert_fails(scope.call("cat", "run", arguments).await, ErrorKind::InvalidArguments, words);
    }
}

#[tokio::test]
async fn a_program_is_held_to_its_limits_and_its_bytes_are_kept() {
    let folder = Folder::with(&[]);
    let flood = format!("(loop {} (br 0))", write(1, "(i32.const 60000)"));
    let bytes = format!("(i32.store16 (i32.const 1024) (i32.const 0xff41)) {}", write(1, "(i32.const 2)"));
    let crash = format!(
        "(i32.store16 (i32.const 1024) (i32.const 0x6f6e)) {} unreachable",
        write(2, "(i32.const 2)")
    );
    for (name, body) in [("flood", &*flood), ("bytes", &bytes), ("crash", &crash), ("spin", "(loop (br 0))")]
    {
        folder.write(&format!("{name}.wasm"), module(&[WRITE], body));
    }
    folder.write("spin.toml", "limits.fuel = 1_000_000");
    let scope = folder.scope().await;
    assert_fails(scope.call("flood", "run", "{}").await, ErrorKind::Output, "output limit of 4");
    assert_fails(scope.call("spin", "run", "{}").await, ErrorKind::Fuel, "fuel");
    assert_fails(scope.call("crash", "run", "{}").await, ErrorKind::Trap, "after it wrote: no");
    let output = scope.call("bytes", "run", "{}").await.unwrap();
    assert_eq!((output.value(), &*output.attachments()[0].data), (ended("A\u{fffd}", "", 0), &b"A\xff"[..]));
}

#[tokio::test]
async fn a_module_that_needs_more_than_preview_1_is_refused() {
    for (text, words) in [
        (r#"(module (import "env" "emit" (func)) (func (export "_start")))"#, "imports 'emit' from 'env'"),
        (r#"(module (import "env" "memory" (memory 1)) (func (export "_start")))"#, "without threads"),
        (r#"(module (func (export "_initialize")))"#, "lacks `_start`"),
        (
            r#"(module (import "wasi_snapshot_preview1" "fd_close" (func $f (param i64)))
                (func (export "_start") (call $f (i64.const 1))))"#,
            "not a valid component",
        ),
    ] {
        let folder = Folder::with(&[]);
        folder.write("p.wasm", wat::parse_str(text).unwrap());
        assert_reports(&folder.scope().await.catalog().await, words);
    }
}
