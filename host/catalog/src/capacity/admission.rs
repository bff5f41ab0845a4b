//! Decides which calls run now, which wait, and which are told `busy`.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::model::{Error, ErrorKind, Result, TenantId};

const RETRY_AFTER: Duration = Duration::from_millis(250);
/// Up to this many idle tenants stay in the map, so that their next calls need not insert into it.
const MAX_IDLE_TENANTS: usize = 1024;

/// How many calls may run and wait at once, on the node and for each tenant.
///
/// A running call takes one slot and reserves its whole memory limit. Capacity that becomes free goes to the
/// waiting tenant with the fewest running calls. A tenant's environments share its capacity.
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
    /// Bytes that one tenant's running calls may reserve, which also caps one call's memory limit. Default: 2 GiB.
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
    state: Mutex<NodeState>,
}

/// The fields that every call writes come first, to share the lock's cache line. No other line moves between cores.
#[repr(C)]
struct NodeState {
    running: Load,
    /// Whether a call is waiting only for room on the node. Later calls must not overtake it, or large calls starve.
    node_is_awaited: bool,
    capacity: Capacity,
    tenants: HashMap<TenantId, TenantState>,
    /// The tenants that have a call waiting, the longest unserved first.
    waiting_tenants: VecDeque<TenantId>,
    queued: usize,
    next_ticket: u64,
}

#[derive(Default)]
struct Load {
    calls: usize,
    /// How many of the calls wait for a person, and so leave their slot to others.
    paused: usize,
    memory: u64,
}

#[derive(Default)]
#[repr(align(64))]
struct TenantState {
    running: Load,
    queue: VecDeque<Waiter>,
}

/// A queued call. Sending on `admit` admits the call, and dropping `admit` refuses it.
struct Waiter {
    ticket: u64,
    memory: u64,
    admit: oneshot::Sender<()>,
}

/// A call's slot among the running calls or in the queue, which is released on drop.
pub(crate) struct Permit<'a> {
    admission: &'a Admission,
    tenant: &'a TenantId,
    memory: u64,
    status: Status,
}

enum Status {
    Running,
    Waiting { ticket: u64, admitted: oneshot::Receiver<()> },
    Refused,
}

impl Admission {
    pub fn new(capacity: Capacity) -> Self {
        let state = NodeState {
            capacity,
            running: Load::default(),
            tenants: HashMap::default(),
            waiting_tenants: VecDeque::new(),
            queued: 0,
            node_is_awaited: false,
            next_ticket: 0,
        };
        Self { state: Mutex::new(state) }
    }

    pub async fn admit<'a>(&'a self, tenant: &'a TenantId, memory: u64) -> Result<Permit<'a>> {
        let (status, wait) = {
            let mut state = self.state.lock();
            (state.enter(tenant, memory), state.capacity.wait)
        };
        let mut permit = Permit { admission: self, tenant, memory, status };
        if let Status::Waiting { admitted, .. } = &mut permit.status {
            match Box::pin(tokio::time::timeout(wait, admitted)).await {
                Ok(Ok(())) => permit.status = Status::Running,
                Ok(Err(_refused)) => permit.status = Status::Refused,
                Err(_elapsed) => {}
            }
        }
        if matches!(permit.status, Status::Running) {
            return Ok(permit);
        }
        let message =
            format!("there is no room for another call of tenant '{tenant}' now; try again shortly");
        Err(Error::new(ErrorKind::Busy, message).with_retry_after(RETRY_AFTER))
    }

    /// Admits a call only if there is room now, and no other call is waiting for it.
    pub fn try_admit<'a>(&'a self, tenant: &'a TenantId, memory: u64) -> Option<Permit<'a>> {
        let is_admitted = self.state.lock().try_enter(tenant, memory);
        is_admitted.then(|| Permit { admission: self, tenant, memory, status: Status::Running })
    }

    /// How many of the tenant's calls are admitted now.
    pub fn admitted_calls(&self, tenant: &TenantId) -> usize {
        self.state.lock().tenants.get(tenant).map_or(0, |it| it.running.calls)
    }

    /// Frees the slot of a running call that waits for a person, or takes it back. The call keeps its memory. It goes
    /// on at once, even if its slot is in use, since refusing it then would waste the person's answer.
    pub fn set_paused(&self, tenant: &TenantId, is_paused: bool) {
        let state = &mut *self.state.lock();
        for load in [&mut state.running, &mut state.tenants.entry(tenant.clone()).or_default().running] {
            load.paused = if is_paused { load.paused + 1 } else { load.paused - 1 };
        }
        state.promote();
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.admission.state.lock();
        match &mut self.status {
            Status::Running => state.release(self.tenant, self.memory),
            // The call may have been admitted just as it gave up.
            Status::Waiting { ticket, admitted } => match admitted.try_recv() {
                Ok(()) => state.release(self.tenant, self.memory),
                Err(_) => {
                    drop(state.dequeue(self.tenant, |queue| queue.iter().position(|it| it.ticket == *ticket)))
                }
            },
            Status::Refused => return,
        }
        state.promote();
    }
}

