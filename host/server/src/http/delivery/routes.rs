//! Declares a delivery route together with its OpenAPI description.

use std::sync::Arc;

use axum::Router;
use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, on};
use serde_json::{Map, Value, json};
use utoipa::IntoParams;

use crate::http::{ServerState, shapes};

#[derive(Default)]
pub(in crate::http) struct Routes {
    pub router: Router<Arc<ServerState>>,
    paths: Map<String, Value>,
}

pub(super) struct Route {
    method: Method,
    path: String,
    operation: Value,
}

/// What a route answers with. The text is the name of a schema.
pub(super) enum Answer<'a> {
    One(&'a str),
    Created(&'a str),
    Page(&'a str),
    Gone,
    /// The thing is created, or replaces one of the same name.
    Stored(&'a str),
    /// The thing is deleted, and nothing can refer to it.
    Deleted,
    Bytes,
}

impl Routes {
    pub(super) fn add<T: 'static>(
        mut self,
        route: Route,
        handler: impl Handler<T, Arc<ServerState>>,
    ) -> Self {
        let method = MethodFilter::try_from(route.method.clone()).expect("it is an ordinary method");
        self.paths.entry(&route.path).or_insert(Value::Null)[route.method.as_str().to_lowercase()] =
            route.operation;
        Self { router: self.router.route(&route.path, on(method, handler)), ..self }
    }

    /// Adds these routes to the description of the others.
    pub fn describe_in(self, description: &mut Value) {
        for (path, methods) in self.paths {
            description["paths"][path] = methods;
        }
    }
}

impl Route {
    /// Describes a route. `path` is relative to the scope's path.
    pub fn new(method: Method, path: &str, summary: &str, answer: Answer) -> Self {
        let mut parameters = json!(shapes::ScopePath::into_params(|| None));
        if let Some(list) = parameters.as_array_mut().filter(|_| path.contains("{id}")) {
            list.push(json!({"name": "id", "in": "path", "required": true, "schema": {"type": "string", "format": "uuid"}}));
        }
        if let Some(list) = parameters.as_array_mut().filter(|_| path.contains("{name}")) {
            list.push(json!({"name": "name", "in": "path", "required": true, "schema": {"type": "string"}}));
        }
        let reply = |description, schema| json!({"description": description, "content": content(schema)});
        let mut responses = match answer {
            Answer::One(shape) => json!({"200": reply("The answer", named(shape))}),
            Answer::Created(shape) => json!({"201": reply("It, as it is stored", named(shape))}),
            Answer::Page(shape) => {
                let members = json!({"items": {"type": "array", "items": named(shape)}, "next": {"type": ["string", "null"]}});
                let page = json!({"type": "object", "properties": members});
                json!({"200": reply("A page. `next` is the `after` of the next one.", page)})
            }
            Answer::Gone => {
                json!({"204": {"description": "It is gone"}, "409": reply("It is in use", named("InUse"))})
            }
            Answer::Stored(shape) => json!({
                "200": reply("It replaced one of its name", named(shape)),
                "201": reply("It is new", named(shape)),
                "413": reply("It is too large, or does not fit a quota", named("Error")),
            }),
            Answer::Deleted => json!({"204": {"description": "It is gone"}}),
            Answer::Bytes => json!({"200": {"description": "The content", "content": any_bytes()}}),
        };
        responses["422"] = reply("Every fault of the request", named("Faults"));
        responses["default"] = reply("A failure", named("Error"));
        let id = format!(
            "{method}_{}",
            path.replace("{id}", "one").replace("{name}", "one").replace(['/', '-'], "_")
        )
        .to_lowercase();
        let operation = json!({
            "tags": ["delivery"], "operationId": id, "summary": format!("{summary}."),
            "description": "It needs the role `manage`.", "parameters": parameters, "responses": responses,
        });
        Self { method, path: format!("/v1/tenants/{{tenant}}/envs/{{env}}/{path}"), operation }
    }

    pub fn taking(mut self, shape: &str) -> Self {
        self.operation["requestBody"] = json!({"required": true, "content": content(named(shape))});
        self
    }

    pub fn taking_bytes(mut self) -> Self {
        self.operation["requestBody"] = json!({"required": true, "content": any_bytes()});
        self
    }

    pub fn filtered(self, filters: &[&str]) -> Self {
        filters.iter().fold(self, |route, name| route.with_query(name, json!({"type": "string"})))
    }

    pub fn paged(self, filters: &[&str]) -> Self {
        let limit =
            json!({"type": "integer", "minimum": 1, "default": 50, "description": "At most 200 are given."});
        self.filtered(filters).filtered(&["after"]).with_query("limit", limit)
    }

    fn with_query(mut self, name: &str, schema: Value) -> Self {
        if let Some(parameters) = self.operation["parameters"].as_array_mut() {
            parameters.push(json!({"name": name, "in": "query", "schema": schema}));
        }
        self
    }
}

fn named(shape: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{shape}")})
}

fn any_bytes() -> Value {
    json!({"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}})
}

fn content(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}
