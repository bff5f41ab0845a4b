//! The plan resource. A guest has one plan at a time, so the handle itself carries nothing.

use std::sync::Arc;

use toolcell_catalog::internal::{OpenWorkspace, Plan};
use toolcell_catalog::{Error, ErrorKind, Result};
use wasmtime::component::Resource;
use wasmtime::format_err;

use super::bindings::toolcell::plugin::plans::{self, Plan as Handle};
use super::clock::Clock;
use crate::state::State;

/// The plugin's clock stands during each, so their number is what bounds a call.
const MAX_CALLS: u32 = 1000;
const MAX_PLANS: u32 = 10;

/// An error is JSON.
type Answer<T> = wasmtime::Result<Result<T, String>>;

/// What a guest's call has of the workspace. Dropping it ends the plan.
pub(crate) struct Planning {
    site: Arc<dyn OpenWorkspace>,
    clock: Arc<Clock>,
    plan: Option<Box<dyn Plan>>,
    plans: u32,
    calls: u32,
    unopened: Option<Error>,
}

impl Planning {
    pub(super) fn new(site: Arc<dyn OpenWorkspace>, clock: Arc<Clock>) -> Self {
        Self { site, clock, plan: None, plans: 0, calls: 0, unopened: None }
    }

    /// Gives the reason if the last plan could not be opened.
    pub(super) async fn end(mut self) -> Option<Error> {
        self.close().await;
        self.unopened
    }

    async fn close(&mut self) {
        if let Some(plan) = self.plan.take() {
            self.clock.standing(plan.close()).await;
        }
    }

    fn plan(&self) -> wasmtime::Result<&dyn Plan> {
        self.plan.as_deref().ok_or_else(|| format_err!("it used a plan that has ended"))
    }
}

impl State {
    fn planning(&mut self) -> wasmtime::Result<&mut Planning> {
        self.planning.as_deref_mut().ok_or_else(|| format_err!("it used a plan outside of code_exec"))
    }
}

impl plans::Host for State {}

impl plans::HostPlan for State {
    async fn open(&mut self, options: String) -> Answer<Resource<Handle>> {
        let planning = self.planning()?;
        if planning.plan.is_some() || planning.plans == MAX_PLANS {
            return answer(Err(denied(format!("a call may open {MAX_PLANS} plans, and only one at a time"))));
        }
        let options =
            serde_json::from_str(&options).map_err(|_| format_err!("it opened a plan with bad options"))?;
        planning.plans += 1;
        let opened = planning.clock.standing(planning.site.open(options)).await;
        planning.unopened = opened.as_ref().err().cloned();
        answer(opened.map(|plan| planning.plan = Some(plan)).map(|()| Resource::new_own(0)))
    }

    async fn policy(&mut self, _: Resource<Handle>) -> wasmtime::Result<String> {
        Ok(serde_json::to_string(&self.planning()?.site.plan_policy())?)
    }

    async fn invoke(
        &mut self,
        _: Resource<Handle>,
        call_id: String,
        tool: String,
        arguments: String,
    ) -> Answer<String> {
        let (call, planning) = (self.current_call()?.clone(), self.planning()?);
        if planning.calls == MAX_CALLS {
            return answer(Err(denied(format!("a plan may call {MAX_CALLS} tools at most"))));
        }
        planning.calls += 1;
        let output =
            planning.clock.standing(planning.plan()?.invoke(&call, &call_id, &tool, arguments)).await;
        let done = planning.calls;
        if self.progress.admits() {
            call.progress(done.into(), None, None);
        }
        answer(output.map(|output| output.json().to_owned()))
    }

    // The clock runs on in these two, or a guest could call them for ever.
    async fn commit(&mut self, _: Resource<Handle>) -> Answer<()> {
        answer(self.planning()?.plan()?.commit().await)
    }

    async fn roll_back(&mut self, _: Resource<Handle>) -> Answer<()> {
        answer(self.planning()?.plan()?.roll_back().await)
    }

    async fn drop(&mut self, _: Resource<Handle>) -> wasmtime::Result<()> {
        self.planning()?.close().await;
        Ok(())
    }
}

fn denied(why: String) -> Error {
    Error::new(ErrorKind::Denied, why)
}

fn answer<T>(outcome: Result<T>) -> Answer<T> {
    Ok(outcome.map_err(|error| error.to_json().to_string()))
}
