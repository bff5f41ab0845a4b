//! The sessions of one key in one scope, in the form that rmcp's HTTP service asks for.
//!
//! rmcp's own manager keeps every answer for a minute as a tree, and looks through all of them for each message.
//! Here rmcp only checks a request and passes it on. The streams that it is given are empty, and the route
//! answers with the session's own.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use axum::http::request::Parts;
use futures_util::Stream;
use futures_util::stream::empty;
use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, GetMeta, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::{ServerSseMessage, SessionId, SessionManager};
use toolcell::TenantId;

use super::events::Reader;
use super::session::{Session, SessionTransport};
use crate::budgets::Budgets;
use crate::mcp::Exchange;

pub(super) struct Sessions {
    open: Mutex<HashMap<SessionId, Arc<Session>>>,
    budgets: Arc<Budgets>,
    tenant: TenantId,
}

/// Travels in a request's extensions. A session that takes the request puts the stream of its answer here.
#[derive(Clone, Default)]
pub(super) struct AnswerSlot(pub Arc<Mutex<Option<Reader>>>);

impl Sessions {
    pub fn new(budgets: Arc<Budgets>, tenant: TenantId) -> Self {
        Self { open: Mutex::default(), budgets, tenant }
    }

    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    pub fn close_all(&self) {
        self.open.lock().drain().for_each(|(_, session)| session.closed.cancel());
    }

    pub fn get(&self, id: &str) -> io::Result<Arc<Session>> {
        self.open.lock().get(id).cloned().ok_or_else(ended)
    }
}

fn ended() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "the session has ended")
}

impl SessionManager for Sessions {
    type Error = io::Error;
    type Transport = SessionTransport;

    async fn create_session(&self) -> io::Result<(SessionId, SessionTransport)> {
        let id = SessionId::from(uuid::Uuid::new_v4().to_string());
        let (session, transport) = Session::new(&self.budgets, &self.tenant);
        self.open.lock().insert(id.clone(), session);
        Ok((id, transport))
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> io::Result<ServerJsonRpcMessage> {
        self.get(id)?.initialize(message).await.ok_or_else(ended)
    }

    async fn has_session(&self, id: &SessionId) -> io::Result<bool> {
        Ok(self.get(id).is_ok())
    }

    fn is_session_gone(&self, error: &io::Error) -> bool {
        error.kind() == ErrorKind::NotFound
    }

    async fn close_session(&self, id: &SessionId) -> io::Result<()> {
        if let Some(session) = self.open.lock().remove(id) {
            session.closed.cancel();
        }
        Ok(())
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let ClientJsonRpcMessage::Request(request) = &message else {
            return Err(ErrorKind::InvalidInput.into());
        };
        let extensions = request.request.extensions();
        let exchange = Exchange::from_extensions(extensions).map_err(io::Error::other)?.clone();
        let answer = extensions.get::<Parts>().and_then(|head| head.extensions.get::<AnswerSlot>().cloned());
        let names = (request.id.clone(), request.request.get_meta().get_progress_token());
        let reader = self.get(id)?.request(message, names, exchange).await.ok_or_else(ended)?;
        *answer.unwrap_or_default().0.lock() = Some(reader);
        Ok(empty())
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> io::Result<()> {
        self.get(id)?.accept(message).await.ok_or_else(ended)
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.get(id).map(|_| empty())
    }

    async fn resume(
        &self,
        id: &SessionId,
        _: String,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.get(id).map(|_| empty())
    }
}
