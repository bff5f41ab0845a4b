//! Turns arguments that have passed their schema into WIT values.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde::de::DeserializeOwned;
use serde_json::Number;
use toolcell_catalog::internal::json;
use wasmtime::component::{Type, Val};

/// Below this, a number with a fraction or an exponent stands for exactly one integer.
const MAX_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;

/// An invalid argument that the schema could not catch.
pub(super) struct ArgumentError {
    pub pointer: String,
    pub message: &'static str,
}

/// Reads JSON into WIT values, and counts the bytes that they take in the host.
pub(super) struct Reader {
    /// The bytes that further values may take.
    pub bytes_left: usize,
}

impl Reader {
    /// Reads the members of a record, or a call's parameters. A missing member is read as `null`.
    pub fn members<'a>(
        &mut self,
        members: impl Iterator<Item = (&'a str, Type)>,
        object: &str,
    ) -> Result<Vec<(String, Val)>, ArgumentError> {
        let mut members = Vec::from_iter(members.map(|(name, ty)| (name, ty, "null")));
        let found = json::for_each_member(object, |key, text| {
            for (name, _, value) in &mut members {
                if *name == key {
                    *value = text;
                }
            }
        });
        found.map_err(|_| mismatch())?;
        let read = |(name, ty, text): (&str, Type, &str)| {
            self.spend(size_of::<String>() + name.len())?;
            Ok((name.to_owned(), self.read(&ty, text).map_err(within(name))?))
        };
        members.into_iter().map(read).collect()
    }

    /// Reads a value straight from its text, since a tree of the JSON would be larger than the values are.
    fn read(&mut self, ty: &Type, text: &str) -> Result<Val, ArgumentError> {
        self.spend(size_of::<Val>())?;
        let is_string = text.starts_with('"');
        Ok(match ty {
            Type::Bool => Val::Bool(parse(text)?),
            Type::S8 => Val::S8(integer(text)?),
            Type::U8 => Val::U8(integer(text)?),
            Type::S16 => Val::S16(integer(text)?),
            Type::U16 => Val::U16(integer(text)?),
            Type::S32 => Val::S32(integer(text)?),
            Type::U32 => Val::U32(integer(text)?),
            Type::S64 => Val::S64(integer(text)?),
            Type::U64 => Val::U64(integer(text)?),
            // Parsed from its digits, since rounding to `f64` first can give another result.
            Type::Float32 => {
                let float = text.parse::<f32>().ok().filter(|float| float.is_finite());
                Val::Float32(float.ok_or(invalid("it is too large for a 32-bit float"))?)
            }
            Type::Float64 => Val::Float64(parse(text)?),
            Type::Char => Val::Char(parse(text)?),
            Type::String => Val::String(parse(text)?),
            Type::List(_) if is_string => {
                let bytes = STANDARD_PAD_INDIFFERENT.decode(parse::<String>(text)?.replace(['\r', '\n'], ""));
                let bytes = bytes.map_err(|_| invalid("it must be bytes in base64"))?;
                self.spend(bytes.len().saturating_mul(size_of::<Val>()))?;
                Val::List(bytes.into_iter().map(Val::U8).collect())
            }
            Type::List(list) => Val::List(self.items(std::iter::repeat(list.ty()), text)?),
            Type::Tuple(tuple) => Val::Tuple(self.items(tuple.types(), text)?),
            Type::Record(record) => {
                Val::Record(self.members(record.fields().map(|field| (field.name, field.ty)), text)?)
            }
            Type::Enum(_) => Val::Enum(parse(text)?),
            Type::Flags(_) => Val::Flags(parse(text)?),
            Type::Variant(_) if is_string => Val::Variant(parse(text)?, None),
            Type::Variant(variant) => {
                let (tag, payload) =
                    self.tagged(text, |tag| variant.cases().find(|it| it.name == tag)?.ty)?;
                Val::Variant(tag, payload)
            }
            Type::Option(_) if text == "null" => Val::Option(None),
            Type::Option(option) => Val::Option(match option.ty() {
                inner @ Type::Option(_) => self.tagged(text, |_| Some(inner))?.1,
                inner => Some(Box::new(self.read(&inner, text)?)),
            }),
            Type::Result(result) => {
                let (tag, payload) =
                    self.tagged(text, |tag| if tag == "ok" { result.ok() } else { result.err() })?;
                Val::Result(if tag == "ok" { Ok(payload) } else { Err(payload) })
            }
            _ => return Err(mismatch()),
        })
    }

    fn items(
        &mut self,
        mut types: impl Iterator<Item = Type>,
        list: &str,
    ) -> Result<Vec<Val>, ArgumentError> {
        let (mut items, mut first_error) = (Vec::new(), None);
        let found = json::for_each_item(list, |text| {
            if first_error.is_none()
                && let Some(ty) = types.next()
            {
                match self.read(&ty, text) {
                    Ok(item) => items.push(item),
                    Err(error) => first_error = Some(within(items.len())(error)),
                }
            }
        });
        found.map_err(|_| mismatch())?;
        items.shrink_to_fit();
        first_error.map_or(Ok(items), Err)
    }

    fn tagged(
        &mut self,
        object: &str,
        type_of: impl FnOnce(&str) -> Option<Type>,
    ) -> Result<(String, Option<Box<Val>>), ArgumentError> {
        let mut only = None;
        json::for_each_member(object, |tag, text| only = Some((tag.to_owned(), text)))
            .map_err(|_| mismatch())?;
        let (tag, text) = only.ok_or_else(mismatch)?;
        let payload = type_of(&tag).map(|ty| self.read(&ty, text)).transpose().map_err(within(&tag))?;
        Ok((tag, payload.map(Box::new)))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), ArgumentError> {
        let too_many = "the arguments have more values than the output limit has bytes. Pass less at once";
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(invalid(too_many))?;
        Ok(())
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, ArgumentError> {
    serde_json::from_str(text).map_err(|_| mismatch())
}

fn integer<T: TryFrom<i128>>(text: &str) -> Result<T, ArgumentError> {
    let value: Number = parse(text)?;
    let float =
        || value.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < MAX_EXACT_FLOAT).map(|it| it as i128);
    let whole = value.as_i128().or_else(float);
    whole
        .and_then(|it| it.try_into().ok())
        .ok_or(invalid("it must be a whole number in range, written in plain digits"))
}

fn invalid(message: &'static str) -> ArgumentError {
    ArgumentError { pointer: String::new(), message }
}

fn mismatch() -> ArgumentError {
    invalid("it is of the wrong type")
}

/// Prefixes an error's JSON pointer with `key`. WIT names have no character that a pointer would escape.
fn within(key: impl std::fmt::Display) -> impl FnOnce(ArgumentError) -> ArgumentError {
    move |error| ArgumentError { pointer: format!("/{key}{}", error.pointer), ..error }
}
