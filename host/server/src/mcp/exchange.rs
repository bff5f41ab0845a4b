//! Carries the large parts of a request and its answer past rmcp, which would hold them as a tree of JSON.
//!
//! rmcp is shown a call without its arguments, and answers with an empty list where the result belongs. The
//! transport then puts the result's text in that place.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::request::Parts;
use memchr::memmem;
use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::model::{Extensions, RequestId, ServerJsonRpcMessage, ServerResult};
use toolcell_catalog::internal::Share;

use super::direct::StartedCall;
use crate::reply::Reply;

/// One request, as its transport and its handler share it.
pub(crate) struct Exchange {
    /// The arguments as the client wrote them, unless those that rmcp has parsed say the same.
    arguments: Mutex<Option<String>>,
    /// A member of the result, and the text that takes the place of its `[]`.
    filling: Mutex<Option<(&'static str, Reply)>>,
    started: Mutex<Option<StartedCall>>,
    _body: Share,
}

impl Exchange {
    pub fn new(arguments: Option<String>, body: Share) -> Arc<Self> {
        Arc::new(Self {
            arguments: arguments.into(),
            filling: Mutex::default(),
            started: Mutex::default(),
            _body: body,
        })
    }

    /// Finds a request's exchange in its extensions. Over HTTP, the exchange is in those of the HTTP request's head.
    pub fn from_extensions(extensions: &Extensions) -> Result<&Arc<Self>, ErrorData> {
        let found = extensions.get().or_else(|| extensions.get::<Parts>()?.extensions.get());
        found.ok_or_else(|| ErrorData::internal_error("the request has lost its connection", None))
    }

    pub(super) fn take_arguments(&self) -> Option<String> {
        self.arguments.lock().take()
    }

    pub(super) fn hand_over(&self, call: StartedCall) {
        *self.started.lock() = Some(call);
    }

    pub(super) fn take_started(&self) -> Option<StartedCall> {
        self.started.lock().take()
    }

    pub(super) fn fill(&self, member: &'static str, text: Reply) {
        *self.filling.lock() = Some((member, text));
    }

    /// Returns the message that rmcp has written, with the result filled in if the message is the answer.
    pub fn complete(&self, mut written: Bytes) -> Reply {
        let mut filling = self.filling.lock();
        // Inside a string the quotes would be escaped, so no text from a client can be mistaken for the member.
        let offset = filling.as_ref().and_then(|(member, _)| {
            let empty = format!("\"{member}\":[]");
            Some(memmem::find(&written, empty.as_bytes())? + empty.len() - "[]".len())
        });
        match offset.and_then(|offset| Some((offset, filling.take()?))) {
            Some((offset, (_, text))) => {
                Reply::default().text(written.split_to(offset)).then(text).text(written.slice("[]".len()..))
            }
            None => Reply::default().text(written),
        }
    }
}

/// Encodes a message as one line of JSON. `exchange` belongs to the request that the message answers.
pub(crate) fn encode(mut message: ServerJsonRpcMessage, exchange: Option<&Exchange>) -> Reply {
    let exchange = exchange.filter(|it| it.filling.lock().is_some());
    if let (ServerJsonRpcMessage::Response(response), None) = (&message, exchange)
        && is_to_be_filled(&response.result)
    {
        let error = ErrorData::invalid_request("a cancelled request had this id too; use each id once", None);
        message = ServerJsonRpcMessage::error(error, Some(response.id.clone()));
    }
    let written = Bytes::from(serde_json::to_vec(&message).unwrap_or_default());
    match exchange {
        Some(exchange) => exchange.complete(written),
        None => Reply::default().text(written),
    }
}

/// The id of the request that a message answers, if it is an answer.
pub(crate) fn answered_id(message: &ServerJsonRpcMessage) -> Option<&RequestId> {
    match message {
        ServerJsonRpcMessage::Response(response) => Some(&response.id),
        ServerJsonRpcMessage::Error(error) => error.id.as_ref(),
        _ => None,
    }
}

fn is_to_be_filled(result: &ServerResult) -> bool {
    match result {
        ServerResult::CallToolResult(result) => result.content.is_empty(),
        ServerResult::ListToolsResult(_)
        | ServerResult::ListResourcesResult(_)
        | ServerResult::ListResourceTemplatesResult(_)
        | ServerResult::ReadResourceResult(_) => true,
        _ => false,
    }
}

/// The refusal of a request whose id is that of one in progress.
pub(crate) fn id_in_use() -> ErrorData {
    ErrorData::invalid_request("a request with this id is still in progress; use each id once", None)
}
