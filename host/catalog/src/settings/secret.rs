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

/// Names a secret in the database. In a text, it is written `${stored:NAME}`, or `${stored:user:NAME}`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredSecret {
    /// The name under which the secret is stored.
    pub name: String,
    /// Whether each user has their own, or else the scope has one.
    pub is_per_user: bool,
}

impl StoredSecret {
    /// Names the scope's secret.
    pub fn of_scope(name: impl Into<String>) -> Self {
        Self { name: name.into(), is_per_user: false }
    }

    /// Names the secret of each call's user.
    pub fn of_user(name: impl Into<String>) -> Self {
        Self { name: name.into(), is_per_user: true }
    }
}

/// Finds the first `${stored:...}` in a text. Returns what is before it, the secret, and what is after it.
pub fn find_stored_secret(text: &str) -> Option<(&str, StoredSecret, &str)> {
    let (before, rest) = text.split_once("${stored:")?;
    let (name, after) = rest.split_once('}')?;
    let secret =
        name.strip_prefix("user:").map_or_else(|| StoredSecret::of_scope(name), StoredSecret::of_user);
    Some((before, secret, after))
}

/// The secrets in a database. `toolcell-delivery` implements it.
#[async_trait]
pub trait SecretStore: Send + Sync + 'static {
    /// Returns a secret's value, or a current access token. The error is for the caller to read: it is `denied` if the
    /// secret is not stored, and has a [link](Error::consent_url) if the user's consent would provide it.
    async fn read(&self, scope: &ScopeId, user: Option<&str>, secret: &StoredSecret) -> Result<SecretValue>;
}

/// The value of a stored secret.
pub struct SecretValue {
    /// The value itself.
    pub text: String,
    /// The only hosts that it may be sent to, if whoever stored it named any.
    pub hosts: Option<Vec<HostPattern>>,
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
    /// A secret in the database.
    Stored(StoredSecret),
}

/// How a request carries a secret. It parses from `bearer`, `basic`, `header:NAME`, `query:NAME`, `aws-sigv4` and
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
    /// The value of the query parameter with this name.
    Query(String),
    /// An AWS signature, from a value of the form `KEY_ID:SECRET` or `KEY_ID:SECRET:SESSION_TOKEN`. The pair is the
    /// region and the service. With `None`, both are read from a host name such as `sns.eu-west-1.amazonaws.com`.
    AwsSigV4(Option<(String, String)>),
}

impl FromStr for SecretScheme {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (written, text) = (text.trim(), text.trim().to_ascii_lowercase());
        let is_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let aws = text.strip_prefix("aws-sigv4:").and_then(|rest| rest.split_once(':'));
        if let Some((region, service)) = aws.filter(|(region, service)| is_name(region) && is_name(service)) {
            return Ok(Self::AwsSigV4(Some((region.to_owned(), service.to_owned()))));
        }
        // Unlike a header's, a parameter's name keeps its letter case.
        if text.strip_prefix("query:").is_some_and(|name| is_name(name.trim())) {
            return Ok(Self::Query(written["query:".len()..].trim().to_owned()));
        }
        match (text.as_str(), text.strip_prefix("header:").map(str::trim)) {
            ("bearer", _) => Ok(Self::Bearer),
            ("basic", _) => Ok(Self::Basic),
            ("aws-sigv4", _) => Ok(Self::AwsSigV4(None)),
            (_, Some(name)) if is_name(name) => Ok(Self::Header(name.to_owned())),
            _ => Err(Error::invalid(
                r#"must be "bearer", "basic", "header:NAME", "query:NAME", "aws-sigv4" or "aws-sigv4:REGION:SERVICE""#,
            )),
        }
    }
}
