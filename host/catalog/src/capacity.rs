//! Shares the node among tenants: which calls are admitted, and on which threads long work runs.

pub(crate) mod admission;
pub(crate) mod semaphores;
pub(crate) mod stop;
pub mod workers;

pub use self::admission::Capacity;
pub use self::semaphores::TenantSemaphores;
