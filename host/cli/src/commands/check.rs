//! `toolcell check`: loads the plugin folder, and reports what is wrong.

use std::io::{self, IsTerminal};

use anyhow::Result;
use toolcell::internal::log_diagnostic;
use toolcell::{Runtime, Scope};

use crate::support::output;

/// Returns whether the report is `ok`.
pub async fn run(runtime: &Runtime, scope: &Scope, json: bool) -> Result<bool> {
    let report = runtime.reload(scope).await;
    if json || !io::stdout().is_terminal() {
        report.diagnostics().for_each(log_diagnostic);
    }
    output::report(&report.to_json(), json)
}
