//! Fills in defaults, mends types and cleans paths. No value is invented.

use super::check::fits;
use super::{Shape, Types, listed};
use crate::json::{Json, Members};
use crate::options::Options;

const PATH_NAMES: [&str; 11] = [
    "path",
    "paths",
    "file",
    "files",
    "filename",
    "filepath",
    "dir",
    "directory",
    "folder",
    "cwd",
    "workdir",
];
const OTHER_NAMES: [&str; 7] = ["jsonpath", "urlpath", "uripath", "xpath", "keypath", "apipath", "sortdir"];
const ANNOTATIONS: [&str; 4] = ["title", "description", "default", "examples"];

pub(crate) struct Repair<'a> {
    pub options: &'a Options,
    /// Off within a default, where a recursive schema would never let it end.
    backfills: bool,
}

impl<'a> Repair<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, backfills: true }
    }

    /// Mends the members of an object, which is at this depth.
    pub fn object(&self, shape: &Shape, members: &mut Members, depth: usize) {
        for (key, value) in &mut *members {
            self.member(shape, key, value, depth);
        }
        for key in shape.required().filter(|_| self.backfills) {
            if !members.contains_key(key) {
                members.extend(self.default_of(shape, key, depth).map(|it| (key.to_owned(), it)));
            }
        }
    }

    /// One that its own schema refuses, such as null for a string, is none.
    fn default_of(&self, object: &Shape, key: &str, depth: usize) -> Option<Json> {
        let schemas = object.member(key).schemas;
        let (schema, mut value) =
            schemas.iter().find_map(|(it, _)| Some((*it, it.get("default")?.clone())))?;
        Self { backfills: false, ..*self }.member(object, key, &mut value, depth);
        fits(object.root, schema, &value).then_some(value)
    }

    pub fn member(&self, object: &Shape, key: &str, value: &mut Json, depth: usize) {
        if matches!(value, Json::String(_) | Json::Array(_) | Json::Object(_)) {
            self.value(&object.member(key), value, self.names_a_path(key), depth + 1);
        }
    }

    /// Whether any string would come out of [`member`](Self::member) as it went in.
    pub fn keeps_strings(&self, object: &Shape, key: &str) -> bool {
        let shape = object.member(key);
        !self.is_path(&shape, self.names_a_path(key)) && (!self.options.coerce || takes_any_text(&shape))
    }

    fn value(&self, shape: &Shape, value: &mut Json, is_named_a_path: bool, depth: usize) {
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
                self.options.cwd.iter().for_each(|cwd| make_absolute(path, cwd))
            }
            Json::Object(members) => self.object(&shape.narrowed_to(members), members, depth),
            Json::Array(items) => {
                let tuples =
                    shape.schemas.iter().flat_map(|(it, _)| [listed(it, "prefixItems"), listed(it, "items")]);
                let (first_alike, mut item_shape) =
                    (tuples.map(<[_]>::len).max().unwrap_or(0), shape.item(0));
                for (position, item) in items.iter_mut().enumerate() {
                    if (1..=first_alike).contains(&position) {
                        item_shape = shape.item(position);
                    }
                    self.value(&item_shape, item, is_named_a_path, depth + 1);
                }
            }
            _ => {}
        }
    }

    fn names_a_path(&self, key: &str) -> bool {
        let named = self.options.path_parameters.as_ref();
        self.options.cwd.is_some()
            && named.map_or_else(|| sounds_like_path(key), |it| it.iter().any(|it| it == key))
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

/// Judges by the last word of a name such as `old_path`, `OUTPUT-DIR` or `targetDir`.
fn sounds_like_path(key: &str) -> bool {
    let has_humps = key != key.to_uppercase();
    let last_word = key.rfind(|it: char| (has_humps && it.is_ascii_uppercase()) || it == '_' || it == '-');
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let words = [plain(key), plain(&key[last_word.unwrap_or(0)..])];
    !OTHER_NAMES.contains(&&*words[0]) && words.iter().any(|word| PATH_NAMES.contains(&word.as_str()))
}

/// A blank, a URL, `~` and a Windows drive are left as they are: only the tool knows what they mean.
fn make_absolute(path: &mut String, cwd: &str) {
    let has_drive = matches!(path.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..]);
    if path.trim().is_empty() || path.contains("://") || path.starts_with('~') || has_drive {
        return;
    }
    let mut parts = Vec::new();
    for part in if path.starts_with('/') { "" } else { cwd }.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    *path = format!("/{}", parts.join("/"));
}
