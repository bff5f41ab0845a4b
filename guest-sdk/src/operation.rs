//! The table of operations that `#[plugin]` builds, and the JSON on either side of a function.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::provider::Provider;
use crate::{Context, Error, Result};

/// A plugin's operations and providers. `#[plugin]` puts one in its module, as `PLUGIN`.
pub struct Plugin {
    #[doc(hidden)]
    pub operations: &'static [Operation],
    #[doc(hidden)]
    pub requests: &'static [(&'static str, &'static [&'static str])],
    #[doc(hidden)]
    pub keyvalue: bool,
    #[doc(hidden)]
    pub providers: &'static [Provider],
}

#[doc(hidden)]
pub struct Operation {
    pub name: &'static str,
    pub description: &'static str,
    /// The hints that are set, out of `read_only`, `destructive`, `idempotent`, `attaches` and `exclusive`.
    pub hints: &'static [&'static str],
    pub parameters: fn() -> Value,
    pub result: fn() -> Value,
    pub run: fn(&Context, &str) -> Result<String>,
}

impl Plugin {
    /// The descriptor that a host reads: names, descriptions and schemas.
    pub fn describe(&self) -> Value {
        let operations = self.operations.iter().map(|operation| {
            let mut described = json!({
                "name": operation.name,
                "description": operation.description,
                "parameters": (operation.parameters)(),
                "result": (operation.result)(),
            });
            for hint in operation.hints {
                described[hint] = json!(true);
            }
            described
        });
        let mut requests: Map<_, _> =
            self.requests.iter().map(|&(kind, names)| (kind.to_owned(), json!(names))).collect();
        if self.keyvalue {
            requests.insert("keyvalue".to_owned(), json!(true));
        }
        json!({"operations": operations.collect::<Value>(), "requests": requests})
    }

    pub(crate) fn invoke(&self, context: &Context, name: &str, arguments: &str) -> Result<String> {
        match self.operations.iter().find(|operation| operation.name == name) {
            Some(operation) => (operation.run)(context, arguments),
            None => Err(Error::new(format!("this plugin has no operation '{name}'"))),
        }
    }
}

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's parameter",
    note = "a parameter's type needs `#[derive(serde::Deserialize, schemars::JsonSchema)]`"
)]
pub trait Parameter: DeserializeOwned + JsonSchema {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Parameter for T {}

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    note = "return `T` or `Result<T>`, where `T` has `#[derive(serde::Serialize, schemars::JsonSchema)]`"
)]
pub trait Returned: Serialize + JsonSchema {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> Returned for T {}

/// Makes the compiler report a wrong parameter type in the SDK's words, and where the author wrote it.
#[doc(hidden)]
pub fn check_parameter<T: Parameter>() {}

#[doc(hidden)]
pub fn parameter_schema<T: JsonSchema>() -> Value {
    let mut schema = schema_of::<T>(SchemaSettings::draft2020_12().for_deserialize());
    // OpenAI refuses an object schema without `properties`.
    if schema.get("properties").is_none() {
        schema["properties"] = json!({});
    }
    schema
}

#[doc(hidden)]
pub fn result_schema<T: Returned>() -> Value {
    schema_of::<T>(SchemaSettings::draft2020_12().for_serialize())
}

/// Types are written out in place, which models follow better than a `$ref`. Recursive ones keep theirs.
fn schema_of<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let settings = settings.with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
        settings.transforms.push(Box::new(RecursiveTransform(standard_numbers)));
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.ensure_object().shift_remove("title");
    schema.to_value()
}

/// Replaces schemars' own formats, such as `uint32`, with bounds. Clients warn about such formats, and only bounds are
/// checked.
fn standard_numbers(schema: &mut Schema) {
    let bounds: &[(&str, i64)] = match schema.get("format").and_then(Value::as_str) {
        Some("int32") => &[("minimum", i32::MIN as i64), ("maximum", i32::MAX as i64)],
        Some("uint32") => &[("maximum", u32::MAX as i64)],
        Some(format) if ["int", "uint", "float", "double"].iter().any(|it| format.starts_with(it)) => &[],
        _ => return,
    };
    let keywords = schema.ensure_object();
    keywords.shift_remove("format");
    for &(keyword, bound) in bounds {
        keywords.entry(keyword).or_insert(bound.into());
    }
}

#[doc(hidden)]
pub fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T> {
    serde_json::from_str(arguments).or_else(|error| {
        // To JSON Schema `3.0` is an integer, and models do write it; to serde it is not.
        let mut value = crate::exact::parse(arguments)?;
        make_integers(&mut value);
        serde_json::from_str(&crate::exact::to_string(&value)).map_err(|_| {
            Error::new(format!("the arguments were refused: {error}")).field("", error.to_string())
        })
    })
}

fn make_integers(value: &mut Value) {
    /// From this size on, a float may not be the integer that was written.
    const EXACT: f64 = (1_u64 << 53) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_integers),
        Value::Object(members) => members.values_mut().for_each(make_integers),
        _ => {
            if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < EXACT)
            {
                *value = json!(whole as i64);
            }
        }
    }
}

#[doc(hidden)]
pub fn reply<T: Returned>(result: T) -> Result<String> {
    serde_json::to_string(&result).map_err(|error| Error::new(format!("the result is not JSON: {error}")))
}
