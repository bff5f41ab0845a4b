//! Makes a tool of one operation.

use std::ops::Not;

use serde::Serialize;
use serde_json::Value;

use crate::Operation;
use crate::body::{self, Body};
use crate::parameters::{self, Location, Styling};
use crate::paths::Route;
use crate::security::Security;
use crate::source::Source;
use crate::text::{clip, quote};
use crate::tree::Node;
use crate::{schema, servers};

const MAX_SUMMARY: usize = 300;
const MAX_DESCRIPTION: usize = 1_500;
const MAX_TAGS: usize = 32;

pub struct Reader<'r, 'a> {
    pub source: &'r Source<'a>,
    pub security: &'r Security<'a>,
    /// The size above which a schema loses detail.
    pub max_schema: usize,
}

pub struct Tool {
    pub operation: Operation,
    pub server: Option<String>,
    /// About how many bytes the operation has.
    pub size: usize,
}

/// What the plugin reads in `plugins/openapi/src/operation.rs`.
#[derive(Serialize)]
struct Request<'r> {
    method: &'r str,
    server: &'r str,
    path: &'r str,
    parameters: Vec<RequestParameter<'r>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Body>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    query_keys: Vec<&'r str>,
}

#[derive(Serialize)]
struct RequestParameter<'r> {
    name: &'r str,
    #[serde(skip_serializing_if = "Option::is_none")]
    argument: Option<&'r str>,
    location: Location,
    styling: Styling,
    #[serde(skip_serializing_if = "Not::not")]
    is_json: bool,
    #[serde(skip_serializing_if = "Not::not")]
    is_list: bool,
    /// The type of the value or of its items, unless that is a string.
    #[serde(skip_serializing_if = "Option::is_none")]
    value_type: Option<&'r str>,
}

impl<'a> Reader<'_, 'a> {
    /// The error says why the operation cannot be offered.
    pub fn read(&self, route: &Route<'a>, name: &str) -> Result<Tool, String> {
        let (source, node) = (self.source, self.source.follow(route.operation)?);
        if !node.is_object() {
            return Err("it is not an object; describe the operation in one".to_owned());
        }
        if route.method == "trace" {
            return Err("a TRACE request would echo the credentials, so none is made".to_owned());
        }
        let (path, server) = (template(route.path)?, servers::base_url(source, route)?);
        let read_only = matches!(route.method, "get" | "head" | "options");

        let all = parameters::read(source, self.security, route, path)?;
        let (in_body, parameters): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.location.is_in_body());
        let body =
            body::read(source, node, &in_body)?.filter(|it| !(read_only && body::is_vacuous(source, &it.1)));
        let (mut body, body_argument) = body.unzip();
        let names = parameters::argument_names(&parameters, body.is_some());
        let arguments = parameters.iter().zip(names).map(|(parameter, name)| parameter.argument(name));
        let arguments = Vec::from_iter(arguments.chain(body_argument));
        let has_parts = body.as_ref().is_some_and(|body| body.kind == body::Kind::Multipart);
        let schema = schema::of(source, &arguments, has_parts, self.max_schema)?;
        if let Some(body) = &mut body {
            schema.files.into_iter().for_each(|name| body.fields.entry(name).or_default().is_file = true);
        }

        let described = parameters.iter().zip(&arguments).map(|(parameter, argument)| {
            let (is_list, value_type) = types(&schema.json["properties"][&argument.name]);
            RequestParameter {
                name: &parameter.name,
                argument: Some(argument.name.as_str()).filter(|name| *name != parameter.name),
                location: parameter.location,
                styling: Styling::of(parameter.node, parameter.location, source.version),
                is_json: parameter.is_json(),
                is_list,
                value_type,
            }
        });
        let method = route.method.to_ascii_uppercase();
        let request = Request {
            method: &method,
            server: server.as_deref().unwrap_or_default(),
            path,
            parameters: described.collect(),
            body,
            query_keys: self.security.query_keys(),
        };
        let request = serde_json::to_string(&request).map_err(|error| error.to_string())?;

        let prose = |key, limit| node.get(key).text().map(|it| clip(&it, limit)).filter(|it| !it.is_empty());
        let summary = prose("summary", MAX_SUMMARY);
        let description = describe(route, summary.as_deref(), prose("description", MAX_DESCRIPTION));
        let tags = node.get("tags").items().iter().take(MAX_TAGS).filter_map(Node::text);
        let tags = Vec::from_iter(tags.map(|tag| clip(&tag, MAX_SUMMARY)));
        let size =
            schema.size + request.len() + description.len() + tags.iter().map(String::len).sum::<usize>();
        let operation = Operation {
            name: name.to_owned(),
            id: route.id.clone(),
            tags,
            method,
            summary,
            description,
            read_only,
            destructive: route.method == "delete",
            idempotent: read_only || matches!(route.method, "put" | "delete"),
            parameters: schema.json,
            request,
        };
        Ok(Tool { operation, server, size })
    }
}

/// The path without a fragment, which some documents add to have several operations at one path.
fn template(path: &str) -> Result<&str, String> {
    let path = servers::within_limit(path)?.split('#').next().unwrap_or_default();
    let is_balanced = path
        .split('{')
        .enumerate()
        .all(|(index, part)| part.matches('}').count() == usize::from(index > 0) && !part.starts_with('}'));
    if !is_balanced {
        return Err(format!("its path {} has a stray brace; write each parameter as {{name}}", quote(path)));
    }
    if path.split('?').take(1).flat_map(|it| it.split('/')).any(|segment| matches!(segment, "." | "..")) {
        return Err(format!("its path {} has '.' or '..' as a segment; write it without", quote(path)));
    }
    Ok(path)
}

fn describe(route: &Route, summary: Option<&str>, details: Option<String>) -> String {
    let description = match (summary, details) {
        (Some(summary), Some(details)) if !details.starts_with(summary) => format!("{summary}\n\n{details}"),
        (_, Some(details)) => details,
        (Some(summary), None) => summary.to_owned(),
        (None, None) => clip(&route.to_string(), MAX_SUMMARY),
    };
    match route.operation.get("deprecated").is_true() {
        true => description + "\n\nThis operation is deprecated.",
        false => description,
    }
}

/// Whether a schema is that of a list, and the type of its values unless they are strings.
fn types(schema: &Value) -> (bool, Option<&str>) {
    let listed = &schema["type"];
    match listed.as_str().or(listed[0].as_str()) {
        Some("array") => (true, types(&schema["items"]).1),
        Some("string") => (false, None),
        None => ["anyOf", "allOf"].iter().find_map(|key| schema[key].get(0)).map_or((false, None), types),
        other => (false, other),
    }
}
