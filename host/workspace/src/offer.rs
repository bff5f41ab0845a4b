//! Offers a workspace to a scope, and opens its plans.

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use toolcell_catalog::internal::text::duration;
use toolcell_catalog::internal::{
    Handler, ListingExt, OpenWorkspace, Plan, PlanOptions, PlanPolicy, workers,
};
use toolcell_catalog::{Approve, Call, Error, ErrorKind, Listing, Output, Result};

use crate::Workspace;
use crate::lock::Lock;
use crate::patch::journal::{JOURNAL, needs_recovery, recover};
use crate::plan::{OpenPlan, Session, off_thread};
use crate::policy::PolicyGlobs;
use crate::root::Root;
use crate::tools::ToolKind;

const MAX_WAIT: Duration = Duration::from_secs(600);

/// The workspaces of one runtime. Cloning it is cheap.
#[derive(Clone, Default)]
pub struct OpenWorkspaces {
    sessions: Arc<Mutex<Vec<Weak<Session>>>>,
}

/// A workspace as it is offered to one scope.
struct OfferedWorkspace {
    policy: Arc<Workspace>,
    globs: Arc<PolicyGlobs>,
    description: String,
    sites: OpenWorkspaces,
}

/// A tool that is offered by itself. Each call is a plan of one step.
struct StandaloneHandler(Arc<OfferedWorkspace>, ToolKind);

impl OpenWorkspaces {
    /// Adds a workspace to a listing, with those of its tools that it names and allows. Blocks on the file system.
    pub fn offer(&self, mut workspace: Workspace, listing: &mut Listing) -> Result<()> {
        // The description is made first, so that it does not tell where the host keeps its own files.
        let description = workspace.describe();
        workspace.hide_private();
        let named: Vec<_> =
            workspace.tools.iter().map(|name| ToolKind::named(name)).collect::<Result<_>>()?;
        let offered = Arc::new(OfferedWorkspace {
            globs: PolicyGlobs::of(&workspace)?.into(),
            policy: workspace.into(),
            description,
            sites: self.clone(),
        });
        for kind in ToolKind::ALL
            .into_iter()
            .filter(|it| named.contains(it) && it.check_allowed(&offered.policy).is_ok())
        {
            listing.add(
                "the workspace",
                kind.tool(
                    &offered.policy,
                    MAX_WAIT,
                    &offered.policy.approve,
                    Arc::new(StandaloneHandler(offered.clone(), kind)),
                )?,
            );
        }
        listing.set_workspace(offered);
        Ok(())
    }

    /// Ends the plans in progress as a cancellation would, and waits for that.
    pub async fn shut_down(&self) {
        let sessions = std::mem::take(&mut *self.sessions.lock());
        for session in sessions.iter().filter_map(Weak::upgrade) {
            session.end_cleanly().await;
        }
    }
}

impl OfferedWorkspace {
    async fn open_plan(&self, options: PlanOptions) -> Result<OpenPlan> {
        if !options.read_only {
            // Dropping a plan blocks until its command is killed and its patches are undone.
            workers::leave_executor().await;
        }
        let policy = self.policy.clone();
        let globs = self.globs.clone();
        let root = off_thread(move || {
            #[cfg(unix)]
            crate::command::remove_abandoned_scratch();
            Root::open(&policy.dir, globs).map_err(|error| {
                tracing::error!("the workspace {} cannot be opened: {error}", policy.dir.display());
                let why =
                    format!("the workspace's folder cannot be opened: {error}. The operator must create it");
                Error::new(ErrorKind::Unavailable, why)
            })
        });
        let mut root = root.await?;
        let mut lock = lock_of(&root, self.policy.write && !options.read_only).await?;
        if needs_recovery(&root.dir) {
            drop(lock);
            let exclusive = lock_of(&root, true).await?;
            (root, lock) = off_thread(move || match recover(&root) {
                Ok(()) => Ok((root, exclusive)),
                Err(why) => {
                    let fix = format!("To keep the files as they are, delete {JOURNAL}");
                    let why = format!("a host was killed while it changed the workspace, and {why}. {fix}");
                    Err(Error::new(ErrorKind::Unavailable, why))
                }
            })
            .await?;
        }
        let plan = OpenPlan::new(self.policy.clone(), options, root, lock);
        if !options.read_only {
            let mut sessions = self.sites.sessions.lock();
            sessions.retain(|session| session.strong_count() > 0);
            sessions.push(Arc::downgrade(&plan.0));
        }
        Ok(plan)
    }
}

async fn lock_of(root: &Root, is_exclusive: bool) -> Result<Lock> {
    let locking =
        Lock::acquire(&root.path, root.dir.open(".").ok().map(cap_std::fs::File::into_std), is_exclusive);
    tokio::time::timeout(MAX_WAIT, locking).await.map_err(|_| {
        let why = format!("other plans have held the workspace for {}; try again later", duration(MAX_WAIT));
        Error::new(ErrorKind::Busy, why)
    })
}

#[async_trait]
impl OpenWorkspace for OfferedWorkspace {
    fn plan_policy(&self) -> PlanPolicy {
        let Workspace { write, run, result, .. } = *self.policy;
        PlanPolicy { write, run, max_result_bytes: result.min(Workspace::MAX_RESULT) }
    }

    fn approve(&self) -> &Approve {
        &self.policy.approve
    }

    fn describe_policy(&self) -> &str {
        &self.description
    }

    async fn open(&self, options: PlanOptions) -> Result<Box<dyn Plan>> {
        Ok(Box::new(self.open_plan(options).await?))
    }
}

#[async_trait]
impl Handler for StandaloneHandler {
    async fn run(&self, call: &Call) -> Result<Output> {
        let Self(offered, kind) = self;
        let plan =
            Box::new(offered.open_plan(PlanOptions { atomic: false, read_only: kind.is_read_only() }).await?);
        let outcome = plan.0.run(*kind, call).await;
        plan.close().await;
        outcome
    }
}
