//! One instance and its limits, and the engine that all instances share. Nothing here knows a world.

mod backtrace;
mod code;
mod error;
mod intercept;
mod run;
mod shared_engine;
mod yielding;

pub(crate) use self::code::Code;
pub(crate) use self::error::{RunError, is_host_full};
pub(crate) use self::run::{Instance, transfer_limit};
pub(crate) use self::shared_engine::{EngineConfig, MAX_IDLE_HANDLES, SharedEngine};
pub(crate) use self::yielding::{charge, set_fuel};
