//! Finds the parts of a tool's JSON Schema that apply to one value in the arguments.

mod check;
mod paths;
mod raw;
mod repair;
mod types;

use foldhash::HashSet;
use regex_lite::Regex;

pub(crate) use self::check::check;
pub(crate) use self::raw::RawValue;
pub(crate) use self::repair::Repair;
pub(crate) use self::types::Types;
use crate::json::{Json, Members};

/// The schemas that may apply to a value, with every `$ref` and branch followed.
pub(crate) struct Shape<'a> {
    root: &'a Json,
    /// Each schema, with whether it is sure to apply. A branch of `anyOf` or `oneOf` is not.
    schemas: Vec<(&'a Json, bool)>,
    /// How many of the first `schemas` apply to the value directly, rather than through a `$ref` or a branch.
    direct: usize,
}

impl<'a> Shape<'a> {
    pub fn of(root: &'a Json) -> Self {
        Self::gather(root, vec![(root, true)])
    }

    fn gather(root: &'a Json, mut schemas: Vec<(&'a Json, bool)>) -> Self {
        let mut followed = HashSet::default();
        let mut next = 0;
        let direct = schemas.len();
        while let Some(&(schema, is_sure)) = schemas.get(next) {
            let target = schema.get("$ref").and_then(|it| resolve(root, it.as_str()?));
            if let Some(target) = target
                && followed.insert(std::ptr::from_ref(target))
            {
                schemas.push((target, is_sure));
            }
            for (keyword, is_sure) in [("allOf", is_sure), ("anyOf", false), ("oneOf", false)] {
                schemas.extend(listed(schema, keyword).iter().map(|branch| (branch, is_sure)));
            }
            next += 1;
        }
        Self { root, schemas, direct }
    }

    pub fn member(&self, key: &str) -> Self {
        let other = |schema: &'a Json| pattern_schema(schema, key).or(schema.get("additionalProperties"));
        self.below(|schema| schema.get("properties").and_then(|it| it.get(key)).or_else(|| other(schema)))
    }

    pub fn item(&self, position: usize) -> Self {
        self.below(|schema| item_schema(schema, position))
    }

    fn below(&self, step: impl Fn(&'a Json) -> Option<&'a Json>) -> Self {
        let found = self.schemas.iter().filter_map(|&(schema, is_sure)| Some((step(schema)?, is_sure)));
        Self::gather(self.root, found.collect())
    }

    /// The values that a keyword has in all of the schemas.
    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Json> {
        self.schemas.iter().filter_map(move |(schema, _)| schema.get(keyword))
    }

    /// Drops the branches that an object's tag, such as `"kind": "circle"`, rules out.
    fn narrowed_to(&self, members: &Members) -> Self {
        let is_other_tag = |(key, schema): (&String, &Json)| {
            let tags = schema.get("const").map_or(listed(schema, "enum"), std::slice::from_ref);
            let given = members.get(key).filter(|it| it.as_str().is_some());
            tags.iter().any(|it| it.as_str().is_some()) && given.is_some_and(|it| !tags.contains(it))
        };
        let may_apply = |(schema, is_sure): &(&Json, bool)| {
            *is_sure
                || !schema.get("properties").and_then(Json::members).into_iter().flatten().any(is_other_tag)
        };
        Self { root: self.root, schemas: self.schemas.iter().copied().filter(may_apply).collect(), direct: 0 }
    }

    /// Whether the schemas accept `value`. `bytes` is its rough size, which sets the budget for the check.
    pub fn accepts(&self, value: &Json, bytes: usize) -> bool {
        let (sure, possible): (Vec<_>, Vec<_>) =
            self.schemas[..self.direct].iter().partition(|(_, is_sure)| *is_sure);
        let fits = |(schema, _): &&(&Json, bool)| check::fits(self.root, schema, value, bytes);
        sure.iter().all(fits) && (possible.is_empty() || possible.iter().any(fits))
    }

    pub fn has_parameters(&self) -> bool {
        self.all("properties").filter_map(Json::members).any(|it| !it.is_empty())
    }

    pub fn declares(&self, key: &str) -> bool {
        self.all("properties").any(|properties| properties.get(key).is_some())
    }

    /// Whether the schemas name a key, outright or by a pattern, or describe the values of all other keys.
    fn knows(&self, key: &str) -> bool {
        self.declares(key)
            || self.required().any(|required| required == key)
            || self.schemas.iter().any(|(schema, _)| pattern_schema(schema, key).is_some())
            || self.all("additionalProperties").filter_map(Json::members).any(|it| !it.is_empty())
    }

    /// The keys that an object must have. If several branches describe objects, their own required keys are left out.
    pub fn required(&self) -> impl Iterator<Item = &'a str> {
        let is_sole_form = self
            .schemas
            .iter()
            .filter(|(it, _)| it.get("properties").or(it.get("required")).is_some())
            .count()
            == 1;
        let schemas = self.schemas.iter().filter(move |(_, is_sure)| *is_sure || is_sole_form);
        schemas.flat_map(|(schema, _)| listed(schema, "required")).filter_map(Json::as_str)
    }
}

fn listed<'a>(schema: &'a Json, keyword: &str) -> &'a [Json] {
    schema.get(keyword).map_or(&[], Json::items)
}

fn pattern_schema<'a>(schema: &'a Json, key: &str) -> Option<&'a Json> {
    let mut patterns = schema.get("patternProperties")?.members()?.iter();
    patterns.find(|(pattern, _)| compile(pattern).is_some_and(|it| it.is_match(key))).map(|(_, it)| it)
}

/// Returns `None` for a pattern that `regex_lite` does not support, such as one with a look-ahead.
fn compile(pattern: &str) -> Option<Regex> {
    // To `regex_lite`, `\<` and `\>` are word boundaries. To JSON Schema they are literal brackets.
    let plain = pattern.split(r"\\").map(|part| part.replace(r"\<", "<").replace(r"\>", ">"));
    Regex::new(&Vec::from_iter(plain).join(r"\\")).ok()
}

/// Before draft 2020-12, a tuple was written as a list under `items`.
fn item_schema(schema: &Json, position: usize) -> Option<&Json> {
    match schema.get("items") {
        Some(Json::Array(tuple)) => tuple.get(position).or_else(|| schema.get("additionalItems")),
        items => listed(schema, "prefixItems").get(position).or(items),
    }
}

/// Follows a JSON Pointer into the same schema.
fn resolve<'a>(root: &'a Json, reference: &str) -> Option<&'a Json> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    let mut steps = pointer.split('/');
    steps.next().filter(|first| first.is_empty())?;
    steps.try_fold(root, |schema, step| match schema {
        Json::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => schema.get(&step.replace("~1", "/").replace("~0", "~")),
    })
}
