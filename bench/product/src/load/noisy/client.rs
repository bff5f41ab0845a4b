//! The noisy tenant's client, which makes the same call over REST or either kind of MCP.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use axum::body::Bytes;
use futures_util::future::try_join_all;
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::load::node::Node;

const SESSION_VERSION: &str = "2025-11-25";
const STATELESS_VERSION: &str = "2026-07-28";

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Rest,
    Session,
    Stateless,
}

pub struct Client<'a> {
    pub node: &'a Node,
    pub end: Instant,
    tenant: u64,
    transport: Transport,
    session: String,
    last_id: Cell<u64>,
    outcomes: RefCell<BTreeMap<String, u64>>,
}

impl Transport {
    pub const ALL: &[Self] = &[Self::Rest, Self::Session, Self::Stateless];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rest => "REST",
            Self::Session => "session",
            Self::Stateless => "stateless",
        }
    }
}

pub fn handshake(capabilities: Value) -> Value {
    let client = json!({"name": "noisy", "version": "1"});
    let params =
        json!({"protocolVersion": SESSION_VERSION, "capabilities": capabilities, "clientInfo": client});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
}

impl<'a> Client<'a> {
    pub async fn new(node: &'a Node, tenant: u64, transport: Transport, end: Instant) -> Result<Self> {
        let (session, last_id, outcomes) = Default::default();
        let mut client = Self { node, end, tenant, transport, session, last_id, outcomes };
        if transport == Transport::Session {
            let answer = client.mcp().body(handshake(json!({})).to_string()).send().await?;
            client.session =
                answer.headers().get("mcp-session-id").context("no session")?.to_str()?.to_owned();
            let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
            client.in_session().body(initialized.to_string()).send().await?.error_for_status()?;
        }
        Ok(client)
    }

    pub fn mcp(&self) -> RequestBuilder {
        let request =
            self.node.post(self.tenant, "/mcp", &Value::Null).header("content-type", "application/json");
        request.header("accept", "application/json, text/event-stream")
    }

    fn in_session(&self) -> RequestBuilder {
        self.mcp().header("mcp-session-id", &self.session).header("mcp-protocol-version", SESSION_VERSION)
    }

    /// `tool` is `plugin/operation`. The arguments are not copied, so that this client takes little of the cores.
    pub fn request(&self, tool: &str, arguments: &Bytes) -> RequestBuilder {
        let name = tool.trim_start_matches("toolcell/").replace('/', "__");
        let (request, meta) = match self.transport {
            Transport::Rest => {
                return self.node.call_request(self.tenant, tool, &Value::Null).body(arguments.clone());
            }
            Transport::Session => (self.in_session(), json!({})),
            Transport::Stateless => (
                self.mcp()
                    .header("mcp-protocol-version", STATELESS_VERSION)
                    .header("mcp-method", "tools/call")
                    .header("mcp-name", &name),
                json!({
                    "io.modelcontextprotocol/protocolVersion": STATELESS_VERSION,
                    "io.modelcontextprotocol/clientInfo": {"name": "noisy", "version": "1"},
                    "io.modelcontextprotocol/clientCapabilities": {},
                }),
            ),
        };
        let id = self.last_id.replace(self.last_id.get() + 1) + 1;
        let start = format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"_meta":{meta},"name":"{name}","arguments":"#
        );
        let parts = [start.into(), arguments.clone(), "}}".into()].map(Ok::<Bytes, Infallible>);
        request.body(reqwest::Body::wrap_stream(futures_util::stream::iter(parts)))
    }

    /// Has several callers make one call again and again, until the end.
    pub async fn repeat(&self, callers: usize, tool: &str, arguments: impl ToString) -> Result<()> {
        let arguments = Bytes::from(arguments.to_string());
        self.repeat_with(callers, || {
            Some(self.request(tool, &arguments)).filter(|_| Instant::now() < self.end)
        })
        .await
    }

    pub async fn repeat_with(&self, callers: usize, next: impl Fn() -> Option<RequestBuilder>) -> Result<()> {
        let caller = async || {
            while let Some(request) = next() {
                self.read(request.send().await?).await?;
            }
            anyhow::Ok(())
        };
        try_join_all((0..callers).map(|_| caller())).await.map(drop)
    }

    /// Reads an answer to its end, and counts it as `ok` or by the kind of its error.
    pub async fn read(&self, response: Response) -> Result<()> {
        self.read_outcome(response).await.map(drop)
    }

    /// Like [`read`](Self::read), and returns the outcome with the start of the answer.
    pub async fn read_outcome(&self, mut response: Response) -> Result<(String, String)> {
        let (status, mut start) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await? {
            start.extend(chunk.iter().take(8192_usize.saturating_sub(start.len())));
        }
        let text = String::from_utf8_lossy(&start).replace('\\', "");
        let kind = text.rsplit_once(r#""kind":""#).and_then(|(_, rest)| rest.split('"').next());
        ensure!(
            kind.is_some() || (status.is_success() && !text.contains(r#""error":{"#)),
            "{status}: {text}"
        );
        let outcome = kind.unwrap_or("ok").to_owned();
        self.count(&outcome);
        Ok((outcome, text))
    }

    pub fn count(&self, outcome: &str) {
        *self.outcomes.borrow_mut().entry(outcome.to_owned()).or_default() += 1;
    }

    /// Fails unless the first of `expected` occurred, and no outcome outside them. So a row tests what it says.
    pub fn check_outcomes(&self, row: &str, expected: &[&str]) -> Result<String> {
        let outcomes = self.outcomes.borrow();
        let text =
            Vec::from_iter(outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}"))).join(", ");
        let is_expected =
            outcomes.contains_key(expected[0]) && outcomes.keys().all(|it| expected.contains(&&**it));
        ensure!(is_expected, "'{row}' should give {expected:?}, and gave {text}");
        Ok(text)
    }
}
