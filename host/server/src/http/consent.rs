//! The pages on which a user connects an account of theirs to a stored secret.

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use serde::Deserialize;
use toolcell::ErrorKind;
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_delivery::Delivery;
use toolcell_delivery::internal::{CONSENT_PATH, ConsentPage, SecretsExt};

use super::ServerState;
use crate::failure::Failure;

/// What a provider sends a person back with.
#[derive(Deserialize)]
struct Answer {
    state: String,
    code: Option<String>,
    error: Option<String>,
}

pub(super) fn routes() -> Router<Arc<ServerState>> {
    Router::new().route(CONSENT_PATH, get(finish)).route(&format!("{CONSENT_PATH}/{{id}}"), get(begin))
}

/// Anyone can pass their own link to someone else, so the page first says who would get the access.
async fn begin(State(node): State<Arc<ServerState>>, id: Result<Path<String>, PathRejection>) -> Response {
    let content = async {
        let ConsentPage { secret, link } = delivery(&node)?.consent_page(&id?).await?;
        let [provider, user, tenant, link] = [
            link.host_str().unwrap_or_default(),
            &one_line(&secret.user.unwrap_or_default()),
            secret.scope.tenant().as_str(),
            link.as_str(),
        ]
        .map(escape);
        Ok(format!(
            "<p>This lets the tools of the user <b><bdi>{user}</bdi></b> at <b>{tenant}</b> use your account at <b>{provider}</b>.\
             <p>Go on only if you are that user, and asked for this yourself.<p><a href=\"{link}\">Continue to {provider}</a>"
        ))
    };
    page(content.await)
}

async fn finish(
    State(node): State<Arc<ServerState>>,
    answer: Result<Query<Answer>, QueryRejection>,
) -> Response {
    let content = async {
        let Query(Answer { state, code, error }) = answer?;
        let why = clip(error.as_deref().unwrap_or("no code"), 100);
        let code = code
            .ok_or_else(|| Failure::new(ErrorKind::Denied, format!("the provider gave no access: {why}")))?;
        delivery(&node)?.finish_consent(&state, &code).await?;
        Ok("<p>Your account is connected. You can close this page, and ask again.".to_owned())
    };
    page(content.await)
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
    let headers = [
        (CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ];
    let head = r#"<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Connect an account</title>"#;
    (status, headers, Html(format!("{head}<h1>Connect an account</h1>{content}"))).into_response()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
