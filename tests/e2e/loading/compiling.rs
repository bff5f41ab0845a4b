//! Compiling only the functions that are new, and compiling quickly.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::{Finished, Folder, answering, assert_has, finish, with_section};

/// A plugin that answers this text, and is large enough for its functions to be kept.
fn sizeable(answer: &str) -> Vec<u8> {
    with_section(answering(answer), "ballast", &vec![0; 600 << 10])
}

/// Runs the command with a compile cache of the test's own.
fn run(folder: &Folder, arguments: &[&str]) -> Finished {
    finish(folder.command(arguments).env("TOOLCELL_CACHE", folder.aside("cache")), b"")
}

/// The sizes of the files in a folder, in rising order.
fn sizes(folder: &Path) -> Vec<u64> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().metadata().unwrap());
    let mut sizes = Vec::from_iter(entries.filter(|it| it.is_file()).map(|it| it.len()));
    sizes.sort();
    sizes
}

#[test]
fn a_plugin_that_shares_its_functions_with_another_adds_few_and_gives_its_own_answer() {
    let folder = Folder::with(&[]);
    folder.write("one.wasm", sizeable("one")).write("two.wasm", sizeable("two"));
    let functions = folder.aside("cache/functions");

    assert_eq!(run(&folder, &["call", "one", "run"]).json(), json!("one"));
    let after_one = sizes(&functions);
    assert!(matches!(after_one[..], [size] if size > 100_000), "{after_one:?}");
    assert_eq!(run(&folder, &["call", "two", "run"]).json(), json!("two"));
    // Cranelift's key for a few functions differs from one compilation to the next.
    let in_all: u64 = sizes(&functions).iter().sum();
    assert!(in_all < after_one[0] / 2 * 3, "{in_all} after {after_one:?}");
}

#[test]
fn damaged_functions_are_compiled_again() {
    let folder = Folder::with(&[]);
    folder.write("one.wasm", sizeable("one")).write("two.wasm", sizeable("two"));
    assert_eq!(run(&folder, &["call", "one", "run"]).json(), json!("one"));
    let pack = fs::read_dir(folder.aside("cache/functions")).unwrap().next().unwrap().unwrap().path();
    let mut bytes = fs::read(&pack).unwrap();
    let half = bytes.len() / 2;
    bytes[half..].iter_mut().step_by(50).for_each(|byte| *byte ^= 0x40);
    fs::write(&pack, bytes).unwrap();

    assert_eq!(run(&folder, &["call", "two", "run"]).json(), json!("two"));
    let added = sizes(&folder.aside("cache/functions"))[0];
    assert!((half as u64 / 2..2 * half as u64).contains(&added), "{added}");
}

#[test]
fn a_cache_may_have_any_name_and_an_unusable_folder_of_functions_is_reported() {
    let folder = Folder::with(&[]);
    folder.write("one.wasm", sizeable("one")).write("two.wasm", sizeable("two"));
    let call = |plugin| {
        finish(folder.command(&["call", plugin, "run", "--cache=-dash"]).current_dir(folder.aside("")), b"")
    };
    assert_eq!(call("one").json(), json!("one"));
    fs::remove_dir_all(folder.aside("-dash/functions")).unwrap();
    fs::write(folder.aside("-dash/functions"), "").unwrap();
    let second = call("two");
    assert_eq!(second.json(), json!("two"));
    assert_has(&second.stderr, "compiled functions are not kept");
}

#[test]
fn the_compilers_memory_is_not_taken_by_what_its_allocator_reserves() {
    let folder = Folder::with(&[]);
    folder.write("one.wasm", answering("one"));
    let settings = folder.aside("toolcell.toml");
    fs::write(&settings, "[compiler]\nmemory = \"1GiB\"").unwrap();
    assert_eq!(
        run(&folder, &["call", "one", "run", "--config", settings.to_str().unwrap()]).json(),
        json!("one")
    );
}

#[test]
fn quick_code_keeps_its_limits_and_is_never_run_without_the_flag() {
    let folder = Folder::with(&["unruly", "initialized"]);
    let square = ["call", "initialized", "square", r#"{"n": 12}"#];
    assert_eq!(run(&folder, &[&square[..], &["--quick"]].concat()).json(), 144);
    assert_eq!(sizes(&folder.aside("cache")).len(), 1);
    assert_eq!(run(&folder, &square).json(), 144);
    assert_eq!(sizes(&folder.aside("cache")).len(), 2);

    let spin = ["call", "--quick", "unruly", "note", r#"{"text": "a", "then": "loop"}"#];
    for (limit, kind) in [(["--fuel", "1000000"], "fuel"), (["--timeout", "100ms"], "timeout")] {
        let stopped = run(&folder, &[&spin[..], &limit].concat());
        assert_eq!(stopped.json()["kind"], kind, "{stopped:?}");
    }
}

#[test]
fn quick_code_that_fills_its_memory_meets_its_deadline() {
    let filling = r#"(component
        (core module $main
            (memory 16)
            (func (export "run") (loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 1000000)) (br 0))))
        (core instance $main (instantiate $main))
        (func (export "run") (canon lift (core func $main "run"))))"#;
    let folder = Folder::with(&[]);
    folder.write("filling.wasm", wat::parse_str(filling).unwrap());
    // One slice of the usual size would use up this fuel before the clock is read.
    let stopped =
        run(&folder, &["call", "--quick", "filling", "run", "--timeout", "20ms", "--fuel", "31000"]);
    assert_eq!(stopped.json()["kind"], "timeout", "{stopped:?}");
}

#[test]
fn no_other_plugin_is_compiled_quickly() {
    let folder = Folder::with(&["unruly"]);
    folder.write("other.wasm", answering("other")).write("unruly.toml", r#"allow.calls = ["other__run"]"#);
    let relayed =
        run(&folder, &["call", "--quick", "unruly", "relay", r#"{"tool": "other__run", "arguments": {}}"#]);
    assert_has(&relayed.stdout, "--quick is only for your own code");
    assert_eq!(sizes(&folder.aside("cache")).len(), 1);
    assert_eq!(run(&folder, &["serve", "--stdio", "--quick"]).code, 2);
}
