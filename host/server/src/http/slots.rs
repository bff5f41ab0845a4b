//! Shares the node's connections out, so that neither strangers nor one tenant can take them all.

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

/// How long a new connection has to send a request while others wait for its place, and how long if a crowd of
/// connections has sent none. Those who wait would otherwise wait for each of the crowd in turn.
const GRACE: Duration = Duration::from_millis(250);
const GRACE_IN_CROWD: Duration = Duration::from_millis(25);
const CROWD: usize = 128;

pub(super) struct Places {
    free: Arc<Semaphore>,
    /// The connections that stay open between requests, by the tenant that used them last.
    kept: Arc<Budget>,
    /// The connections that serve no key, by a number that rises. They give way to new ones.
    unclaimed: Mutex<BTreeMap<u64, (Instant, CancellationToken)>>,
    next_number: AtomicU64,
}

/// One connection's place, which is given up on drop.
pub(super) struct Place {
    places: Arc<Places>,
    /// Cancelled when the connection is to give way.
    pub evicted: CancellationToken,
    holder: Mutex<Holder>,
    _permit: Option<OwnedSemaphorePermit>,
}

enum Holder {
    /// With its number among the unclaimed.
    Nobody(u64),
    Tenant(TenantId, #[expect(dead_code, reason = "it is given back on drop")] Share),
    /// Someone whose key is being checked.
    Unknown,
    /// An admin, or a tenant for one request.
    Uncounted,
}

impl Places {
    pub fn new(connections: usize) -> Arc<Self> {
        let (free, kept) =
            (Arc::new(Semaphore::new(connections)), Budget::new(usize::MAX, connections.div_ceil(4)));
        Arc::new(Self { free, kept, unclaimed: Mutex::default(), next_number: AtomicU64::new(0) })
    }

    /// Waits for a place, and makes one if a connection has had its time to show a key.
    pub async fn take(self: &Arc<Self>) -> Arc<Place> {
        let permit = loop {
            if let Ok(permit) = self.free.clone().try_acquire_owned() {
                break Some(permit);
            }
            if let Ok(permit) = timeout_at(self.evict_oldest(), self.free.clone().acquire_owned()).await {
                break permit.ok();
            }
        };
        let (evicted, holder) = (CancellationToken::new(), Holder::Uncounted.into());
        let place = Arc::new(Place { places: self.clone(), evicted, holder, _permit: permit });
        place.release();
        place
    }

    /// Gives the time at which to try again, if no place has come free.
    fn evict_oldest(&self) -> Instant {
        let (now, mut unclaimed) = (Instant::now(), self.unclaimed.lock());
        let grace = if unclaimed.len() > CROWD { GRACE_IN_CROWD } else { GRACE };
        match unclaimed.first_entry() {
            Some(oldest) if oldest.get().0 + grace > now => return oldest.get().0 + grace,
            Some(oldest) => oldest.remove().1.cancel(),
            None => {}
        }
        now + grace
    }
}

impl Place {
    /// Keeps the connection while its request's key is checked, which may wait for the database.
    pub async fn during<T>(&self, request: impl Future<Output = T>) -> T {
        if let holder @ Holder::Nobody(_) = &mut *self.holder.lock() {
            self.replace(holder, Holder::Unknown);
        }
        let answer = request.await;
        if matches!(*self.holder.lock(), Holder::Unknown) {
            self.release();
        }
        answer
    }

    /// Notes a request with a key, which is an admin's if it has no tenant. False if the connection must close
    /// after the answer, since its tenant keeps enough of them open.
    pub fn claim(&self, tenant: Option<&TenantId>) -> bool {
        let mut holder = self.holder.lock();
        if matches!(&*holder, Holder::Tenant(own, _) if Some(own) == tenant) {
            return true;
        }
        self.replace(&mut holder, Holder::Uncounted);
        let Some(tenant) = tenant else { return true };
        let mut share = self.places.kept.share(tenant);
        let has_room = share.grow_to(1);
        if has_room {
            *holder = Holder::Tenant(tenant.clone(), share);
        }
        has_room
    }

    /// Notes that the connection serves no key, because it is new or is closing.
    pub fn release(&self) {
        let number = self.places.next_number.fetch_add(1, Relaxed);
        self.places.unclaimed.lock().insert(number, (Instant::now(), self.evicted.clone()));
        self.replace(&mut self.holder.lock(), Holder::Nobody(number));
    }

    fn replace(&self, holder: &mut Holder, new: Holder) {
        if let Holder::Nobody(number) = std::mem::replace(holder, new) {
            self.places.unclaimed.lock().remove(&number);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.replace(&mut self.holder.lock(), Holder::Uncounted);
    }
}
