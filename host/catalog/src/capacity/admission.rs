//! Decides which calls run now, which wait, and which are told `busy`.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::model::{Error, ErrorKind, Result, TenantId};

const RETRY_AFTER: Duration = Duration::from_millis(250);
/// Idle tenants keep their lanes up to this number, so that their calls need not write to the map.
const IDLE_LANES: usize = 1024;

/// How many calls run and wait at once, on the node and for each tenant.
///
/// A running call takes one slot and reserves its whole memory limit. Room that comes free goes to the
/// waiting tenant with the fewest running calls. A tenant's environments share its room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capacity {
    /// Running calls on the node. Default: 128.
    pub calls: usize,
    /// Bytes that the node's running calls may reserve. Default: 8 GiB.
    pub memory: u64,
    /// Waiting calls on the node. Default: 4,096.
    pub queue: usize,
    /// Running calls of one tenant. Default: 16.
    pub tenant_calls: usize,
    /// Bytes that one tenant's running calls may reserve, and so the most for one call. Default: 2 GiB.
    pub tenant_memory: u64,
    /// Waiting calls of one tenant. Default: 256.
    pub tenant_queue: usize,
    /// How long a call waits before it is told `busy`. Default: 10 seconds.
    pub wait: Duration,
}

impl Default for Capacity {
    fn default() -> Self {
        Self {
            calls: 128,
            memory: 8 << 30,
            queue: 4096,
            tenant_calls: 16,
            tenant_memory: 2 << 30,
            tenant_queue: 256,
            wait: Duration::from_secs(10),
        }
    }
}

#[repr(align(128))]
pub(crate) struct Admission {
    state: Mutex<State>,
}

/// What every call writes comes first, to share the lock's cache line. No other line moves between cores.
#[repr(C)]
struct State {
    running: Load,
    /// Whether a call waits for the node alone. Later ones must not overtake it, or large calls starve.
    node_is_awaited: bool,
    capacity: Capacity,
    lanes: HashMap<TenantId, Lane>,
    /// The tenants that have a call waiting, the longest unserved first.
    turns: VecDeque<TenantId>,
    queued: usize,
    next_ticket: u64,
}

#[derive(Default)]
struct Load {
    calls: usize,
    memory: u64,
}

#[derive(Default)]
#[repr(align(64))]
struct Lane {
    running: Load,
    queue: VecDeque<Waiter>,
}

/// A message admits the waiter; dropping the sender turns it away.
struct Waiter {
    ticket: u64,
    memory: u64,
    admit: oneshot::Sender<()>,
}

/// A place among the running calls or in the queue, which is given up on drop.
pub(crate) struct Permit<'a> {
    admission: &'a Admission,
    tenant: &'a TenantId,
    memory: u64,
    place: Place,
}

enum Place {
    Running,
    Waiting { ticket: u64, admitted: oneshot::Receiver<()> },
    Lost,
}

impl Admission {
    pub fn new(capacity: Capacity) -> Self {
        let state = State {
            capacity,
            running: Load::default(),
            lanes: HashMap::default(),
            turns: VecDeque::new(),
            queued: 0,
            node_is_awaited: false,
            next_ticket: 0,
        };
        Self { state: Mutex::new(state) }
    }

    pub async fn admit<'a>(&'a self, tenant: &'a TenantId, memory: u64) -> Result<Permit<'a>> {
        let (place, wait) = {
            let mut state = self.state.lock();
            (state.enter(tenant, memory), state.capacity.wait)
        };
        let mut permit = Permit { admission: self, tenant, memory, place };
        if let Place::Waiting { admitted, .. } = &mut permit.place {
            match Box::pin(tokio::time::timeout(wait, admitted)).await {
                Ok(Ok(())) => permit.place = Place::Running,
                Ok(Err(_turned_away)) => permit.place = Place::Lost,
                Err(_elapsed) => {}
            }
        }
        if matches!(permit.place, Place::Running) {
            return Ok(permit);
        }
        let message =
            format!("there is no room for another call of tenant '{tenant}' now; try again shortly");
        Err(Error::new(ErrorKind::Busy, message).with_retry_after(RETRY_AFTER))
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.admission.state.lock();
        match &mut self.place {
            Place::Running => state.release(self.tenant, self.memory),
            // It may have been admitted in the moment in which it gave up.
            Place::Waiting { ticket, admitted } => match admitted.try_recv() {
                Ok(()) => state.release(self.tenant, self.memory),
                Err(_) => {
                    drop(state.dequeue(self.tenant, |queue| queue.iter().position(|it| it.ticket == *ticket)))
                }
            },
            Place::Lost => return,
        }
        state.promote();
    }
}

impl Load {
    fn has_room(&self, memory: u64, max_calls: usize, max_memory: u64) -> bool {
        self.calls < max_calls && memory <= max_memory - self.memory
    }

