//! One type for all transports, since rmcp's large service loop is compiled again for each type that it is given.

use std::io;

use futures_util::{FutureExt, TryFutureExt};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::{StreamableHttpClientTransport, Transport};

use super::http::Http;
use super::process::Process;
use super::sse::SseTransport;

pub(super) enum AnyTransport {
    Process(Box<Process>),
    Sse(Box<SseTransport>),
    Streamable(Box<StreamableHttpClientTransport<Http>>),
}

impl Transport<RoleClient> for AnyTransport {
    /// An HTTP transport's own error is wrapped in this, where `HttpError::behind` finds it.
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        match self {
            Self::Process(transport) => transport.send(message).boxed(),
            Self::Sse(transport) => transport.send(message).map_err(io::Error::other).boxed(),
            Self::Streamable(transport) => transport.send(message).map_err(io::Error::other).boxed(),
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        match self {
            Self::Process(transport) => transport.receive().await,
            Self::Sse(transport) => transport.receive().await,
            Self::Streamable(transport) => transport.receive().await,
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        match self {
            Self::Process(transport) => transport.close().await,
            Self::Sse(transport) => transport.close().await.map_err(io::Error::other),
            Self::Streamable(transport) => transport.close().await.map_err(io::Error::other),
        }
    }
}
