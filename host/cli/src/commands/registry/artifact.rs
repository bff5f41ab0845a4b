//! The standard layout of a WebAssembly artifact: a manifest, a config and one layer.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use oci_client::annotations::ORG_OPENCONTAINERS_IMAGE_TITLE as TITLE;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use serde_json::{Value, json};
use toolcell::Digest;
use toolcell::internal::{Signers, read};
use toolcell_sandbox::Outline;

const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";
const WASSETTE_LAYER: &str = "application/vnd.wasm.component.v1";
/// The manifest's annotation that holds the `.minisig` file in base64. The layout allows no second layer.
const SIGNATURE: &str = "dev.toolcell.minisig";

pub const NO_PLUGIN: &str = "it is no WebAssembly artifact, which has one layer of the type application/wasm";

pub struct Artifact {
    pub manifest: Bytes,
    pub config: Bytes,
    pub wasm: Bytes,
    pub is_signed: bool,
}

/// What a registry has under a tag or a digest.
pub enum Manifest {
    /// An image's component layer, or `None` unless it has exactly one.
    Image(Option<ComponentLayer>),
    /// The digests of an index's manifests, grouped by platform. The platform that best fits a plugin comes first.
    Index([Vec<String>; 4]),
}

/// The layer that holds the component, as a manifest describes it.
pub struct ComponentLayer {
    pub digest: String,
    pub size: u64,
    pub signature: Option<String>,
}

pub fn digest_of(content: &[u8]) -> String {
    format!("sha256:{}", Digest::of(content))
}

pub fn is_digest(text: &str) -> bool {
    let is_hex = |c| matches!(c, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(is_hex))
}

impl Artifact {
    /// Builds an artifact. Fails if `wasm` is not a component, or `signature` is malformed.
    pub fn new(file_name: &str, wasm: Vec<u8>, signature: Option<String>) -> Result<Self, String> {
        let Outline { imports, exports, is_preview_1 } = Outline::of(&wasm)?;
        if let Some(signature) = &signature {
            Signers::check_format(signature)?;
        }
        let mut layer = descriptor(LAYER, &wasm);
        layer["annotations"] = json!({TITLE: file_name});
        let mut config = json!({
            "created": humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            "architecture": "wasm",
            "os": if is_preview_1 { "wasip1" } else { "wasip2" },
            "layerDigests": [layer["digest"]],
        });
        if !is_preview_1 {
            config["component"] = json!({"exports": exports, "imports": imports});
        }
        let config = config.to_string();
        let mut manifest = json!({
            "schemaVersion": 2,
            "mediaType": OCI_IMAGE_MEDIA_TYPE,
            "config": descriptor(CONFIG, config.as_bytes()),
            "layers": [layer],
        });
        if let Some(signature) = &signature {
            manifest["annotations"] = json!({SIGNATURE: STANDARD.encode(signature)});
        }
        Ok(Self {
            manifest: manifest.to_string().into(),
            config: config.into(),
            wasm: wasm.into(),
            is_signed: signature.is_some(),
        })
    }
}

fn descriptor(media_type: &str, content: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest_of(content), "size": content.len()})
}

impl Manifest {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let manifest: Value = serde_json::from_slice(bytes).unwrap_or_default();
        if let Some(entries) = manifest["manifests"].as_array() {
            return Self::index(entries);
        }
        match serde_json::from_value(manifest) {
            Ok(image) => ComponentLayer::in_image(&image).map(Self::Image),
            Err(_) => Ok(Self::Image(None)),
        }
    }

    fn index(entries: &[Value]) -> Result<Self> {
        let mut groups = <[Vec<String>; 4]>::default();
        for entry in entries {
            let platform = &entry["platform"];
            let rank = match (platform["architecture"].as_str(), platform["os"].as_str()) {
                (Some("wasm" | "wasm32"), Some("wasip2")) => 0,
                (Some("wasm" | "wasm32"), _) => 1,
                // Docker lists attestations under `unknown`, and so do tools that were given no platform.
                (None | Some("" | "unknown"), _) => 2,
                _ => 3,
            };
            let digest = entry["digest"].as_str().filter(|it| is_digest(it));
            groups[rank].push(digest.context("a digest in its index is not a SHA-256 digest")?.to_owned());
        }
        Ok(Self::Index(groups))
    }
}

impl ComponentLayer {
    /// Finds the component's layer. Also accepts what other tools push: another media type, or only a `.wasm` name.
    fn in_image(manifest: &OciImageManifest) -> Result<Option<Self>> {
        let has_type = |layer: &&OciDescriptor| {
            [LAYER, WASSETTE_LAYER].contains(&layer.media_type.as_str())
                || layer.media_type.ends_with("+wasm")
        };
        let has_name = |layer: &&OciDescriptor| {
            layer.annotations.as_ref().and_then(|it| it.get(TITLE)).is_some_and(|it| it.ends_with(".wasm"))
        };
        let mut layers = Vec::from_iter(manifest.layers.iter().filter(has_type));
        if layers.is_empty() {
            layers.extend(manifest.layers.iter().filter(has_name));
        }
        let [layer] = layers[..] else { return Ok(None) };
        ensure!(
            layer.urls.iter().flatten().next().is_none(),
            "its layer points to `urls` outside the registry, which are not followed"
        );
        ensure!(is_digest(&layer.digest), "the digest of its layer is not a SHA-256 digest");
        let decode = |text: &String| read::decode(&STANDARD.decode(text.trim()).ok()?).ok();
        let signature = manifest.annotations.as_ref().and_then(|it| it.get(SIGNATURE));
        let signature = signature
            .map(|it| decode(it).context("its signature is damaged: it must be a .minisig file in base64"));
        Ok(Some(Self {
            digest: layer.digest.clone(),
            size: layer.size.try_into().context("its layer has a negative size")?,
            signature: signature.transpose()?,
        }))
    }
}
