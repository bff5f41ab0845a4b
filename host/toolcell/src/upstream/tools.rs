//! A server's tools as the catalog's, and its results as outputs.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ResourceContents};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::{Notify, RwLock};
use tokio::time::Instant;
use toolcell_catalog::text::clip;
use toolcell_catalog::{
    Call, Definition, Error, ErrorKind, Handler, Hints, Limits, Nature, Output, Result, Tool, ToolId,
};

use super::connect::Target;

const MAX_TOOLS: usize = 1000;
const MAX_MESSAGE: usize = 8 << 10;

/// One live connection, as its tools use it.
pub(super) struct Link {
    name: String,
    timeout: Duration,
    peer: Peer<RoleClient>,
    target: Target,
    supervisor: Arc<Notify>,
    /// Each call in flight holds a read guard.
    calls: RwLock<()>,
    /// When a call last went unanswered.
    abandoned: Mutex<Option<Instant>>,
}

struct Remote {
    link: Arc<Link>,
    name: String,
}

/// Holds its link until the answer has come. rmcp tells the server of a call that is dropped before that.
struct Awaited<'a>(Option<&'a Link>);

pub(super) fn plugin_name(server: &str) -> String {
    format!("mcp__{server}")
}

/// The tools that can be offered, and why the others cannot.
pub(super) fn adopt(link: &Arc<Link>, listed: Vec<rmcp::model::Tool>) -> (Vec<Tool>, Vec<String>) {
    let (mut tools, mut faults) = (Vec::new(), Vec::new());
    if listed.len() > MAX_TOOLS {
        return (tools, vec![format!("it has {} tools, and the limit is {MAX_TOOLS}.", listed.len())]);
    }
    for tool in listed {
        match adopt_one(link, &tool) {
            Ok(tool) => tools.push(tool),
            Err(why) => faults.push(format!("its tool '{}' is left out: {why}.", clip(&tool.name, 128))),
        }
    }
    (tools, faults)
}

fn adopt_one(link: &Arc<Link>, tool: &rmcp::model::Tool) -> Result<Tool> {
    let operation = tool.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let mut hints = Hints::default();
    if let Some(said) = &tool.annotations {
        hints.read_only = said.read_only_hint == Some(true);
        hints.destructive = said.destructive_hint == Some(true);
        hints.idempotent = said.idempotent_hint == Some(true);
    }
    let schema = |schema: &Arc<rmcp::model::JsonObject>| Value::Object(Arc::unwrap_or_clone(schema.clone()));
    let description = tool.description.as_deref().unwrap_or_default().to_owned();
    let definition = Definition::new(
        description,
        schema(&tool.input_schema),
        tool.output_schema.as_ref().map(schema),
        hints,
    )?;
    let mut limits = Limits::default();
    (limits.memory, limits.timeout) = (0, link.timeout);
    let remote = Remote { link: link.clone(), name: tool.name.to_string() };
    Ok(Tool::from_parts(
        ToolId::new(&plugin_name(&link.name), &operation)?,
        true,
        definition.into(),
        limits,
        Arc::new(remote),
    ))
}

impl Link {
    pub fn new(
        name: &str,
        timeout: Duration,
        peer: Peer<RoleClient>,
        target: Target,
        supervisor: Arc<Notify>,
    ) -> Self {
        Self {
            name: name.to_owned(),
            timeout,
            peer,
            target,
            supervisor,
            calls: RwLock::new(()),
            abandoned: Mutex::new(None),
        }
    }

    pub async fn drained(&self) {
        drop(self.calls.write().await);
    }

    /// Whether a call is in flight, and none has been given up on since `time`.
    pub fn is_at_work_since(&self, time: Instant) -> bool {
        self.calls.try_write().is_err() && *self.abandoned.lock() < Some(time)
    }

    pub fn explain(&self, error: &ServiceError) -> String {
        match error {
            ServiceError::TransportSend(_) | ServiceError::TransportClosed => {
                "the connection is lost".to_owned()
            }
            other => self.target.redact(other),
        }
    }

    async fn call(&self, parameters: CallToolRequestParams) -> Result<CallToolResponse, ServiceError> {
        let _in_flight = self.calls.read().await;
        let mut awaited = Awaited(Some(self));
        let answer = self.peer.call_tool_once(parameters).await;
        awaited.0.take();
        answer
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        if let Some(link) = self.0 {
            *link.abandoned.lock() = Some(Instant::now());
        }
    }
}

#[async_trait]
impl Handler for Remote {
    async fn run(&self, call: &Call) -> Result<Output> {
        let mut parameters = CallToolRequestParams::new(self.name.clone());
        parameters.arguments = call.arguments().as_object_mut().map(std::mem::take);
        let server = &self.link.name;
        match self.link.call(parameters).await {
            Ok(CallToolResponse::Complete(result)) => output(result),
            Ok(_) => Err(Error::tool(format!(
                "the MCP server '{server}' asked for input, which cannot be given here"
            ))),
            Err(ServiceError::McpError(error)) => Err(Error::tool(self.link.target.redact(error.message))),
            Err(error) => {
                self.link.supervisor.notify_one();
                let message = format!("the MCP server '{server}' failed: {}", self.link.explain(&error));
                Err(Error::new(ErrorKind::Unavailable, message).with_retry_after(Duration::from_secs(1)))
            }
        }
    }

    fn nature(&self) -> Nature {
        Nature::Upstream
    }
}

/// The structured content, or else the text. Images, sounds and other bytes are attached.
fn output(result: CallToolResult) -> Result<Output> {
    let (mut texts, mut attached) = (Vec::new(), Vec::new());
    for block in result.content {
        match block {
            ContentBlock::Text(it) => texts.push(it.text),
            ContentBlock::Image(it) => attached.push((it.mime_type, it.data)),
            ContentBlock::Audio(it) => attached.push((it.mime_type, it.data)),
            ContentBlock::Resource(it) => match it.resource {
                ResourceContents::TextResourceContents { text, .. } => texts.push(text),
                ResourceContents::BlobResourceContents { mime_type, blob, .. } => {
                    attached.push((mime_type.unwrap_or_else(|| "application/octet-stream".to_owned()), blob));
                }
                _ => {}
            },
            other => texts.extend(serde_json::to_string(&other)),
        }
    }
    let text = texts.join("\n");
    if result.is_error == Some(true) {
        return Err(Error::tool(clip(
            if text.is_empty() { "the tool failed and gave no reason" } else { &text },
            MAX_MESSAGE,
        )));
    }
    let output = Output::from(result.structured_content.unwrap_or(text.into()));
    attached.into_iter().try_fold(output, |output, (media_type, data)| match STANDARD.decode(data) {
        Ok(data) => Ok(output.with_attachment(media_type, data)),
        Err(_) => Err(Error::new(ErrorKind::Output, "the MCP server attached data that is not base64")),
    })
}
