//! Offers the typed functions of a component that is of none of Toolcell's worlds, such as a library or a program.
//! `docs/components.md` has the mapping between WIT and JSON.

mod call;
mod docs;
mod from_json;
mod names;
mod schema;
mod to_json;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use async_trait::async_trait;
use toolcell_catalog::internal::text::{clip, size};
use toolcell_catalog::internal::{Definition, check_name};
use toolcell_catalog::{Hints, PluginSettings, Result, Tool};
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component as Compiled, ComponentExportIndex, Type};

use self::docs::Docs;
use self::names::Export;
use self::schema::{SchemaError, Schemas};
use super::component::Component;
use super::describe::{Candidate, shorten_reasons};
use super::handler::ToolHandler;
use super::shared_tools::PluginTools;
use super::{Described, World, program};
use crate::compile::descriptor::{MAX_OPERATIONS, Operations};
use crate::compile::is_initializer;
use crate::instance::Code;
use crate::store::PluginLocation;

/// The most bytes in the schemas of all functions. A few bytes of types can expand to an exponential tree.
const MAX_SCHEMAS: usize = 4 << 20;

pub(super) struct TypedWorld;

struct Function {
    index: ComponentExportIndex,
    parameters: Vec<(String, Type)>,
    result: Option<Type>,
    /// A list is the one value that can be large in the host and small in the guest.
    takes_list: bool,
    returns_list: bool,
    /// How many calls have returned a long list, or may be returning one. Unless this is 0, calls start on a worker.
    slow_results: AtomicUsize,
    /// Whether the function is a program's `main`.
    is_main: bool,
}

/// A component with its typed functions.
struct TypedCode {
    code: Arc<Code>,
    /// The functions, by the names that they have in `operations`.
    functions: HashMap<String, Arc<Function>>,
    operations: Operations,
    /// A sentence for each function that is not offered, which says why.
    left_out: Vec<String>,
}

#[async_trait]
impl World for TypedWorld {
    fn name(&self) -> Option<&'static str> {
        None
    }

    fn matches(&self, _: &Compiled) -> Result<bool> {
        Ok(true)
    }

    async fn describe(&self, candidate: &Candidate<'_>) -> Result<Arc<dyn Described>> {
        let (code, plugin) = (candidate.code(), candidate.plugin.clone());
        Ok(Arc::new(candidate.compile_schemas(move || TypedCode::of(code, plugin.wasm())).await?))
    }
}

impl Described for TypedCode {
    fn tools(
        &self,
        component: &Component,
        name: &str,
        settings: &PluginSettings,
        location: PluginLocation,
    ) -> Result<Vec<Tool>> {
        let tools = PluginTools::lock(component, &self.code, name, settings, location);
        tools.list(&self.operations, |plugin, operation| {
            let (plugin, function) = (plugin.clone(), &self.functions[operation]);
            match function.is_main {
                true => Arc::new(ToolHandler { plugin, work: program::Main(function.index) }),
                false => Arc::new(ToolHandler { plugin, work: function.clone() }),
            }
        })
    }

    fn operations(&self) -> Option<&Operations> {
        Some(&self.operations)
    }

    fn left_out(&self) -> &[String] {
        &self.left_out
    }
}

