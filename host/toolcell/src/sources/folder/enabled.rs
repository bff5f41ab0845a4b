//! `enabled.json`: which of the folder's tools a scope is offered.

use std::collections::BTreeMap;

use jsonc_parser::{JsonValue, ParseOptions};
use toolcell_catalog::internal::text::clip;
use toolcell_catalog::{Diagnostic, DiagnosticKind, Tool};

use super::LAST_GOOD_STAYS;
use super::cache::FileCache;
use super::layout::File;
use super::tree::{ParsedLevel, read_single};
use crate::offer::levels::Level;

/// The nearest `enabled.json` that a scope sees. It governs the components at its own depth and above.
#[derive(Default)]
pub(super) struct Enabled {
    origin: String,
    /// The list's depth, or `None` if there is no list and everything is offered.
    depth: Option<usize>,
    /// The listed names, by their lower-case form.
    entries: BTreeMap<String, Entry>,
    pub error: Option<Diagnostic>,
}

struct Entry {
    written: String,
    exists: bool,
}

/// One `enabled.json`, or its last good version.
#[derive(Clone, PartialEq)]
pub(super) struct EnabledFile {
    origin: String,
    names: Vec<String>,
    error: Option<Diagnostic>,
}

impl EnabledFile {
    pub fn read(same_name: &[File], level: &Level, cache: &FileCache) -> Option<Self> {
        let origin = same_name.first()?.origin.clone();
        let read = read_single(same_name, parse);
        let names = cache.enabled(level, read.as_ref().ok().cloned());
        let error = read.err().map(|mut error| {
            error.message.push(' ');
            error.message +=
                if names.is_some() { LAST_GOOD_STAYS } else { "Until it is mended, it enables nothing." };
            error
        });
        Some(Self { origin, names: names.unwrap_or_default(), error })
    }

    pub fn has_transient_error(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.kind == DiagnosticKind::MachineError)
    }
}

impl Enabled {
    pub fn nearest(levels: &[&ParsedLevel]) -> Self {
        let mut lists = levels
            .iter()
            .enumerate()
            .filter_map(|(depth, contents)| Some((depth, contents.enabled.as_ref()?)));
        let Some((depth, EnabledFile { origin, names, error })) = lists.next_back() else {
            return Self::default();
        };
        let entry = |written: &String| {
            (normal_name(written.trim()), Entry { written: written.clone(), exists: false })
        };
        Self {
            origin: origin.clone(),
            depth: Some(depth),
            entries: names.iter().map(entry).collect(),
            error: error.clone(),
        }
    }

    /// Whether any tool of this plugin could be offered, so that it is worth loading.
    pub fn wants(&mut self, depth: usize, plugin: &str) -> bool {
        let whole = self.mark(&plugin.to_lowercase());
        !self.governs(depth) || whole || self.operations_of(plugin).next().is_some()
    }

    pub fn offers(&mut self, depth: usize, tool: &Tool) -> bool {
        let plugin = tool.id().plugin().to_lowercase();
        let single = self.mark(&format!("{plugin}__{}", tool.id().operation().to_lowercase()));
        // A long name is shown shortened, and may have been copied like that.
        let shown = tool.name().contains("__") && self.mark(&tool.name().to_lowercase());
        !self.governs(depth) || single || shown || self.entries.contains_key(&plugin)
    }

    /// Marks a plugin's entries as existing, for a plugin that was not loaded and whose operations are thus unknown.
    pub fn assume_exists(&mut self, plugin: &str) {
        self.mark(&plugin.to_lowercase());
        self.operations_of(plugin).for_each(|entry| entry.exists = true);
    }

    pub fn missing(&self) -> impl Iterator<Item = Diagnostic> {
        self.entries.values().filter(|entry| !entry.exists).map(|Entry { written, .. }| {
            let message =
                format!("'{}' is enabled, but is no plugin or plugin__operation here.", clip(written, 300));
            Diagnostic::new(DiagnosticKind::MissingEnabled(written.clone()), &self.origin, message)
        })
    }

    fn governs(&self, depth: usize) -> bool {
        Some(depth) <= self.depth
    }

    fn mark(&mut self, key: &str) -> bool {
        self.entries.get_mut(key).map(|entry| entry.exists = true).is_some()
    }

    fn operations_of(&mut self, plugin: &str) -> impl Iterator<Item = &mut Entry> {
        let prefix = format!("{}__", plugin.to_lowercase());
        let from_prefix = self.entries.range_mut(prefix.clone()..);
        from_prefix.take_while(move |(key, _)| key.starts_with(&prefix)).map(|(_, entry)| entry)
    }
}

/// A name as the folder compares it: in lower case, and without `component:`.
pub(super) fn normal_name(name: &str) -> String {
    let name = name.to_lowercase();
    name.strip_prefix("component:").unwrap_or(&name).to_owned()
}

fn parse(text: &str) -> Result<Vec<String>, String> {
    let refused = |why: &str| {
        format!(r#"it is not a JSON list of names, such as ["jq", "text__stats"]: {}."#, clip(why, 200))
    };
    let name = |element| match element {
        JsonValue::String(name) => Ok(name.into_owned()),
        _ => Err(refused("an entry is not text in quotes")),
    };
    // Comments and trailing commas are accepted, as editors allow them in settings.
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    match jsonc_parser::parse_to_value(text, &options).map_err(|error| refused(&error.to_string()))? {
        Some(JsonValue::Array(names)) => names.into_iter().map(name).collect(),
        _ => Err(refused("it does not start with `[`")),
    }
}
