//! Guarded streams through the proxy, of which most are abandoned in the middle of a call.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::body::Body;
use axum::routing::post;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Soak, TENANTS};

/// A model's server that calls `echo` with the user's message.
pub struct Model {
    pub url: String,
}

impl Model {
    pub async fn start() -> Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let model = Self { url: format!("http://{}", listener.local_addr()?) };
        let answer = async |request: String| {
            let request: Value = serde_json::from_str(&request).unwrap_or_default();
            let call = json!({"name": "echo", "arguments": {"text": request["messages"][0]["content"]}});
            let text = Vec::from_iter(format!("Calling. <tool_call>{call}</tool_call>").chars());
            let chunks =
                text.chunks(9).map(|it| json!({"index": 0, "delta": {"content": String::from_iter(it)}}));
            let chunks = chunks.chain([json!({"index": 0, "delta": {}, "finish_reason": "stop"})]);
            let events = chunks.map(|it| json!({"choices": [it]}).to_string()).chain(["[DONE]".to_owned()]);
            let events = stream::iter(Vec::from_iter(events)).then(|event| async move {
                sleep(Duration::from_millis(10)).await;
                Ok::<_, Infallible>(format!("data: {event}\n\n"))
            });
            ([("content-type", "text/event-stream")], Body::from_stream(events))
        };
        tokio::spawn(
            axum::serve(listener, axum::Router::new().route("/v1/chat/completions", post(answer)))
                .into_future(),
        );
        Ok(model)
    }
}

pub async fn open(soak: &Soak, seed: u64) -> Result<()> {
    let mut dice = fastrand::Rng::with_seed(seed);
    let tools = json!([{"type": "function", "function": {"name": "echo", "parameters": {"type": "object"}}}]);
    while soak.goes_on() {
        let tenant = dice.u64(..TENANTS);
        let message = format!("t{tenant} {}", dice.u64(..));
        let request = json!({"model": "any", "stream": true, "tools": tools, "messages": [{"role": "user", "content": message}]});
        let mut response = soak.node.post(tenant, "/v1/chat/completions", &request).send().await?;
        ensure!(response.status() == 200, "a stream was refused: {}", response.text().await?);
        if dice.u8(..4) > 0 {
            response.chunk().await?;
            sleep(Duration::from_millis(dice.u64(..60))).await;
            soak.count("streams that were abandoned");
            continue;
        }
        let text = response.text().await?;
        let chunks =
            text.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
        let pointer = "/choices/0/delta/tool_calls/0/function/arguments";
        let arguments: String =
            chunks.filter_map(|it| Some(it.pointer(pointer)?.as_str()?.to_owned())).collect();
        ensure!(
            serde_json::from_str(&arguments).ok() == Some(json!({"text": message})),
            "{message} got {text}"
        );
        soak.count("streams that were read to their end");
    }
    Ok(())
}
