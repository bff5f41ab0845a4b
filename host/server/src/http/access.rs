//! Identifies the caller, and decides which scope they may use. A route can get a scope in no other way.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Version};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use toolcell::{ErrorKind, ScopeId, TenantId, ToolFilter};
use toolcell_store::internal::{Health, HealthExt, KeysExt};
use toolcell_store::{Key, Role};

use super::shapes::{ScopeHeaders, ScopePath};
use super::slots::ConnectionSlot;
use super::unread::Unread;
use super::{ServerState, chat, console};
use crate::caller::{CallerScope, too_many_unread};
use crate::failure::Failure;
use crate::reply::{self, CHUNK, Reply};

const PROBES: [&str; 2] = ["/healthz", "/readyz"];
/// The headers that proxies, tunnels and load balancers add to a request.
const PROXY_HEADERS: [&str; 12] = [
    "forwarded",
    "via",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-forwarded-server",
    "x-real-ip",
    "x-client-ip",
    "x-original-forwarded-for",
    "x-envoy-external-address",
    "cf-connecting-ip",
    "true-client-ip",
];
/// How long a stream may outlive its key.
const KEY_RECHECK: Duration = Duration::from_secs(1);

/// The sender of a request, by their key. A caller without one is on this machine, before the first key was made.
#[derive(Clone)]
pub(super) struct Caller(Option<Arc<Key>>);

/// The scope that the path names, as far as the caller may see it.
pub(super) struct InScope(pub CallerScope);

/// Marks a stream that ends with an error of its own when its key is revoked. Any other stream is just cut off.
#[derive(Clone)]
pub(super) struct WatchesItsKey;

/// The middleware around every request, including those for routes that do not exist.
pub(super) async fn guard(State(node): State<Arc<ServerState>>, request: Request, next: Next) -> Response {
    let began = Instant::now();
    let method = request.method().clone();
    let uri = request.uri().clone();
    let (request, unread) = Unread::watch(request);
    let mut response =
        admit(&node, request, next).await.unwrap_or_else(|failure| chat::refuse(uri.path(), failure));
    unread.announce(&mut response);
    if node.server.store.health() != Health::Up {
        response.headers_mut().insert("toolcell-degraded", HeaderValue::from_static("database"));
    }
    let (status, path) = (response.status().as_u16(), uri.path());
    node.server.metrics.count_response(status);
    tracing::debug!(target: "toolcell::http", %method, path, status, duration_us = began.elapsed().as_micros() as u64, "request");
    response
}

