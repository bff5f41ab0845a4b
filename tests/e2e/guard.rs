//! The stream guard, as the component that is bundled.

mod command;
mod events;
mod parsing;
mod properties;
mod quotations;
mod schemas;
mod streams;
mod validation;
mod wire;

use toolcell::Scope;

use crate::support::builder;

async fn scope() -> Scope {
    builder().build().await.unwrap().scope("acme", "prod").unwrap()
}
