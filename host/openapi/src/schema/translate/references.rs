//! Writes the target of a `$ref` in its place or, if it is recursive or large and used again, once under `$defs`.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::{Failure, Keywords, MAX_NESTING, Node, Part, Place, Translator, ValueState};
use crate::names::plain_name;

/// The size up to which a schema is written out at each use.
const MAX_REPEATED: usize = 400;
/// The nesting from which a `$ref` starts a new piece under `$defs`.
const MAX_INLINE_NESTING: usize = 20;
const MAX_NAME: usize = 64;

/// The schemas that belong under `$defs`, each with its name there.
#[derive(Default)]
pub struct Shared<'a> {
    schemas: IndexMap<*const Node<'a>, (String, &'a Node<'a>)>,
    names: HashSet<String>,
}

impl<'a> Shared<'a> {
    pub fn len(&self) -> usize {
        self.schemas.len()
    }

    fn add(&mut self, reference: &str, target: &'a Node<'a>) -> usize {
        let last = reference.rsplit('/').next().unwrap_or_default();
        let mut name = plain_name(&last[..last.floor_char_boundary(MAX_NAME)]);
        while name.is_empty() || !self.names.insert(name.clone()) {
            name = format!("{name}_{}", self.len());
        }
        self.schemas.insert_full(target, (name, target)).0
    }
}

impl<'a> Translator<'_, 'a> {
    pub(super) fn reference(
        &mut self,
        reference: &str,
        place: Place,
        state: &mut ValueState<'a>,
    ) -> Result<Keywords, Failure> {
        let target = self.source.target(reference)?;
        let address = target as *const Node;
        // A schema that includes itself for the same value, as a base class and its subclasses do, adds nothing.
        if state.entered.contains(&address) || place.nesting > MAX_NESTING {
            return self.source.follow(target).map(|_| Keywords::new()).map_err(Failure::Broken);
        }
        // At depth 0 no `$ref` is written, so that none can lead back to itself without entering the value.
        if self.detail.depth.is_none() && place.depth > 0 && place.part == Part::Outside {
            let is_repeated =
                self.written.get(&address).is_some_and(|size| size.is_none_or(|it| it > MAX_REPEATED));
            let mut index = self.shared.schemas.get_index_of(&address);
            if index.is_none() && (is_repeated || place.nesting >= MAX_INLINE_NESTING) {
                index = Some(self.shared.add(reference, target));
            }
            if let Some(index) = index {
                self.referred.insert(index);
                let pointer = format!("#/$defs/{}", self.shared.schemas[index].0);
                self.spend(pointer.len() + 10)?;
                return Ok(Keywords::from_iter([("$ref".to_owned(), pointer.into())]));
            }
        }
        let size_before = self.size;
        self.written.insert(address, None);
        state.entered.push(address);
        let schema = self.schema(target, Place { nesting: place.nesting + 1, ..place }, state)?;
        state.entered.pop();
        self.written.insert(address, Some(self.size - size_before));
        Ok(schema)
    }

    /// Translates the shared schemas that were referred to, and those that they refer to.
    pub(super) fn definitions(&mut self) -> Result<Keywords, Failure> {
        let mut definitions = Keywords::new();
        if self.detail.described_depth != usize::MAX {
            // A shared schema starts at depth 0 again, though it is used further down.
            self.detail.described_depth = 0;
        }
        while let Some(&index) = self.referred.get_index(definitions.len()) {
            let (name, target) = self.shared.schemas[index].clone();
            self.spend(name.len() + 4)?;
            definitions.insert(name, self.value(target, Place::default())?.into());
        }
        Ok(definitions)
    }
}