async fn admit(node: &Arc<ServerState>, mut request: Request, next: Next) -> Result<Response, Failure> {
    check_origin(node, request.headers()).await?;
    if PROBES.contains(&request.uri().path()) {
        node.queries.check(request.method(), request.uri())?;
        return Ok(next.run(request).await);
    }
    if let Some(file) = console::file(request.uri().path()).filter(|_| request.method().is_safe()) {
        return Ok(file);
    }
    let presented = presented_key(request.headers()).map(str::to_owned);
    let caller = identify(node, presented.as_deref()).await?;
    if caller.key().is_none() && is_proxied(&request) {
        let message = "this request came through a proxy, and the server has no key yet, so anyone behind the proxy \
                       would be admin. Run `toolcell keys create --admin` with this server's --data or --database.";
        return Err(Failure::new(ErrorKind::Denied, message));
    }
    node.queries.check(request.method(), request.uri())?;
    let tenant = caller.own_scope().map(|own| own.tenant().clone());
    let is_read = request.method().is_safe();
    let mut open_request = tenant.as_ref().map(|tenant| node.open_requests.share(tenant));
    if open_request.as_mut().is_some_and(|share| !share.grow_to(1)) {
        let busy = Failure::busy("this tenant has too many requests and streams open");
        return Ok(([(CONNECTION, "close")], chat::refuse(request.uri().path(), busy)).into_response());
    }
    let may_stay_open =
        request.extensions().get::<Arc<ConnectionSlot>>().is_none_or(|it| it.claim(tenant.as_ref()));
    request.extensions_mut().insert(caller);
    let mut response = counted(node, tenant.as_ref(), is_read, next.run(request).await).await;
    if !may_stay_open {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    if response.body().size_hint().exact().is_some() {
        return Ok(response);
    }
    let media_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    if !media_type.is_some_and(|it| it.starts_with(b"text/event-stream")) {
        let chunks = |body: Body| body.into_data_stream().inspect(move |_| _ = open_request.as_ref());
        return Ok(response.map(|body| Body::from_stream(chunks(body))));
    }
    let node = node.clone();
    let ends_itself = response.extensions().get::<WatchesItsKey>().is_some();
    let cut = async move {
        let _open_request = open_request;
        if ends_itself { std::future::pending().await } else { revoked(&node, presented.as_deref()).await }
    };
    Ok(response.map(|events| Body::from_stream(events.into_data_stream().take_until(cut))))
}

/// Counts a large one-piece answer in its tenant's budget. The answer to a read is refused if that budget is spent.
async fn counted(
    node: &ServerState,
    tenant: Option<&TenantId>,
    is_read: bool,
    mut response: Response,
) -> Response {
    // A `Reply` has a known size only if it is one chunk.
    if response.body().size_hint().exact().is_none_or(|size| size <= CHUNK as u64) {
        return response;
    }
    let mut whole = to_bytes(std::mem::take(response.body_mut()), usize::MAX).await.unwrap_or_default();
    if let Some(tenant) = tenant {
        if is_read && node.budgets.replies.is_spent(tenant) {
            return Failure::from(too_many_unread()).into_response();
        }
        whole = reply::counted(whole, node.budgets.replies.share(tenant));
    }
    Reply::default().text(whole).in_place_of_body(response)
}

/// Completes once the presented key is no longer valid, with the reason.
pub(super) async fn revoked(node: &ServerState, presented: Option<&str>) -> Failure {
    loop {
        tokio::time::sleep(KEY_RECHECK).await;
        match identify(node, presented).await {
            Err(failure) if failure.error.kind() == ErrorKind::Denied => return failure,
            Err(failure) if node.server.store.health() == Health::Down => return failure,
            _ => {}
        }
    }
}

async fn check_origin(node: &ServerState, headers: &HeaderMap) -> Result<(), Failure> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default().trim());
    let host = text(HOST).unwrap_or_default();
    let store = &node.server.store;
    if text(ORIGIN).is_some_and(|origin| !is_allowed_origin(origin, host, &node.server.origins)) {
        let message = "requests from this Origin are refused. To allow it, list it under [http] origins.";
        return Err(Failure::new(ErrorKind::Denied, message));
    }
    // This stops DNS rebinding: a page that has pointed its own name at this machine still sends that name as the Host.
    if !is_loopback(host) && !store.has_keys().await? {
        let message = "until a first key is made, the Host must be localhost or a loopback address";
        return Err(Failure::new(ErrorKind::Denied, message));
    }
    Ok(())
}

/// The key in `Authorization`, or else in `x-api-key`, where Anthropic's clients send it.
pub(super) fn presented_key(headers: &HeaderMap) -> Option<&str> {
    let credentials =
        headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.trim().split_once(' '));
    let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key);
    bearer.or_else(|| headers.get("x-api-key")?.to_str().ok()).map(str::trim)
}

async fn identify(node: &ServerState, presented: Option<&str>) -> Result<Caller, Failure> {
    let store = &node.server.store;
    if !store.has_keys().await? {
        return Ok(Caller(None));
    }
    let unauthorized = |why| Failure::new(ErrorKind::Denied, why).with_status(StatusCode::UNAUTHORIZED);
    let token = presented.ok_or_else(|| {
        unauthorized("a key is needed. Send `Authorization: Bearer KEY`; `toolcell keys create` makes one.")
    })?;
    let key = store.key_for(token).await?;
    Ok(Caller(Some(key.ok_or_else(|| unauthorized("the key is unknown or revoked. Ask for a new one."))?)))
}

