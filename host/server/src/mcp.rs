//! The MCP server of one scope, on either transport.
#![expect(
    deprecated,
    reason = "clients of the session-based revisions use logging and `resources/subscribe`"
)]

mod approval;
mod changes;
mod direct;
mod envelope;
mod exchange;
mod notices;
mod order;
mod parse;
mod reduce;
mod resources;
mod results;
mod shapes;
mod transport;

use std::io;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::http::request::Parts;
use futures_util::FutureExt;
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, LoggingLevel, PaginatedRequestParams, ProtocolVersion,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities, ServerConfig,
    SetLevelRequestParams, SubscribeRequestParams, SubscriptionFilter, UnsubscribeRequestParams,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::DropGuard;
use toolcell::{Arguments, CallOptions, CancellationToken, Catalog, Error, ErrorKind, Offer, Scope, Tool};
use toolcell_catalog::internal::{CatalogExt, DiagnosticExt, ToolExt};

use self::approval::{AskingCall, Step};
pub(crate) use self::approval::{Questions, asked_during};
use self::changes::Subscriptions;
use self::direct::DirectCalls;
pub(crate) use self::envelope::Envelope;
pub(crate) use self::exchange::{Exchange, answered_id, encode, id_in_use};
use self::order::{CallQueue, Ticket};
pub(crate) use self::reduce::{Reduced, reduce};
use self::transport::LineTransport;
pub(crate) use self::transport::MAX_MESSAGE;
use crate::caller::{CallerScope, SESSION_HEADER, TRACE_HEADER, traced};

pub(crate) const MCP_SESSION_HEADER: &str = "mcp-session-id";
/// The session of the calls on standard input that name none.
const STDIO_SESSION: &str = "stdio";

/// How long a client on standard input waits for its first list. Some clients keep that list, and ignore its changes.
const FIRST_LIST_WAIT: Duration = Duration::from_secs(20);

type Context = RequestContext<RoleServer>;

/// Speaks MCP on standard input and output until the client closes the input.
///
/// The handshake is answered at once. The first listing waits up to 20 seconds for upstream servers that are starting
/// and for large plugins that are compiling.
pub async fn serve_stdio(scope: Scope) -> io::Result<()> {
    serve_stdio_as(scope, None, Offer::TOOLS, true).await
}

