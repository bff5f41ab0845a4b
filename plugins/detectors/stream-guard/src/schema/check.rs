//! Checks arguments against their schema, with numbers compared by their digits.
//!
//! It knows the keywords of JSON Schema up to 2020-12, but for `format`, `unevaluated*` and `$dynamicRef`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use foldhash::{HashMap, HashSet};
use regex_lite::Regex;

use super::types::name_of;
use super::{Types, compile, item_schema, listed, resolve};
use crate::json::{Decimal, Json, Members};
use crate::vet::clip;

/// How many schemas may be open at once, which the stack must hold.
const MAX_NESTING: usize = 400;
/// Branches within branches take exponential time, so there is a budget: this, and more for each byte.
const FREE_STEPS: usize = 100_000;
const STEPS_PER_BYTE: usize = 32;

/// A required parameter that is missing is no fault here, since it is a soft finding.
pub(crate) fn check(schema: &Json, arguments: &Json, bytes: usize) -> Result<(), String> {
    Checker::new(schema, bytes).check(schema, arguments, true).map_err(|refusal| match refusal {
        Refusal::Unusable(why) => format!("its schema cannot be checked: {why}"),
        Refusal::Mismatch { path, problem } if path.is_empty() => format!("its arguments {problem}"),
        Refusal::Mismatch { mut path, problem } => {
            path.reverse();
            format!("its parameter `{}` {problem}", clip(&path.join(".")))
        }
    })
}

/// Whether a value fits a part of the schema `root`.
pub(super) fn fits<'a>(root: &'a Json, part: &'a Json, value: &Json, bytes: usize) -> bool {
    Checker::new(root, bytes).check(part, value, false).is_ok()
}

enum Refusal {
    /// The path starts with its innermost step.
    Mismatch {
        path: Vec<String>,
        problem: String,
    },
    Unusable(String),
}

type Verdict = Result<(), Refusal>;

struct Checker<'a> {
    root: &'a Json,
    steps: usize,
    nesting: usize,
    /// Each `$ref` that is being followed, with the value that it is followed for.
    references: Vec<(&'a Json, *const Json)>,
    /// One that does not compile refuses nothing.
    patterns: HashMap<&'a str, Option<Regex>>,
}

impl<'a> Checker<'a> {
    fn new(root: &'a Json, bytes: usize) -> Self {
        let steps = bytes.saturating_mul(STEPS_PER_BYTE).saturating_add(FREE_STEPS);
        Self { root, steps, nesting: 0, references: Vec::new(), patterns: HashMap::default() }
    }

    fn check(&mut self, schema: &'a Json, value: &Json, is_lenient: bool) -> Verdict {
        if self.steps == 0 || self.nesting == MAX_NESTING {
            return Err(Refusal::Unusable("it is too complex".to_owned()));
        }
        let Some(keywords) = schema.members() else {
            return demand(*schema != Json::Bool(false), || "is not allowed".to_owned());
        };
        (self.steps, self.nesting) = (self.steps - 1, self.nesting + 1);
        let verdict = own_value(schema, value).and_then(|()| {
            keywords
                .iter()
                .try_for_each(|(keyword, term)| self.apply(schema, keyword, term, value, is_lenient))?;
            match value {
                Json::Array(items) => self.items(schema, items),
                Json::Object(members) => self.members(schema, members),
                _ => Ok(()),
            }
        });
        self.nesting -= 1;
        verdict
    }

    fn apply(
        &mut self,
        schema: &'a Json,
        keyword: &str,
        term: &'a Json,
        value: &Json,
        is_lenient: bool,
    ) -> Verdict {
        match (keyword, value) {
            ("$ref", _) => self.follow(term, value, is_lenient),
            ("allOf", _) => term.items().iter().try_for_each(|part| self.check(part, value, is_lenient)),
            ("anyOf" | "oneOf", _) => self.branches(term.items(), value, keyword == "oneOf", is_lenient),
            ("not", _) => demand(!self.fits(term, value)?, || "has a value that is not allowed".to_owned()),
            ("if", _) => {
                let branch = schema.get(if self.fits(term, value)? { "then" } else { "else" });
                branch.map_or(Ok(()), |branch| self.check(branch, value, false))
            }
            ("pattern", Json::String(text)) => {
                let is_refused = term.as_str().and_then(|pattern| self.matches(pattern, text)) == Some(false);
                demand(!is_refused, || format!("must match {}", clip(&term.text())))
            }
            ("required", Json::Object(members)) if !is_lenient => has_keys(members, term),
            ("dependencies" | "dependentRequired" | "dependentSchemas", Json::Object(members)) => {
                let mut triggered =
                    term.members().into_iter().flatten().filter(|(key, _)| members.contains_key(*key));
                triggered
                    .try_for_each(|(_, it)| has_keys(members, it).and_then(|()| self.check(it, value, false)))
            }
            _ => bound(schema, keyword, term, value),
        }
    }

