//! A JSON tree that borrows its text, and parses each operation and component only when it is first used.
//!
//! Most of a large document is responses and examples, which no tool needs.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::fmt;

use indexmap::IndexMap;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Number;
use serde_json::value::RawValue;

/// How deep serde_json lets a value nest.
pub const MAX_NESTING: usize = 127;
/// The key that stands for YAML's `<<`, whose value is merged into the object.
pub const MERGE_KEY: &str = "\0<<";
/// The most values that are parsed. Each takes far more memory than its shortest text.
const MAX_VALUES: usize = 2_000_000;

type Members<'a> = IndexMap<Cow<'a, str>, Node<'a>, foldhash::fast::RandomState>;

pub enum Node<'a> {
    Null,
    Bool(bool),
    Number(Number),
    String(Cow<'a, str>),
    Array(Vec<Node<'a>>),
    Object(Box<Members<'a>>),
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

/// Where in the document a value is, which decides the members that are deferred.
#[derive(Clone, Copy)]
enum Level {
    Root,
    /// `paths` or `components`.
    Groups,
    /// A path item, or the components of one kind.
    Group,
    /// An operation or a component, or a part of one.
    Entry,
    /// Nothing below is deferred, so that no text is scanned more than three times.
    Whole,
}

#[derive(Clone, Copy)]
struct Seed<'a> {
    level: Level,
    budget: &'a ValueBudget,
}

impl ValueBudget {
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
        let root = Seed { level: Level::Root, budget }.parse(json);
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
        members
            .into_iter()
            .flatten()
            .filter(move |it| wanted(it.0))
            .map(|(key, value)| (&**key, value.parsed()))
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

fn too_deep() -> String {
    format!("nests deeper than the limit of {MAX_NESTING} levels; flatten it with $refs")
}

impl Level {
    /// The level of a member, and whether the member is deferred.
    fn of_member(self, key: &str) -> (Self, bool) {
        match (self, key) {
            (_, MERGE_KEY) => (self, false),
            (Self::Root, "paths" | "components") => (Self::Groups, false),
            (Self::Root, "definitions" | "parameters") | (Self::Groups, _) => (Self::Group, false),
            (Self::Group, _) => (Self::Entry, true),
            (Self::Root, _)
            | (Self::Entry, "responses" | "callbacks" | "example" | "examples" | "externalDocs") => {
                (Self::Whole, true)
            }
            (Self::Entry, _) if key.starts_with("x-") => (Self::Whole, true),
            _ => (self, false),
        }
    }
}

impl<'a> Seed<'a> {
    fn parse(self, json: &'a str) -> serde_json::Result<Node<'a>> {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let node = self.deserialize(&mut deserializer)?;
        deserializer.end().map(|()| node)
    }
}

impl<'a> DeserializeSeed<'a> for Seed<'a> {
    type Value = Node<'a>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Node<'a>, D::Error> {
        self.budget.0.update(|count| count + 1);
        self.budget.check().map_err(Error::custom)?;
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Seed<'a> {
    type Value = Node<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Node<'a>, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Node<'a>, E> {
        Ok(Node::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Node<'a>, E> {
        Ok(Node::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Node<'a>, E> {
        Ok(Node::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Node<'a>, E> {
        Ok(Number::from_f64(number).map_or(Node::Null, Node::Number))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Node<'a>, E> {
        Ok(Node::String(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node<'a>, E> {
        Ok(Node::String(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut access: A) -> Result<Node<'a>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Node::Array(items))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut access: A) -> Result<Node<'a>, A::Error> {
        let mut members = Box::<Members>::default();
        while let Some(Node::String(key)) = access.next_key_seed(self)? {
            let (level, is_deferred) = self.level.of_member(&key);
            let seed = Self { level, ..self };
            let value = match is_deferred {
                true => Node::Deferred(Box::new(Deferred {
                    json: access.next_value()?,
                    seed,
                    parsed: OnceCell::new(),
                })),
                false => access.next_value_seed(seed)?,
            };
            if key == MERGE_KEY {
                merge(&mut members, value);
            } else {
                members.insert(key, value);
            }
        }
        Ok(Node::Object(members))
    }
}

/// Adds the members that the object lacks, from an object or a list of them.
fn merge<'a>(members: &mut Members<'a>, merged: Node<'a>) {
    match merged {
        Node::Object(others) => {
            others.into_iter().for_each(|(key, value)| _ = members.entry(key).or_insert(value))
        }
        Node::Array(items) => items.into_iter().for_each(|item| merge(members, item)),
        _ => {}
    }
}
