//! Writes a value in one of OpenAPI's styles.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use toolcell_sdk::{Value, exact, http};

use crate::operation::{Style, Styling};

/// With `allowReserved`, only what would end the value or change its meaning in a query is escaped.
const IN_QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'&').add(b'+');
const IN_COOKIE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%').add(b',').add(b';').add(b'\\');

#[derive(Clone, Copy, PartialEq)]
pub enum Escape {
    /// Everything but letters, digits and `-._~`.
    Url,
    Reserved,
    Cookie,
    Nothing,
}

/// A value's members, as texts. A null among them is left out, and a nested value is JSON.
enum Members<'v> {
    One(Cow<'v, str>),
    Listed(Vec<Cow<'v, str>>),
    Named(Vec<(&'v str, Cow<'v, str>)>),
}

impl Escape {
    pub fn for_query(styling: Styling) -> Self {
        if styling.allow_reserved { Self::Reserved } else { Self::Url }
    }

    pub fn value(self, text: &str) -> String {
        match self {
            Self::Url => http::escape(text),
            Self::Reserved => utf8_percent_encode(text, IN_QUERY).to_string(),
            Self::Cookie => utf8_percent_encode(text, IN_COOKIE).to_string(),
            Self::Nothing => text.to_owned(),
        }
    }

    pub fn name(self, text: &str) -> String {
        match self {
            Self::Url | Self::Reserved => http::escape(text),
            Self::Cookie => self.value(text).replace('=', "%3D"),
            Self::Nothing => text.to_owned(),
        }
    }
}

/// A string as it is, and any other value as JSON.
pub fn text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| exact::to_string(value).into(), Cow::from)
}

/// The members of an object that are not null. A long number is no object, though it is held in one.
pub fn fields(value: &Value) -> Option<impl Iterator<Item = (&str, &Value)>> {
    let members = value.as_object().filter(|_| exact::digits(value).is_none())?;
    Some(members.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.as_str(), value)))
}

impl<'v> Members<'v> {
    fn of(value: &'v Value) -> Self {
        match (value, fields(value)) {
            (Value::Array(items), _) => {
                Self::Listed(items.iter().filter(|it| !it.is_null()).map(text).collect())
            }
            (_, Some(fields)) => Self::Named(fields.map(|(name, value)| (name, text(value))).collect()),
            _ => Self::One(text(value)),
        }
    }

    /// Joins the members, with a name before each value that has one.
    fn joined(&self, style: Style, escape: Escape) -> Result<String, String> {
        let texts: Vec<&str> = match self {
            Self::One(text) => return Ok(escape.value(text)),
            Self::Listed(items) => items.iter().map(|item| &**item).collect(),
            Self::Named(fields) => fields.iter().flat_map(|(name, value)| [*name, value]).collect(),
        };
        let delimiter = match style {
            Style::SpaceDelimited => " ",
            Style::PipeDelimited => "|",
            Style::TabDelimited => "\t",
            _ => ",",
        };
        // Any delimiter but a comma is escaped itself, so a server could not tell it from one in an item.
        if delimiter != "," && texts.iter().any(|text| text.contains(delimiter)) {
            return Err(format!("an item may not contain {delimiter:?}, which separates the items"));
        }
        let delimiter = if delimiter == "," { delimiter.to_owned() } else { escape.value(delimiter) };
        Ok(Vec::from_iter(texts.into_iter().map(|text| escape.value(text))).join(&delimiter))
    }
}

/// The escaped names and values that a value gives in a query, a cookie or a form. An empty list or object gives none.
pub fn pairs(
    name: &str,
    value: &Value,
    styling: Styling,
    escape: Escape,
) -> Result<Vec<(String, String)>, String> {
    let pair = |name: &str, text: &str| (escape.name(name), escape.value(text));
    if styling.style == Style::DeepObject {
        let mut pairs = Vec::new();
        flatten(name, value, &mut |name, text| pairs.push(pair(name, text)));
        return Ok(pairs);
    }
    Ok(match Members::of(value) {
        Members::Listed(items) if styling.explode || items.is_empty() => {
            items.iter().map(|item| pair(name, item)).collect()
        }
        Members::Named(fields) if styling.explode || fields.is_empty() => {
            fields.iter().map(|(name, value)| pair(name, value)).collect()
        }
        members => vec![(escape.name(name), members.joined(styling.style, escape)?)],
    })
}

/// Visits each plain value under a name such as `items[0][price]`.
fn flatten(name: &str, value: &Value, visit: &mut impl FnMut(&str, &str)) {
    if let Value::Array(items) = value {
        for (index, item) in items.iter().filter(|it| !it.is_null()).enumerate() {
            flatten(&format!("{name}[{index}]"), item, visit);
        }
    } else if let Some(fields) = fields(value) {
        fields.for_each(|(key, member)| flatten(&format!("{name}[{key}]"), member, visit));
    } else {
        visit(name, &text(value));
    }
}

/// The text that a value gives in a path or a header.
pub fn expand(name: &str, value: &Value, styling: Styling, escape: Escape) -> Result<String, String> {
    let (prefix, separator) = match styling.style {
        Style::Label => (".", "."),
        Style::Matrix => (";", ";"),
        _ => ("", ","),
    };
    let named = |name: &str, text: String| match text.is_empty() && styling.style == Style::Matrix {
        true => escape.name(name),
        false => format!("{}={text}", escape.name(name)),
    };
    let own = |text: String| if styling.style == Style::Matrix { named(name, text) } else { text };
    let parts = match Members::of(value) {
        Members::Listed(items) if styling.explode => items.iter().map(|it| own(escape.value(it))).collect(),
        Members::Named(fields) if styling.explode => {
            fields.iter().map(|(name, value)| named(name, escape.value(value))).collect()
        }
        members => vec![own(members.joined(styling.style, escape)?)],
    };
    Ok(format!("{prefix}{}", parts.join(separator)))
}

/// Pairs as `name=value`, with `separator` between them.
pub fn join(pairs: &[(String, String)], separator: &str) -> String {
    Vec::from_iter(pairs.iter().map(|(name, value)| format!("{name}={value}"))).join(separator)
}
