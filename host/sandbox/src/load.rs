//! The [`Sandbox`], which turns bytes into a component, and the reasons why some bytes are refused.

mod loader;
#[cfg(feature = "openapi")]
mod openapi;
mod refusal;
mod sandbox;

pub use self::sandbox::{Config, Sandbox, Stats};
