//! Offers the functions of a component that is of none of our worlds. `docs/components.md` has the mapping.

mod call;
mod docs;
mod from_json;
mod names;
mod schema;
mod to_json;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use toolcell_catalog::Hints;
use toolcell_catalog::internal::text::{clip, size};
use toolcell_catalog::internal::{Definition, check_name};
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, Type};

use self::docs::Docs;
use self::names::Export;
use self::schema::Schemas;
use crate::descriptor::{MAX_OPERATIONS, Operations};

/// For the schemas of all functions. A few bytes of types can spell out an exponential tree.
const MAX_SCHEMAS: usize = 4 << 20;
/// Reasons that are spelled out, of however many there are.
const MAX_REASONS: usize = 20;

/// By operation.
pub(crate) type Functions = HashMap<String, Arc<Function>>;

pub(crate) struct Function {
    index: ComponentExportIndex,
    parameters: Vec<(String, Type)>,
    result: Option<Type>,
    /// A list is the one value that can be large in the host and small in the guest.
    takes_list: bool,
    returns_list: bool,
    /// How many calls have given a long list, or may be giving one. After one, all calls start on a worker.
    slow_results: AtomicUsize,
    /// A program's `main` cannot be entered twice.
    pub is_main: bool,
}

#[derive(Default)]
pub(crate) struct Typed {
    pub functions: Functions,
    pub operations: Operations,
    /// What is not offered, and why.
    pub left_out: Vec<String>,
}

impl Typed {
    /// Fails if there is nothing to offer.
    pub fn of(component: &Component, wasm: &[u8]) -> Result<Self, String> {
        let (docs, found) = (Docs::of(component, wasm), functions(component));
        if found.len() > MAX_OPERATIONS {
            return Err(format!("it has {} functions, and the limit is {MAX_OPERATIONS}.", found.len()));
        }
        let (mut typed, mut fit, mut room) = (Self::default(), Vec::new(), MAX_SCHEMAS);
        for (export, index, ty) in found {
            let mut schemas = Schemas::new(&docs, room);
            let defined = define(&export, &ty, &mut schemas, &docs);
            room -= schemas.spent();
            match defined {
                Ok(definition) => {
                    let function = Function {
                        index,
                        parameters: ty.params().map(|(name, ty)| (name.to_owned(), ty)).collect(),
                        result: ty.results().next(),
                        takes_list: ty.params().any(|(_, ty)| schema::has_list(&ty)),
                        slow_results: AtomicUsize::new(0),
                        returns_list: ty.results().any(|ty| schema::has_list(&ty)),
                        is_main: export.interface.as_ref().is_some_and(|it| it.starts_with("wasi:cli/run@")),
                    };
                    fit.push((export, (function, definition)));
                }
                Err(why) => typed.leave_out(&export, &why),
            }
        }
        let names = names::choose(&fit.iter().map(|(export, _)| export).collect::<Vec<_>>());
        for ((export, (function, definition)), name) in fit.into_iter().zip(names) {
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

    fn finish(mut self, component: &Component) -> Result<Self, String> {
        if self.left_out.len() > MAX_REASONS {
            let more = self.left_out.drain(MAX_REASONS..).count();
            self.left_out.push(format!("{more} more functions are left out."));
        }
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

fn functions(component: &Component) -> Vec<(Export, ComponentExportIndex, ComponentFunc)> {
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
            ComponentItem::ComponentInstance(it) => {
                it.exports(engine).for_each(|(it, _)| add(Some(name), it))
            }
            _ => add(None, name),
        }
    }
    found
}

/// The error completes "it is left out, since".
fn define(
    export: &Export,
    ty: &ComponentFunc,
    schemas: &mut Schemas,
    docs: &Docs,
) -> Result<Definition, String> {
    if export.name.starts_with('[') {
        return Err("it belongs to a resource, which JSON cannot express".to_owned());
    }
    let word = |fault| match fault {
        schema::Fault::Inexpressible(what) => format!("it takes or gives {what}, which JSON cannot express"),
        schema::Fault::TooLarge => format!(
            "its schemas would pass the limit of {} for a function or {} for all",
            size(schema::MAX_SIZE as u64),
            size(MAX_SCHEMAS as u64)
        ),
    };
    let parameters = schemas.object(ty.params(), None).map_err(word)?;
    let result = schemas.result(ty.results().next()).map_err(word)?;
    let description = schemas.text(docs.of_function(export)).map_err(word)?;
    let description = description.map_or_else(|| format!("Calls the function {export}."), str::to_owned);
    Definition::new(description, parameters, Some(result), Hints::default()).map_err(|it| it.to_string())
}
