//! Fills in defaults, fixes types, leaves out what is unset and cleans paths. No value is invented.

use super::check::fits;
use super::{Shape, Types, listed, paths};
use crate::json::{Json, Members};
use crate::options::Options;

/// What models write for a parameter that they mean to leave out.
const UNSET: [&str; 3] = ["", "None", "null"];
const ANNOTATIONS: [&str; 4] = ["title", "description", "default", "examples"];

pub(crate) struct Repair<'a> {
    pub options: &'a Options,
    tool: &'a str,
    /// Whether missing required members get their defaults. This is off inside a default, where a recursive schema
    /// would never end.
    fills_defaults: bool,
}

impl<'a> Repair<'a> {
    pub fn new(options: &'a Options, tool: &'a str) -> Self {
        Self { options, tool, fills_defaults: true }
    }

    /// Repairs the members of an object that is nested `depth` levels deep. The error tells the model why a repair
    /// would be a guess.
    pub fn object(&self, shape: &Shape, members: &mut Members, depth: usize) -> Result<(), String> {
        for (key, value) in members.iter_mut() {
            self.member(shape, key, value, depth)?;
        }
        members.retain(|key, value| !self.is_unset(shape, key, value));
        for key in shape.required().filter(|_| self.fills_defaults) {
            if !members.contains_key(key)
                && let Some(default) = self.default_of(shape, key, depth)
            {
                // An unknown key may be this one under a wrong name, whose value the default would override.
                if let Some(unknown) = members.keys().find(|it| !shape.knows(it)) {
                    return Err(format!(
                        "`{key}` is missing, and `{unknown:.100}` is not a parameter. Give `{key}` a value"
                    ));
                }
                members.insert(key.to_owned(), default);
            }
        }
        Ok(())
    }

    /// Returns a member's default, unless the member's own schema rejects it, as with null for a string.
    fn default_of(&self, object: &Shape, key: &str, depth: usize) -> Option<Json> {
        let schemas = object.member(key).schemas;
        let (schema, mut value) =
            schemas.iter().find_map(|(it, _)| Some((*it, it.get("default")?.clone())))?;
        Self { fills_defaults: false, ..*self }.member(object, key, &mut value, depth).ok()?;
        fits(object.root, schema, &value, 0).then_some(value)
    }

    pub fn member(&self, object: &Shape, key: &str, value: &mut Json, depth: usize) -> Result<(), String> {
        if matches!(value, Json::String(_) | Json::Array(_) | Json::Object(_)) {
            self.value(&object.member(key), value, self.names_a_path(object, key), depth + 1)?;
        }
        Ok(())
    }

    /// Whether a repaired value is a placeholder, such as `None`, for an optional parameter whose schema rejects it.
    pub fn is_unset(&self, object: &Shape, key: &str, value: &Json) -> bool {
        let says_nothing = match value {
            Json::String(text) if UNSET.contains(&text.trim()) => {
                text == text.trim() || !takes_any_text(&object.member(key))
            }
            value => *value == Json::Null,
        };
        says_nothing
            && self.options.coerce
            && object.required().all(|required| required != key)
            && !object.member(key).accepts(value, 0)
    }

    /// Whether repair leaves every string value of this parameter unchanged.
    pub fn keeps_strings(&self, object: &Shape, key: &str) -> bool {
        let shape = object.member(key);
        !self.is_path(&shape, self.names_a_path(object, key))
            && (!self.options.coerce || takes_any_text(&shape))
            && UNSET.iter().all(|text| !self.is_unset(object, key, &Json::String((*text).to_owned())))
    }

    fn value(
        &self,
        shape: &Shape,
        value: &mut Json,
        is_named_a_path: bool,
        depth: usize,
    ) -> Result<(), String> {
        let is_listed = |value: &Json| {
            shape.all("enum").flat_map(Json::items).chain(shape.all("const")).any(|it| it == value)
        };
        if let Json::String(text) = &*value
            && self.options.coerce
            && !takes_any_text(shape)
            && !is_listed(value)
            && let Ok(meant) =
                Types::of(shape).value_of(text, (self.options.max_depth + 1).saturating_sub(depth))
        {
            *value = meant;
        }
        match value {
            Json::String(path) if self.is_path(shape, is_named_a_path) => {
                if let Some(cwd) = &self.options.cwd {
                    paths::make_absolute(path, cwd);
                }
            }
            Json::Object(members) => self.object(&shape.narrowed_to(members), members, depth)?,
            Json::Array(items) => {
                let tuples =
                    shape.schemas.iter().flat_map(|(it, _)| [listed(it, "prefixItems"), listed(it, "items")]);
                let first_alike = tuples.map(<[_]>::len).max().unwrap_or(0);
                let mut item_shape = shape.item(0);
                for (position, item) in items.iter_mut().enumerate() {
                    if (1..=first_alike).contains(&position) {
                        item_shape = shape.item(position);
                    }
                    self.value(&item_shape, item, is_named_a_path, depth + 1)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn names_a_path(&self, object: &Shape, key: &str) -> bool {
        self.options.cwd.is_some()
            && match &self.options.path_parameters {
                Some(named) => named.iter().any(|it| it == key),
                None => paths::seems_a_file_path(self.tool, object, key),
            }
    }

    fn is_path(&self, shape: &Shape, is_named_so: bool) -> bool {
        let is_marked =
            |format: &Json| matches!(format.as_str(), Some("path" | "file-path" | "directory-path"));
        self.options.cwd.is_some()
            && (is_named_so || shape.all("format").any(is_marked))
            && shape.all("enum").chain(shape.all("const")).next().is_none()
    }
}

fn takes_any_text(shape: &Shape) -> bool {
    let has = |schema: &Json, keywords: &[&str]| keywords.iter().any(|it| schema.get(it).is_some());
    let is_open = |&(schema, is_sure): &(&Json, bool)| {
        let is_open_branch = !is_sure
            && *schema != Json::Bool(false)
            && schema.members().is_none_or(|it| it.keys().all(|key| ANNOTATIONS.contains(&key.as_str())));
        is_open_branch
            || (Types::declared(schema).is_some_and(Types::has_string) && !has(schema, &["enum", "const"]))
    };
    shape.schemas.iter().any(is_open) || Types::of(shape).is_text()
}
