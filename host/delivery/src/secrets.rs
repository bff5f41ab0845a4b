//! Stored secrets: values and OAuth clients, encrypted under the key for credentials, and never read back.

mod consent;
mod oauth;
mod tokens;

use easy_ext::ext;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcell::{Error, ErrorKind, HostPattern, Result, ScopeId, StoredSecret, TenantId, async_trait};
use toolcell_catalog::internal::{
    Destination, HostPatternExt, PluginLevel, SecretStore, SecretValue, check_name, check_user,
    find_stored_secret,
};
use toolcell_store::Change;
use toolcell_store::internal::{AuditExt, SecretId, SecretRow, SecretsExt as _};

pub use self::consent::{CALLBACK_PATH, CONSENT_PATH, ConsentPage};
use self::oauth::{Client, Token};
use crate::errors::unreadable;
use crate::{Delivery, time};

const MAX_VALUE: usize = 16 << 10;
/// The most secrets of one scope, and of each of its users.
const MAX_SECRETS: usize = 100;
/// The most secrets, tokens and open links of one tenant, whose keys can name any number of users.
const MAX_OF_TENANT: i64 = 100_000;
/// How the `about` of a row that came of a user's consent begins.
const ABOUT_CONSENT: &str = r#"{"kind":"user_token""#;

/// The body of a request that stores a secret.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    value: Option<String>,
    oauth2: Option<Client>,
    hosts: Option<Vec<String>>,
}

/// What a row holds, encrypted.
#[derive(Deserialize, Serialize)]
struct Sealed {
    content: Content,
    hosts: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Value(String),
    /// An OAuth client. One that gets its token by client credentials has the latest here.
    Client(Client, Option<Token>),
    /// A user's token, with the fingerprint of the scope's client that it was issued to.
    UserToken(String, Token),
    /// A consent that the user has yet to give.
    Pending {
        link_id: String,
        verifier: String,
    },
}

/// A row, with what it holds.
struct Opened {
    row: SecretRow,
    secret: Sealed,
}

/// Methods of [`Delivery`] for Toolcell's own crates.
#[ext(SecretsExt)]
pub impl Delivery {
    /// Sets the address at which users reach a server. Without one, no consent can be asked for.
    fn set_public_url(&self, url: &str) {
        *self.0.public_url.write() = Some(url.trim_end_matches('/').to_owned());
    }

    /// Stores `{"value"}` or `{"oauth2"}`, perhaps with `hosts`, and returns what may be shown of it.
    async fn put_secret(&self, id: SecretId, given: Value, by: Option<&str>) -> Result<Value> {
        check_id(&id)?;
        let secret = self.checked(&id, given)?;
        let stored = self.0.store.secrets(&id.scope, id.user.as_deref()).await?;
        if !stored.iter().any(|row| row.id.name == id.name) {
            if stored.len() >= MAX_SECRETS {
                return Err(invalid(format!("there are {MAX_SECRETS} secrets already. Delete one first.")));
            }
            self.check_tenants_room(id.scope.tenant()).await?;
        }
        self.0.key.agree_with(&self.0.store).await?;
        let row = self.seal(id, &secret).await?;
        self.0.store.put_secret(&row).await?;
        self.record_secret("update", &row.id, by).await;
        Ok(shown(&row))
    }

    /// Deletes a secret, and returns whether there was one. The tokens of an OAuth client's users go with it.
    async fn delete_secret(&self, id: SecretId, by: Option<&str>) -> Result<bool> {
        check_id(&id)?;
        let was_stored = self.0.store.delete_secret(&id, None).await?;
        if id.user.is_none() {
            self.0.store.delete_users_secrets(&id, ABOUT_CONSENT).await?;
        }
        if was_stored {
            self.record_secret("delete", &id, by).await;
        }
        Ok(was_stored)
    }

    /// Returns what may be shown of the secrets of a scope, or of one of its users.
    async fn list_secrets(&self, scope: &ScopeId, user: Option<&str>) -> Result<Vec<Value>> {
        user.map(check_user).transpose()?;
        Ok(self.0.store.secrets(scope, user).await?.iter().map(shown).collect())
    }

    /// Returns what to show a person who follows a link for consent.
    async fn consent_page(&self, link_id: &str) -> Result<ConsentPage> {
        self.page_for(link_id).await
    }

    /// Exchanges the code that the provider sent the person back with, and stores the user's token.
    async fn finish_consent(&self, tenant: &str, link_id: &str, code: &str) -> Result<()> {
        self.redeem(tenant, link_id, code).await
    }
}

#[async_trait]
impl SecretStore for Delivery {
    async fn read(&self, scope: &ScopeId, user: Option<&str>, secret: &StoredSecret) -> Result<SecretValue> {
        let name = &secret.name;
        if secret.is_per_user && user.is_none() {
            return Err(denied(format!(
                "the secret '{name}' is each user's own, and this call has no user. Name one."
            )));
        }
        let user = user.filter(|_| secret.is_per_user).map(str::to_owned);
        let id = SecretId { scope: scope.clone(), user, name: name.clone() };
        check_id(&id)?;
        let (text, hosts) = self.current_value(&id).await?;
        Ok(SecretValue { text, hosts: hosts.as_deref().map(patterns).transpose()? })
    }
}

