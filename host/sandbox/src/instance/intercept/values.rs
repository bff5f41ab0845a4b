//! Converts the values of any import to JSON and back, without loss. The caller says what a handle becomes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};
use wasmtime::component::{Type, Val};
use wasmtime::{Result, bail, format_err};

/// Gives a handle its number.
type NumberHandle<'a> = dyn FnMut(&Val) -> Result<u32> + 'a;
/// Finds the handle with a number. The flag says whether it is owned, and not borrowed.
type FindHandle<'a> = dyn FnMut(u32, bool) -> Result<Val> + 'a;

/// How large some values are.
#[derive(Default)]
pub(super) struct Size {
    /// The bytes of their strings, and one for each item of a list.
    pub bytes: usize,
    /// The memory that they take as `Val`s.
    pub held: usize,
}

impl Size {
    pub fn of(values: &[Val]) -> Self {
        let mut size = Self::default();
        values.iter().for_each(|value| size.add(value));
        size
    }

    fn add(&mut self, value: &Val) {
        self.held += size_of::<Val>();
        match value {
            Val::String(text) => (self.bytes, self.held) = (self.bytes + text.len(), self.held + text.len()),
            Val::List(items) | Val::Tuple(items) => {
                self.bytes += items.len();
                items.iter().for_each(|item| self.add(item));
            }
            Val::Record(fields) => fields.iter().for_each(|(_, field)| self.add(field)),
            Val::Variant(_, Some(payload))
            | Val::Option(Some(payload))
            | Val::Result(Ok(Some(payload)) | Err(Some(payload))) => self.add(payload),
            _ => {}
        }
    }
}

pub(super) fn to_json(value: &Val, ty: &Type, handle: &mut NumberHandle) -> Result<Value> {
    let mut case = |name: &str, value: &Option<Box<Val>>, ty: Option<Type>| -> Result<Value> {
        let payload = value.as_ref().zip(ty).map(|(value, ty)| to_json(value, &ty, handle)).transpose()?;
        Ok(Value::Object([(name.to_owned(), payload.unwrap_or_default())].into_iter().collect()))
    };
    Ok(match (value, ty) {
        (Val::Variant(name, value), Type::Variant(ty)) => {
            case(name, value, ty.cases().find(|it| it.name == name).and_then(|it| it.ty))?
        }
        (Val::Option(None), _) => Value::Null,
        (Val::Option(value), Type::Option(ty)) => case("some", value, Some(ty.ty()))?,
        (Val::Result(Ok(value)), Type::Result(ty)) => case("ok", value, ty.ok())?,
        (Val::Result(Err(value)), Type::Result(ty)) => case("err", value, ty.err())?,
        (_, Type::Own(_) | Type::Borrow(_)) => handle(value)?.into(),
        (Val::Bool(it), _) => json!(it),
        (Val::S8(it), _) => json!(it),
        (Val::U8(it), _) => json!(it),
        (Val::S16(it), _) => json!(it),
        (Val::U16(it), _) => json!(it),
        (Val::S32(it), _) => json!(it),
        (Val::U32(it), _) => json!(it),
        (Val::S64(it), _) => json!(it),
        (Val::U64(it), _) => json!(it),
        (Val::Float32(it), _) => json!(it.to_bits()),
        (Val::Float64(it), _) => json!(it.to_bits()),
        (Val::Char(it), _) => json!(it),
        (Val::String(it) | Val::Enum(it), _) => json!(it),
        (Val::Flags(names), _) => json!(names),
        (Val::List(items), Type::List(ty)) if ty.ty() == Type::U8 => bytes_to_json(items),
        (Val::List(items), Type::List(ty)) => {
            let ty = ty.ty();
            items.iter().map(|item| to_json(item, &ty, handle)).collect::<Result<_>>()?
        }
        (Val::Tuple(items), Type::Tuple(ty)) => items
            .iter()
            .zip(ty.types())
            .map(|(item, ty)| to_json(item, &ty, handle))
            .collect::<Result<_>>()?,
        (Val::Record(fields), Type::Record(ty)) => {
            let members = fields.iter().zip(ty.fields());
            let members =
                members.map(|((name, value), field)| Ok((name.clone(), to_json(value, &field.ty, handle)?)));
            Value::Object(members.collect::<Result<_>>()?)
        }
        _ => bail!("a value of this type cannot be recorded"),
    })
}

