//! The pages on which a user connects an account of theirs to a stored secret.

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, COOKIE, REFERRER_POLICY, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use serde::Deserialize;
use toolcell::ErrorKind;
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_delivery::Delivery;
use toolcell_delivery::internal::{CALLBACK_PATH, CONSENT_PATH, ConsentPage, SecretsExt};

use super::ServerState;
use crate::failure::Failure;

const COOKIE_NAME: &str = "toolcell-consent";
const PRIVATE: [(HeaderName, &str); 3] = [
    (CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    (REFERRER_POLICY, "no-referrer"),
    (CACHE_CONTROL, "no-store"),
];

type Segment = Result<Path<String>, PathRejection>;

/// What a provider sends a person back with.
#[derive(Deserialize)]
struct Answer {
    state: String,
    code: Option<String>,
    error: Option<String>,
}

pub(super) fn routes() -> Router<Arc<ServerState>> {
    Router::new()
        .route(&format!("{CONSENT_PATH}/{{id}}"), get(explain))
        .route(&format!("{CONSENT_PATH}/{{id}}/continue"), get(go_to_provider))
        .route(&format!("{CALLBACK_PATH}/{{tenant}}"), get(finish))
}

/// Anyone can pass their own link to someone else, so the page first says who would get the access.
async fn explain(State(node): State<Arc<ServerState>>, id: Segment) -> Response {
    let content = async {
        let Path(id) = id?;
        let ConsentPage { secret, link } = delivery(&node)?.consent_page(&id).await?;
        let user = one_line(&secret.user.unwrap_or_default());
        let [provider, user, tenant, id] =
            [link.host_str().unwrap_or_default(), &user, secret.scope.tenant().as_str(), &id].map(escape);
        Ok(format!(
            "<p>This lets the tools of the user <b><bdi>{user}</bdi></b> at <b>{tenant}</b> use your account at <b>{provider}</b>.\
             <p>Go on only if you are that user, and asked for this yourself.<p><a href=\"{id}/continue\">Continue to {provider}</a>"
        ))
    };
    page(content.await)
}

/// Sets the cookie which shows that this browser came by that page.
async fn go_to_provider(State(node): State<Arc<ServerState>>, headers: HeaderMap, id: Segment) -> Response {
    let redirect = async {
        let Path(id) = id?;
        if headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin") {
            return Err(skipped_page());
        }
        let ConsentPage { link, .. } = delivery(&node)?.consent_page(&id).await?;
        let cookie = format!("{COOKIE_NAME}={id}; Path=/; Max-Age=3600; HttpOnly; SameSite=Lax");
        Ok((PRIVATE, [(SET_COOKIE, cookie)], Redirect::to(link.as_str())).into_response())
    };
    redirect.await.unwrap_or_else(|failure| page(Err(failure)))
}

async fn finish(
    State(node): State<Arc<ServerState>>,
    headers: HeaderMap,
    tenant: Segment,
    answer: Result<Query<Answer>, QueryRejection>,
) -> Response {
    let content = async {
        let Query(Answer { state, code, error }) = answer?;
        let why = clip(error.as_deref().unwrap_or("no code"), 100);
        let code = code
            .ok_or_else(|| Failure::new(ErrorKind::Denied, format!("the provider gave no access: {why}")))?;
        let mut cookies =
            headers.get_all(COOKIE).iter().flat_map(|it| it.as_bytes().split(|byte| *byte == b';'));
        let expected = format!("{COOKIE_NAME}={state}");
        if !cookies.any(|cookie| cookie.trim_ascii() == expected.as_bytes()) {
            return Err(skipped_page());
        }
        delivery(&node)?.finish_consent(&tenant?, &state, &code).await?;
        Ok("<p>Your account is connected. You can close this page, and ask again.".to_owned())
    };
    page(content.await)
}

fn skipped_page() -> Failure {
    Failure::new(
        ErrorKind::Denied,
        "this browser did not begin at the link that the tool gave. Open that, with cookies on.",
    )
}

fn delivery(node: &ServerState) -> Result<&Delivery, Failure> {
    node.server
        .delivery
        .as_ref()
        .ok_or_else(|| Failure::new(ErrorKind::UnknownTool, "this server stores no secrets"))
}

fn page(content: Result<String, Failure>) -> Response {
    let (status, content) = match content {
        Ok(content) => (StatusCode::OK, content),
        Err(Failure { status, error }) => {
            (status, format!("<p>Nothing was connected: {}", escape(error.message())))
        }
    };
    let head = r#"<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Connect an account</title>"#;
    (status, PRIVATE, Html(format!("{head}<h1>Connect an account</h1>{content}"))).into_response()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
