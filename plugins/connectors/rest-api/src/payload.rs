//! A record's `request`, which says how a call's arguments are sent.

use connector_kit::Members;
use connector_kit::content::{has_other_charset, media_type};
use templating::{Escaping, Variables, text};
use toolcell_sdk::http::escape;
use toolcell_sdk::serde::de::IgnoredAny;
use toolcell_sdk::{Result, Value, exact, serde_json};

use crate::field::Field;

pub const JSON: &str = "application/json";
pub const FORM: &str = "application/x-www-form-urlencoded";

pub enum Payload {
    Custom(Field),
    Json,
    Form,
    Query,
    None,
}

impl Payload {
    /// The `request` of a body or of an updater's body, if it has one.
    pub fn read(members: Members) -> Result<Option<Self>> {
        let request = members.get("request");
        if let Some(source) = request.as_str() {
            return Ok(Some(Self::Custom(Field::parse(members, "request", source)?)));
        }
        Ok(Some(match (request["type"].as_str(), request["body"].as_str()) {
            (None, _) => return Ok(None),
            (Some("custom"), Some(source)) => Self::Custom(Field::parse(members, "request/body", source)?),
            (Some("custom"), None) => {
                return Err(members.invalid("request/body", "is required for the type custom"));
            }
            (Some(_), Some(_)) => return Err(members.invalid("request/body", "is only for the type custom")),
            (Some("json"), _) => Self::Json,
            (Some("form"), _) => Self::Form,
            (Some("query"), _) => Self::Query,
            (Some("none"), _) => Self::None,
            (Some(_), _) => return Err(members.invalid("request/type", "is not a type of request")),
        }))
    }

    pub fn is_body(&self) -> bool {
        !matches!(self, Self::Query | Self::None)
    }

    /// Renders the request's body, if there is one. A body of only white space is sent only as plain text.
    pub fn render(&self, content_type: &str, variables: Variables) -> Result<Option<String>> {
        let arguments = variables.members_of;
        let body = match self {
            Self::Custom(field) => render_custom(field, content_type, variables)?,
            Self::Json => exact::to_string(arguments),
            Self::Form => pairs(arguments, |_| true).join("&"),
            Self::Query | Self::None => String::new(),
        };
        if has_other_charset(content_type) && !body.is_ascii() {
            return Err(
                "nothing was sent, since a body is UTF-8 and `content_type` names another charset".into()
            );
        }
        let is_blank = body.trim().is_empty() && escaping_for(content_type) != Escaping::Text;
        Ok(Some(body).filter(|body| !body.is_empty() && !is_blank))
    }
}

fn render_custom(field: &Field, content_type: &str, variables: Variables) -> Result<String> {
    let escaping = escaping_for(content_type);
    let body = field.render(escaping, variables)?;
    let is_one_document = escaping == Escaping::Json && !media_type(content_type).ends_with("ndjson");
    if is_one_document && serde_json::from_str::<IgnoredAny>(&body).is_err() {
        // Rendering as JSON produces the error message. Valid JSON is sent exactly as it was rendered.
        field.render_json(variables)?;
    }
    // A final line break would become part of the last field.
    Ok(if escaping == Escaping::Form { body.trim().to_owned() } else { body })
}

pub fn escaping_for(content_type: &str) -> Escaping {
    match media_type(content_type).as_str() {
        FORM => Escaping::Form,
        json if json.contains("json") => Escaping::Json,
        markup if markup.ends_with("xml") || markup == "text/html" => Escaping::Markup,
        _ => Escaping::Text,
    }
}

/// Arguments as encoded `name=value` pairs. A list repeats its name, and null is left out.
pub fn pairs(arguments: &Value, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut pairs = Vec::new();
    for (name, value) in arguments.as_object().into_iter().flatten().filter(|(name, _)| is_wanted(name)) {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let values = values.iter().filter(|value| !value.is_null());
        pairs.extend(values.map(|value| format!("{}={}", escape(name), escape(&text(value)))));
    }
    pairs
}
