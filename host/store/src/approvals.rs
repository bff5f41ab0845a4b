//! Calls that wait for a person's decision. Whichever node deletes a decided row runs its call, so it runs once.

mod waiting;

use std::time::{Duration, SystemTime};

use easy_ext::ext;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use toolcell_catalog::internal::json::canonical;
use toolcell_catalog::internal::{
    ApprovalExt, CallExt, CatalogExt, ErrorExt, PluginLevel, RestrictionExt, Script,
};
use toolcell_catalog::{Approval, Call, Digest, Error, ErrorKind, Result, ScopeId};

use crate::audit::AuditExt;
use crate::database::{failed, outage};
use crate::keys::random_hex;
use crate::{Change, Store, milliseconds, rfc3339};

/// How long a call waits for a decision, and a decision for its call.
pub const DEFAULT_APPROVAL_LIFETIME: Duration = Duration::from_secs(3600);
const MAX_OF_TENANT: i64 = 1000;
const MAX_OF_USER: i64 = 100;
/// The most bytes of arguments that one tenant's approvals hold.
const MAX_BYTES: i64 = 64 << 20;
const MAX_BYTES_OF_USER: i64 = 16 << 20;
const COLUMNS: &str = "position, id, env, end_user, status, decided_by, expires_ms, document, arguments";

type Columns = (i64, String, String, String, String, Option<String>, i64, String, String);

/// A call that needs approval, as a person is shown it.
#[derive(Serialize)]
pub struct ApprovalRow {
    /// The row's number, which rises in the order of creation.
    #[serde(skip)]
    pub position: i64,
    /// The id in the call's error.
    pub id: String,
    /// The environment that the call was made in.
    pub env: String,
    /// The call's end user.
    pub user: Option<String>,
    /// `pending`, `approved` or `denied`.
    pub status: String,
    /// Who decided.
    pub decided_by: Option<String>,
    /// The tool's name in the catalog.
    pub tool: String,
    /// The tool whose call made this one, if it is nested.
    pub called_by: Option<String>,
    /// What the tool tried to write, if it says that it is read-only.
    pub reason: Option<String>,
    /// Whether a script made the call. It waits a short time for the decision, and then goes on.
    pub in_script: bool,
    /// Whether the decision is for that script's later calls of the tool too.
    pub rest_of_script: bool,
    /// The exact arguments that the tool would get.
    pub arguments: Box<RawValue>,
    /// The key or issuer with which the call was made.
    pub key_id: Option<String>,
    /// When the call was first made, as RFC 3339.
    pub created_at: String,
    /// When the row expires, as RFC 3339.
    pub expires_at: String,
    #[serde(skip)]
    document: Document,
}

#[derive(Clone, Deserialize, Serialize)]
struct Document {
    tool: String,
    called_by: Option<String>,
    reason: Option<String>,
    key_id: Option<String>,
    created_ms: i64,
    #[serde(default)]
    in_script: bool,
    #[serde(default)]
    rest_of_script: bool,
}

/// What a person decides on a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// The call may not run.
    Denied,
    /// The call may run, once.
    Approved,
    /// The script that waits for this call may also make its later calls of the tool.
    ApprovedForScript,
}

/// Someone who decides on an approval.
pub struct Decider<'a> {
    /// What the audit trail calls them.
    pub name: &'a str,
    /// Their key or issuer, if they come through a server.
    pub key_id: Option<&'a str>,
    /// The user that their key or token is for.
    pub user: Option<&'a str>,
    /// Whether they signed in with a token. All of an issuer's users have one `key_id`.
    pub is_signed_in: bool,
}

/// Why an approval cannot be decided.
pub enum DecisionError {
    /// The scope has no such approval. It may have expired, or its call may have run.
    Missing,
    /// The decider made the call.
    OwnCall,
    /// The approval already has this other status.
    Decided(String),
}

impl Store {
    /// An [approver](toolcell_catalog::RegistryBuilder::approver) that keeps calls in the database. It answers with a
    /// person's decision on the same call by the same user, once. Without one, the call fails as `approval_required`,
    /// which a script's call does only after it has waited.
    pub async fn approval(self, call: Call) -> Approval {
        let digest = match digest_of(&call).await {
            Ok(digest) => digest,
            Err(error) => return error.into(),
        };
        let wait = call.calling_script().map(Script::approval_wait).unwrap_or_default();
        match self.decision_or_request(&call, &digest, None).await {
            Err(error) if error.approval_id().is_some() && !wait.is_zero() => {
                Approval::later(self.wait_for_decision(call, digest, error, wait))
            }
            answer => answer.unwrap_or_else(Approval::from),
        }
    }

    /// Sets how long a stored call waits for a decision, and a decision for its call. Default: 1 hour.
    pub fn set_approval_lifetime(&self, lifetime: Duration) {
        *self.0.approval_lifetime.lock() = lifetime;
    }

    fn approval_lifetime_ms(&self) -> i64 {
        self.0.approval_lifetime.lock().as_millis().try_into().unwrap_or(i64::MAX / 2)
    }

