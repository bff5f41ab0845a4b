//! An OAuth 2 client, and its requests to a provider's token endpoint.

use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcell::internal::{http_client, read_json, unreachable};
use toolcell::{Digest, HostPattern};
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{Destination, normalize_path};
use url::{Url, form_urlencoded};

use super::MAX_VALUE;
use crate::time;

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a token is used if its provider names no lifetime, and another can be had.
const ASSUMED_LIFETIME_MS: i64 = 3_600_000;
/// A token is replaced this long before it expires, or a tenth of its lifetime if that is less.
const MARGIN_MS: i64 = 60_000;
const MAX_CLIENT: usize = 16 << 10;

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Client {
    token_url: String,
    /// With this, each user consents. Without it, the client's own credentials get the token.
    authorization_url: Option<String>,
    client_id: String,
    client_secret: Option<String>,
    #[serde(default)]
    client_auth: ClientAuth,
    #[serde(default)]
    scopes: Vec<String>,
    /// Further parameters that a provider wants, such as `audience` or `access_type`.
    #[serde(default)]
    parameters: std::collections::BTreeMap<String, String>,
}

/// Where the client's secret goes.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum ClientAuth {
    #[default]
    Basic,
    Body,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Token {
    pub access: String,
    pub refresh: Option<String>,
    renew_ms: i64,
}

pub(super) enum TokenError {
    /// The provider no longer honours the code or the refresh token.
    Revoked,
    /// The text completes a sentence about the provider.
    Failed(String),
}

impl Token {
    /// Keeps the old refresh token, unless the provider has rotated it.
    pub fn or_refresh(self, old: String) -> Self {
        Self { refresh: self.refresh.or(Some(old)), ..self }
    }

    pub fn is_fresh(&self) -> bool {
        time::now() < self.renew_ms
    }
}

impl Client {
    pub fn asks_users(&self) -> bool {
        self.authorization_url.is_some()
    }

    /// A hash of what a user consents to. A token never goes to another endpoint, or to other `hosts`, than at that time.
    pub fn fingerprint(&self, hosts: &Option<Vec<String>>) -> String {
        Digest::of(json!([self.token_url, self.client_id, self.scopes, hosts]).to_string()).to_string()
    }

    pub fn shown(&self) -> Value {
        json!({"token_url": self.token_url, "authorization_url": self.authorization_url, "client_id": self.client_id, "scopes": self.scopes})
    }

    pub fn check(&self, hosts: &[HostPattern]) -> Result<(), String> {
        if json!(self).to_string().len() > MAX_CLIENT {
            return Err("`oauth2` may have at most 16,384 bytes".to_owned());
        }
        if let Some(url) = &self.authorization_url {
            secure_url("authorization_url", url)?;
        }
        self.endpoint(hosts).map(drop)
    }

    /// The token endpoint, if the operator's policy lets tenants reach it.
    fn endpoint(&self, hosts: &[HostPattern]) -> Result<(Url, Destination), String> {
        let (url, to) = secure_url("token_url", &self.token_url)?;
        if to.takes("POST", &normalize_path(url.path()), hosts) {
            return Ok((url, to));
        }
        let entry = to.entry();
        Err(format!(
            "this tenant's secrets may not reach {entry}. To allow it, the operator adds to the file of --config:  \
             [delivery] hosts = [{entry:?}]"
        ))
    }

    /// The provider's page on which a user consents.
    pub fn authorization_link(&self, redirect_uri: &str, state: &str, challenge: &str) -> Option<Url> {
        let mut url = Url::parse(self.authorization_url.as_ref()?).ok()?;
        let own = [
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", redirect_uri),
            ("state", state),
        ];
        let pkce = [("code_challenge", challenge), ("code_challenge_method", "S256")];
        url.query_pairs_mut().extend_pairs(own).extend_pairs(pkce).extend_pairs(self.wishes());
        Some(url)
    }

