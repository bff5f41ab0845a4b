//! The routes of configured tools, their messages and their updaters.

mod files;
mod routes;

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use toolcell::{Arguments, Error, ErrorKind};
use toolcell_delivery::internal::{KindExt, ScopedExt};
use toolcell_delivery::{Kind, Query, Removal, Scoped};

pub(super) use self::routes::Routes;
use self::routes::{Answer, Route};
use super::access::{Caller, InScope};
use super::{ServerState, body, tenants};
use crate::caller::CallerScope;
use crate::failure::Failure;

const MAX_RECORD: usize = 1 << 20;

/// A request by someone who may manage all of the scope.
struct Request {
    node: Arc<ServerState>,
    view: CallerScope,
    scoped: Scoped,
    /// The `{id}` of the path, or empty if the path has none.
    id: String,
    /// The `{name}` of the path, or empty if the path has none.
    name: String,
    query: Vec<(String, String)>,
    headers: HeaderMap,
}

#[derive(Deserialize)]
struct IdPath {
    #[serde(default)]
    id: String,
    #[serde(default)]
    name: String,
}

/// A failure of these routes. A 422 lists the invalid fields under `errors`.
struct Refusal(Failure);

type Reply = Result<Response, Refusal>;

pub(super) fn routes() -> Routes {
    let records = Kind::ALL.iter().fold(Routes::default(), |routes, &kind| record_routes(routes, kind));
    let route = |method, path: &str, summary: &str, answer| Route::new(method, path, summary, answer);
    files::add_routes(message_routes(records))
        .add(
            route(
                Method::GET,
                "connectors",
                "Lists the body types, with their schemas",
                Answer::Page("Connector"),
            ),
            async |it: Request| ok(json!({"items": it.scoped.connectors().await?, "next": null})),
        )
        .add(
            route(
                Method::POST,
                "configured-tools/{id}/test",
                "Makes one real call",
                Answer::One("TestResult"),
            )
            .taking("Arguments"),
            test,
        )
        .add(
            route(Method::POST, "status-updaters/{id}/run", "Runs an updater now", Answer::One("Run")),
            async |it: Request| ok(it.scoped.run(&it.id).await?),
        )
        .add(
            route(Method::GET, "status-updaters/{id}/runs", "Lists an updater's runs", Answer::Page("Run"))
                .paged(&[]),
            async |it: Request| ok(it.scoped.runs(&it.id, &it.query()).await?),
        )
}

fn record_routes(routes: Routes, kind: Kind) -> Routes {
    let (noun, shape) = (kind.noun(), &kind.shape());
    let all = format!("{}s", noun.replace(' ', "-"));
    let route = |method, rest: &str, summary: &str, answer| {
        Route::new(method, &format!("{all}{rest}"), &summary.replace('_', noun), answer)
    };
    let checksum = move |it: Request, body| async move {
        ok(json!({"checksum": it.scoped.checksum(kind, it.json(body).await?).await?}))
    };
    routes
        .add(route(Method::POST, "", "Creates a _", Answer::Created(shape)).taking(shape), move |it: Request, body| async move {
            created(it.scoped.create(kind, it.json(body).await?).await?)
        })
        .add(route(Method::GET, "", "Lists the _s", Answer::Page(shape)).paged(kind.filters()), move |it: Request| async move {
            ok(it.scoped.list(kind, &it.query()).await?)
        })
        .add(route(Method::GET, "/{id}", "Reads a _", Answer::One(shape)), move |it: Request| async move {
            ok(it.scoped.get(kind, &it.id).await?)
        })
        .add(route(Method::PUT, "/{id}", "Replaces a _", Answer::One(shape)).taking(shape), move |it: Request, body| async move {
            ok(it.scoped.replace(kind, &it.id, it.json(body).await?).await?)
        })
        .add(route(Method::DELETE, "/{id}", "Deletes a _ that nothing refers to", Answer::Gone), move |it: Request| async move {
            removed(it.scoped.delete(kind, &it.id).await?)
        })
        .add(route(Method::POST, "/checksum", "Hashes the definition of a _", Answer::One("Checksum")).taking(shape), checksum)
        .add(route(Method::POST, "/{id}/checksum", "Hashes a stored _", Answer::One("Checksum")), move |it: Request| async move {
            ok(json!({"checksum": it.scoped.get(kind, &it.id).await?["checksum"]}))
        })
}

