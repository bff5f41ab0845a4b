//! The members of an object, in their order. Nearly all objects are so small that searching beats hashing.

use std::borrow::Cow;

use foldhash::HashMap;

use super::Node;

const MAX_SEARCHED: usize = 16;

#[derive(Default)]
pub struct Members<'a> {
    entries: Vec<(Cow<'a, str>, Node<'a>)>,
    /// The box keeps every node small.
    positions: Option<Box<HashMap<Cow<'a, str>, usize>>>,
}

impl<'a> Members<'a> {
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.position(key).map(|position| &self.entries[position].1)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Node<'a>)> {
        self.entries.iter().map(|(key, value)| (&**key, value))
    }

    /// Of two members with one key, the later counts.
    pub fn insert(&mut self, key: Cow<'a, str>, value: Node<'a>) {
        match self.position(&key) {
            Some(position) => self.entries[position].1 = value,
            None => self.push(key, value),
        }
    }

    pub fn add_missing(&mut self, others: Self) {
        for (key, value) in others.entries {
            if self.position(&key).is_none() {
                self.push(key, value);
            }
        }
    }

    fn push(&mut self, key: Cow<'a, str>, value: Node<'a>) {
        self.entries.push((key, value));
        if self.entries.len() > MAX_SEARCHED {
            let positions = self.positions.get_or_insert_default();
            let unlisted = self.entries.iter().enumerate().skip(positions.len());
            positions.extend(unlisted.map(|(position, (key, _))| (key.clone(), position)));
        }
    }

    fn position(&self, key: &str) -> Option<usize> {
        match &self.positions {
            Some(positions) => positions.get(key).copied(),
            None => self.entries.iter().position(|entry| entry.0 == key),
        }
    }
}
