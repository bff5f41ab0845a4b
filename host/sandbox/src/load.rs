//! The [`Sandbox`], which turns bytes into a component, and the reasons why some bytes are refused.

mod loader;
mod refusal;
mod sandbox;

pub use self::sandbox::{Config, Sandbox, Stats};
