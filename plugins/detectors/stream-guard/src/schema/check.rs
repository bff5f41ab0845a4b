//! Checks arguments against their schema, with numbers compared by their digits.
//!
//! The check covers the keywords of JSON Schema up to 2020-12, except `format`, `unevaluated*` and `$dynamicRef`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use foldhash::{HashMap, HashSet};
use regex_lite::Regex;

use super::types::name_of;
use super::{Types, compile, item_schema, listed, resolve};
use crate::json::{Decimal, Json, Members};
use crate::validate::clip;

/// The deepest recursion of the check, which the stack must hold.
const MAX_NESTING: usize = 400;
/// Nested branches take exponential time, so a check may take this many steps, plus `STEPS_PER_BYTE` for each byte.
const FREE_STEPS: usize = 100_000;
const STEPS_PER_BYTE: usize = 32;

/// A missing required parameter is no error here: the call is released with a hint instead.
pub(crate) fn check(schema: &Json, arguments: &Json, bytes: usize) -> Result<(), String> {
    Checker::new(schema, bytes).check(schema, arguments, true).map_err(|error| match error {
        CheckError::Unusable(why) => format!("its schema cannot be checked: {why}"),
        CheckError::Mismatch { path, problem } if path.is_empty() => format!("its arguments {problem}"),
        CheckError::Mismatch { mut path, problem } => {
            path.reverse();
            format!("its parameter `{}` {problem}", clip(&path.join(".")))
        }
    })
}

/// Whether a value fits a part of the schema `root`.
pub(super) fn fits<'a>(root: &'a Json, part: &'a Json, value: &Json, bytes: usize) -> bool {
    Checker::new(root, bytes).check(part, value, false).is_ok()
}

enum CheckError {
    /// The path starts with its innermost step.
    Mismatch {
        path: Vec<String>,
        problem: String,
    },
    Unusable(String),
}

type CheckResult = Result<(), CheckError>;

struct Checker<'a> {
    root: &'a Json,
    steps: usize,
    nesting: usize,
    /// Each `$ref` that is being followed, with the value that it is followed for.
    references: Vec<(&'a Json, *const Json)>,
    /// Compiled patterns by their source. A pattern that does not compile rejects nothing.
    patterns: HashMap<&'a str, Option<Regex>>,
}

impl<'a> Checker<'a> {
    fn new(root: &'a Json, bytes: usize) -> Self {
        let steps = bytes.saturating_mul(STEPS_PER_BYTE).saturating_add(FREE_STEPS);
        Self { root, steps, nesting: 0, references: Vec::new(), patterns: HashMap::default() }
    }

    fn check(&mut self, schema: &'a Json, value: &Json, is_lenient: bool) -> CheckResult {
        if self.steps == 0 || self.nesting == MAX_NESTING {
            return Err(CheckError::Unusable("it is too complex".to_owned()));
        }
        let Some(keywords) = schema.members() else {
            return ensure(*schema != Json::Bool(false), || "is not allowed".to_owned());
        };
        self.steps -= 1;
        self.nesting += 1;
        let result = check_type_and_value(schema, value).and_then(|()| {
            keywords
                .iter()
                .try_for_each(|(keyword, operand)| self.apply(schema, keyword, operand, value, is_lenient))?;
            match value {
                Json::Array(items) => self.items(schema, items),
                Json::Object(members) => self.members(schema, members),
                _ => Ok(()),
            }
        });
        self.nesting -= 1;
        result
    }

    fn apply(
        &mut self,
        schema: &'a Json,
        keyword: &str,
        operand: &'a Json,
        value: &Json,
        is_lenient: bool,
    ) -> CheckResult {
        match (keyword, value) {
            ("$ref", _) => self.follow(operand, value, is_lenient),
            ("allOf", _) => operand.items().iter().try_for_each(|part| self.check(part, value, is_lenient)),
            ("anyOf" | "oneOf", _) => self.branches(operand.items(), value, keyword == "oneOf", is_lenient),
            ("not", _) => {
                ensure(!self.fits(operand, value)?, || "has a value that is not allowed".to_owned())
            }
            ("if", _) => {
                let branch = schema.get(if self.fits(operand, value)? { "then" } else { "else" });
                branch.map_or(Ok(()), |branch| self.check(branch, value, false))
            }
            ("pattern", Json::String(text)) => {
                let is_refused =
                    operand.as_str().and_then(|pattern| self.matches(pattern, text)) == Some(false);
                ensure(!is_refused, || format!("must match {}", clip(&operand.text())))
            }
            ("required", Json::Object(members)) if !is_lenient => has_keys(members, operand),
            ("dependencies" | "dependentRequired" | "dependentSchemas", Json::Object(members)) => {
                let mut triggered =
                    operand.members().into_iter().flatten().filter(|(key, _)| members.contains_key(*key));
                triggered
                    .try_for_each(|(_, it)| has_keys(members, it).and_then(|()| self.check(it, value, false)))
            }
            _ => check_limit(schema, keyword, operand, value),
        }
    }

