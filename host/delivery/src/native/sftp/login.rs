//! Logs in with a private key, a password, or both if the server asks for both.

use std::sync::Arc;

use russh::MethodKind;
use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Interactive};
use russh::keys::{HashAlg, PrivateKey, PrivateKeyWithHashAlg};
use toolcell::{Error, Result};

use super::connection::{Connection, broken, quoted};

/// A server may send rounds without a prompt, before and after the one that asks for the password.
const MAX_ROUNDS: usize = 4;

impl Connection {
    pub async fn log_in(
        &mut self,
        user: &str,
        key: Option<Arc<PrivateKey>>,
        password: Option<&str>,
    ) -> Result<()> {
        if self.try_credentials(user, key, password).await.map_err(broken)? {
            return Ok(());
        }
        let user = quoted(user);
        Err(Error::tool(format!(
            "the SFTP server refused the login of '{user}'. Check the tool's username and credentials."
        )))
    }

    async fn try_credentials(
        &mut self,
        user: &str,
        key: Option<Arc<PrivateKey>>,
        password: Option<&str>,
    ) -> Result<bool, russh::Error> {
        let first = match key {
            Some(key) => {
                let mut hash = None;
                if key.algorithm().is_rsa() {
                    hash = self.ssh.best_supported_rsa_hash().await?.flatten().or(Some(HashAlg::Sha256));
                }
                self.ssh.authenticate_publickey(user, PrivateKeyWithHashAlg::new(key, hash)).await?
            }
            None => self.ssh.authenticate_none(user).await?,
        };
        let AuthResult::Failure { remaining_methods, .. } = first else { return Ok(true) };
        // The password is tried once, since a server may lock an account after a few failures.
        match password {
            Some(password) if remaining_methods.contains(&MethodKind::Password) => {
                Ok(self.ssh.authenticate_password(user, password).await?.success())
            }
            Some(password) if remaining_methods.contains(&MethodKind::KeyboardInteractive) => {
                self.answer_prompt(user, password).await
            }
            _ => Ok(false),
        }
    }

    /// Gives the password to a server that takes one only as the answer to a prompt, as PAM does.
    async fn answer_prompt(&mut self, user: &str, password: &str) -> Result<bool, russh::Error> {
        let mut password = Some(password.to_owned());
        let mut reply = self.ssh.authenticate_keyboard_interactive_start(user, None).await?;
        for _ in 0..MAX_ROUNDS {
            let Interactive::InfoRequest { prompts, .. } = &reply else { break };
            let answers = match &prompts[..] {
                [] => Vec::new(),
                [prompt] if !prompt.echo && password.is_some() => Vec::from_iter(password.take()),
                _ => break,
            };
            reply = self.ssh.authenticate_keyboard_interactive_respond(answers).await?;
        }
        Ok(matches!(reply, Interactive::Success))
    }
}
