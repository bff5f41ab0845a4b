//! Gives each user a connection of their own, since a server may remember what it was told.

use std::sync::Arc;
use std::time::Duration;

use toolcell_catalog::internal::{CallExt, Erasure};
use toolcell_catalog::{Call, Error, ErrorKind, Result, StateOwner};

use super::connection::{Connection, ConnectionState, Phase};
use super::stored_headers::FilledHeaders;
use crate::sources::folder::servers::Server;

/// The most users of one scope who have a process of one server at a time.
const MAX_PROCESSES: usize = 16;
/// The same for a server with a `url`.
const MAX_CONNECTIONS: usize = 256;

pub(super) fn max_users(server: &Server) -> usize {
    if server.command.is_some() { MAX_PROCESSES } else { MAX_CONNECTIONS }
}

impl ConnectionState {
    /// Returns the connection that serves a call, with its current secrets. A user who lacks one gets no connection.
    pub async fn connection_for(self: &Arc<Self>, call: &Call) -> Result<Arc<Self>> {
        let has_user_secret = self.server.has_user_secret();
        let user = match call.shared_user() {
            Some(user) if has_user_secret || self.server.state != StateOwner::Tenant => user,
            None if has_user_secret => {
                let message = format!(
                    "the MCP server '{}' takes a user's own secret, and the call has no user",
                    self.name
                );
                return Err(Error::new(ErrorKind::Denied, message));
            }
            _ => {
                self.stored.set(self.read_stored_headers(None).await?);
                return Ok(self.clone());
            }
        };
        self.users_connection(user, self.read_stored_headers(Some(user)).await?)
    }

    /// If there is no room for a new user's connection, the longest unused one ends.
    fn users_connection(&self, user: &Arc<str>, headers: FilledHeaders) -> Result<Arc<Self>> {
        let mut users = self.users.lock();
        if let Some(known) = users.get(user) {
            known.state.stored.set(headers);
            known.note_use();
            return Ok(known.state.clone());
        }
        users.retain(|_, it| it.state.status.borrow().phase != Phase::Idle);
        if users.len() >= max_users(&self.server) {
            let unused = users.iter().filter(|(_, it)| it.state.status.borrow().calls == 0);
            let oldest =
                unused.min_by_key(|(_, it)| it.state.status.borrow().last_used).map(|(user, _)| user.clone());
            let message =
                format!("the MCP server '{}' is serving too many users; try again shortly", self.name);
            let busy = || Error::new(ErrorKind::Busy, message).with_retry_after(Duration::from_secs(1));
            users.remove(&oldest.ok_or_else(busy)?);
        }
        let connection = Connection::start_for_user(self, user.clone(), headers);
        Ok(users.entry(user.clone()).or_insert(connection).state.clone())
    }

    /// Ends the connection of an erased user.
    pub fn erase(&self, erasure: Erasure) {
        self.users.lock().retain(|user, _| !erasure.covers(self.scope.tenant().as_str(), Some(user)));
    }
}
