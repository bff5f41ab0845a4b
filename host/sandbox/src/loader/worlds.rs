//! Asks a linked component to describe itself, in the way of each world that it exports.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use toolcell_catalog::internal::PluginExt;
use toolcell_catalog::internal::text::duration;
use toolcell_catalog::{Error, ErrorKind, Limits, Plugin, Result};
use wasmtime::component::{Component as Compiled, InstancePre};

use super::{Loader, is_hosts_fault, off_thread, refused};
use crate::component::World;
use crate::connector::Connection;
use crate::descriptor::Operations;
use crate::detector::{self, Detection, DetectorPre};
use crate::instance::{Code, Exports, Instance};
use crate::role::Role;
use crate::runner::{CodeExecPre, Described};
use crate::state::State;
use crate::typed::Typed;
use crate::{descriptor, refusal};

const AUTHORS_FAULT: &str = "The plugin's author must mend this.";

/// What is asked to describe itself.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Interface(&'a Code, Exports),
    Detector(&'a DetectorPre<State>),
    Runner(&'a CodeExecPre<State>),
}

impl Loader {
    pub(super) async fn connection(
        &self,
        name: &str,
        component: &Compiled,
        linked: &InstancePre<State>,
    ) -> Result<Option<Arc<Connection>>> {
        let Some((exports, check)) = refusal::check_connector(component).transpose().map_err(refused)? else {
            return Ok(None);
        };
        let code =
            Code { linked: linked.clone(), operations: None, providers: None, requests: Arc::default() };
        let description = self.describe(name, Subject::Interface(&code, exports)).await?;
        let parse = move || descriptor::parse_connector(&description).map_err(authors_fault);
        let traits = Arc::new(off_thread(parse).await?);
        Ok(Some(Arc::new(Connection { code: Arc::new(code), check, perform: exports.run, traits })))
    }

    pub(super) async fn detector_world(&self, name: &str, linked: InstancePre<State>) -> Result<World> {
        let linked = DetectorPre::new(linked).map_err(|error| refused(refusal::wrong_exports(&error)))?;
        let description = self.describe(name, Subject::Detector(&linked)).await?;
        let parse = move || detector::parse_formats(&description).map_err(authors_fault);
        Ok(World::Detector(Arc::new(Detection { formats: off_thread(parse).await?, linked })))
    }

    pub(super) async fn runner_world(&self, name: &str, linked: InstancePre<State>) -> Result<World> {
        let linked = CodeExecPre::new(linked).map_err(|error| refused(refusal::wrong_exports(&error)))?;
        let description = self.describe(name, Subject::Runner(&linked)).await?;
        let parse = move || descriptor::parse_runner(&description).map_err(authors_fault);
        Ok(World::Runner(Arc::new(Described { definition: off_thread(parse).await?, linked })))
    }

    pub(super) async fn typed_world(
        &self,
        plugin: &Plugin,
        component: Compiled,
        linked: InstancePre<State>,
    ) -> Result<World> {
        let (wasm, _turn) = (plugin.shared_wasm(), self.parsing.acquire().await);
        let code = Code { linked, operations: None, providers: None, requests: Arc::default() };
        Ok(World::Typed(Arc::new(code), off_thread(move || Typed::of(&component, &wasm)).await?))
    }

    pub(super) async fn tool_world(
        &self,
        name: &str,
        component: &Compiled,
        linked: InstancePre<State>,
        exports: Exports,
    ) -> Result<World> {
        let mut code = Code { linked, operations: Some(exports), providers: None, requests: Arc::default() };
        let description = self.describe(name, Subject::Interface(&code, exports)).await?;
        let parse = move || descriptor::parse(&description).map_err(authors_fault);
        let (operations, requests) = {
            let _turn = self.parsing.acquire().await;
            off_thread(parse).await?
        };
        code.requests = Arc::new(requests);
        let providers = match self.providers(name, component, &mut code).await {
            Err(error) if is_hosts_fault(error.kind()) => return Err(error),
            outcome => outcome.map_err(|error| format!("its context providers are left out: {error}")),
        };
        Ok(World::Tool { code: Arc::new(code), operations, providers })
    }

    async fn providers(&self, name: &str, component: &Compiled, code: &mut Code) -> Result<Operations> {
        let Some(exports) = refusal::check_providers(component).transpose().map_err(refused)? else {
            return Ok(Operations::new());
        };
        code.providers = Some(exports);
        let description = self.describe(name, Subject::Interface(code, exports)).await?;
        descriptor::parse_providers(&description).map_err(|why| refused(authors_fault(why)))
    }

    /// The answer is shared by every scope, so the instance gets no settings, and limits that none can set.
    async fn describe(&self, name: &str, subject: Subject<'_>) -> Result<String> {
        let mut limits = Limits::default();
        (limits.fuel, limits.timeout) = (1_000_000_000, Duration::from_secs(5));
        (limits.memory, limits.output) = (512 << 20, descriptor::MAX_SIZE);
        let role = Role::without_grants(name);

        let _turn = self.describing.acquire().await;
        let (kind, what) = loop {
            let mut instance = Instance::new(&self.machine, role.clone());
            let describing = async {
                match subject {
                    Subject::Interface(code, exports) => {
                        instance.describe(&self.machine, code, exports, &limits).await
                    }
                    Subject::Runner(linked) => instance.describe_runner(&self.machine, linked, &limits).await,
                    Subject::Detector(linked) => {
                        instance.describe_detector(&self.machine, linked, &limits).await
                    }
                }
            };
            match timeout(limits.timeout, describing).await {
                Ok(Ok(description)) => return Ok(description),
                Ok(Err(fault)) if fault.found_no_room() && self.machine.make_room() => {}
                Ok(Err(fault)) if fault.is_type_mismatch() => {
                    return Err(refused(refusal::wrong_exports(&fault.error)));
                }
                Ok(Err(fault)) => break (fault.kind(), fault.what()),
                Err(_) => {
                    let what =
                        format!("did not answer within its time limit of {}", duration(limits.timeout));
                    break (ErrorKind::Timeout, what);
                }
            }
        };
        let advice =
            if is_hosts_fault(kind) { "It is tried again at the next reload." } else { AUTHORS_FAULT };
        Err(Error::new(kind, format!("asked to describe itself, it {what}. {advice}")))
    }
}

fn authors_fault(why: impl Display) -> String {
    format!("{why}. {AUTHORS_FAULT}")
}
