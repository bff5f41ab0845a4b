//! A plan in progress: its lock, its journal and its scratch folder, and how it ends.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{CallExt, Handler, Plan, PlanOptions};
use toolcell_catalog::{Approve, Call, CancellationToken, Error, ErrorKind, Output, Result};

use crate::Workspace;
use crate::lock::Lock;
use crate::patch::journal::Journal;
use crate::root::Root;
use crate::tools::{Job, ToolKind};

/// The state of one plan. Audit records keep a call's tool alive, and so this too, but it holds nothing that matters
/// once the plan has ended.
pub(crate) struct Session {
    policy: Arc<Workspace>,
    options: PlanOptions,
    ended: CancellationToken,
    root: Mutex<Option<Arc<Root>>>,
    /// Locked by a patch or a command while it runs, so that ending the plan waits for it.
    effects: Mutex<Effects>,
}

#[derive(Default)]
pub(crate) struct Effects {
    /// The journal that spans the plan's patches. Only an atomic plan has one.
    pub journal: Option<Journal>,
    #[cfg(unix)]
    pub scratch: Option<crate::command::Scratch>,
    _lock: Option<Lock>,
}

/// The handle of a running plan. Dropping it ends the session.
pub(crate) struct OpenPlan(pub Arc<Session>);

/// The handler of one of the six tools, within a session.
struct StepHandler(Arc<Session>, ToolKind);

impl OpenPlan {
    pub fn new(policy: Arc<Workspace>, options: PlanOptions, root: Root, lock: Lock) -> Self {
        let mut effects = Effects { _lock: Some(lock), ..Effects::default() };
        effects.journal = options.atomic.then(Journal::default);
        let root = Mutex::new(Some(root.into()));
        let ended = CancellationToken::new();
        Self(Arc::new(Session { policy, options, ended, root, effects: effects.into() }))
    }
}

impl Session {
    pub async fn run(self: &Arc<Self>, kind: ToolKind, call: &Call) -> Result<Output> {
        kind.check_allowed(&self.policy).inspect_err(|refusal| _ = call.note_refusal(refusal.message()))?;
        if self.options.read_only && !kind.is_read_only() {
            return Err(Error::new(ErrorKind::Denied, "the plan was opened as read-only"));
        }
        let root = self.root()?;
        let job = Job { policy: &self.policy, root: &root, stop: self.ended.clone() };
        if let Some(outcome) = kind.run_at_once(&job, call.arguments_json()) {
            return outcome;
        }
        let session = self.clone();
        let call = call.clone();
        let stop = self.ended.child_token();
        let _stop_if_dropped = stop.clone().drop_guard();
        let work = move || {
            let job = Job { policy: &session.policy, root: &root, stop };
            kind.run(&job, call.arguments_json(), &session.effects)
        };
        // A command may take minutes, for which it should not have one of the executor's blocking threads.
        if kind == ToolKind::Bash { on_a_new_thread(work).await } else { off_thread(work).await }
    }

    fn root(&self) -> Result<Arc<Root>> {
        self.root.lock().clone().ok_or_else(|| Error::new(ErrorKind::Cancelled, "the plan has ended"))
    }

    /// Ends the plan, blocking until its command is killed and its uncommitted patches are undone. A second call does
    /// nothing.
    pub fn end(&self) -> Effects {
        self.ended.cancel();
        let mut effects = self.effects.lock();
        if let Some(root) = self.root.lock().take()
            && let Some(Err(why)) = effects.journal.as_mut().map(|journal| journal.undo(&root.dir, 0))
        {
            tracing::error!("an atomic plan in {} ended early, and {why}", root.path.display());
        }
        effects._lock = None;
        std::mem::take(&mut effects)
    }

    /// Calls [`end`](Self::end), and then waits until the scratch folder is removed.
    pub async fn end_cleanly(self: Arc<Self>) {
        let _ = off_thread(move || {
            let _effects = self.end();
            #[cfg(unix)]
            if let Some(scratch) = _effects.scratch {
                scratch.remove();
            }
            Ok(())
        })
        .await;
    }
}

#[async_trait]
impl Plan for OpenPlan {
    async fn invoke(&self, parent: &Call, call_id: &str, tool: &str, arguments: String) -> Result<Output> {
        let kind = ToolKind::named(tool)?;
        let tool = kind.tool(
            &self.0.policy,
            Default::default(),
            &Approve::default(),
            Arc::new(StepHandler(self.0.clone(), kind)),
        )?;
        parent.call_unlisted(tool, &one_line(&clip(call_id, 64)), arguments.into()).await
    }

    async fn commit(&self) -> Result<()> {
        let session = self.0.clone();
        off_thread(move || {
            let mut effects = session.effects.lock();
            let root = session.root()?;
            match &mut effects.journal {
                Some(journal) => journal.commit(&root.dir).map_err(host_failure),
                None => Ok(()),
            }
        })
        .await
    }

    async fn roll_back(&self) -> Result<()> {
        let session = self.0.clone();
        let root = self.0.root()?;
        off_thread(move || match &mut session.effects.lock().journal {
            Some(journal) => journal.undo(&root.dir, 0).map_err(|why| Error::new(ErrorKind::Internal, why)),
            None => Err(Error::tool("only an atomic plan can be rolled back")),
        })
        .await
    }

    async fn close(self: Box<Self>) {
        // A read-only plan has nothing to wait for.
        if !self.0.options.read_only {
            self.0.clone().end_cleanly().await;
        }
    }
}

impl Drop for OpenPlan {
    /// This blocks, briefly, so that a caller who hears of a cancellation finds the files as they were.
    fn drop(&mut self) {
        self.0.end();
    }
}

#[async_trait]
impl Handler for StepHandler {
    async fn run(&self, call: &Call) -> Result<Output> {
        self.0.run(self.1, call).await
    }
}

pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(host_failure(error)))
}

async fn on_a_new_thread(work: impl FnOnce() -> Result<Output> + Send + 'static) -> Result<Output> {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    std::thread::Builder::new()
        .name("toolcell-command".into())
        .spawn(move || _ = sender.send(work()))
        .map_err(host_failure)?;
    outcome.await.map_err(host_failure)?
}

fn host_failure(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Internal, format!("the host failed while it worked in the workspace: {why}"))
}
