//! A JSON tree that borrows its text, and parses each component, and each part of an operation that tools
//! rarely need, only when it is first used.
//!
//! Most of a large document is responses and examples, which no tool needs.

mod members;
mod parse;

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use serde_json::Number;
use serde_json::value::RawValue;

use self::members::Members;
use self::parse::{Level, Seed};

/// How deep serde_json lets a value nest.
pub const MAX_NESTING: usize = 127;
/// The key that stands for YAML's `<<`, whose value is merged into the object.
pub const MERGE_KEY: &str = "\0<<";
/// The most values that are parsed. Each takes far more memory than its shortest text.
const MAX_VALUES: usize = 2_000_000;

pub enum Node<'a> {
    Null,
    Bool(bool),
    Number(Number),
    String(Cow<'a, str>),
    Array(Vec<Node<'a>>),
    Object(Members<'a>),
    /// The accessors parse this, and never return it.
    Deferred(Box<Deferred<'a>>),
    /// A deferred part that could not be parsed, and why.
    Unreadable(String),
}

pub struct Deferred<'a> {
    json: &'a RawValue,
    seed: Seed<'a>,
    parsed: OnceCell<Node<'a>>,
}

/// Counts the values that have been parsed.
#[derive(Default)]
pub struct ValueBudget(Cell<usize>);

impl ValueBudget {
    pub fn count(&self) -> Result<(), String> {
        self.0.update(|count| count + 1);
        self.check()
    }

    pub fn check(&self) -> Result<(), String> {
        match self.0.get() > MAX_VALUES {
            true => Err(format!(
                "the document has more than the limit of {MAX_VALUES} values; split it into several"
            )),
            false => Ok(()),
        }
    }
}

impl<'a> Node<'a> {
    /// Checks the syntax of the whole text, and parses its outline.
    pub fn parse(json: &'a str, budget: &'a ValueBudget) -> Result<Self, String> {
        let parse = |defers_operations| {
            budget.0.set(0);
            Seed { level: Level::Root, defers_operations, budget }.parse(json)
        };
        // A fault such as half of a surrogate pair should cost only its operation, which takes a slower reading.
        let root = parse(false).or_else(|_| parse(true));
        budget.check()?;
        root.map_err(|error| match error.is_eof() {
            true => format!("the document's JSON breaks off at line {}; get the whole file", error.line()),
            false if is_too_deep(&error) => format!("the document {}", too_deep()),
            false => format!("the document is not valid JSON: {error}; correct it there"),
        })
    }

    /// An object's member or, for a missing one, null.
    pub fn get(&self, key: &str) -> &Self {
        match self {
            Self::Object(members) => members.get(key).map_or(&Self::Null, Self::parsed),
            _ => &Self::Null,
        }
    }

    /// The members of an object whose keys are `wanted`. The others are not parsed.
    pub fn members_where(&self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = (&str, &Self)> {
        let members = if let Self::Object(members) = self { Some(members.iter()) } else { None };
        members.into_iter().flatten().filter(move |it| wanted(it.0)).map(|(key, value)| (key, value.parsed()))
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.members_where(|_| true)
    }

    pub fn member_count(&self) -> usize {
        if let Self::Object(members) = self { members.len() } else { 0 }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// A string, or a number or boolean that YAML made of what was meant as one.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Number(number) => Some(number.to_string().into()),
            Self::Bool(flag) => Some(flag.to_string().into()),
            _ => self.as_str().map(Cow::from),
        }
    }

    /// A boolean, which some documents put in quotes.
    pub fn flag(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { self.as_str()?.parse().ok() }
    }

    pub fn is_true(&self) -> bool {
        self.flag() == Some(true)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    /// Fails for a part that could not be parsed. The error is about the operation that needs the part.
    pub fn readable(&self) -> Result<&Self, String> {
        if let Self::Unreadable(why) = self { Err(why.clone()) } else { Ok(self) }
    }

    fn parsed(&self) -> &Self {
        let Self::Deferred(deferred) = self else { return self };
        deferred.parsed.get_or_init(|| {
            deferred.seed.parse(deferred.json.get()).unwrap_or_else(|error| {
                // The error's line and column count from the start of the part, so they would mislead.
                let cause = error.to_string();
                let cause = cause.split(" at line ").next().unwrap_or_default();
                Self::Unreadable(match is_too_deep(&error) {
                    true => format!("it {}", too_deep()),
                    false => format!("a part of it cannot be read ({cause}); correct that part"),
                })
            })
        })
    }
}

fn is_too_deep(error: &serde_json::Error) -> bool {
    error.to_string().starts_with("recursion limit")
}

pub fn too_deep() -> String {
    format!("nests deeper than the limit of {MAX_NESTING} levels; flatten it with $refs")
}
