//! The console's static files. They hold no data, so they need no key.

use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};

/// The name, media type and content of each file.
const FILES: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/console.rs"));
/// The console shows untrusted text while it holds an admin's key. If such text were ever parsed as markup, this policy
/// would keep it from running or sending anything.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'";

pub(super) fn file(path: &str) -> Option<Response> {
    let name = if path == "/" { "index.html" } else { path.strip_prefix("/console/")? };
    let &(_, media_type, content) = FILES.iter().find(|file| file.0 == name)?;
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-cache"),
    ];
    Some((headers, content).into_response())
}
