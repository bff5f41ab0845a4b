//! A caller's view of a scope, which REST, MCP and the chat proxy share.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use serde::Serialize;
use toolcell::{CallOptions, Catalog, Error, ErrorKind, Offer, Provider, Scope, TenantId, ToolFilter};
use toolcell_catalog::internal::{CallOptionsExt, ScopeExt, ToolFilterExt};

use crate::budgets::Budgets;
use crate::reply::{self, Reply};

pub(crate) const SESSION_HEADER: &str = "toolcell-session";
pub(crate) const TRACE_HEADER: &str = "traceparent";
/// The longest `traceparent` that is accepted, since queued call records hold it. The current version has 55 bytes.
const MAX_TRACEPARENT: usize = 256;

/// A scope as one caller may see it.
#[derive(Clone)]
pub(crate) struct CallerScope {
    pub scope: Scope,
    /// The tools that the caller's key is narrowed to.
    pub filter: Option<ToolFilter>,
    pub offer: Offer,
    pub may_reload: bool,
    pub key_id: Option<Arc<str>>,
    pub user: Option<Arc<str>>,
    pub budgets: Arc<Budgets>,
}

impl CallerScope {
    pub async fn catalog(&self) -> Catalog {
        self.catalog_with(|_| false).await
    }

    /// The caller's catalog. It does not wait for plugins that are still compiling, if the rest `suffices`.
    pub async fn catalog_with(&self, suffices: impl Fn(&Catalog) -> bool) -> Catalog {
        self.narrow(self.scope.catalog_with(suffices).await)
    }

    pub fn options(&self) -> CallOptions {
        let options = CallOptions::new().for_client(self.budgets.replies.clone()).key_id(self.key_id.clone());
        match &self.user {
            Some(user) => options.user(user.clone()),
            None => options,
        }
    }

    pub fn tenant(&self) -> &TenantId {
        self.scope.id().tenant()
    }

    /// Runs `work` here or, if it `is_long`, in one of the tenant's turns on a worker thread.
    pub async fn work<T: Send + 'static>(
        &self,
        is_long: bool,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let done = if is_long {
            Box::pin(self.scope.workers().run(self.tenant(), work)).await
        } else {
            Some(work())
        };
        done.ok_or_else(|| Error::new(ErrorKind::Internal, "the server failed the request; see its log"))
    }

    /// Counts `text` in the tenant's budget of replies until the returned bytes are dropped.
    pub fn counted(&self, mut text: Vec<u8>) -> Bytes {
        text.shrink_to_fit();
        reply::counted(text, self.budgets.replies.share(self.tenant()))
    }

    /// Serialises an answer that may be large on a worker thread, unless the tenant has too many unread answers.
    pub async fn render<T: Serialize>(
        &self,
        answer: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Reply, Error> {
        let view = self.clone();
        let render = move || {
            view.check_room_for_reply()?;
            Ok(Reply::default().text(view.counted(serde_json::to_vec(&answer()).unwrap_or_default())))
        };
        self.work(true, render).await?
    }

    pub fn check_room_for_reply(&self) -> Result<(), Error> {
        if self.budgets.replies.is_spent(self.tenant()) { Err(too_many_unread()) } else { Ok(()) }
    }

    /// Returns the part of a scope's catalog that the caller may use, as it is offered to them.
    pub fn narrow(&self, catalog: Catalog) -> Catalog {
        let narrowed = match &self.filter {
            filter if !self.may_reload => catalog.narrowed(&ToolFilter::without_reload(filter.clone())),
            Some(filter) => catalog.narrowed(filter),
            None => catalog,
        };
        if self.offer == Offer::TOOLS { narrowed } else { narrowed.offering(self.offer) }
    }
}

pub(crate) fn too_many_unread() -> Error {
    let error = Error::new(ErrorKind::Busy, "too many answers are unread; read them, and try again");
    error.with_retry_after(Duration::from_secs(1))
}

pub(crate) fn traced(options: CallOptions, traceparent: Option<&str>) -> CallOptions {
    match traceparent {
        Some(header) if header.len() <= MAX_TRACEPARENT => options.traceparent(header),
        _ => options,
    }
}

/// Joins the texts of the global providers, for a prompt.
pub(crate) fn context_text(global: &[(Provider, Result<String, Error>)]) -> String {
    let texts = global.iter().filter(|(it, _)| !it.is_binary()).filter_map(|(_, text)| text.as_deref().ok());
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}
