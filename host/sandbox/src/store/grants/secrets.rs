//! Reads a secret's value. It is read again each time, so that a rotated secret is picked up.

use std::io::{self, Read};
use std::path::Path;

use toolcell_catalog::internal::CallExt;
use toolcell_catalog::{BoxError, Call, Secret, SecretSource};

use crate::store::PluginBinding;

const MAX_SIZE: u64 = 16 << 10;

/// A secret could not be read. The reason has been logged for the operator.
pub(crate) struct Unreadable;

/// Returns a secret's value, or `None` if it is not set.
pub(crate) async fn value(
    binding: &PluginBinding,
    call: &Call,
    name: &str,
    secret: &Secret,
) -> Result<Option<String>, Unreadable> {
    let read = read(binding, call, &secret.source).await;
    let value = read.map(|value| value.map(|it| it.trim_start_matches('\u{feff}').trim().to_owned()));
    let why = match value {
        Ok(Some(value)) if value.contains(char::is_control) => "it must be a single line".into(),
        Ok(value) => return Ok(value.filter(|value| !value.is_empty())),
        Err(why) => why,
    };
    // Warn only once for a call, however often the guest asks.
    if !call.met_outage() {
        binding.warn(call, &format!("the secret '{name}' cannot be read: {why}"));
    }
    call.note_outage();
    Err(Unreadable)
}

async fn read(
    binding: &PluginBinding,
    call: &Call,
    source: &SecretSource,
) -> Result<Option<String>, BoxError> {
    match (source, &binding.services.secrets) {
        (SecretSource::Env(name), _) => Ok(std::env::var(name).ok()),
        (SecretSource::File(path), _) => {
            let path = path.clone();
            tokio::task::spawn_blocking(move || read_file(&path)).await?
        }
        (SecretSource::Vault(key), Some(vault)) => vault.secret(call.scope(), key).await,
        _ => Err("this host has no vault. Give it `env` or `file`".into()),
    }
}

fn read_file(path: &Path) -> Result<Option<String>, BoxError> {
    match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Ok(it) if !it.is_file() || it.len() > MAX_SIZE => {
            return Err("it must be a file of at most 16 KiB".into());
        }
        other => other?,
    };
    let mut value = String::new();
    std::fs::File::open(path)?.take(MAX_SIZE).read_to_string(&mut value)?;
    Ok(Some(value))
}
