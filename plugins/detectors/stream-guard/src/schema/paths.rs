//! Tells which parameters are paths of files, and makes those absolute.

use super::Shape;
use crate::json::Json;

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
/// Words that make a path one of another kind, as in `json_path` and `sort_dir`.
const OTHER_KINDS: [&str; 4] = ["json", "x", "key", "sort"];
const WEB_WORDS: [&str; 7] = ["url", "uri", "http", "api", "endpoint", "route", "request"];
const FILE_WORDS: [&str; 8] = ["file", "files", "folder", "directory", "dir", "disk", "local", "save"];
/// In a tool that has one of these parameters, `path` is part of a URL or lies on another machine.
const REMOTE_PARAMETERS: [&str; 7] =
    ["method", "host", "hostname", "base_url", "baseUrl", "origin", "domain"];

/// Guesses from the last word of a name such as `old_path`, `OUTPUT-DIR` or `targetDir`, and from its context.
pub(super) fn seems_a_file_path(tool: &str, object: &Shape, key: &str) -> bool {
    let mut before = words(key);
    let Some(last) = before.pop() else { return false };
    let is_whole_name = PATH_NAMES.contains(&&*[before.concat(), last.clone()].concat());
    match &*last {
        "path" | "dir" if OTHER_KINDS.contains(&&*before.concat()) => false,
        "path" | "paths" => !is_part_of_url(tool, object, key),
        last => is_whole_name || PATH_NAMES.contains(&last),
    }
}

/// The parameter's name counts most, then its description, and then the tool that it belongs to.
fn is_part_of_url(tool: &str, object: &Shape, key: &str) -> bool {
    let shape = object.member(key);
    let said = shape.all("description").chain(shape.all("format")).filter_map(Json::as_str);
    for text in [key, &Vec::from_iter(said).join(" "), tool] {
        let words = words(text);
        let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
        if has(&FILE_WORDS) || has(&WEB_WORDS) {
            return !has(&FILE_WORDS);
        }
    }
    key == "path" && REMOTE_PARAMETERS.iter().any(|other| object.declares(other))
}

/// Splits a text into lower-case words. A capital after a small letter starts a word too.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut was_small = false;
    for character in text.chars() {
        if was_small && character.is_uppercase() {
            spaced.push(' ');
        }
        was_small = character.is_lowercase();
        spaced.push(character.to_ascii_lowercase());
    }
    spaced.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

/// A blank, a URL or a part of one, `~`, a variable and a Windows drive are left as they are: only the tool knows
/// what they mean.
pub(super) fn make_absolute(path: &mut String, cwd: &str) {
    let has_drive = matches!(path.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..]);
    let has_query = path.split_once('?').is_some_and(|(_, query)| query.contains('='));
    let is_url = path.contains("://") || path.starts_with("www.") || has_query;
    if path.trim().is_empty() || is_url || path.starts_with(['~', '$', '%', '\\']) || has_drive {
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
