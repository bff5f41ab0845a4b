//! Lets scopes share a plugin's entries though each has its own grants.
//!
//! An entry holds its handler, and a handler holds the grants. For a plugin with a thousand tools, a copy of the entries
//! for each scope would cost far more than the rest of a tenant. So those entries hold a [`StandIn`], and each catalog
//! holds the one handler behind it.

use std::any::Any;

use async_trait::async_trait;

use crate::call::{Call, Handler, ToolKind};
use crate::model::{Digest, Error, ErrorKind, Output, Result};

/// A handler that passes each call to the one that the call's catalog has under its key.
pub struct StandIn {
    /// Identifies the entries that have this handler.
    pub key: Digest,
    /// The kind of the handlers behind it.
    pub kind: ToolKind,
    /// What must live as long as the entries do, such as their place in a cache.
    pub keeps: Box<dyn Any + Send + Sync>,
}

#[async_trait]
impl Handler for StandIn {
    async fn run(&self, call: &Call) -> Result<Output> {
        let Some(handler) = call.catalog().handler_behind(self.key) else {
            let message = "this tool has its grants only in the catalog that listed it. Add its plugin, and not the tool.";
            return Err(Error::new(ErrorKind::Unavailable, message));
        };
        handler.run(call).await
    }

    fn kind(&self) -> ToolKind {
        self.kind
    }

    fn can_be_taped(&self) -> bool {
        true
    }

    fn stand_in_key(&self) -> Option<Digest> {
        Some(self.key)
    }
}
