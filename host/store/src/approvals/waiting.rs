//! Lets a script's call wait for its stored approval to be decided, on any node.

use std::time::{Duration, Instant};

use toolcell_catalog::internal::ApprovalExt;
use toolcell_catalog::internal::text::duration;
use toolcell_catalog::{Approval, Call, Error, Result};

use crate::Store;
use crate::database::failed;

/// The pause between two looks at the row grows from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Deletes a pending approval when its call is cancelled, so that nobody approves what will not run.
struct Withdrawal(Option<(Store, String)>);

impl Store {
    /// `required` is the error that names the call's approval. It is the answer if nobody decides within `wait`.
    pub(super) async fn wait_for_decision(
        self,
        call: Call,
        digest: String,
        mut required: Error,
        wait: Duration,
    ) -> Approval {
        let (tool, id) = (call.tool().name(), required.approval_id().unwrap_or_default());
        let (tenant, env) = (call.scope().tenant().as_str(), call.scope().env().as_str());
        tracing::info!(
            tenant,
            env,
            "a script waits {} for approval {id} of '{tool}'; see `toolcell approvals`",
            duration(wait)
        );
        let (give_up, mut pause) = (Instant::now() + wait, FIRST_PAUSE);
        while let Some(left) = give_up.checked_duration_since(Instant::now()) {
            let id = required.approval_id().unwrap_or_default();
            let mut withdrawal = Withdrawal(Some((self.clone(), id.to_owned())));
            tokio::time::sleep(pause.min(left)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            let found = self.look_for_decision(&call, &digest, id).await;
            withdrawal.0 = None;
            match found {
                Ok(Some(approval)) => return approval,
                // A sibling with the same arguments has taken the decision, so this call has asked anew.
                Err(error) if error.approval_id().is_some() => required = error,
                // The store has logged a failure, and may be back at the next look.
                Ok(None) | Err(_) => {}
            }
        }
        required.into()
    }

    async fn look_for_decision(&self, call: &Call, digest: &str, id: &str) -> Result<Option<Approval>> {
        let database = self.database().await?;
        let status =
            database.query("SELECT status FROM approvals WHERE id = $1").bind(id).rows::<(String,)>();
        let status = status.fetch_optional(&database.readers).await.map_err(failed)?.map(|(status,)| status);
        // A person's no to this very call counts for more than a yes to the tool.
        if let Some(granted) = Approval::standing(call).filter(|_| status.as_deref() != Some("denied")) {
            let withdraw = database.query("DELETE FROM approvals WHERE id = $1").bind(id);
            return withdraw.execute(&database.writers).await.map(|_| Some(granted)).map_err(failed);
        }
        match status.as_deref() {
            Some("pending") => Ok(None),
            _ => self.decision_or_request(call, digest, Some(id)).await.map(Some),
        }
    }
}

impl Drop for Withdrawal {
    fn drop(&mut self) {
        if let (Some((store, id)), Ok(executor)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            executor.spawn(async move {
                let database = store.database().await.ok()?;
                let withdraw =
                    database.query("DELETE FROM approvals WHERE id = $1 AND status = 'pending'").bind(id);
                withdraw.execute(&database.writers).await.ok()
            });
        }
    }
}
