//! Chooses the media type of an operation's body, and reads how its fields are written.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Not;

use serde::Serialize;

use crate::parameters::{Location, Parameter, Styling};
use crate::schema::{Argument, Shape, is_file};
use crate::source::{Source, Version};
use crate::tree::Node;

/// How many of an operation's media types, and of a form's fields, are looked at to choose one.
const MAX_CHOICES: usize = 64;
const MAX_MEDIA_TYPE: usize = 256;
const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

/// How a body is written. Of the kinds that an operation takes, the earliest here is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Json,
    Form,
    Multipart,
    /// Text or bytes, which are sent as they are given.
    Raw,
}

/// A body, as the plugin reads it.
#[derive(Serialize)]
pub struct Body {
    pub kind: Kind,
    media_type: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, Field>,
}

#[derive(Default, Serialize)]
pub struct Field {
    #[serde(skip_serializing_if = "Option::is_none")]
    styling: Option<Styling>,
    #[serde(skip_serializing_if = "Option::is_none")]
    media_type: Option<String>,
    #[serde(skip_serializing_if = "Not::not")]
    pub is_file: bool,
}

/// Reads the `requestBody`, or else the `parameters` that version 2.0 has for a body.
pub fn read<'a>(
    source: &Source<'a>,
    operation: &'a Node<'a>,
    parameters: &[Parameter<'a>],
) -> Result<Option<(Body, Argument<'a>)>, String> {
    let listed = operation.get("requestBody");
    let request_body = source.follow(listed)?;
    let choices = request_body.get("content").members().take(MAX_CHOICES);
    let choices = choices.map(|(written, media)| (choose(source, written, media.get("schema")), media));
    let rank = |(body, media): &(Body, &'a Node<'a>)| {
        let takes_files = body.kind == Kind::Multipart && has_files(source, media.get("schema"));
        (!takes_files, body.kind, body.media_type != JSON)
    };
    let Some((mut body, media)) = choices.min_by_key(rank) else {
        return Ok(from_parameters(source, operation, parameters));
    };
    let media = source.follow(media)?;
    if matches!(body.kind, Kind::Form | Kind::Multipart) {
        for (name, encoding) in media.get("encoding").members() {
            source.count_work(name.len() + 64);
            let has_style =
                ["style", "explode", "allowReserved"].iter().any(|key| !encoding.get(key).is_null());
            let styling = has_style.then(|| Styling::of(encoding, Location::Query, Version::V3_0));
            let media_type = encoding.get("contentType").as_str().map(sendable).filter(|it| !it.is_empty());
            body.fields.insert(name.to_owned(), Field { styling, media_type, is_file: false });
        }
    }
    let description = listed.get("description").as_str().or(request_body.get("description").as_str());
    let argument = Argument {
        name: "body".to_owned(),
        is_required: request_body.get("required").is_true(),
        is_deprecated: false,
        description: description.map(Cow::from),
        shape: shape(source, &body, media.get("schema")),
    };
    Ok(Some((body, argument)))
}

fn from_parameters<'a>(
    source: &Source<'a>,
    operation: &'a Node<'a>,
    parameters: &[Parameter<'a>],
) -> Option<(Body, Argument<'a>)> {
    let first = parameters.iter().min_by_key(|it| it.location)?;
    let lists = [operation, source.root].map(|it| it.get("consumes").items());
    let consumes = lists.into_iter().find(|it| !it.is_empty()).unwrap_or_default();
    let consumes = Vec::from_iter(consumes.iter().take(MAX_CHOICES).filter_map(Node::as_str));
    if first.location == Location::Body {
        let schema = first.node.get("schema");
        let choices = consumes.iter().map(|written| choose(source, written, schema));
        let body = choices.min_by_key(|body| (body.kind, body.media_type != JSON));
        let body = body.unwrap_or_else(|| choose(source, "*/*", schema));
        let argument = Argument { shape: shape(source, &body, schema), ..first.argument("body".to_owned()) };
        return Some((body, argument));
    }

    let takes = |media_type| consumes.iter().any(|it| it.starts_with(media_type));
    let has_file = parameters.iter().any(|it| is_file(it.node) || is_file(it.node.get("items")));
    let mut body = choose(
        source,
        if has_file || (takes(MULTIPART) && !takes(FORM)) { MULTIPART } else { FORM },
        &Node::Null,
    );
    for parameter in parameters.iter().filter(|it| it.node.get("type").as_str() == Some("array")) {
        let styling = Some(Styling::of(parameter.node, Location::FormData, Version::V2));
        body.fields.insert(parameter.name.to_string(), Field { styling, ..Field::default() });
    }
    let fields = Vec::from_iter(parameters.iter().map(|it| it.argument(it.name.to_string())));
    let is_required = fields.iter().any(|field| field.is_required);
    let shape = Shape::Fields(fields);
    Some((
        body,
        Argument { name: "body".to_owned(), is_required, is_deprecated: false, description: None, shape },
    ))
}

