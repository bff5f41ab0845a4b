//! Encrypts credentials under a key that is not in the database.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce};
use ring::hkdf::{HKDF_SHA256, Salt};
use ring::rand::{SystemRandom, generate};
use tokio::sync::OnceCell;
use toolcell::internal::read;
use toolcell::{Digest, Error, ErrorKind, Result};
use toolcell_store::Store;
use toolcell_store::internal::RecordsExt;

const MIN_LENGTH: usize = 32;
const LOST: &str = "lost:";

/// The keys that encrypt stored credentials, one on each line of a text. The first encrypts and all of them decrypt, so
/// a key is rotated by putting the new one first.
pub struct CredentialsKey {
    file: Option<PathBuf>,
    keys: OnceCell<Vec<Key>>,
}

struct Key {
    cipher: LessSafeKey,
    fingerprint: String,
    /// The fingerprint in a `lost:` line, which stands in for a key that was lost.
    stands_for: Option<String>,
}

impl CredentialsKey {
    /// Takes the keys from a text. Fails unless each line has at least 32 characters, which should be random.
    pub fn new(text: &str) -> Result<Self> {
        let keys = derive(text)
            .map_err(|why| Error::new(ErrorKind::InvalidArguments, format!("the credentials key {why}")))?;
        Ok(Self { file: None, keys: keys.into() })
    }

    /// Takes the keys from a file, which is read when first needed. If it is missing when the first credential is
    /// saved, it is created.
    pub fn in_file(file: impl Into<PathBuf>) -> Self {
        Self { file: Some(file.into()), keys: OnceCell::new() }
    }

    /// Fails unless the database's key is among these keys, and then records the first as the database's. Without this
    /// check, one process could lock out all the others.
    pub(crate) async fn agree_with(&self, store: &Store) -> Result<()> {
        loop {
            let stored = store.key_fingerprint().await?;
            let is_missing = !self.keys.initialized() && self.file.as_ref().is_some_and(|it| !it.exists());
            let keys = if is_missing && !stored.is_empty() { &[] } else { self.keys(true).await? };
            let knows = |key: &Key| key.fingerprint == stored || key.stands_for.as_ref() == Some(&stored);
            let Some(first) = keys.first().filter(|_| stored.is_empty() || keys.iter().any(knows)) else {
                tracing::error!(
                    "the database's credentials are under another key. Every server and `toolcell apply` need the same \
                     one. If it is lost, put the line {LOST}{stored} below a new key, and give each tool its credentials again."
                );
                let message = "this host lacks the database's key for credentials; the host's log has more";
                return Err(Error::new(ErrorKind::Unavailable, message));
            };
            if first.fingerprint == stored
                || store.replace_key_fingerprint(&stored, &first.fingerprint).await?
            {
                return Ok(());
            }
        }
    }

    /// Encrypts `text`. Decrypting it takes the same `owner`.
    pub(crate) async fn seal(&self, owner: &str, text: &str) -> Result<String> {
        let key = &self.keys(false).await?[0].cipher;
        let mut bytes = text.as_bytes().to_vec();
        let failed = |_| Error::new(ErrorKind::Internal, "the host could not encrypt the credentials");
        let nonce: [u8; NONCE_LEN] = generate(&SystemRandom::new()).map_err(failed)?.expose();
        key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(owner), &mut bytes)
            .map_err(failed)?;
        Ok(STANDARD.encode([&nonce[..], &bytes].concat()))
    }

    pub(crate) async fn open(&self, owner: &str, sealed: &str) -> Result<Vec<u8>> {
        let bytes = STANDARD.decode(sealed).unwrap_or_default();
        let opened = self.keys(false).await?.iter().find_map(|key| {
            let (nonce, text) = bytes.split_first_chunk()?;
            key.cipher
                .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(owner), &mut text.to_vec())
                .ok()
                .map(|it| it.to_vec())
        });
        let message = "the credentials were saved under another key than this host's. \
                       The operator must restore that key, or they must be saved again.";
        opened.ok_or_else(|| Error::new(ErrorKind::Unavailable, message))
    }

    async fn keys(&self, may_create: bool) -> Result<&[Key]> {
        let read = async || {
            let file = self.file.clone().unwrap_or_default();
            let read = tokio::task::spawn_blocking(move || {
                read(&file, may_create)
                    .inspect_err(|why| tracing::error!("the credentials key {}: {why}", file.display()))
            });
            let message = "the key for credentials cannot be read; the host's log has the cause";
            read.await.ok().and_then(Result::ok).ok_or_else(|| Error::new(ErrorKind::Unavailable, message))
        };
        self.keys.get_or_try_init(read).await.map(Vec::as_slice)
    }
}