/// Whether a request came through a proxy. By default nginx adds no header, but it speaks HTTP/1.0, unlike today's
/// clients.
fn is_proxied(request: &Request) -> bool {
    request.version() == Version::HTTP_10
        || PROXY_HEADERS.iter().any(|name| request.headers().contains_key(*name))
}

fn is_allowed_origin(origin: &str, host: &str, listed: &[String]) -> bool {
    let authority = origin.split_once("://").map(|(_, authority)| authority);
    authority.is_some_and(|it| it.eq_ignore_ascii_case(host) || is_loopback(it))
        || listed.iter().any(|it| it.eq_ignore_ascii_case(origin))
}

fn is_loopback(authority: &str) -> bool {
    authority.parse::<Authority>().is_ok_and(|parsed| {
        let host = parsed.host().trim_matches(['[', ']']);
        let is_local =
            host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
        is_local && !authority.contains('@')
    })
}

impl Caller {
    pub fn key(&self) -> Option<&Key> {
        self.0.as_deref()
    }

    pub fn id(&self) -> Option<&str> {
        self.key().map(|key| key.id.as_str())
    }

    pub fn require(&self, role: Role) -> Result<(), Failure> {
        if self.0.as_ref().is_none_or(|key| key.terms.role().includes(role)) {
            return Ok(());
        }
        Err(Failure::new(ErrorKind::Denied, format!("this needs a key with the role `{}`", role.as_str())))
    }

    /// The scope of the key, or the one that `Toolcell-Tenant` and `Toolcell-Env` name.
    pub fn caller_by_headers(&self, node: &ServerState, headers: &HeaderMap) -> Result<CallerScope, Failure> {
        let own = self.own_scope();
        let named = ScopeHeaders::of(headers);
        let tenant = named.tenant.unwrap_or(own.map_or("default", |it| it.tenant().as_str()).into());
        let env = named.env.unwrap_or(own.map_or("default", |it| it.env().as_str()).into());
        self.view(node, &tenant, &env)
    }

    fn view(&self, node: &ServerState, tenant: &str, env: &str) -> Result<CallerScope, Failure> {
        if let Some(own) =
            self.own_scope().filter(|own| (own.tenant().as_str(), own.env().as_str()) != (tenant, env))
        {
            let message =
                format!("this key opens only tenant '{}' in environment '{}'", own.tenant(), own.env());
            return Err(Failure::new(ErrorKind::Denied, message));
        }
        Ok(CallerScope {
            scope: node.server.runtime.scope(tenant, env)?,
            filter: self.0.as_ref().and_then(|key| key.terms.tools.clone()).map(ToolFilter::new),
            user: self.id().map(Arc::from),
            budgets: node.budgets.clone(),
        })
    }

    fn own_scope(&self) -> Option<&ScopeId> {
        self.0.as_ref()?.terms.scope()
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        parts
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| Failure::new(ErrorKind::Denied, "the caller is not known"))
    }
}

impl FromRequestParts<Arc<ServerState>> for InScope {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<ServerState>) -> Result<Self, Failure> {
        let Path(ScopePath { tenant, env }) = Path::from_request_parts(parts, node).await?;
        Caller::from_request_parts(parts, node).await?.view(node, &tenant, &env).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        for local in ["localhost", "LOCALHOST:80", "127.0.0.1:8080", "127.8.8.8", "[::1]:1"] {
            assert!(is_loopback(local), "{local}");
        }
        for other in
            ["", "evil.test", "localhost.evil.test", "127.0.0.1.evil.test", "evil.test@localhost", "0.0.0.0"]
        {
            assert!(!is_loopback(other), "{other}");
        }
    }
}
