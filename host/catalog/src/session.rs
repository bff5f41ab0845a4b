//! Lines up the calls of one session, for plugins that keep an instance for each.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::{Budget, Call, Error, ErrorKind, Result, ScopeId, Share};

type Key = (ScopeId, Box<str>, Arc<str>);
type Line = Arc<tokio::sync::Mutex<()>>;

/// Calls wait here before admission, so that a session's backlog takes no slots.
pub(crate) struct Lines {
    /// Each with the number of its calls.
    lines: Mutex<HashMap<Key, (usize, Line)>>,
    calls: Arc<Budget>,
}

/// A place in a session's line, which is given up on drop.
pub(crate) struct Place<'a> {
    lines: &'a Lines,
    key: Key,
    _share: Share,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Lines {
    pub fn new(most_per_tenant: usize) -> Self {
        Self { lines: Mutex::default(), calls: Budget::new(usize::MAX, most_per_tenant) }
    }

    /// Returns once the session's earlier calls have ended. The place is taken in the first poll.
    pub async fn join(&self, call: &Call, session: &Arc<str>) -> Result<Place<'_>> {
        let (tenant, plugin) = (call.scope().tenant(), call.tool().id().plugin());
        if call.ancestors().any(|above| above.tool().id().plugin() == plugin && above.tool().keeps_sessions())
        {
            let message =
                format!("'{plugin}' runs one call of a session at a time, and is waiting for this one");
            return Err(Error::new(ErrorKind::Denied, message));
        }
        let key = (call.scope().clone(), plugin.into(), session.clone());
        let mut share = self.calls.share(tenant);
        if !share.grow_to(1) {
            let message = format!("too many calls of tenant '{tenant}' wait in sessions; try again shortly");
            return Err(Error::new(ErrorKind::Busy, message).with_retry_after(Duration::from_millis(250)));
        }
        let line = {
            let mut lines = self.lines.lock();
            let (calls, line) = lines.entry(key.clone()).or_default();
            *calls += 1;
            line.clone()
        };
        let mut place = Place { lines: self, key, _share: share, _turn: None };
        place._turn = Some(tokio::task::coop::unconstrained(line.lock_owned()).await);
        Ok(place)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut lines = self.lines.lines.lock();
        if let Some((calls, _)) = lines.get_mut(&self.key) {
            *calls -= 1;
            if *calls == 0 {
                lines.remove(&self.key);
            }
        }
    }
}
