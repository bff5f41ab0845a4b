//! `toolcell call --record`, and `toolcell replay`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Finished, Folder, Site, assert_has, finish, wasm};

struct Recorded {
    folder: Folder,
    site: Site,
    file: String,
}

impl Recorded {
    async fn start() -> Self {
        let (folder, site) = (Folder::with(&["wanderer"]), Site::start().await);
        let sidecar = format!(
            "[allow]\nhosts = [{host:?}]\nkeyvalue = true\nenv = ['XDG_DATA_HOME']\ncalls = ['inner__*']\n\
             [config]\nmotto = 'onwards'\n[secrets.api]\nfile = {secret:?}\nhosts = [{host:?}]\n",
            host = site.host,
            secret = folder.aside("secret"),
        );
        fs::write(folder.aside("secret"), "hunter2-hunter2").unwrap();
        folder.write("wanderer.toml", sidecar).write("inner.wasm", wasm("wanderer"));
        Self { file: folder.aside("call.rec").display().to_string(), folder, site }
    }

    fn call(&self, plugin: &str, operation: &str, arguments: Value, flags: &[&str]) -> Finished {
        let _ = fs::remove_file(&self.file);
        let call = ["call", plugin, operation, &arguments.to_string(), "--usage", "--record", &self.file];
        self.folder.run(&[&call, flags].concat())
    }

    fn walk(&self, steps: &[&str], flags: &[&str]) -> Finished {
        self.call("wanderer", "walk", json!({"steps": steps}), flags)
    }

    /// Replays on a machine that has no plugins, no secrets and no data.
    fn replay(&self, flags: &[&str]) -> Finished {
        let empty = Folder::with(&[]);
        finish(empty.command(&["replay", &self.file, "--usage"]).args(flags), b"")
    }

    /// Replays with the other version of the plugin.
    fn replay_other(&self) -> Finished {
        let mut other = wasm("wanderer");
        let at = other.windows(13).position(|it| it == b"version=first").unwrap();
        other[at..at + 13].copy_from_slice(b"version=other");
        fs::write(self.folder.aside("other.wasm"), other).unwrap();
        self.replay(&["--plugin", self.folder.aside("other.wasm").to_str().unwrap()])
    }

    #[track_caller]
    fn assert_repeats(&self, called: &Finished) -> Finished {
        let requests = self.site.targets().len();
        let replayed = self.replay(&[]);
        assert_eq!(essence(&replayed), essence(called), "{called:#?} {replayed:#?}");
        assert_has(&replayed.stderr, "the same result and fuel");
        assert!(
            !replayed.stderr.contains("departs") && self.site.targets().len() == requests,
            "{replayed:?}"
        );
        replayed
    }
}

/// A call's exit code, its result or error, and its fuel.
fn essence(finished: &Finished) -> (i32, Value, String) {
    let mut json = finished.json();
    json.as_object_mut().map(|error| error.remove("call_id"));
    let usage = finished.stderr.lines().find(|line| line.starts_with("used ")).unwrap();
    (finished.code, json, usage.split(',').next().unwrap().to_owned())
}

