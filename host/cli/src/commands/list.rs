//! `toolcell list`: shows the scope's catalog.

use anyhow::Result;
use toolcell::{Offer, Scope};

use crate::support::output::{self, log_diagnostics, print};

pub async fn run(scope: &Scope, offer: Offer, json: bool) -> Result<()> {
    let catalog = scope.catalog().await.offering(offer);
    log_diagnostics(&catalog);
    if json {
        return print(format_args!("{:#}", catalog.to_json()));
    }
    let names =
        catalog.tools().iter().map(|tool| format!("{} {}", tool.id().plugin(), tool.id().operation()));
    let width = names.clone().map(|name| name.len()).max().unwrap_or_default();
    for (name, tool) in names.zip(catalog.tools()) {
        print(format_args!("{name:width$}  {}", output::summary(tool)))?;
    }
    Ok(())
}
