//! `toolcell approvals`. It works on the database, so no server need be running.

use anyhow::{Result, bail};
use toolcell::ScopeId;
use toolcell_catalog::internal::text::one_line;
use toolcell_catalog::internal::visible_json;
use toolcell_store::Store;
use toolcell_store::internal::{ApprovalRow, ApprovalsExt, Decider, DecisionError, Verdict};

use crate::args::Options;
use crate::args::people::{ApprovalCommand, Approvals};
use crate::support::output::{print, say};
use crate::support::paths::local_user;

/// More than one tenant can have.
const ALL: u16 = u16::MAX;

pub async fn run(Approvals { command, json }: Approvals, options: &Options) -> Result<()> {
    let scope = ScopeId::new(&options.tenant, &options.env)?;
    let lifetime = options.settings()?.approval_lifetime;
    let store = options.existing_store("approvals").await?;
    store.set_approval_lifetime(lifetime);
    let outcome = match command.unwrap_or(ApprovalCommand::List) {
        ApprovalCommand::List => list(&store, &scope, json).await,
        ApprovalCommand::Approve { id, rest_of_script } => {
            let verdict = if rest_of_script { Verdict::ApprovedForScript } else { Verdict::Approved };
            decide(&store, &scope, id.trim(), verdict, json).await
        }
        ApprovalCommand::Deny { id } => decide(&store, &scope, id.trim(), Verdict::Denied, json).await,
    };
    store.close().await;
    outcome
}

async fn list(store: &Store, scope: &ScopeId, json: bool) -> Result<()> {
    let rows = store.approvals(scope, None, 0, ALL).await?;
    if json {
        return print(serde_json::to_string_pretty(&rows)?);
    }
    if rows.is_empty() {
        say(format_args!(
            "No call waits in {}/{}. Name another scope with --tenant and --env.",
            scope.tenant(),
            scope.env()
        ));
    }
    rows.iter().try_for_each(|row| print(line(row)))
}

async fn decide(store: &Store, scope: &ScopeId, id: &str, verdict: Verdict, json: bool) -> Result<()> {
    let decider = Decider { name: &local_user(), key_id: None, user: None, is_signed_in: false };
    match store.decide(scope, id, verdict, decider).await? {
        Ok(row) if json => print(serde_json::to_string_pretty(&row)?),
        Ok(row) => print(line(&row)),
        Err(DecisionError::Decided(status)) => bail!("this call is already {status}"),
        Err(DecisionError::OwnCall) => bail!("nobody decides on their own call"),
        Err(DecisionError::Missing) => bail!(
            "{}/{} has no such approval. It may have expired or been used. Name another scope with --tenant and --env.",
            scope.tenant(),
            scope.env()
        ),
    }
}

fn line(ApprovalRow { id, status, user, tool, called_by, reason, arguments, .. }: &ApprovalRow) -> String {
    let user = one_line(user.as_deref().unwrap_or("-"));
    let outer = called_by.as_ref().map(|outer| format!("{outer} > ")).unwrap_or_default();
    let reason = reason.as_ref().map(|reason| format!("  {reason}")).unwrap_or_default();
    format!("{id}  {status:8}  {user}  {outer}{tool}  {}{reason}", visible_json(arguments.get()))
}
