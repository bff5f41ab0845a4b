//! The one origin that a tool may send requests to.

use connector_kit::{Endpoint, Members, excerpt, origin_of};
use toolcell_sdk::Result;

pub struct Address {
    /// The origin of the record's `url`.
    url_origin: String,
    /// The record's `endpoint`, or else the origin of its `url`.
    endpoint: Endpoint,
}

impl Address {
    pub fn read(body: Members, url: &str) -> Result<Self> {
        let url_origin = fixed_origin(url).map_err(|message| body.invalid("url", message))?;
        let endpoint = match Endpoint::given(body) {
            Ok(Some(endpoint)) => endpoint,
            // `check` reports an invalid `endpoint` itself, so no saved record has one.
            _ => Endpoint::parse(&url_origin).map_err(|message| body.invalid("url", message))?,
        };
        Ok(Self { url_origin, endpoint })
    }

    pub fn origin(&self) -> &str {
        self.endpoint.origin()
    }

    pub fn has_origin(&self, origin: &str) -> bool {
        origin == self.url_origin || origin == self.origin()
    }

    /// The URL to request for one of the record's URLs, which `endpoint` may override. Any other origin is an error.
    pub fn locate(&self, url: &str) -> Result<String> {
        match origin_of(url).map_err(|why| format!("the link '{}' {why}", redacted(url)))? {
            origin if origin == self.url_origin => Ok(self.endpoint.url(split_origin(url).1)),
            origin if origin == self.origin() => Ok(url.to_owned()),
            origin => Err(format!(
                "a link leads to another origin, {}, and was not followed; this tool reaches only {}",
                excerpt(&origin),
                self.origin()
            )
            .into()),
        }
    }

    /// The URL to request for a link in a reply. A link on the endpoint's origin already includes the endpoint's path.
    pub fn locate_link(&self, link: &str) -> Result<String> {
        if origin_of(link).is_ok_and(|it| it == self.origin()) {
            Ok(link.to_owned())
        } else {
            self.locate(link)
        }
    }
}

/// The origin of a URL template. It must be written out, so that no argument can change it.
pub fn fixed_origin(source: &str) -> Result<String, &'static str> {
    if split_origin(source).0.contains('{') {
        return Err("must have its scheme, host and port written out; use templates after the first / or ?");
    }
    origin_of(source)
}

fn split_origin(url: &str) -> (&str, &str) {
    let host = url.find("://").map_or(0, |offset| offset + 3);
    url.split_at(url[host..].find(['/', '?', '#']).map_or(url.len(), |end| host + end))
}

/// A URL for an error message, without its query and any password.
fn redacted(url: &str) -> String {
    let before_query = url.split('?').next().unwrap_or_default();
    excerpt(before_query.rsplit('@').next().unwrap_or_default())
}