    /// `awaited` is the approval that the call has been waiting for.
    async fn decision_or_request(
        &self,
        call: &Call,
        digest: &str,
        awaited: Option<&str>,
    ) -> Result<Approval> {
        let database = self.database().await?;
        let take = database.query(
            "DELETE FROM approvals WHERE digest = $1 AND (status <> 'pending' OR expires_ms < {now}) \
             RETURNING id, status, decided_by, document, expires_ms - {now}",
        );
        let taken = take.bind(digest).rows::<(String, String, Option<String>, String, i64)>();
        if let Some((id, status, by, document, 0..)) =
            taken.fetch_optional(&database.writers).await.map_err(failed)?
        {
            // A grant for the rest of a script was not meant for a later script that makes the same call.
            let is_for_script = awaited == Some(&id) && read_document(&document)?.rest_of_script;
            return Ok(Approval::decided(status == "approved", by.unwrap_or_default(), Some(id))
                .for_script(is_for_script));
        }
        if call.is_erased() {
            return Ok(Approval::unanswered());
        }
        let mut id = self.request(call, digest).await?;
        if id.is_none() {
            // A denial that is dropped only has its call ask anew.
            let clear = database.query("DELETE FROM approvals WHERE tenant = $1 AND status = 'denied'");
            clear.bind(call.scope().tenant().as_str()).execute(&database.writers).await.map_err(failed)?;
            id = self.request(call, digest).await?;
        }
        let id = id.ok_or_else(|| {
            let message = "too many calls wait for approval. A person must decide them, or they must expire.";
            Error::new(ErrorKind::Busy, message).with_retry_after(Duration::from_secs(60))
        })?;
        let again = match call.calling_script() {
            Some(_) => "make the same call in a new script, without the writes that have already run",
            None => "make the same call again",
        };
        let message = format!(
            "'{}' needs a person's approval, and has not run. Once approval {id} is given, {again}.",
            call.tool().name()
        );
        Err(Error::new(ErrorKind::ApprovalRequired, message).with_details(json!({"approval_id": id})))
    }

