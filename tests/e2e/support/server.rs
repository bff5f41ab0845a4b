//! A running `toolcell serve --listen`, and a client for it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{Folder, eventually};

pub struct Server {
    child: Child,
    log: Arc<Mutex<String>>,
    client: reqwest::Client,
    pub address: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Folder {
    pub async fn serve(&self) -> Server {
        self.serve_with("", &[]).await
    }

    /// `settings` is the text of a `toolcell.toml`.
    pub async fn serve_with(&self, settings: &str, arguments: &[&str]) -> Server {
        let server = Server::start(self.serve_command(settings).args(arguments)).await;
        eventually("the server is ready", async || server.get("/readyz", "").await.status == 200).await;
        server
    }

    pub fn serve_command(&self, settings: &str) -> Command {
        fs::write(self.aside("toolcell.toml"), settings).unwrap();
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0", "--config"]);
        command.arg(self.aside("toolcell.toml"));
        command
    }

    /// Makes a key with these flags, which are split at spaces.
    pub fn key(&self, flags: &str) -> String {
        let made = self.run(&format!("keys create {flags}").split_whitespace().collect::<Vec<_>>());
        assert_eq!(made.code, 0, "{made:?}");
        made.stdout.trim().to_owned()
    }
}

impl Server {
    /// Starts the server, and returns once it listens.
    pub async fn start(command: &mut Command) -> Self {
        let (mut child, log) = (command.spawn().unwrap(), Arc::new(Mutex::new(String::new())));
        let (lines, kept) = (BufReader::new(child.stderr.take().unwrap()).lines(), log.clone());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).for_each(|line| kept.lock().unwrap().extend([&line, "\n"]))
        });
        let mut server = Self {
            child,
            log,
            client: toolcell::internal::http_client().build().unwrap(),
            address: String::new(),
        };
        eventually("the server listens", async || {
            assert!(server.child.try_wait().unwrap().is_none(), "{}", server.log());
            server.log().contains("listening on")
        })
        .await;
        let log = server.log();
        let address = log.split("listening on http://").nth(1).unwrap().split(['\n', '"']).next();
        server.address = address.unwrap().to_owned();
        server
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub async fn logs(&self, words: &str) {
        eventually(&format!("the log has {words:?}"), async || self.log().contains(words)).await;
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Builds a request. With an empty `key`, no key is sent.
    pub fn request(&self, method: &str, path: &str, key: &str) -> reqwest::RequestBuilder {
        let request = self.client.request(method.parse().unwrap(), format!("http://{}{path}", self.address));
        if key.is_empty() { request } else { request.bearer_auth(key) }
    }

    pub async fn get(&self, path: &str, key: &str) -> Reply {
        Reply::to(self.request("GET", path, key)).await
    }

    pub async fn post(&self, path: &str, key: &str, body: Value) -> Reply {
        Reply::to(self.request("POST", path, key).body(body.to_string())).await
    }

    /// Calls `plugin/operation` in the tenant's environment `prod`, without a key.
    pub async fn call(&self, tenant: &str, tool: &str, arguments: Value) -> Reply {
        self.post(&format!("/v1/tenants/{tenant}/envs/prod/tools/{tool}"), "", arguments).await
    }

    pub async fn reload(&self) -> Value {
        self.post("/v1/admin/reload", "", Value::Null).await.expect(200)
    }

    pub async fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics", "").await.text;
        text.lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
            .unwrap_or_default()
    }

    pub fn terminate(&self) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -TERM {}", self.id())]).status().unwrap().success()
        );
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub async fn exit_code(&mut self) -> Option<i32> {
        eventually("the server has ended", async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap().code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.log());
        }
    }
}

impl Reply {
    pub async fn to(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, text: response.text().await.unwrap() }
    }

    /// The JSON of a reply that has this status.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, kind: &str, words: &str) {
        let error = self.expect(status);
        assert_eq!(error["kind"], kind, "{error}");
        super::assert_has(error["error"].as_str().unwrap(), words);
    }
}
