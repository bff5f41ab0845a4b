//! Asks for a user's consent by a link, and redeems the code that the provider answers with.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use serde_json::json;
use toolcell::{Digest, Error, ErrorKind, Result};
use toolcell_catalog::internal::ErrorExt;
use toolcell_store::internal::{SecretId, SecretRow, SecretsExt};

use super::oauth::TokenError;
use super::{Content, Opened, Sealed, denied};
use crate::{Delivery, time};

/// A link for consent is this path and an id.
pub const CONSENT_PATH: &str = "/oauth/consent";
/// Providers send people back to this path and the tenant's id, so that no tenant can pose as another's client.
pub const CALLBACK_PATH: &str = "/oauth/callback";
const LINK_LIFETIME_MS: i64 = 3_600_000;

/// What a person is told before they are sent to the provider.
pub struct ConsentPage {
    /// Whose secret the token becomes, and its name.
    pub secret: SecretId,
    /// The provider's page.
    pub link: url::Url,
}

impl Delivery {
    /// Returns the error with the user's link, or `None` if the row has changed and must be read again.
    pub(super) async fn ask_for_consent(
        &self,
        id: &SecretId,
        row: Option<SecretRow>,
        content: Option<Content>,
    ) -> Result<Option<Error>> {
        let address = self.public_url()?;
        let link_id = match content {
            Some(Content::Pending { link_id, .. }) => link_id,
            _ => {
                self.check_tenants_room(id.scope.tenant()).await?;
                let link_id = random_text()?;
                let content = Content::Pending { link_id: link_id.clone(), verifier: random_text()? };
                let pending = SecretRow {
                    version: row.map(|row| row.version).unwrap_or_default(),
                    consent: Some((Digest::of(&link_id).to_string(), time::now() + LINK_LIFETIME_MS)),
                    ..self.seal(id.clone(), &Sealed { content, hosts: None }).await?
                };
                if !self.0.store.replace_secret(&pending).await? {
                    return Ok(None);
                }
                link_id
            }
        };
        let link = format!("{address}{CONSENT_PATH}/{link_id}");
        let message = format!(
            "the user must first connect their '{}' account. Ask them to open {link} and then call again.",
            id.name
        );
        Ok(Some(denied(message).with_details(json!({"consent_url": link}))))
    }

    pub(super) async fn page_for(&self, link_id: &str) -> Result<ConsentPage> {
        let (row, verifier) = self.pending(link_id).await?;
        let (client, _) = self.consent_client(&row.id).await?;
        let challenge = URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
        let link = client
            .authorization_link(&self.redirect_uri(&row.id)?, link_id, &challenge)
            .ok_or_else(used_up)?;
        Ok(ConsentPage { secret: row.id, link })
    }

    pub(super) async fn redeem(&self, tenant: &str, link_id: &str, code: &str) -> Result<()> {
        let (row, verifier) = self.pending(link_id).await?;
        if row.id.scope.tenant().as_str() != tenant {
            return Err(used_up());
        }
        let (client, hosts) = self.consent_client(&row.id).await?;
        let address = self.redirect_uri(&row.id)?;
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &address),
            ("code_verifier", &verifier),
        ];
        let token =
            client.request(&grant, &self.allowed_hosts(row.id.scope.tenant())).await.map_err(|error| {
                match error {
                    TokenError::Revoked => {
                        denied("the provider refused its own code. Open the link again.".to_owned())
                    }
                    TokenError::Failed(why) => {
                        Error::new(ErrorKind::Unavailable, format!("the provider {why}"))
                    }
                }
            })?;
        let secret = Sealed { content: Content::UserToken(client.fingerprint(&hosts), token), hosts: None };
        let row = SecretRow { version: row.version, ..self.seal(row.id, &secret).await? };
        if !self.0.store.replace_secret(&row).await? {
            return Err(used_up());
        }
        self.record_secret("consent", &row.id, row.id.user.as_deref()).await;
        Ok(())
    }

    /// Returns the row that waits for this link, and its PKCE verifier.
    async fn pending(&self, link_id: &str) -> Result<(SecretRow, String)> {
        let row =
            self.0.store.secret_awaiting(&Digest::of(link_id).to_string()).await?.ok_or_else(used_up)?;
        let Opened { row, secret: Sealed { content: Content::Pending { verifier, .. }, .. } } =
            self.open(row).await?
        else {
            return Err(used_up());
        };
        Ok((row, verifier))
    }

    fn redirect_uri(&self, id: &SecretId) -> Result<String> {
        Ok(format!("{}{CALLBACK_PATH}/{}", self.public_url()?, id.scope.tenant()))
    }

    fn public_url(&self) -> Result<String> {
        let why = "the user must first connect their account, which needs a server. Set its address as `url` under [auth].";
        self.0.public_url.read().clone().ok_or_else(|| denied(why.to_owned()))
    }
}

fn used_up() -> Error {
    Error::new(
        ErrorKind::UnknownTool,
        "this link has expired or has been used. Make the call again for a new one.",
    )
}

fn random_text() -> Result<String> {
    let bytes: [u8; 32] = generate(&SystemRandom::new())
        .map_err(|_| Error::new(ErrorKind::Internal, "no random numbers"))?
        .expose();
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}
