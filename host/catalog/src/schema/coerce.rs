//! Reads arguments as a model meant them: `"5"` for 5, `"true"` for true, and `null` for a property left out.
//!
//! A value changes only where the schema refuses its type. The work is done on text, so other numbers keep
//! their digits, and the result is checked like any arguments.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Effort, Rejection, aliases, resolve};

/// JSON types, as a set of bits.
type Types = u8;
const NULL: Types = 1;
const BOOLEAN: Types = 2;
const INTEGER: Types = 4;
const FRACTION: Types = 8;
const STRING: Types = 16;
const ARRAY: Types = 32;
const OBJECT: Types = 64;
const ANY: Types = 127;

/// A unit of work is a visit to a subschema, or this many bytes of parsing.
const BYTES_PER_UNIT: usize = 16;
const BRIEF_WORK: usize = 20_000;
const FULL_WORK: usize = 5_000_000;
/// Bounds the stack, since each level of a value can have a chain of references.
const MAX_SUBSCHEMA_DEPTH: usize = 256;

enum Step {
    Property(String),
    Item(usize),
}

struct Coercion<'a> {
    root: &'a Value,
    /// The path from the root of the arguments to the current value.
    path: Vec<Step>,
    work_left: Cell<usize>,
}

/// Returns the arguments with their values coerced, or `None` if nothing changed. `text` must be valid JSON.
pub(crate) fn coerce(schema: &Value, text: &str, effort: Effort) -> Result<Option<String>, Rejection> {
    let work = if effort == Effort::Brief { BRIEF_WORK } else { FULL_WORK };
    let mut coercion = Coercion { root: schema, path: Vec::new(), work_left: Cell::new(work) };
    match coercion.value(text.trim_ascii())? {
        Cow::Owned(coerced) => Ok(Some(coerced)),
        Cow::Borrowed(_) => Ok(None),
    }
}

impl Coercion<'_> {
    /// Coerces one value. The result is borrowed if nothing in the value has changed.
    fn value<'t>(&mut self, text: &'t str) -> Result<Cow<'t, str>, Rejection> {
        self.spend(1 + text.len() / BYTES_PER_UNIT)?;
        match text.as_bytes().first() {
            Some(b'{') => self.object(text),
            Some(b'[') => self.array(text),
            Some(b'"') => self.string(text),
            _ => Ok(text.into()),
        }
    }

    fn object<'t>(&mut self, text: &'t str) -> Result<Cow<'t, str>, Rejection> {
        let mut members =
            serde_json::Deserializer::from_str(text).deserialize_map(Members).map_err(not_json)?;
        let (mut kept, mut changed) = (Vec::new(), false);
        if self.path.is_empty() {
            for (original, alias) in aliases::of(self.root) {
                self.spend(1 + members.len() / BYTES_PER_UNIT)?;
                // With both names, the arguments are ambiguous, and the check refuses the alias.
                if members.iter().all(|(name, _)| name != original)
                    && let Some((name, _)) = members.iter_mut().find(|(name, _)| *name == alias)
                {
                    (*name, changed) = (original.to_owned(), true);
                }
            }
        }
        for (name, value) in members {
            let quoted = Value::from(name.as_str());
            self.path.push(Step::Property(name));
            if value.get() == "null" && self.allowed_types()? & NULL == 0 {
                changed = true;
            } else {
                let value = self.value(value.get())?;
                changed |= matches!(value, Cow::Owned(_));
                kept.push(format!("{quoted}:{value}"));
            }
            self.path.pop();
        }
        Ok(if changed { format!("{{{}}}", kept.join(",")).into() } else { text.into() })
    }

    fn array<'t>(&mut self, text: &'t str) -> Result<Cow<'t, str>, Rejection> {
        let items: Vec<&RawValue> = serde_json::from_str(text).map_err(not_json)?;
        let mut kept = Vec::new();
        for (index, item) in items.into_iter().enumerate() {
            self.path.push(Step::Item(index));
            kept.push(self.value(item.get())?);
            self.path.pop();
        }
        let changed = kept.iter().any(|item| matches!(item, Cow::Owned(_)));
        Ok(if changed { format!("[{}]", kept.join(",")).into() } else { text.into() })
    }

    fn string<'t>(&self, text: &'t str) -> Result<Cow<'t, str>, Rejection> {
        let content = &text[1..text.len() - 1];
        let spelled = match content {
            "true" | "True" | "false" | "False" => BOOLEAN,
            // JSON's own syntax leaves out "007" and " 5", which may well be meant as text.
            _ if content.trim() != content || serde_json::from_str::<f64>(content).is_err() => 0,
            _ if content.contains(['.', 'e', 'E']) => FRACTION,
            _ => INTEGER,
        };
        if spelled != 0 && self.allowed_types()? & (spelled | STRING) == spelled {
            return Ok(content.to_ascii_lowercase().into());
        }
        Ok(text.into())
    }

    fn allowed_types(&self) -> Result<Types, Rejection> {
        Ok(self.types_at(self.root, &self.path, 0)?.unwrap_or(ANY))
    }

    /// The types that `schema` allows at the end of `path`, or `None` if it does not describe that value.
    fn types_at(&self, schema: &Value, path: &[Step], depth: usize) -> Result<Option<Types>, Rejection> {
        self.spend(if depth > MAX_SUBSCHEMA_DEPTH { usize::MAX } else { 1 })?;
        let mut types = match path {
            [] => Some(own_types(schema)),
            [step, rest @ ..] => match subschema(schema, step) {
                Some(subschema) => self.types_at(subschema, rest, depth + 1)?,
                None => None,
            },
        };
        let listed = |keyword| schema.get(keyword).and_then(Value::as_array).into_iter().flatten();
        let mut narrow = |other: Option<Types>| types = other.map(|it| it & types.unwrap_or(ANY)).or(types);
        for part in listed("allOf").chain(resolve(self.root, schema)) {
            narrow(self.types_at(part, path, depth + 1)?);
        }
        for keyword in ["anyOf", "oneOf"] {
            let mut union = None;
            for branch in listed(keyword) {
                if let Some(allowed) = self.types_at(branch, path, depth + 1)? {
                    *union.get_or_insert(0) |= allowed;
                }
            }
            narrow(union);
        }
        Ok(types)
    }

    fn spend(&self, work: usize) -> Result<(), Rejection> {
        self.work_left.set(self.work_left.get().checked_sub(work).ok_or(Rejection::TooCostly)?);
        Ok(())
    }
}

