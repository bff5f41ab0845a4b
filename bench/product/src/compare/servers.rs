//! A process with a route that echoes, one of GitHub's, and a model's server that streams at a steady rate.

use std::convert::Infallible;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::time::{Instant, sleep_until};

pub const COMMAND: &str = "serve";
const TOKENS: usize = 250;
const TOKEN_TIME: Duration = Duration::from_millis(20);
pub const CALL: [&str; 5] =
    ["<tool_call>", r#"{"name": "tide", "#, r#""arguments": {"port""#, r#": "Hull"}}"#, "</tool_call>"];

pub struct Servers {
    child: Child,
    pub address: String,
}

impl Servers {
    pub fn start() -> Result<Self> {
        let mut child = Command::new(std::env::current_exe()?).arg(COMMAND).stdout(Stdio::piped()).spawn()?;
        let address = BufReader::new(child.stdout.take().context("there is no pipe")?).lines().next();
        Ok(Self { address: address.context("the servers did not start")??, child })
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// What the model says before its call.
pub fn prose() -> impl Iterator<Item = &'static str> + Clone {
    [" The", " tide", " turns", " at", " noon."].into_iter().cycle().take(TOKENS - CALL.len())
}

/// The answer of GitHub's `gitignore/get-template`.
pub fn template() -> Value {
    json!({"name": "Rust", "source": "debug/\ntarget/\n*.pdb\n"})
}

pub async fn serve() -> Result<()> {
    let chunk = |delta: Value, end: Value| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": end}]);
        let chunk = json!({"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "any", "choices": choices});
        Bytes::from(format!("data: {chunk}\n\n"))
    };
    let tokens = prose().chain(CALL).map(|token| chunk(json!({"content": token}), Value::Null));
    let events =
        &*Vec::from_iter(tokens.chain([chunk(json!({}), "stop".into()), "data: [DONE]\n\n".into()])).leak();
    let complete = async move |_: Bytes| {
        let began = Instant::now();
        let events = stream::iter(0..events.len()).then(move |at| async move {
            sleep_until(began + TOKEN_TIME * at.min(TOKENS) as u32).await;
            Ok::<_, Infallible>(events[at].clone())
        });
        ([("content-type", "text/event-stream")], Body::from_stream(events))
    };
    let echo = async |body: Bytes| ([("content-type", "application/json")], body);
    let router = Router::new()
        .route("/gitignore/templates/{name}", get(async || axum::Json(template())))
        .route("/v1/chat/completions", post(complete))
        .route("/v1/tenants/{tenant}/envs/{env}/tools/{plugin}/{operation}", post(echo));

    let socket = TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    let listener = socket.listen(4096)?;
    println!("{}", listener.local_addr()?);
    Ok(axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), router).await?)
}
