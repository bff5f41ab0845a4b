//! Parses JSON into nodes, and decides which parts are deferred.

use std::cell::OnceCell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Number;

use super::{Deferred, MERGE_KEY, Members, Node, ValueBudget};

/// Where in the document a value is, which decides the members that are deferred.
#[derive(Clone, Copy)]
pub enum Level {
    Root,
    Paths,
    PathItem,
    Components,
    /// The components of one kind.
    Group,
    /// An operation or a component, or a part of one.
    Entry,
    /// Nothing below is deferred, so that no text is scanned more than three times.
    Whole,
}

#[derive(Clone, Copy)]
pub struct Seed<'a> {
    pub level: Level,
    pub defers_operations: bool,
    pub budget: &'a ValueBudget,
}

impl<'a> Seed<'a> {
    /// The level of a member, and whether the member is deferred.
    fn member(self, key: &str) -> (Level, bool) {
        use Level::*;
        match (self.level, key) {
            (level, MERGE_KEY) | (level @ Whole, _) => (level, false),
            (Root, "paths") => (Paths, false),
            (Root, "components") => (Components, false),
            (Root, "definitions" | "parameters") | (Components, _) => (Group, false),
            (Paths, _) => (PathItem, false),
            (PathItem, _) => (Entry, self.defers_operations),
            (Group, _) => (Entry, true),
            (Root, _) | (Entry, "responses" | "callbacks" | "example" | "examples" | "externalDocs") => {
                (Whole, true)
            }
            (Entry, _) if key.starts_with("x-") => (Whole, true),
            (Entry, _) => (Entry, false),
        }
    }

    pub fn parse(self, json: &'a str) -> serde_json::Result<Node<'a>> {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let node = self.deserialize(&mut deserializer)?;
        deserializer.end().map(|()| node)
    }
}

impl<'a> DeserializeSeed<'a> for Seed<'a> {
    type Value = Node<'a>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Node<'a>, D::Error> {
        self.budget.count().map_err(Error::custom)?;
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
        let mut members = Members::default();
        while let Some(Node::String(key)) = access.next_key_seed(self)? {
            let (level, is_deferred) = self.member(&key);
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
        Node::Object(others) => members.add_missing(others),
        Node::Array(items) => items.into_iter().for_each(|item| merge(members, item)),
        _ => {}
    }
}
