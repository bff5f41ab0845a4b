//! A small component that has a guest's imports, and exports each of them again.
//!
//! Wasmtime's linker does not hand out the functions that it holds, so this is the only way to call one whatever its
//! type. The proxy keeps the real handles, and its exports have their numbers in their place.

mod memory;
mod types;

use wasm_encoder::{
    Alias, CanonicalOption, ComponentBuilder, ComponentExportKind, ComponentOuterAliasKind, ComponentTypeRef,
    ComponentValType, ExportKind, InstanceType, PrimitiveValType, TypeBounds,
};
use wasmtime::component::types::{ComponentFunc, ComponentInstance, ComponentItem};
use wasmtime::component::{Component, Instance, InstancePre, Resource, ResourceType, Type, Val};
use wasmtime::{Engine, Result, Store, StoreContextMut, bail, ensure, format_err};

use self::types::{ExportScope, ImportScope, flat_length, function_type, value_type};
use crate::bindings::host::Context;
use crate::instance::SharedEngine;
use crate::store::State;

/// The canonical ABI passes more values than this through memory.
const MAX_FLAT_PARAMETERS: usize = 16;
/// The host has about 300. A guest can import each under many compatible versions.
const MAX_IMPORTS: usize = 1000;
const U32: ComponentValType = ComponentValType::Primitive(PrimitiveValType::U32);

pub(crate) struct Proxy {
    linked: InstancePre<State>,
    /// Whether the engine's code is Winch's.
    pub(super) is_quick: bool,
}

/// The name of an interface that a guest imports, and what it imports of it.
type Interface = (String, Vec<Import>);

/// A function that a guest imports, or the drop of a resource that it imports.
pub(super) struct Import {
    pub name: String,
    /// The name in a recording, such as `wasi:clocks/wall-clock#now`.
    pub label: String,
    pub is_drop: bool,
    pub parameters: Vec<Type>,
    pub result: Option<Type>,
    pub entry: Entry,
}

/// The proxy's exports for one import.
pub(super) struct Entry {
    call: String,
    /// Reads the result, if the import writes that to memory.
    read: Option<String>,
}

struct Builder<'a> {
    engine: &'a Engine,
    component: ComponentBuilder,
    /// The options of every lowered and lifted function: the proxy's memory and its allocator.
    options: [CanonicalOption; 2],
    /// A core function that returns its argument.
    identity: u32,
    /// The index of each resource type that has been imported.
    resources: Vec<(ResourceType, u32)>,
    import_count: usize,
}

impl Proxy {
    /// Compiles the proxy for a guest.
    pub(super) fn new(engine: &SharedEngine, guest: &Component) -> Result<(Self, Vec<Interface>)> {
        let (mut builder, mut interfaces) = (Builder::new(guest.engine()), Vec::new());
        for (name, import) in guest.component_type().imports(guest.engine()) {
            match import.ty {
                ComponentItem::ComponentInstance(it) => {
                    interfaces.push((name.to_owned(), builder.add_interface(name, &it)?))
                }
                ComponentItem::Type(_) | ComponentItem::Resource(_) => {}
                _ => bail!("its import {name} is no interface"),
            }
        }
        let component = Component::from_binary(guest.engine(), &builder.component.finish())?;
        Ok((Self { linked: engine.link(&component)?, is_quick: engine.kind.quick }, interfaces))
    }

    /// Makes an instance. Also returns its handle to the call's context, if the guest imports that type.
    pub(super) async fn start(&self, store: &mut Store<State>) -> Result<(Instance, Option<u32>)> {
        let instance = self.linked.instantiate_async(&mut *store).await?;
        let Some(keep) = instance.get_func(&mut *store, "keep-context") else { return Ok((instance, None)) };
        let keep = keep.typed::<(Resource<Context>,), (u32,)>(&*store)?;
        Ok((instance, Some(keep.call_async(store, (Resource::new_own(0),)).await?.0)))
    }
}

impl Entry {
    pub async fn call(
        &self,
        store: &mut StoreContextMut<'_, State>,
        proxy: Instance,
        mut arguments: Vec<Val>,
        has_result: bool,
    ) -> Result<Option<Val>> {
        let mut run = async |name: &str, arguments: &[Val], results: &mut [Val]| {
            let function =
                proxy.get_func(&mut *store, name).ok_or_else(|| format_err!("the proxy lacks {name}"))?;
            function.call_async(&mut *store, arguments, results).await
        };
        run("free-all", &[], &mut []).await?;
        let mut result = has_result.then_some(Val::Bool(false));
        match &self.read {
            None => run(&self.call, &arguments, result.as_mut_slice()).await?,
            Some(read) => {
                arguments.push(Val::U32(memory::RESULT));
                run(&self.call, &arguments, &mut []).await?;
                run(read, &[Val::U32(memory::RESULT)], result.as_mut_slice()).await?;
            }
        }
        Ok(result)
    }
}

impl<'a> Builder<'a> {
    fn new(engine: &'a Engine) -> Self {
        let mut component = ComponentBuilder::default();
        let module = component.core_module(None, &memory::module());
        let instance = component.core_instantiate(None, module, []);
        let mut export = |name, kind| component.core_alias_export(None, instance, name, kind);
        let options = [
            CanonicalOption::Memory(export("memory", ExportKind::Memory)),
            CanonicalOption::Realloc(export("realloc", ExportKind::Func)),
        ];
        let (identity, free_all) =
            (export("identity", ExportKind::Func), export("free-all", ExportKind::Func));
        let mut builder =
            Self { engine, component, options, identity, resources: Vec::new(), import_count: 0 };
        builder.export("free-all", free_all, &[], None);
        builder
    }