fn read(file: &Path, may_create: bool) -> Result<Vec<Key>, String> {
    if may_create && !file.exists() {
        create(file).map_err(|error| format!("it cannot be made: {error}"))?;
    }
    derive(&read::text(file)?).map_err(|why| format!("it {why}"))
}

/// Creates a private key file, atomically and durably. If two processes do so at once, both read the first one's.
fn create(file: &Path) -> io::Result<()> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file);
    std::fs::create_dir_all(folder)?;
    let key: [u8; 32] =
        generate(&SystemRandom::new()).map_err(|_| io::Error::other("no random numbers"))?.expose();
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{}", STANDARD.encode(key))?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(&file) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => return Err(failure.error),
        // Not every system can sync a folder.
        _ => drop(std::fs::File::open(folder).and_then(|folder| folder.sync_all())),
    }
    Ok(())
}

fn derive(text: &str) -> Result<Vec<Key>, String> {
    let key = |line: &str| {
        let secret = Salt::new(HKDF_SHA256, b"toolcell credentials").extract(line.as_bytes());
        let key = secret.expand(&[], &CHACHA20_POLY1305).ok().filter(|_| line.len() >= MIN_LENGTH)?;
        let fingerprint = Digest::of(format!("toolcell fingerprint {line}")).to_string()[..32].to_owned();
        Some(Key {
            cipher: LessSafeKey::new(key.into()),
            fingerprint,
            stands_for: line.strip_prefix(LOST).map(str::to_owned),
        })
    };
    let keys: Option<Vec<_>> = text.lines().map(str::trim).filter(|line| !line.is_empty()).map(key).collect();
    keys.filter(|keys| keys.first().is_some_and(|first| first.stands_for.is_none())).ok_or_else(|| {
        format!("must have at least {MIN_LENGTH} random characters on each line. `openssl rand -base64 32` makes one.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_its_key_and_its_owner_open_a_credential() {
        let (old, new) = ("o".repeat(32), "n".repeat(32));
        let key = |text: &str| CredentialsKey::new(text).unwrap();
        let sealed = key(&old).seal("acme", "hunter2").await.unwrap();
        assert_eq!(key(&format!("{new}\r\n{old}\r\n")).open("acme", &sealed).await.unwrap(), b"hunter2");
        assert!(key(&new).open("acme", &sealed).await.is_err());
        assert!(key(&old).open("other", &sealed).await.is_err());
        assert!(key(&old).open("acme", "AA==").await.is_err());
        assert!(CredentialsKey::new("short").is_err() && CredentialsKey::new("\n").is_err());
    }

    #[tokio::test]
    async fn a_database_takes_only_its_key_or_a_successor() {
        let folder = tempfile::tempdir().unwrap();
        let (store, file) = (Store::in_folder(folder.path()).unwrap(), folder.path().join("key"));
        let agrees = async |lines: &[&str]| CredentialsKey::new(&lines.join("\n"))?.agree_with(&store).await;
        let [a, b, c] = &["a", "b", "c"].map(|it| it.repeat(32));
        assert!(agrees(&[a]).await.is_ok() && agrees(&[b]).await.is_err());
        assert!(CredentialsKey::in_file(&file).agree_with(&store).await.is_err() && !file.exists());
        assert!(agrees(&[b, a]).await.is_ok() && agrees(&[a]).await.is_err() && agrees(&[b]).await.is_ok());
        let lost = &format!("{LOST}{}", store.key_fingerprint().await.unwrap());
        assert!(
            agrees(&[lost]).await.is_err() && agrees(&[c, lost]).await.is_ok() && agrees(&[c]).await.is_ok()
        );
    }
}
