//! Converts a server's tools to the catalog's, and calls them.

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientRequest, RequestId,
};
use rmcp::service::PeerRequestOptions;
use serde_json::Value;
use tokio::time::Instant;
use toolcell_catalog::internal::text::{clip, size};
use toolcell_catalog::internal::{Definition, Handler, ToolExt, ToolKind, long_numbers, workers};
use toolcell_catalog::{Approve, Call, Error, ErrorKind, Hints, Limits, Output, Result, Tool, ToolId};

use super::connect::ServerError;
use super::connection::{ConnectionState, Link, ServerTools};
use super::http::{TOO_LARGE, too_large};
use super::listing::ToolList;
use super::supervisor::LONGEST_PAUSE;
use super::wire::{NOT_JSON, PendingCall};
use super::{names, result};
use crate::sources::folder::servers::plugin_name;

/// Longer arguments and results take too long to convert on an executor thread.
const MAX_BRIEF_TEXT: usize = 64 << 10;
/// The memory limit for all of a server's compiled schemas. It applies to an estimate that is usually many times too
/// high.
const MAX_FOOTPRINT: usize = 1 << 30;

struct RemoteTool {
    /// The server's status holds its tools, so this reference is weak.
    state: Weak<ConnectionState>,
    name: String,
}

/// A request that has been sent. If this is dropped before the answer has come, the server is told.
struct Unanswered<'a> {
    state: &'a ConnectionState,
    link: &'a Link,
    id: Option<RequestId>,
}

/// Converts a server's list of tools. This compiles their schemas, and so blocks.
pub(super) fn offer(
    state: &Arc<ConnectionState>,
    ToolList { tools, errors, warnings }: ToolList,
) -> ServerTools {
    let mut offer = ServerTools { errors, warnings, ..ServerTools::default() };
    let mut footprint = 0;
    let operations = names::operations(&tools);
    let mut approve = state.server.approve.clone();
    if let Approve::Named(names) = &approve
        && let Some(unknown) =
            names.iter().find(|name| !tools.iter().any(|it| it.name.eq_ignore_ascii_case(name)))
    {
        // The tool that was meant must not run unasked because of a typo.
        offer.warnings.push(format!(
            "it offers no tool '{}' to approve. Until `approve` is mended, all of its tools need approval.",
            clip(unknown, 128)
        ));
        approve = Approve::All;
    }
    for (tool, operation) in tools.into_iter().zip(operations) {
        let shown = clip(&tool.name, 128).into_owned();
        if footprint > MAX_FOOTPRINT {
            let limit = size(MAX_FOOTPRINT as u64);
            offer.errors.push(format!(
                "its tools from '{shown}' on are left out: their schemas could take more than {limit}."
            ));
            break;
        }
        match convert_tool(state, tool, &operation, &approve, &mut footprint) {
            Ok(tool) => offer.tools.push(tool),
            Err(why) => offer.errors.push(format!("its tool '{shown}' is left out: {why}.")),
        }
    }
    offer
}

fn convert_tool(
    state: &Arc<ConnectionState>,
    tool: rmcp::model::Tool,
    operation: &str,
    approve: &Approve,
    footprint: &mut usize,
) -> Result<Tool> {
    let id = ToolId::new(&plugin_name(&state.name), operation)?;
    let annotations = tool.annotations.unwrap_or_default();
    let mut hints = Hints::default();
    let is_vouched = state.server.read_only.iter().any(|name| name.eq_ignore_ascii_case(&tool.name));
    hints.read_only = is_vouched || annotations.read_only_hint.unwrap_or(false);
    hints.destructive = !is_vouched && annotations.destructive_hint.unwrap_or(!hints.read_only);
    hints.idempotent = annotations.idempotent_hint.unwrap_or(false);
    hints.open_world = annotations.open_world_hint.unwrap_or(true);
    let definition = Definition::of_upstream(
        tool.title.or(annotations.title),
        tool.description.unwrap_or_default().into_owned(),
        Arc::unwrap_or_clone(tool.input_schema),
        tool.output_schema.map(|schema| Value::Object(Arc::unwrap_or_clone(schema))),
        hints,
    )?
    .with_approval(approve.covers(&tool.name, hints));
    *footprint += definition.footprint();
    let mut limits = Limits::default();
    limits.memory = 0;
    limits.timeout = state.server.timeout;
    let remote = RemoteTool { state: Arc::downgrade(state), name: tool.name.into_owned() };
    Ok(Tool::from_parts(id, true, definition.into(), limits, Arc::new(remote)))
}