/// Like [`serve_stdio`], for a user and with an offer. Unless it `elicits`, the client is not asked for approval.
pub async fn serve_stdio_as(scope: Scope, user: Option<&str>, offer: Offer, elicits: bool) -> io::Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let ended = CancellationToken::new();
    let view = CallerScope {
        scope,
        filter: None,
        offer,
        may_reload: true,
        key_id: None,
        user: user.map(Arc::from),
        budgets: Arc::default(),
    };
    let shutdown = Shutdown { draining: ended.clone(), ..Shutdown::default() };
    let mut server = Server::new(view.clone(), Some(STDIO_SESSION), &shutdown, Questions::new(elicits, None));
    let transport = LineTransport::new(input, output, view, server.direct.clone(), ended);
    server.first_list_deadline = Some(OnceLock::new());
    match server.serve(transport).await {
        Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

/// The stages of a server's shutdown.
#[derive(Clone, Default)]
pub(crate) struct Shutdown {
    /// Cancelled when no new work is wanted, and streams that only listen should end.
    pub draining: CancellationToken,
    /// Cancelled when the grace period has run out, which cancels the calls.
    pub ending: CancellationToken,
}

/// Serves one connection, one session or one stateless request.
pub(crate) struct Server {
    view: CallerScope,
    /// The session of calls that do not name one.
    session: Option<&'static str>,
    /// A catalog to serve in place of the scope's newest one.
    pinned: Option<Catalog>,
    /// Until when a request waits for sources that are starting. The first request sets the time. `None` over HTTP.
    first_list_deadline: Option<OnceLock<Instant>>,
    /// The calls that wait for a compiler or an upstream server.
    late_calls: CallQueue,
    direct: DirectCalls,
    questions: Arc<Questions>,
    log_level: Mutex<Option<LoggingLevel>>,
    subscriptions: Arc<Subscriptions>,
    /// Ends the change notifications, when the client leaves or the host drains.
    listening: CancellationToken,
    ending: CancellationToken,
    _until_dropped: DropGuard,
}

impl Server {
    pub fn new(
        view: CallerScope,
        session: Option<&'static str>,
        shutdown: &Shutdown,
        questions: Arc<Questions>,
    ) -> Self {
        let listening = shutdown.draining.child_token();
        Self {
            subscriptions: Arc::new(Subscriptions::new(&view)),
            view,
            session,
            pinned: None,
            first_list_deadline: None,
            late_calls: CallQueue::default(),
            direct: DirectCalls::default(),
            questions,
            log_level: Mutex::default(),
            ending: shutdown.ending.clone(),
            _until_dropped: listening.clone().drop_guard(),
            listening,
        }
    }

    /// Pins the catalog for one stateless call. rmcp checks the `Mcp-Param-*` headers against the tool's schema, and
    /// cannot wait for a catalog. The call then runs on that same catalog, whatever is reloaded in between.
    pub fn pinned_to(self, catalog: Option<Catalog>) -> Self {
        Self { pinned: catalog, ..self }
    }

    async fn catalog(
        &self,
        context: &Context,
        suffices: impl Fn(&Catalog) -> bool,
    ) -> Result<Catalog, ErrorData> {
        if let Some(catalog) = &self.pinned {
            return Ok(catalog.clone());
        }
        let catalog = context.ct.run_until_cancelled(self.view.catalog_with(suffices)).await;
        catalog.ok_or_else(|| {
            protocol_error(Error::new(
                ErrorKind::Cancelled,
                "the request was cancelled while the tools were loading",
            ))
        })
    }

    /// The catalog once it `suffices` or no source is starting, or as it is at the deadline for the first list.
    async fn catalog_after_start(
        &self,
        context: &Context,
        suffices: impl Fn(&Catalog) -> bool,
    ) -> Result<Catalog, ErrorData> {
        let deadline =
            self.first_list_deadline.as_ref().map(|it| *it.get_or_init(|| Instant::now() + FIRST_LIST_WAIT));
        let mut catalog = self.catalog(context, |_| true).await?;
        while let Some(deadline) = deadline.filter(|_| is_starting(&catalog) && !suffices(&catalog)) {
            let next = timeout_at(deadline, Box::pin(self.view.scope.catalog_after(&catalog)));
            let Some(Ok(next)) = context.ct.run_until_cancelled(next).await else { break };
            catalog = self.view.narrow(next);
        }
        Ok(catalog)
    }

    /// The catalog for a call, and the call's ticket in its queue. A call that waits for a compiler holds up no other.
    async fn catalog_for(
        &self,
        name: &str,
        context: &Context,
    ) -> Result<(Catalog, Option<Ticket>), ErrorData> {
        let catalog = self.catalog(context, |_| true).await?;
        let ticket = context.extensions.get::<Ticket>();
        // A search or a script may want any tool, so it is not in the callable catalog, and waits for all of them.
        let has_tool = |catalog: &Catalog| catalog.callable().find_named(name).is_some();
        if !is_starting(&catalog) || has_tool(&catalog) {
            return Ok((catalog, ticket.cloned()));
        }
        let mut late = match ticket {
            Some(ticket) => Some(ticket.move_to(&self.late_calls).await),
            None => None,
        };
        self.catalog_after_start(context, has_tool).await?;
        let catalog = self.catalog(context, has_tool).await?;
        // Only a session's calls need the order, but simply dropping a ticket would let later calls pass earlier ones.
        if let Some(needless) = late.take_if(|_| !catalog.find_named(name).is_some_and(Tool::keeps_sessions))
        {
            tokio::spawn(async move { needless.in_order(false, async {}).await });
        }
        Ok((catalog, late))
    }

    /// Renders the list that `items` makes of the catalog, to replace the result's empty `member`.
    async fn list<T: Serialize + 'static>(
        &self,
        member: &'static str,
        items: fn(&Catalog) -> Vec<T>,
        page: Option<PaginatedRequestParams>,
        context: &Context,
    ) -> Result<(), ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params("the list has one page; leave the cursor out", None));
        }
        // The client is told of what joins the list later.
        let catalog = self.until_ending(context, self.catalog_after_start(context, |_| false)).await?;
        let list = self.view.render(move || items(&catalog)).await.map_err(protocol_error)?;
        Exchange::from_extensions(&context.extensions)?.fill(member, list);
        Ok(())
    }

    /// Runs `work`, and cancels the request when the server's grace period runs out. Unlike a request that the client
    /// cancelled, it is still answered.
    async fn until_ending<T>(&self, context: &Context, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        tokio::select! {
            biased;
            done = &mut work => return done,
            () = self.ending.cancelled() => context.ct.cancel(),
        }
        work.await
    }

    async fn call(
        &self,
        request: CallToolRequestParams,
        context: &Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let exchange = Exchange::from_extensions(&context.extensions)?;
        let name = request.name.clone();
        let (catalog, outcome) = match exchange.take_started() {
            Some(started) => {
                let (catalog, finishing) = (started.catalog.clone(), started.finish(&context.ct));
                match context.extensions.get::<Ticket>() {
                    Some(ticket) => (catalog, Step::Done(ticket.in_order(false, finishing).await)),
                    None => (catalog, Step::Done(finishing.await)),
                }
            }
            None => self.start_and_run(request, exchange, context).await?,
        };
        match outcome {
            Step::Asked(question) => Ok(question.into()),
            Step::Done(Ok(output)) => {
                let success = results::success(output, catalog.find_named(&name), context, &self.view);
                let (result, content) = success.await.map_err(protocol_error)?;
                exchange.fill("content", content);
                Ok(result.into())
            }
            // A wrong name inside `call_tool` is the model's to mend, so it is a result.
            Step::Done(Err(error))
                if error.kind() == ErrorKind::UnknownTool && catalog.find_named(&name).is_none() =>
            {
                Err(protocol_error(error))
            }
            Step::Done(Err(error)) => Ok(results::failure(&error).into()),
        }
    }

    /// Returns a call's outcome, with the catalog that it ran on.
    async fn start_and_run(
        &self,
        mut request: CallToolRequestParams,
        exchange: &Exchange,
        context: &Context,
    ) -> Result<(Catalog, Step), ErrorData> {
        let (mut catalog, ticket) = self.catalog_for(&request.name, context).await?;
        let joins_session = catalog.find_named(&request.name).is_some_and(Tool::keeps_sessions);
        let arguments: Arguments = match (exchange.take_arguments(), request.arguments.take()) {
            (Some(text), _) => text.into(),
            (None, parsed) => Value::Object(parsed.unwrap_or_default()).into(),
        };
        self.decide_on_direct_calls(context);
        let log_level = context.meta.log_level().or(*self.log_level.lock());
        let resumed = self.questions.resume(&request, &arguments, &self.view);
        if let Some(Ok(resumed)) = &resumed {
            catalog = resumed.catalog.clone();
        }
        let call = notices::relay(context, log_level, self.options(context).lenient(), async |options| {
            // Large futures are boxed here, since rmcp moves them all several times for any request.
            let call = match resumed {
                Some(Ok(resumed)) => self.questions.drive(resumed, &request, context).boxed(),
                Some(Err(error)) => std::future::ready(Step::Done(Err(error))).boxed(),
                None if self.questions.may_ask(&catalog, &request.name, context) => {
                    let asking = AskingCall::new(&catalog, &request.name, arguments, options, &self.view);
                    self.questions.drive(asking, &request, context).boxed()
                }
                None => catalog.call_named(&request.name, arguments, options).map(Step::Done).boxed(),
            };
            match ticket {
                Some(ticket) => ticket.in_order(joins_session, call).await,
                None => call.await,
            }
        });
        let outcome = call.await;
        Ok((catalog, outcome))
    }

    /// A call without `_meta` has reached this handler, so rmcp would accept later ones too.
    fn decide_on_direct_calls(&self, context: &Context) {
        if context.meta.is_empty() {
            let has_session = context.protocol_version().is_some_and(|it| it < ProtocolVersion::V_2026_07_28);
            // The lock keeps a new level from being set in between.
            let log_level = self.log_level.lock();
            self.direct.allow(has_session && log_level.is_none());
        }
    }

    fn options(&self, context: &Context) -> CallOptions {
        let header = |name| context.extensions.get::<Parts>()?.headers.get(name)?.to_str().ok();
        let named = [context.meta.get("toolcell/session").and_then(Value::as_str), header(SESSION_HEADER)];
        let session = named
            .into_iter()
            .chain([header(MCP_SESSION_HEADER), self.session])
            .flatten()
            .find(|id| !id.is_empty());
        let mut options = self.view.options();
        if let Some(id) = session {
            options = options.session(id);
        }
        let trace = context.meta.get(TRACE_HEADER).and_then(Value::as_str).or_else(|| header(TRACE_HEADER));
        traced(options, trace).cancellation(context.ct.clone())
    }
}

