//! An operation as the host describes it. `host/openapi/src/operation.rs` writes this JSON.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Operation<'a> {
    pub method: &'a str,
    /// The document's base URL, which may be relative or empty.
    pub server: &'a str,
    /// The path with each parameter in braces. It may end with a query.
    pub path: &'a str,
    pub parameters: Vec<Parameter<'a>>,
    pub body: Option<Body<'a>>,
    /// The query parameters that the host fills with secrets.
    #[serde(default)]
    pub query_keys: Vec<&'a str>,
}

#[derive(Deserialize)]
pub struct Parameter<'a> {
    pub name: &'a str,
    argument: Option<&'a str>,
    pub location: Location,
    pub styling: Styling,
    /// Whether the value is written as JSON, in place of a style.
    #[serde(default)]
    pub is_json: bool,
    #[serde(default)]
    pub is_list: bool,
    /// The type of the value or of its items, unless that is a string.
    pub value_type: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    Path,
    Query,
    Header,
    Cookie,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Styling {
    pub style: Style,
    #[serde(default)]
    pub explode: bool,
    #[serde(default)]
    pub allow_reserved: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    TabDelimited,
    DeepObject,
}

#[derive(Deserialize)]
pub struct Body<'a> {
    pub kind: BodyKind,
    pub media_type: &'a str,
    /// The fields of a form or of a multipart body that are not written in the usual way.
    #[serde(default)]
    pub fields: BTreeMap<&'a str, Field<'a>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BodyKind {
    Json,
    Form,
    Multipart,
    Raw,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Field<'a> {
    pub styling: Option<Styling>,
    pub media_type: Option<&'a str>,
    #[serde(default)]
    pub is_file: bool,
}

impl<'a> Parameter<'a> {
    /// The name of the parameter's argument, which differs where two would have one name.
    pub fn argument(&self) -> &'a str {
        self.argument.unwrap_or(self.name)
    }
}

impl<'a> Body<'a> {
    pub fn field(&self, name: &str) -> Field<'a> {
        self.fields.get(name).copied().unwrap_or_default()
    }
}
