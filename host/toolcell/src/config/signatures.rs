//! Checks a plugin against its minisign signature, which lies beside it.

use std::path::{Path, PathBuf};

use minisign_verify::{Error, PublicKey, Signature};
use toolcell_catalog::ErrorKind;

use crate::config::read;

const SIGN: &str = "Sign it with `minisign -Sm FILE.wasm`, which makes FILE.wasm.minisig.";

/// The trusted keys. Each plugin must be signed by one of them.
pub struct Signers(Vec<PublicKey>);

impl Signers {
    /// Parses the trusted keys, and fails on a bad one.
    pub fn new(keys: &[String]) -> toolcell_catalog::Result<Self> {
        let keys = keys.iter().map(|key| Self::key(key)).collect::<Result<_, _>>();
        keys.map(Self).map_err(|why| {
            toolcell_catalog::Error::new(ErrorKind::InvalidArguments, format!("the signing keys {why}"))
        })
    }

    /// Parses a key from the second line of a `.pub` file, or both lines. The error completes a sentence about the key.
    pub fn key(text: &str) -> Result<PublicKey, &'static str> {
        PublicKey::from_base64(text.trim().lines().next_back().unwrap_or_default().trim())
            .map_err(|_| r#"must be minisign public keys, such as "RWQf6LRC…": the last line of a .pub file"#)
    }

    /// Where a component's signature is.
    pub fn path_beside(component: &Path) -> PathBuf {
        component.with_added_extension("minisig")
    }

    /// The signature beside a component, if there is one.
    pub fn read_beside(component: &Path) -> Result<Option<String>, String> {
        let path = Self::path_beside(component);
        if path.symlink_metadata().is_err() {
            return Ok(None);
        }
        read::text(&path).map(Some).map_err(|why| format!("its signature is of no use, since {why}"))
    }

    /// Checks that the text is a signature at all, and not, say, a secret key.
    pub fn check_format(signature: &str) -> Result<(), String> {
        decode(signature).map(drop)
    }

    /// Verifies a component's signature. The error is a sentence about the plugin.
    pub fn check(&self, wasm: &[u8], signature: Option<&str>) -> Result<(), String> {
        let signature =
            signature.ok_or(format!("it has no signature, and the settings require one. {SIGN}"))?;
        let signature = decode(signature)?;
        let verdicts = self.0.iter().map(|key| key.verify(wasm, &signature, true));
        match verdicts
            .filter(|verdict| !matches!(verdict, Err(Error::UnexpectedKeyId)))
            .min_by_key(Result::is_err)
        {
            Some(Ok(())) => Ok(()),
            Some(Err(_)) => {
                Err("its signature does not match its content, so one of them was changed after \
                                 it was signed. Get both anew."
                    .to_owned())
            }
            None => Err("its signature is by a key that is not trusted. If you trust the signer, add their \
                         key to `keys` under [signatures] in the settings."
                .to_owned()),
        }
    }
}

fn decode(signature: &str) -> Result<Signature, String> {
    Signature::decode(signature)
        .map_err(|_| format!("its signature is damaged, or not in minisign's format. {SIGN}"))
}
