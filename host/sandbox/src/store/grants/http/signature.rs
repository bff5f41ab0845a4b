//! Signs a request for AWS, with Signature Version 4.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use http::header::{CONTENT_TYPE, HOST};
use http::{HeaderValue, Request};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use toolcell_catalog::BoxError;
use toolcell_catalog::internal::Destination;
use wasmtime_wasi_http::{Error, WasiBody};

/// The signature covers the body, so the host holds all of it.
const MAX_BODY: usize = 8 << 20;
/// Real keys are longer than this. An emulator's key, such as `test`, would be found in every reply.
const MIN_SCRUBBED: usize = 16;

pub(super) struct Signer<'a> {
    credentials: Credentials,
    region: &'a str,
    service: &'a str,
}

impl<'a> Signer<'a> {
    pub fn new(
        value: &str,
        configured: Option<&'a (String, String)>,
        to: &'a Destination,
    ) -> Result<Self, &'static str> {
        let mut parts = value.splitn(3, ':');
        let (Some(id), Some(secret)) = (parts.next(), parts.next()) else {
            return Err("it must be KEY_ID:SECRET");
        };
        let named = configured.map(|(region, service)| (region.as_str(), service.as_str()));
        let (region, service) = named.or_else(|| region_and_service(&to.name)).ok_or(
            r#"this host's name has no region and service, so it needs as = "aws-sigv4:REGION:SERVICE""#,
        )?;
        let credentials = Credentials::new(id, secret, parts.next().map(str::to_owned), None, "toolcell");
        Ok(Self { credentials, region, service })
    }

    pub fn private_parts(&self) -> impl Iterator<Item = String> {
        let keys = &self.credentials;
        let parts = [keys.access_key_id(), keys.secret_access_key()].into_iter().chain(keys.session_token());
        parts.filter(|part| part.len() >= MIN_SCRUBBED).map(str::to_owned)
    }

    pub async fn sign(&self, request: &mut Request<WasiBody>) -> Result<(), Error> {
        let body = Limited::new(std::mem::take(request.body_mut()), MAX_BODY).collect().await;
        let body = body.map_err(|error| match error.is::<LengthLimitError>() {
            true => Error::HttpRequestBodySize(Some(MAX_BODY as u64)),
            false => Error::ConnectionTerminated,
        });
        let body = body?.to_bytes();
        // The cause could quote a credential.
        self.add_headers(request, &body)
            .map_err(|_| Error::InternalError(Some("the host could not sign the request".to_owned())))?;
        *request.body_mut() = Full::new(body).map_err(|never| match never {}).boxed_unsync();
        Ok(())
    }

    fn add_headers(&self, request: &mut Request<WasiBody>, body: &[u8]) -> Result<(), BoxError> {
        let mut settings = SigningSettings::default();
        if self.service == "s3" {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        }
        let identity = self.credentials.clone().into();
        let params = SigningParams::builder().identity(&identity).region(self.region).name(self.service);
        let params = params.time(SystemTime::now()).settings(settings).build()?.into();

        // The `Host` header is set here, so that exactly the text that is signed is sent.
        let host = HeaderValue::try_from(request.uri().authority().ok_or("no host")?.as_str())?;
        request.headers_mut().insert(HOST, host);
        let covered = request
            .headers()
            .iter()
            .filter(|(name, _)| [HOST, CONTENT_TYPE].contains(name) || name.as_str().starts_with("x-amz-"));
        let covered = covered.map(|(name, value)| Ok((name.as_str(), str::from_utf8(value.as_bytes())?)));
        let covered = covered.collect::<Result<Vec<_>, BoxError>>()?.into_iter();
        let (method, url) = (request.method().as_str(), request.uri().to_string());
        let signed = sign(SignableRequest::new(method, url, covered, SignableBody::Bytes(body))?, &params)?;
        for header in signed.into_parts().0.into_parts().0 {
            let mut value = HeaderValue::try_from(header.value())?;
            value.set_sensitive(true);
            request.headers_mut().insert(header.name(), value);
        }
        Ok(())
    }
}

/// Returns the region and the service in a host name that ends like `sns.eu-west-1.amazonaws.com`.
fn region_and_service(host: &str) -> Option<(&str, &str)> {
    let mut labels = host.strip_suffix(".cn").unwrap_or(host).strip_suffix(".amazonaws.com")?.rsplit('.');
    let (region, service) = match labels.next()? {
        region if region.ends_with(|c: char| c.is_ascii_digit()) && region.contains('-') => {
            (region, labels.next()?)
        }
        global => ("us-east-1", global),
    };
    Some((region, if service == "email" { "ses" } else { service }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_name_tells_its_region_and_service() {
        for (host, expected) in [
            ("sns.eu-west-1.amazonaws.com", Some(("eu-west-1", "sns"))),
            ("my.bucket.s3.cn-north-1.amazonaws.com.cn", Some(("cn-north-1", "s3"))),
            ("email.us-east-2.amazonaws.com", Some(("us-east-2", "ses"))),
            ("bucket.s3.amazonaws.com", Some(("us-east-1", "s3"))),
            ("sns.eu-west-1.amazonaws.com.evil.test", None),
        ] {
            assert_eq!(region_and_service(host), expected, "{host}");
        }
    }
}
