//! The plugin folder: overlays, sidecars, hidden files and `enabled.json`.

use std::fs;

use serde_json::{Value, json};
use toolcell::{Catalog, ErrorKind, Runtime};

use crate::support::{
    Folder, assert_fails, assert_has, assert_reports, builder, descriptor, finish, names, scripted, wasm,
};

const SMALLEST: &str = r#"(component
    (core module $code (func (export "run")))
    (core instance $core (instantiate $code))
    (func (export "run") (canon lift (core func $core "run"))))"#;

async fn catalog(runtime: &Runtime, tenant: &str, env: &str) -> Catalog {
    runtime.invalidate();
    runtime.scope(tenant, env).unwrap().catalog().await
}

fn answering(answer: &str) -> Vec<u8> {
    scripted(json!({"answer": answer}))
}

#[tokio::test]
async fn the_nearest_component_wins_and_no_other_tenant_sees_it() {
    let folder = Folder::with(&[]);
    folder.write("p.wasm", answering("0")).write("tenants/acme/p.wasm", answering("1"));
    folder
        .write("tenants/acme/staging/p.wasm", answering("2"))
        .write("tenants/acme/own.wasm", answering("1"));
    let runtime = folder.runtime().await;
    for (tenant, env, answer, offered) in [
        ("globex", "staging", 0, &["p__run"][..]),
        ("ACME", "prod", 0, &["p__run"]),
        ("acme", "prod", 1, &["own__run", "p__run"]),
        ("acme", "p.wasm", 1, &["own__run", "p__run"]),
        ("acme", "staging", 2, &["own__run", "p__run"]),
    ] {
        let catalog = catalog(&runtime, tenant, env).await;
        assert_eq!(names(&catalog), offered);
        assert_eq!(catalog.dispatch("p__run", "{}").await, answer);
        assert_eq!(catalog.diagnostics(), []);
    }
    assert_has(runtime.scope("../x", "prod").unwrap_err().message(), "'../x' is not a valid tenant id");
}

#[tokio::test]
async fn a_tenants_broken_override_does_not_fall_back_to_the_root() {
    let folder = Folder::with(&[]);
    let runtime = folder.write("p.wasm", answering("0")).write("tenants/acme/p.wasm", "").runtime().await;
    assert_eq!(catalog(&runtime, "globex", "prod").await.diagnostics(), []);
    let acme = catalog(&runtime, "acme", "prod").await;
    assert_reports(&acme, "tenants/acme/p.wasm: it is empty");
    assert!(acme.tools().is_empty());
}

/// The folder that the link led to may have held a revocation.
#[cfg(unix)]
#[tokio::test]
async fn a_tenants_folder_that_is_a_broken_link_offers_nothing() {
    for link in ["tenants", "tenants/acme", "tenants/acme/prod"] {
        let folder = Folder::with(&[]);
        let path = folder.write("p.wasm", answering("0")).path().join(link);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink("unmounted", path).unwrap();
        let runtime = folder.runtime().await;
        let acme = catalog(&runtime, "acme", "prod").await;
        assert!(acme.tools().is_empty());
        assert_reports(&acme, "is no readable folder");
        assert!(!runtime.reload(&runtime.scope("default", "default").unwrap()).await.is_ok());
    }
}

#[tokio::test]
async fn sidecars_merge_key_by_key() {
    let folder = Folder::with(&["unruly"]);
    folder.write(
        "unruly.toml",
        "limits = {fuel = 7_000_000, memory = '32MiB'}\nconfig = {a = 1, t = {x = 1, y = 1}}",
    );
    folder.write("tenants/acme/unruly.toml", "limits.memory = '16MiB'\nconfig = {b = 2, t.y = 2}");
    folder.write("tenants/acme/prod/unruly.toml", "config.a = 3");
    let catalog = folder.scope().await.catalog().await;
    let limits = catalog.get("unruly", "echo").unwrap().limits();
    assert_eq!((limits.fuel, limits.memory, limits.output), (7_000_000, 16 << 20, 4 << 20));
    assert_eq!(
        catalog.dispatch("unruly__whoami", "{}").await,
        json!({"tenant": "acme", "env": "prod", "settings": {"a": 3, "b": 2, "t": {"x": 1, "y": 2}}, "secrets": []})
    );
}

