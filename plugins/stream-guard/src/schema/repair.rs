//! Fills in defaults, mends types and cleans paths. No value is invented.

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

pub(crate) struct Repair<'a>(pub &'a Options);

impl Repair<'_> {
    /// Mends the members of an object, which is at this depth.
    pub fn object(&self, shape: &Shape, members: &mut Members, depth: usize) {
        for (key, value) in &mut *members {
            self.member(shape, key, value, depth);
        }
        for key in shape.required() {
            if !members.contains_key(key) {
                members
                    .extend(shape.member(key).all("default").next().map(|it| (key.to_owned(), it.clone())));
            }
        }
    }

    pub fn member(&self, object: &Shape, key: &str, value: &mut Json, depth: usize) {
        if matches!(value, Json::String(_) | Json::Array(_) | Json::Object(_)) {
            let shape = object.member(key);
            self.value(&shape, value, self.is_path(key, &shape), depth + 1);
        }
    }

    /// Whether any string would come out of [`member`](Self::member) as it went in.
    pub fn keeps_strings(&self, object: &Shape, key: &str) -> bool {
        let shape = object.member(key);
        !self.is_path(key, &shape) && (!self.0.coerce || takes_any_text(&shape))
    }

    fn value(&self, shape: &Shape, value: &mut Json, is_path: bool, depth: usize) {
        let is_listed = |value: &Json| {
            shape.all("enum").flat_map(Json::items).chain(shape.all("const")).any(|it| it == value)
        };
        if let Json::String(text) = &*value
            && self.0.coerce
            && !takes_any_text(shape)
            && !is_listed(value)
            && let Ok(meant) = Types::of(shape).value_of(text, (self.0.max_depth + 1).saturating_sub(depth))
        {
            *value = meant;
        }
        match value {
            Json::String(path) if is_path => self.0.cwd.iter().for_each(|cwd| make_absolute(path, cwd)),
            Json::Object(members) => self.object(shape, members, depth),
            Json::Array(items) => {
                let tuples =
                    shape.schemas.iter().flat_map(|(it, _)| [listed(it, "prefixItems"), listed(it, "items")]);
                let (first_alike, mut item_shape) =
                    (tuples.map(<[_]>::len).max().unwrap_or(0), shape.item(0));
                for (position, item) in items.iter_mut().enumerate() {
                    if (1..=first_alike).contains(&position) {
                        item_shape = shape.item(position);
                    }
                    self.value(&item_shape, item, is_path, depth + 1);
                }
            }
            _ => {}
        }
    }

    fn is_path(&self, key: &str, shape: &Shape) -> bool {
        let is_marked = || {
            shape.all("format").any(|it| matches!(it.as_str(), Some("path" | "file-path" | "directory-path")))
        };
        let is_named = || {
            self.0
                .path_parameters
                .as_ref()
                .map_or_else(|| sounds_like_path(key), |it| it.iter().any(|it| it == key))
        };
        self.0.cwd.is_some() && shape.all("enum").next().is_none() && (is_marked() || is_named())
    }
}

fn takes_any_text(shape: &Shape) -> bool {
    let is_open = |(schema, _): &(&Json, bool)| {
        Types::declared(schema).is_some_and(Types::has_string)
            && schema.get("enum").or(schema.get("const")).is_none()
    };
    shape.schemas.iter().any(is_open) || Types::of(shape).is_text()
}

/// Judges by the last word of a name such as `old_path`, `file-name` or `targetDir`.
fn sounds_like_path(key: &str) -> bool {
    let last_word = key
        .rfind(|it: char| it.is_ascii_uppercase() || it == '_' || it == '-')
        .filter(|_| key != key.to_uppercase());
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let (first, last) = key.split_at(last_word.unwrap_or(0));
    let is_other_path = ["json", "url", "uri", "x", "key", "api"].contains(&&*plain(first));
    !is_other_path && [plain(key), plain(last)].iter().any(|word| PATH_NAMES.contains(&word.as_str()))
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
