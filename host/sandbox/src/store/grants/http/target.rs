//! Holds a request's method and path to the entries of a `hosts` list.

use http::{Request, Uri};
use toolcell_catalog::HostPattern;
use toolcell_catalog::internal::{Destination, normalize_path};
use wasmtime_wasi_http::{Error, WasiBody};

/// Many servers take the method from one of these headers in place of the real one.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

/// Rewrites the path to the form that is checked, so that the server cannot read it as another.
pub(super) fn normalize(request: &mut Request<WasiBody>) -> Result<(), Error> {
    let uri = request.uri().clone();
    let path = normalize_path(uri.path());
    if path == uri.path() { Ok(()) } else { set_target(request, &path, uri.query()) }
}

pub(super) fn is_allowed(request: &Request<WasiBody>, to: &Destination, patterns: &[HostPattern]) -> bool {
    methods(request).all(|method| to.takes(method, request.uri().path(), patterns))
}

pub(super) fn is_safe(request: &Request<WasiBody>) -> bool {
    methods(request).all(|method| ["GET", "HEAD", "OPTIONS"].contains(&method))
}

/// Every method that a server could take the request to have.
fn methods(request: &Request<WasiBody>) -> impl Iterator<Item = &str> {
    let overrides = METHOD_OVERRIDES.iter().flat_map(|name| request.headers().get_all(*name));
    overrides.map(|it| it.to_str().unwrap_or_default()).chain([request.method().as_str()])
}

pub(super) fn set_target(
    request: &mut Request<WasiBody>,
    path: &str,
    query: Option<&str>,
) -> Result<(), Error> {
    let target = query.map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"));
    let mut parts = request.uri().clone().into_parts();
    parts.path_and_query = Some(target.parse().map_err(|_| Error::HttpRequestUriInvalid)?);
    *request.uri_mut() = Uri::from_parts(parts).map_err(|_| Error::HttpRequestUriInvalid)?;
    Ok(())
}
