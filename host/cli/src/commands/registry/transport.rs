//! Sends requests to one registry: signs in, follows redirects, and never leaves HTTPS once it has begun there.
//!
//! A registry names its token server, and redirects to its storage. `oci-client` follows either wherever it leads,
//! and reads replies of any size, which is why the requests are made here.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use http_auth::{ChallengeParser, ChallengeRef};
use reqwest::header::{LOCATION, WWW_AUTHENTICATE};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, redirect};
use serde_json::Value;
use toolcell_catalog::internal::text::{clip, one_line, size};
use url::{Host, Url};

use super::credentials::{self, Login};
use crate::args::address::Address;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
/// The largest reply with a token or an error's text, in bytes.
const MAX_SMALL_REPLY: u64 = 1 << 20;

pub struct Transport<'a> {
    client: Client,
    address: &'a Address,
    /// The base URL of the registry's API, which ends in `/v2/`.
    base: Url,
    login: Option<Login>,
    /// The actions that a token is requested for, such as `pull,push`.
    actions: &'static str,
    authorization: Mutex<Authorization>,
}

#[derive(Clone)]
enum Authorization {
    None,
    Basic(Login),
    Bearer(String),
}

impl<'a> Transport<'a> {
    pub async fn sign_in(address: &'a Address, actions: &'static str) -> Result<Self> {
        // reqwest uses the process's default crypto provider, which may be installed already.
        #[allow(deprecated, reason = "as in the sandbox's `tls`")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .user_agent(concat!("toolcell/", env!("CARGO_PKG_VERSION")));
        let client = if address.is_loopback() { client.no_proxy() } else { client };
        let scheme = if address.is_plain { "http" } else { "https" };
        let transport = Self {
            client: client.build().context("cannot set up HTTPS. Install your system's root certificates")?,
            base: format!("{scheme}://{}/v2/", address.reference.resolve_registry()).parse()?,
            login: credentials::login_for(address),
            authorization: Mutex::new(Authorization::None),
            address,
            actions,
        };
        let probe =
            transport.follow(Method::GET, transport.base.clone(), &Authorization::None, &|it| it).await?;
        transport.answer_challenge(&probe).await?;
        Ok(transport)
    }

    /// The URL of a path in the repository, such as `manifests/latest`.
    pub fn url(&self, path: &str) -> Result<Url> {
        Ok(format!("{}{}/{path}", self.base, self.address.reference.repository()).parse()?)
    }

    /// Sends a request, and fails unless the reply is a success. `prepare` adds headers and body for each attempt.
    pub async fn send(
        &self,
        method: Method,
        url: Url,
        prepare: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let mut may_sign_in = true;
        loop {
            let authorization = match self.authorization.lock() {
                Ok(current) if url.origin() == self.base.origin() => current.clone(),
                _ => Authorization::None,
            };
            let reply = self.follow(method.clone(), url.clone(), &authorization, &prepare).await?;
            if reply.status().is_success() {
                return Ok(reply);
            }
            // The token may have expired, or the registry may ask for one only now.
            let is_challenge = reply.status() == StatusCode::UNAUTHORIZED && std::mem::take(&mut may_sign_in);
            if !(is_challenge && self.answer_challenge(&reply).await?) {
                return Err(self.failure(reply).await);
            }
        }
    }

    /// Sends a request, and follows redirects. `authorization` is sent only to the first URL's origin.
    async fn follow(
        &self,
        method: Method,
        mut url: Url,
        authorization: &Authorization,
        prepare: &impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let origin = url.origin();
        for _ in 0..=MAX_REDIRECTS {
            ensure!(
                self.address.is_plain || url.scheme() == "https",
                "the registry is reached over HTTPS, but leads on to {}, which is not. That is refused; its operator \
                 must use an https:// address there.",
                origin_of(&url)
            );
            let request = prepare(self.client.request(method.clone(), url.clone()));
            let request = match authorization {
                Authorization::Basic(login) if url.origin() == origin => {
                    request.basic_auth(&login.user, Some(&login.password))
                }
                Authorization::Bearer(token) if url.origin() == origin => request.bearer_auth(token),
                _ => request,
            };
            let reply = request.send().await.map_err(|error| unreachable(&url, error))?;
            if !matches!(reply.status().as_u16(), 301 | 302 | 303 | 307 | 308) {
                return Ok(reply);
            }
            url = location(&reply)?;
        }
        bail!("the registry redirected more than {MAX_REDIRECTS} times")
    }

