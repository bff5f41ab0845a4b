//! Derives JSON Schemas from WIT types.

use serde_json::{Map, Value, json};
use wasmtime::component::Type;

use super::docs::{Docs, TypeDocs};

/// The most bytes in the schemas and the description of one function.
pub(super) const MAX_SIZE: usize = 256 << 10;
/// The least that a type adds to a schema.
const TYPE_SIZE: usize = 16;

pub(super) enum SchemaError {
    Inexpressible(&'static str),
    TooLarge,
}

/// Writes one function's schemas, and stops as soon as they are too large.
pub(super) struct Schemas<'a> {
    docs: &'a Docs,
    bytes_left: usize,
    spent: usize,
}

impl<'a> Schemas<'a> {
    pub fn new(docs: &'a Docs, bytes_left: usize) -> Self {
        Self { docs, bytes_left: bytes_left.min(MAX_SIZE), spent: 0 }
    }

    pub fn spent(&self) -> usize {
        self.spent.min(self.bytes_left)
    }

    pub fn text<'t>(&mut self, text: Option<&'t str>) -> Result<Option<&'t str>, SchemaError> {
        self.spend(text.map_or(0, str::len)).map(|()| text.map(str::trim))
    }

    /// Returns the schema of what a caller gets, which for a `result` is its `ok` type.
    pub fn result(&mut self, ty: Option<Type>) -> Result<Value, SchemaError> {
        match ty {
            Some(Type::Result(result)) => self.payload(result.err()).and_then(|_| self.payload(result.ok())),
            other => self.payload(other),
        }
    }

    /// Returns the schema of a record, or of a function's parameters.
    pub fn object<'n>(
        &mut self,
        members: impl Iterator<Item = (&'n str, Type)>,
        docs: Option<&TypeDocs>,
    ) -> Result<Value, SchemaError> {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (name, ty) in members {
            self.spend(name.len())?;
            let schema = self.of(&ty)?;
            properties.insert(name.to_owned(), self.described(schema, item(docs, name))?);
            if !matches!(ty, Type::Option(_)) {
                required.push(name);
            }
        }
        Ok(closed_object(properties, &required))
    }

    fn of(&mut self, ty: &Type) -> Result<Value, SchemaError> {
        self.spend(TYPE_SIZE)?;
        let docs = self.docs.of_type(ty);
        let schema = match ty {
            Type::Bool => json!({"type": "boolean"}),
            Type::S8 => integer(i8::MIN, i8::MAX),
            Type::U8 => integer(u8::MIN, u8::MAX),
            Type::S16 => integer(i16::MIN, i16::MAX),
            Type::U16 => integer(u16::MIN, u16::MAX),
            Type::S32 => integer(i32::MIN, i32::MAX),
            Type::U32 => integer(u32::MIN, u32::MAX),
            Type::S64 => integer(i64::MIN, i64::MAX),
            Type::U64 => integer(u64::MIN, u64::MAX),
            Type::Float32 | Type::Float64 => json!({"type": "number"}),
            Type::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
            Type::String => json!({"type": "string"}),
            Type::List(list) if list.ty() == Type::U8 => {
                json!({"type": "string", "contentEncoding": "base64", "description": "Bytes, in base64."})
            }
            Type::List(list) => json!({"type": "array", "items": self.of(&list.ty())?}),
            Type::Tuple(tuple) => {
                let items = tuple.types().map(|ty| self.of(&ty)).collect::<Result<Vec<_>, _>>()?;
                // Model APIs refuse an array without `items`.
                let count = items.len();
                json!({"type": "array", "prefixItems": items, "items": {}, "minItems": count, "maxItems": count})
            }
            Type::Record(record) => self.object(record.fields().map(|it| (it.name, it.ty)), docs)?,
            Type::Enum(cases) => self.one_of(cases.names(), docs)?,
            Type::Flags(flags) => {
                json!({"type": "array", "items": self.one_of(flags.names(), docs)?, "uniqueItems": true})
            }
            Type::Variant(variant) => {
                let mut bare = variant.cases().filter(|it| it.ty.is_none()).map(|it| it.name).peekable();
                let mut cases = Vec::new();
                if bare.peek().is_some() {
                    cases.push(self.one_of(bare, docs)?);
                }
                for case in variant.cases().filter(|it| it.ty.is_some()) {
                    let schema = self.tagged(case.name, case.ty)?;
                    cases.push(self.described(schema, item(docs, case.name))?);
                }
                json!({"anyOf": cases})
            }
            Type::Option(option) => {
                let some = match option.ty() {
                    inner @ Type::Option(_) => self.tagged("some", Some(inner))?,
                    inner => self.of(&inner)?,
                };
                json!({"anyOf": [some, {"type": "null"}]})
            }
            Type::Result(result) => {
                json!({"anyOf": [self.tagged("ok", result.ok())?, self.tagged("err", result.err())?]})
            }
            Type::Own(_) | Type::Borrow(_) => return Err(SchemaError::Inexpressible("a resource")),
            Type::Stream(_) => return Err(SchemaError::Inexpressible("a stream")),
            Type::Future(_) => return Err(SchemaError::Inexpressible("a future")),
            Type::ErrorContext | Type::Map(_) | Type::FixedLengthList(_) => {
                return Err(SchemaError::Inexpressible("a type from after WASI 0.2"));
            }
        };
        self.described(schema, docs.and_then(|it| it.docs.as_deref()))
    }

    fn payload(&mut self, ty: Option<Type>) -> Result<Value, SchemaError> {
        ty.map_or(Ok(json!({"type": "null"})), |ty| self.of(&ty))
    }

    fn tagged(&mut self, tag: &str, ty: Option<Type>) -> Result<Value, SchemaError> {
        self.spend(TYPE_SIZE + tag.len())?;
        Ok(closed_object(Map::from_iter([(tag.to_owned(), self.payload(ty)?)]), &[tag]))
    }

    fn one_of<'n>(
        &mut self,
        names: impl Iterator<Item = &'n str>,
        docs: Option<&TypeDocs>,
    ) -> Result<Value, SchemaError> {
        let names: Vec<_> = names.collect();
        self.spend(names.iter().map(|name| name.len() + 3).sum())?;
        let meanings = names.iter().filter_map(|name| Some(format!("{name}: {}", item(docs, name)?.trim())));
        let meanings = meanings.collect::<Vec<_>>().join("\n");
        self.described(json!({"type": "string", "enum": names}), Some(&*meanings).filter(|it| !it.is_empty()))
    }

    /// Puts `text` before any description that the schema already has.
    fn described(&mut self, mut schema: Value, text: Option<&str>) -> Result<Value, SchemaError> {
        if let Some(text) = self.text(text)? {
            let rest = schema["description"].as_str().map(|rest| format!("\n{rest}")).unwrap_or_default();
            schema["description"] = format!("{text}{rest}").into();
        }
        Ok(schema)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), SchemaError> {
        self.spent += bytes;
        if self.spent > self.bytes_left { Err(SchemaError::TooLarge) } else { Ok(()) }
    }
}

/// Whether a type contains a list. Call this only on a type that has a schema, since that bounds the walk.
pub(super) fn has_list(ty: &Type) -> bool {
    match ty {
        Type::List(_) => true,
        Type::Record(record) => record.fields().any(|field| has_list(&field.ty)),
        Type::Tuple(tuple) => tuple.types().any(|ty| has_list(&ty)),
        Type::Variant(variant) => variant.cases().filter_map(|case| case.ty).any(|ty| has_list(&ty)),
        Type::Option(option) => has_list(&option.ty()),
        Type::Result(result) => result.ok().iter().chain(&result.err()).any(has_list),
        _ => false,
    }
}

fn item<'a>(docs: Option<&'a TypeDocs>, name: &str) -> Option<&'a str> {
    docs?.items.get(name).map(String::as_str)
}

fn integer<T: Into<Value>>(least: T, most: T) -> Value {
    json!({"type": "integer", "minimum": least.into(), "maximum": most.into()})
}

fn closed_object(properties: Map<String, Value>, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
