//! The HTTP server: its settings, its routes, and its life from binding to draining.

mod access;
mod admin;
mod approvals;
mod audit;
mod body;
mod chat;
mod connections;
mod consent;
mod console;
mod delivery;
mod mcp;
mod operations;
mod playground;
mod plugins;
mod query;
mod secrets;
mod shapes;
mod sign_in;
mod slots;
mod stored;
mod tenants;
mod tls;
mod unread;
mod usage;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::proxy::model::Model;
use axum::http::{StatusCode, Uri};
use axum::{Router, middleware};
use tokio::net::{TcpListener, lookup_host};
use toolcell::internal::RuntimeExt;
use toolcell::{CancellationToken, ErrorKind, Offer, QuotaTable, Runtime};
use toolcell_catalog::internal::{Budget, PluginStore, TenantSemaphores};
use toolcell_delivery::Delivery;
use toolcell_delivery::internal::SecretsExt;
use toolcell_store::internal::{DamageExt, KeysExt, TenantWatcher};
use toolcell_store::{AuditLog, Store};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::tls::{Tls, TlsFiles};
use crate::Metrics;
use crate::auth::{Auth, Tokens};
use crate::budgets::Budgets;
use crate::failure::Failure;
use crate::mcp::{Questions, Shutdown};
use crate::proxy::Proxy;

/// The default of [`HttpServer::request_timeout`].
pub const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The default of [`HttpServer::shutdown_grace`].
pub const DEFAULT_SHUTDOWN_GRACE: Duration = Duration::from_secs(30);
/// The default of [`HttpServer::connections`].
pub const DEFAULT_CONNECTIONS: usize = 10_000;

/// A server that is not listening yet.
#[must_use]
pub struct HttpServer {
    runtime: Runtime,
    store: Store,
    metrics: Metrics,
    audit: Option<AuditLog>,
    delivery: Option<Delivery>,
    request_timeout: Duration,
    shutdown_grace: Duration,
    connections: usize,
    origins: Vec<String>,
    quotas: QuotaTable,
    auth: Auth,
    tls: Option<TlsFiles>,
    elicits: bool,
    offer: Offer,
    models: (Model, Vec<(String, Model)>),
}

/// A server that has its socket.
#[must_use]
pub struct Listening {
    listener: TcpListener,
    address: SocketAddr,
    node: Arc<ServerState>,
}

/// The state that all routes of one server share.
struct ServerState {
    server: HttpServer,
    /// The address at which clients reach the server, without a final slash.
    url: String,
    /// `None` if no issuer is set.
    tokens: Option<Tokens>,
    tls: Option<Arc<Tls>>,
    questions: Arc<Questions>,
    upload_turns: TenantSemaphores,
    description: String,
    queries: query::KnownQueries,
    budgets: Arc<Budgets>,
    uploads: Arc<Budget>,
    /// Lets only one of a tenant's requests at a time read a piece of a large body.
    body_read_turns: TenantSemaphores,
    /// Counts each tenant's requests until their answers are written.
    open_requests: Arc<Budget>,
    mcp_endpoints: mcp::McpEndpoints,
    proxy: Proxy,
    shutdown: Shutdown,
    /// Cancelled once the last answers have been written, which ends the MCP sessions.
    stopped: CancellationToken,
}

#[derive(OpenApi)]
#[openapi(
    info(title = "Toolcell", description = "An AI agent's tools, run as sandboxed WebAssembly components."),
    security(("key" = []), ()),
)]
struct Description;

impl HttpServer {
    /// Serves a runtime to callers with a key from the store. Until a key exists, anyone on this machine is admin.
    pub fn new(runtime: Runtime, store: Store) -> Self {
        Self {
            runtime,
            store,
            metrics: Metrics::default(),
            audit: None,
            delivery: None,
            request_timeout: DEFAULT_REQUEST_TIMEOUT,
            shutdown_grace: DEFAULT_SHUTDOWN_GRACE,
            connections: DEFAULT_CONNECTIONS,
            origins: Vec::new(),
            quotas: QuotaTable::default(),
            auth: Auth::default(),
            tls: None,
            elicits: true,
            offer: Offer::TOOLS,
            models: Default::default(),
        }
    }

    /// Sets the counters that `/metrics` serves.
    pub fn metrics(self, metrics: Metrics) -> Self {
        Self { metrics, ..self }
    }

    /// Sets the runtime's audit log, so that the audit route is up to date and `/metrics` counts dropped records.
    pub fn audit(self, audit: AuditLog) -> Self {
        Self { audit: Some(audit), ..self }
    }

    /// Enables the routes of configured tools and stored secrets. `delivery` must be one of the runtime's sources.
    pub fn delivery(self, delivery: Delivery) -> Self {
        Self { delivery: Some(delivery), ..self }
    }

