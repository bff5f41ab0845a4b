//! Puts secrets into a request, and takes their echoes out of its reply.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION};
use http::{HeaderName, HeaderValue, Request};
use toolcell_catalog::{Call, Destination, SecretScheme};
use wasmtime_wasi_http::{Error, WasiBody};

use crate::grants::secrets;
use crate::role::Role;

/// Overwrites secrets with as many asterisks, so that a reply keeps its length.
#[derive(Default)]
pub(super) struct Scrubber {
    secrets: Vec<String>,
    /// The end of what came so far, which the next piece may turn into a secret.
    held: Vec<u8>,
}

pub(super) async fn attach(
    role: &Role,
    call: &Call,
    to: &Destination,
    request: &mut Request<WasiBody>,
) -> Result<Scrubber, Error> {
    let mut scrubber = Scrubber::default();
    if !super::is_encrypted(request.uri()) && !to.is_loopback() {
        return Ok(scrubber);
    }
    for (name, secret) in role.settings.secrets.iter().filter(|(_, secret)| to.is_in(&secret.hosts)) {
        let unusable = || Error::InternalError(Some(format!("the host cannot use the secret '{name}'")));
        let Some(value) = secrets::value(role, call, name, secret).await.map_err(|_| unusable())? else {
            continue;
        };
        let (header, text) = match &secret.scheme {
            SecretScheme::Basic => {
                let encoded = STANDARD.encode(&value);
                let password = value.split_once(':').map(|(_, it)| it.to_owned()).filter(|it| it.len() >= 8);
                scrubber.secrets.extend(password.into_iter().chain([encoded.clone()]));
                (AUTHORIZATION, format!("Basic {encoded}"))
            }
            SecretScheme::Header(header) => {
                (HeaderName::try_from(header).map_err(|_| unusable())?, value.clone())
            }
            _ => (AUTHORIZATION, format!("Bearer {value}")),
        };
        let mut text = HeaderValue::try_from(text).map_err(|_| unusable())?;
        text.set_sensitive(true);
        request.headers_mut().insert(header, text);
        // A compressed echo would pass the scrubber.
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        scrubber.secrets.push(value);
    }
    scrubber.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    Ok(scrubber)
}

impl Scrubber {
    pub fn is_idle(&self) -> bool {
        self.secrets.is_empty()
    }

    /// A header's name has lost its letter case.
    pub fn is_in_name(&self, name: &HeaderName) -> bool {
        self.secrets.iter().any(|secret| name.as_str().contains(&secret.to_ascii_lowercase()))
    }

    pub fn scrub(&self, bytes: &mut [u8]) {
        for secret in &self.secrets {
            let found: Vec<_> = memchr::memmem::find_iter(bytes, secret).collect();
            found.into_iter().for_each(|start| bytes[start..start + secret.len()].fill(b'*'));
        }
    }

    /// Gives what is safe to pass on so far.
    pub fn feed(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend_from_slice(piece);
        self.scrub(&mut bytes);
        let longest = self.secrets.first().map_or(0, String::len);
        let begins_one =
            |start: &usize| self.secrets.iter().any(|it| it.as_bytes().starts_with(&bytes[*start..]));
        let safe = (bytes.len().saturating_sub(longest)..bytes.len()).find(begins_one).unwrap_or(bytes.len());
        self.held = bytes.split_off(safe);
        bytes
    }

    pub fn finish(self) -> Vec<u8> {
        self.held
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_is_scrubbed_however_it_is_cut() {
        for size in 1..30 {
            let mut scrubber = Scrubber { secrets: vec!["s3cr3t".into(), "k3y".into()], held: Vec::new() };
            let pieces = b"ss3cr3t, k3ys3cr3t and s3c".chunks(size);
            let mut passed: Vec<u8> = pieces.flat_map(|piece| scrubber.feed(piece)).collect();
            passed.extend(scrubber.finish());
            assert_eq!(passed, b"s******, ********* and s3c", "{size}");
        }
    }
}
