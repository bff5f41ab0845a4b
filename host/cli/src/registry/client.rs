//! Talks to one repository, and words what goes wrong.

use std::io::{self, ErrorKind};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as Failure, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, RegistryOperation};
use reqwest::header::HeaderValue;
use toolcell_catalog::text::{clip, duration, one_line, size};

use super::artifact::{Artifact, Listed, digest_of};
use super::{Address, credentials};

/// For an answer, and for each piece of a download.
const PATIENCE: Duration = Duration::from_secs(30);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(1800);
const UPLOAD_PIECE: usize = 64 << 10;
/// What is no artifact is asked for too, or a registry would say that there is nothing.
const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];

pub struct Registry<'a> {
    client: Client,
    credentials: RegistryAuth,
    address: &'a Address,
}

impl<'a> Registry<'a> {
    pub fn new(address: &'a Address) -> Result<Self> {
        // The library builds its own TLS client, from the process's provider. It may be installed already.
        #[allow(deprecated, reason = "as in the sandbox's `tls`")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut config = ClientConfig {
            protocol: if address.is_plain { ClientProtocol::Http } else { ClientProtocol::Https },
            use_monolithic_push: true,
            connect_timeout: Some(PATIENCE / 3),
            user_agent: concat!("toolcell/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        };
        if address.is_loopback() {
            // To name a proxy and exempt every host is the one way to turn off those of the environment.
            config.http_proxy = Some(format!("http://{}", address.reference.registry()));
            config.no_proxy = Some("*,0.0.0.0/0,::/0".to_owned());
        }
        let client = Client::try_from(config)
            .context("cannot set up HTTPS. Install your system's root certificates")?;
        Ok(Self { client, credentials: credentials::of(address), address })
    }

    /// Gives the manifest's digest.
    pub async fn push(&self, artifact: &Artifact) -> Result<String> {
        let (client, reference) = (&self.client, &self.address.reference);
        self.ask(PATIENCE, client.auth(reference, &self.credentials, RegistryOperation::Push)).await?;
        for (blob, bar) in [
            (&artifact.config, ProgressBar::hidden()),
            (&artifact.wasm, progress(artifact.wasm.len() as u64)),
        ] {
            let (digest, length) = (digest_of(blob), Some(blob.len() as u64));
            let pieces: Vec<Bytes> = blob.chunks(UPLOAD_PIECE).map(|piece| blob.slice_ref(piece)).collect();
            let pieces = stream::iter(pieces).inspect(move |piece| bar.inc(piece.len() as u64)).map(Ok);
            self.ask(UPLOAD_TIMEOUT, client.push_blob_stream(reference, pieces, &digest, length)).await?;
        }
        let media_type = HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
        self.ask(PATIENCE, client.push_manifest_raw(reference, artifact.manifest.clone(), media_type))
            .await?;
        Ok(digest_of(&artifact.manifest))
    }

    /// With its digest. The library has checked it against the reference's, if that has one.
    pub async fn manifest(&self) -> Result<(Listed, String)> {
        let (client, reference) = (&self.client, &self.address.reference);
        self.ask(PATIENCE, client.auth(reference, &self.credentials, RegistryOperation::Pull)).await?;
        let (manifest, _) = self
            .ask(PATIENCE, client.pull_manifest_raw(reference, &self.credentials, &MANIFEST_TYPES))
            .await?;
        Ok((Listed::in_manifest(&manifest)?, digest_of(&manifest)))
    }

    pub async fn download(&self, layer: &Listed) -> Result<Vec<u8>> {
        let mut pieces =
            self.ask(PATIENCE, self.client.pull_blob_stream(&self.address.reference, &*layer.digest)).await?;
        let (mut wasm, bar) = (Vec::new(), progress(layer.size));
        while (wasm.len() as u64) < layer.size {
            let piece = tokio::time::timeout(PATIENCE, pieces.next()).await;
            let piece = piece.unwrap_or_else(|_| Some(Err(io::Error::from(ErrorKind::TimedOut))));
            let Some(Ok(piece)) = piece else {
                bail!(
                    "the download was cut off after {} of {}. Try again.",
                    size(wasm.len() as u64),
                    size(layer.size)
                );
            };
            wasm.extend_from_slice(&piece);
            bar.set_position(wasm.len() as u64);
        }
        ensure!(
            wasm.len() as u64 == layer.size,
            "the registry sent more than the {} that its manifest lists",
            size(layer.size)
        );
        let digest = digest_of(&wasm);
        ensure!(
            digest == layer.digest,
            "what the registry sent has the digest {digest}, not {}. It was damaged or tampered with.",
            layer.digest
        );
        Ok(wasm)
    }

    async fn ask<T>(&self, limit: Duration, request: impl Future<Output = Result<T, Failure>>) -> Result<T> {
        let answer = tokio::time::timeout(limit, request).await;
        answer
            .map_err(|_| anyhow!("the registry gave no answer within {}. Try again.", duration(limit)))?
            .map_err(|it| self.word(it))
    }

    fn word(&self, failure: Failure) -> Error {
        let registry = self.address.reference.registry();
        let has_code = |codes: &[OciErrorCode]| matches!(&failure, Failure::RegistryError { envelope, .. } if envelope.errors.iter().any(|it| codes.contains(&it.code)));
        let is_refusal = has_code(&[OciErrorCode::Unauthorized, OciErrorCode::Denied])
            || matches!(
                failure,
                Failure::UnauthorizedError { .. }
                    | Failure::AuthenticationFailure(_)
                    | Failure::ServerError { code: 401 | 403, .. }
            );
        let is_missing = has_code(&[OciErrorCode::ManifestUnknown, OciErrorCode::NameUnknown])
            || matches!(failure, Failure::ServerError { code: 404, .. });
        let message = match failure {
            _ if is_refusal && self.address.is_plain && !self.address.is_loopback() => {
                "the registry refused access, and credentials are never sent over plain HTTP.".to_owned()
            }
            _ if is_refusal => format!(
                "the registry refused access. Check the name, and sign in with `docker login {registry}`."
            ),
            _ if is_missing => {
                "it was not found in the registry. Check the repository and the tag.".to_owned()
            }
            Failure::DigestError(why) => {
                format!("its manifest does not match its digest, so it was damaged or tampered with: {why}")
            }
            Failure::ServerError { code: 400, message, .. } if message.contains("HTTPS") => {
                "the registry speaks HTTPS. Put https:// before the reference.".to_owned()
            }
            Failure::RequestError(why) => {
                let cause = Error::from(why).root_cause().to_string();
                let fix = match cause.contains("certificate") {
                    true => {
                        "If it has an authority of its own, name that one's certificate in SSL_CERT_FILE."
                    }
                    false => "Check its address and your network.",
                };
                format!("the registry {registry} cannot be reached: {cause}. {fix}")
            }
            other => format!("the registry failed: {other}"),
        };
        anyhow!(one_line(&clip(&message, 1000)))
    }
}

/// It is drawn only on a terminal.
fn progress(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {bytes} of {total_bytes}, {bytes_per_sec}");
    ProgressBar::new(length)
        .with_style(style.expect("the template is fixed"))
        .with_finish(ProgressFinish::AndClear)
}
