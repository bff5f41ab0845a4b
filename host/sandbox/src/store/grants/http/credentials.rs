//! Puts secrets into a request, and takes their echoes out of its reply.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, COOKIE, GetAll};
use http::{HeaderName, HeaderValue, Request};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use toolcell_catalog::internal::{Destination, SecretValue};
use toolcell_catalog::{Call, SecretScheme};
use wasmtime_wasi_http::{Error, WasiBody};

use super::signature::Signer;
use super::target::{is_allowed, set_target};
use crate::store::grants::secrets;
use crate::store::{PluginBinding, Remedy};

/// A shorter secret, such as an emulator's `token`, would be found in ordinary replies.
const MIN_SCRUBBED: usize = 6;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Overwrites secrets with as many asterisks, so that a reply keeps its length.
#[derive(Default)]
pub(super) struct Scrubber {
    secrets: Vec<String>,
    /// The end of the bytes so far, which is held back because the next piece may complete a secret.
    withheld: Vec<u8>,
}

/// Adds the secrets that are meant for `to` to a request, and returns the scrubber for its reply.
pub(super) async fn attach(
    binding: &PluginBinding,
    call: &Call,
    to: &Destination,
    request: &mut Request<WasiBody>,
) -> Result<Scrubber, Error> {
    let mut scrubber = Scrubber::default();
    if !super::is_encrypted(request.uri()) && !to.is_loopback() {
        return Ok(scrubber);
    }
    for (name, secret) in binding.settings.secrets.iter() {
        if !is_allowed(request, to, &secret.hosts) {
            continue;
        }
        let unusable = || Error::InternalError(Some(format!("the host cannot use the secret '{name}'")));
        let read = secrets::value(binding, call, name, &secret.source).await.map_err(|_| unusable())?;
        let Some(SecretValue { text: value, hosts }) = read else { continue };
        if hosts.is_some_and(|hosts| !is_allowed(request, to, &hosts)) {
            let what =
                format!("the secret '{name}' for {}, which the stored secret's `hosts` lack", to.entry());
            binding.refuse(call, &what, Remedy::None);
            return Err(Error::HttpRequestDenied);
        }
        // The reply must be uncompressed: if it repeats the secret, the scrubber cannot find that in compressed bytes.
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let (header, text) = match &secret.scheme {
            SecretScheme::AwsSigV4(configured) => {
                let signer = Signer::new(&value, configured.as_ref(), to).map_err(|why| {
                    Error::InternalError(Some(format!("the host cannot use the secret '{name}': {why}")))
                })?;
                signer.sign(request).await?;
                for part in signer.private_parts() {
                    scrubber.add(&part);
                }
                continue;
            }
            SecretScheme::Query(parameter) => {
                let query = with_parameter(request.uri().query(), parameter, &value);
                let path = request.uri().path().to_owned();
                set_target(request, &path, Some(&query))?;
                scrubber.add(&value);
                continue;
            }
            SecretScheme::Basic => {
                let encoded = STANDARD.encode(&value);
                scrubber.add(value.split_once(':').unwrap_or_default().1);
                scrubber.add(&encoded);
                (AUTHORIZATION, format!("Basic {encoded}"))
            }
            SecretScheme::Header(header) if header.eq_ignore_ascii_case("cookie") => {
                value
                    .split(';')
                    .filter_map(|it| it.split_once('='))
                    .for_each(|(_, it)| scrubber.add(it.trim()));
                (COOKIE, with_cookies(request.headers().get_all(COOKIE), &value))
            }
            SecretScheme::Header(header) => {
                // The value may start with a scheme, as in `Token abc`, and an echo may lack that.
                scrubber.add(value.rsplit(' ').next().unwrap_or_default());
                (HeaderName::try_from(header).map_err(|_| unusable())?, value.clone())
            }
            _ => (AUTHORIZATION, format!("Bearer {value}")),
        };
        let mut text = HeaderValue::try_from(text).map_err(|_| unusable())?;
        text.set_sensitive(true);
        request.headers_mut().insert(header, text);
        scrubber.add(&value);
    }
    binding.scrubbed.iter().for_each(|secret| scrubber.add(secret));
    scrubber.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    Ok(scrubber)
}

