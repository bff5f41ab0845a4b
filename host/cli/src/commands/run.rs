//! `toolcell run`: runs a script as the tool `run_code` does.

use anyhow::Result;
use serde_json::json;
use toolcell::{CallOptions, Offer, Scope};

use super::call::{print_outcome, with_limits};
use crate::args::Run;
use crate::support::input::read_file_or_stdin;
use crate::support::output::log_diagnostics;
use crate::support::signals::cancelled_by_signal;

/// Returns whether the script succeeded.
pub async fn run(scope: &Scope, run: &Run, options: CallOptions) -> Result<bool> {
    let outcome = match read_file_or_stdin("the script", &run.file) {
        Ok(code) => {
            let catalog = scope.catalog().await;
            log_diagnostics(&catalog);
            let options = with_limits(options, &run.limits).cancellation(cancelled_by_signal()?);
            catalog.offering(Offer::CODE).call_named("run_code", json!({"code": code}), options).await
        }
        Err(error) => Err(error),
    };
    print_outcome(&outcome, &run.limits)
}
