//! The `tool` world: a plugin with operations and, optionally, context providers.

use std::sync::Arc;

use async_trait::async_trait;
use toolcell_catalog::internal::ToolExt;
use toolcell_catalog::{Call, Output, PluginSettings, Result, Tool};
use wasmtime::Store;
use wasmtime::component::{self, Component as Compiled, ComponentExportIndex, Resource, TypedFunc};

use super::component::Component;
use super::describe::{Candidate, Interface, invalid_description, is_host_error, refused};
use super::handler::{ToolHandler, Work};
use super::results::{guest_error, guest_output};
use super::shared_tools::PluginTools;
use super::{Described, World, context};
use crate::bindings::host::Context;
use crate::bindings::types::{self, Failure};
use crate::compile::Requests;
use crate::compile::descriptor::{self, Operations};
use crate::instance::{Code, Instance};
use crate::store::{PluginLocation, State};

pub(crate) const OPERATIONS: &str = "toolcell:plugin/operations@0.1.0";
const PROVIDERS: &str = "toolcell:plugin/providers@0.1.0";

// These signatures are written out, since the generated bindings would need a copy of the arguments.
type Invoke<'a> = TypedFunc<(Resource<Context>, &'a str, &'a str), (Result<types::Output, Failure>,)>;
type Provide<'a> = TypedFunc<(Resource<Context>, &'a str, &'a str), (Result<String, Failure>,)>;

pub(super) struct ToolWorld;

/// A component of this world, linked and described.
struct ToolCode {
    code: Arc<Code>,
    entry_points: EntryPoints,
    operations: Operations,
    providers: Operations,
    /// Why the context providers are left out, if they are.
    provider_error: Option<String>,
}

/// The exported functions that run an operation and a context provider.
#[derive(Clone, Copy)]
struct EntryPoints {
    invoke: ComponentExportIndex,
    provide: Option<ComponentExportIndex>,
}

#[async_trait]
impl World for ToolWorld {
    fn name(&self) -> Option<&'static str> {
        Some("tool")
    }

    fn matches(&self, compiled: &Compiled) -> Result<bool> {
        Ok(find_functions(compiled, OPERATIONS, "invoke")?.is_some())
    }

    async fn describe(&self, candidate: &Candidate<'_>) -> Result<Arc<dyn Described>> {
        let [describe, invoke] = find_functions(candidate.compiled(), OPERATIONS, "invoke")?
            .expect("`matches` found the interface");
        let description = candidate
            .call_describe(&|store, instance| {
                let _: Invoke = instance.get_typed_func(&mut *store, invoke)?;
                instance.get_typed_func(store, describe)
            })
            .await?;
        let parse = move || descriptor::parse(&description).map_err(invalid_description);
        let (operations, requests) = candidate.compile_schemas(parse).await?;
        let mut tool = ToolCode {
            code: Arc::new(Code::new(
                candidate.linked.clone(),
                Arc::new(requests),
                candidate.source_lines.clone(),
            )),
            entry_points: EntryPoints { invoke, provide: None },
            operations,
            providers: Operations::new(),
            provider_error: None,
        };
        match tool.add_providers(candidate).await {
            Ok(()) => {}
            Err(error) if is_host_error(error.kind()) => return Err(error),
            Err(error) => tool.provider_error = Some(format!("its context providers are left out: {error}")),
        }
        Ok(Arc::new(tool))
    }
}

/// Finds `describe` and one more function of an interface, or returns `None` if the component lacks the interface.
fn find_functions(
    compiled: &Compiled,
    interface: &str,
    name: &str,
) -> Result<Option<[ComponentExportIndex; 2]>> {
    let Some(interface) = Interface::find(compiled, interface) else { return Ok(None) };
    Ok(Some([interface.function("describe")?, interface.function(name)?]))
}

impl ToolCode {
    async fn add_providers(&mut self, candidate: &Candidate<'_>) -> Result<()> {
        if let Some([describe, provide]) = find_functions(candidate.compiled(), PROVIDERS, "provide")? {
            let description =
                candidate.call_describe(&|store, it| it.get_typed_func(store, describe)).await?;
            self.providers =
                descriptor::parse_providers(&description).map_err(|why| refused(invalid_description(why)))?;
            self.entry_points.provide = Some(provide);
        }
        Ok(())
    }
}

impl Described for ToolCode {
    fn tools(
        &self,
        component: &Component,
        name: &str,
        settings: &PluginSettings,
        location: PluginLocation,
    ) -> Result<Vec<Tool>> {
        let tools = PluginTools::lock(component, &self.code, name, settings, location);
        let handler = Arc::new(ToolHandler { plugin: tools.plugin.clone(), work: self.entry_points });
        tools.list(self.operations.iter().chain(&self.providers), |_, _| handler.clone())
    }

    fn operations(&self) -> Option<&Operations> {
        Some(&self.operations)
    }
}

impl Component {
    /// Returns what the component asks to be granted, if its world lets it ask.
    pub fn requests(&self) -> Option<&Requests> {
        Some(&self.described::<ToolCode>()?.code.requests)
    }

    /// Returns why the component's context providers are left out, if they are. Its tools work all the same.
    pub fn provider_error(&self) -> Option<&str> {
        self.described::<ToolCode>()?.provider_error.as_deref()
    }
}

impl Work for EntryPoints {
    async fn run(
        &self,
        instance: &mut Instance,
        code: &Code,
        call: &Call,
    ) -> wasmtime::Result<Result<Output>> {
        let find_invoke = |store: &mut Store<State>, started: component::Instance| {
            let invoke: Invoke<'static> = started.get_typed_func(store, code.export(self.invoke))?;
            Ok((started, invoke))
        };
        let (store, &(started, invoke)) = instance.start(code, find_invoke).await?;
        if let Some(provide) = self.provide
            && call.tool().provider_descriptor().is_some()
        {
            // The future is boxed, or every call of an operation would carry and move it.
            return Box::pin(run_provider(store, started, code.export(provide), call)).await;
        }
        let invoke: Invoke = invoke;
        let (answer,) = invoke.call_async(store, arguments(call)).await?;
        Ok(answer.map(guest_output).map_err(guest_error))
    }
}

async fn run_provider(
    store: &mut Store<State>,
    instance: component::Instance,
    provide: ComponentExportIndex,
    call: &Call,
) -> wasmtime::Result<Result<Output>> {
    let provide: Provide = instance.get_typed_func(&mut *store, provide)?;
    let (text,) = provide.call_async(store, arguments(call)).await?;
    Ok(text.map(|text| Output::from_json(serde_json::Value::from(text).to_string())).map_err(guest_error))
}

fn arguments(call: &Call) -> (Resource<Context>, &str, &str) {
    (context::handle(), call.tool().id().operation(), call.arguments_json())
}
