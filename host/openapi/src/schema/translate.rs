//! Translates a document's schemas, of any dialect, into JSON Schema 2020-12.

mod arguments;
mod references;
mod subschemas;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

pub use self::references::Shared;
use super::keywords::{self, APPLICATORS, Keywords, is_annotation, is_file};
use super::rewrite;
use crate::source::{Source, Version};
use crate::text::clip;
use crate::tree::Node;

/// How deep subschemas nest in one piece. The JSON of a deeper schema could be too deep for its readers.
const MAX_NESTING: usize = 30;
const MAX_DESCRIPTION: usize = 1_000;
/// The host's limit.
const MAX_PATTERNS: usize = 64;
/// The size above which a schema that has lost its parts also loses an `enum` or a `default`.
const MAX_BRIEF_VALUE: usize = 512;
/// The size that each subschema counts for, beside its keywords.
const SUBSCHEMA_SIZE: usize = 12;

/// How much of a schema is kept. An argument has the depth 0, and its properties or items 1.
#[derive(Clone, Copy)]
pub struct Detail {
    /// The depth at which schemas lose their subschemas.
    pub depth: Option<usize>,
    /// The last depth that keeps its descriptions.
    pub described_depth: usize,
}

pub enum Failure {
    TooLarge,
    /// Why the operation cannot be offered.
    Broken(String),
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self::Broken(why)
    }
}

pub struct Translator<'t, 'a> {
    source: &'t Source<'a>,
    detail: Detail,
    size: usize,
    max_size: usize,
    patterns: usize,
    shared: &'t mut Shared<'a>,
    /// The size of each `$ref`'s target that has been written out, or `None` while it is being written.
    written: HashMap<*const Node<'a>, Option<usize>>,
    /// The shared schemas that a `$ref` has been written for, by their index.
    referred: indexmap::IndexSet<usize>,
    files: &'t mut BTreeSet<String>,
}

#[derive(Clone, Copy, Default)]
struct Place<'p> {
    depth: usize,
    nesting: usize,
    part: Part<'p>,
}

/// Where a schema is in a multipart body.
#[derive(Clone, Copy, Default, PartialEq)]
enum Part<'p> {
    #[default]
    Outside,
    Body,
    Field(&'p str),
    ItemOf(&'p str),
}

/// What the subschemas that apply to one value share.
#[derive(Default)]
struct ValueState<'a> {
    /// The targets of the `$ref`s that led here.
    entered: Vec<*const Node<'a>>,
    read_only: HashSet<&'a str>,
}

