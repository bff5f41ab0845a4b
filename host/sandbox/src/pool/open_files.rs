//! Counts the file descriptors that the host holds for guests, so that they cannot take those that it needs itself.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use toolcell_catalog::TenantId;

/// The most descriptors for one tenant. More would hold much of the kernel's memory.
const MAX_FOR_TENANT: usize = 4096;

/// How many descriptors the process may have open.
pub fn open_file_limit() -> usize {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return limit.try_into().unwrap_or(usize::MAX);
    }
    1 << 20
}

/// A file counts until it is closed, whoever holds it last: a stream, an idle instance or a thread that hangs.
pub(crate) struct OpenFiles {
    for_node: usize,
    for_tenant: usize,
    holders: Mutex<Holders>,
    /// The connections to databases, each of which has a permit.
    #[cfg(feature = "databases")]
    pub databases: toolcell_sql::Pool,
}

/// What holds each tenant's descriptors. Closed ones are removed only when a limit is reached.
#[derive(Default)]
struct Holders {
    total: usize,
    tenants: HashMap<TenantId, Vec<Weak<dyn Any + Send + Sync>>>,
}

/// The right to one descriptor, for as long as this is kept.
pub(crate) type FilePermit = Arc<()>;

/// The tenant or the node has all the descriptors that it may have.
#[derive(Debug)]
pub(crate) struct TooManyOpenFiles;

impl OpenFiles {
    /// All guests together get a quarter of the process's `limit`, and one tenant's guests get half of that.
    pub fn within(limit: usize) -> Self {
        let for_node = (limit / 4).min(16 * MAX_FOR_TENANT);
        Self {
            for_node,
            for_tenant: (for_node / 2).min(MAX_FOR_TENANT),
            holders: Mutex::default(),
            #[cfg(feature = "databases")]
            databases: Default::default(),
        }
    }

    pub fn claim(&self, tenant: &TenantId) -> Result<FilePermit, TooManyOpenFiles> {
        let permit = FilePermit::default();
        let mut holders = self.holders.lock();
        if holders.is_at_limit(tenant, self.for_tenant, self.for_node) {
            return Err(TooManyOpenFiles);
        }
        holders.add(tenant, &permit);
        Ok(permit)
    }

    /// Counts a file that was opened under a permit. The permit can then be dropped.
    pub fn count<T: Any + Send + Sync>(&self, tenant: &TenantId, file: &Arc<T>) {
        self.holders.lock().add(tenant, file);
    }

    pub fn is_half_full(&self, tenant: &TenantId) -> bool {
        self.holders.lock().is_at_limit(tenant, self.for_tenant / 2, self.for_node / 2)
    }
}

impl Holders {
    fn add<T: Any + Send + Sync>(&mut self, tenant: &TenantId, holder: &Arc<T>) {
        let holder: Weak<T> = Arc::downgrade(holder);
        self.tenants.entry(tenant.clone()).or_default().push(holder);
        self.total += 1;
    }

    fn is_at_limit(&mut self, tenant: &TenantId, for_tenant: usize, for_node: usize) -> bool {
        let forget_closed =
            |files: &mut Vec<Weak<_>>| files.extract_if(.., |it| it.strong_count() == 0).count();
        if let Some(own) = self.tenants.get_mut(tenant).filter(|own| own.len() >= for_tenant) {
            self.total -= forget_closed(own);
            if own.len() >= for_tenant {
                return true;
            }
        }
        if self.total >= for_node {
            self.total -= self.tenants.values_mut().map(forget_closed).sum::<usize>();
            self.tenants.retain(|_, files| !files.is_empty());
        }
        self.total >= for_node
    }
}

impl fmt::Display for TooManyOpenFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("found that too many files and connections are open")
    }
}

impl std::error::Error for TooManyOpenFiles {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_gets_an_eighth_and_all_together_a_quarter() {
        let files = OpenFiles::within(80);
        let take =
            |tenant: &str| Vec::from_iter(std::iter::from_fn(|| files.claim(&tenant.parse().unwrap()).ok()));
        let (first, second) = (take("acme"), take("globex"));
        assert_eq!((first.len(), second.len(), take("initech").len()), (10, 10, 0));
        drop(first);
        assert_eq!(take("initech").len(), 10);
    }
}