    /// Stores a call unless it is stored already, and returns its approval's id, or `None` if there is no room.
    async fn request(&self, call: &Call, digest: &str) -> Result<Option<String>> {
        let database = self.database().await?;
        let document = Document {
            tool: call.tool().name().to_owned(),
            called_by: outermost_tool(call).map(str::to_owned),
            reason: call.false_claim(),
            key_id: call.key_id().map(str::to_owned),
            created_ms: milliseconds(SystemTime::now()),
            in_script: call.calling_script().is_some(),
            rest_of_script: false,
        };
        let insert = database.query(&format!(
            "INSERT INTO approvals (id, digest, tenant, env, end_user, status, expires_ms, size, document, arguments) \
             SELECT $1, $2, $3, $4, $5, 'pending', {{now}} + $6, $7, $8, $9 \
             WHERE EXISTS (SELECT 1 FROM approvals WHERE digest = $2) OR (\
               SELECT COUNT(*) < {MAX_OF_TENANT} AND COALESCE(SUM(size), 0) + $7 <= {MAX_BYTES} \
                 AND COUNT(CASE WHEN end_user = $5 AND $5 <> '' THEN 1 END) < {MAX_OF_USER} \
                 AND COALESCE(SUM(CASE WHEN end_user = $5 AND $5 <> '' THEN size END), 0) + $7 <= {MAX_BYTES_OF_USER} \
               FROM approvals WHERE tenant = $3 AND expires_ms >= {{now}}) \
             ON CONFLICT (digest) DO UPDATE SET size = approvals.size RETURNING id"
        ));
        let (scope, arguments) = (call.scope(), call.arguments_json());
        let insert = insert
            .bind(random_hex::<12>()?)
            .bind(digest)
            .bind(scope.tenant().as_str())
            .bind(scope.env().as_str());
        let insert = insert.bind(call.user().unwrap_or_default()).bind(self.approval_lifetime_ms());
        let insert = insert.bind(arguments.len() as i64).bind(json!(document).to_string());
        let insert = insert.bind(arguments);
        let id = insert.rows::<(String,)>().fetch_optional(&database.writers).await.map_err(failed)?;
        Ok(id.map(|(id,)| id))
    }
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(ApprovalsExt)]
pub impl Store {
    /// A scope's approvals past the position `after`, the oldest first, or only the one with this id.
    async fn approvals(
        &self,
        scope: &ScopeId,
        id: Option<&str>,
        after: i64,
        limit: u16,
    ) -> Result<Vec<ApprovalRow>> {
        let database = self.database().await?;
        let select = database.query(&format!(
            "SELECT {COLUMNS} FROM approvals WHERE tenant = $1 AND env = $2 AND expires_ms >= {{now}} \
             AND ($3 = '*' OR id = $3) AND position > $4 ORDER BY position LIMIT $5"
        ));
        let id = id.map_or("*".to_owned(), |id| id.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
        let select = select.bind(scope.tenant().as_str()).bind(scope.env().as_str()).bind(id);
        let select = select.bind(after).bind(i64::from(limit)).rows();
        select.fetch_all(&database.readers).await.map_err(failed)?.into_iter().map(row).collect()
    }

    /// Approves or declines a pending call, and records who did. Repeating a decision changes nothing.
    async fn decide(
        &self,
        scope: &ScopeId,
        id: &str,
        verdict: Verdict,
        decider: Decider<'_>,
    ) -> Result<Result<ApprovalRow, DecisionError>> {
        let Some(found) = self.approvals(scope, Some(id), 0, 1).await?.pop() else {
            return Ok(Err(DecisionError::Missing));
        };
        let is_same_key =
            !decider.is_signed_in && decider.key_id.is_some() && decider.key_id == found.key_id.as_deref();
        if is_same_key || (decider.user.is_some() && decider.user == found.user.as_deref()) {
            return Ok(Err(DecisionError::OwnCall));
        }
        let (status, action) =
            if verdict == Verdict::Denied { ("denied", "deny") } else { ("approved", "approve") };
        let rest_of_script = verdict == Verdict::ApprovedForScript && found.in_script;
        let document = json!(Document { rest_of_script, ..found.document.clone() }).to_string();
        let database = self.database().await?;
        let update = database.query(&format!(
            "UPDATE approvals SET status = $2, decided_by = $3, expires_ms = {{now}} + $4, document = $5 \
             WHERE id = $1 AND status = 'pending' RETURNING {COLUMNS}"
        ));
        let update = update.bind(&found.id).bind(status).bind(decider.name).bind(self.approval_lifetime_ms());
        let update = update.bind(document);
        let Some(decided) = update.rows().fetch_optional(&database.writers).await.map_err(failed)? else {
            return Ok(match self.approvals(scope, Some(id), 0, 1).await?.pop() {
                Some(current) if current.status == status => Ok(current),
                Some(current) => Err(DecisionError::Decided(current.status)),
                None => Err(DecisionError::Missing),
            });
        };
        let change =
            Change::new(action, "approval", &found.tool, Some(&found.id)).of_user(found.user.as_deref());
        self.record_changes(&PluginLevel::Scope(scope.clone()), Some(decider.name), [change]).await;
        row(decided).map(Ok)
    }

    /// Deletes the approval of exactly this call, which its own user has answered, unless their yes would overrule
    /// another's decision. Returns whether it did.
    async fn take_answered(&self, call: &Call, id: &str, is_accepted: bool) -> Result<bool> {
        let database = self.database().await?;
        let is_open = if is_accepted { "AND status = 'pending' AND expires_ms >= {now}" } else { "" };
        let take = database.query(&format!("DELETE FROM approvals WHERE id = $1 AND digest = $2 {is_open}"));
        let take = take.bind(id.replace('\0', "-")).bind(digest_of(call).await?);
        Ok(take.execute(&database.writers).await.map_err(failed)?.rows_affected() == 1)
    }
}

fn outermost_tool(call: &Call) -> Option<&str> {
    call.outermost_caller().map(|outer| outer.tool().name())
}

/// A hash of all that an approval is for. Callers without a user are told apart by their keys.
async fn digest_of(call: &Call) -> Result<String> {
    let owned = call.clone();
    let hash = move || {
        let (scope, tool) = (owned.scope(), owned.tool());
        let caller = json!([
            scope.tenant().as_str(),
            scope.env().as_str(),
            owned.user(),
            owned.key_id().filter(|_| owned.user().is_none())
        ]);
        let code = tool.digest().map(|digest| digest.to_string());
        Digest::of(format!(
            "{caller}{}{}",
            json!([tool.id().to_string(), code, outermost_tool(&owned)]),
            canonical(owned.arguments_json())
        ))
    };
    let digest = call.catalog().workers().run(call.scope().tenant(), hash).await;
    digest
        .map(|it| it.to_string())
        .ok_or_else(|| Error::new(ErrorKind::Unavailable, "the host is shutting down"))
}

fn row(
    (position, id, env, user, status, decided_by, expires_ms, document, arguments): Columns,
) -> Result<ApprovalRow> {
    let document = read_document(&document)?;
    let Document { tool, called_by, reason, key_id, created_ms, in_script, rest_of_script } =
        document.clone();
    Ok(ApprovalRow {
        arguments: RawValue::from_string(arguments).map_err(unreadable)?,
        user: Some(user).filter(|user| !user.is_empty()),
        created_at: rfc3339(created_ms),
        expires_at: rfc3339(expires_ms),
        position,
        id,
        env,
        status,
        decided_by,
        tool,
        called_by,
        reason,
        key_id,
        in_script,
        rest_of_script,
        document,
    })
}

fn read_document(json: &str) -> Result<Document> {
    serde_json::from_str(json).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> Error {
    outage("has an approval that cannot be read", &error)
}