#[tokio::test(flavor = "multi_thread")]
async fn any_sequence_of_host_calls_is_repeated_to_the_same_result_and_fuel() {
    let it = Recorded::start().await;
    let requests = ["/page", "/large", "/peer", "/mirror", "/redirect?/peer"]
        .map(|path| format!("get {}", it.site.url(path)));
    let post = format!("post {}", it.site.url("/echo"));
    let mut steps = vec![
        "time",
        "random 40",
        "hash",
        "sleep 2",
        "print é",
        "progress half",
        "variables",
        "context",
        "get http://refused.invalid/",
        "read a",
        "count a",
        "count b",
        "fill 70000",
        "keys",
        "query SELECT 1",
        "call time",
        "call nonsense",
        "start random 3",
        "start spin 90000",
        "grow 3000000",
        "spin 50000",
        &post,
    ];
    steps.extend(requests.iter().map(String::as_str));
    it.assert_repeats(&it.walk(&steps, &["--user", "ada"]));
    assert!(!fs::read_to_string(&it.file).unwrap().contains("hunter2"));

    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut chosen = Vec::from_iter((0..random.usize(..25)).map(|_| *random.choice(&steps).unwrap()));
        chosen.extend(
            random.choice([None, None, Some("panic"), Some("exit"), Some("grow 200000000")]).unwrap(),
        );
        it.assert_repeats(&it.call(
            "wanderer",
            "walk",
            json!({"steps": chosen, "strict": seed % 4 == 0}),
            &[],
        ));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_was_stopped_is_stopped_at_the_same_place() {
    let it = Recorded::start().await;
    let hang = format!("get {}", it.site.url("/hang"));
    for (step, limit, kind) in [
        ("spin 1000000000000", "--fuel=30000000", "fuel"),
        ("start spin 1000000000000", "--fuel=30000000", ""),
        ("spin 1000000000000", "--timeout=2s", "timeout"),
        (&hang, "--timeout=2s", "timeout"),
        ("grow 9000000", "--memory=8MiB", "memory"),
        ("shout 5000000", "--memory=64MiB", "output"),
    ] {
        let called = it.walk(
            &["time", "count a", step],
            &["--fuel=1000000000000", limit][usize::from(limit.contains("fuel"))..],
        );
        assert_eq!(called.json()["kind"].as_str().unwrap_or_default(), kind, "{called:?}");
        it.assert_repeats(&called);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_largest_value_is_recorded_and_a_longer_recording_is_given_up_without_harm_to_the_call() {
    let it = Recorded::start().await;
    let called = it.walk(&["fill 1048574", "read large"], &[]);
    assert_eq!(called.json()[1].as_str().unwrap().len(), 1_048_574);
    it.assert_repeats(&called);

    it.folder.write(
        "wanderer.toml",
        format!("[config]\nlong = '{}'\n[limits]\noutput = '1KiB'", "x".repeat(900_000)),
    );
    let called = it.walk(&["context"; 76], &["--memory=1GiB"]);
    assert_eq!(called.json()["kind"], "output");
    assert_has(
        &called.stderr,
        "the call ran, but is not recorded, since its recording would be larger than 64 MiB",
    );
    assert!(!fs::exists(&it.file).unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_recorded_plugins_lists_are_held_within_its_memory_limit() {
    let it = Recorded::start().await;
    it.folder.write("drafts.wasm", wasm("wasi_drafts")).write("drafts.toml", "allow.keyvalue = true");
    let fill = |memory| it.call("drafts", "fill", json!({"count": 2, "size": 1 << 20}), &[memory]);
    assert_eq!(fill("--memory=64MiB").json()["kind"], "output");
    assert_eq!(fill("--memory=128MiB").code, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_changed_plugin_says_where_it_first_departs() {
    let it = Recorded::start().await;
    it.walk(&["count a", "first panic", "other print mended"], &[]);
    let mended = it.replay_other();
    assert_eq!((mended.code, mended.json()), (0, json!([1, null, null])));
    for words in ["the same calls to the host", "another result. The recorded call failed", "mended"] {
        assert_has(&mended.stderr, words);
    }

    let (page, peer) =
        (format!("first get {}", it.site.url("/page")), format!("other get {}", it.site.url("/peer")));
    it.walk(&["count a", &page, &peer], &[]);
    let departed = it.replay_other();
    assert_eq!((departed.code, it.site.targets()), (1, vec!["/page".to_owned()]));
    let sentence = departed
        .stderr
        .lines()
        .find(|line| line.contains("first departs from the recording at call"))
        .unwrap();
    let (asked, recorded) = sentence.split_once("where the recording has").unwrap();
    assert!(asked.contains("/peer") && recorded.contains("/page"), "{sentence}");

    // Other uses of the clocks and of random numbers are told, and do not stop the plugin.
    it.walk(&["first time", "count a", "other time", "other random 2", "count a"], &[]);
    let went_on = it.replay_other();
    assert_eq!((went_on.code, &went_on.json()[4]), (0, &json!(4)), "{went_on:?}");
    assert_has(&went_on.stderr, "where the recording has wasi:clocks/");

    it.walk(&["first count a"], &[]);
    assert_has(&it.replay_other().stderr, "it ended, where the recording has wasi:keyvalue/store#open");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_recording_is_refused() {
    let it = Recorded::start().await;
    it.walk(&["time", "count a"], &[]);
    let whole = fs::read(&it.file).unwrap();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&it.file).unwrap()) & 0o077, 0);
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..24 {
        let (mut damaged, at) =
            (whole.clone(), random.usize(..if round % 3 == 0 { whole.len() } else { 1500 }));
        if round % 2 == 0 {
            damaged[at] ^= 1 << random.u8(..8)
        } else {
            damaged.truncate(at)
        }
        fs::write(&it.file, damaged).unwrap();
        let refused = it.replay(&[]);
        assert_eq!((refused.code, &*refused.stdout), (1, ""));
        assert_has(&refused.stderr, "damaged");
    }
    fs::write(&it.file, "toolcell-recording 2 abc\n").unwrap();
    assert_has(&it.replay(&[]).stderr, "a later release");
}

#[tokio::test(flavor = "multi_thread")]
async fn typed_functions_and_documents_are_recorded_too() {
    let it = Recorded::start().await;
    let document = json!({
        "openapi": "3.0.3", "info": {"title": "t", "version": "1"}, "servers": [{"url": it.site.url("")}],
        "paths": {"/peer": {"get": {"operationId": "peer", "responses": {}}}},
    });
    it.folder
        .write("api.openapi.json", document.to_string())
        .write("api.toml", format!("[allow]\nhosts = [{:?}]", it.site.host));
    let called = it.call("api", "peer", json!({}), &[]);
    assert_eq!(called.code, 0, "{called:?}");
    it.assert_repeats(&called);

    it.folder.write("typed.wasm", wasm("typed"));
    let arguments = json!({"key": "motto"});
    it.assert_repeats(&it.call("typed", "setting", arguments, &[]));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_be_recorded_is_refused_before_it_runs() {
    let it = Recorded::start().await;
    let unwritable =
        it.folder.run(&["call", "wanderer", "walk", r#"{"steps": ["count a"]}"#, "--record", "/no/such/a"]);
    assert_has(&unwritable.stderr, "cannot write /no/such/a");
    assert_eq!(it.walk(&["count a"], &[]).json(), json!([1]));

    let script = it.call("toolcell", "run_code", json!({"code": "1"}), &[]);
    assert_has(&script.stdout, "cannot be recorded");

    let dirs = format!("[allow]\ndirs = [{{ host = {:?}, guest = '/data' }}]", it.folder.aside("data"));
    fs::create_dir(it.folder.aside("data")).unwrap();
    it.folder.write("wanderer.toml", &dirs);
    let refused = it.walk(&[], &[]);
    assert_eq!((refused.code, fs::exists(&it.file).unwrap()), (1, false));
    assert_has(&refused.stdout, "a plugin with folders cannot be recorded");

    for (sidecar, words) in [
        (format!("record = 'failures'\n{dirs}"), "a plugin with folders cannot be recorded"),
        ("record = 'failures'\nisolation = 'session'".to_owned(), "cannot be part of a session"),
        ("record = true".to_owned(), "must be \\\"failures\\\""),
        ("[config]\nrecord = 'failures'".to_owned(), "belongs above the first table"),
    ] {
        let checked = it.folder.write("wanderer.toml", sidecar).run(&["check"]);
        assert_eq!(checked.code, 1);
        assert_has(&checked.stdout, words);
    }
}