    fn follow(&mut self, reference: &'a Json, value: &Json, is_lenient: bool) -> CheckResult {
        let unusable = |why| CheckError::Unusable(format!("the $ref {} {why}", clip(&reference.text())));
        let target = reference.as_str().and_then(|it| resolve(self.root, it));
        let target = target.ok_or_else(|| unusable("points to nothing in it"))?;
        let mut for_this_value = self.references.iter().rev().take_while(|(_, it)| std::ptr::eq(*it, value));
        if for_this_value.any(|(open, _)| std::ptr::eq(*open, target)) {
            return Err(unusable("is cyclic: it leads back to itself"));
        }
        self.references.push((target, value));
        let result = self.check(target, value, is_lenient);
        self.references.pop();
        result
    }

    fn branches(
        &mut self,
        branches: &'a [Json],
        value: &Json,
        wants_one: bool,
        is_lenient: bool,
    ) -> CheckResult {
        let mut fitting = 0;
        let mut nearest = None::<(Vec<String>, String)>;
        for branch in branches {
            match self.check(branch, value, is_lenient && branches.len() == 1) {
                Ok(()) if !wants_one => return Ok(()),
                Ok(()) => fitting += 1,
                // The branch that got furthest into the value is most likely the one that was meant.
                Err(CheckError::Mismatch { path, problem }) => {
                    if nearest.as_ref().is_none_or(|(best, _)| best.len() < path.len()) {
                        nearest = Some((path, problem));
                    }
                }
                unusable => return unusable,
            }
        }
        match (fitting, nearest) {
            (0, Some((path, problem))) => Err(CheckError::Mismatch { path, problem }),
            _ => ensure(fitting == 1, || "must fit exactly one of the forms in the schema".to_owned()),
        }
    }

    fn items(&mut self, schema: &'a Json, items: &[Json]) -> CheckResult {
        let wanted = schema.get("contains");
        let mut found = 0;
        for (position, item) in items.iter().enumerate() {
            if let Some(schema) = item_schema(schema, position) {
                self.check(schema, item, false).map_err(|error| error.below(position))?;
            }
            if let Some(wanted) = wanted
                && self.fits(wanted, item)?
            {
                found += 1;
            }
        }
        let count = |keyword| schema.get(keyword).and_then(|it| it.text().parse().ok());
        let allowed = count("minContains").unwrap_or(1)..=count("maxContains").unwrap_or(usize::MAX);
        ensure(wanted.is_none() || allowed.contains(&found), || {
            "has too few or too many items of the kind under `contains`".to_owned()
        })
    }

    fn members(&mut self, schema: &'a Json, members: &Members) -> CheckResult {
        // A tag rules out the wrong form before its children are walked, which would take exponential time.
        let is_nested = |(_, value): &(&String, &Json)| matches!(value, Json::Array(_) | Json::Object(_));
        (members.iter().filter(|it| !is_nested(it)).chain(members.iter().filter(is_nested)))
            .try_for_each(|(key, value)| self.member(schema, key, value).map_err(|it| it.below(key)))
    }

    fn member(&mut self, object: &'a Json, key: &str, value: &Json) -> CheckResult {
        if let Some(names) = object.get("propertyNames") {
            ensure(self.fits(names, &Json::String(key.to_owned()))?, || {
                "has a name that is not allowed".to_owned()
            })?;
        }
        let own = object.get("properties").and_then(|it| it.get(key));
        let mut is_known = own.is_some();
        for (pattern, schema) in object.get("patternProperties").and_then(Json::members).into_iter().flatten()
        {
            let matches = self.matches(pattern, key);
            is_known |= matches != Some(false);
            if matches == Some(true) {
                self.check(schema, value, false)?;
            }
        }
        let schema = own.or_else(|| object.get("additionalProperties").filter(|_| !is_known));
        schema.map_or(Ok(()), |schema| self.check(schema, value, false))
    }

