//! Shares out the node's connection slots, so that neither clients without a key nor one tenant can take them all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use toolcell::{CancellationToken, TenantId};
use toolcell_catalog::internal::{Budget, Share};

/// How long a new connection has to send a request while others wait for its slot.
const GRACE: Duration = Duration::from_millis(250);
/// The grace once more than `CROWD` connections are unclaimed. It is short, since new ones wait for each of them in
/// turn.
const GRACE_IN_CROWD: Duration = Duration::from_millis(25);
const CROWD: usize = 128;

pub(super) struct ConnectionSlots {
    free: Arc<Semaphore>,
    /// The connections that stay open between requests, by the tenant that used them last.
    kept_alive: Arc<Budget>,
    /// The connections that serve no key, the oldest first. They are evicted to make room for new ones.
    unclaimed: Mutex<BTreeMap<u64, (Instant, CancellationToken)>>,
    next_number: AtomicU64,
}

/// One connection's slot, which is freed on drop.
pub(super) struct ConnectionSlot {
    slots: Arc<ConnectionSlots>,
    /// Cancelled when the connection must close to make room.
    pub evicted: CancellationToken,
    holder: Mutex<Holder>,
    _permit: Option<OwnedSemaphorePermit>,
}

enum Holder {
    /// The connection serves no key. The number is its key in `unclaimed`.
    Nobody(u64),
    Tenant(TenantId, #[expect(dead_code, reason = "it is given back on drop")] Share),
    /// The key of the connection's request is being checked.
    Unknown,
    /// The connection is an admin's, or a tenant's that closes after this request.
    Uncounted,
}

impl ConnectionSlots {
    pub fn new(connections: usize) -> Arc<Self> {
        let free = Arc::new(Semaphore::new(connections));
        let kept_alive = Budget::new(usize::MAX, connections.div_ceil(4));
        Arc::new(Self { free, kept_alive, unclaimed: Mutex::default(), next_number: AtomicU64::new(0) })
    }

    /// Waits for a slot, and evicts a connection that has had its time to show a key if none is free.
    pub async fn take(self: &Arc<Self>) -> Arc<ConnectionSlot> {
        let permit = loop {
            if let Ok(permit) = self.free.clone().try_acquire_owned() {
                break Some(permit);
            }
            if let Ok(permit) = timeout_at(self.evict_oldest(), self.free.clone().acquire_owned()).await {
                break permit.ok();
            }
        };
        let evicted = CancellationToken::new();
        let holder = Holder::Uncounted.into();
        let slot = Arc::new(ConnectionSlot { slots: self.clone(), evicted, holder, _permit: permit });
        slot.release();
        slot
    }

    /// Evicts the oldest unclaimed connection if its grace is over. Returns when to try again if no slot comes free.
    fn evict_oldest(&self) -> Instant {
        let now = Instant::now();
        let mut unclaimed = self.unclaimed.lock();
        let grace = if unclaimed.len() > CROWD { GRACE_IN_CROWD } else { GRACE };
        match unclaimed.first_entry() {
            Some(oldest) if oldest.get().0 + grace > now => return oldest.get().0 + grace,
            Some(oldest) => oldest.remove().1.cancel(),
            None => {}
        }
        now + grace
    }
}

impl ConnectionSlot {
    /// Runs a request. The connection cannot be evicted while its key is checked, which may wait for the database.
    pub async fn hold_during<T>(&self, request: impl Future<Output = T>) -> T {
        if let holder @ Holder::Nobody(_) = &mut *self.holder.lock() {
            self.replace(holder, Holder::Unknown);
        }
        let answer = request.await;
        if matches!(*self.holder.lock(), Holder::Unknown) {
            self.release();
        }
        answer
    }

    /// Notes a request with a key, which is an admin's if there is no tenant. Returns false if the connection must
    /// close after the answer, since its tenant keeps enough connections open.
    pub fn claim(&self, tenant: Option<&TenantId>) -> bool {
        let mut holder = self.holder.lock();
        if matches!(&*holder, Holder::Tenant(own, _) if Some(own) == tenant) {
            return true;
        }
        self.replace(&mut holder, Holder::Uncounted);
        let Some(tenant) = tenant else { return true };
        let mut share = self.slots.kept_alive.share(tenant);
        let has_room = share.grow_to(1);
        if has_room {
            *holder = Holder::Tenant(tenant.clone(), share);
        }
        has_room
    }

    /// Notes that the connection serves no key, because it is new or is closing.
    pub fn release(&self) {
        let number = self.slots.next_number.fetch_add(1, Relaxed);
        self.slots.unclaimed.lock().insert(number, (Instant::now(), self.evicted.clone()));
        self.replace(&mut self.holder.lock(), Holder::Nobody(number));
    }

    fn replace(&self, holder: &mut Holder, new: Holder) {
        if let Holder::Nobody(number) = std::mem::replace(holder, new) {
            self.slots.unclaimed.lock().remove(&number);
        }
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        self.replace(&mut self.holder.lock(), Holder::Uncounted);
    }
}
