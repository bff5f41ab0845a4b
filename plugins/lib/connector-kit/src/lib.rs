//! What the bundled connectors share.
//!
//! A connector implements [`Provider`], which has a method for each action, and exports it through [`ProviderAdapter`].
//! It reads its record (the stored definition of a configured tool) through [`Definition`], finds its server with
//! [`Endpoint`], and lets an [`Api`] classify each reply as accepted, refused or uncertain.

mod api;
pub mod aws;
pub mod content;
mod definition;
mod endpoint;
mod error_detail;
mod field_errors;
mod link;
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
pub use definition::{Definition, Members};
pub use endpoint::{Endpoint, origin_of};
pub use error_detail::{ErrorDetail, excerpt};
pub use field_errors::FieldErrors;
pub use link::next_link;
pub use message::{Email, Sms, check_address, media_urls};
pub use nesting::without_deep_values;
pub use provider::{Page, Poll, Prepared, Provider, ProviderAdapter, Sent, reachable};
