//! Untrusted JSON Schemas, with limits on the work of compiling one and on the work of each check.

mod aliases;
mod clients;
mod coerce;
mod definition;
mod look_around;
mod meter;
mod metered;
mod patterns;
mod shape;
pub(crate) mod typescript;

use std::fmt;

use easy_ext::ext;
use jsonschema::error::ValidationErrorKind;
use jsonschema::json::{JsonText, JsonTextNode};
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

pub(crate) use self::clients::strict;
pub(crate) use self::coerce::coerce;
pub use self::definition::{Definition, Hints, ProviderDescriptor};
use self::meter::{CheckBudget, Prices};
use self::metered::{Metered, MeteredNode};
pub(crate) use self::patterns::Unreadable;
use self::patterns::{LOOK_AROUND, SpecialPatterns};
use self::shape::resolve;
use crate::model::FieldError;
use crate::model::text::{clip, size};

/// How deep serde_json, and so every check here, lets a value nest.
pub(crate) const MAX_VALUE_DEPTH: usize = 127;
const MAX_SIZE: usize = 256 << 10;
const MAX_COMPILED_PATTERN: usize = 1 << 20;
/// Longer text takes too long to parse on an executor thread.
const MAX_BRIEF_TEXT: usize = 256 << 10;
const MAX_ERRORS: usize = 10;
/// The limit for errors that a person reads, who would rather fix them all at once.
const MAX_ERRORS_FOR_PERSON: usize = 100;

/// A compiled JSON Schema.
pub struct Schema {
    json: Value,
    validator: Validator<Metered>,
    prices: Prices,
    footprint: usize,
}

/// How much work a check may do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    /// About a millisecond, which an executor thread can spare.
    Brief,
    /// A few seconds at most, on a thread that may block.
    Full,
}

/// Why a value failed its check.
#[derive(Debug, PartialEq)]
pub(crate) enum Rejection {
    TooLarge(u64),
    TooDeep,
    NotJson(String),
    Mismatch(Vec<FieldError>),
    TooCostly,
}

impl Schema {
    pub(crate) fn compile_with(json: Value, unreadable: Unreadable) -> Result<Self, String> {
        let length = json.to_string().len();
        if length > MAX_SIZE {
            return Err(format!("is larger than the limit of {}", size(MAX_SIZE as u64)));
        }
        let shape = shape::measure(&json)?;
        let special = SpecialPatterns::among(&shape.patterns, unreadable);
        let rewritten = special.rewritten(&json);
        let patterns =
            PatternOptions::regex().size_limit(MAX_COMPILED_PATTERN).dfa_size_limit(MAX_COMPILED_PATTERN);
        let validator = jsonschema::options_for::<Metered>()
            .offline()
            .should_validate_formats(false)
            .with_pattern_options(patterns)
            .with_keyword(LOOK_AROUND, move |_, pattern, _| special.keyword(pattern))
            .build(rewritten.as_ref().unwrap_or(&json))
            .map_err(|error| {
                let (pointer, why) = (error.instance_path().to_string(), error.to_string());
                // The validator reports a pattern that is too large as it does a malformed one.
                let hint = match why.ends_with("is not a \"regex\"") {
                    true => format!(
                        " in JavaScript's syntax that compiles to at most {}",
                        size(MAX_COMPILED_PATTERN as u64)
                    ),
                    false => String::new(),
                };
                format!("is not valid JSON Schema at '{}': {}{hint}", clip(&pointer, 200), clip(&why, 300))
            })?;
        let footprint = 32 * length + shape.patterns.len() * MAX_COMPILED_PATTERN;
        Ok(Self { json, validator, prices: Prices::of(&shape), footprint })
    }

    /// The schema as it was declared.
    pub fn as_json(&self) -> &Value {
        &self.json
    }

    /// Returns the parameter schema for MCP clients and model APIs, rewritten without the forms that some of them
    /// refuse.
    pub fn for_clients(&self) -> Value {
        clients::portable(&self.json)
    }

    pub(crate) fn footprint(&self) -> usize {
        self.footprint
    }

