//! Reads a secret's value. It is read again each time, so that a rotated secret is picked up.

use std::io::{self, Read};
use std::path::Path;

use toolcell_catalog::internal::{CallExt, SecretValue};
use toolcell_catalog::{BoxError, Call, Error, ErrorKind, Secret, SecretSource, StoredSecret};

use crate::store::PluginBinding;

const MAX_SIZE: u64 = 16 << 10;

/// A secret could not be read. The reason has been logged for the operator, or noted for the caller.
pub(crate) struct Unreadable;

/// Whether a request would carry the secret.
pub(crate) async fn is_set(binding: &PluginBinding, call: &Call, name: &str, secret: &Secret) -> bool {
    let SecretSource::Stored(stored) = &secret.source else {
        return matches!(value(binding, call, name, &secret.source).await, Ok(Some(_)));
    };
    // A plugin that gives up for lack of the secret should still pass on the link that provides it.
    let read = read_stored(binding, call, stored).await;
    read.inspect_err(|error| {
        if error.consent_url().is_some() {
            call.note_blocker(error);
        }
    })
    .is_ok()
}

/// Returns a secret's value, or `None` if it is not set. A stored secret must be set.
pub(crate) async fn value(
    binding: &PluginBinding,
    call: &Call,
    name: &str,
    source: &SecretSource,
) -> Result<Option<SecretValue>, Unreadable> {
    if let SecretSource::Stored(stored) = source {
        let read = read_stored(binding, call, stored).await.inspect_err(|error| call.note_blocker(error));
        return read.map(Some).map_err(|_| Unreadable);
    }
    let read = read(binding, call, source).await;
    let value = read.map(|value| value.map(|it| it.trim_start_matches('\u{feff}').trim().to_owned()));
    let why = match value {
        Ok(Some(value)) if value.contains(char::is_control) => "it must be a single line".into(),
        Ok(value) => {
            return Ok(value.filter(|text| !text.is_empty()).map(|text| SecretValue { text, hosts: None }));
        }
        Err(why) => why,
    };
    // Warn only once for a call, however often the guest asks.
    if !call.met_outage() {
        binding.warn(call, &format!("the secret '{name}' cannot be read: {why}"));
    }
    call.note_outage();
    Err(Unreadable)
}

async fn read_stored(
    binding: &PluginBinding,
    call: &Call,
    secret: &StoredSecret,
) -> Result<SecretValue, Error> {
    let missing = || Error::new(ErrorKind::Unavailable, "this host has no database of stored secrets");
    binding
        .services
        .stored_secrets
        .as_ref()
        .ok_or_else(missing)?
        .read(call.scope(), call.user(), secret)
        .await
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
