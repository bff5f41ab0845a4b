//! Answers the commonest request on standard input without rmcp, whose tasks and channels cost twice what a call does.
//!
//! That request is a tool call without `_meta`, on an otherwise idle connection. If the call does not succeed at its
//! first poll, the request goes to rmcp after all, and its handler takes the started call over.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage, JsonRpcVersion2_0,
    RequestId,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use toolcell::{CancellationToken, Catalog, Error, Output};
use toolcell_catalog::internal::{CatalogExt, OutputExt};

use super::reduce::{MAX_DEPTH, SHORT};
use super::{STDIO_SESSION, results};
use crate::brackets::Brackets;
use crate::caller::CallerScope;
use crate::reply::Reply;

/// Whether a connection's calls may be answered directly. Its transport and its handler share this.
#[derive(Clone, Default)]
pub(super) struct DirectCalls(Arc<AtomicBool>);

/// A call that the transport has started, and that the request's handler must finish.
pub(super) struct StartedCall {
    pub catalog: Catalog,
    running: BoxFuture<'static, Result<Output, Error>>,
    cancellation: CancellationToken,
}

pub(super) enum Attempt {
    Answered(Reply),
    /// The request for rmcp, without its arguments, and the call for its handler.
    Started(Box<ClientJsonRpcMessage>, StartedCall),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request<'a> {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    #[serde(borrow)]
    params: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params<'a> {
    name: &'a str,
    #[serde(borrow)]
    arguments: &'a RawValue,
}

impl DirectCalls {
    /// Sets whether rmcp would pass such a call on, and add nothing to its answer.
    pub fn allow(&self, is_allowed: bool) {
        self.0.store(is_allowed, Relaxed);
    }

    /// Starts the line's call, or returns `None` and does nothing if the line is any other message.
    pub fn attempt(&self, line: &[u8], view: &CallerScope) -> Option<Attempt> {
        if !self.0.load(Relaxed) || line.len() > SHORT {
            return None;
        }
        let (id, Params { name, arguments }) = parse(line)?;
        let catalog = view.catalog_with(|_| true).now_or_never()?;
        // Only rmcp can ask the client for approval.
        catalog.find_named(name).filter(|_| !catalog.may_need_approval(name))?;

        let cancellation = CancellationToken::new();
        let options = view.options().session(STDIO_SESSION).lenient().cancellation(cancellation.clone());
        let (owned, wanted, arguments) = (catalog.clone(), name.to_owned(), arguments.get().to_owned());
        let mut running = async move { owned.call_named(&wanted, arguments, options).await }.boxed();
        // Whoever polls the call next gives it a waker.
        let running = match (&mut running).now_or_never() {
            Some(Ok(output)) if output.attachments().is_empty() && output.upstream_content().is_none() => {
                return Some(Attempt::Answered(results::whole_answer(&id, output)));
            }
            Some(outcome) => ready(outcome).boxed(),
            None => running,
        };
        let request = CallToolRequest::new(CallToolRequestParams::new(name.to_owned()));
        let request = Box::new(ClientJsonRpcMessage::request(request.into(), id));
        Some(Attempt::Started(request, StartedCall { catalog, running, cancellation }))
    }
}

/// Reads a line if it is a well-formed call with nothing but a name and arguments.
fn parse(line: &[u8]) -> Option<(RequestId, Params<'_>)> {
    // Serde would take a list for a struct too.
    let is_object = |text: &[u8]| text.starts_with(b"{");
    let Request { id, params, .. } = serde_json::from_slice(line).ok().filter(|_| is_object(line))?;
    let read: Params =
        serde_json::from_str(params.get()).ok().filter(|_| is_object(params.get().as_bytes()))?;
    let arguments = read.arguments.get();
    // A `RawValue` may be of any depth.
    let is_readable = Brackets::greatest_depth(line) <= MAX_DEPTH;
    (is_object(arguments.as_bytes()) && is_readable).then_some((id, read))
}

impl StartedCall {
    /// Waits for the call's outcome, and cancels the call if its request is cancelled.
    pub async fn finish(mut self, request: &CancellationToken) -> Result<Output, Error> {
        if let Some(outcome) = request.run_until_cancelled(&mut self.running).await {
            return outcome;
        }
        self.cancellation.cancel();
        self.running.await
    }
}