    fn follow(&mut self, reference: &'a Json, value: &Json, is_lenient: bool) -> Verdict {
        let unusable = |why| Refusal::Unusable(format!("the $ref {} {why}", clip(&reference.text())));
        let target = reference.as_str().and_then(|it| resolve(self.root, it));
        let target = target.ok_or_else(|| unusable("points to nothing in it"))?;
        let mut for_this_value = self.references.iter().rev().take_while(|(_, it)| std::ptr::eq(*it, value));
        if for_this_value.any(|(open, _)| std::ptr::eq(*open, target)) {
            return Err(unusable("is cyclic: it leads back to itself"));
        }
        self.references.push((target, value));
        let verdict = self.check(target, value, is_lenient);
        self.references.pop();
        verdict
    }

    fn branches(&mut self, branches: &'a [Json], value: &Json, wants_one: bool, is_lenient: bool) -> Verdict {
        let (mut fitting, mut nearest) = (0, None::<(Vec<String>, String)>);
        for branch in branches {
            match self.check(branch, value, is_lenient && branches.len() == 1) {
                Ok(()) if !wants_one => return Ok(()),
                Ok(()) => fitting += 1,
                // The branch that got furthest into the value is most likely the one that was meant.
                Err(Refusal::Mismatch { path, problem }) => {
                    nearest = nearest.filter(|(best, _)| best.len() >= path.len()).or(Some((path, problem)));
                }
                unusable => return unusable,
            }
        }
        match (fitting, nearest) {
            (0, Some((path, problem))) => Err(Refusal::Mismatch { path, problem }),
            _ => demand(fitting == 1, || "must fit exactly one of the forms in the schema".to_owned()),
        }
    }

    fn items(&mut self, schema: &'a Json, items: &[Json]) -> Verdict {
        let (wanted, mut found) = (schema.get("contains"), 0);
        for (position, item) in items.iter().enumerate() {
            if let Some(schema) = item_schema(schema, position) {
                self.check(schema, item, false).map_err(|refusal| refusal.below(position))?;
            }
            found += usize::from(wanted.map(|wanted| self.fits(wanted, item)).transpose()? == Some(true));
        }
        let count = |keyword| schema.get(keyword).and_then(|it| it.text().parse().ok());
        let allowed = count("minContains").unwrap_or(1)..=count("maxContains").unwrap_or(usize::MAX);
        demand(wanted.is_none() || allowed.contains(&found), || {
            "has too few or too many items of the kind under `contains`".to_owned()
        })
    }

    fn members(&mut self, schema: &'a Json, members: &Members) -> Verdict {
        // A tag rules out the wrong form before its children are walked, which would take exponential time.
        let is_nested = |(_, value): &(&String, &Json)| matches!(value, Json::Array(_) | Json::Object(_));
        (members.iter().filter(|it| !is_nested(it)).chain(members.iter().filter(is_nested)))
            .try_for_each(|(key, value)| self.member(schema, key, value).map_err(|it| it.below(key)))
    }

    fn member(&mut self, object: &'a Json, key: &str, value: &Json) -> Verdict {
        if let Some(names) = object.get("propertyNames") {
            demand(self.fits(names, &Json::String(key.to_owned()))?, || {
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

    fn fits(&mut self, schema: &'a Json, value: &Json) -> Result<bool, Refusal> {
        match self.check(schema, value, false) {
            Err(Refusal::Mismatch { .. }) => Ok(false),
            verdict => verdict.map(|()| true),
        }
    }

    fn matches(&mut self, pattern: &'a str, text: &str) -> Option<bool> {
        Some(self.patterns.entry(pattern).or_insert_with(|| compile(pattern)).as_ref()?.is_match(text))
    }
}

impl Refusal {
    fn below(mut self, step: impl ToString) -> Self {
        if let Self::Mismatch { path, .. } = &mut self {
            path.push(step.to_string());
        }
        self
    }
}

fn demand(holds: bool, problem: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(Refusal::Mismatch { path: Vec::new(), problem: problem() }) }
}

fn own_value(schema: &Json, value: &Json) -> Verdict {
    if let Some(types) = Types::declared(schema) {
        demand(types.admits(value), || {
            format!("must be of type {}, not {}", Vec::from_iter(types.names()).join(" or "), name_of(value))
        })?;
    }
    if let Some(allowed @ Json::Array(_)) = schema.get("enum") {
        demand(listed(schema, "enum").contains(value), || {
            format!("must be one of {}", clip(&allowed.text()))
        })?;
    }
    schema
        .get("const")
        .map_or(Ok(()), |only| demand(only == value, || format!("must be {}", clip(&only.text()))))
}

fn has_keys(members: &Members, keys: &Json) -> Verdict {
    let mut keys = keys.items().iter().filter_map(Json::as_str);
    keys.try_for_each(|key| {
        demand(members.contains_key(key), || "is required".to_owned()).map_err(|it| it.below(key))
    })
}

/// The keywords that limit a number, a length or a count.
fn bound(schema: &Json, keyword: &str, term: &Json, value: &Json) -> Verdict {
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
            return demand(distinct.len() == items.len(), || "must not repeat an item".to_owned());
        }
        _ => return Ok(()),
    };
    let Some(limit) = term.as_decimal() else { return Ok(()) };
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
    demand(holds, || {
        format!("must {} {words} {}{unit}", if unit.is_empty() { "be" } else { "have" }, clip(&term.text()))
    })
}
