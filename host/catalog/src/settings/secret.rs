//! Credentials that the host attaches to a plugin's requests.

use std::path::PathBuf;
use std::str::FromStr;

use async_trait::async_trait;

use crate::model::{BoxError, Error, Result, ScopeId};
use crate::settings::HostPattern;

/// A host's own vault, for secrets whose source is [`SecretSource::Vault`].
#[async_trait]
pub trait Secrets: Send + Sync + 'static {
    /// Returns the secret's current value, or `None` if it is not set. The host calls this for each request, so a
    /// rotation needs no reload; cache the value if reading it is slow. An error is logged, and so must not contain
    /// the value.
    async fn secret(&self, scope: &ScopeId, key: &str) -> Result<Option<String>, BoxError>;
}

/// Describes one secret of a plugin: where its value is and where it may be sent. It never holds the value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Secret {
    /// Where the value is read, each time that it is needed.
    pub source: SecretSource,
    /// The hosts whose requests carry the secret. The plugin must also be granted these hosts.
    pub hosts: Vec<HostPattern>,
    /// How a request carries the secret.
    pub scheme: SecretScheme,
}

impl Secret {
    /// Creates a secret that is sent to these hosts as a bearer token.
    pub fn new(source: SecretSource, hosts: Vec<HostPattern>) -> Self {
        Self { source, hosts, scheme: SecretScheme::Bearer }
    }
}

/// Where a secret's value is read from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SecretSource {
    /// An environment variable of the host.
    Env(String),
    /// A file on the host.
    File(PathBuf),
    /// A key of the host's [`Secrets`].
    Vault(String),
}

/// How a request carries a secret. It parses from `bearer`, `basic`, `header:NAME`, `aws-sigv4` and
/// `aws-sigv4:REGION:SERVICE`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SecretScheme {
    /// `Authorization: Bearer VALUE`.
    Bearer,
    /// `Authorization: Basic`, from a value of the form `user:password`.
    Basic,
    /// The value of the header with this name.
    Header(String),
    /// An AWS signature, from a value of the form `KEY_ID:SECRET` or `KEY_ID:SECRET:SESSION_TOKEN`. The pair is the
    /// region and the service. With `None`, both are read from a host name such as `sns.eu-west-1.amazonaws.com`.
    AwsSigV4(Option<(String, String)>),
}

impl FromStr for SecretScheme {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        let is_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let aws = text.strip_prefix("aws-sigv4:").and_then(|rest| rest.split_once(':'));
        if let Some((region, service)) = aws.filter(|(region, service)| is_name(region) && is_name(service)) {
            return Ok(Self::AwsSigV4(Some((region.to_owned(), service.to_owned()))));
        }
        match (text.as_str(), text.strip_prefix("header:").map(str::trim)) {
            ("bearer", _) => Ok(Self::Bearer),
            ("basic", _) => Ok(Self::Basic),
            ("aws-sigv4", _) => Ok(Self::AwsSigV4(None)),
            (_, Some(name)) if is_name(name) => Ok(Self::Header(name.to_owned())),
            _ => Err(Error::invalid(
                r#"must be "bearer", "basic", "header:NAME", "aws-sigv4" or "aws-sigv4:REGION:SERVICE""#,
            )),
        }
    }
}