fn subschema<'a>(schema: &'a Value, step: &Step) -> Option<&'a Value> {
    let (own, general) = match step {
        // Only the validator knows whether a pattern matches the name, so `additionalProperties` may not apply.
        Step::Property(name) if schema.get("patternProperties").is_some() => {
            (schema["properties"].get(name), None)
        }
        Step::Property(name) => (schema["properties"].get(name), schema.get("additionalProperties")),
        Step::Item(index) => {
            (schema["prefixItems"].get(index).or(schema["items"].get(index)), schema.get("items"))
        }
    };
    own.or(general.filter(|general| general.is_object()))
}

fn own_types(schema: &Value) -> Types {
    let named = |name: &Value| match name.as_str() {
        Some("null") => NULL,
        Some("boolean") => BOOLEAN,
        Some("integer") => INTEGER,
        Some("number") => INTEGER | FRACTION,
        Some("string") => STRING,
        Some("array") => ARRAY,
        Some("object") => OBJECT,
        _ => ANY,
    };
    let declared = match &schema["type"] {
        Value::Array(names) => names.iter().fold(0, |types, name| types | named(name)),
        name => named(name),
    };
    let listed =
        schema["enum"].as_array().map_or(ANY, |all| all.iter().fold(0, |types, it| types | type_of(it)));
    declared & listed & schema.get("const").map_or(ANY, type_of)
}

fn type_of(value: &Value) -> Types {
    match value {
        Value::Null => NULL,
        Value::Bool(_) => BOOLEAN,
        Value::Number(number) if number.is_f64() => INTEGER | FRACTION,
        Value::Number(_) => INTEGER,
        Value::String(_) => STRING,
        Value::Array(_) => ARRAY,
        Value::Object(_) => OBJECT,
    }
}

fn not_json(error: serde_json::Error) -> Rejection {
    Rejection::NotJson(error.to_string())
}

/// Reads an object's members in their order, with each value as text.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| access.next_entry().transpose()).collect()
    }
}
