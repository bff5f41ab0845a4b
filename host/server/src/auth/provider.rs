//! One identity provider: finds its endpoints and keys by discovery, and follows their rotation.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{DecodingKey, Header};
use parking_lot::RwLock;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore};
use toolcell::internal::{read_json, unreachable};
use toolcell::{Error, ErrorKind};
use url::Url;

use super::{IssuerSettings, is_secure_url};
use crate::failure::Failure;

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long keys are used before they are fetched again, and so how long a withdrawn one can last.
const KEYS_FRESH_FOR: Duration = Duration::from_secs(300);
/// How long the last keys are used while the provider is down, and how often it is then asked.
const OUTAGE_GRACE: Duration = Duration::from_secs(3600);
const OUTAGE_RETRY: Duration = Duration::from_secs(30);
/// Anyone can make up a key's id, so this bounds the requests that they can bring about.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(1);
const EXCHANGES_AT_ONCE: usize = 4;

pub(crate) struct Provider {
    pub settings: IssuerSettings,
    client: reqwest::Client,
    published: RwLock<Option<Arc<Published>>>,
    /// When the last fetch began. Only the holder of this lock fetches.
    last_attempt: Mutex<Option<Instant>>,
    exchanges: Semaphore,
}

/// What a provider publishes about itself.
pub(crate) struct Published {
    pub issuer: String,
    pub authorization_endpoint: Option<String>,
    token_endpoint: Option<String>,
    keys: Vec<(Option<String>, DecodingKey)>,
    fetched: Instant,
}

impl Published {
    /// The keys that could have signed a token with this header.
    pub fn keys_for<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a DecodingKey> {
        let named = self.keys.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        named.map(|(_, key)| key).filter(|key| key.family() == header.alg.family())
    }
}

impl Provider {
    pub(super) fn new(settings: IssuerSettings, client: reqwest::Client) -> Self {
        let exchanges = Semaphore::new(EXCHANGES_AT_ONCE);
        Self { settings, client, published: RwLock::default(), last_attempt: Mutex::default(), exchanges }
    }

    /// Whether this is the provider's issuer. Some end in a slash, which operators tend to leave out.
    pub(super) fn is_issuer(&self, issuer: &str) -> bool {
        issuer.trim_end_matches('/') == self.settings.issuer.trim_end_matches('/')
    }

    pub async fn published(&self) -> Result<Arc<Published>, Failure> {
        let now = Instant::now();
        let known = self.published.read().clone().filter(|it| now - it.fetched < OUTAGE_GRACE);
        match known {
            Some(known) if now - known.fetched < KEYS_FRESH_FOR => Ok(known),
            Some(known) => Ok(self.published_since(now - OUTAGE_RETRY).await.unwrap_or(known)),
            None => self.published_since(now).await,
        }
    }

    /// Returns what a fetch found that began at `since` or later. All who wait at the same time share one fetch.
    pub(super) async fn published_since(&self, since: Instant) -> Result<Arc<Published>, Failure> {
        let mut last_attempt = self.last_attempt.lock().await;
        if last_attempt.is_none_or(|at| at < since) {
            if let Some(at) = *last_attempt {
                tokio::time::sleep_until((at + MIN_FETCH_INTERVAL).into()).await;
            }
            let began = Instant::now();
            match self.fetch(began).await {
                Ok(published) => *self.published.write() = Some(Arc::new(published)),
                Err(why) => tracing::error!("the identity provider '{}' {why}", self.settings.name),
            }
            *last_attempt = Some(began);
        }
        self.published.read().clone().filter(|it| it.fetched >= since).ok_or_else(|| self.unavailable())
    }

    /// Sends a form to the token endpoint, for the console, and returns the provider's JSON.
    pub async fn exchange(&self, form: String) -> Result<Value, Failure> {
        let _permit =
            self.exchanges.try_acquire().map_err(|_| Failure::busy("too many sign-ins are in progress"))?;
        let endpoint = self.published().await?.token_endpoint.clone().ok_or_else(|| self.unavailable())?;
        let request =
            self.client.post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
        let answer = async { read_json(request.send().await.map_err(unreachable)?).await };
        answer.await.map_err(|why| {
            tracing::error!("the identity provider '{}' {why}", self.settings.name);
            self.unavailable()
        })
    }

    async fn fetch(&self, fetched: Instant) -> Result<Published, String> {
        let metadata = self.metadata().await?;
        let issuer = metadata["issuer"].as_str().filter(|it| self.is_issuer(it));
        let issuer =
            issuer.ok_or_else(|| format!("calls itself {}. Set `issuer` to that.", metadata["issuer"]))?;
        let endpoint = |key: &str| metadata[key].as_str().filter(|it| is_secure_url(it)).map(str::to_owned);
        let set = self.get(&endpoint("jwks_uri").ok_or("has no `jwks_uri` with https")?).await?;
        // A key of a kind that is unknown here must not spoil the others.
        let keys = set["keys"]
            .as_array()
            .ok_or("has no keys at its `jwks_uri`")?
            .iter()
            .filter(|key| key["use"] != "enc");
        let keys = keys.filter_map(|key| Jwk::deserialize(key).ok());
        Ok(Published {
            issuer: issuer.to_owned(),
            authorization_endpoint: endpoint("authorization_endpoint"),
            token_endpoint: endpoint("token_endpoint"),
            keys: keys
                .filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?)))
                .collect(),
            fetched,
        })
    }

    /// Reads the metadata of OpenID Connect, or else that of RFC 8414.
    async fn metadata(&self) -> Result<Value, String> {
        let issuer = self.settings.issuer.trim_end_matches('/');
        let mut other = Url::parse(issuer).map_err(|error| error.to_string())?;
        other.set_path(&format!(
            "/.well-known/oauth-authorization-server{}",
            other.path().trim_end_matches('/')
        ));
        let first = self
            .client
            .get(format!("{issuer}/.well-known/openid-configuration"))
            .send()
            .await
            .map_err(unreachable)?;
        if first.status().is_success() { read_json(first).await } else { self.get(other.as_str()).await }
    }

    async fn get(&self, url: &str) -> Result<Value, String> {
        let response = self.client.get(url).send().await.map_err(unreachable)?;
        if !response.status().is_success() {
            return Err(format!("answered {} for {url}", response.status()));
        }
        read_json(response).await
    }

    fn unavailable(&self) -> Failure {
        let message = format!(
            "the identity provider '{}' is unavailable; the host's log has the cause",
            self.settings.name
        );
        Error::new(ErrorKind::Unavailable, message).with_retry_after(MIN_FETCH_INTERVAL).into()
    }
}
