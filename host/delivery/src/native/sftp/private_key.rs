//! Reads the private key that a tool logs in with.

use std::sync::Arc;

use russh::keys::ssh_key::Kdf;
use russh::keys::{Algorithm, PrivateKey, decode_secret_key};
use serde_json::json;
use toolcell::Digest;

use super::Sftp;
use crate::native::Tool;

/// The key's file says how long decrypting it takes. `ssh-keygen` uses 16 or 24 rounds, and guides advise 100.
const MAX_ROUNDS: u32 = 256;
const CONVERT: &str =
    "Save it again with `ssh-keygen -p -f FILE`, or export it from PuTTYgen as an OpenSSH key.";

/// Why a key cannot be used, and the member of the body that is at fault. It never quotes the key.
pub(super) struct KeyProblem {
    pub member: &'static str,
    pub why: String,
}

impl Sftp {
    pub(super) async fn private_key(
        &self,
        tool: Tool<'_>,
        text: &str,
    ) -> Result<Arc<PrivateKey>, KeyProblem> {
        let passphrase = tool.credential("/passphrase").map(str::to_owned);
        let id = Digest::of(json!([tool.call.scope().tenant().as_str(), text, passphrase]).to_string());
        if let Some(key) = self.private_keys.get(id) {
            return Ok(key);
        }
        // A tenant decrypts one key at a time, and the call before this one may have had the same key.
        let turn = self.decrypting.semaphore(tool.call.scope().tenant(), 1).acquire_owned().await;
        if let Some(key) = self.private_keys.get(id) {
            return Ok(key);
        }
        let text = with_line_breaks(text);
        let decoding = tokio::task::spawn_blocking(move || (decode(&text, passphrase.as_deref()), turn));
        let (key, _turn) = decoding.await.map_err(|_| unreadable())?;
        let key = Arc::new(key?);
        self.private_keys.insert(id, key.clone());
        Ok(key)
    }
}

fn decode(text: &str, passphrase: Option<&str>) -> Result<PrivateKey, KeyProblem> {
    let of_key = |why: String| KeyProblem { member: "private_key", why };
    let of_passphrase = |why: &str| KeyProblem { member: "passphrase", why: why.to_owned() };
    let required =
        || passphrase.ok_or_else(|| of_passphrase("the private key is encrypted, so this is required"));
    let wrong = || of_passphrase("it does not decrypt the private key");
    // The cost of decrypting these formats cannot be told beforehand.
    let is_costly = |line: &str| line.contains("ENCRYPTED PRIVATE KEY") || line.starts_with("Key-Derivation");
    if text.lines().any(is_costly) {
        return Err(of_key(format!("an encrypted PKCS #8 or PuTTY key is not read. {CONVERT}")));
    }
    let key = match PrivateKey::from_openssh(text) {
        Ok(key) if matches!(key.kdf(), Kdf::Bcrypt { rounds, .. } if *rounds > MAX_ROUNDS) => {
            return Err(of_key(format!("it is encrypted with more than {MAX_ROUNDS} rounds. {CONVERT}")));
        }
        Ok(key) if key.is_encrypted() => key.decrypt(required()?).map_err(|_| wrong())?,
        Ok(key) => key,
        Err(_) if is_encrypted_pem(text) => {
            decode_secret_key(text, Some(required()?)).map_err(|_| wrong())?
        }
        Err(_) => decode_secret_key(text, None).map_err(|_| unreadable())?,
    };
    match key.algorithm() {
        Algorithm::Ed25519 | Algorithm::Ecdsa { .. } | Algorithm::Rsa { .. } => Ok(key),
        _ => Err(unreadable()),
    }
}

/// Whether the text is one RSA key as `ssh-keygen -m PEM` encrypts it, which is cheap to decrypt.
fn is_encrypted_pem(text: &str) -> bool {
    text.starts_with("-----BEGIN RSA PRIVATE KEY-----")
        && text.contains("\nDEK-Info: AES-128-CBC,")
        && text.matches("-----BEGIN ").count() == 1
}

fn unreadable() -> KeyProblem {
    let why = format!("it is not the whole text of an ed25519, ECDSA or RSA private key's file. {CONVERT}");
    KeyProblem { member: "private_key", why }
}

/// Restores the lines of a key that was put on one, as a stored secret must be, or that was indented.
fn with_line_breaks(text: &str) -> String {
    let text = text.replace("\\n", "\n");
    match text.split("-----").collect::<Vec<_>>()[..] {
        ["", begin, body, end, _] if !body.contains(':') => {
            let body: Vec<_> = body.chars().filter(|it| !it.is_whitespace()).collect();
            let lines = Vec::from_iter(body.chunks(70).map(String::from_iter)).join("\n");
            format!("-----{begin}-----\n{lines}\n-----{end}-----\n")
        }
        _ => Vec::from_iter(text.lines().map(str::trim)).join("\n"),
    }
}