#[tokio::test]
async fn grants_and_secrets_reach_only_the_code_and_tenants_that_they_were_meant_for() {
    let folder = Folder::with(&["unruly"]);
    let sidecar = "allow.calls = ['unruly__echo']
        secrets.a = { file = '_keys/root' }
        secrets.b = { file = '_keys/root', shared = true }
        secrets.c = { file = '_keys/{tenant}-{env}' }";
    folder.write("unruly.toml", sidecar).write("_keys/root", "k").write("_keys/acme-prod", "k");
    folder.write("tenants/own/unruly.wasm", wasm("unruly")).write("_keys/own-prod", "k");
    folder.write("tenants/revoked/unruly.toml", "allow.calls = []\nsecrets.b.shared = false");
    let runtime = folder.runtime().await;
    for (tenant, secrets, may_call) in [
        ("default", json!(["a", "b"]), true),
        ("acme", json!(["b", "c"]), true),
        ("revoked", json!([]), false),
        ("own", json!([]), false),
    ] {
        let catalog = catalog(&runtime, tenant, "prod").await;
        assert_eq!(catalog.dispatch("unruly__whoami", "{}").await["secrets"], secrets, "{tenant}");
        let relayed = catalog
            .dispatch("unruly__relay", json!({"tool": "unruly__echo", "arguments": {"value": 1}}))
            .await;
        assert_eq!(relayed == 1, may_call, "{tenant}: {relayed}");
    }
}

#[tokio::test]
async fn a_bad_sidecar_withdraws_its_plugin() {
    let folder = Folder::with(&[]);
    let runtime = folder.write("p.wasm", answering("0")).write("q.wasm", answering("0")).runtime().await;
    assert_eq!(names(&catalog(&runtime, "acme", "prod").await), ["p__run", "q__run"]);

    folder.write("tenants/acme/p.toml", "[allow]\ncals = []");
    let acme = catalog(&runtime, "acme", "prod").await;
    assert_eq!(names(&acme), ["q__run"]);
    assert_reports(&acme, "tenants/acme/p.toml: line 2: `cals` is an unknown key. Did you mean `calls`?");
    assert_eq!(names(&catalog(&runtime, "globex", "prod").await), ["p__run", "q__run"]);
}

#[tokio::test]
async fn a_component_that_turns_bad_keeps_its_last_good_version_until_it_is_removed() {
    let folder = Folder::with(&[]);
    let runtime = folder.write("p.wasm", answering("1")).runtime().await;
    catalog(&runtime, "acme", "prod").await;

    folder.write("p.wasm", &answering("2")[..1000]);
    let kept = catalog(&runtime, "globex", "prod").await;
    assert_eq!(kept.dispatch("p__run", "{}").await, 1);
    assert_reports(&kept, "Its last good version stays in use.");

    fs::remove_file(folder.path().join("p.wasm")).unwrap();
    assert!(catalog(&runtime, "acme", "prod").await.tools().is_empty());
    folder.write("p.wasm", "");
    assert!(catalog(&runtime, "acme", "prod").await.tools().is_empty());
}

#[tokio::test]
async fn an_edit_that_keeps_the_size_and_the_time_of_a_settled_file_is_seen() {
    let folder = Folder::with(&[]);
    let (runtime, path) =
        (folder.write("p.wasm", answering("1")).runtime().await, folder.path().join("p.wasm"));
    let modified = path.metadata().unwrap().modified().unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(2100)).await;
    for _ in 0..2 {
        assert_eq!(catalog(&runtime, "acme", "prod").await.dispatch("p__run", "{}").await, 1);
    }
    folder.write("p.wasm", answering("2"));
    fs::File::options().append(true).open(path).unwrap().set_modified(modified).unwrap();
    assert_eq!(catalog(&runtime, "acme", "prod").await.dispatch("p__run", "{}").await, 2);
}

#[tokio::test]
async fn hidden_and_foreign_files_are_passed_over_and_a_missing_folder_is_empty() {
    let folder = Folder::with(&[]);
    for name in [
        "_draft.wasm",
        ".p.wasm",
        "._p.toml",
        "_enabled.json",
        "p.wasm~",
        "README.md",
        "old/p.wasm",
        "tenants",
    ] {
        folder.write(name, "not a plugin");
    }
    for root in [folder.path().to_owned(), folder.path().join("missing")] {
        let catalog = catalog(&builder().plugins(root).build().await.unwrap(), "acme", "prod").await;
        assert_eq!((catalog.tools().len(), catalog.diagnostics()), (0, &[][..]));
    }
    let file = builder().plugins(folder.path().join("README.md")).build().await.unwrap();
    assert_reports(&catalog(&file, "acme", "prod").await, "is no readable folder");
}

