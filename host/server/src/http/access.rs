//! Identifies the caller, and decides which scope they may use. A route can get a scope in no other way.

mod caller;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Version};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use toolcell::{ErrorKind, TenantId};
use toolcell_catalog::internal::QuotaTableExt;
use toolcell_store::Role;
use toolcell_store::internal::{Health, HealthExt, KeysExt};

pub(super) use self::caller::{Caller, InScope, USER_HEADER};
use super::slots::ConnectionSlot;
use super::unread::Unread;
use super::{ServerState, chat, console, sign_in};
use crate::caller::too_many_unread;
use crate::failure::Failure;
use crate::reply::{self, CHUNK, Reply};

const PROBES: [&str; 2] = ["/healthz", "/readyz"];
/// The routes below these paths are for callers who have yet to sign in.
const PUBLIC: [&str; 2] = ["/.well-known/", "/oauth/"];
const FOR_METRICS_KEYS: [&str; 2] = ["/metrics", "/v1/key"];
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

/// Marks a stream that ends with an error of its own when its key is revoked. Any other stream is just cut off.
#[derive(Clone)]
pub(super) struct WatchesItsKey;

/// The middleware around every request, including those for routes that do not exist.
pub(super) async fn guard(State(node): State<Arc<ServerState>>, request: Request, next: Next) -> Response {
    let began = Instant::now();
    let method = request.method().clone();
    let uri = request.uri().clone();
    let has_credentials = request.headers().contains_key(AUTHORIZATION);
    let (request, unread) = Unread::watch(request);
    let mut response =
        admit(&node, request, next).await.unwrap_or_else(|failure| chat::refuse(uri.path(), failure));
    unread.announce(&mut response);
    if response.status() == StatusCode::UNAUTHORIZED
        && let Some(challenge) = sign_in::challenge(&node, has_credentials)
    {
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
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
    if PROBES.contains(&request.uri().path()) || PUBLIC.iter().any(|it| request.uri().path().starts_with(it))
    {
        node.queries.check(request.method(), request.uri())?;
        return Ok(next.run(request).await);
    }
    if let Some(file) = console::file(request.uri().path()).filter(|_| request.method().is_safe()) {
        return Ok(file);
    }
    let presented = presented_key(request.headers()).map(str::to_owned);
    let caller = identify(node, presented.as_deref()).await?;
    if caller.terms().is_some_and(|it| it.role() == Role::Metrics)
        && !FOR_METRICS_KEYS.contains(&request.uri().path())
    {
        return Err(Failure::new(ErrorKind::Denied, "a key with the role `metrics` opens only /metrics"));
    }
    if caller.terms().is_none() && is_proxied(&request) {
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
    if text(ORIGIN).is_some_and(|origin| !is_allowed_origin(origin, host, &node.server.origins)) {
        let message = "requests from this Origin are refused. To allow it, list it under [http] origins.";
        return Err(Failure::new(ErrorKind::Denied, message));
    }
    // This stops DNS rebinding: a page that has pointed its own name at this machine still sends that name as the Host.
    if !is_loopback(host) && is_open(node).await? {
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

/// Whether anyone on this machine is admin, as before the first key or issuer.
async fn is_open(node: &ServerState) -> Result<bool, Failure> {
    Ok(node.tokens.is_none() && !node.server.store.has_keys().await?)
}

async fn identify(node: &ServerState, presented: Option<&str>) -> Result<Caller, Failure> {
    let caller = match (presented, &node.tokens) {
        _ if is_open(node).await? => return Ok(Caller::Local),
        (None, None) => {
            let why = "a key is needed. Send `Authorization: Bearer KEY`; `toolcell keys create` makes one.";
            return Err(Failure::unauthorized(why));
        }
        (None, Some(_)) => {
            return Err(Failure::unauthorized("sign in, or send a key as `Authorization: Bearer KEY`"));
        }
        // A key has no dots.
        (Some(token), Some(tokens)) if token.contains('.') => Caller::Token(tokens.holder_of(token).await?),
        (Some(token), _) => {
            let key = node.server.store.key_for(token).await?;
            Caller::Key(key.ok_or_else(|| {
                Failure::unauthorized("the key is unknown or revoked, or has expired. Ask for a new one.")
            })?)
        }
    };
    if let Some(own) = caller.own_scope() {
        node.server.quotas.check_active(own.tenant())?;
    }
    Ok(caller)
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
