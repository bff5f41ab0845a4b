//! Snapshots, sources and the compile cache, as an embedding host sees them.

use std::hash::RandomState;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinSet;
use toolcell::{
    Audit, BoxError, Call, CallOptions, CallRecord, CancellationToken, Diagnostic, ErrorKind, Listing,
    Output, Plugin, PluginSettings, PluginSource, ScopeId, Tool, ToolFilter, ToolId, ToolSource, async_trait,
};
use toolcell_catalog::internal::{CallRecordExt, DiagnosticExt};

use crate::support::{Folder, TOOLCELL, assert_fails, assert_has, builder, finish, names, scripted, wasm};

#[derive(Clone, Default)]
struct Counting(Arc<AtomicUsize>);

#[async_trait]
impl ToolSource for Counting {
    async fn list(&self, _: &ScopeId) -> Result<Listing, BoxError> {
        self.0.fetch_add(1, SeqCst);
        tokio::time::sleep(Duration::from_millis(20)).await;
        Ok(Listing::default())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_catalog_is_built_once_for_all_who_miss_together_until_it_is_invalidated() {
    let source = Counting::default();
    let runtime = builder().tool_source(source.clone()).build().await.unwrap();
    for builds in 1..=3 {
        let scopes = (0..50).map(|_| runtime.scope("acme", "prod").unwrap());
        scopes.map(async |scope| scope.catalog().await).collect::<JoinSet<_>>().join_all().await;
        assert_eq!(source.0.load(SeqCst), builds);
        runtime.invalidate();
    }
}

#[tokio::test]
async fn a_catalog_expires() {
    let source = Counting::default();
    let runtime =
        builder().tool_source(source.clone()).catalog_ttl(Duration::from_millis(10)).build().await.unwrap();
    for builds in 1..=2 {
        runtime.scope("acme", "prod").unwrap().catalog().await;
        assert_eq!(source.0.load(SeqCst), builds);
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
}

#[tokio::test]
async fn an_expired_catalog_serves_while_a_source_hangs_but_an_invalidated_one_does_not() {
    struct AnswersOnce(AtomicUsize);
    #[async_trait]
    impl ToolSource for AnswersOnce {
        async fn list(&self, _: &ScopeId) -> Result<Listing, BoxError> {
            if self.0.fetch_add(1, SeqCst) > 0 {
                std::future::pending::<()>().await;
            }
            Ok(vec![Tool::builder("host", "one").run(async |_| Ok(json!(1)))?].into())
        }
    }
    let runtime =
        builder().tool_source(AnswersOnce(0.into())).catalog_ttl(Duration::ZERO).build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    for _ in 0..3 {
        assert_eq!(scope.call("host", "one", "{}").await.unwrap(), json!(1));
    }
    scope.invalidate();
    let hurried = CallOptions::new().deadline(std::time::Instant::now() + Duration::from_millis(1200));
    assert_fails(
        scope.call_with("host", "one", "{}", hurried).await,
        ErrorKind::Timeout,
        "the tools were loading",
    );
}

#[tokio::test]
async fn a_source_that_fails_panics_or_hangs_costs_only_its_own_tools() {
    struct Broken(&'static str);
    #[async_trait]
    impl ToolSource for Broken {
        async fn list(&self, _: &ScopeId) -> Result<Listing, BoxError> {
            assert_ne!(self.0, "panics");
            if self.0 == "hangs" { std::future::pending().await } else { Err("the database is down".into()) }
        }
        fn timeout(&self) -> Duration {
            Duration::from_millis(50)
        }
    }
    #[async_trait]
    impl PluginSource for Broken {
        async fn plugins(&self, _: &ScopeId) -> Result<Vec<Plugin>, BoxError> {
            Err("the bucket is gone".into())
        }
    }
    let good = vec![Plugin::new("good", scripted(json!({}))).unwrap()];
    let sources =
        ["fails", "panics", "hangs"].into_iter().fold(builder(), |all, how| all.tool_source(Broken(how)));
    let runtime = sources.plugin_source(Broken("fails")).plugin_source(good).build().await.unwrap();
    let catalog = runtime.scope("acme", "prod").unwrap().catalog().await;

    assert_eq!(names(&catalog), ["good__run"]);
    for words in ["the database is down", "it panicked", "within 50ms", "the bucket is gone"] {
        assert_has(&format!("{:?}", catalog.diagnostics()), words);
    }
    let missing = catalog.call_named("good__ran", "{}", CallOptions::new()).await;
    assert!(assert_fails(missing, ErrorKind::Unavailable, "cannot be called now").retry_after().is_some());
}

#[tokio::test]
async fn a_file_never_displaces_the_hosts_own_plugin() {
    let folder = Folder::with(&[]);
    folder.write("crm.wasm", scripted(json!({"answer": "1"})));
    for (prefix, name) in [(true, "crm__run"), (false, "run")] {
        let mut settings = PluginSettings::default();
        settings.prefix = prefix;
        let own = Plugin::new("crm", scripted(json!({"answer": "2"}))).unwrap().with_settings(settings);
        let runtime = folder.builder().plugin_source(vec![own]).build().await.unwrap();
        let catalog = runtime.scope("acme", "prod").unwrap().catalog().await;

        assert_eq!(names(&catalog), [name]);
        assert_eq!(catalog.dispatch(name, "{}").await, json!(2));
        assert_has(&format!("{:?}", catalog.diagnostics()), "Rename one of them.");
    }
}

#[tokio::test]
async fn dispatch_always_gives_json() {
    async fn explode(_: Call) -> toolcell::Result<Value> {
        panic!("a bug in the host")
    }
    let folder = Folder::with(&["text"]);
    let runtime =
        folder.builder().tool_source(vec![Tool::builder("host", "bug").run(explode).unwrap()]).build().await;
    let catalog = runtime.unwrap().scope("acme", "prod").unwrap().catalog().await;
    assert_eq!(catalog.dispatch("host__bug", "{}").await["kind"], "internal");
    assert_eq!(
        catalog.dispatch_with("text__stat", "{}", CallOptions::new().call_id("c-1")).await,
        json!({"error": "unknown component tool 'text__stat'. Did you mean 'text__stats'?", "kind": "unknown_tool", "call_id": "c-1"})
    );
    for (wanted, message) in [
        ("stats", "unknown component tool 'stats'. Did you mean 'text__stats'?"),
        ("crm__lookup", "unknown component tool 'crm__lookup'"),
    ] {
        assert_eq!(catalog.dispatch(wanted, "{}").await["error"], message);
    }

    let mut random = fastrand::Rng::with_seed(5);
    let pieces = ["{", "}", "[", "]", "\"text\"", ":", ",", "\"é\\ud800\"", "1e999", "null", "\"a b\"", "\0"];
    for _ in 0..2000 {
        let middle: String = (0..random.usize(..4)).map(|_| *random.choice(&pieces).unwrap()).collect();
        let answer = catalog.dispatch("text__stats", format!("{{\"text\":{middle}}}")).await;
        assert!(answer["words"].is_u64() || answer["kind"] == "invalid_arguments", "{middle}: {answer}");
    }
}

#[tokio::test]
async fn tools_are_rendered_for_openai_and_anthropic() {
    let folder = Folder::with(&["text"]);
    let catalog = folder.scope().await.catalog().await;
    let stats = catalog.get("component:text", "stats").unwrap();
    let (description, schema) = (stats.description(), stats.parameters().as_json());
    assert_eq!(schema["required"], json!(["text"]));
    assert_eq!(
        catalog.openai_tools()[2],
        json!({"type": "function", "function": {"name": "text__stats", "description": description, "parameters": schema}})
    );
    assert_eq!(
        catalog.anthropic_tools()[2],
        json!({"name": "text__stats", "description": description, "input_schema": schema})
    );
}

#[tokio::test]
async fn a_snapshot_keeps_the_code_that_it_was_built_with() {
    let folder = Folder::with(&[]);
    let runtime = folder.write("p.wasm", scripted(json!({"answer": "1"}))).runtime().await;
    let scope = runtime.scope("acme", "prod").unwrap();
    let old = scope.catalog().await;
    folder.write("p.wasm", scripted(json!({"answer": "2"})));
    assert_eq!(scope.call("p", "run", "{}").await.unwrap(), json!(1));

    runtime.invalidate();
    let tool = ToolId::new("p", "run").unwrap();
    assert_eq!(runtime.call(scope.id(), &tool, "{}", CallOptions::new()).await.unwrap(), json!(2));
    assert_eq!(old.dispatch("p__run", "{}").await, json!(1));
}

#[tokio::test]
async fn a_long_name_is_shortened_and_still_resolves() {
    let plugin = Plugin::new(&"p".repeat(80), wasm("unruly")).unwrap();
    let scope = builder().plugin_source(vec![plugin]).build().await.unwrap().scope("acme", "prod").unwrap();
    let catalog = scope.catalog().await;
    let name = catalog.get(&"p".repeat(80), "echo").unwrap().name();
    assert_eq!(name.len(), 48);
    assert_eq!(catalog.dispatch(name, json!({"value": 3})).await, json!(3));
    assert_fails(
        scope.call("p", "echo", "{}").await,
        ErrorKind::UnknownTool,
        "unknown component tool 'p/echo'",
    );
}

#[tokio::test]
async fn compiled_code_is_reused_from_disk_unless_it_is_damaged() {
    let (folder, home) = (Folder::with(&[]), tempfile::tempdir().unwrap());
    let cache = home.path().join("cache");
    folder.write("p.wasm", scripted(json!({})));
    let compilations = async |cache: &std::path::Path| {
        let runtime = folder.builder().compile_cache(cache).build().await.unwrap();
        runtime.scope("acme", "prod").unwrap().call("p", "run", "{}").await.unwrap();
        runtime.stats().compilations
    };
    assert_eq!([compilations(&cache).await, compilations(&cache).await], [1, 0]);

    let entry = cache.read_dir().unwrap().next().unwrap().unwrap().path();
    let mut code = std::fs::read(&entry).unwrap();
    code[5000] ^= 1;
    std::fs::write(&entry, code).unwrap();
    assert_eq!([compilations(&cache).await, compilations(&cache).await], [1, 0]);

    assert_eq!(compilations(&entry.join("no folder can be here")).await, 1);
}

/// Keeps each audit record's operation, its outcome, whether it is nested, and how many calls are above it.
#[derive(Clone, Default)]
struct Trail(Arc<Mutex<Vec<String>>>);

impl Audit for Trail {
    fn record(&self, record: &CallRecord) {
        let (operation, outcome, is_nested) = (record.operation(), record.outcome(), record.is_nested());
        let above = record.lineage(&RandomState::new()).len() - 1;
        self.0.lock().unwrap().push(format!("{operation} {outcome} {is_nested} {above}"));
    }
}

impl Trail {
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut *self.0.lock().unwrap())
    }
}

#[tokio::test]
async fn a_tool_that_learns_of_its_cancellation_from_a_nested_call_ends_as_cancelled() {
    async fn reword(call: Call) -> toolcell::Result<Output> {
        call.data::<CancellationToken>().unwrap().cancel();
        call.call_tool("host__reword", "{}").await.map_err(|_| toolcell::Error::tool("a step failed"))
    }
    let tools = vec![Tool::builder("host", "reword").run(reword).unwrap()];
    let runtime = builder().tool_source(tools).build().await.unwrap();
    let (catalog, stop) = (runtime.scope("acme", "prod").unwrap().catalog().await, CancellationToken::new());
    let options = CallOptions::new().cancellation(stop.clone()).data(stop);
    assert_fails(catalog.call("host", "reword", json!({}), options).await, ErrorKind::Cancelled, "cancelled");
}

#[tokio::test]
async fn a_nested_call_that_is_unknown_or_too_deep_is_audited_as_nested() {
    async fn relay(call: Call) -> toolcell::Result<Output> {
        let tool = call.arguments()["tool"].as_str().unwrap().to_owned();
        call.call_tool(&tool, call.arguments()).await
    }
    let (tools, trail) = (vec![Tool::builder("host", "relay").run(relay).unwrap()], Trail::default());
    let runtime = builder().tool_source(tools).audit(trail.clone()).build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();

    let unknown = scope.call("host", "relay", json!({"tool": "host__gone"})).await;
    assert_fails(unknown, ErrorKind::UnknownTool, "host__gone");
    assert_eq!(trail.take(), ["host__gone unknown_tool true 1", "relay unknown_tool false 0"]);

    let endless = scope.call("host", "relay", json!({"tool": "host__relay"})).await;
    assert_fails(endless, ErrorKind::Denied, "at most 4 levels deep");
    let expected = [5, 4, 3, 2, 1, 0].map(|above| format!("relay denied {} {above}", above > 0));
    assert_eq!(trail.take(), expected);
}

#[tokio::test]
async fn a_call_that_ends_while_the_catalog_loads_is_audited() {
    struct Hanging;
    #[async_trait]
    impl ToolSource for Hanging {
        async fn list(&self, _: &ScopeId) -> Result<Listing, BoxError> {
            std::future::pending().await
        }
    }
    let (trail, token) = (Trail::default(), CancellationToken::new());
    let runtime = builder().tool_source(Hanging).audit(trail.clone()).build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    token.cancel();
    let hurried = CallOptions::new().deadline(std::time::Instant::now() + Duration::from_millis(20));
    let cancelled = CallOptions::new().cancellation(token);
    for (options, kind) in [(hurried, ErrorKind::Timeout), (cancelled, ErrorKind::Cancelled)] {
        assert_fails(scope.call_with("crm", "lookup", "{}", options).await, kind, "the tools were loading");
    }
    assert_eq!(trail.take(), ["crm/lookup timeout false 0", "crm/lookup cancelled false 0"]);
}

#[tokio::test]
async fn a_catalog_that_was_narrowed_twice_reports_only_what_both_filters_let_through() {
    let tools = ["a", "b", "c"].map(|name| Tool::builder("host", name).run(async |_| Ok(json!(1))).unwrap());
    let runtime = builder().tool_source(tools.to_vec()).builtin_tools().build().await.unwrap();
    let catalog = runtime.scope("acme", "prod").unwrap().catalog().await;
    let twice = catalog
        .narrowed(&ToolFilter::new(["host__a", "host__b", "reload_tools"]))
        .narrowed(&ToolFilter::new(["host__b", "host__c", "reload_tools"]));

    let report = twice.dispatch("reload_tools", "{}").await;
    assert_eq!(report["tools"], json!(["host__b"]));
}

#[tokio::test]
async fn a_narrowed_caller_is_told_of_an_outage_that_hides_its_tool() {
    struct Down(Diagnostic);
    #[async_trait]
    impl ToolSource for Down {
        async fn list(&self, _: &ScopeId) -> Result<Listing, BoxError> {
            let mut listing = Listing::default();
            listing.report(self.0.clone());
            Ok(listing)
        }
    }
    let of_all = Diagnostic::error("the database", "it is down").of_outage();
    let of_crm = of_all.clone().about("crm");
    for (outage, narrowings, kind) in [
        (&of_all, vec!["crm__lookup"], "unavailable"),
        (&of_crm, vec!["crm"], "unavailable"),
        (&of_crm, vec!["crm__lookup"], "unavailable"),
        (&of_crm, vec!["crm", "crm__lookup"], "unavailable"),
        (&of_crm, vec!["text", "crm"], "unknown_tool"),
    ] {
        let runtime = builder().tool_source(Down(outage.clone())).build().await.unwrap();
        let whole = runtime.scope("acme", "prod").unwrap().catalog().await;
        let narrowed = narrowings.iter().fold(whole, |it, &entry| it.narrowed(&ToolFilter::new([entry])));
        assert_eq!(narrowed.dispatch("crm__lookup", "{}").await["kind"], kind, "{narrowings:?}");
    }
}

#[test]
fn the_examples_run() {
    let run = |name: &str| {
        let mut example = std::process::Command::new(TOOLCELL.with_file_name("examples").join(name));
        std::sync::LazyLock::force(&crate::support::PLUGINS);
        finish(example.current_dir(xtask::root()).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")), b"")
            .stdout
    };
    let folder = run("folder");
    for words in ["offering jq__query", r#""words":6"#, r#"{"results":[6]}"#, "timeout: "] {
        assert_has(&folder, words);
    }
    let own_source = run("own_source");
    for words in
        [r#"acme: "Dear Ada, greetings from acme.""#, "was refused a call to 'crm__lookup'", "unknown_tool"]
    {
        assert_has(&own_source, words);
    }
}
