//! A plan in progress: its lock, its journal and its scratch folder, and how it ends.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{CallExt, Handler, Plan, PlanOptions};
use toolcell_catalog::{Call, CancellationToken, Error, ErrorKind, Output, Result};

use crate::Workspace;
use crate::lock::Lock;
use crate::patch::journal::Journal;
use crate::root::Root;
use crate::tools::{Job, Kind};

/// Audit records keep a call's tool, and so this, alive. It holds nothing that matters once it has ended.
pub(crate) struct Session {
    policy: Arc<Workspace>,
    options: PlanOptions,
    ended: CancellationToken,
    root: Mutex<Option<Arc<Root>>>,
    /// Held by a patch or a command while it runs, so that the end waits for it.
    effects: Mutex<Effects>,
}

#[derive(Default)]
pub(crate) struct Effects {
    /// Only an atomic plan has one.
    pub journal: Option<Journal>,
    #[cfg(unix)]
    pub scratch: Option<crate::command::Scratch>,
    _lock: Option<Lock>,
}

/// Dropping it ends the session.
pub(crate) struct OpenPlan(pub Arc<Session>);

/// One of the six tools, in a session.
struct Step(Arc<Session>, Kind);

impl OpenPlan {
    pub fn new(policy: Arc<Workspace>, options: PlanOptions, root: Root, lock: Lock) -> Self {
        let mut effects = Effects { _lock: Some(lock), ..Effects::default() };
        effects.journal = options.atomic.then(Journal::default);
        let (root, ended) = (Mutex::new(Some(root.into())), CancellationToken::new());
        Self(Arc::new(Session { policy, options, ended, root, effects: effects.into() }))
    }
}

impl Session {
    pub async fn run(self: &Arc<Self>, kind: Kind, call: &Call) -> Result<Output> {
        kind.check_allowed(&self.policy).inspect_err(|refusal| _ = call.note_refusal(refusal.message()))?;
        if self.options.read_only && !kind.is_read_only() {
            return Err(Error::new(ErrorKind::Denied, "the plan was opened as read-only"));
        }
        let root = self.root()?;
        let job = Job { policy: &self.policy, root: &root, stop: self.ended.clone() };
        if let Some(outcome) = kind.run_at_once(&job, call.arguments_json()) {
            return outcome;
        }
        let (session, call, stop) = (self.clone(), call.clone(), self.ended.child_token());
        let _stop_if_dropped = stop.clone().drop_guard();
        let work = move || {
            let job = Job { policy: &session.policy, root: &root, stop };
            kind.run(&job, call.arguments_json(), &session.effects)
        };
        // A command may take minutes, for which it should not have one of the executor's blocking threads.
        if kind == Kind::Bash { on_a_new_thread(work).await } else { off_thread(work).await }
    }

    fn root(&self) -> Result<Arc<Root>> {
        self.root.lock().clone().ok_or_else(|| Error::new(ErrorKind::Cancelled, "the plan has ended"))
    }

    /// Blocks until the command has been killed and the patches are undone. It does nothing a second time.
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

    /// [`end`](Self::end), and then waits for the scratch folder to go.
    pub async fn end_cleanly(self: Arc<Self>) {
        let _ = off_thread(move || {
            let _effects = self.end();
            #[cfg(unix)]
            _effects.scratch.into_iter().for_each(crate::command::Scratch::remove);
            Ok(())
        })
        .await;
    }
}

#[async_trait]
impl Plan for OpenPlan {
    async fn invoke(&self, parent: &Call, call_id: &str, tool: &str, arguments: String) -> Result<Output> {
        let kind = Kind::named(tool)?;
        let tool = kind.tool(&self.0.policy, Default::default(), Arc::new(Step(self.0.clone(), kind)))?;
        parent.call_unlisted(tool, &one_line(&clip(call_id, 64)), arguments.into()).await
    }

    async fn commit(&self) -> Result<()> {
        let session = self.0.clone();
        off_thread(move || {
            let mut effects = session.effects.lock();
            let root = session.root()?;
            effects.journal.iter_mut().try_for_each(|journal| journal.commit(&root.dir)).map_err(lost)
        })
        .await
    }

    async fn roll_back(&self) -> Result<()> {
        let (session, root) = (self.0.clone(), self.0.root()?);
        off_thread(move || match &mut session.effects.lock().journal {
            Some(journal) => journal.undo(&root.dir, 0).map_err(|why| Error::new(ErrorKind::Internal, why)),
            None => Err(Error::tool("only an atomic plan can be rolled back")),
        })
        .await
    }

    async fn close(self: Box<Self>) {
        // One that only read has nothing to wait for.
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
impl Handler for Step {
    async fn run(&self, call: &Call) -> Result<Output> {
        self.0.run(self.1, call).await
    }
}

pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(lost(error)))
}

async fn on_a_new_thread(work: impl FnOnce() -> Result<Output> + Send + 'static) -> Result<Output> {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    std::thread::Builder::new()
        .name("toolcell-command".into())
        .spawn(move || _ = sender.send(work()))
        .map_err(lost)?;
    outcome.await.map_err(lost)?
}

fn lost(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Internal, format!("the host failed while it worked in the workspace: {why}"))
}