impl RemoteTool {
    /// Sends the call, and returns the JSON text of the server's result.
    async fn request(
        &self,
        state: &ConnectionState,
        link: &Link,
        call: &Call,
    ) -> Result<String, ServiceError> {
        if call.arguments_json().len() > MAX_BRIEF_TEXT {
            workers::leave_executor().await;
        }
        let mut parameters = CallToolRequestParams::new(self.name.clone());
        parameters.arguments =
            long_numbers::marked_value(call.arguments_json()).as_object_mut().map(std::mem::take);
        let pending = Arc::new(PendingCall { call: call.clone(), result: None.into() });
        let mut request = CallToolRequest::new(parameters);
        request.extensions.insert(Arc::downgrade(&pending));
        let request = ClientRequest::CallToolRequest(request);
        let sent = link.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let mut unanswered = Unanswered { state, link, id: Some(sent.id.clone()) };
        let answer = sent.await_response().await;
        unanswered.id.take();
        let result =
            answer.and_then(|_| pending.result.lock().take().ok_or(ServiceError::UnexpectedResponse))?;
        if result.len() > MAX_BRIEF_TEXT {
            workers::leave_executor().await;
        }
        Ok(result)
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        self.state.status.send_modify(|status| status.last_abandoned = Some(Instant::now()));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let peer = self.link.peer.clone();
            let notice = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}

#[async_trait]
impl Handler for RemoteTool {
    async fn run(&self, call: &Call) -> Result<Output> {
        let failed = |kind, why: &str| {
            let plugin = call.tool().id().plugin();
            Error::new(
                kind,
                format!("the MCP server '{}' failed: {why}", plugin.strip_prefix("mcp__").unwrap_or(plugin)),
            )
        };
        let unavailable = |why: &str, wait: Option<Duration>| {
            let wait = wait.unwrap_or(Duration::from_secs(1)).min(LONGEST_PAUSE);
            failed(ErrorKind::Unavailable, why).with_retry_after(wait)
        };
        let state = self.state.upgrade().ok_or_else(|| unavailable("it has been stopped", None))?;
        let state = state.connection_for(call).await?;
        let Some((link, _in_use)) = state.link_for_call().await else {
            // A user's connection is in no catalog, so its failure shows only here.
            let why = state.user.as_ref().and_then(|_| state.status.borrow().offer.errors.first().cloned());
            state.check_now.notify_one();
            return Err(unavailable(why.as_deref().unwrap_or("it is not connected"), None));
        };
        match self.request(&state, &link, call).await {
            Ok(result) => result::output(&result, &link.target),
            Err(ServiceError::ResponseTooLarge { .. }) => Err(failed(ErrorKind::Output, &too_large())),
            Err(ServiceError::McpError(error)) if error.code.0 == TOO_LARGE => {
                Err(failed(ErrorKind::Output, &too_large()))
            }
            Err(ServiceError::McpError(error)) if error.code.0 == NOT_JSON => {
                Err(failed(ErrorKind::Output, &error.message))
            }
            Err(ServiceError::McpError(error)) => {
                let data = error.data.filter(|data| !data.is_null()).map(|data| format!("\n{data}"));
                Err(result::refusal(error.message.into_owned() + &data.unwrap_or_default(), &link.target))
            }
            Err(error) => {
                let ServerError { why, is_temporary, retry_after } =
                    ServerError::of_request(&error, &link.target);
                if !is_temporary {
                    state.check_now.notify_one();
                }
                Err(unavailable(&why, retry_after))
            }
        }
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Upstream
    }
}
