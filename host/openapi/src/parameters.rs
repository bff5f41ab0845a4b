//! Reads an operation's parameters, and gives each the name of its argument.

use std::borrow::Cow;
use std::ops::Not;

use foldhash::HashSet;
use indexmap::IndexMap;
use serde::Serialize;

use crate::body::is_json;
use crate::paths::Route;
use crate::schema::{Argument, Shape};
use crate::security::Security;
use crate::source::{Source, Version};
use crate::text::{is_token, quote};
use crate::tree::Node;

const MAX_PARAMETERS: usize = 1_000;
const MAX_NAME: usize = 256;
/// The headers that follow from the request itself, or from its connection.
const OWN_HEADERS: [&str; 11] = [
    "accept-encoding",
    "connection",
    "content-length",
    "content-type",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];
const STYLES: [&str; 7] =
    ["simple", "label", "matrix", "form", "spaceDelimited", "pipeDelimited", "deepObject"];

/// Where a parameter goes. Of two with one name, the earlier here gets the name for its argument.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    Path,
    Query,
    Header,
    Cookie,
    /// The body of version 2.0.
    Body,
    /// A field of a form in version 2.0.
    FormData,
}

/// How a value is written, as the plugin reads it.
#[derive(Clone, Copy, Serialize)]
pub struct Styling {
    style: &'static str,
    #[serde(skip_serializing_if = "Not::not")]
    explode: bool,
    #[serde(skip_serializing_if = "Not::not")]
    allow_reserved: bool,
}

pub struct Parameter<'a> {
    pub name: Cow<'a, str>,
    pub location: Location,
    pub node: &'a Node<'a>,
    /// A description beside the `$ref` comes before the parameter's own.
    description: Option<&'a str>,
}

impl Location {
    const NAMES: [(Self, &str); 6] = [
        (Self::Path, "path"),
        (Self::Query, "query"),
        (Self::Header, "header"),
        (Self::Cookie, "cookie"),
        (Self::Body, "body"),
        (Self::FormData, "formData"),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|it| it.1.eq_ignore_ascii_case(name)).map(|it| it.0)
    }

    pub fn is_in_body(self) -> bool {
        matches!(self, Self::Body | Self::FormData)
    }
}

impl Styling {
    /// Reads a parameter, or the `encoding` of a form's field.
    pub fn of(node: &Node, location: Location, version: Version) -> Self {
        let usual = if matches!(location, Location::Path | Location::Header) { "simple" } else { "form" };
        let spans_segments = location == Location::Path && node.get("x-ms-skip-url-encoding").is_true();
        if version == Version::V2 {
            let format = node.get("collectionFormat").as_str();
            let style = match format {
                Some("ssv") => "spaceDelimited",
                Some("tsv") => "tabDelimited",
                Some("pipes") => "pipeDelimited",
                _ => usual,
            };
            return Self { style, explode: format == Some("multi"), allow_reserved: spans_segments };
        }
        let style = STYLES.into_iter().find(|it| node.get("style").as_str() == Some(it)).unwrap_or(usual);
        let explode = node.get("explode").flag().unwrap_or(style == "form");
        Self { style, explode, allow_reserved: spans_segments || node.get("allowReserved").is_true() }
    }
}

impl<'a> Parameter<'a> {
    pub fn argument(&self, name: String) -> Argument<'a> {
        let is_required = self.location == Location::Path || self.node.get("required").is_true();
        // In version 2.0, and by mistake in later ones, a parameter has the keywords of a schema itself.
        let schemas = [self.node.get("schema"), self.content().map_or(&Node::Null, |it| it.1.get("schema"))];
        let shape = match schemas.into_iter().find(|it| !it.is_null()) {
            None if self.node.is_null() => Shape::Text,
            schema => Shape::Schema(schema.unwrap_or(self.node)),
        };
        let is_deprecated = self.node.get("deprecated").is_true();
        Argument { name, is_required, is_deprecated, description: self.description.map(Cow::from), shape }
    }

    /// Whether the value is written as JSON, in place of a style.
    pub fn is_json(&self) -> bool {
        self.content().is_some_and(|(media_type, _)| is_json(media_type))
    }

    fn content(&self) -> Option<(&'a str, &'a Node<'a>)> {
        self.node.get("content").members().next()
    }
}

