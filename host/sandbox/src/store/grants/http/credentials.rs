//! Puts secrets into a request.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, COOKIE, GetAll};
use http::{HeaderName, HeaderValue, Request};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use toolcell_catalog::internal::{Destination, SecretValue};
use toolcell_catalog::{Call, SecretScheme};
use wasmtime_wasi_http::{Error, WasiBody};

use super::scrubber::Scrubber;
use super::signature::Signer;
use super::target::{is_allowed, set_target};
use crate::store::grants::secrets;
use crate::store::{PluginBinding, Remedy};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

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
                    scrubber.look_for(&part);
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
