//! What the bundled connectors share.
//!
//! A connector implements [`Provider`], which has a method for each action, and exports it as [`Served`]. It
//! reads its record through [`Definition`], finds its server with [`Endpoint`], and lets an [`Api`] decide
//! what a reply means: taken, refused, or uncertain.

mod api;
pub mod aws;
mod complaint;
pub mod content;
mod definition;
mod endpoint;
mod faults;
mod message;
mod nesting;
mod provider;
pub mod schema;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
#[cfg(test)]
mod tests;
pub mod time;
pub mod xml;

pub use api::{Api, Effect, retry_hint};
pub use complaint::{Complaint, excerpt};
pub use definition::{Definition, Members};
pub use endpoint::{Endpoint, origin_of};
pub use faults::Faults;
pub use message::{Email, Sms, check_address};
pub use nesting::without_deep_values;
pub use provider::{Page, Poll, Prepared, Provider, Sent, Served, reachable};
