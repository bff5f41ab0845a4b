//! Writes WIT values as JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::ser::{Error, Serialize, Serializer};
use wasmtime::component::{Type, Val};

/// A value with its type. A case or a function result that has neither is written as `null`.
pub(super) struct Json<'a>(pub Option<Type>, pub Option<&'a Val>);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(Some(ty), Some(value)) = self else { return out.serialize_unit() };
        let of = |ty, value| Json(Some(ty), Some(value));
        match (ty, value) {
            (_, Val::Bool(it)) => it.serialize(out),
            (_, Val::S8(it)) => it.serialize(out),
            (_, Val::U8(it)) => it.serialize(out),
            (_, Val::S16(it)) => it.serialize(out),
            (_, Val::U16(it)) => it.serialize(out),
            (_, Val::S32(it)) => it.serialize(out),
            (_, Val::U32(it)) => it.serialize(out),
            (_, Val::S64(it)) => it.serialize(out),
            (_, Val::U64(it)) => it.serialize(out),
            (_, Val::Float32(it)) if it.is_finite() => it.serialize(out),
            (_, Val::Float64(it)) if it.is_finite() => it.serialize(out),
            (_, Val::Char(it)) => it.serialize(out),
            (_, Val::String(it) | Val::Enum(it) | Val::Variant(it, None)) => it.serialize(out),
            (_, Val::Flags(names)) => names.serialize(out),
            (Type::List(list), Val::List(items)) if list.ty() == Type::U8 => {
                let byte = |item: &Val| if let Val::U8(byte) = item { Some(*byte) } else { None };
                STANDARD.encode(items.iter().filter_map(byte).collect::<Vec<_>>()).serialize(out)
            }
            (Type::List(list), Val::List(items)) => out.collect_seq(items.iter().map(|it| of(list.ty(), it))),
            (Type::Tuple(tuple), Val::Tuple(items)) => {
                out.collect_seq(tuple.types().zip(items).map(|(ty, it)| of(ty, it)))
            }
            (Type::Record(record), Val::Record(fields)) => out
                .collect_map(record.fields().zip(fields).map(|(field, (name, it))| (name, of(field.ty, it)))),
            (Type::Variant(variant), Val::Variant(name, payload)) => {
                let ty = variant.cases().find(|case| case.name == name).and_then(|case| case.ty);
                out.collect_map([(name, Json(ty, payload.as_deref()))])
            }
            (Type::Option(option), Val::Option(some)) => match (option.ty(), some.as_deref()) {
                (inner @ Type::Option(_), Some(some)) => out.collect_map([("some", of(inner, some))]),
                (inner, some) => Json(Some(inner), some).serialize(out),
            },
            (Type::Result(result), Val::Result(Ok(it))) => {
                out.collect_map([("ok", Json(result.ok(), it.as_deref()))])
            }
            (Type::Result(result), Val::Result(Err(it))) => {
                out.collect_map([("err", Json(result.err(), it.as_deref()))])
            }
            (_, Val::Float32(it)) => Err(S::Error::custom(it)),
            (_, Val::Float64(it)) => Err(S::Error::custom(it)),
            _ => Err(S::Error::custom("a handle")),
        }
    }
}
