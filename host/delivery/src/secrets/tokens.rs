//! Finds a secret's current value. Of all the calls on all nodes that find a token expired, one gets the next.

use std::time::Duration;

use toolcell::{Error, ErrorKind, Result};
use toolcell_store::internal::{SecretId, SecretRow, SecretsExt};

use super::oauth::{Client, REQUEST_TIMEOUT, Token, TokenError};
use super::{Content, Opened, Sealed, denied};
use crate::Delivery;

/// Longer than a look-up and a request can take, so that no two nodes use one refresh token.
const LEASE: Duration = Duration::from_secs(2 * REQUEST_TIMEOUT.as_secs() + 5);
/// A call looks whether another has got the token after the first pause, and then ever more seldom.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A value, and the hosts that it may go to.
type Current = (String, Option<Vec<String>>);

impl Delivery {
    pub(super) async fn current_value(&self, id: &SecretId) -> Result<Current> {
        let mut pause = FIRST_PAUSE;
        loop {
            let (row, secret) =
                self.find_secret(id).await?.map(|Opened { row, secret }| (row, secret)).unzip();
            let (client, hosts, stale) = match secret {
                Some(Sealed { content: Content::Value(text), hosts }) => return Ok((text, hosts)),
                Some(Sealed { content: Content::Client(client, _), .. }) if client.asks_users() => {
                    let name = &id.name;
                    return Err(denied(format!(
                        "the secret '{name}' needs each user's consent, so use it as a user's secret"
                    )));
                }
                Some(Sealed { content: Content::Client(client, token), hosts }) => match token {
                    Some(token) if token.is_fresh() => return Ok((token.access, hosts)),
                    _ => (client, hosts, None),
                },
                other => {
                    let (client, hosts) = self.consent_client(id).await?;
                    match other.map(|secret| secret.content) {
                        Some(Content::UserToken(issued_to, token))
                            if issued_to == client.fingerprint(&hosts) && token.is_fresh() =>
                        {
                            return Ok((token.access, hosts));
                        }
                        Some(Content::UserToken(issued_to, Token { refresh: Some(refresh), .. }))
                            if issued_to == client.fingerprint(&hosts) =>
                        {
                            (client, hosts, Some(refresh))
                        }
                        content => match self.ask_for_consent(id, row, content).await? {
                            Some(refusal) => return Err(refusal),
                            None => continue,
                        },
                    }
                }
            };
            match row {
                Some(row) if self.0.store.lease_secret(&row, LEASE).await? => {
                    // The provider may rotate the refresh token, so the new one is stored even if the caller leaves.
                    let renewing = self.0.tasks.spawn(self.clone().renew(row, client, hosts.clone(), stale));
                    let renewed = renewing
                        .await
                        .map_err(|_| Error::new(ErrorKind::Internal, "the host failed; see its log"))?;
                    if let Some(access) = renewed? {
                        return Ok((access, hosts));
                    }
                }
                _ => {
                    tokio::time::sleep(pause).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
        }
    }

    /// The scope's client to which the user of `id` could give consent. Fails, as a missing secret, if there is none.
    pub(super) async fn consent_client(&self, id: &SecretId) -> Result<(Client, Option<Vec<String>>)> {
        if id.user.is_some()
            && let Some(Opened { secret, .. }) =
                self.find_secret(&SecretId { user: None, ..id.clone() }).await?
            && let Sealed { content: Content::Client(client, _), hosts } = secret
            && client.asks_users()
        {
            return Ok((client, hosts));
        }
        let SecretId { scope, user, name } = id;
        let (whose, query) = if user.is_some() { ("this user", "?user=USER") } else { ("this scope", "") };
        Err(denied(format!(
            "{whose} has no secret '{name}'. To store it:  PUT /v1/tenants/{}/envs/{}/secrets/{name}{query}  or run \
             `toolcell secrets set {name}` for the same scope and user.",
            scope.tenant(),
            scope.env()
        )))
    }

    /// Gets a token, by the refresh token if there is one, and stores it. Returns `None` if the user must consent anew.
    async fn renew(
        self,
        row: SecretRow,
        client: Client,
        hosts: Option<Vec<String>>,
        refresh: Option<String>,
    ) -> Result<Option<String>> {
        let allowed = self.allowed_hosts(row.id.scope.tenant());
        let answer = match &refresh {
            Some(refresh) => {
                client.request(&[("grant_type", "refresh_token"), ("refresh_token", refresh)], &allowed).await
            }
            None => client.request(&[("grant_type", "client_credentials")], &allowed).await,
        };
        let why = match answer {
            Ok(token) => {
                let access = token.access.clone();
                let secret = match refresh {
                    Some(old) => {
                        let token = token.or_refresh(old);
                        Sealed { content: Content::UserToken(client.fingerprint(&hosts), token), hosts: None }
                    }
                    None => Sealed { content: Content::Client(client, Some(token)), hosts },
                };
                let renewed = SecretRow { version: row.version, ..self.seal(row.id, &secret).await? };
                // If the secret was replaced or deleted meanwhile, this token is not used.
                return Ok(self.0.store.replace_secret(&renewed).await?.then_some(access));
            }
            Err(TokenError::Revoked) if refresh.is_some() => {
                return self.0.store.delete_secret(&row.id, Some(&row.version)).await.map(|_| None);
            }
            Err(TokenError::Revoked) => "refused the client".to_owned(),
            Err(TokenError::Failed(why)) => why,
        };
        // Writing the row as it is ends the lease.
        self.0.store.replace_secret(&row).await?;
        Err(Error::new(ErrorKind::Unavailable, format!("the provider of the secret '{}' {why}", row.id.name)))
    }
}