#[tokio::test]
async fn misnamed_files_are_reported() {
    for (name, words) in [
        ("my tool.wasm", "error: my tool.wasm: 'my tool' is not a valid name"),
        ("p (1).wasm", "with no spaces. Rename the file."),
        ("q.wasm/inner", "error: q.wasm: it is not a regular file"),
        ("pp.toml", "warning: pp.toml: no plugin beside or above it has its name"),
    ] {
        let folder = Folder::with(&[]);
        let catalog =
            folder.write("p.wasm", answering("0")).write(name, answering("0")).scope().await.catalog().await;
        assert_eq!(names(&catalog), ["p__run"]);
        assert_reports(&catalog, words);
    }
}

#[tokio::test]
async fn a_file_that_looks_meant_and_is_not_read_gets_a_warning() {
    let folder = Folder::with(&[]);
    folder.write("p.wasm", answering("0"));
    let mut expected = Vec::new();
    for (name, meant) in [
        ("p.toml.txt", "p.toml"),
        ("P.TOML.rtf", "p.toml"),
        ("p.toml ", "p.toml"),
        ("p.policy.yaml", "p.toml"),
        ("p.wasm.minisig.txt", "p.wasm.minisig"),
        ("q.wasm.download", "q.wasm"),
        ("q.wasm.1", "q.wasm"),
        ("q.wat", "q.wasm"),
        (".mcp.json", "mcp.json"),
        ("mcp.jsonc", "mcp.json"),
        ("mcp (1).json", "mcp.json"),
        ("claude_desktop_config.json", "mcp.json"),
        ("enabled.json.txt", "enabled.json"),
        ("enabled copy.json", "enabled.json"),
        ("tenants/acme/p.yml", "p.toml"),
        ("tenants/acme/prod/enabled.txt", "enabled.json"),
    ] {
        folder.write(name, "");
        expected.push(format!("{name}: it is not read. If it is meant, save it as {meant}."));
    }
    for (name, inner) in [
        ("tools", "q.wasm"),
        ("acme", "p.toml"),
        ("tenant", "acme/a"),
        ("tenants/acme/prod/more", "mcp.json"),
    ] {
        folder.write(&format!("{name}/{inner}"), "");
        expected.push(format!("{name}: the files in it are not read."));
    }
    folder.write("tenants/q.wasm", "").write("p (1).wasm", "").write("enabled.json", r#"["p"]"#);
    expected.extend(
        ["tenants/q.wasm: it is not read", "p (1).wasm: 'p (1)' is not a valid name"].map(String::from),
    );
    for name in
        ["p.toml.bak", "p.wat", "p.txt", "mcp.example.json", "_q.toml.txt", "data.json", "docs/Cargo.toml"]
    {
        folder.write(name, "");
    }

    let report = folder.run(&["check"]).json();
    let warnings = report["warnings"].as_array().unwrap();
    for start in &expected {
        assert!(
            warnings.iter().any(|it| it.as_str().unwrap().starts_with(start)),
            "{start} in {warnings:#?}"
        );
    }
    assert_eq!((warnings.len(), &report["ok"]), (expected.len(), &json!(true)), "{warnings:#?}");
}

#[tokio::test]
async fn a_watcher_notices_a_file_that_is_not_read() {
    let folder = Folder::with(&[]);
    let server = folder.serve().await;
    folder.write("time.toml.txt", "");
    server.logs("time.toml.txt: it is not read").await;
}

#[tokio::test]
async fn enabled_json_takes_comments_and_trailing_commas() {
    let folder = Folder::with(&[]);
    folder.write("p.wasm", answering("0")).write("q.wasm", answering("0"));
    let listed =
        folder.write("enabled.json", "// Ours.\r\n[\r\n  \"p\", /* \"q\", */ // \"q\"\r\n]").scope().await;
    let catalog = listed.catalog().await;
    assert_eq!((names(&catalog), catalog.diagnostics()), (vec!["p__run"], &[][..]));
    for text in ["// Nothing.", r#"["p", 1]"#, r#"{"p": true}"#, r#"["p"] /*"#, &"[".repeat(100_000)] {
        assert_reports(
            &folder.write("enabled.json", text).scope().await.catalog().await,
            "not a JSON list of names",
        );
    }
}

#[test]
fn wasmtimes_own_variables_do_not_stop_a_plugin_from_loading() {
    let folder = Folder::with(&[]);
    folder.write("p.wasm", wat::parse_str(SMALLEST).unwrap());
    let mut command = folder.command(&["call", "p", "run"]);
    let called = finish(
        command.env("WASMTIME_BACKTRACE_DETAILS", "1").env("TOOLCELL_CACHE", folder.aside("cache")),
        b"",
    );
    assert_eq!((called.code, &*called.stdout), (0, "null\n"), "{called:?}");
}

#[tokio::test]
async fn clashing_names_cost_only_the_later_tool() {
    let offering = |operations| scripted(json!({"descriptor": descriptor(operations)}));
    let folder = Folder::with(&[]);
    folder.write("a.wasm", offering(&["run", "z__run", "list_tools"])).write("a.toml", "prefix = false");
    folder.write("b.wasm", offering(&["run", "walk"])).write("b.toml", "prefix = false");
    let scope = folder.write("z.wasm", offering(&["run"])).scope().await;
    let catalog = scope.catalog().await;

    let ids: Vec<_> = catalog.tools().iter().map(|tool| format!("{} = {}", tool.name(), tool.id())).collect();
    assert_eq!(ids, ["run = a/run", "walk = b/walk", "z__run = z/run"]);
    for words in [
        "one that Toolcell reserves",
        "'a/z__run' is left out, since its name clashes with one that another plugin could have",
        "'run' clashes with 'a/run'",
    ] {
        assert_has(&format!("{:?}", catalog.diagnostics()), words);
    }
    assert_fails(scope.call("b", "run", "{}").await, ErrorKind::UnknownTool, "clashes");
}

#[tokio::test]
async fn enabled_json_chooses_plugins_and_operations() {
    let folder = Folder::with(&["text"]);
    folder
        .write("p.wasm", answering("0"))
        .write("broken.wasm", "")
        .write("tenants/acme/own.wasm", answering("0"));
    folder.write("enabled.json", r#"["component:p", "text__stats", "text__stat", "ghost"]"#);
    folder.write("tenants/globex/enabled.json", r#"["text"]"#).write("tenants/globex/off/enabled.json", "[]");
    let runtime = folder.runtime().await;
    for (tenant, env, offered) in [
        ("default", "default", &["p__run", "text__stats"][..]),
        ("acme", "prod", &["own__run", "p__run", "text__stats"]),
        ("globex", "prod", &["text__diff", "text__replace", "text__stats"]),
        ("globex", "off", &[]),
    ] {
        assert_eq!(names(&catalog(&runtime, tenant, env).await), offered);
    }
    let scope = runtime.scope("default", "default").unwrap();
    assert_fails(scope.call("text", "diff", "{}").await, ErrorKind::UnknownTool, "'text/diff'");
    let report = runtime.reload(&scope).await.to_json();
    assert_eq!((&report["ok"], &report["missing_enabled"]), (&json!(true), &json!(["ghost", "text__stat"])));
}

#[tokio::test]
async fn a_bad_enabled_json_keeps_its_last_good_state_or_else_enables_nothing() {
    let folder = Folder::with(&[]);
    folder.write("p.wasm", answering("0")).write("q.wasm", answering("0")).write("enabled.json", r#"["p"]"#);
    let runtime = folder.runtime().await;
    catalog(&runtime, "acme", "prod").await;

    folder.write("enabled.json", r#"["p", "q""#);
    for (runtime, offered, words) in
        [(runtime, &["p__run"][..], "last good"), (folder.runtime().await, &[], "nothing")]
    {
        let catalog = catalog(&runtime, "acme", "prod").await;
        assert_eq!(names(&catalog), offered);
        assert_reports(&catalog, "error: enabled.json: it is not a JSON list of names");
        assert_reports(&catalog, words);
    }
}

#[tokio::test]
async fn files_work_however_they_were_saved() {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
    };
    let encodings: [&dyn Fn(&str) -> _; 4] = [
        &|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        &|text| text.replace('\n', "\r").into(),
        &|text| utf16(text, u16::to_le_bytes),
        &|text| utf16(text, u16::to_be_bytes),
    ];
    for encode in encodings {
        let folder = Folder::with(&[]);
        folder
            .write("unruly.WASM", wasm("unruly"))
            .write("Enabled.JSON", encode("[\n\"Unruly__WhoAmI\"\n]\n"));
        folder
            .write("Tenants/acme/UNRULY.Toml", encode("Prefix = false\n[Config]\nCity = '''\nZürich\n'''\n"));
        let catalog = folder.scope().await.catalog().await;
        assert_eq!((names(&catalog), catalog.diagnostics()), (vec!["whoami"], &[][..]));
        let settings: Value = catalog.dispatch("whoami", "{}").await["settings"].take();
        assert_eq!(settings, json!({"City": "Zürich\n"}));
    }
}
