//! A scratch plugin folder, and the ways to use it.

pub mod database;
pub mod gauge;
pub mod guard;
pub mod model;
mod server;
mod site;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use toolcell::{CallOptions, Catalog, Error, ErrorKind, Output, Runtime, RuntimeBuilder, Scope};

pub use self::server::{Reply, Server};
pub use self::site::Site;

pub static PLUGINS: LazyLock<PathBuf> = LazyLock::new(|| xtask::build_plugins().unwrap());
static FIXTURES: LazyLock<PathBuf> = LazyLock::new(|| xtask::build_fixtures().unwrap());
pub static TOOLCELL: LazyLock<PathBuf> = LazyLock::new(|| xtask::build_cli().unwrap());

/// A plugin of `plugins/` or of `tests/guests/`.
pub fn wasm(name: &str) -> Vec<u8> {
    let file = format!("{name}.wasm");
    fs::read(PLUGINS.join(&file)).or_else(|_| fs::read(FIXTURES.join(file))).unwrap()
}

/// The `scripted` plugin. Unless the script says otherwise, its one operation `run` answers `{}`.
pub fn scripted(mut script: Value) -> Vec<u8> {
    const MARK: &[u8] = b"<script goes here>";
    let defaults = [("descriptor", descriptor(&["run"])), ("answer", "{}".to_owned())];
    for (key, default) in defaults {
        script.as_object_mut().unwrap().entry(key).or_insert(default.into());
    }
    let (mut wasm, script) = (wasm("scripted"), script.to_string());
    let start = wasm.windows(MARK.len()).position(|window| window == MARK).unwrap();
    assert!(script.len() <= 1 << 16);
    wasm[start..start + script.len()].copy_from_slice(script.as_bytes());
    wasm
}

/// A `scripted` plugin whose `run` answers this text. All such plugins have the same size.
pub fn answering(text: &str) -> Vec<u8> {
    scripted(json!({"answer": json!(text).to_string()}))
}

/// The component with a custom section at its end.
pub fn with_section(mut wasm: Vec<u8>, name: &str, content: &[u8]) -> Vec<u8> {
    let length = 1 + name.len() + content.len();
    wasm.push(0);
    wasm.extend([0, 7, 14, 21].map(|shift| (length >> shift) as u8 | 0x80));
    [&wasm[..], &[0, name.len() as u8], name.as_bytes(), content].concat()
}

pub fn descriptor(operations: &[&str]) -> String {
    let operations = operations.iter().map(|name| json!({"name": name, "parameters": {"type": "object"}}));
    json!({"operations": operations.collect::<Value>()}).to_string()
}

/// The tests share compiled code with each other, but not with the user.
pub fn builder() -> RuntimeBuilder {
    Runtime::builder().compile_cache(shared_cache())
}

fn shared_cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("toolcell")
}

/// A scratch plugin folder, and a second folder for everything else.
pub struct Folder(TempDir, TempDir);

impl Folder {
    pub fn with(plugins: &[&str]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        plugins.iter().for_each(|name| _ = folder.write(&format!("{name}.wasm"), wasm(name)));
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// A path outside the plugin folder.
    pub fn aside(&self, name: &str) -> PathBuf {
        self.1.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn builder(&self) -> RuntimeBuilder {
        builder().plugins(self.path())
    }

    pub async fn runtime(&self) -> Runtime {
        self.builder().build().await.unwrap()
    }

    /// A scope of a new runtime.
    pub async fn scope(&self) -> Scope {
        self.runtime().await.scope("acme", "prod").unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&*TOOLCELL);
        command
            .args(arguments)
            .env_clear()
            .env("TOOLCELL_PLUGINS", self.path())
            .env("XDG_DATA_HOME", self.aside("home"))
            .env("TOOLCELL_CACHE", shared_cache());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        finish(&mut self.command(arguments), b"")
    }
}

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

pub fn finish(command: &mut Command, input: &[u8]) -> Finished {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|threads| {
        // The command may rightly stop reading.
        threads.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn names(catalog: &Catalog) -> Vec<&str> {
    catalog.tools().iter().map(|tool| tool.name()).collect()
}

/// Adds a note to an `unruly` instance, and returns all the notes that the instance has.
pub async fn note(scope: &Scope, text: &str) -> Value {
    scope.call("unruly", "note", json!({"text": text})).await.unwrap().value()
}

/// Starts `unruly/note`, and returns once the guest is running.
pub async fn start_note(
    scope: &Scope,
    arguments: Value,
    options: CallOptions,
) -> JoinHandle<Result<Output, Error>> {
    let (scope, (started, mut wait)) = (scope.clone(), mpsc::unbounded_channel());
    let options = options.on_progress(move |_| _ = started.send(()));
    let call = tokio::spawn(async move { scope.call_with("unruly", "note", arguments, options).await });
    wait.recv().await.expect("the guest should start");
    call
}

/// Waits until `holds` returns true. The time limit only keeps a failing test from hanging.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(120);
    while !holds().await {
        assert!(Instant::now() < give_up, "it never came true that {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

#[track_caller]
pub fn assert_fails(outcome: Result<Output, Error>, kind: ErrorKind, words: &str) -> Error {
    let error = outcome.expect_err(words);
    assert_eq!(error.kind(), kind, "{error}");
    assert_has(error.message(), words);
    error
}

#[track_caller]
pub fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in {text:?}");
}

/// Asserts that there is exactly one diagnostic, and what it says.
#[track_caller]
pub fn assert_reports(catalog: &Catalog, words: &str) {
    let [diagnostic] = catalog.diagnostics() else {
        panic!("expected {words:?} in {:#?}", catalog.diagnostics())
    };
    assert_has(&diagnostic.to_string(), words);
}