/// The parameters that a caller gives. An operation's own replace those of its path.
pub fn read<'a>(
    source: &Source<'a>,
    security: &Security,
    route: &Route<'a>,
    path: &'a str,
) -> Result<Vec<Parameter<'a>>, String> {
    let lists = [route.shared_parameters.readable()?, route.operation.get("parameters")];
    if lists.iter().any(|list| !matches!(list, Node::Null | Node::Array(_))) {
        return Err("its `parameters` are not a list; make them one".to_owned());
    }
    if lists.iter().map(|list| list.items().len()).sum::<usize>() > MAX_PARAMETERS {
        return Err(format!("it has more than the limit of {MAX_PARAMETERS} parameters; remove some"));
    }
    let variables = Vec::from_iter(path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)));
    let mut found = IndexMap::<_, _, foldhash::fast::RandomState>::default();
    for listed in lists.into_iter().flat_map(Node::items) {
        // Postman exports the blank rows of its tables.
        if listed.get("name").as_str() == Some("") && listed.get("in").as_str() != Some("body") {
            continue;
        }
        let parameter = read_one(source, listed)?;
        let (name, location) = (&parameter.name, parameter.location);
        source.count_work(name.len() + variables.len() + 16);
        let is_left_out = match location {
            Location::Path => !variables.contains(&&**name),
            // Version 3 tells a reader to ignore this parameter, but an API that requires it needs one of its values.
            Location::Header if source.version != Version::V2 && name.eq_ignore_ascii_case("accept") => {
                !parameter.node.get("required").is_true()
            }
            Location::Header => OWN_HEADERS.iter().any(|it| it.eq_ignore_ascii_case(name)),
            _ => false,
        };
        if is_left_out || security.supplies(location, name) {
            continue;
        }
        if matches!(location, Location::Header | Location::Cookie) && !is_token(name) {
            if parameter.node.get("required").is_true() {
                return Err(format!(
                    "{} cannot be the name of a header or a cookie; correct it",
                    quote(name)
                ));
            }
            continue;
        }
        let key = match location {
            Location::Header => name.to_ascii_lowercase().into(),
            Location::Body => Cow::default(),
            _ => name.clone(),
        };
        found.insert((location, key), parameter);
    }
    for name in variables {
        let undeclared =
            Parameter { name: name.into(), location: Location::Path, node: &Node::Null, description: None };
        found.entry((Location::Path, name.into())).or_insert(undeclared);
    }
    Ok(found.into_values().collect())
}

fn read_one<'a>(source: &Source<'a>, listed: &'a Node<'a>) -> Result<Parameter<'a>, String> {
    let node = source.follow(listed)?;
    let location = node.get("in").as_str().and_then(Location::named);
    let name = node.get("name").text().filter(|name| (1..=MAX_NAME).contains(&name.len()));
    let Some(name) = name.or((location == Some(Location::Body)).then(Cow::default)) else {
        return Err(format!("one of its parameters has no `name` of 1 to {MAX_NAME} bytes; give it one"));
    };
    let Some(location) = location else {
        return Err(format!("its parameter {} needs an `in` of path, query, header or cookie", quote(&name)));
    };
    let description = listed.get("description").as_str().or(node.get("description").as_str());
    Ok(Parameter { name, location, node, description })
}

/// The argument of each parameter: its name or, if that is taken, its name and location, as in `id_query`.
pub fn argument_names(parameters: &[Parameter], has_body: bool) -> Vec<String> {
    let mut order = Vec::from_iter(0..parameters.len());
    order.sort_by_key(|&index| parameters[index].location);
    let mut taken = HashSet::from_iter(has_body.then_some(Cow::from("body")));
    order.retain(|&index| !taken.insert(Cow::from(&*parameters[index].name)));

    let mut names = Vec::from_iter(parameters.iter().map(|it| it.name.to_string()));
    for index in order {
        let suffix = Location::NAMES[parameters[index].location as usize].1;
        while !taken.insert(names[index].clone().into()) {
            names[index] = format!("{}_{suffix}", names[index]);
        }
    }
    names
}
