//! The host's side of a stream: whose code it runs, on which instance, and within which limits.

use serde_json::json;
use toolcell::StreamEvent::Content;
use toolcell::{ErrorKind, GuardOptions, Scope, StreamLimits};

use crate::support::guard::{Guarded, hermes, options};
use crate::support::{Folder, assert_has, wasm};

async fn refusal(scope: &Scope, options: GuardOptions) -> String {
    scope.guard(options).await.unwrap_err().message().to_owned()
}

async fn limited(change: impl FnOnce(&mut StreamLimits)) -> (Folder, toolcell::Runtime) {
    let (folder, mut limits) = (Folder::with(&["detector"]), StreamLimits::default());
    change(&mut limits);
    let runtime = folder.builder().stream_limits(limits).build().await.unwrap();
    (folder, runtime)
}

#[tokio::test]
async fn a_file_overrides_the_bundled_guard_and_open_streams_keep_their_code() {
    let folder = Folder::with(&[]);
    let runtime = folder.runtime().await;
    let (acme, globex) = (runtime.scope("acme", "prod").unwrap(), runtime.scope("globex", "prod").unwrap());
    let (call, mut old) = (hermes("any", "{}"), acme.guard(options("hermes")).await.unwrap());
    assert_eq!(old.feed_text(&call[..20]).await.unwrap(), []);

    folder.write("tenants/acme/stream-guard.wasm", wasm("detector"));
    runtime.reload(&acme).await;
    assert_eq!(Guarded::from_iter(old.feed_text(&call[20..]).await.unwrap()).arguments(), "{}");
    assert_has(&refusal(&acme, options("hermes")).await, "The formats are shout");
    assert_eq!(Guarded::run(&globex, &options("hermes"), &[&call]).await.arguments(), "{}");

    let mut overridden = acme.guard(options("shout")).await.unwrap();
    std::fs::remove_file(folder.path().join("tenants/acme/stream-guard.wasm")).unwrap();
    runtime.reload(&acme).await;
    assert_eq!(overridden.feed_text(&call).await.unwrap(), [Content(call.clone())]);
    assert_eq!(Guarded::run(&acme, &options("hermes"), &[&call]).await.arguments(), "{}");
}

#[tokio::test]
async fn a_sidecar_sets_the_guards_options() {
    let folder = Folder::with(&["stream-guard"]);
    let scope = folder.write("stream-guard.toml", "[config]\nsame_name = 1").scope().await;
    let stop = async |options| Guarded::run(&scope, &options, &[&hermes("any", "{}")]).await.stop;
    assert_eq!(stop(options("hermes")).await.as_deref(), Some("same_name"));
    assert_eq!(stop(options("hermes").set("same_name", 2)).await, None);
}

