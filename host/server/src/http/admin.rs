//! The admin's routes for keys and tenants.

pub(super) mod keys;
pub(super) mod tenants;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use toolcell::ErrorKind;
use toolcell_store::Role;

use super::ServerState;
use super::access::{Caller, USER_HEADER};
use crate::failure::Failure;

/// A request from an admin.
pub(super) struct Admin {
    node: Arc<ServerState>,
    caller: Caller,
}

impl FromRequestParts<Arc<ServerState>> for Admin {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<ServerState>) -> Result<Self, Failure> {
        let caller = Caller::from_request_parts(parts, node).await?;
        caller.require(Role::Admin)?;
        // Ignoring the header would export or erase a whole tenant for someone who meant one user.
        if parts.headers.contains_key(USER_HEADER) {
            let message = "this route takes no Toolcell-User. To export or erase one user, add ?user=USER.";
            return Err(Failure::new(ErrorKind::InvalidArguments, message));
        }
        Ok(Self { node: node.clone(), caller })
    }
}
