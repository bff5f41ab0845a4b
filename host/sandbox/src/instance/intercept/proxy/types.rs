//! Writes wasmtime's types into the proxy.

use wasm_encoder::{
    ComponentBuilder, ComponentDefinedTypeEncoder, ComponentExportKind, ComponentTypeRef, ComponentValType,
    InstanceType, PrimitiveValType, TypeBounds,
};
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{ResourceType, Type};
use wasmtime::{Result, bail, format_err};

/// A place in which types are defined.
pub(super) trait Scope {
    /// Defines a type, and returns its index.
    fn define(&mut self, encode: impl FnOnce(ComponentDefinedTypeEncoder)) -> u32;

    /// Gives a type a name, which a record, variant, enum or set of flags must have. Returns the index to use.
    fn name(&mut self, index: u32) -> u32;

    fn handle(&mut self, resource: ResourceType, is_owned: bool) -> Result<ComponentValType>;
}

/// The type of an imported interface.
pub(super) struct ImportScope {
    pub instance: InstanceType,
    /// The indices of the resource types. Of two for one type, the later has the name in this interface.
    pub resources: Vec<(ResourceType, u32)>,
}

/// The proxy itself, in whose exports a handle is a number.
pub(super) struct ExportScope<'a>(pub &'a mut ComponentBuilder);

impl ImportScope {
    pub fn resource(&self, ty: ResourceType) -> Option<u32> {
        self.resources.iter().rfind(|(known, _)| *known == ty).map(|(_, index)| *index)
    }
}

impl Scope for ImportScope {
    fn define(&mut self, encode: impl FnOnce(ComponentDefinedTypeEncoder)) -> u32 {
        encode(self.instance.ty().defined_type());
        self.instance.type_count() - 1
    }

    fn name(&mut self, index: u32) -> u32 {
        self.instance.export(format!("type{index}").as_str(), ComponentTypeRef::Type(TypeBounds::Eq(index)));
        self.instance.type_count() - 1
    }

    fn handle(&mut self, resource: ResourceType, is_owned: bool) -> Result<ComponentValType> {
        let index =
            self.resource(resource).ok_or_else(|| format_err!("an import has an unknown resource"))?;
        Ok(ComponentValType::Type(self.define(|it| if is_owned { it.own(index) } else { it.borrow(index) })))
    }
}

impl Scope for ExportScope<'_> {
    fn define(&mut self, encode: impl FnOnce(ComponentDefinedTypeEncoder)) -> u32 {
        let (index, encoder) = self.0.type_defined(None);
        encode(encoder);
        index
    }

    fn name(&mut self, index: u32) -> u32 {
        self.0.export(format!("type{index}").as_str(), ComponentExportKind::Type, index, None)
    }

    fn handle(&mut self, _: ResourceType, _: bool) -> Result<ComponentValType> {
        Ok(PrimitiveValType::U32.into())
    }
}

/// Defines the type of an imported function, and returns its index.
pub(super) fn function_type(scope: &mut ImportScope, function: &ComponentFunc) -> Result<u32> {
    let parameters = function.params().map(|(name, ty)| Ok((name, value_type(scope, &ty)?)));
    let parameters = parameters.collect::<Result<Vec<_>>>()?;
    let result = optional(scope, function.results().next())?;
    scope.instance.ty().function().params(parameters).result(result);
    Ok(scope.instance.type_count() - 1)
}

fn optional(scope: &mut impl Scope, ty: Option<Type>) -> Result<Option<ComponentValType>> {
    ty.map(|ty| value_type(scope, &ty)).transpose()
}

pub(super) fn value_type(scope: &mut impl Scope, ty: &Type) -> Result<ComponentValType> {
    let index = match ty {
        Type::Own(resource) => return scope.handle(*resource, true),
        Type::Borrow(resource) => return scope.handle(*resource, false),
        Type::List(list) => {
            let item = value_type(scope, &list.ty())?;
            scope.define(|it| it.list(item))
        }
        Type::Option(option) => {
            let payload = value_type(scope, &option.ty())?;
            scope.define(|it| it.option(payload))
        }
        Type::Result(result) => {
            let (ok, err) = (optional(scope, result.ok())?, optional(scope, result.err())?);
            scope.define(|it| it.result(ok, err))
        }
        Type::Tuple(tuple) => {
            let items = tuple.types().map(|ty| value_type(scope, &ty)).collect::<Result<Vec<_>>>()?;
            scope.define(|it| it.tuple(items))
        }
        Type::Record(record) => {
            let fields = record.fields().map(|it| Ok((it.name, value_type(scope, &it.ty)?)));
            let fields = fields.collect::<Result<Vec<_>>>()?;
            scope.define(|it| it.record(fields))
        }
        Type::Variant(variant) => {
            let cases = variant.cases().map(|it| Ok((it.name, optional(scope, it.ty)?)));
            let cases = cases.collect::<Result<Vec<_>>>()?;
            scope.define(|it| it.variant(cases))
        }
        Type::Enum(cases) => scope.define(|it| it.enum_type(cases.names())),
        Type::Flags(flags) => scope.define(|it| it.flags(flags.names())),
        other => return primitive(other).map(ComponentValType::Primitive),
    };
    let needs_name = matches!(ty, Type::Record(_) | Type::Variant(_) | Type::Enum(_) | Type::Flags(_));
    Ok(ComponentValType::Type(if needs_name { scope.name(index) } else { index }))
}

fn primitive(ty: &Type) -> Result<PrimitiveValType> {
    Ok(match ty {
        Type::Bool => PrimitiveValType::Bool,
        Type::S8 => PrimitiveValType::S8,
        Type::U8 => PrimitiveValType::U8,
        Type::S16 => PrimitiveValType::S16,
        Type::U16 => PrimitiveValType::U16,
        Type::S32 => PrimitiveValType::S32,
        Type::U32 => PrimitiveValType::U32,
        Type::S64 => PrimitiveValType::S64,
        Type::U64 => PrimitiveValType::U64,
        Type::Float32 => PrimitiveValType::F32,
        Type::Float64 => PrimitiveValType::F64,
        Type::Char => PrimitiveValType::Char,
        Type::String => PrimitiveValType::String,
        _ => bail!("an import has a type that cannot be recorded"),
    })
}

/// How many core values the canonical ABI makes of a value.
pub(super) fn flat_length(ty: &Type) -> usize {
    let tagged =
        |payloads: &mut dyn Iterator<Item = Type>| 1 + payloads.map(|it| flat_length(&it)).max().unwrap_or(0);
    match ty {
        Type::String | Type::List(_) => 2,
        Type::Tuple(tuple) => tuple.types().map(|it| flat_length(&it)).sum(),
        Type::Record(record) => record.fields().map(|it| flat_length(&it.ty)).sum(),
        Type::Option(option) => 1 + flat_length(&option.ty()),
        Type::Result(result) => tagged(&mut result.ok().into_iter().chain(result.err())),
        Type::Variant(variant) => tagged(&mut variant.cases().filter_map(|it| it.ty)),
        _ => 1,
    }
}