/// How a body is sent that the document gives this media type, which may be a range such as `*/*`.
fn choose<'a>(source: &Source<'a>, written: &str, schema: &'a Node<'a>) -> Body {
    let media_type = sendable(written);
    let essence = essence(&media_type);
    let is_range = !essence.contains('/') || essence.contains('*');
    let may_be_json =
        essence.is_empty() || ["*/*", "application/*"].contains(&&*essence) || is_json(&essence);
    let (kind, media_type) = match essence.as_str() {
        FORM => (Kind::Form, media_type),
        "multipart/*" => (Kind::Multipart, MULTIPART.to_owned()),
        multipart if multipart.starts_with("multipart/") => (Kind::Multipart, essence),
        "text/*" => (Kind::Raw, "text/plain".to_owned()),
        _ if !is_range => (if may_be_json { Kind::Json } else { Kind::Raw }, media_type),
        _ if may_be_json && !source.follow(schema).is_ok_and(is_file) => (Kind::Json, JSON.to_owned()),
        _ => (Kind::Raw, "application/octet-stream".to_owned()),
    };
    Body { kind, media_type, fields: BTreeMap::new() }
}

fn shape<'a>(source: &Source<'a>, body: &Body, schema: &'a Node<'a>) -> Shape<'a> {
    let target = source.follow(schema).unwrap_or(schema);
    let is_scalar = matches!(target.get("type").as_str(), Some("string" | "integer" | "number" | "boolean"));
    let is_text = body.media_type.starts_with("text/") || essence(&body.media_type).ends_with("xml");
    match body.kind {
        Kind::Json | Kind::Form => Shape::Schema(schema),
        Kind::Multipart => Shape::Multipart(schema),
        Kind::Raw if is_scalar && !is_file(target) => Shape::Schema(schema),
        Kind::Raw if is_text && !is_file(target) => Shape::Document(body.media_type.clone()),
        Kind::Raw => Shape::File,
    }
}

fn has_files<'a>(source: &Source<'a>, schema: &'a Node<'a>) -> bool {
    let follow = |node| source.follow(node).unwrap_or(node);
    let mut fields =
        follow(schema).get("properties").members().take(MAX_CHOICES).map(|(_, field)| follow(field));
    fields.any(|field| is_file(field) || is_file(follow(field.get("items"))))
}

/// Whether a body is optional and has no field, as Stripe declares for each `GET`.
pub fn is_vacuous<'a>(source: &Source<'a>, argument: &Argument<'a>) -> bool {
    let Shape::Schema(schema) = argument.shape else { return false };
    let is_empty =
        |schema: &Node| schema.get("properties").is_object() && schema.get("properties").member_count() == 0;
    !argument.is_required && source.follow(schema).is_ok_and(is_empty)
}

/// Whether a media type is that of one JSON value, unlike `application/x-ndjson`.
pub fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    ["/json", "+json", "-json"].iter().any(|end| essence.ends_with(end)) || essence.contains("/x-amz-json")
}

fn essence(media_type: &str) -> String {
    let start = &media_type[..media_type.floor_char_boundary(MAX_MEDIA_TYPE)];
    start.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The first media type of a list, as a header's value. It loses any charset but UTF-8, in which all text is sent.
fn sendable(written: &str) -> String {
    let written = &written[..written.floor_char_boundary(MAX_MEDIA_TYPE)];
    let first = written.split(|it: char| it == ',' || it.is_control()).next().unwrap_or_default();
    let is_kept = |part: &&str| {
        let part = part.trim().to_ascii_lowercase();
        !part.starts_with("charset=") || part.contains("utf-8")
    };
    Vec::from_iter(first.split(';').filter(is_kept)).join(";").trim().to_owned()
}
