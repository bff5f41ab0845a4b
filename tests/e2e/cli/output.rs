//! The `toolcell` command: its output and its exit status.

use serde_json::json;

use crate::support::{Folder, TOOLCELL, assert_has, finish, scripted, wasm};

#[test]
fn list_shows_the_catalog_despite_a_broken_plugin() {
    let folder = Folder::with(&["text"]);
    folder.write("broken.wasm", "");
    let (plain, as_json) = (folder.run(&["list"]), folder.run(&["list", "--json"]));
    assert_eq!((plain.code, as_json.code, plain.stdout.lines().count()), (0, 0, 3));
    assert_has(&plain.stdout, "text stats ");
    assert_has(&plain.stderr, "broken.wasm: it is empty");

    let stats = as_json.json()[2].take();
    let keys: Vec<_> = stats.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["plugin", "operation", "name", "description", "parameters", "hints"]);
    assert_eq!([&stats["plugin"], &stats["operation"], &stats["name"]], ["text", "stats", "text__stats"]);
}

#[test]
fn call_takes_its_arguments_from_the_line_or_standard_input() {
    let folder = Folder::with(&["unruly"]);
    let inline = folder.run(&["call", "component:unruly", "echo", r#"{"value": [1, "é"]}"#]);
    assert_eq!((inline.code, &*inline.stdout, &*inline.stderr), (0, "[1,\"é\"]\n", ""));
    let piped = finish(
        &mut folder.command(&["call", "unruly", "echo", "-"]),
        "\u{feff}{\"value\": 2}\r\n".as_bytes(),
    );
    assert_eq!(piped.json(), 2);
    let omitted = folder.run(&["--tenant", "acme", "call", "unruly", "whoami", "--env", "prod", "--usage"]);
    assert_eq!([&omitted.json()["tenant"], &omitted.json()["env"]], ["acme", "prod"]);
    assert_has(&omitted.stderr, " fuel, ");
}

#[test]
fn a_failed_call_prints_its_error_as_json_and_exits_with_1() {
    let folder = Folder::with(&["unruly"]);
    let doing = |how: &str| json!({"text": "", "then": how}).to_string().into_bytes();
    for (arguments, input, kind, words) in [
        ("unruly note - --timeout 200ms", doing("sleep"), "timeout", "200ms"),
        ("unruly note - --fuel 1_000_000", doing("loop"), "fuel", "1000000"),
        ("unruly note - --memory 16MiB", doing("allocate"), "memory", "16 MiB"),
        ("unruly note -", doing("panic"), "trap", "flux capacitor"),
        ("unruly note {oops", Vec::new(), "invalid_arguments", "not valid JSON"),
        ("unruly note -", b"{\"text\": \"\xff\"}".to_vec(), "invalid_arguments", "UTF-8"),
        ("unruly note -", vec![b' '; 9 << 20], "invalid_arguments", "limit of 8 MiB"),
        (
            "unruli note",
            Vec::new(),
            "unknown_tool",
            "unknown component tool 'unruli/note'. Did you mean 'unruly/note'?",
        ),
    ] {
        let finished = finish(folder.command(&["call"]).args(arguments.split(' ')), &input);
        assert_eq!((finished.code, finished.json()["kind"].as_str()), (1, Some(kind)), "{finished:?}");
        assert_has(finished.json()["error"].as_str().unwrap(), words);
    }
}

#[test]
fn call_loads_other_plugins_only_if_it_may_need_them() {
    let folder = Folder::with(&["unruly", "text"]);
    let relay = json!({"tool": "text__stats", "arguments": {"text": "a b"}}).to_string();
    assert_eq!(folder.write("broken.wasm", "").run(&["call", "unruly", "whoami"]).stderr, "");
    let granted = folder
        .write("unruly.toml", "allow.calls = ['text__stats']")
        .run(&["call", "unruly", "relay", &relay]);
    assert_eq!(granted.json()["words"], 2);
}

#[test]
fn a_secret_from_the_environment_is_known_to_be_set_but_never_shown() {
    let folder = Folder::with(&["unruly"]);
    folder.write("unruly.toml", "secrets = { a.env = 'SET', b.env = 'UNSET' }");
    let finished =
        finish(folder.command(&["call", "unruly", "whoami", "--log", "trace"]).env("SET", "hunter2"), b"");
    assert_eq!(finished.json()["secrets"], json!(["a"]));
    assert!(!format!("{finished:?}").contains("hunter2"));
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::with(&[]);
    for (arguments, words) in [
        ("list --tenant ../x", "'../x' is not a valid tenant id"),
        ("list --env a/b", "'a/b' is not a valid environment id"),
        ("call jq", "<OPERATION>"),
        ("call jq query --timeout 5", "with its unit"),
        ("call jq query --memory lots", "such as \"16MiB\""),
        ("call jq query --memory 5GiB", "at most 4 GiB"),
        ("serve", "--stdio"),
    ] {
        let finished = folder.run(&arguments.split(' ').collect::<Vec<_>>());
        assert_eq!((finished.code, &*finished.stdout), (2, ""));
        assert_has(&finished.stderr, words);
    }
}

#[test]
fn check_reports_on_every_tenants_files() {
    let folder = Folder::with(&[]);
    let good = folder
        .write("p.wasm", scripted(json!({})))
        .write("enabled.json", r#"["p", "ghost"]"#)
        .run(&["check"]);
    let expected = json!({
        "ok": true, "tools": ["p__run"], "total_tools": 1, "tool_errors": {}, "missing_enabled": ["ghost"],
        "warnings": [], "providers": [], "provider_errors": {}, "mcp_tools": [], "mcp_error": null,
        "detectors": [], "text": "1 tool: p__run\nwarning: enabled.json: 'ghost' is enabled, but is no plugin or plugin__operation here.\nok",
    });
    assert_eq!((good.code, good.json()), (0, expected));

    folder.write("tenants/acme/q.wasm", "").write("tenants/acme/default/q.wasm", scripted(json!({})));
    folder.write("tenants/acme/prod/p.toml", "prefx = 1").write("tenants/a b/p.toml", "");
    let bad = folder.run(&["check"]);
    assert_eq!((bad.code, &bad.json()["ok"]), (1, &json!(false)));
    let files: Vec<_> = bad.json()["tool_errors"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(files, ["tenants/a b", "tenants/acme/prod/p.toml", "tenants/acme/q.wasm"]);
}

#[test]
fn the_default_folder_is_the_users_and_may_be_missing() {
    let home = Folder::with(&["text"]);
    let list = || {
        let mut command = home.command(&["list", "--json"]);
        command.env_remove("TOOLCELL_PLUGINS").env_remove("XDG_DATA_HOME");
        finish(command.env("HOME", home.path()).current_dir(home.path()), b"")
    };
    let missing = list();
    assert_eq!((missing.code, missing.json()), (0, json!([])));
    assert_has(&missing.stderr, "toolcell/plugins does not exist");

    home.write(".local/share/toolcell/plugins/words.wasm", wasm("text"));
    assert_eq!(list().json()[0]["plugin"], "words");
}

#[test]
fn with_little_address_space_calls_work_and_a_shortage_is_not_blamed_on_the_plugin() {
    let folder = Folder::with(&["unruly"]);
    folder.write("unruly.toml", "limits.memory = '4GiB'");
    let limited = |operation: &str, arguments: &str| {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", r#"ulimit -v 2000000 && exec "$@""#, "sh"]).arg(&*TOOLCELL);
        shell.args(["call", "unruly", operation, arguments, "--plugins"]).arg(folder.path());
        // Each thread takes address space too, and the number of threads follows the number of cores.
        let few_threads =
            [("TOKIO_WORKER_THREADS", "1"), ("RAYON_NUM_THREADS", "1"), ("MALLOC_ARENA_MAX", "1")];
        finish(shell.env("TOOLCELL_CACHE", folder.path().join("_cache")).envs(few_threads), b"")
    };
    assert_eq!(limited("hold", r#"{"mebibytes": 100}"#).code, 0);
    let starved = limited("hold", r#"{"mebibytes": 2000}"#).json();
    assert_eq!(starved["kind"], "busy");
    assert_has(starved["error"].as_str().unwrap(), "the host has no memory to spare");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::with(&["unruly"]);
    let mut child = folder.command(&["call", "unruly", "flood", r#"{"text": 1000000}"#]).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
