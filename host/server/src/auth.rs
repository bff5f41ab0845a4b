//! Sign-in: checks the access tokens of OpenID Connect providers, and finds the scope, role and user of each.

mod claims;
mod crypto;
mod provider;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use jsonwebtoken::errors::ErrorKind as TokenError;
use jsonwebtoken::{Header, Validation};
use parking_lot::RwLock;
use serde_json::Value;
use toolcell::{Digest, EnvId, TenantId};
use toolcell_catalog::internal::Destination;
use toolcell_store::Terms;
use url::Url;

pub(crate) use self::provider::Provider;
use self::provider::Published;
use crate::failure::Failure;

/// How long a token that was checked is accepted without another check, if it does not expire sooner.
const CHECKED_FOR: Duration = Duration::from_secs(60);
const MAX_CHECKED: usize = 65_536;
/// How many seconds a provider's clock may be ahead of this machine's.
const CLOCK_SKEW: u64 = 30;
/// A provider may reuse a key's id, so a bad signature has keys of this age fetched again.
const RECHECK_KEYS_AFTER: Duration = Duration::from_secs(10);

/// The table `[auth]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Auth {
    /// The server's public address, without a final slash. It is the audience of tokens.
    pub url: Option<String>,
    /// The providers whose tokens are accepted.
    pub issuers: Vec<IssuerSettings>,
}

/// One provider, and what its tokens open.
#[derive(Clone, Debug, PartialEq)]
pub struct IssuerSettings {
    /// The name of the provider's table.
    pub name: String,
    /// The `iss` of its tokens, below which its metadata is found.
    pub issuer: String,
    /// The tenant that a token opens.
    pub tenant: TenantSource,
    /// The environment that a token opens.
    pub env: EnvId,
    /// The claim that gives the role `manage`.
    pub manage: Option<ClaimValue>,
    /// A further audience, for a provider that cannot put the server's address there.
    pub audience: Option<String>,
    /// The scopes that clients should ask for.
    pub scopes: Vec<String>,
    /// The id of the public client with which the console signs in.
    pub console_client_id: Option<String>,
}

/// Where a token's tenant comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum TenantSource {
    /// All of the provider's tokens are for this tenant.
    Fixed(TenantId),
    /// The claim with this name has the tenant's id.
    Claim(String),
}

/// A claim, and a value that it must have or list.
#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
pub struct ClaimValue {
    /// The claim's name.
    pub claim: String,
    /// The value.
    pub value: String,
}

/// The holder of a valid token.
pub(crate) struct SignedIn {
    /// `issuer:NAME`, which stands where a key's id would.
    pub id: String,
    pub terms: Terms,
}

pub(crate) struct Tokens {
    pub providers: Vec<Provider>,
    audiences: Vec<String>,
    /// The tokens that passed, by their hash, each with the time until which it needs no check.
    checked: RwLock<HashMap<Digest, (Arc<SignedIn>, Instant)>>,
}

/// Whether an address has https, or else is on this machine.
pub fn is_secure_url(text: &str) -> bool {
    Url::parse(text).is_ok_and(|url| {
        url.host_str().is_some_and(|host| Destination::new(host, 0).is_secure_with(url.scheme()))
    })
}

impl Tokens {
    /// Returns `None` if no issuer is set.
    pub fn new(auth: &Auth) -> io::Result<Option<Self>> {
        let Some(url) = auth.url.as_ref().filter(|_| !auth.issuers.is_empty()) else { return Ok(None) };
        crypto::install();
        let client = toolcell::internal::http_client()
            .timeout(provider::REQUEST_TIMEOUT)
            .build()
            .map_err(io::Error::other)?;
        let mut providers =
            Vec::from_iter(auth.issuers.iter().map(|it| Provider::new(it.clone(), client.clone())));
        // A tenant's own issuer comes before one that serves any tenant.
        providers.sort_by_key(|it| matches!(it.settings.tenant, TenantSource::Claim(_)));
        // Clients name the server by its address, with or without a slash, or by its MCP endpoint.
        let audiences = ["", "/", "/mcp"].map(|end| format!("{url}{end}")).into();
        Ok(Some(Self { providers, audiences, checked: RwLock::default() }))
    }

