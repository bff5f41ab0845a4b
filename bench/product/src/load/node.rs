//! A running `toolcell serve --listen`, its files and its database.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tempfile::TempDir;

pub struct Rig {
    toolcell: PathBuf,
    fixtures: PathBuf,
    plugins: PathBuf,
    database: String,
    home: TempDir,
    admin: String,
}

/// A child process that is killed on drop.
pub struct Process(pub Child);

pub struct Node {
    process: Process,
    client: reqwest::Client,
    url: String,
    admin: String,
}

/// The resources that a node holds, as the kernel reports them.
#[derive(Clone, Copy)]
pub struct Holdings {
    pub mebibytes: f64,
    pub descriptors: f64,
    pub mappings: f64,
}

impl Rig {
    pub fn new(toolcell: &str, fixtures: &str, plugins: &str, database: &str) -> Result<Self> {
        let (toolcell, home) = (std::path::absolute(toolcell)?, tempfile::tempdir()?);
        let mut rig = Self {
            toolcell,
            fixtures: fixtures.into(),
            plugins: plugins.into(),
            database: database.into(),
            home,
            admin: String::new(),
        };
        ["plugins", "tmp"].iter().try_for_each(|folder| fs::create_dir(rig.path(folder)))?;
        rig.admin = String::from_utf8(rig.command().args(["keys", "create", "--admin"]).output()?.stdout)?
            .trim()
            .into();
        Ok(rig)
    }

    pub fn fixture(&self, name: &str) -> Result<Vec<u8>> {
        Ok(fs::read(self.fixtures.join(format!("{name}.wasm")))?)
    }

    pub fn plugin(&self, name: &str) -> Result<Vec<u8>> {
        Ok(fs::read(self.plugins.join(format!("{name}.wasm")))?)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// A distinct component whose operation `run` answers this number.
    pub fn answering(&self, number: u64) -> Result<Vec<u8>> {
        self.scripted(
            &json!({"operations": [{"name": "run", "parameters": {"type": "object"}}]}),
            &number.to_string(),
        )
    }

    /// A component whose operations all give one answer.
    pub fn scripted(&self, descriptor: &Value, answer: &str) -> Result<Vec<u8>> {
        const MARK: &[u8] = b"<script goes here>";
        let script = json!({"descriptor": descriptor.to_string(), "answer": answer}).to_string();
        let mut wasm = self.fixture("scripted")?;
        let start = wasm.windows(MARK.len()).position(|it| it == MARK).context("the fixture has no mark")?;
        wasm[start..start + script.len()].copy_from_slice(script.as_bytes());
        Ok(wasm)
    }

    /// Writes a plugin file atomically, so that the watcher never sees half of it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let draft = self.home.path().join("draft");
        fs::write(&draft, content)?;
        Ok(fs::rename(draft, self.home.path().join(name))?)
    }

    /// Tenant `tN` gets the key `keyN` for `prod`. `toolcell keys create` would take a day for a million.
    pub async fn add_keys(&self, tenants: Range<u64>) -> Result<()> {
        let terms = r#"'{"name":"","role":"call","scope":["t' || n || '","prod"],"tools":null}'"#;
        self.execute(&format!(
            "INSERT INTO keys (id, hash, created_ms, terms) \
             SELECT n, encode(sha256(CAST('key' || n AS BYTEA)), 'hex'), 0, {terms} FROM generate_series({}, {}) AS n",
            tenants.start,
            tenants.end - 1
        ))
        .await
    }

    pub async fn execute(&self, sql: &str) -> Result<()> {
        Ok(PgConnection::connect(&self.database).await?.execute(AssertSqlSafe(sql)).await.map(drop)?)
    }

    pub async fn number(&self, sql: &str) -> Result<f64> {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT CAST(({sql}) AS FLOAT8)")));
        Ok(query.fetch_one(&mut PgConnection::connect(&self.database).await?).await?)
    }

    /// Returns once the node is ready.
    pub async fn start(&self, settings: &str) -> Result<Node> {
        self.start_under(settings, ":").await
    }