    fn fits(&mut self, schema: &'a Json, value: &Json) -> Result<bool, CheckError> {
        match self.check(schema, value, false) {
            Err(CheckError::Mismatch { .. }) => Ok(false),
            result => result.map(|()| true),
        }
    }

    fn matches(&mut self, pattern: &'a str, text: &str) -> Option<bool> {
        Some(self.patterns.entry(pattern).or_insert_with(|| compile(pattern)).as_ref()?.is_match(text))
    }
}

impl CheckError {
    fn below(mut self, step: impl ToString) -> Self {
        if let Self::Mismatch { path, .. } = &mut self {
            path.push(step.to_string());
        }
        self
    }
}

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> CheckResult {
    if holds { Ok(()) } else { Err(CheckError::Mismatch { path: Vec::new(), problem: problem() }) }
}

fn check_type_and_value(schema: &Json, value: &Json) -> CheckResult {
    if let Some(types) = Types::declared(schema) {
        ensure(types.admits(value), || {
            format!("must be of type {}, not {}", Vec::from_iter(types.names()).join(" or "), name_of(value))
        })?;
    }
    if let Some(allowed @ Json::Array(_)) = schema.get("enum") {
        ensure(listed(schema, "enum").contains(value), || {
            format!("must be one of {}", clip(&allowed.text()))
        })?;
    }
    schema
        .get("const")
        .map_or(Ok(()), |only| ensure(only == value, || format!("must be {}", clip(&only.text()))))
}

fn has_keys(members: &Members, keys: &Json) -> CheckResult {
    let mut keys = keys.items().iter().filter_map(Json::as_str);
    keys.try_for_each(|key| {
        ensure(members.contains_key(key), || "is required".to_owned()).map_err(|it| it.below(key))
    })
}

/// Checks a keyword that limits a number, a length or a count.
fn check_limit(schema: &Json, keyword: &str, operand: &Json, value: &Json) -> CheckResult {
    // In draft 4, a flag beside the limit makes it exclusive.
    let is_set = |flag| schema.get(flag) == Some(&Json::Bool(true));
    let count = |count: usize| Decimal::of(&count.to_string());
    let (own, unit) = match (keyword, value) {
        (
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf",
            Json::Number(digits),
        ) => (Decimal::of(digits), ""),
        ("minLength" | "maxLength", Json::String(text)) => (count(text.chars().count()), " characters"),
        ("minItems" | "maxItems", Json::Array(items)) => (count(items.len()), " items"),
        ("minProperties" | "maxProperties", Json::Object(members)) => (count(members.len()), " keys"),
        ("uniqueItems", Json::Array(items)) if is_set(keyword) => {
            let distinct: HashSet<_> = items.iter().map(Json::fingerprint).collect();
            return ensure(distinct.len() == items.len(), || "must not repeat an item".to_owned());
        }
        _ => return Ok(()),
    };
    let Some(limit) = operand.as_decimal() else { return Ok(()) };
    let is_among = |allowed: &[Ordering]| allowed.contains(&own.cmp(&limit));
    let (holds, words) = match keyword {
        "multipleOf" => (own.is_multiple_of(&limit) != Some(false), "a multiple of"),
        _ if keyword == "exclusiveMinimum" || (keyword == "minimum" && is_set("exclusiveMinimum")) => {
            (is_among(&[Greater]), "above")
        }
        _ if keyword == "exclusiveMaximum" || (keyword == "maximum" && is_set("exclusiveMaximum")) => {
            (is_among(&[Less]), "below")
        }
        _ if keyword.starts_with("min") => (is_among(&[Greater, Equal]), "at least"),
        _ => (is_among(&[Less, Equal]), "at most"),
    };
    ensure(holds, || {
        format!(
            "must {} {words} {}{unit}",
            if unit.is_empty() { "be" } else { "have" },
            clip(&operand.text())
        )
    })
}
