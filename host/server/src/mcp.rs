//! The MCP server of one scope.

mod envelope;
mod shapes;
mod transport;

use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ProgressToken, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use toolcell::{Arguments, CallOptions, CancellationToken, Catalog, ErrorKind, Progress, Scope};

use self::transport::{ExactArguments, Lines};

/// Reports past this many are dropped while the client is not reading.
const PROGRESS_BACKLOG: usize = 256;
/// The official TypeScript client loses a report that it reads together with the result.
const PROGRESS_LEAD: Duration = Duration::from_millis(5);

/// Speaks MCP on standard input and output until the client closes the input.
///
/// The handshake is answered at once. Listing and calling wait for the scope's catalog.
pub async fn serve_stdio(scope: Scope) -> io::Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    match (Server { scope }).serve(Lines::new(input, output)).await {
        Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

struct Server {
    scope: Scope,
}

impl Server {
    async fn catalog(&self, context: &RequestContext<RoleServer>) -> Result<Catalog, ErrorData> {
        let catalog = context.ct.run_until_cancelled(self.scope.catalog()).await;
        catalog.ok_or_else(|| {
            ErrorData::internal_error("the request was cancelled while the tools were loading", None)
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("toolcell", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params("the list has one page; leave the cursor out", None));
        }
        let catalog = self.catalog(&context).await?;
        Ok(ListToolsResult::with_all_items(catalog.tools().iter().map(shapes::tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let catalog = self.catalog(&context).await?;
        let arguments: Arguments = match (request.arguments, context.extensions.get()) {
            (Some(_), Some(ExactArguments(text))) => text.as_str().into(),
            (parsed, _) => Value::Object(parsed.unwrap_or_default()).into(),
        };
        let session = context.meta.get("toolcell/session").and_then(Value::as_str).unwrap_or("stdio");
        let options = CallOptions::new().session(session).cancellation(context.ct.clone());

        let outcome = match context.meta.get_progress_token() {
            None => catalog.call_named(&request.name, arguments, options).await,
            Some(token) => {
                let (sender, reports) = mpsc::channel(PROGRESS_BACKLOG);
                let options = options.on_progress(move |progress| drop(sender.try_send(progress)));
                let call = catalog.call_named(&request.name, arguments, options);
                with_progress(call, reports, token, &context.peer).await
            }
        };
        match outcome {
            Ok(output) => Ok(shapes::success(&output).into()),
            Err(error) if error.kind() == ErrorKind::UnknownTool => {
                Err(ErrorData::invalid_params(error.to_string(), Some(error.to_json())))
            }
            Err(error) => Ok(shapes::failure(&error).into()),
        }
    }
}

/// Sends every report before the result. The call goes on, and so meets its deadline, while a send waits.
async fn with_progress<T>(
    call: impl Future<Output = T>,
    mut reports: mpsc::Receiver<Progress>,
    token: ProgressToken,
    peer: &Peer<RoleServer>,
) -> T {
    let ended = CancellationToken::new();
    let forward = async {
        let (mut latest, mut quiet_from) = (f64::NEG_INFINITY, Instant::now());
        while let Some(Progress { done, total, message, .. }) = next_report(&mut reports, &ended).await {
            // The protocol demands that progress rises.
            if done > latest {
                latest = done;
                let mut notification = ProgressNotificationParam::new(token.clone(), done);
                (notification.total, notification.message) = (total, message);
                if peer.notify_progress(notification).await.is_err() {
                    return;
                }
                quiet_from = Instant::now() + PROGRESS_LEAD;
            }
        }
        if quiet_from > Instant::now() {
            sleep_until(quiet_from).await;
        }
    };
    tokio::join!(call.inspect(|_| ended.cancel()), forward).0
}

/// The channel may stay open after the call has ended, since a hook can keep the call and its sender.
async fn next_report(reports: &mut mpsc::Receiver<Progress>, ended: &CancellationToken) -> Option<Progress> {
    ended.run_until_cancelled(reports.recv()).await.unwrap_or_else(|| reports.try_recv().ok())
}