impl Delivery {
    /// Replaces a configured tool's credential with the stored secret that it names, and returns that secret.
    pub(crate) async fn fill_in_stored(
        &self,
        credential: &mut String,
        scope: &ScopeId,
        user: Option<&str>,
        to: &Destination,
    ) -> Result<Option<String>> {
        let Some((before, secret, after)) = find_stored_secret(credential) else { return Ok(None) };
        let value = self.read(scope, user, &secret).await?;
        // Whoever can store a secret can also make a tool, which would otherwise read it back by sending it anywhere.
        let whole_hosts =
            Vec::from_iter(value.hosts.into_iter().flatten().filter(HostPattern::is_whole_host));
        if !to.is_in(&whole_hosts) {
            let (name, host) = (&secret.name, to.entry());
            return Err(denied(format!(
                r#"a configured tool gets the secret '{name}' only if that was stored with "hosts": ["{host}"]"#
            )));
        }
        *credential = format!("{before}{}{after}", value.text);
        Ok(Some(value.text))
    }

    async fn check_tenants_room(&self, tenant: &TenantId) -> Result<()> {
        if self.0.store.count_secrets(tenant).await? >= MAX_OF_TENANT {
            return Err(invalid(
                "this tenant and its users have 100,000 secrets already. Delete some first.".to_owned(),
            ));
        }
        Ok(())
    }

    fn checked(&self, id: &SecretId, given: Value) -> Result<Sealed> {
        const SHAPE: &str =
            r#"Send {"value": "..."} or {"oauth2": {"token_url", "client_id", "client_secret"}}."#;
        // Serde's message for a wrong type would quote the secret.
        let Given { value, oauth2, hosts } =
            Given::deserialize(&given).map_err(|error| match error.to_string() {
                why if why.contains(" field `") => invalid(format!("the secret is refused: {why}. {SHAPE}")),
                _ => invalid(format!("the secret is refused: a member has the wrong type. {SHAPE}")),
            })?;
        hosts.as_deref().map(patterns).transpose()?;
        let content = match (value, oauth2) {
            (Some(value), None) => {
                let value = value.trim_start_matches('\u{feff}').trim();
                if !(1..=MAX_VALUE).contains(&value.len()) || value.contains(char::is_control) {
                    return Err(invalid("a secret's value must be one line of 1 to 16,384 bytes".to_owned()));
                }
                Content::Value(value.to_owned())
            }
            (None, Some(client)) if client.asks_users() && id.user.is_some() => {
                return Err(invalid(
                    "a client with an `authorization_url` is the scope's. Leave out the user.".to_owned(),
                ));
            }
            (None, Some(client)) => {
                client.check(&self.allowed_hosts(id.scope.tenant())).map_err(invalid)?;
                Content::Client(client, None)
            }
            _ => {
                return Err(invalid(format!(
                    "the secret is refused: it needs either `value` or `oauth2`. {SHAPE}"
                )));
            }
        };
        Ok(Sealed { content, hosts })
    }

    async fn seal(&self, id: SecretId, secret: &Sealed) -> Result<SecretRow> {
        let (kind, client) = match &secret.content {
            Content::Value(_) => ("value", None),
            Content::Client(client, _) => ("oauth2", Some(client.shown())),
            Content::UserToken(..) | Content::Pending { .. } => ("user_token", None),
        };
        let about = json!({"kind": kind, "oauth2": client, "hosts": secret.hosts, "updated_at": time::to_rfc3339(time::now())});
        let sealed = self.0.key.seal(&owner(&id), &json!(secret).to_string()).await?;
        Ok(SecretRow { id, version: String::new(), consent: None, about: about.to_string(), sealed })
    }

    async fn open(&self, row: SecretRow) -> Result<Opened> {
        let bytes = self.0.key.open(&owner(&row.id), &row.sealed).await?;
        Ok(Opened { secret: serde_json::from_slice(&bytes).map_err(|_| unreadable())?, row })
    }

    async fn find_secret(&self, id: &SecretId) -> Result<Option<Opened>> {
        match self.0.store.secret(id).await? {
            Some(row) => self.open(row).await.map(Some),
            None => Ok(None),
        }
    }

    async fn record_secret(&self, action: &str, id: &SecretId, by: Option<&str>) {
        let change = Change::new(action, "secret", &id.name, None).of_user(id.user.as_deref());
        self.0.store.record_changes(&PluginLevel::Scope(id.scope.clone()), by, [change]).await;
    }
}

fn check_id(id: &SecretId) -> Result<()> {
    id.user.as_deref().map(check_user).transpose()?;
    check_name(&id.name)
}

/// The associated data for the encryption, so that a row which is copied to another owner does not decrypt.
fn owner(SecretId { scope, user, name }: &SecretId) -> String {
    json!(["secret", scope.tenant().as_str(), scope.env().as_str(), user, name]).to_string()
}

fn shown(row: &SecretRow) -> Value {
    let mut shown = json!({"name": row.id.name, "user": row.id.user});
    if let (Value::Object(shown), Ok(Value::Object(about))) = (&mut shown, serde_json::from_str(&row.about)) {
        shown.extend(about);
    }
    shown
}

fn patterns(hosts: &[String]) -> Result<Vec<HostPattern>> {
    hosts
        .iter()
        .map(|host| host.parse().map_err(|why| invalid(format!("a secret's `hosts` {why}"))))
        .collect()
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArguments, message)
}

fn denied(message: String) -> Error {
    Error::new(ErrorKind::Denied, message)
}
