//! One instance and its limits, and the engine that all instances share. Nothing here knows a world.

mod error;
mod run;
mod shared_engine;

pub(crate) use self::error::{RunError, is_host_full};
pub(crate) use self::run::{Code, Instance, charge, set_fuel};
pub(crate) use self::shared_engine::{MAX_IDLE_HANDLES, SharedEngine};
