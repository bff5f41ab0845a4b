//! Turns arguments that have passed their schema into WIT values.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde_json::Value;
use wasmtime::component::{Type, Val};

/// Up to here, a number with a fraction or an exponent names one integer.
const MAX_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;

/// What the schema could not tell.
pub(super) struct Fault {
    pub pointer: String,
    pub message: &'static str,
}

/// Counts the bytes that the values take in the host.
pub(super) struct Reader {
    pub room: usize,
}

impl Reader {
    /// The members of a record, or a call's parameters. One that is missing is `null`.
    pub fn members<'a>(
        &mut self,
        members: impl Iterator<Item = (&'a str, Type)>,
        mut object: Value,
    ) -> Result<Vec<(String, Val)>, Fault> {
        let read = |(name, ty): (&str, Type)| {
            self.spend(size_of::<String>() + name.len())?;
            let value = object.get_mut(name).map(Value::take).unwrap_or_default();
            Ok((name.to_owned(), self.read(&ty, value).map_err(within(name))?))
        };
        members.map(read).collect()
    }

    fn read(&mut self, ty: &Type, value: Value) -> Result<Val, Fault> {
        self.spend(size_of::<Val>())?;
        Ok(match (ty, value) {
            (Type::Bool, Value::Bool(flag)) => Val::Bool(flag),
            (Type::S8, value) => Val::S8(integer(&value)?),
            (Type::U8, value) => Val::U8(integer(&value)?),
            (Type::S16, value) => Val::S16(integer(&value)?),
            (Type::U16, value) => Val::U16(integer(&value)?),
            (Type::S32, value) => Val::S32(integer(&value)?),
            (Type::U32, value) => Val::U32(integer(&value)?),
            (Type::S64, value) => Val::S64(integer(&value)?),
            (Type::U64, value) => Val::U64(integer(&value)?),
            // By way of its digits, since rounding twice can miss.
            (Type::Float32, Value::Number(number)) => {
                let float = number.to_string().parse::<f32>().ok().filter(|float| float.is_finite());
                Val::Float32(float.ok_or(fault("it is too large for a 32-bit float"))?)
            }
            (Type::Float64, value) => Val::Float64(value.as_f64().ok_or_else(mismatch)?),
            (Type::Char, Value::String(text)) => Val::Char(text.parse().map_err(|_| mismatch())?),
            (Type::String, Value::String(text)) => Val::String(text),
            (Type::List(_), Value::String(text)) => {
                let bytes = STANDARD_PAD_INDIFFERENT.decode(text.replace(['\r', '\n'], ""));
                let bytes = bytes.map_err(|_| fault("it must be bytes in base64"))?;
                self.spend(bytes.len().saturating_mul(size_of::<Val>()))?;
                Val::List(bytes.into_iter().map(Val::U8).collect())
            }
            (Type::List(list), Value::Array(items)) => {
                Val::List(self.items(std::iter::repeat(list.ty()), items)?)
            }
            (Type::Tuple(tuple), Value::Array(items)) => Val::Tuple(self.items(tuple.types(), items)?),
            (Type::Record(record), object) => {
                Val::Record(self.members(record.fields().map(|field| (field.name, field.ty)), object)?)
            }
            (Type::Enum(_), Value::String(name)) => Val::Enum(name),
            (Type::Flags(_), names) => Val::Flags(serde_json::from_value(names).map_err(|_| mismatch())?),
            (Type::Variant(_), Value::String(name)) => Val::Variant(name, None),
            (Type::Variant(variant), object) => {
                let (tag, payload) =
                    self.tagged(object, |tag| variant.cases().find(|it| it.name == tag)?.ty)?;
                Val::Variant(tag, payload)
            }
            (Type::Option(_), Value::Null) => Val::Option(None),
            (Type::Option(option), value) => Val::Option(match option.ty() {
                inner @ Type::Option(_) => self.tagged(value, |_| Some(inner))?.1,
                inner => Some(Box::new(self.read(&inner, value)?)),
            }),
            (Type::Result(result), object) => {
                let (tag, payload) =
                    self.tagged(object, |tag| if tag == "ok" { result.ok() } else { result.err() })?;
                Val::Result(if tag == "ok" { Ok(payload) } else { Err(payload) })
            }
            _ => return Err(mismatch()),
        })
    }

    fn items(&mut self, types: impl Iterator<Item = Type>, items: Vec<Value>) -> Result<Vec<Val>, Fault> {
        types
            .zip(items)
            .enumerate()
            .map(|(index, (ty, item))| self.read(&ty, item).map_err(within(index)))
            .collect()
    }

    fn tagged(
        &mut self,
        object: Value,
        type_of: impl FnOnce(&str) -> Option<Type>,
    ) -> Result<(String, Option<Box<Val>>), Fault> {
        let Value::Object(object) = object else { return Err(mismatch()) };
        let (tag, value) = object.into_iter().next().ok_or_else(mismatch)?;
        let payload = type_of(&tag).map(|ty| self.read(&ty, value)).transpose().map_err(within(&tag))?;
        Ok((tag, payload.map(Box::new)))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Fault> {
        let too_many = "the arguments have more values than the output limit has bytes. Pass less at once";
        self.room = self.room.checked_sub(bytes).ok_or(fault(too_many))?;
        Ok(())
    }
}

fn integer<T: TryFrom<i128>>(value: &Value) -> Result<T, Fault> {
    let float =
        || value.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < MAX_EXACT_FLOAT).map(|it| it as i128);
    let whole = value.as_number().and_then(|number| number.as_i128()).or_else(float);
    whole
        .and_then(|it| it.try_into().ok())
        .ok_or(fault("it must be a whole number in range, written in plain digits"))
}

fn fault(message: &'static str) -> Fault {
    Fault { pointer: String::new(), message }
}

fn mismatch() -> Fault {
    fault("it is of the wrong type")
}

/// WIT names have no character that a pointer would escape.
fn within(key: impl std::fmt::Display) -> impl FnOnce(Fault) -> Fault {
    move |fault| Fault { pointer: format!("/{key}{}", fault.pointer), ..fault }
}