fn message_routes(routes: Routes) -> Routes {
    const SHAPE: &str = "Message";
    let route = |method, rest: &str, summary: &str, answer| {
        Route::new(method, &format!("messages{rest}"), summary, answer)
    };
    routes
        .add(
            route(Method::POST, "", "Enters a message that was sent some other way", Answer::Created(SHAPE))
                .taking(SHAPE),
            async |it: Request, body| created(it.scoped.create_message(it.json(body).await?).await?),
        )
        .add(
            route(Method::GET, "", "Lists the messages", Answer::Page(SHAPE)).paged(Scoped::MESSAGE_FILTERS),
            async |it: Request| ok(it.scoped.messages(&it.query()).await?),
        )
        .add(
            route(Method::GET, "/counts", "Counts the messages by status", Answer::One("Counts"))
                .filtered(&["tool_id"]),
            async |it: Request| {
                let tool = it.query.iter().find(|(key, _)| key == "tool_id").map(|(_, id)| id.as_str());
                ok(it.scoped.message_counts(tool).await?)
            },
        )
        .add(route(Method::GET, "/{id}", "Reads a message", Answer::One(SHAPE)), async |it: Request| {
            ok(it.scoped.message(&it.id).await?)
        })
        .add(
            route(Method::PUT, "/{id}", "Corrects a message", Answer::One(SHAPE)).taking(SHAPE),
            async |it: Request, body| ok(it.scoped.replace_message(&it.id, it.json(body).await?).await?),
        )
        .add(
            route(Method::DELETE, "/{id}", "Deletes a message that is not pending", Answer::Gone),
            async |it: Request| removed(it.scoped.delete_message(&it.id).await?),
        )
}

/// Tests a configured tool. The body holds the arguments, as for a call.
async fn test(request: Request, body: Body) -> Reply {
    let (text, _share) = request.text(body, Arguments::MAX_SIZE).await?;
    let options = tenants::options(&request.node, &request.view, &request.headers);
    ok(request.scoped.test_json(&request.id, text, options).await?)
}

fn ok(json: impl serde::Serialize) -> Reply {
    Ok(Json(json).into_response())
}

fn created(record: Value) -> Reply {
    Ok((StatusCode::CREATED, Json(record)).into_response())
}

fn removed(removal: Removal) -> Reply {
    match removal {
        Removal::Done => Ok(StatusCode::NO_CONTENT.into_response()),
        Removal::Refused { message, referrers, .. } => {
            let json = json!({"error": message, "kind": "denied", "referrers": referrers});
            Ok((StatusCode::CONFLICT, Json(json)).into_response())
        }
        _ => Err(Error::new(ErrorKind::Internal, "the server cannot tell whether it was deleted").into()),
    }
}

impl Request {
    fn query(&self) -> Query {
        self.query.iter().cloned().collect()
    }

    async fn text(
        &self,
        body: Body,
        limit: usize,
    ) -> Result<(String, toolcell_catalog::internal::Share), Failure> {
        body::read_text(&self.node, self.view.scope.id().tenant(), body, limit).await
    }

    async fn json(&self, body: Body) -> Result<Value, Failure> {
        let (text, _) = self.text(body, MAX_RECORD).await?;
        serde_json::from_str(&text).map_err(|error| body::refused(&format!("is not valid JSON: {error}")))
    }
}

impl FromRequestParts<Arc<ServerState>> for Request {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<ServerState>) -> Result<Self, Refusal> {
        let InScope(view) = InScope::from_request_parts(parts, node).await?;
        let caller = Caller::from_request_parts(parts, node).await?;
        caller.require_whole_scope()?;
        let missing = || Error::new(ErrorKind::UnknownTool, "this server has no configured tools");
        let scoped = node.server.delivery.as_ref().ok_or_else(missing)?.of(&view.scope).by(caller.name());
        let Path(IdPath { id, name }) = Path::from_request_parts(parts, node).await.map_err(Failure::from)?;
        let query = axum::extract::Query::try_from_uri(&parts.uri).map_err(Failure::from)?.0;
        Ok(Self { node: node.clone(), view, scoped, id, name, query, headers: parts.headers.clone() })
    }
}

impl<T: Into<Failure>> From<T> for Refusal {
    fn from(failure: T) -> Self {
        Self(failure.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = &self.0.error;
        let mut json = self.0.error.to_json();
        if error.kind() == ErrorKind::InvalidArguments {
            json["errors"] = match error.fields() {
                [] => json!([{"pointer": "", "message": error.message()}]),
                fields => json!(fields),
            };
        }
        self.0.respond_with(json)
    }
}