#[tokio::test]
async fn a_file_adds_a_format_whose_calls_the_guard_vets() {
    let folder = Folder::with(&["detector"]);
    let scope = folder.scope().await;
    let got =
        Guarded::run(&scope, &options("shout"), &["Now. ", r#"!tide {"harbour": "Oban", "days": "2"}"#])
            .await;
    assert_eq!((&*got.content, got.arguments()), ("Now. ", r#"{"harbour":"Oban","days":2}"#));
    Guarded::run(&scope, &options("shout"), &["!rm {}"]).await.assert_rejects("unknown tool 'rm'");
    assert_has(
        &refusal(&scope, options("xml")).await,
        "unknown format 'xml'. The formats are hermes, qwen3-xml",
    );
    assert_has(&refusal(&scope, options("xml")).await, "lfm2, shout");
}

#[tokio::test]
async fn detectors_chain() {
    let folder = Folder::with(&["redact"]);
    let scope = folder.write("redact.toml", r"config.patterns = ['sk-\w{4,}']").scope().await;
    let text = format!("<think>sk-12345</think>Use sk-abcd{}or sk-ab, sk-last", hermes("any", "{}"));
    let got = Guarded::of(&scope, &options("hermes").then("redact"), &text).await;
    assert_eq!((&*got.reasoning, &*got.content), ("[redacted]", "Use [redacted]or sk-ab, [redacted]"));
    assert_eq!(got.arguments(), "{}");

    let broken = options("hermes").then("redact").set("patterns", json!(["("]));
    assert_has(
        &refusal(&scope, broken).await,
        "the detector 'redact' refused the stream: a pattern is not valid",
    );
    assert_has(
        &refusal(&scope, options("hermes").then("censor")).await,
        "Put censor.wasm in the plugin folder",
    );
}

#[tokio::test]
async fn bad_options_are_named() {
    let scope = super::scope().await;
    for (options, words) in [
        (options("hermes").tools("{}"), "the tools are not a JSON list"),
        (options("hermes").tools(json!([{"parameters": {}}])), "tool 1 of the list has no `name`"),
        (options("hermes").tools(json!([{"name": "t", "parameters": 3}])), "must be a JSON Schema"),
        (options("hermes").set("mode", "fast"), "`hold` or `stream`"),
        (options("hermes").set("cwd", "src"), "`cwd` must be an absolute path"),
        (options("hermes").set("tool_choice", "some"), "`tool_choice` must be"),
    ] {
        let error = scope.guard(options).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArguments, "{error}");
        assert_has(error.message(), words);
    }
}

#[tokio::test]
async fn an_instance_serves_one_stream_at_a_time_and_one_scope() {
    let folder = Folder::with(&["detector"]);
    let runtime = folder.runtime().await;
    let open = async |tenant| runtime.scope(tenant, "prod").unwrap().guard(options("shout")).await.unwrap();
    let served = async |mut stream: toolcell::GuardStream| {
        stream.finish().await.unwrap();
        stream.counters()["detector"]["streams"].as_u64().unwrap()
    };
    assert_eq!([served(open("acme").await).await, served(open("globex").await).await], [1, 1]);
    let (first, second) = (open("acme").await, open("acme").await);
    assert_eq!([served(second).await, served(first).await], [1, 2]);
}

#[tokio::test]
async fn a_detector_that_fails_ends_the_stream_and_releases_nothing() {
    for (word, limit, kind, words) in [
        ("TRAP", "", ErrorKind::Trap, "told to"),
        ("REFUSE", "", ErrorKind::Tool, "told to"),
        ("SPIN", "limits.fuel = 1_000_000", ErrorKind::Fuel, "fuel"),
        ("SPIN", "limits.timeout = '300ms'", ErrorKind::Timeout, "time limit of 300ms for a chunk"),
        ("HOARD", "limits.memory = '16MiB'", ErrorKind::Memory, "16 MiB"),
    ] {
        let folder = Folder::with(&["detector"]);
        let runtime = folder.write("detector.toml", limit).runtime().await;
        let scope = runtime.scope("acme", "prod").unwrap();
        let mut stream = scope.guard(options("hermes").then("detector")).await.unwrap();
        let error = stream.feed_text(&format!("{word}{}", hermes("any", "{}"))).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_has(error.message(), "the detector 'detector'");
        assert_has(error.message(), words);
        assert_eq!(stream.finish().await.unwrap_err().kind(), kind);
        assert_eq!((runtime.stream_stats().failed, runtime.stream_stats().released_calls), (1, 0));
        assert_eq!(Guarded::run(&scope, &options("shout"), &["fine"]).await.content, "fine");
    }
}

#[tokio::test]
async fn a_stream_as_a_whole_has_limits() {
    type Change = fn(&mut StreamLimits);
    let cases: [(Change, _, _, _); 4] = [
        (
            |it| it.input = 1000,
            "word ",
            ErrorKind::Output,
            "response is longer than a stream's limit of 1000",
        ),
        (|it| it.input = 1 << 20, "FLOOD", ErrorKind::Output, "gave out more than twice"),
        (|it| it.fuel = 1_000_000, "word ", ErrorKind::Fuel, "raise `fuel` under [streams]"),
        (|it| it.tenant_memory = 4 << 20, "FLOOD", ErrorKind::Busy, "no room for the memory of this stream"),
    ];
    for (change, chunk, kind, words) in cases {
        let (_folder, runtime) = limited(change).await;
        let mut stream = runtime.scope("acme", "prod").unwrap().guard(options("shout")).await.unwrap();
        let error = loop {
            if let Err(error) = stream.feed_text(chunk).await {
                break error;
            }
        };
        assert_eq!(error.kind(), kind, "{error}");
        assert_has(error.message(), words);
    }
}

#[tokio::test]
async fn a_tenants_open_streams_leave_room_for_others() {
    let (_folder, runtime) = limited(|it| it.tenant_open = 2).await;
    let open = async |tenant| runtime.scope(tenant, "prod").unwrap().guard(options("hermes")).await;
    let (first, mut second) = (open("acme").await.unwrap(), open("acme").await.unwrap());
    assert_eq!(open("acme").await.unwrap_err().kind(), ErrorKind::Busy);
    assert!(open("globex").await.is_ok());
    drop(first);
    second.finish().await.unwrap();
    assert!([open("acme").await, open("acme").await].iter().all(Result::is_ok));
}
