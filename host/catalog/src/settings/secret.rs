//! Credentials that the host attaches to a plugin's requests.

use std::path::PathBuf;
use std::str::FromStr;

use async_trait::async_trait;

use crate::model::{BoxError, Error, Result, ScopeId};
use crate::settings::HostPattern;

/// A host's own vault, for secrets whose source is [`SecretSource::Vault`].
#[async_trait]
pub trait Secrets: Send + Sync + 'static {
    /// The current value, or None if it is not set. It is asked for each request, so a rotation needs no
    /// reload; cache it if that is slow. An error is logged, and so must not contain the value.
    async fn secret(&self, scope: &ScopeId, key: &str) -> Result<Option<String>, BoxError>;
}

/// A secret of one plugin. It says where the value is, and never holds it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Secret {
    /// Where the value is read, each time that it is needed.
    pub source: SecretSource,
    /// The hosts whose requests carry it. The plugin must be granted them as well.
    pub hosts: Vec<HostPattern>,
    /// How a request carries it.
    pub scheme: SecretScheme,
}

impl Secret {
    /// A bearer token for these hosts.
    pub fn new(source: SecretSource, hosts: Vec<HostPattern>) -> Self {
        Self { source, hosts, scheme: SecretScheme::Bearer }
    }
}

/// Where a secret's value is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SecretSource {
    /// In this environment variable of the host.
    Env(String),
    /// In this file.
    File(PathBuf),
    /// Under this key of the host's [`Secrets`].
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
    /// As the value of this header.
    Header(String),
    /// As an AWS signature, from a value of the form `KEY_ID:SECRET` or `KEY_ID:SECRET:SESSION_TOKEN`. Without a
    /// region and a service, they are read from a host name such as `sns.eu-west-1.amazonaws.com`.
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
