//! Makes calls wait for one another: those of one session, and those of a plugin with an exclusive operation.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::call::context::call_and_ancestors;
use crate::call::{Call, ToolExt, ToolKind};
use crate::model::{Budget, Error, ErrorKind, Result, ScopeId, Share};

/// A call that runs alone takes all of its queue's permits, and any other call takes one.
const ALL_PERMITS: u32 = 1 << 24;

/// The scope, the plugin and, for a session's queue, the session.
type Key = (ScopeId, Box<str>, Option<Session>);
/// A session's id, and the user whose session it is.
type Session = (Arc<str>, Option<Arc<str>>);

/// The queues in which calls wait before admission, so that a backlog takes no slots. Each is first come, first served.
pub(crate) struct CallQueues {
    /// Each queue, with the number of calls in it.
    queues: Mutex<HashMap<Key, (usize, Arc<Semaphore>)>>,
    calls: Arc<Budget>,
}

/// A call's position in a queue, which is released on drop.
pub(crate) struct Turn<'a> {
    queues: &'a CallQueues,
    key: Key,
    _share: Share,
    _permits: Option<OwnedSemaphorePermit>,
}

impl CallQueues {
    pub fn new(max_per_tenant: usize) -> Self {
        Self { queues: Mutex::default(), calls: Budget::new(usize::MAX, max_per_tenant) }
    }

    /// Returns once the session's earlier calls have ended. The call joins the queue at the first poll.
    pub async fn join_session(&self, call: &Call, session: &Arc<str>) -> Result<Turn<'_>> {
        let plugin = call.tool().id().plugin();
        if callers_in_plugin(call).any(|caller| caller.tool().keeps_sessions()) {
            let message =
                format!("'{plugin}' runs one call of a session at a time, and is waiting for this one");
            return Err(Error::new(ErrorKind::Denied, message));
        }
        let is_shared = matches!(call.tool().kind(), ToolKind::Component { is_shared: true, .. });
        let user = call.0.options.user.clone().filter(|_| !is_shared);
        self.join(call, Some((session.clone(), user)), ALL_PERMITS).await
    }

    /// Returns once the call may run beside its plugin's other calls in the scope. A call that the plugin makes
    /// to itself runs in its caller's turn.
    pub async fn join_plugin(&self, call: &Call) -> Result<Option<Turn<'_>>> {
        let is_exclusive = call.tool().is_exclusive();
        let is_in_plugin = |caller: &Call| caller.tool().id().plugin() == call.tool().id().plugin();
        match callers_in_plugin(call).last() {
            Some(first) if is_exclusive && !first.tool().is_exclusive() => {
                let (tool, first) = (call.tool().id(), first.tool().id());
                let message =
                    format!("'{tool}' runs alone, so '{first}' can call it only if it is exclusive too");
                Err(Error::new(ErrorKind::Denied, message))
            }
            Some(_)
                if is_exclusive
                    && call_and_ancestors(Some(call))
                        .any(|it| it.0.number.get().is_some() && it.ancestors().any(is_in_plugin)) =>
            {
                let message = format!(
                    "'{}' runs alone, so its own plugin must wait for it, and cannot start it",
                    call.tool().id()
                );
                Err(Error::new(ErrorKind::Denied, message))
            }
            Some(_) => Ok(None),
            None => self.join(call, None, if is_exclusive { ALL_PERMITS } else { 1 }).await.map(Some),
        }
    }

    async fn join(&self, call: &Call, session: Option<Session>, permits: u32) -> Result<Turn<'_>> {
        let tenant = call.scope().tenant();
        let mut share = self.calls.share(tenant);
        if !share.grow_to(1) {
            let message =
                format!("too many calls of tenant '{tenant}' wait for earlier ones; try again shortly");
            return Err(Error::new(ErrorKind::Busy, message).with_retry_after(Duration::from_millis(250)));
        }
        let key = (call.scope().clone(), call.tool().id().plugin().into(), session);
        let queue = {
            let mut queues = self.queues.lock();
            let new_queue = || (0, Arc::new(Semaphore::new(ALL_PERMITS as usize)));
            let (calls, queue) = queues.entry(key.clone()).or_insert_with(new_queue);
            *calls += 1;
            queue.clone()
        };
        let mut turn = Turn { queues: self, key, _share: share, _permits: None };
        // Acquiring fails only on a closed semaphore, and these are never closed.
        turn._permits = tokio::task::coop::unconstrained(queue.acquire_many_owned(permits)).await.ok();
        Ok(turn)
    }
}

/// The calls of the same plugin that are waiting for this one, the nearest first.
fn callers_in_plugin(call: &Call) -> impl Iterator<Item = &Call> {
    call.ancestors().filter(|caller| caller.tool().id().plugin() == call.tool().id().plugin())
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut queues = self.queues.queues.lock();
        if let Some((calls, _)) = queues.get_mut(&self.key) {
            *calls -= 1;
            if *calls == 0 {
                queues.remove(&self.key);
            }
        }
    }
}