    fn add_interface(&mut self, name: &str, interface: &ComponentInstance) -> Result<Vec<Import>> {
        let (mut resources, mut functions) = (Vec::new(), Vec::new());
        for (name, export) in interface.exports(self.engine) {
            match export.ty {
                ComponentItem::Resource(ty) => resources.push((name, ty)),
                ComponentItem::ComponentFunc(ty) => functions.push((name, ty)),
                _ => {}
            }
        }
        self.import_count += resources.len() + functions.len();
        ensure!(self.import_count <= MAX_IMPORTS, "it has more than {MAX_IMPORTS} imports");
        let ty = self.instance_type(&resources, &functions)?;
        let ty = self.component.type_instance(None, &ty);
        let instance = self.component.import(name, ComponentTypeRef::Instance(ty));

        let (unversioned, mut imports) = (name.split('@').next().unwrap_or(name), Vec::new());
        for (name, ty) in resources {
            if self.resources.iter().all(|(known, _)| *known != ty) {
                imports.push(self.add_resource(instance, unversioned, name, ty));
            }
        }
        for (name, ty) in functions {
            imports.push(self.add_function(instance, unversioned, name, &ty)?);
        }
        Ok(imports)
    }

    fn instance_type(
        &self,
        resources: &[(&str, ResourceType)],
        functions: &[(&str, ComponentFunc)],
    ) -> Result<InstanceType> {
        let mut scope = ImportScope { instance: InstanceType::new(), resources: Vec::new() };
        for &(ty, index) in &self.resources {
            scope.resources.push((ty, scope.instance.type_count()));
            scope.instance.alias(Alias::Outer { kind: ComponentOuterAliasKind::Type, count: 1, index });
        }
        for (position, &(name, ty)) in resources.iter().enumerate() {
            let bounds = scope.resource(ty).map_or(TypeBounds::SubResource, TypeBounds::Eq);
            // A resource's methods must have its first name, and not an alias such as `headers` for `fields`.
            if resources[..position].iter().all(|(_, earlier)| *earlier != ty) {
                scope.resources.push((ty, scope.instance.type_count()));
            }
            scope.instance.export(name, ComponentTypeRef::Type(bounds));
        }
        for (name, function) in functions {
            let index = function_type(&mut scope, function)?;
            scope.instance.export(*name, ComponentTypeRef::Func(index));
        }
        Ok(scope.instance)
    }

    fn add_resource(&mut self, instance: u32, interface: &str, name: &str, ty: ResourceType) -> Import {
        let index = self.component.alias_export(instance, name, ComponentExportKind::Type);
        self.resources.push((ty, index));
        let (call, drop) = (format!("drop{index}"), self.component.resource_drop(index));
        self.export(&call, drop, &[U32], None);
        if (interface, name) == ("toolcell:plugin/host", "context") {
            let (own, encoder) = self.component.type_defined(None);
            encoder.own(index);
            self.export("keep-context", self.identity, &[ComponentValType::Type(own)], Some(U32));
        }
        let (label, entry) = (format!("{interface}#[drop]{name}"), Entry { call, read: None });
        Import {
            name: name.to_owned(),
            label,
            is_drop: true,
            parameters: vec![Type::Own(ty)],
            result: None,
            entry,
        }
    }

    /// Lowers a function, and lifts it again. A lowered function takes the address for a large result as its last
    /// argument, so the export takes that too.
    fn add_function(
        &mut self,
        instance: u32,
        interface: &str,
        name: &str,
        ty: &ComponentFunc,
    ) -> Result<Import> {
        let (parameters, result) = (Vec::from_iter(ty.params().map(|(_, ty)| ty)), ty.results().next());
        ensure!(
            parameters.iter().map(flat_length).sum::<usize>() < MAX_FLAT_PARAMETERS,
            "{name} has too many parameters"
        );
        let function = self.component.alias_export(instance, name, ComponentExportKind::Func);
        let lowered = self.component.lower_func(None, function, self.options);
        let mut encode = |ty| value_type(&mut ExportScope(&mut self.component), ty);
        let mut encoded = parameters.iter().map(&mut encode).collect::<Result<Vec<_>>>()?;
        let mut returned = result.as_ref().map(encode).transpose()?;
        let read = result.as_ref().filter(|ty| flat_length(ty) > 1).map(|_| format!("read{function}"));
        if let Some(read) = &read {
            self.export(read, self.identity, &[U32], returned.take());
            encoded.push(U32);
        }
        let entry = Entry { call: format!("call{function}"), read };
        self.export(&entry.call, lowered, &encoded, returned);
        Ok(Import {
            name: name.to_owned(),
            label: format!("{interface}#{name}"),
            is_drop: false,
            parameters,
            result,
            entry,
        })
    }

    fn export(
        &mut self,
        name: &str,
        core_function: u32,
        parameters: &[ComponentValType],
        result: Option<ComponentValType>,
    ) {
        let names = Vec::from_iter((0..parameters.len()).map(|index| format!("p{index}")));
        let (ty, mut encoder) = self.component.type_function(None);
        encoder.params(names.iter().map(String::as_str).zip(parameters.iter().copied())).result(result);
        let function = self.component.lift_func(None, core_function, ty, self.options);
        self.component.export(name, ComponentExportKind::Func, function, None);
    }
}