impl TypedCode {
    /// Finds a component's functions and derives their schemas. Fails if there is nothing to offer.
    fn of(code: Code, wasm: &[u8]) -> Result<Self, String> {
        let component = &code.linked.component().clone();
        let (docs, found) = (Docs::of(component, wasm), functions(component));
        if found.len() > MAX_OPERATIONS {
            return Err(format!("it has {} functions, and the limit is {MAX_OPERATIONS}.", found.len()));
        }
        let mut typed = Self {
            code: Arc::new(code),
            functions: HashMap::new(),
            operations: Operations::new(),
            left_out: Vec::new(),
        };
        let mut offered = Vec::new();
        let mut bytes_left = MAX_SCHEMAS;
        for (export, index, ty) in found {
            let mut schemas = Schemas::new(&docs, bytes_left);
            let is_main = export.interface.as_ref().is_some_and(|it| it.starts_with(program::RUN));
            let defined = match is_main {
                true => program::definition().map_err(|error| error.to_string()),
                false => define(&export, &ty, &mut schemas, &docs),
            };
            bytes_left -= schemas.spent();
            match defined {
                Ok(definition) => {
                    let function = Function {
                        index,
                        parameters: ty.params().map(|(name, ty)| (name.to_owned(), ty)).collect(),
                        result: ty.results().next(),
                        takes_list: ty.params().any(|(_, ty)| schema::has_list(&ty)),
                        slow_results: AtomicUsize::new(0),
                        returns_list: ty.results().any(|ty| schema::has_list(&ty)),
                        is_main,
                    };
                    offered.push((export, (function, definition)));
                }
                Err(why) => typed.leave_out(&export, &why),
            }
        }
        let names = names::choose(&offered.iter().map(|(export, _)| export).collect::<Vec<_>>());
        for ((export, (function, definition)), name) in offered.into_iter().zip(names) {
            if let Err(error) = check_name(&name) {
                typed.leave_out(&export, error.message());
            } else if typed.functions.contains_key(&name) {
                typed.leave_out(&export, &format!("another function has the name '{name}'"));
            } else {
                typed.functions.insert(name.clone(), Arc::new(function));
                typed.operations.insert(name, Arc::new(definition));
            }
        }
        typed.finish(component)
    }

    fn leave_out(&mut self, export: &Export, why: &str) {
        self.left_out.push(format!("{} is left out, since {why}.", clip(&export.to_string(), 200)));
    }

    fn finish(mut self, component: &Compiled) -> Result<Self, String> {
        shorten_reasons(&mut self.left_out, "functions");
        if !self.operations.is_empty() {
            return Ok(self);
        }
        let component_type = component.component_type();
        let exports: Vec<_> = component_type.exports(component.engine()).map(|(name, _)| name).collect();
        let reasons: String = self.left_out.iter().take(3).flat_map(|why| [why, " "]).collect();
        Err(format!(
            "it has no callable function among its exports, {}. {reasons}A tool is a function that takes and \
             gives plain values, such as strings, lists and records.",
            clip(&exports.join(", "), 300)
        ))
    }
}

fn functions(component: &Compiled) -> Vec<(Export, ComponentExportIndex, ComponentFunc)> {
    let (engine, mut found) = (component.engine(), Vec::new());
    let mut add = |interface: Option<&str>, name: &str| {
        let parent = interface.and_then(|it| component.get_export_index(None, it));
        if let Some((ComponentItem::ComponentFunc(ty), index)) = component.get_export(parent.as_ref(), name) {
            found.push((Export { interface: interface.map(Arc::from), name: name.to_owned() }, index, ty));
        }
    };
    for (name, export) in component.component_type().exports(engine) {
        match export.ty {
            // componentize-py leaves its build-time entry point exported.
            ComponentItem::ComponentInstance(it)
                if name == "exports" && it.get_export(engine, "symbols").is_some() => {}
            ComponentItem::ComponentInstance(_) if is_initializer(name) => {}
            ComponentItem::ComponentInstance(it) => {
                for (function, _) in it.exports(engine) {
                    add(Some(name), function);
                }
            }
            _ => add(None, name),
        }
    }
    found
}

/// Derives a function's description and schemas. The error completes the sentence "it is left out, since".
fn define(
    export: &Export,
    ty: &ComponentFunc,
    schemas: &mut Schemas,
    docs: &Docs,
) -> Result<Definition, String> {
    if export.name.starts_with('[') {
        return Err("it belongs to a resource, which JSON cannot express".to_owned());
    }
    let explain = |error| match error {
        SchemaError::Inexpressible(what) => format!("it takes or gives {what}, which JSON cannot express"),
        SchemaError::TooLarge => format!(
            "its schemas would pass the limit of {} for a function or {} for all",
            size(schema::MAX_SIZE as u64),
            size(MAX_SCHEMAS as u64)
        ),
    };
    let parameters = schemas.object(ty.params(), None).map_err(explain)?;
    let result = schemas.result(ty.results().next()).map_err(explain)?;
    let description = schemas.text(docs.of_function(export)).map_err(explain)?;
    let description = description.map_or_else(|| format!("Calls the function {export}."), str::to_owned);
    Definition::new(description, parameters, Some(result), Hints::default()).map_err(|it| it.to_string())
}
