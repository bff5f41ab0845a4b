//! A caller's view of a scope, which REST, MCP and the chat proxy share.

use std::sync::Arc;

use toolcell::{CallOptions, Catalog, Error, Provider, Scope, ToolFilter};

pub(crate) const SESSION_HEADER: &str = "toolcell-session";
pub(crate) const TRACE_HEADER: &str = "traceparent";
/// A call's record keeps it while it waits for the database. Today's version has 55.
const MAX_TRACEPARENT: usize = 256;

/// A scope as one caller may see it.
#[derive(Clone)]
pub(crate) struct View {
    pub scope: Scope,
    pub filter: Option<ToolFilter>,
    pub user: Option<Arc<str>>,
}

impl View {
    pub async fn catalog(&self) -> Catalog {
        self.catalog_with(|_| false).await
    }

    /// Without the plugins that are still compiling, if the rest `suffices`.
    pub async fn catalog_with(&self, suffices: impl Fn(&Catalog) -> bool) -> Catalog {
        self.narrow(self.scope.catalog_with(suffices).await)
    }

    pub fn options(&self) -> CallOptions {
        self.user.clone().into_iter().fold(CallOptions::new(), CallOptions::user)
    }

    pub fn narrow(&self, catalog: Catalog) -> Catalog {
        self.filter.iter().fold(catalog, |catalog, filter| catalog.narrowed(filter))
    }
}

pub(crate) fn traced(options: CallOptions, traceparent: Option<&str>) -> CallOptions {
    traceparent.filter(|it| it.len() <= MAX_TRACEPARENT).into_iter().fold(options, CallOptions::traceparent)
}

/// What the global providers have for a prompt.
pub(crate) fn context_text(global: &[(Provider, Result<String, Error>)]) -> String {
    let texts = global.iter().filter(|(it, _)| !it.is_binary()).filter_map(|(_, text)| text.as_deref().ok());
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}
