//! Runs a text through the stream guard, as `toolcell guard --events` does.

use std::num::NonZeroUsize;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use toolcell::{ErrorKind, GuardOptions, StreamEvent};
use toolcell_catalog::internal::{CatalogExt, STREAM_GUARD};
use utoipa::ToSchema;

use super::access::InScope;
use super::tenants::usage_json;
use super::{ServerState, body, shapes};
use crate::failure::Failure;

const MAX_TRIAL: usize = 256 << 10;
/// The most events in one reply. A scope's own detector could make any number from one chunk.
const MAX_EVENTS: usize = 10_000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Trial {
    /// How the model writes calls, such as `hermes`.
    format: String,
    /// What the model wrote.
    text: String,
    /// A list in OpenAI's, Anthropic's or MCP's shape, or an object with one under `tools`. Default: the scope's.
    #[schema(value_type = Option<Value>)]
    tools: Option<Box<RawValue>>,
    /// How many bytes are fed at a time. Default: all.
    #[schema(value_type = Option<usize>, minimum = 1)]
    chunk: Option<NonZeroUsize>,
    /// The scope's detectors to run after the guard. A narrowed key may not name any.
    #[serde(default)]
    detectors: Vec<String>,
    /// Any other options of a detector.
    #[serde(default)]
    #[schema(value_type = Object)]
    options: Map<String, Value>,
}

/// Lists the formats that the scope's detectors read, and its further detectors. A narrowed key is shown
/// only the formats.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/guard", params(shapes::ScopePath),
    responses(
        (status = 200, description = "What a trial may name", body = shapes::Guard),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn describe_guard(InScope(view): InScope) -> Result<Json<shapes::Guard>, Failure> {
    let catalog = view.catalog().await;
    let mut guard = shapes::Guard::default();
    for detector in catalog.detectors() {
        guard.formats.extend(detector.formats().await?.iter().cloned());
        if view.filter.is_none() && !detector.name().replace('_', "-").eq_ignore_ascii_case(STREAM_GUARD) {
            guard.detectors.insert(detector.name().to_owned());
        }
    }
    Ok(Json(guard))
}

/// Runs a model's text through the guard. No tool is called.
#[utoipa::path(
    post, path = "/v1/tenants/{tenant}/envs/{env}/guard", params(shapes::ScopePath), request_body = Trial,
    responses(
        (status = 200, description = "`events`, each with the bytes fed by then as `at`, and `usage`", body = Object),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn try_guard(
    State(node): State<Arc<ServerState>>,
    InScope(view): InScope,
    body: Body,
) -> Result<Json<Value>, Failure> {
    view.check_room_for_reply()?;
    let (text, _share) = body::read_text(&node, view.tenant(), body, MAX_TRIAL).await?;
    let Trial { format, text, tools, chunk, detectors, options } =
        serde_json::from_str(&text).map_err(|error| body::refused(&format!("is not a trial: {error}")))?;
    // This is refused before any detector is looked up, since the answer would reveal whether it exists.
    if view.filter.is_some() && !detectors.is_empty() {
        return Err(Failure::new(
            ErrorKind::Denied,
            "`detectors` needs a key that is not narrowed to some tools",
        ));
    }
    let catalog = view.catalog().await;
    let with_tools = match tools {
        Some(document) => GuardOptions::new()
            .tools_in(document.get())
            .map_err(|error| body::refused(&format!("has unusable `tools`: {}", error.message())))?,
        None => {
            let catalog = catalog.clone();
            view.work(true, move || GuardOptions::new().tools(catalog.openai_tools())).await?
        }
    };
    // The seed is that of `toolcell guard`, so the same input gets the same call ids in both.
    let options =
        options.into_iter().fold(with_tools.set("seed", 0), |all, (key, value)| all.set(&key, value));
    let options = detectors.iter().fold(options, |all, name| all.then(name)).format(&format);
    let text = text.trim_start_matches('\u{feff}');

    let options = view.user.iter().fold(options, |options, user| options.user(user.clone()));
    let mut stream = catalog.guard(options).await?;
    let mut events = Vec::new();
    let mut at = 0;
    loop {
        let rest = &text[at..];
        let piece = &rest[..rest.ceil_char_boundary(chunk.map_or(rest.len(), usize::from))];
        let deltas = if piece.is_empty() { stream.finish().await } else { stream.feed_text(piece).await }?;
        at += piece.len();
        if events.len() + deltas.len() > MAX_EVENTS {
            return Err(body::refused(&format!("gives more than {MAX_EVENTS} events. Use larger chunks.")));
        }
        for mut event in deltas.iter().map(StreamEvent::to_json) {
            event["at"] = at.into();
            events.push(event);
        }
        if piece.is_empty() || matches!(deltas.last(), Some(StreamEvent::Stop(_))) {
            return Ok(Json(json!({"events": events, "usage": usage_json(stream.usage())})));
        }
        tokio::task::coop::consume_budget().await;
    }
}
