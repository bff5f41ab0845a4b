//! Pushes to one repository, or pulls from it.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
};
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{Body, Method, RequestBuilder};
use tokio::time::timeout;
use toolcell_catalog::internal::text::{duration, size};

use super::artifact::{Artifact, ComponentLayer, Manifest, NO_PLUGIN, digest_of, is_digest};
use super::transport::{self, Transport};
use crate::args::address::Address;

/// How long to wait for an answer, and for each piece of a download.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(1800);
const UPLOAD_PIECE: usize = 64 << 10;
/// The largest manifest, in bytes. The OCI distribution specification asks clients to accept at least this much.
const MAX_MANIFEST: u64 = 4 << 20;
/// The most manifests that are read from an index, counting those of nested indexes.
const MAX_INDEXED: usize = 32;
/// The manifest types to accept. Container images are among them, or a registry would report one as not found.
const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];

pub struct Registry<'a> {
    transport: Transport<'a>,
    /// The reference's digest, or else its tag.
    version: &'a str,
}

impl<'a> Registry<'a> {
    pub async fn for_pull(address: &'a Address) -> Result<Self> {
        Self::sign_in(address, "pull").await
    }

    pub async fn for_push(address: &'a Address) -> Result<Self> {
        Self::sign_in(address, "pull,push").await
    }

    async fn sign_in(address: &'a Address, actions: &'static str) -> Result<Self> {
        let reference = &address.reference;
        ensure!(reference.digest().is_none_or(is_digest), "its digest is not a SHA-256 digest");
        let transport = with_timeout(ANSWER_TIMEOUT, Transport::sign_in(address, actions)).await?;
        Ok(Self { transport, version: reference.digest().or(reference.tag()).unwrap_or("latest") })
    }

    /// Uploads an artifact, and returns its manifest's digest.
    pub async fn push(&self, artifact: &Artifact) -> Result<String> {
        self.upload(&artifact.config, ProgressBar::hidden()).await?;
        self.upload(&artifact.wasm, progress(artifact.wasm.len() as u64)).await?;
        let url = self.transport.url(&format!("manifests/{}", self.version))?;
        let manifest = |it: RequestBuilder| {
            it.header(CONTENT_TYPE, OCI_IMAGE_MEDIA_TYPE).body(artifact.manifest.clone())
        };
        with_timeout(ANSWER_TIMEOUT, self.transport.send(Method::PUT, url, manifest)).await?;
        Ok(digest_of(&artifact.manifest))
    }

    async fn upload(&self, blob: &Bytes, bar: ProgressBar) -> Result<()> {
        let url = self.transport.url("blobs/uploads/")?;
        let begin = self.transport.send(Method::POST, url, |it| it.header(CONTENT_LENGTH, 0));
        let mut url = transport::location(&with_timeout(ANSWER_TIMEOUT, begin).await?)?;
        url.query_pairs_mut().append_pair("digest", &digest_of(blob));
        let content = |request: RequestBuilder| {
            let pieces = Vec::from_iter(blob.chunks(UPLOAD_PIECE).map(|it| blob.slice_ref(it)));
            let bar = bar.clone();
            bar.reset();
            let pieces = stream::iter(pieces).inspect(move |piece| bar.inc(piece.len() as u64));
            request
                .header(CONTENT_TYPE, "application/octet-stream")
                .header(CONTENT_LENGTH, blob.len())
                .body(Body::wrap_stream(pieces.map(Ok::<_, Infallible>)))
        };
        with_timeout(UPLOAD_TIMEOUT, self.transport.send(Method::PUT, url, content)).await.map(drop)
    }

    /// Finds the component's layer. Also returns the digest of the manifest or index that the reference names.
    pub async fn component(&self) -> Result<(ComponentLayer, String)> {
        let manifest = self.manifest(self.version).await?;
        let mut remaining = MAX_INDEXED;
        let found = self.component_in(&manifest, &mut remaining).await?;
        Ok((found.ok_or_else(|| anyhow!(NO_PLUGIN))?, digest_of(&manifest)))
    }

    /// Finds the component in a manifest or an index. `remaining` is how many more manifests may be read.
    async fn component_in(&self, manifest: &[u8], remaining: &mut usize) -> Result<Option<ComponentLayer>> {
        let groups = match Manifest::parse(manifest)? {
            Manifest::Image(layer) => return Ok(layer),
            Manifest::Index(groups) => groups,
        };
        for group in groups {
            let mut found: Option<(ComponentLayer, String)> = None;
            for digest in group {
                ensure!(
                    *remaining > 0,
                    "its index has more than {MAX_INDEXED} manifests. Pull one of them by its digest."
                );
                *remaining -= 1;
                let manifest = self.manifest(&digest).await?;
                match (Box::pin(self.component_in(&manifest, remaining)).await?, &found) {
                    (Some(layer), None) => found = Some((layer, digest)),
                    (Some(layer), Some((first, its_digest))) if layer.digest != first.digest => bail!(
                        "its index has several components. Pull one by its digest, such as @{its_digest} or @{digest}"
                    ),
                    _ => {}
                }
            }
            if let Some((layer, _)) = found {
                return Ok(Some(layer));
            }
        }
        Ok(None)
    }

    /// Fetches a manifest by tag or by digest, and checks it against any digest that is known.
    async fn manifest(&self, version: &str) -> Result<Vec<u8>> {
        let url = self.transport.url(&format!("manifests/{version}"))?;
        let fetch = async {
            let reply = self
                .transport
                .send(Method::GET, url, |it| it.header(ACCEPT, MANIFEST_TYPES.join(", ")))
                .await?;
            let announced = reply
                .headers()
                .get("docker-content-digest")
                .and_then(|it| it.to_str().ok())
                .map(str::to_owned);
            Ok((transport::read(reply, "its manifest", MAX_MANIFEST).await?, announced))
        };
        let (manifest, announced) = with_timeout(ANSWER_TIMEOUT, fetch).await?;
        let digest = digest_of(&manifest);
        ensure!(
            announced.as_deref().into_iter().chain([version]).all(|it| !is_digest(it) || it == digest),
            "its manifest does not match its digest, so it was damaged or tampered with"
        );
        Ok(manifest)
    }

    pub async fn download(&self, layer: &ComponentLayer) -> Result<Vec<u8>> {
        let url = self.transport.url(&format!("blobs/{}", layer.digest))?;
        let mut reply = with_timeout(ANSWER_TIMEOUT, self.transport.send(Method::GET, url, |it| it)).await?;
        let mut wasm = Vec::new();
        let bar = progress(layer.size);
        while (wasm.len() as u64) < layer.size {
            let Ok(Ok(Some(piece))) = timeout(ANSWER_TIMEOUT, reply.chunk()).await else {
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
}

async fn with_timeout<T>(limit: Duration, request: impl Future<Output = Result<T>>) -> Result<T> {
    let answer = timeout(limit, request).await;
    answer.map_err(|_| anyhow!("the registry gave no answer within {}. Try again.", duration(limit)))?
}

/// Makes a progress bar, which is drawn only on a terminal.
fn progress(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {bytes} of {total_bytes}, {bytes_per_sec}");
    ProgressBar::new(length)
        .with_style(style.expect("the template is fixed"))
        .with_finish(ProgressFinish::AndClear)
}