    /// How long a client may take to send a request's head, to send its body, or to resume reading. Default: 10
    /// seconds.
    pub fn request_timeout(self, request_timeout: Duration) -> Self {
        Self { request_timeout, ..self }
    }

    /// How long calls in flight may go on after a shutdown has begun. Default: 30 seconds.
    pub fn shutdown_grace(self, shutdown_grace: Duration) -> Self {
        Self { shutdown_grace, ..self }
    }

    /// How many connections may be open at once, up to half of the limit on open files. One tenant's requests may hold
    /// a quarter of them. Default: 10,000.
    pub fn connections(self, connections: usize) -> Self {
        Self { connections, ..self }
    }

    /// Sets how tools are offered to callers whose key does not say. Default: each tool by itself.
    pub fn offer(self, offer: Offer) -> Self {
        Self { offer, ..self }
    }

    /// The `Origin`s that are allowed in addition to the server's own and loopback ones.
    pub fn origins(self, origins: Vec<String>) -> Self {
        Self { origins, ..self }
    }

    /// Sets the table that the runtime's quotas come from, so that the quotas which admins store take effect.
    pub fn quotas(self, quotas: QuotaTable) -> Self {
        Self { quotas, ..self }
    }

    /// Serves HTTPS with a certificate chain and its private key, both PEM files. They are read again when they change.
    pub fn tls(self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { tls: Some(TlsFiles { certificate: certificate.into(), key: key.into() }), ..self }
    }

    /// Sets the chat proxy's settings for models in general, and for the named ones.
    #[doc(hidden)]
    pub fn models(self, any: Model, named: Vec<(String, Model)>) -> Self {
        Self { models: (any, named), ..self }
    }

    /// Opens the store and the socket. Without a key or an issuer, only a loopback address is accepted.
    pub async fn bind(mut self, address: &str) -> io::Result<Listening> {
        // The other half of the descriptors is for guests and for the host itself.
        let affordable = toolcell_sandbox::open_file_limit() / 2;
        if self.connections > affordable {
            tracing::warn!("at most {affordable} connections are open at once, which is half of `ulimit -n`");
            self.connections = affordable;
        }
        self.store.open_checked().await.map_err(io::Error::other)?;
        // This starts the polling by which the store knows when its database is down.
        self.store.versions();
        let unusable =
            |error: io::Error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"));
        let mut addresses: Vec<_> = lookup_host(address).await.map_err(unusable)?.collect();
        addresses.sort_by_key(SocketAddr::is_ipv6);
        let has_keys = self.store.has_keys().await.map_err(io::Error::other)?;
        let (tokens, tls) = (Tokens::new(&self.auth)?, self.tls.clone().map(Tls::start).transpose()?);
        if !has_keys && tokens.is_none() && addresses.iter().any(|address| !address.ip().is_loopback()) {
            return Err(io::Error::other(format!(
                "there is no key yet, so anyone who reached {address} would be admin. Listen on a loopback \
                 address such as 127.0.0.1, or first run `toolcell keys create --admin` with this \
                 server's --data or --database."
            )));
        }
        let listener = connections::listen(&addresses).map_err(unusable)?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = self.auth.url.clone().unwrap_or(format!("{scheme}://{}", listener.local_addr()?));
        // A proxy in front of the server may change the Host, and the console's Origin would then seem foreign.
        self.origins.extend(url::Url::parse(&url).map(|url| url.origin().ascii_serialization()));
        if let Some(delivery) =
            self.delivery.as_ref().filter(|_| self.auth.url.is_some() || !addresses[0].ip().is_unspecified())
        {
            delivery.set_public_url(&url);
        }
        let mut tenants = TenantWatcher::new(self.store.clone(), self.quotas.clone());
        tenants.catch_up().await.map_err(io::Error::other)?;
        let mut description = serde_json::to_value(routes().into_openapi())?;
        delivery::routes().describe_in(&mut description);
        shapes::add_schemas(&mut description);
        let node = ServerState {
            open_requests: Budget::new(usize::MAX, self.connections.div_ceil(4)),
            proxy: Proxy::new(self.models.0.clone(), &self.models.1),
            questions: Questions::new(self.elicits, Some(self.store.clone())),
            server: self,
            url,
            tokens,
            tls,
            upload_turns: TenantSemaphores::default(),
            queries: query::KnownQueries::of(&description),
            description: description.to_string(),
            budgets: Arc::default(),
            uploads: body::upload_budget(),
            body_read_turns: TenantSemaphores::default(),
            mcp_endpoints: mcp::McpEndpoints::default(),
            shutdown: Shutdown::default(),
            stopped: CancellationToken::new(),
        };
        let node = Arc::new(node);
        tokio::spawn(
            node.stopped.clone().run_until_cancelled_owned(follow_tenants(tenants, Arc::downgrade(&node))),
        );
        Ok(Listening { address: listener.local_addr()?, listener, node })
    }
}

