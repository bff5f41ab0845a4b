//! What joins a scope's workspace to the plugin that runs its plans. Each comes from a source of its own.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::call::{Call, Tool};
use crate::model::{Output, Result};

/// The name of the plugin that runs plans.
pub const CODE_EXEC: &str = "code-exec";

/// A plugin of the `code-exec` world.
#[async_trait]
pub trait Runner: Send + Sync + 'static {
    /// The tool `code_exec` for one workspace.
    async fn tool(&self, site: Arc<dyn OpenWorkspace>) -> Result<Tool>;
}

/// A scope's workspace, under its policy.
#[async_trait]
pub trait OpenWorkspace: Send + Sync + 'static {
    /// What a plugin may know of the policy.
    fn plan_policy(&self) -> PlanPolicy;

    /// What the policy allows and forbids, in sentences for a model.
    fn describe_policy(&self) -> &str;

    /// Waits for the workspace's lock.
    async fn open(&self, options: PlanOptions) -> Result<Box<dyn Plan>>;
}

/// A plan in progress. Dropping it ends its command, and undoes what an atomic one has not committed.
#[async_trait]
pub trait Plan: Send + Sync {
    /// Calls a nested tool on behalf of `parent`, if the policy allows it.
    async fn invoke(&self, parent: &Call, call_id: &str, tool: &str, arguments: String) -> Result<Output>;

    /// Keeps the patches so far.
    async fn commit(&self) -> Result<()>;

    /// Undoes the patches since the last commit.
    async fn roll_back(&self) -> Result<()>;

    /// As dropping it, but without holding up the executor.
    async fn close(self: Box<Self>);
}

/// How a plugin opens a plan.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PlanOptions {
    /// Whether its patches are undone unless it commits.
    pub atomic: bool,
    /// Whether it gives up patches and commands, and so may run beside others that do.
    pub read_only: bool,
}

/// What a policy allows.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct PlanPolicy {
    /// Patches.
    pub write: bool,
    /// Commands.
    pub run: bool,
    /// The budget of a whole result.
    pub max_result_bytes: u64,
}
