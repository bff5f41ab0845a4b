//! The headers of a server that hold stored secrets. They are read again for each call, since a token expires.

use parking_lot::Mutex;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use toolcell_catalog::internal::{Destination, SecretValue, find_stored_secret};
use toolcell_catalog::{Error, ErrorKind, Result};

use super::connection::ConnectionState;
use crate::config::template;

/// A connection's latest headers.
#[derive(Default)]
pub(super) struct StoredHeaders(Mutex<FilledHeaders>);

#[derive(Default)]
pub(super) struct FilledHeaders {
    headers: HeaderMap,
    /// The secrets in those headers, which messages must not show.
    secrets: Vec<String>,
}

impl StoredHeaders {
    pub fn set(&self, filled: FilledHeaders) {
        *self.0.lock() = filled;
    }

    pub fn current(&self) -> HeaderMap {
        self.0.lock().headers.clone()
    }

    pub fn secrets(&self) -> Vec<String> {
        self.0.lock().secrets.clone()
    }
}

impl ConnectionState {
    /// Reads the secrets for a user's connection to this server, or for the scope's own.
    pub async fn read_stored_headers(&self, user: Option<&str>) -> Result<FilledHeaders> {
        let (mut headers, mut secrets) = (HeaderMap::new(), Vec::new());
        for (name, written) in self.server.stored_headers_for(user.is_some()) {
            let (mut text, mut rest) = (String::new(), written.as_str());
            while let Some((before, secret, after)) = find_stored_secret(rest) {
                let missing = || denied("this host has no database of stored secrets".to_owned());
                let store = self.host.context.stored_secrets.as_ref().ok_or_else(missing)?;
                let value = store.read(&self.scope, user, &secret).await?;
                self.check_destination(&secret.name, &value)?;
                text.extend([before, &value.text]);
                secrets.push(value.text);
                rest = after;
            }
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(text + rest).ok());
            let (name, mut value) =
                header.ok_or_else(|| denied(format!("the header '{name}' is not valid")))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(FilledHeaders { headers, secrets })
    }

    fn check_destination(&self, name: &str, value: &SecretValue) -> Result<()> {
        let url =
            self.server.url.as_ref().and_then(|url| Url::parse(&template::spell(url, &self.scope)).ok());
        let is_allowed = url.is_some_and(|url| {
            let to = Destination::new(
                url.host_str().unwrap_or_default(),
                url.port_or_known_default().unwrap_or(0),
            );
            to.is_secure_with(url.scheme())
                && value.hosts.as_ref().is_none_or(|hosts| to.takes("POST", url.path(), hosts))
        });
        if is_allowed {
            return Ok(());
        }
        Err(denied(format!(
            "the secret '{name}' goes only to a `url` that is written out, has https or is on this machine, and is \
             among the secret's `hosts` if it has any"
        )))
    }
}

fn denied(message: String) -> Error {
    Error::new(ErrorKind::Denied, message)
}