impl<'t, 'a> Translator<'t, 'a> {
    pub fn new(
        source: &'t Source<'a>,
        detail: Detail,
        max_size: usize,
        shared: &'t mut Shared<'a>,
        files: &'t mut BTreeSet<String>,
    ) -> Self {
        let (written, referred) = Default::default();
        Self { source, detail, size: 0, max_size, patterns: 0, shared, written, referred, files }
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Failure> {
        self.source.count_work(bytes.min(self.max_size));
        self.size = self.size.saturating_add(bytes);
        if self.size > self.max_size { Err(Failure::TooLarge) } else { Ok(()) }
    }

    /// Translates the whole schema of one value. A request leaves out what is `readOnly`, even if it is required.
    fn value(&mut self, node: &'a Node<'a>, place: Place) -> Result<Keywords, Failure> {
        let mut state = ValueState {
            entered: Vec::from_iter((place.nesting == 0).then_some(node as _)),
            ..Default::default()
        };
        let mut schema = self.schema(node, place, &mut state)?;
        if !state.read_only.is_empty() {
            rewrite::make_optional(&mut schema, &state.read_only);
        }
        Ok(schema)
    }

    fn schema(
        &mut self,
        node: &'a Node<'a>,
        place: Place,
        state: &mut ValueState<'a>,
    ) -> Result<Keywords, Failure> {
        self.spend(SUBSCHEMA_SIZE + node.member_count())?;
        let mut schema = Keywords::new();
        if let Node::Bool(false) = node.readable()? {
            schema.insert("not".to_owned(), Keywords::new().into());
        }
        let file = if let Part::Field(name) | Part::ItemOf(name) = place.part { Some(name) } else { None };
        let file = file.filter(|_| is_file(node));
        let reference = node.get("$ref").as_str();
        let only_annotations =
            file.is_some() || (reference.is_some() && self.source.version != Version::V3_1);
        let is_cut =
            place.nesting >= MAX_NESTING || self.detail.depth.is_some_and(|depth| place.depth >= depth);

        let types = if only_annotations { Vec::new() } else { keywords::types(node) };
        match types.as_slice() {
            [] => {}
            [only] => _ = schema.insert("type".to_owned(), (*only).into()),
            several => _ = schema.insert("type".to_owned(), several.into()),
        }
        self.spend(types.len() * 12)?;
        let is_wanted = |key: &str| match only_annotations {
            true => is_annotation(key),
            false => {
                !key.starts_with("x-")
                    && !matches!(key, "type" | "example" | "examples" | "externalDocs" | "xml")
            }
        };
        for (keyword, value) in node.members_where(is_wanted) {
            // Before 2020-12, a list under `items` was a tuple.
            let is_tuple = keyword == "items" && matches!(value, Node::Array(_));
            let keyword = if is_tuple && value.items().len() > 1 { "prefixItems" } else { keyword };
            let value = if let ("items", [only]) = (keyword, value.items()) { only } else { value };
            let translated = match APPLICATORS.iter().find(|it| it.name == keyword) {
                Some(applicator) if is_cut || (applicator.needs_detail && self.detail.depth.is_some()) => {
                    None
                }
                Some(applicator) => self.subschemas(applicator, value, node, place, state)?,
                None => self.plain(keyword, value, node, &types, place, is_cut)?,
            };
            if let Some(translated) = translated {
                let keyword = if keyword == "dependencies" { "dependentRequired" } else { keyword };
                self.spend(keyword.len() + 4)?;
                schema.insert(keyword.to_owned(), translated);
            }
        }
        if node.get("patternProperties").member_count()
            > schema.get("patternProperties").and_then(Value::as_object).map_or(0, Keywords::len)
        {
            // These keywords would refuse the names that the dropped patterns allow.
            schema.retain(|key, _| !matches!(key.as_str(), "additionalProperties" | "unevaluatedProperties"));
        }

        if let Some(name) = file {
            self.spend(rewrite::FILE_SIZE)?;
            self.files.insert(name.to_owned());
            schema.extend(rewrite::file());
        } else if let Some(reference) = reference {
            let mut target = self.reference(reference, place, state)?;
            if schema.keys().all(|key| is_annotation(key)) {
                target.extend(std::mem::take(&mut schema));
                schema = target;
            } else {
                rewrite::require_also(&mut schema, target);
            }
        }
        rewrite::relax_one_of(&mut schema);
        rewrite::simplify_all_of(&mut schema);
        if node.get("nullable").is_true() || node.get("x-nullable").is_true() {
            self.spend(2 * SUBSCHEMA_SIZE)?;
            rewrite::allow_null(&mut schema);
        }
        Ok(schema)
    }

    fn plain(
        &mut self,
        keyword: &str,
        value: &Node,
        node: &Node,
        types: &[&str],
        place: Place,
        is_cut: bool,
    ) -> Result<Option<Value>, Failure> {
        match keyword {
            "description" | "title" => Ok(self.prose(value.as_str(), place)?.map(Value::from)),
            "pattern" => Ok(self.pattern(value.as_str())?.map(Value::from)),
            "$defs" | "definitions" | "discriminator" | "schema" | "content" => Ok(None),
            _ => {
                let limit = if is_cut { MAX_BRIEF_VALUE } else { self.max_size / 4 };
                let Some(size) = keywords::size(value, limit) else {
                    // A list of thousands of values is dropped on its own, so that the rest keeps its detail.
                    return self.spend(limit / 8).map(|()| None);
                };
                self.source.count_work(size);
                let translated = keywords::plain(keyword, value, node, types);
                self.spend(if translated.is_some() { size } else { size / 8 }).map(|()| translated)
            }
        }
    }

    fn prose(&mut self, text: Option<&str>, place: Place) -> Result<Option<String>, Failure> {
        let limit = if self.detail.depth.is_some() { MAX_DESCRIPTION / 5 } else { MAX_DESCRIPTION };
        let text = text.filter(|_| place.depth <= self.detail.described_depth).map(|it| clip(it, limit));
        self.spend(text.as_ref().map_or(0, String::len))?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    fn pattern<'p>(&mut self, pattern: Option<&'p str>) -> Result<Option<&'p str>, Failure> {
        let pattern = pattern.filter(|it| self.patterns < MAX_PATTERNS && keywords::is_usable_pattern(it));
        self.patterns += usize::from(pattern.is_some());
        self.spend(pattern.map_or(SUBSCHEMA_SIZE, str::len))?;
        Ok(pattern)
    }
}
