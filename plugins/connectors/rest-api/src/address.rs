//! The one origin that a tool reaches.

use connector_kit::{Endpoint, Members, excerpt, origin_of};
use toolcell_sdk::Result;

pub struct Address {
    /// The origin of the record's `url`.
    written: String,
    /// The record's `endpoint`, or else that origin.
    endpoint: Endpoint,
}

impl Address {
    pub fn read(body: Members, url: &str) -> Result<Self> {
        let written = fixed_origin(url).map_err(|message| body.fault("url", message))?;
        let endpoint = match Endpoint::given(body) {
            Ok(Some(endpoint)) => endpoint,
            // `check` has blamed a bad `endpoint` already, so no saved record has one.
            _ => Endpoint::parse(&written).map_err(|message| body.fault("url", message))?,
        };
        Ok(Self { written, endpoint })
    }

    pub fn origin(&self) -> &str {
        self.endpoint.origin()
    }

    pub fn has_origin(&self, origin: &str) -> bool {
        origin == self.written || origin == self.origin()
    }

    /// Where a URL of the record really goes.
    pub fn locate(&self, url: &str) -> Result<String> {
        match origin_of(url).map_err(|fault| format!("the link '{}' {fault}", describe(url)))? {
            origin if origin == self.written => Ok(self.endpoint.url(split_origin(url).1)),
            origin if origin == self.origin() => Ok(url.to_owned()),
            origin => Err(format!(
                "a link leads to another origin, {}, and was not followed; this tool reaches only {}",
                excerpt(&origin),
                self.origin()
            )
            .into()),
        }
    }

    /// Where a link in a reply goes. One on the endpoint's origin has the endpoint's path already.
    pub fn locate_link(&self, link: &str) -> Result<String> {
        if origin_of(link).is_ok_and(|it| it == self.origin()) {
            Ok(link.to_owned())
        } else {
            self.locate(link)
        }
    }
}

/// The origin of a URL template, which no value may change.
pub fn fixed_origin(source: &str) -> Result<String, &'static str> {
    if split_origin(source).0.contains('{') {
        return Err("must have its scheme, host and port written out; use templates after the first / or ?");
    }
    origin_of(source)
}

fn split_origin(url: &str) -> (&str, &str) {
    let host = url.find("://").map_or(0, |place| place + 3);
    url.split_at(url[host..].find(['/', '?', '#']).map_or(url.len(), |end| host + end))
}

/// Leaves out the query and any password.
fn describe(url: &str) -> String {
    let before_query = url.split('?').next().unwrap_or_default();
    excerpt(before_query.rsplit('@').next().unwrap_or_default())
}
