//! The `plan` resource. A guest has one plan at a time, so the handle itself carries nothing.

use std::sync::Arc;

use toolcell_catalog::internal::{OpenWorkspace, Plan};
use toolcell_catalog::{Error, ErrorKind, Result};
use wasmtime::component::Resource;
use wasmtime::format_err;

use super::bindings::toolcell::plugin::plans::{self, Plan as Handle};
use super::clock::Clock;
use crate::store::State;

/// The plugin's clock is paused during each nested call, so only their number bounds a call of `code_exec`.
const MAX_CALLS: u32 = 1000;
const MAX_PLANS: u32 = 10;

/// The outer error is a trap. The inner error is JSON, for the guest to handle.
type Answer<T> = wasmtime::Result<Result<T, String>>;

/// The workspace and the open plan of one call of `code_exec`. Dropping this ends the plan.
pub(crate) struct PlanState {
    workspace: Arc<dyn OpenWorkspace>,
    clock: Arc<Clock>,
    plan: Option<Box<dyn Plan>>,
    plans: u32,
    calls: u32,
    /// Why the last plan could not be opened.
    open_error: Option<Error>,
}

impl PlanState {
    /// Lets an instance open plans in `workspace`.
    pub(super) fn attach(state: &mut State, workspace: Arc<dyn OpenWorkspace>, clock: Arc<Clock>) {
        state.world =
            Some(Box::new(Self { workspace, clock, plan: None, plans: 0, calls: 0, open_error: None }));
    }

    /// Closes an instance's plan. Returns the error if its last plan could not be opened.
    pub(super) async fn detach(state: &mut State) -> Option<Error> {
        let mut this = state.world.take()?.downcast::<Self>().ok()?;
        this.close().await;
        this.open_error
    }

    async fn close(&mut self) {
        if let Some(plan) = self.plan.take() {
            self.clock.paused_during(plan.close()).await;
        }
    }

    fn plan(&self) -> wasmtime::Result<&dyn Plan> {
        self.plan.as_deref().ok_or_else(|| format_err!("it used a plan that has ended"))
    }
}

impl State {
    fn plan_state(&mut self) -> wasmtime::Result<&mut PlanState> {
        let plan_state = self.world.as_mut().and_then(|world| world.downcast_mut());
        plan_state.ok_or_else(|| format_err!("it used a plan outside of code_exec"))
    }
}

impl plans::Host for State {}

impl plans::HostPlan for State {
    async fn open(&mut self, options: String) -> Answer<Resource<Handle>> {
        let plan_state = self.plan_state()?;
        if plan_state.plan.is_some() || plan_state.plans == MAX_PLANS {
            return answer(Err(denied(format!("a call may open {MAX_PLANS} plans, and only one at a time"))));
        }
        let options =
            serde_json::from_str(&options).map_err(|_| format_err!("it opened a plan with bad options"))?;
        plan_state.plans += 1;
        let opened = plan_state.clock.paused_during(plan_state.workspace.open(options)).await;
        plan_state.open_error = opened.as_ref().err().cloned();
        answer(opened.map(|plan| {
            plan_state.plan = Some(plan);
            Resource::new_own(0)
        }))
    }

    async fn policy(&mut self, _: Resource<Handle>) -> wasmtime::Result<String> {
        Ok(serde_json::to_string(&self.plan_state()?.workspace.plan_policy())?)
    }

    async fn invoke(
        &mut self,
        _: Resource<Handle>,
        call_id: String,
        tool: String,
        arguments: String,
    ) -> Answer<String> {
        let call = self.current_call()?.clone();
        let plan_state = self.plan_state()?;
        if plan_state.calls == MAX_CALLS {
            return answer(Err(denied(format!("a plan may call {MAX_CALLS} tools at most"))));
        }
        plan_state.calls += 1;
        let output = plan_state
            .clock
            .paused_during(plan_state.plan()?.invoke(&call, &call_id, &tool, arguments))
            .await;
        let done = plan_state.calls;
        if self.progress.admits() {
            call.progress(done.into(), None, None);
        }
        answer(output.map(|output| output.json().to_owned()))
    }

    // The clock keeps running during `commit` and `roll_back`, or a guest could call them for ever.
    async fn commit(&mut self, _: Resource<Handle>) -> Answer<()> {
        answer(self.plan_state()?.plan()?.commit().await)
    }

    async fn roll_back(&mut self, _: Resource<Handle>) -> Answer<()> {
        answer(self.plan_state()?.plan()?.roll_back().await)
    }

    async fn drop(&mut self, _: Resource<Handle>) -> wasmtime::Result<()> {
        self.plan_state()?.close().await;
        Ok(())
    }
}

fn denied(why: String) -> Error {
    Error::new(ErrorKind::Denied, why)
}

fn answer<T>(outcome: Result<T>) -> Answer<T> {
    Ok(outcome.map_err(|error| error.to_json().to_string()))
}