/// Methods of [`HttpServer`] for the command.
#[easy_ext::ext(HttpServerExt)]
pub impl HttpServer {
    /// Sets the server's public address, and the providers whose tokens it accepts.
    fn auth(self, auth: Auth) -> HttpServer {
        Self { auth, ..self }
    }

    /// Sets whether an MCP client that can elicit is asked for approval. Otherwise only a `manage` key decides.
    fn elicits(self, elicits: bool) -> HttpServer {
        Self { elicits, ..self }
    }
}

/// Applies suspensions, stored quotas and erasures, for as long as the server lives.
async fn follow_tenants(mut tenants: TenantWatcher, node: Weak<ServerState>) -> Option<()> {
    loop {
        for erasure in tenants.next().await {
            let node = node.upgrade()?;
            node.server.runtime.erase(erasure).await;
            node.mcp_endpoints.erase(erasure);
            node.questions.erase(erasure);
        }
    }
}

impl Drop for ServerState {
    fn drop(&mut self) {
        self.stopped.cancel();
    }
}

impl ServerState {
    /// Writes queued audit records before a route reads the trail. A failure is ignored, so a full disk does not stop
    /// reads.
    async fn flush_audit(&self) {
        if let Some(log) = &self.server.audit {
            let _ = log.flush().await;
        }
    }
}

impl Listening {
    /// The address that the server listens on, with the port that the system chose for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `shutdown` completes, and then until the requests in flight end or their grace period runs out.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let router = Router::from(routes())
            .merge(delivery::routes().router)
            .merge(sign_in::routes())
            .merge(consent::routes())
            .fallback(async |uri: Uri| {
                let message = "there is no such route; /openapi.json lists them";
                chat::refuse(uri.path(), Failure::new(ErrorKind::UnknownTool, message))
            })
            .method_not_allowed_fallback(async |uri: Uri| {
                let message = "this route takes another method; see the Allow header";
                let failure = Failure::new(ErrorKind::InvalidArguments, message);
                chat::refuse(uri.path(), failure.with_status(StatusCode::METHOD_NOT_ALLOWED))
            })
            .layer(middleware::from_fn_with_state(self.node.clone(), access::guard))
            .with_state(self.node.clone());
        connections::serve(self.listener, router, &self.node, shutdown).await;
    }
}

/// All routes but those of configured tools. Each is declared together with its description, so neither can be missing.
fn routes() -> OpenApiRouter<Arc<ServerState>> {
    let mut description = Description::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("key", bearer);
    OpenApiRouter::with_openapi(description)
        .routes(routes!(tenants::list_tools))
        .routes(routes!(tenants::call_tool))
        .routes(routes!(tenants::read_context))
        .routes(routes!(tenants::read_provider))
        .routes(routes!(audit::read_audit))
        .routes(routes!(audit::read_recording))
        .routes(routes!(audit::read_admin_audit))
        .routes(routes!(plugins::list_plugins))
        .routes(routes!(usage::read_usage))
        .routes(routes!(playground::describe_guard, playground::try_guard))
        .routes(routes!(mcp::exchange))
        .routes(routes!(chat::complete))
        .routes(routes!(chat::create_message))
        .routes(routes!(chat::count_tokens))
        .routes(routes!(chat::create_response))
        .routes(routes!(chat::models))
        .routes(routes!(stored::list_stored))
        .routes(routes!(stored::store_plugin, stored::read_stored, stored::delete_stored))
        .routes(routes!(stored::roll_back))
        .routes(routes!(stored::store_settings, stored::read_settings, stored::delete_settings))
        .routes(routes!(
            stored::uploads::upload_plugin,
            stored::uploads::read_upload,
            stored::uploads::delete_upload
        ))
        .routes(routes!(stored::uploads::configure_upload))
        .routes(routes!(approvals::list_approvals))
        .routes(routes!(approvals::read_approval, approvals::decide))
        .routes(routes!(secrets::list_secrets))
        .routes(routes!(secrets::put_secret, secrets::delete_secret))
        .routes(routes!(admin::keys::create_key, admin::keys::list_keys))
        .routes(routes!(admin::keys::revoke_key))
        .routes(routes!(admin::tenants::list_tenants))
        .routes(routes!(
            admin::tenants::read_tenant,
            admin::tenants::change_tenant,
            admin::tenants::erase_tenant
        ))
        .routes(routes!(admin::tenants::export))
        .routes(routes!(admin::tenants::erase_user))
        .routes(routes!(usage::busiest_scopes))
        .routes(routes!(operations::own_key))
        .routes(routes!(operations::reload))
        .routes(routes!(operations::health))
        .routes(routes!(operations::readiness))
        .routes(routes!(operations::metrics))
        .routes(routes!(operations::description))
}