    fn wishes(&self) -> impl Iterator<Item = (&str, String)> {
        let scope = (!self.scopes.is_empty()).then(|| ("scope", self.scopes.join(" ")));
        scope.into_iter().chain(self.parameters.iter().map(|(name, value)| (name.as_str(), value.clone())))
    }

    /// Asks for a token. `grant` is the grant's type and its parameters.
    pub async fn request(&self, grant: &[(&str, &str)], hosts: &[HostPattern]) -> Result<Token, TokenError> {
        let reply = self.post(grant, hosts).await.map_err(TokenError::Failed)?;
        let text = |key: &str| {
            reply[key].as_str().filter(|it| (1..=MAX_VALUE).contains(&it.len())).map(str::to_owned)
        };
        let Some(access) = text("access_token").filter(|it| !it.contains(char::is_control)) else {
            return Err(match text("error").as_deref() {
                // The second is GitHub's word.
                Some("invalid_grant" | "bad_refresh_token") => TokenError::Revoked,
                error => TokenError::Failed(format!(
                    "gave no token: {}",
                    one_line(&clip(error.unwrap_or("no reason"), 100))
                )),
            });
        };
        let refresh = text("refresh_token");
        let seconds = reply["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
        let lifetime = match seconds {
            Some(seconds) => (seconds * 1000.0) as i64,
            None if refresh.is_none() && grant[0].1 == "authorization_code" => i64::MAX,
            None => ASSUMED_LIFETIME_MS,
        };
        Ok(Token {
            access,
            refresh,
            renew_ms: time::now().saturating_add(lifetime - MARGIN_MS.min(lifetime / 10)),
        })
    }

    async fn post(&self, grant: &[(&str, &str)], hosts: &[HostPattern]) -> Result<Value, String> {
        let (url, to) = self.endpoint(hosts).map_err(|why| format!("is not allowed: {why}"))?;
        let mut client = http_client().timeout(REQUEST_TIMEOUT);
        if to.address.is_none() {
            // The request goes to the very addresses that were checked.
            let lookup =
                tokio::time::timeout(REQUEST_TIMEOUT, tokio::net::lookup_host((to.name.as_str(), to.port)))
                    .await;
            let found = lookup.ok().and_then(Result::ok).into_iter().flatten();
            let addresses = Vec::from_iter(found.filter(|it| to.may_resolve_to(it.ip(), hosts)));
            if addresses.is_empty() {
                return Err("has no address that the operator allows".to_owned());
            }
            client = client.resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
        }
        let request = client.build().map_err(unreachable)?.post(url).header(ACCEPT, "application/json");
        let mut request =
            request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(self.form(grant));
        if let (Some(secret), ClientAuth::Basic) = (&self.client_secret, self.client_auth) {
            let encoded = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
            request = request.basic_auth(encoded(&self.client_id), Some(encoded(secret)));
        }
        read_json(request.send().await.map_err(unreachable)?).await
    }

    fn form(&self, grant: &[(&str, &str)]) -> String {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(grant);
        if !self.asks_users() {
            form.extend_pairs(self.wishes());
        }
        if self.client_secret.is_none() || self.client_auth == ClientAuth::Body {
            form.append_pair("client_id", &self.client_id);
            form.extend_pairs(self.client_secret.iter().map(|secret| ("client_secret", secret)));
        }
        form.finish()
    }
}

fn secure_url(key: &str, text: &str) -> Result<(Url, Destination), String> {
    let url = Url::parse(text).ok().filter(|url| url.username().is_empty() && url.password().is_none());
    let to =
        url.as_ref().and_then(|url| Some(Destination::new(url.host_str()?, url.port_or_known_default()?)));
    url.zip(to)
        .filter(|(url, to)| to.is_secure_with(url.scheme()))
        .ok_or_else(|| format!("`{key}` must be an https address, or an http one on this machine"))
}
