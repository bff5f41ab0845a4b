//! Starts or connects to one server, performs the handshake, and describes what went wrong.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use rmcp::model::{ClientConfig, ErrorCode, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use tokio::sync::Notify;

use super::http::{Http, HttpError, too_large};
use super::process::Process;
use super::shutdown::ShutdownGuard;
use super::sse::SseTransport;
use super::target::Target;
use super::transport::AnyTransport;
use super::wire::Wire;

pub(super) type Service = RunningService<RoleClient, ClientConfig>;

/// Why a server could not be used.
pub(super) struct ServerError {
    /// A sentence about the server, without its full stop and with nothing private.
    pub why: String,
    /// Whether the server is there, and is only overloaded or has failed this once.
    pub is_temporary: bool,
    pub retry_after: Option<Duration>,
}

impl From<String> for ServerError {
    fn from(why: String) -> Self {
        Self { why, is_temporary: false, retry_after: None }
    }
}

impl ServerError {
    pub fn of_request(error: &ServiceError, target: &Target) -> Self {
        match error {
            ServiceError::TransportSend(error) => match HttpError::behind(error) {
                Some(error) => Self::of_http(error, target),
                None => "the connection is lost".to_owned().into(),
            },
            ServiceError::TransportClosed => "the connection is lost".to_owned().into(),
            ServiceError::ResponseTooLarge { .. } => too_large().into(),
            ServiceError::McpError(error) => Self {
                is_temporary: error.code == ErrorCode::INTERNAL_ERROR,
                ..target.redact(&error.message).into()
            },
            other => target.redact(other).into(),
        }
    }

    fn of_http(error: &HttpError, target: &Target) -> Self {
        Self { why: target.redact(error), is_temporary: error.is_temporary(), retry_after: error.retry_after }
    }

    fn of_handshake(error: &ClientInitializeError, target: &Target) -> Self {
        match (http_error(error), error) {
            (Some(error), _) => Self::of_http(error, target),
            (
                _,
                ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::TransportError { .. },
            ) => {
                let hint =
                    if target.server.url.is_some() { "" } else { "; `toolcell check` shows what it wrote" };
                target.with_hint(format!("it ended before it answered{hint}")).into()
            }
            (_, other) => format!("its handshake failed: {}", target.redact(other)).into(),
        }
    }
}

fn http_error(error: &ClientInitializeError) -> Option<&HttpError> {
    let ClientInitializeError::TransportError { error, .. } = error else { return None };
    HttpError::behind(error)
}

/// Connects to a server. `tools_changed` is notified whenever the server says that its tools have changed.
pub(super) async fn connect(
    target: &Arc<Target>,
    tools_changed: &Arc<Notify>,
    guard: &ShutdownGuard,
) -> Result<Service, ServerError> {
    let wire = || Arc::new(Wire::new(tools_changed.clone()));
    let failed = |error: Box<ClientInitializeError>| ServerError::of_handshake(&error, target);
    if target.server.command.is_some() {
        let spawn = || {
            let (target, wire, guard) = (target.clone(), wire(), guard.clone());
            let spawning = tokio::task::spawn_blocking(move || Process::spawn(&target, wire, &guard));
            async { Ok(AnyTransport::Process(Box::new(spawning.await.map_err(|error| error.to_string())??))) }
        };
        return handshake(spawn).await?.map_err(failed);
    }
    let url = Url::parse(target.server.url.as_deref().unwrap_or_default())
        .map_err(|error| format!("its `url` is not valid: {error}"))?;
    let http = Http::new(target, wire())?;
    let over_sse = async {
        let opened = SseTransport::open(http.clone(), &url).await;
        let transport = opened.map_err(|error| ServerError::of_http(&error, target))?;
        start(AnyTransport::Sse(Box::new(transport)), ClientLifecycleMode::Initialize).await.map_err(failed)
    };
    if target.server.is_sse {
        return over_sse.await;
    }
    let config = || StreamableHttpClientTransportConfig::with_uri(url.as_str());
    let streamable = || Box::new(StreamableHttpClientTransport::with_client(http.clone(), config()));
    match handshake(|| std::future::ready(Ok(AnyTransport::Streamable(streamable())))).await? {
        Ok(service) => Ok(service),
        Err(error) => {
            // Cursor's entries have no `type`. MCP says that these statuses are how an older server shows itself.
            let status = http_error(&error).and_then(|it| it.status).map(|it| it.as_u16());
            let failure = failed(error);
            if matches!(status, Some(400 | 404 | 405)) {
                over_sse.await.map_err(|_| failure)
            } else {
                Err(failure)
            }
        }
    }
}

/// Most servers speak a revision with a handshake. A server that refuses it is tried with the stateless revision.
async fn handshake<F: Future<Output = Result<AnyTransport, String>>>(
    transport: impl Fn() -> F,
) -> Result<Result<Service, Box<ClientInitializeError>>, String> {
    let is_refusal = |error: &ClientInitializeError| {
        !matches!(error, ClientInitializeError::ConnectionClosed(_))
            && !http_error(error).is_some_and(HttpError::is_temporary)
    };
    let first = transport().await?;
    Ok(match start(first, ClientLifecycleMode::Initialize).await {
        Err(refusal) if is_refusal(&refusal) => {
            let stateless =
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            let second = transport().await?;
            start(second, stateless).await.map_err(|_| refusal)
        }
        outcome => outcome,
    })
}

async fn start(
    transport: AnyTransport,
    mode: ClientLifecycleMode,
) -> Result<Service, Box<ClientInitializeError>> {
    let mut client = ClientConfig::default();
    client.client_info = Implementation::new("toolcell", env!("CARGO_PKG_VERSION"));
    client.serve_with_lifecycle(transport, mode).await.map_err(Box::new)
}