    /// Answers a reply's authentication challenge, and returns whether it could. Only the registry itself may
    /// challenge.
    async fn answer_challenge(&self, reply: &Response) -> Result<bool> {
        let headers = reply.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok());
        let challenges =
            Vec::from_iter(headers.flat_map(|it| ChallengeParser::new(it).map_while(Result::ok)));
        let find = |scheme: &str| challenges.iter().find(|it| it.scheme.eq_ignore_ascii_case(scheme));
        let authorization = match (find("bearer"), find("basic").and(self.login.clone())) {
            _ if reply.url().origin() != self.base.origin() => return Ok(false),
            (Some(challenge), _) => Authorization::Bearer(self.token(challenge).await?),
            (None, Some(login)) => Authorization::Basic(login),
            (None, None) => return Ok(false),
        };
        Ok(self.authorization.lock().map(|mut current| *current = authorization).is_ok())
    }

    async fn token(&self, challenge: &ChallengeRef<'_>) -> Result<String> {
        let parameter = |name: &str| {
            challenge
                .params
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, it)| it.to_unescaped())
        };
        let realm = parameter("realm").and_then(|it| it.parse().ok());
        let mut url: Url =
            realm.context("the registry asks for a token, and gives no address to get it from")?;
        // Plain HTTP to a token server on loopback does not leave the machine.
        let is_local = self.address.is_plain && is_loopback(&url);
        ensure!(
            url.scheme() == "https" || is_local || (self.address.is_plain && self.login.is_none()),
            "the registry names the token server {}, which does not use HTTPS, so nothing was sent there. Its operator \
             must name an https:// one.",
            origin_of(&url)
        );
        let scope = format!("repository:{}:{}", self.address.reference.repository(), self.actions);
        url.query_pairs_mut()
            .append_pair("scope", &scope)
            .extend_pairs(parameter("service").map(|it| ("service", it)));
        let authorization = self.login.clone().map_or(Authorization::None, Authorization::Basic);
        let reply = self.follow(Method::GET, url, &authorization, &|it| it).await?;
        if !reply.status().is_success() {
            return Err(self.failure(reply).await);
        }
        let answer = read(reply, "the token server's reply", MAX_SMALL_REPLY).await?;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        let token =
            ["token", "access_token"].iter().find_map(|key| answer[key].as_str().filter(|it| !it.is_empty()));
        token.map(str::to_owned).context("the registry's token server gave no token")
    }

    async fn failure(&self, reply: Response) -> Error {
        let status = reply.status();
        let registry = self.address.reference.registry();
        let body = read(reply, "an error", MAX_SMALL_REPLY).await.unwrap_or_default();
        let text = String::from_utf8_lossy(&body);
        match status.as_u16() {
            401 | 403 if self.address.is_plain && !self.address.is_loopback() => {
                anyhow!("the registry refused access, and credentials are never sent over plain HTTP.")
            }
            401 | 403 => anyhow!(
                "the registry refused access. Check the name, and sign in with `docker login {registry}`."
            ),
            404 => anyhow!("it was not found in the registry. Check the repository and the tag."),
            400 if text.contains("HTTPS") => {
                anyhow!("the registry speaks HTTPS. Put https:// before the reference.")
            }
            _ => anyhow!("the registry failed with {status}: {}", one_line(&clip(text.trim(), 1000))),
        }
    }
}

/// Reads a whole body of at most `limit` bytes. `what` names the body in errors.
pub async fn read(mut reply: Response, what: &str, limit: u64) -> Result<Vec<u8>> {
    let too_large = || format!("{what} is larger than the limit of {}", size(limit));
    ensure!(reply.content_length().is_none_or(|length| length <= limit), too_large());
    let mut body = Vec::new();
    while let Some(piece) = reply.chunk().await.map_err(|_| anyhow!("{what} was cut off. Try again."))? {
        body.extend_from_slice(&piece);
        ensure!(body.len() as u64 <= limit, too_large());
    }
    Ok(body)
}

pub fn location(reply: &Response) -> Result<Url> {
    let location = reply.headers().get(LOCATION).and_then(|it| reply.url().join(it.to_str().ok()?).ok());
    location.with_context(|| format!("the registry answered {} without a valid `Location`", reply.status()))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// A URL's origin, for messages. The path and the query are left out, since they may hold a signature.
fn origin_of(url: &Url) -> String {
    clip(&url.origin().ascii_serialization(), 300).into_owned()
}

fn unreachable(url: &Url, error: reqwest::Error) -> Error {
    let cause = one_line(&clip(&Error::from(error.without_url()).root_cause().to_string(), 500));
    let fix = match cause.contains("certificate") {
        true => "If it has an authority of its own, name that one's certificate in SSL_CERT_FILE.",
        false => "Check its address and your network.",
    };
    anyhow!("{} cannot be reached: {cause}. {fix}", origin_of(url))
}
