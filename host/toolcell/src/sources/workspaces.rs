//! Gives scopes their workspaces.

use std::sync::Arc;

use async_trait::async_trait;
use toolcell_catalog::internal::{DiagnosticExt, ToolIdExt};
use toolcell_catalog::{BoxError, Diagnostic, Listing, ScopeId, ToolId, ToolSource};
use toolcell_workspace::{OpenWorkspaces, Workspace};

use crate::offer::context::SourceContext;
use crate::offer::overlap::{OVERLAPS, is_own_variable, overlaps};
use crate::sources::folder::Folder;

/// Says which folder a scope works in, and under what policy. It is implemented for any function from a scope to an
/// `Option<Workspace>`.
#[async_trait]
pub trait WorkspaceSource: Send + Sync + 'static {
    /// The workspace of one scope, if it has one. This is called once per snapshot, and has 30 seconds to answer.
    async fn workspace(&self, scope: &ScopeId) -> Result<Option<Workspace>, BoxError>;
}

#[async_trait]
impl<F: Fn(&ScopeId) -> Option<Workspace> + Send + Sync + 'static> WorkspaceSource for F {
    async fn workspace(&self, scope: &ScopeId) -> Result<Option<Workspace>, BoxError> {
        Ok(self(scope))
    }
}

#[derive(Clone)]
pub(crate) struct Workspaces {
    pub source: Arc<dyn WorkspaceSource>,
    pub open_workspaces: OpenWorkspaces,
    pub context: Arc<SourceContext>,
    pub folders: Vec<Folder>,
}

#[async_trait]
impl ToolSource for Workspaces {
    async fn list(&self, scope: &ScopeId) -> Result<Listing, BoxError> {
        let Some(workspace) = self.source.workspace(scope).await? else { return Ok(Listing::default()) };
        let this = self.clone();
        let offering = move || {
            let mut listing = Listing::default();
            if let Err(why) = this.offer(workspace, &mut listing) {
                listing.report(Diagnostic::error(this.name(), why).about(ToolId::BUILT_IN).of_outage());
            }
            listing
        };
        Ok(tokio::task::spawn_blocking(offering).await?)
    }

    fn name(&self) -> &str {
        "the workspace"
    }
}

impl Workspaces {
    /// Blocks on the file system.
    fn offer(&self, mut workspace: Workspace, listing: &mut Listing) -> Result<(), BoxError> {
        workspace.dir = std::path::absolute(&workspace.dir)?;
        let links = || Vec::from_iter(self.folders.iter().flat_map(|folder| folder.links().to_vec()));
        if workspace.write && overlaps(&workspace.dir, &self.context.protected, &links()) {
            return Err(format!("it is writable, and {OVERLAPS}. Keep those outside of it.").into());
        }
        if let Some(name) = workspace.env.iter().find(|name| is_own_variable(name)) {
            return Err(format!("its `env` has {name}, which is Toolcell's own. Remove it.").into());
        }
        workspace.private.extend_from_slice(&self.context.protected);
        Ok(self.open_workspaces.offer(workspace, listing)?)
    }
}