impl Load {
    fn has_room(&self, memory: u64, max_calls: usize, max_memory: u64) -> bool {
        self.calls.saturating_sub(self.paused) < max_calls && memory <= max_memory - self.memory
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

impl TenantState {
    fn has_room(&self, memory: u64, capacity: &Capacity) -> bool {
        self.running.has_room(memory, capacity.tenant_calls, capacity.tenant_memory)
    }

    fn is_idle(&self) -> bool {
        self.running.calls == 0 && self.running.paused == 0 && self.queue.is_empty()
    }
}

impl NodeState {
    fn node_has_room(&self, memory: u64) -> bool {
        self.running.has_room(memory, self.capacity.calls, self.capacity.memory)
    }

    fn try_enter(&mut self, tenant: &TenantId, memory: u64) -> bool {
        let node_is_free = !self.node_is_awaited && self.node_has_room(memory);
        let tenant_state = match self.tenants.get_mut(tenant) {
            Some(tenant_state) => tenant_state,
            None => {
                if self.tenants.len() >= MAX_IDLE_TENANTS + self.running.calls + self.queued {
                    self.tenants.retain(|_, tenant_state| !tenant_state.is_idle());
                }
                self.tenants.entry(tenant.clone()).or_default()
            }
        };
        let has_room =
            node_is_free && tenant_state.queue.is_empty() && tenant_state.has_room(memory, &self.capacity);
        if has_room {
            tenant_state.running.add(memory);
            self.running.add(memory);
        }
        has_room
    }

    fn enter(&mut self, tenant: &TenantId, memory: u64) -> Status {
        if self.try_enter(tenant, memory) {
            return Status::Running;
        }
        let tenant_state = self.tenants.entry(tenant.clone()).or_default();

        let ticket = self.next_ticket;
        let (admit, admitted) = oneshot::channel();
        self.next_ticket += 1;
        if tenant_state.queue.is_empty() {
            self.waiting_tenants.push_back(tenant.clone());
        }
        tenant_state.queue.push_back(Waiter { ticket, memory, admit });
        self.queued += 1;
        self.promote();
        self.shed(tenant);
        Status::Waiting { ticket, admitted }
    }

    /// Refuses one waiter if `newcomer` overfilled a queue. If the node's queue is full, that is the newest waiter
    /// of the tenant with the longest queue, so that a flood from some tenants leaves room for the others.
    fn shed(&mut self, newcomer: &TenantId) {
        let length =
            |tenant: &TenantId| self.tenants.get(tenant).map_or(0, |tenant_state| tenant_state.queue.len());
        let shed_from = if length(newcomer) > self.capacity.tenant_queue {
            Some(newcomer)
        } else if self.queued > self.capacity.queue {
            self.waiting_tenants.iter().chain([newcomer]).max_by_key(|tenant| length(tenant))
        } else {
            None
        };
        if let Some(shed_from) = shed_from.cloned() {
            self.dequeue(&shed_from, |queue| queue.len().checked_sub(1));
            self.promote();
        }
    }

    /// Admits waiters while there is room.
    fn promote(&mut self) {
        self.node_is_awaited = false;
        while let Some((index, memory)) = self.next_to_admit() {
            if !self.node_has_room(memory) {
                self.node_is_awaited = true;
                return;
            }
            let Some(tenant) = self.waiting_tenants.remove(index) else { return };
            self.waiting_tenants.push_back(tenant.clone());
            self.running.add(memory);
            self.tenants.entry(tenant.clone()).or_default().running.add(memory);
            if let Some(waiter) = self.dequeue(&tenant, |_| Some(0)) {
                // The receiver is alive: a permit leaves the queue, under this lock, before it drops it.
                let _ = waiter.admit.send(());
            }
        }
    }

    /// Among the waiting tenants that are under their own limits, picks the one with the fewest running calls.
    /// Returns its index in `waiting_tenants` and the memory that its next call needs.
    fn next_to_admit(&self) -> Option<(usize, u64)> {
        let mut best: Option<(usize, (usize, u64))> = None;
        for (index, tenant) in self.waiting_tenants.iter().enumerate() {
            let tenant_state = self.tenants.get(tenant)?;
            let (running, memory) = (tenant_state.running.calls, tenant_state.queue.front()?.memory);
            if tenant_state.has_room(memory, &self.capacity)
                && best.is_none_or(|(fewest, _)| running < fewest)
            {
                best = Some((running, (index, memory)));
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
        let tenant_state = self.tenants.get_mut(tenant)?;
        let waiter = tenant_state.queue.remove(which(&tenant_state.queue)?)?;
        self.queued -= 1;
        if tenant_state.queue.is_empty()
            && let Some(index) = self.waiting_tenants.iter().rposition(|waiting| waiting == tenant)
        {
            self.waiting_tenants.remove(index);
        }
        Some(waiter)
    }

    fn release(&mut self, tenant: &TenantId, memory: u64) {
        self.running.remove(memory);
        if let Some(tenant_state) = self.tenants.get_mut(tenant) {
            tenant_state.running.remove(memory);
        }
    }
}

#[cfg(test)]
mod tests;