/// The JSON-RPC error for a request that has no result in which to report a failure.
fn protocol_error(error: Error) -> ErrorData {
    let constructor = match error.kind() {
        ErrorKind::UnknownTool | ErrorKind::InvalidArguments | ErrorKind::Tool => ErrorData::invalid_params,
        _ => ErrorData::internal_error,
    };
    constructor(error.to_string(), Some(error.to_json()))
}

fn is_starting(catalog: &Catalog) -> bool {
    catalog.whole().is_partial() || catalog.whole().diagnostics().iter().any(|it| it.is_starting())
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities =
            ServerCapabilities::builder().enable_logging().enable_tools().enable_tool_list_changed();
        let capabilities =
            capabilities.enable_resources().enable_resources_list_changed().enable_resources_subscribe();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("toolcell", env!("CARGO_PKG_VERSION")))
    }

    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        self.pinned.as_ref()?.find_named(name).map(shapes::parameters_only)
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        Box::pin(self.list("tools", shapes::tools, page, &context)).await?;
        Ok(ListToolsResult::with_all_items(Vec::new()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        self.until_ending(&context, Box::pin(self.call(request, &context))).await
    }

    async fn list_resources(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        Box::pin(self.list("resources", resources::fixed, page, &context)).await?;
        Ok(ListResourcesResult::with_all_items(Vec::new()))
    }

    async fn list_resource_templates(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Box::pin(self.list("resourceTemplates", resources::templates, page, &context)).await?;
        Ok(ListResourceTemplatesResult::with_all_items(Vec::new()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let reading = Box::pin(async {
            let catalog = self.catalog(&context, |_| false).await?;
            resources::read(&catalog, &request.uri, self.options(&context), &self.view).await
        });
        let contents = self.until_ending(&context, reading).await?;
        Exchange::from_extensions(&context.extensions)?.fill("contents", contents);
        Ok(ReadResourceResult::new(Vec::new()).into())
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        *self.log_level.lock() = Some(request.level);
        self.direct.allow(false);
        Ok(())
    }

    async fn subscribe(&self, request: SubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        self.subscriptions.add(request.uri)
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        self.subscriptions.remove(&request.uri);
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.subscriptions.begin() {
            let notifying =
                changes::notify_session(self.view.clone(), self.subscriptions.clone(), context.peer);
            tokio::spawn(self.listening.clone().run_until_cancelled_owned(notifying));
        }
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let notifying =
            self.listening.run_until_cancelled(Box::pin(changes::notify_listener(&self.view, &context)));
        context.request_context().ct.run_until_cancelled(notifying).await.flatten().unwrap_or(Ok(()))
    }
}