pub(super) fn from_json(json: &Value, ty: &Type, handle: &mut FindHandle) -> Result<Val> {
    let misfit = || format_err!("the recording has a value of another type than the import's");
    let items = || json.as_array().ok_or_else(misfit);
    let case = || json.as_object().and_then(|it| it.iter().next()).ok_or_else(misfit);
    let mut payload =
        |ty: Option<Type>| ty.map(|ty| from_json(case()?.1, &ty, handle).map(Box::new)).transpose();
    Ok(match ty {
        Type::Variant(ty) => {
            let name = case()?.0;
            Val::Variant(name.clone(), payload(ty.cases().find(|it| it.name == name).ok_or_else(misfit)?.ty)?)
        }
        Type::Option(ty) => Val::Option(payload((!json.is_null()).then(|| ty.ty()))?),
        Type::Result(ty) if case()?.0 == "ok" => Val::Result(Ok(payload(ty.ok())?)),
        Type::Result(ty) => Val::Result(Err(payload(ty.err())?)),
        Type::Own(_) | Type::Borrow(_) => handle(read(json)?, matches!(ty, Type::Own(_)))?,
        Type::Bool => Val::Bool(read(json)?),
        Type::S8 => Val::S8(read(json)?),
        Type::U8 => Val::U8(read(json)?),
        Type::S16 => Val::S16(read(json)?),
        Type::U16 => Val::U16(read(json)?),
        Type::S32 => Val::S32(read(json)?),
        Type::U32 => Val::U32(read(json)?),
        Type::S64 => Val::S64(read(json)?),
        Type::U64 => Val::U64(read(json)?),
        Type::Float32 => Val::Float32(f32::from_bits(read(json)?)),
        Type::Float64 => Val::Float64(f64::from_bits(read(json)?)),
        Type::Char => Val::Char(read(json)?),
        Type::String => Val::String(read(json)?),
        Type::Enum(_) => Val::Enum(read(json)?),
        Type::Flags(_) => Val::Flags(read(json)?),
        Type::List(ty) if ty.ty() == Type::U8 => Val::List(match json {
            Value::String(text) => text.bytes().map(Val::U8).collect(),
            _ => STANDARD
                .decode(json["base64"].as_str().ok_or_else(misfit)?)?
                .into_iter()
                .map(Val::U8)
                .collect(),
        }),
        Type::List(ty) => {
            let ty = ty.ty();
            Val::List(items()?.iter().map(|item| from_json(item, &ty, handle)).collect::<Result<_>>()?)
        }
        Type::Tuple(ty) => {
            let items = items()?.iter().zip(ty.types());
            Val::Tuple(items.map(|(item, ty)| from_json(item, &ty, handle)).collect::<Result<_>>()?)
        }
        Type::Record(ty) => {
            let fields =
                ty.fields().map(|it| Ok((it.name.to_owned(), from_json(&json[it.name], &it.ty, handle)?)));
            Val::Record(fields.collect::<Result<_>>()?)
        }
        _ => bail!("a value of this type cannot be recorded"),
    })
}

fn read<'a, T: Deserialize<'a>>(json: &'a Value) -> Result<T> {
    Ok(T::deserialize(json)?)
}

/// Bytes that are plain text stay readable. Control characters would take six times their room.
fn bytes_to_json(items: &[Val]) -> Value {
    let bytes = Vec::from_iter(items.iter().map(|item| if let Val::U8(byte) = item { *byte } else { 0 }));
    match str::from_utf8(&bytes) {
        Ok(text) if bytes.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace()) => text.into(),
        _ => json!({"base64": STANDARD.encode(&bytes)}),
    }
}