    fn add(&mut self, memory: u64) {
        self.calls += 1;
        self.memory += memory;
    }

    fn remove(&mut self, memory: u64) {
        self.calls -= 1;
        self.memory -= memory;
    }
}

impl Lane {
    fn has_room(&self, memory: u64, capacity: &Capacity) -> bool {
        self.running.has_room(memory, capacity.tenant_calls, capacity.tenant_memory)
    }

    fn is_idle(&self) -> bool {
        self.running.calls == 0 && self.queue.is_empty()
    }
}

impl State {
    fn node_has_room(&self, memory: u64) -> bool {
        self.running.has_room(memory, self.capacity.calls, self.capacity.memory)
    }

    fn enter(&mut self, tenant: &TenantId, memory: u64) -> Place {
        let node_is_free = !self.node_is_awaited && self.node_has_room(memory);
        let lane = match self.lanes.get_mut(tenant) {
            Some(lane) => lane,
            None => {
                if self.lanes.len() >= IDLE_LANES + self.running.calls + self.queued {
                    self.lanes.retain(|_, lane| !lane.is_idle());
                }
                self.lanes.entry(tenant.clone()).or_default()
            }
        };
        if node_is_free && lane.queue.is_empty() && lane.has_room(memory, &self.capacity) {
            lane.running.add(memory);
            self.running.add(memory);
            return Place::Running;
        }

        let (ticket, (admit, admitted)) = (self.next_ticket, oneshot::channel());
        self.next_ticket += 1;
        if lane.queue.is_empty() {
            self.turns.push_back(tenant.clone());
        }
        lane.queue.push_back(Waiter { ticket, memory, admit });
        self.queued += 1;
        self.promote();
        self.shed(tenant);
        Place::Waiting { ticket, admitted }
    }

    /// Turns one waiter away if `newcomer` overfilled a queue. On a full node it is the newest of the
    /// longest queue, so that a flood from some tenants leaves room for the others.
    fn shed(&mut self, newcomer: &TenantId) {
        let length = |tenant: &TenantId| self.lanes.get(tenant).map_or(0, |lane| lane.queue.len());
        let loser = if length(newcomer) > self.capacity.tenant_queue {
            Some(newcomer)
        } else if self.queued > self.capacity.queue {
            self.turns.iter().chain([newcomer]).max_by_key(|tenant| length(tenant))
        } else {
            None
        };
        if let Some(loser) = loser.cloned() {
            self.dequeue(&loser, |queue| queue.len().checked_sub(1));
            self.promote();
        }
    }

    /// Admits waiters while there is room.
    fn promote(&mut self) {
        self.node_is_awaited = false;
        while let Some((turn, memory)) = self.next_in_line() {
            if !self.node_has_room(memory) {
                self.node_is_awaited = true;
                return;
            }
            let Some(tenant) = self.turns.remove(turn) else { return };
            self.turns.push_back(tenant.clone());
            self.running.add(memory);
            self.lanes.entry(tenant.clone()).or_default().running.add(memory);
            if let Some(waiter) = self.dequeue(&tenant, |_| Some(0)) {
                // The receiver is alive: a permit leaves the queue, under this lock, before it drops it.
                let _ = waiter.admit.send(());
            }
        }
    }

    /// The turn of the tenant that runs least among those with room of their own, and what its call needs.
    fn next_in_line(&self) -> Option<(usize, u64)> {
        let mut best: Option<(usize, (usize, u64))> = None;
        for (turn, tenant) in self.turns.iter().enumerate() {
            let lane = self.lanes.get(tenant)?;
            let (running, memory) = (lane.running.calls, lane.queue.front()?.memory);
            if lane.has_room(memory, &self.capacity) && best.is_none_or(|(fewest, _)| running < fewest) {
                best = Some((running, (turn, memory)));
                if running == 0 {
                    break;
                }
            }
        }
        best.map(|(_, next)| next)
    }

    fn dequeue(
        &mut self,
        tenant: &TenantId,
        which: impl Fn(&VecDeque<Waiter>) -> Option<usize>,
    ) -> Option<Waiter> {
        let lane = self.lanes.get_mut(tenant)?;
        let waiter = lane.queue.remove(which(&lane.queue)?)?;
        self.queued -= 1;
        if lane.queue.is_empty()
            && let Some(turn) = self.turns.iter().rposition(|waiting| waiting == tenant)
        {
            self.turns.remove(turn);
        }
        Some(waiter)
    }

    fn release(&mut self, tenant: &TenantId, memory: u64) {
        self.running.remove(memory);
        if let Some(lane) = self.lanes.get_mut(tenant) {
            lane.running.remove(memory);
        }
    }
}

#[cfg(test)]
mod tests;