    fn check(&self, root: JsonTextNode<'_>, effort: Effort, max_errors: usize) -> Result<(), Rejection> {
        let (node, validator) = (MeteredNode(root), &self.validator);
        let budget = if effort == Effort::Brief { CheckBudget::BRIEF } else { CheckBudget::FULL };
        if meter::run(budget, self.prices, || validator.is_valid(node)).ok_or(Rejection::TooCostly)? {
            return Ok(());
        }
        // Collecting errors allocates for each of them, so it never gets the full budget.
        let all =
            || validator.iter_errors(node).flat_map(|error| field_errors(&error)).take(max_errors).collect();
        let first = || match validator.validate(node) {
            Ok(()) => Vec::new(),
            Err(error) => field_errors(&error),
        };
        let found = match meter::run(CheckBudget::BRIEF, self.prices, all) {
            None if effort == Effort::Brief => return Err(Rejection::TooCostly),
            None => meter::run(CheckBudget::FIRST_ERROR, self.prices, first),
            found => found,
        };
        let without_pointer =
            || vec![FieldError { pointer: String::new(), message: "some value is refused".to_owned() }];
        Err(Rejection::Mismatch(found.unwrap_or_else(without_pointer)))
    }
}

/// Methods of [`Schema`] for Toolcell's own crates.
#[ext(SchemaExt)]
pub impl Schema {
    /// Compiles a schema. The error completes the sentence "the schema …".
    fn compile(json: Value) -> Result<Schema, String> {
        Self::compile_with(json, Unreadable::Refuse)
    }

    /// Returns the schema with its `$ref`s rewritten for use at `pointer` in another, such as `/properties/result`.
    fn nested_at(&self, pointer: &str) -> Value {
        shape::rebase(&self.json, pointer)
    }

    /// Checks a small value, and returns the JSON Pointer and message of each error.
    fn violations(&self, value: &Value) -> Vec<(String, String)> {
        let text = value.to_string();
        let document = JsonText::parse(text.as_bytes()).map_err(|_| Rejection::TooDeep);
        match document.and_then(|it| self.check(it.root(), Effort::Brief, MAX_ERRORS_FOR_PERSON)) {
            Ok(()) => Vec::new(),
            Err(Rejection::Mismatch(errors)) => {
                errors.into_iter().map(|it| (it.pointer, it.message)).collect()
            }
            Err(_) => {
                vec![(String::new(), "it is too large or complex to check against its schema".to_owned())]
            }
        }
    }
}

/// Checks that `text` is JSON and fits `schema`, without building a tree.
pub(crate) fn check(schema: Option<&Schema>, text: &str, effort: Effort) -> Result<(), Rejection> {
    if effort == Effort::Brief && text.len() > MAX_BRIEF_TEXT {
        return Err(Rejection::TooCostly);
    }
    let document = JsonText::parse(text.as_bytes()).map_err(|error| match error.to_string() {
        why if why.starts_with("recursion limit") => Rejection::TooDeep,
        why => Rejection::NotJson(why),
    })?;
    schema.map_or(Ok(()), |schema| schema.check(document.root(), effort, MAX_ERRORS))
}

/// Converts a validation error, pointing at the property itself where the library points at its object. Values are
/// never quoted, since they may be huge or private.
fn field_errors(error: &ValidationError<'_>) -> Vec<FieldError> {
    let error_at = |pointer: &dyn fmt::Display, message: &str| FieldError {
        pointer: clip(&pointer.to_string(), 200).into_owned(),
        message: clip(message, 300).into_owned(),
    };
    let pointer = error.instance_path();
    match error.kind() {
        ValidationErrorKind::Required { property: Value::String(name) } => {
            vec![error_at(&pointer.join(name.as_str()), &format!("\"{name}\" is required"))]
        }
        ValidationErrorKind::AdditionalProperties { unexpected } => unexpected
            .iter()
            .take(MAX_ERRORS)
            .map(|name| error_at(&pointer.join(name.as_str()), "there is no such property; leave it out"))
            .collect(),
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let reasons =
                context.iter().filter_map(|branch| field_errors(branch.first()?).into_iter().next());
            let reasons: Vec<_> = reasons.take(MAX_ERRORS).map(|reason| reason.message).collect();
            vec![error_at(pointer, &format!("no allowed form fits ({})", reasons.join(", or ")))]
        }
        ValidationErrorKind::Enum { options } => {
            vec![error_at(pointer, &format!("the value is not one of {options}"))]
        }
        _ => vec![error_at(pointer, &error.masked_with("the value").to_string())],
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({})", self.json)
    }
}

#[cfg(test)]
mod tests;
