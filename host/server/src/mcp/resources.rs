//! Context providers as MCP resources.

use percent_encoding::percent_decode_str;
use rmcp::ErrorData;
use rmcp::model::{Resource, ResourceTemplate};
use serde_json::{Map, Value, json};
use toolcell::{CallOptions, Catalog, Provider};
use toolcell_catalog::internal::text::clip;

use super::protocol_error;
use crate::caller::CallerScope;
use crate::reply::{Encoding, Reply};

/// The URI prefix under which every provider has its name. No plugin may claim a URI below it, and so pose as another.
const URI_PREFIX: &str = "toolcell://context/";

fn own_uri<'a>(provider: &Provider<'a>) -> Option<&'a str> {
    provider.uri().filter(|uri| uri.contains(':') && !uri.starts_with(URI_PREFIX))
}

fn uri(provider: &Provider) -> String {
    own_uri(provider).map_or_else(|| format!("{URI_PREFIX}{}", provider.name()), str::to_owned)
}

fn is_template(provider: &Provider) -> bool {
    own_uri(provider).is_some_and(|uri| uri.contains('{'))
}

pub(super) fn fixed(catalog: &Catalog) -> Vec<Resource> {
    let resource = |it: Provider| {
        Resource::new(uri(&it), it.name()).with_description(it.description()).with_mime_type(it.media_type())
    };
    catalog.providers().filter(|it| !is_template(it)).map(resource).collect()
}

pub(super) fn templates(catalog: &Catalog) -> Vec<ResourceTemplate> {
    let template = |it: Provider| {
        ResourceTemplate::new(uri(&it), it.name())
            .with_description(it.description())
            .with_mime_type(it.media_type())
    };
    catalog.providers().filter(is_template).map(template).collect()
}

/// The provider of a URI, and its request. A fixed URI comes before a template that also fits.
pub(super) fn find<'a>(catalog: &'a Catalog, uri: &str) -> Option<(Provider<'a>, Map<String, Value>)> {
    if let Some(rest) = uri.strip_prefix(URI_PREFIX) {
        let (name, query) = rest.split_once('?').unwrap_or((rest, ""));
        let members = query.split('&').filter_map(|pair| pair.split_once('='));
        let request = members.map(|(key, value)| (decode(key), decode(value).into())).collect();
        return Some((catalog.providers().find(|it| it.name() == name)?, request));
    }
    let matching = catalog.providers().filter_map(|it| Some((it, match_template(own_uri(&it)?, uri)?)));
    matching.min_by_key(|(_, request)| request.len())
}

/// Reads a resource, and returns the JSON list of its contents.
pub(super) async fn read(
    catalog: &Catalog,
    uri: &str,
    options: CallOptions,
    view: &CallerScope,
) -> Result<Reply, ErrorData> {
    let (provider, request) = find(catalog, uri).ok_or_else(|| {
        let uri = clip(uri, 500);
        ErrorData::resource_not_found(format!("there is no resource '{uri}'"), Some(json!({"uri": uri})))
    })?;
    let text =
        catalog.provide(provider.name(), Value::Object(request), options).await.map_err(protocol_error)?;
    let (uri, media_type) = (json!(uri), json!(provider.media_type()));
    let member = if provider.is_binary() { "blob" } else { "text" };
    let start = format!(r#"[{{"uri":{uri},"mimeType":{media_type},"{member}":""#);
    let (start, text) = (view.counted(start.into()), view.counted(text.into()));
    Ok(Reply::default().text(start).with(Encoding::Escaped, text).text(r#""}]"#))
}

/// Matches a URI against a template. Each `{part}` takes the text up to what follows it in the template.
fn match_template(template: &str, uri: &str) -> Option<Map<String, Value>> {
    let mut pieces = template.split('{').peekable();
    let mut request = Map::new();
    let mut rest = uri.strip_prefix(pieces.next()?)?;
    while let Some(piece) = pieces.next() {
        let (name, literal) = piece.split_once('}')?;
        let value;
        (value, rest) = match pieces.peek() {
            Some(_) => rest.split_once(literal)?,
            None => (rest.strip_suffix(literal)?, ""),
        };
        request.insert(name.to_owned(), decode(value).into());
    }
    rest.is_empty().then_some(request)
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_gives_its_parts() {
        for (template, uri, expected) in [
            ("a://x", "a://x", json!({})),
            ("a://x", "a://xy", json!(null)),
            ("a://{id}/data", "a://1%2F2/data", json!({"id": "1/2"})),
            ("a://{id}/data", "a://1/other", json!(null)),
            ("a://{shelf}/{title}", "a://top/x/y", json!({"shelf": "top", "title": "x/y"})),
            ("a://{open", "a://1", json!(null)),
        ] {
            assert_eq!(json!(match_template(template, uri)), expected, "{template} {uri}");
        }
    }
}
