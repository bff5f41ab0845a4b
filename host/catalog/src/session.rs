//! Lines up the calls of one session, for plugins that keep an instance for each.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::{Call, Error, ErrorKind, Result, ScopeId};

type Key = (ScopeId, Box<str>, Arc<str>);

/// Calls wait here before admission, so that a session's backlog takes no slots.
pub(crate) struct Lines {
    state: Mutex<State>,
    most_per_tenant: usize,
}

#[derive(Default)]
struct State {
    lines: HashMap<Key, (usize, Arc<tokio::sync::Mutex<()>>)>,
    by_tenant: HashMap<crate::TenantId, usize>,
}

/// A place in a session's line, which is given up on drop.
pub(crate) struct Place<'a> {
    lines: &'a Lines,
    key: Key,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Lines {
    pub fn new(most_per_tenant: usize) -> Self {
        Self { state: Mutex::default(), most_per_tenant }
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
        let line = {
            let State { lines, by_tenant } = &mut *self.state.lock();
            if by_tenant.get(tenant).is_some_and(|calls| *calls >= self.most_per_tenant) {
                let message =
                    format!("too many calls of tenant '{tenant}' wait in sessions; try again shortly");
                return Err(Error::new(ErrorKind::Busy, message).with_retry_after(Duration::from_millis(250)));
            }
            *by_tenant.entry(tenant.clone()).or_default() += 1;
            let (calls, line) = lines.entry(key.clone()).or_default();
            *calls += 1;
            line.clone()
        };
        let mut place = Place { lines: self, key, _turn: None };
        place._turn = Some(tokio::task::coop::unconstrained(line.lock_owned()).await);
        Ok(place)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let State { lines, by_tenant } = &mut *self.lines.state.lock();
        let is_last = |calls: &mut usize| {
            *calls -= 1;
            *calls == 0
        };
        if lines.get_mut(&self.key).is_some_and(|(calls, _)| is_last(calls)) {
            lines.remove(&self.key);
        }
        if by_tenant.get_mut(self.key.0.tenant()).is_some_and(is_last) {
            by_tenant.remove(self.key.0.tenant());
        }
    }
}
