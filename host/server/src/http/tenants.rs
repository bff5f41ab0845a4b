//! The routes of one scope.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use toolcell::{Arguments, CallOptions, Catalog, Error, ErrorKind, Output, Provider, Usage};
use toolcell_catalog::internal::ErrorExt;
use utoipa::{IntoParams, ToSchema};

use super::access::InScope;
use super::{ServerState, body, shapes};
use crate::caller::{CallerScope, SESSION_HEADER, TRACE_HEADER, context_text, traced};
use crate::failure::{Failure, set_call_id};
use crate::reply::{Encoding, Reply, part_of};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct ToolPath {
    /// The plugin, which is `toolcell` for the built-in tools.
    plugin: String,
    /// The plugin's operation.
    operation: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct CallQuery {
    /// Answers `{"result", "attachments": [{"media_type", "data"}], "usage", "call_id"}`, with the data in base64.
    /// An error then has `usage` too.
    #[serde(default)]
    full: bool,
    /// Takes the arguments as a model's: `"5"` passes for 5, `"true"` for true, and `null` for a parameter left out.
    #[serde(default)]
    lenient: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct ProviderPath {
    /// The provider's name, such as `notes__note`.
    provider: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ListQuery {
    /// Returns the tools in the shape that this model API takes.
    #[param(inline)]
    format: Option<Format>,
    /// With `format=openai`, returns the tools for strict mode. Pass the model's calls on with `lenient=true`.
    #[serde(default)]
    strict: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    OpenAi,
    Anthropic,
}

/// Lists the scope's tools.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/tools", params(shapes::ScopePath, ListQuery),
    responses(
        (status = 200, description = "The catalog. With `format`, each tool has that API's shape.", body = [shapes::Tool]),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn list_tools(
    InScope(view): InScope,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Result<Reply, Failure> {
    let Query(ListQuery { format, strict }) = query?;
    let render = match (format, strict) {
        (None, false) => Catalog::to_json,
        (Some(Format::OpenAi), false) => Catalog::openai_tools,
        (Some(Format::OpenAi), true) => Catalog::openai_strict_tools,
        (Some(Format::Anthropic), false) => Catalog::anthropic_tools,
        (_, true) => return Err(Failure::new(ErrorKind::InvalidArguments, "`strict` needs `format=openai`")),
    };
    let catalog = view.catalog_with(|_| true).await;
    Ok(view.render(move || render(&catalog)).await?)
}

/// Calls a tool.
#[utoipa::path(
    post, path = "/v1/tenants/{tenant}/envs/{env}/tools/{plugin}/{operation}",
    params(
        shapes::ScopePath, ToolPath, CallQuery, shapes::UserHeader,
        ("Toolcell-Session" = Option<String>, Header, nullable = false, description = "Picks the instance under `session` isolation"),
    ),
    request_body(content = Object, description = "The arguments. An empty body means `{}`."),
    responses(
        (status = 200, description = "The result, as the tool wrote it", body = Value,
         headers(("Toolcell-Call-Id" = String, description = "The call's id in the audit trail"))),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn call_tool(
    State(node): State<Arc<ServerState>>,
    InScope(view): InScope,
    path: Result<Path<ToolPath>, PathRejection>,
    query: Result<Query<CallQuery>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    let (Path(ToolPath { plugin, operation }), Query(CallQuery { full, lenient })) = (path?, query?);
    let (arguments, _share) = body::read_text(&node, view.tenant(), body, Arguments::MAX_SIZE).await?;
    let catalog = view.catalog_with(|it| it.find(&plugin, &operation).is_some()).await;
    let options = options(&node, &view, &headers);
    let options = if lenient { options.lenient() } else { options };
    // The future is boxed because it is large, and each layer of the router would move it again.
    let output = match Box::pin(catalog.call(&plugin, &operation, arguments, options)).await {
        Ok(output) => Arc::new(output),
        Err(error) if full => {
            let usage = json!({"usage": usage_json(error.usage())});
            return Err(error.with_details(usage).into());
        }
        Err(error) => return Err(error.into()),
    };
    let reply = if full { full_reply(&output) } else { Reply::default().text(part_of(&output, None)) };
    let mut response = reply.into_response();
    set_call_id(&mut response, output.call_id());
    Ok(response)
}

pub(super) fn options(node: &ServerState, view: &CallerScope, headers: &HeaderMap) -> CallOptions {
    let mut options = view.options();
    if let Some(id) = headers.get(SESSION_HEADER).filter(|id| !id.is_empty()) {
        options = options.session(String::from_utf8_lossy(id.as_bytes()));
    }
    let trace = headers.get(TRACE_HEADER).and_then(|it| it.to_str().ok());
    traced(options, trace).cancellation(node.shutdown.ending.clone())
}

/// The reply for `full=true`. The result stays text, so that long numbers keep their digits.
fn full_reply(output: &Arc<Output>) -> Reply {
    let mut reply =
        Reply::default().text(r#"{"result":"#).text(part_of(output, None)).text(r#","attachments":["#);
    for (index, attachment) in output.attachments().iter().enumerate() {
        let comma = if index == 0 { "" } else { "," };
        let start = format!(r#"{comma}{{"media_type":{},"data":""#, json!(attachment.media_type));
        reply = reply.text(start).with(Encoding::Base64, part_of(output, Some(index))).text(r#""}"#);
    }
    let (usage, call_id) = (usage_json(output.usage()), json!(output.call_id()));
    reply.text(format!(r#"],"usage":{usage},"call_id":{call_id}}}"#))
}

pub(super) fn usage_json(usage: Usage) -> Value {
    json!({"fuel": usage.fuel, "duration_us": usage.time.as_micros() as u64, "peak_memory": usage.peak_memory, "warm": usage.warm})
}

/// Lists the context providers, and reads the global ones. A provider that fails does not affect the others.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/context", params(shapes::ScopePath, shapes::UserHeader),
    responses(
        (status = 200, description = "The context", body = shapes::Context),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn read_context(
    State(node): State<Arc<ServerState>>,
    InScope(view): InScope,
    headers: HeaderMap,
) -> Json<shapes::Context> {
    let catalog = view.catalog().await;
    let global = catalog.global_context(options(&node, &view, &headers)).await;
    let text = context_text(&global);
    let on_request = catalog.providers().filter(|it| !it.is_global()).map(|it| provider(it, None));
    let providers = global.into_iter().map(|(it, text)| provider(it, Some(text))).chain(on_request);
    Json(shapes::Context { text, providers: providers.collect() })
}

/// Reads one context provider. Each query parameter is a text member of its request.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/context/{provider}", params(shapes::ScopePath, ProviderPath, shapes::UserHeader),
    responses(
        (status = 200, description = "The provider with its text", body = shapes::Provider),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn read_provider(
    State(node): State<Arc<ServerState>>,
    InScope(view): InScope,
    path: Result<Path<ProviderPath>, PathRejection>,
    query: Result<Query<HashMap<String, String>>, QueryRejection>,
    headers: HeaderMap,
) -> Result<Json<Option<shapes::Provider>>, Failure> {
    let Path(ProviderPath { provider: name }) = path?;
    let Query(request) = query?;
    let catalog = view.catalog().await;
    let text = catalog.provide(&name, json!(request), options(&node, &view, &headers)).await?;
    Ok(Json(catalog.providers().find(|it| it.name() == name).map(|it| provider(it, Some(Ok(text))))))
}

fn provider(provider: Provider, read: Option<toolcell::Result<String>>) -> shapes::Provider {
    shapes::Provider {
        name: provider.name().to_owned(),
        plugin: provider.plugin().to_owned(),
        description: provider.description().to_owned(),
        global: provider.is_global(),
        error: read.as_ref().and_then(|read| read.as_ref().err()).map(Error::to_json),
        text: read.and_then(Result::ok),
    }
}