    /// Starts a node from a shell that has run `limits`.
    pub async fn start_under(&self, settings: &str, limits: &str) -> Result<Node> {
        let (address, log) = (self.home.path().join("data/server.url"), self.home.path().join("log"));
        let _ = fs::remove_file(&address);
        self.write("toolcell.toml", settings)?;
        let (toolcell, mut command) = (self.command(), Command::new("sh"));
        command
            .args(["-ec", &format!("{limits}; exec \"$@\""), "sh"])
            .arg(&self.toolcell)
            .args(toolcell.get_args());
        command.current_dir(self.home.path()).env("TMPDIR", self.path("tmp"));
        command.args(["serve", "--listen", "0", "--config", "toolcell.toml", "--log", "error"]);
        let (child, client) = (command.stderr(fs::File::create(&log)?).spawn()?, reqwest::Client::builder());
        // The server closes a connection that has been idle for ten seconds.
        let client = client.no_proxy().pool_idle_timeout(Duration::from_secs(5)).build()?;
        let mut node =
            Node { process: Process(child), client, url: String::new(), admin: self.admin.clone() };
        while node.as_admin(Method::GET, "/readyz", "").await.is_err() {
            ensure!(
                node.process.0.try_wait()?.is_none(),
                "the server has ended: {}",
                fs::read_to_string(&log)?
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
            node.url = fs::read_to_string(&address).unwrap_or_default().trim().to_owned();
        }
        Ok(node)
    }

    pub fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.home.path().join("log"))?)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.toolcell);
        command.args([
            "--plugins",
            "plugins",
            "--data",
            "data",
            "--cache",
            "cache",
            "--database",
            &self.database,
        ]);
        command.current_dir(self.home.path());
        command
    }
}

impl Node {
    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    pub fn peak_mebibytes(&self) -> Result<f64> {
        self.process.peak_mebibytes()
    }

    pub fn post(&self, tenant: u64, path: &str, body: &Value) -> RequestBuilder {
        self.client
            .post(format!("{}{path}", self.url))
            .bearer_auth(format!("key{tenant}"))
            .body(body.to_string())
    }

    pub fn call_request(&self, tenant: u64, tool: &str, arguments: &Value) -> RequestBuilder {
        self.post(tenant, &format!("/v1/tenants/t{tenant}/envs/prod/tools/{tool}"), arguments)
    }

    /// Calls a tool, and returns the result or the error.
    pub async fn call(&self, tenant: u64, tool: &str, arguments: Value) -> Result<Value> {
        self.call_as(tenant, None, tool, arguments).await
    }

    pub async fn call_as(
        &self,
        tenant: u64,
        user: Option<&str>,
        tool: &str,
        arguments: Value,
    ) -> Result<Value> {
        let request = self.call_request(tenant, tool, &arguments);
        let response =
            user.into_iter().fold(request, |it, user| it.header("Toolcell-User", user)).send().await?;
        Ok(serde_json::from_slice(&response.bytes().await?)?)
    }

    pub async fn as_admin(
        &self,
        method: Method,
        path: &str,
        body: impl Into<reqwest::Body>,
    ) -> Result<String> {
        let request = self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.admin);
        let response = request.body(body).send().await?;
        let (status, text) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "{path} answered {status}: {text}");
        Ok(text)
    }

    pub fn holdings(&self) -> Result<Holdings> {
        let at = |name| format!("/proc/{}/{name}", self.process.0.id());
        Ok(Holdings {
            mebibytes: self.process.mebibytes("VmRSS:")?,
            descriptors: fs::read_dir(at("fd"))?.count() as f64,
            mappings: fs::read_to_string(at("maps"))?.lines().count() as f64,
        })
    }
}

impl Process {
    pub fn peak_mebibytes(&self) -> Result<f64> {
        self.mebibytes("VmHWM:")
    }

    fn mebibytes(&self, figure: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let kibibytes = status.split(figure).nth(1).and_then(|rest| rest.split_whitespace().next());
        Ok(kibibytes.context("the server has ended")?.parse::<f64>()? / 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
