//! Finds the credentials that `docker login` stored, in its `config.json` or with a credential helper named there.

use std::env;
use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use toolcell::internal::read;
use toolcell_catalog::internal::text::{clip, one_line};

use crate::args::address::Address;

#[derive(Clone)]
pub struct Login {
    pub user: String,
    pub password: String,
}

/// Finds the login for a registry. A public plugin needs none, so an error is only a warning.
pub fn login_for(address: &Address) -> Option<Login> {
    let folder =
        env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".docker")));
    if address.is_plain && !address.is_loopback() {
        return None;
    }
    let path = folder.map(|it| it.join("config.json")).filter(|it| it.exists())?;
    read::text(&path).and_then(|config| find(&config, address.reference.registry())).unwrap_or_else(|why| {
        tracing::warn!("the credentials of {} are not used: {}", path.display(), one_line(&clip(&why, 300)));
        None
    })
}

fn find(config: &str, registry: &str) -> Result<Option<Login>, String> {
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    match get_credential_from_reader(config.as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(Some(Login { user, password })),
        Ok(DockerCredential::IdentityToken(_)) => {
            Err("they are an identity token. Sign in with a password or an access token.".to_owned())
        }
        Err(CredentialRetrievalError::NoCredentialConfigured) => Ok(None),
        Err(CredentialRetrievalError::HelperFailure { stdout, .. })
            if stdout.contains("credentials not found") =>
        {
            Ok(None)
        }
        Err(why) => Err(why.to_string()),
    }
}
