//! Shares the node among tenants: which calls are admitted, and on which threads long work runs.

mod admission;
mod semaphores;
mod stop;
pub mod workers;

pub use self::admission::Capacity;
pub(crate) use self::admission::{Admission, Permit};
pub use self::semaphores::TenantSemaphores;
pub(crate) use self::stop::{Deadline, Stop, until_deadline, until_stopped};