/// Returns the query with a parameter, which takes the place of any that the guest gave that name.
fn with_parameter(query: Option<&str>, name: &str, value: &str) -> String {
    let is_other =
        |pair: &&str| !percent_decode_str(pair.split('=').next().unwrap_or_default()).eq(name.bytes());
    let others = query.unwrap_or_default().split('&').filter(|pair| !pair.is_empty()).filter(is_other);
    let own = format!("{name}={}", utf8_percent_encode(value, RESERVED));
    Vec::from_iter(others.chain([own.as_str()])).join("&")
}

/// Returns the secret's cookies, and then those of the guest's that have other names.
fn with_cookies(given: GetAll<'_, HeaderValue>, secret: &str) -> String {
    let name = |cookie: &str| cookie.split('=').next().unwrap_or_default().trim().to_owned();
    let given = given.iter().filter_map(|it| it.to_str().ok()).flat_map(|it| it.split(';')).map(str::trim);
    let others = given.filter(|cookie| secret.split(';').all(|own| name(own) != name(cookie)));
    Vec::from_iter([secret].into_iter().chain(others)).join("; ")
}

impl Scrubber {
    /// Adds a secret to look for, also as it is escaped in JSON and in a URL.
    fn add(&mut self, secret: &str) {
        let in_json = secret.replace('\\', r"\\").replace('"', r#"\""#);
        let in_url = utf8_percent_encode(secret, RESERVED).to_string();
        for spelling in [secret.to_owned(), in_json.replace('/', r"\/"), in_json, in_url] {
            if secret.len() >= MIN_SCRUBBED && !self.secrets.contains(&spelling) {
                self.secrets.push(spelling);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// Whether a header's name, which is always in lower case, contains a secret.
    pub fn is_in_name(&self, name: &HeaderName) -> bool {
        self.secrets.iter().any(|secret| name.as_str().contains(&secret.to_ascii_lowercase()))
    }

    pub fn scrub(&self, bytes: &mut [u8]) {
        for secret in &self.secrets {
            let found: Vec<_> = memchr::memmem::find_iter(bytes, secret).collect();
            for start in found {
                bytes[start..start + secret.len()].fill(b'*');
            }
        }
    }

    /// Takes the next piece of a body, and returns the bytes that are safe to pass on so far.
    pub fn feed(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.withheld);
        bytes.extend_from_slice(piece);
        self.scrub(&mut bytes);
        let longest = self.secrets.first().map_or(0, String::len);
        let begins_one =
            |start: &usize| self.secrets.iter().any(|it| it.as_bytes().starts_with(&bytes[*start..]));
        let safe = (bytes.len().saturating_sub(longest)..bytes.len()).find(begins_one).unwrap_or(bytes.len());
        self.withheld = bytes.split_off(safe);
        bytes
    }

    pub fn finish(self) -> Vec<u8> {
        self.withheld
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escaped_echo_is_scrubbed_and_a_common_word_is_not() {
        let (mut scrubber, mut reply) =
            (Scrubber::default(), *br#"a/b"c+ a\/b\"c+ a/b\"c+ a%2Fb%22c%2B next_token"#);
        ["a/b\"c+", "token"].into_iter().for_each(|secret| scrubber.add(secret));
        scrubber.scrub(&mut reply);
        assert_eq!(&reply, b"****** ******** ******* ************ next_token");
    }

    #[test]
    fn an_echo_is_scrubbed_however_it_is_cut() {
        for size in 1..30 {
            let mut scrubber =
                Scrubber { secrets: vec!["s3cr3t".into(), "k3y".into()], withheld: Vec::new() };
            let pieces = b"ss3cr3t, k3ys3cr3t and s3c".chunks(size);
            let mut passed: Vec<u8> = pieces.flat_map(|piece| scrubber.feed(piece)).collect();
            passed.extend(scrubber.finish());
            assert_eq!(passed, b"s******, ********* and s3c", "{size}");
        }
    }
}
