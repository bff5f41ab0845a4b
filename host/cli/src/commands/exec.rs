//! `toolcell exec`: runs a plan in a workspace.

use std::path::Path;

use anyhow::Result;
use toolcell::{CallOptions, Error, ErrorKind, Output, Scope, ToolId};
use toolcell_catalog::internal::ToolIdExt;

use crate::support::input::read_file_or_stdin;
use crate::support::output::{log_diagnostics, print};
use crate::support::signals::cancelled_by_signal;

const TOOL: &str = "code_exec";

/// Returns whether the plan passed.
pub async fn run(scope: &Scope, plan: &Path, options: CallOptions) -> Result<bool> {
    let arguments = read_file_or_stdin("the plan", plan);
    let outcome = match arguments {
        Ok(arguments) => call(scope, arguments, options.cancellation(cancelled_by_signal()?)).await,
        Err(error) => Err(error),
    };
    match &outcome {
        Ok(output) => print(output)?,
        Err(error) => print(error.to_json())?,
    }
    Ok(outcome.is_ok_and(|output| output.value()["status"] == "passed"))
}

async fn call(scope: &Scope, arguments: String, options: CallOptions) -> toolcell::Result<Output> {
    let catalog = scope.catalog().await;
    log_diagnostics(&catalog);
    if catalog.named(TOOL).is_err() && !catalog.diagnostics().iter().any(|it| it.is_error()) {
        let why = format!("tenant '{}' has no workspace. Name one with --workspace", scope.id().tenant());
        return Err(Error::new(ErrorKind::UnknownTool, why));
    }
    catalog.call(ToolId::BUILT_IN, TOOL, arguments, options).await
}
