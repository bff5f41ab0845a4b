//! Tells clients where to sign in, as RFC 9728 has it, and helps the console do so.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL};
use axum::http::{HeaderValue, Uri};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use toolcell::ErrorKind;
use toolcell_catalog::internal::text::{clip, one_line};
use url::form_urlencoded;

use super::{ServerState, body};
use crate::auth::Provider;
use crate::failure::Failure;

const METADATA: &str = "/.well-known/oauth-protected-resource";

/// The code with which a provider sent the console back.
#[derive(Deserialize)]
struct Redemption {
    issuer: String,
    code: String,
    code_verifier: String,
}

pub(super) fn routes() -> Router<Arc<ServerState>> {
    Router::new()
        .route(METADATA, get(metadata))
        .route(&format!("{METADATA}/mcp"), get(metadata))
        .route("/oauth/console", get(console_issuers).post(redeem))
}

/// The `WWW-Authenticate` of a refusal, if the server has issuers.
pub(super) fn challenge(node: &ServerState, had_credentials: bool) -> Option<HeaderValue> {
    let scopes = scopes(&node.tokens.as_ref()?.providers).join(" ");
    let scope = if scopes.is_empty() { String::new() } else { format!(r#", scope="{scopes}""#) };
    let error = if had_credentials { r#", error="invalid_token""# } else { "" };
    format!(r#"Bearer resource_metadata="{}{METADATA}"{scope}{error}"#, node.url).try_into().ok()
}

fn scopes(providers: &[Provider]) -> Vec<&str> {
    // Clients sign in at the first issuer, which would refuse another's scopes.
    providers.first().into_iter().flat_map(|it| &it.settings.scopes).map(String::as_str).collect()
}

async fn metadata(State(node): State<Arc<ServerState>>, uri: Uri) -> Result<impl IntoResponse, Failure> {
    let missing = || Failure::new(ErrorKind::UnknownTool, "this server has no sign-in, and takes only keys");
    let providers = &node.tokens.as_ref().ok_or_else(missing)?.providers;
    let mut metadata = json!({
        "resource": format!("{}{}", node.url, &uri.path()[METADATA.len()..]),
        "resource_name": "Toolcell",
        "authorization_servers": Vec::from_iter(providers.iter().map(|it| &it.settings.issuer)),
        "bearer_methods_supported": ["header"],
    });
    if !scopes(providers).is_empty() {
        metadata["scopes_supported"] = json!(scopes(providers));
    }
    Ok(([(ACCESS_CONTROL_ALLOW_ORIGIN, "*")], Json(metadata)))
}

fn console_providers(node: &ServerState) -> impl Iterator<Item = (&Provider, &str)> {
    let providers = node.tokens.iter().flat_map(|tokens| &tokens.providers);
    providers.filter_map(|it| Some((it, it.settings.console_client_id.as_deref()?)))
}

/// Lists the providers at which the console can sign in. One that is down has no `authorization_endpoint`.
async fn console_issuers(State(node): State<Arc<ServerState>>) -> Json<Value> {
    let mut issuers = Vec::new();
    for (provider, client_id) in Vec::from_iter(console_providers(&node)) {
        let endpoint = provider.published().await.ok().and_then(|it| it.authorization_endpoint.clone());
        issuers.push(json!({
            "name": provider.settings.name,
            "issuer": provider.settings.issuer,
            "authorization_endpoint": endpoint,
            "client_id": client_id,
            "scope": provider.settings.scopes.join(" "),
            "resource": node.url,
            "redirect_uri": format!("{}/", node.url),
        }));
    }
    Json(json!({"issuers": issuers}))
}

/// Gets the console its token. The page may talk only to this server, and few providers would allow its origin.
async fn redeem(State(node): State<Arc<ServerState>>, body: Body) -> Result<impl IntoResponse, Failure> {
    let Redemption { issuer, code, code_verifier } = body::read_json(&node, &body::admin(), body).await?;
    let found = console_providers(&node).find(|(provider, _)| provider.settings.name == issuer);
    let (provider, client_id) =
        found.ok_or_else(|| body::refused("names no issuer with a `console_client_id`"))?;
    let form = form_urlencoded::Serializer::new(String::new())
        .extend_pairs([
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("code_verifier", &code_verifier),
        ])
        .extend_pairs([
            ("client_id", client_id),
            ("resource", &node.url),
            ("redirect_uri", &format!("{}/", node.url)),
        ])
        .finish();
    let answer = provider.exchange(form).await?;
    let Some(token) = answer["access_token"].as_str() else {
        let why = one_line(&clip(answer["error"].as_str().unwrap_or("no reason"), 100));
        return Err(Failure::new(ErrorKind::Denied, format!("the provider gave no token: {why}")));
    };
    Ok(([(CACHE_CONTROL, "no-store")], Json(json!({"access_token": token}))))
}
