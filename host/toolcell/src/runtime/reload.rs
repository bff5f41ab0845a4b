//! Reloads the sources, for the API and the built-in tool.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use futures_util::future::join_all;
use toolcell_catalog::{BoxError, Diagnostic, Scope, ToolFilter, ToolSource};

use crate::offer::context::SourceContext;
use crate::runtime::report::Report;
use crate::sources::folder::Folder;
use crate::sources::stored::Stored;

pub(crate) struct Reloader {
    pub context: Arc<SourceContext>,
    pub folders: Vec<Folder>,
    pub stored: Option<Stored>,
    /// How many watched folders have not ended their first load.
    pub loading: AtomicUsize,
    #[cfg(feature = "upstream")]
    pub upstreams: Option<crate::sources::upstream::Upstreams>,
}

impl Reloader {
    /// Reloads for every tenant, and reports `scope`'s tools with what is wrong anywhere.
    pub async fn everything(self: Arc<Self>, scope: Scope) -> Report {
        let mut errors = self.each_folder(Folder::reload).await;
        let mut ids = vec![scope.id().clone()];
        if let Some(stored) = &self.stored {
            errors.extend(stored.reload().await);
            ids.extend(stored.levels().iter().map(|level| level.0.example()));
        }
        for folder in &self.folders {
            match folder.scopes().await {
                Ok((found, misplaced)) => {
                    errors.extend(misplaced);
                    ids.extend(found);
                }
                Err(error) => errors.push(Diagnostic::error(folder.name(), error)),
            }
        }
        let registry = self.context.registry();
        let scopes =
            Vec::from_iter(ids.iter().filter_map(|id| registry.as_ref()?.scope(id.tenant(), id.env()).ok()));
        #[cfg(feature = "upstream")]
        let _reloading = match &self.upstreams {
            Some(upstreams) => Some(upstreams.recheck(scopes.iter().map(Scope::id), true).await),
            None => None,
        };
        self.context.invalidate(None);
        let mut report = Report::of(&scope.catalog().await);
        report.add(&errors);
        for other in &scopes {
            report.add(other.catalog().await.diagnostics());
        }
        report.for_operator()
    }

    /// Reloads what one scope sees. The report shows nothing of other scopes.
    pub async fn one_scope(self: Arc<Self>, scope: Scope, filter: Option<ToolFilter>) -> Report {
        let errors = self.each_folder(|folder| folder.reload_for(scope.id())).await;
        #[cfg(feature = "upstream")]
        let _reloading = match &self.upstreams {
            Some(upstreams) => Some(upstreams.recheck([scope.id()], false).await),
            None => None,
        };
        scope.invalidate();
        let catalog = scope.catalog().await;
        let mut report = match filter {
            Some(filter) => Report::of(&catalog.narrowed(&filter)),
            None => Report::of(&catalog),
        };
        report.add(&errors);
        report
    }

    async fn each_folder<'a, F>(&'a self, reload: impl Fn(&'a Folder) -> F) -> Vec<Diagnostic>
    where
        F: Future<Output = Result<(), BoxError>>,
    {
        let outcomes = join_all(self.folders.iter().map(reload)).await;
        let mut errors = Vec::new();
        for (folder, outcome) in self.folders.iter().zip(outcomes) {
            if let Err(error) = outcome {
                errors.push(Diagnostic::error(folder.name(), error));
            }
        }
        errors
    }
}

/// Runs a reload as a task of its own, so that a caller who gives up does not leave it half done.
pub(crate) async fn run_to_completion(reload: impl Future<Output = Report> + Send + 'static) -> Report {
    tokio::spawn(reload).await.unwrap_or_else(|error| {
        let mut report = Report::default();
        report.add(&[Diagnostic::error("the host", format!("the reload did not end: {error}"))]);
        report
    })
}
