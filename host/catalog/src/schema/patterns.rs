//! Takes the patterns that the validator's own engine refuses out of the copy of a schema that it compiles.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jsonschema::json::Node;
use jsonschema::{Keyword, ValidationError};
use serde_json::{Map, Value};

use super::look_around::LookAroundPattern;
use super::metered::{Metered, MeteredNode};
use super::shape::NAMED;

/// The keyword that replaces a `pattern` with a look-around in the compiled copy of a schema.
pub(super) const LOOK_AROUND: &str = "x-toolcell-look-around";

/// What becomes of a pattern that no engine here can read, such as one with a back-reference.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unreadable {
    Refuse,
    /// Leaves the pattern unchecked, for a schema whose owner checks the values again.
    Skip,
}

/// A schema's patterns that need other treatment than the validator's.
#[derive(Default)]
pub(super) struct SpecialPatterns {
    look_around: HashMap<String, Arc<LookAroundPattern>>,
    skipped: HashSet<String>,
}

impl SpecialPatterns {
    pub fn among(patterns: &[String], unreadable: Unreadable) -> Self {
        let is_plain = |pattern: &str| {
            jsonschema_regex::to_rust_regex(pattern).is_ok_and(|it| regex_syntax::parse(&it).is_ok())
        };
        let mut special = Self::default();
        for pattern in patterns {
            if let Some(parsed) = LookAroundPattern::parse(pattern) {
                special.look_around.insert(pattern.clone(), Arc::new(parsed));
            }
            if unreadable == Unreadable::Skip && !is_plain(pattern) {
                special.skipped.insert(pattern.clone());
            }
        }
        special
    }

    /// The schema to compile in place of `schema`, if it must differ.
    pub fn rewritten(&self, schema: &Value) -> Option<Value> {
        let mut copy = (!self.look_around.is_empty() || !self.skipped.is_empty()).then(|| schema.clone())?;
        self.rewrite(&mut copy);
        Some(copy)
    }

    fn rewrite(&self, schema: &mut Value) {
        let members = match schema {
            Value::Object(members) => members,
            Value::Array(items) => return items.iter_mut().for_each(|item| self.rewrite(item)),
            _ => return,
        };
        self.rewrite_keywords(members);
        for (key, member) in members {
            match (key.as_str(), member) {
                ("const" | "enum" | "default" | "examples", _) => {}
                (key, Value::Object(named)) if NAMED.contains(&key) => {
                    named.values_mut().for_each(|subschema| self.rewrite(subschema));
                }
                (_, member) => self.rewrite(member),
            }
        }
    }

    fn rewrite_keywords(&self, schema: &mut Map<String, Value>) {
        if let Some(pattern) = schema.get("pattern").and_then(Value::as_str).map(str::to_owned) {
            if self.look_around.contains_key(&pattern) {
                schema.remove("pattern");
                schema.insert(LOOK_AROUND.to_owned(), pattern.into());
            } else if self.skipped.contains(&pattern) {
                schema.remove("pattern");
            }
        }
        if let Some(Value::Object(by_pattern)) = schema.get_mut("patternProperties")
            && by_pattern.keys().any(|pattern| self.skipped.contains(pattern))
        {
            by_pattern.retain(|pattern, _| !self.skipped.contains(pattern));
            // These keywords would refuse the names that the skipped patterns allow.
            schema.remove("additionalProperties");
            schema.remove("unevaluatedProperties");
        }
    }

    /// The check for a value of [`LOOK_AROUND`].
    pub fn keyword(
        &self,
        pattern: &Value,
    ) -> Result<Box<dyn for<'i> Keyword<'i, Metered>>, ValidationError<'static>> {
        match pattern.as_str().and_then(|it| self.look_around.get_key_value(it)) {
            Some((text, parsed)) => {
                Ok(Box::new(LookAroundKeyword { text: text.clone(), parsed: parsed.clone() }))
            }
            None => Err(ValidationError::custom("this keyword is reserved")),
        }
    }
}

struct LookAroundKeyword {
    text: String,
    parsed: Arc<LookAroundPattern>,
}

impl<'i> Keyword<'i, Metered> for LookAroundKeyword {
    fn validate(&self, value: MeteredNode<'i>) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            return Ok(());
        }
        Err(ValidationError::custom(format!("the value does not match \"{}\"", self.text)))
    }

    fn is_valid(&self, value: MeteredNode<'i>) -> bool {
        value.as_string().is_none_or(|text| self.parsed.is_match(&text))
    }
}
