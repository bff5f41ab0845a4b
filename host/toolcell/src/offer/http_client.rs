//! The HTTP client for the host's own requests.

use std::sync::Arc;

use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Response};
use serde_json::Value;

/// The most bytes of a reply that [`read_json`] takes.
const MAX_JSON: usize = 1 << 20;

/// A client that follows no redirect, which would carry the headers away.
pub fn http_client() -> ClientBuilder {
    let tls = Arc::unwrap_or_clone(toolcell_sandbox::tls());
    reqwest::Client::builder().tls_backend_preconfigured(tls).redirect(Policy::none()).no_proxy()
}

/// Reads a small JSON reply, such as an identity provider's. The error completes a sentence about the server.
pub async fn read_json(mut response: Response) -> Result<Value, String> {
    let (status, mut bytes) = (response.status(), Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_JSON {
            return Err("sent a reply of more than 1 MiB".to_owned());
        }
    }
    serde_json::from_slice(&bytes).map_err(|_| format!("answered {status}, without JSON"))
}

/// Completes a sentence about a server that a request did not reach. It leaves the URL out, which may hold a secret.
pub fn unreachable(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    format!("cannot be reached: {}", causes.last().unwrap_or(&error))
}
