//! The traits between a scope's workspace and the plugin that runs its plans, which come from different sources.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::call::{Call, Tool};
use crate::model::{Output, Result};
use crate::settings::Approve;

/// The name of the plugin that runs plans.
pub const CODE_EXEC: &str = "code-exec";

/// A plugin of the `code-exec` world.
#[async_trait]
pub trait Runner: Send + Sync + 'static {
    /// Returns the tool `code_exec` for one workspace.
    async fn tool(&self, workspace: Arc<dyn OpenWorkspace>) -> Result<Tool>;
}

/// A scope's workspace, under its policy.
#[async_trait]
pub trait OpenWorkspace: Send + Sync + 'static {
    /// What a plugin may know of the policy.
    fn plan_policy(&self) -> PlanPolicy;

    /// What needs a person's approval.
    fn approve(&self) -> &Approve;

    /// What the policy allows and forbids, in sentences for a model.
    fn describe_policy(&self) -> &str;

    /// Starts a plan, after waiting for the workspace's lock.
    async fn open(&self, options: PlanOptions) -> Result<Box<dyn Plan>>;
}

/// A plan in progress. Dropping a plan ends its command, and undoes what an atomic plan has not committed.
#[async_trait]
pub trait Plan: Send + Sync {
    /// Calls a nested tool on behalf of `parent`, if the policy allows it.
    async fn invoke(&self, parent: &Call, call_id: &str, tool: &str, arguments: String) -> Result<Output>;

    /// Makes the patches so far permanent.
    async fn commit(&self) -> Result<()>;

    /// Undoes the patches since the last commit.
    async fn roll_back(&self) -> Result<()>;

    /// Ends the plan as dropping it does, but without blocking the executor.
    async fn close(self: Box<Self>);
}

/// How a plugin opens a plan.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PlanOptions {
    /// Whether the plan's patches are undone unless it commits.
    pub atomic: bool,
    /// Whether the plan does without patches and commands, and so may run beside other read-only plans.
    pub read_only: bool,
}

/// What a workspace's policy allows a plan to do.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct PlanPolicy {
    /// Whether a plan may apply patches.
    pub write: bool,
    /// Whether a plan may run commands.
    pub run: bool,
    /// The maximum size of a plan's whole result, in bytes.
    pub max_result_bytes: u64,
}