    pub async fn holder_of(&self, token: &str) -> Result<Arc<SignedIn>, Failure> {
        let (hash, now) = (Digest::of(token), Instant::now());
        if let Some((holder, _)) = self.checked.read().get(&hash).filter(|(_, until)| now < *until) {
            return Ok(holder.clone());
        }
        let holder = Arc::new(Box::pin(self.check(token)).await?);
        let left =
            holder.terms.expires.and_then(|at| at.duration_since(SystemTime::now()).ok()).unwrap_or_default();
        let mut checked = self.checked.write();
        if checked.len() >= MAX_CHECKED {
            checked.clear();
        }
        checked.insert(hash, (holder.clone(), now + left.min(CHECKED_FOR)));
        Ok(holder)
    }

    async fn check(&self, token: &str) -> Result<SignedIn, Failure> {
        let asked = Instant::now();
        // The unchecked claims only choose whose keys the token is checked with.
        let unchecked = jsonwebtoken::dangerous::insecure_decode::<Value>(token).ok();
        let unchecked = unchecked.filter(|it| crypto::is_supported(it.header.alg));
        let unchecked =
            unchecked.ok_or_else(|| refused("it is no JWT that is signed with RSA, ECDSA or EdDSA"))?;
        let (header, issuer) = (&unchecked.header, unchecked.claims["iss"].as_str().unwrap_or_default());
        let index = self.providers.iter().position(|it| it.is_issuer(issuer));
        let index = index.ok_or_else(|| refused("its issuer is not one of this server's"))?;
        let provider = &self.providers[index];

        let mut published = provider.published().await?;
        if published.keys_for(header).next().is_none() {
            published = provider.published_since(asked).await?;
        }
        let mut claims = self.verify(token, header, provider, &published);
        if claims == Err(TokenError::InvalidSignature)
            && let Some(since) = asked.checked_sub(RECHECK_KEYS_AFTER)
            && let Ok(published) = provider.published_since(since).await
        {
            claims = self.verify(token, header, provider, &published);
        }
        let claims = claims.map_err(|error| match error {
            TokenError::ExpiredSignature => refused("it has expired"),
            TokenError::ImmatureSignature => refused("it is not valid yet"),
            TokenError::InvalidAudience => refused(&format!("its audience is not {}", self.audiences[0])),
            TokenError::MissingRequiredClaim(name) => refused(&format!("it lacks the claim `{name}`")),
            TokenError::InvalidSignature => refused("it is not signed by a key of its issuer"),
            TokenError::InvalidIssuer => refused(&format!("its issuer is not exactly {}", published.issuer)),
            _ => refused("it is malformed"),
        })?;
        claims::holder(&claims, &self.providers, index)
    }

    fn verify(
        &self,
        token: &str,
        header: &Header,
        provider: &Provider,
        published: &Published,
    ) -> Result<Value, TokenError> {
        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[&published.issuer]);
        validation.set_audience(&Vec::from_iter(self.audiences.iter().chain(&provider.settings.audience)));
        // The two settings cancel out for `exp`, so only `nbf` has leeway.
        (validation.leeway, validation.reject_tokens_expiring_in_less_than) = (CLOCK_SKEW, CLOCK_SKEW);
        validation.validate_nbf = true;
        let outcomes = published.keys_for(header).map(|key| jsonwebtoken::decode(token, key, &validation));
        let mut outcomes = outcomes.map(|it| it.map(|data| data.claims).map_err(|error| error.into_kind()));
        outcomes
            .find(|it| *it != Err(TokenError::InvalidSignature))
            .unwrap_or(Err(TokenError::InvalidSignature))
    }
}

fn refused(why: &str) -> Failure {
    Failure::unauthorized(format!("the token is refused: {why}. Sign in again."))
}
