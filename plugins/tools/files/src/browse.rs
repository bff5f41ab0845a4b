//! Lists and searches folders, within bounds.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use serde::Serialize;
use toolcell_sdk::{Error, JsonSchema, Result};
use walkdir::{DirEntry, WalkDir};

use crate::encoding::{Encoding, decode_file};
use crate::folders::{Folders, explain};
use crate::host;
use crate::reading::read_whole;
use crate::spelling::as_typed;

const MAX_ENTRIES: usize = 500;
const MAX_MATCHES: usize = 200;
const MAX_VISITED: usize = 50_000;
const MAX_SEARCHED_BYTES: usize = 64 << 20;
const LINE_CHARS: usize = 300;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Listing {
    pub folder: PathBuf,
    pub entries: Vec<Entry>,
    /// If there may be more, the `start` that gives them.
    pub next_start: Option<usize>,
    /// How many folders could not be read, and names were left out for not being UTF-8.
    pub skipped: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Entry {
    /// From the folder that was listed.
    pub path: String,
    /// `file`, `folder`, `link` or `other`.
    pub r#type: &'static str,
    /// The bytes of a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Matches {
    pub matches: Vec<Match>,
    /// Whether the search stopped early. Narrow it to see the rest.
    pub truncated: bool,
    /// How many files were binary, over 8 MiB or unreadable, or have a name that is not UTF-8.
    pub skipped: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Match {
    pub path: String,
    pub line: usize,
    /// The line, or the part of a long one that has the match.
    pub text: String,
}

pub fn list(
    folders: &Folders,
    path: &str,
    depth: usize,
    pattern: Option<&str>,
    start: usize,
) -> Result<Listing> {
    let folder = folders.to_read(path)?;
    let pattern = compile(pattern)?;
    if !fs::metadata(&folder).map_err(explain(&folder))?.is_dir() {
        return Err(format!("{} is not a folder; read it instead", folder.display()).into());
    }
    fs::read_dir(&folder).map_err(explain(&folder))?;
    let mut entries = Vec::new();
    let mut next_start = None;
    let mut skipped = 0;
    // Resets the count of names that are not UTF-8, since resolving the path may have listed other folders.
    host::take_unlisted();
    for (index, entry) in walk(&folder, depth).skip(1).enumerate().skip(start) {
        if entries.len() == MAX_ENTRIES || index - start == MAX_VISITED {
            next_start = Some(index);
            break;
        }
        match entry {
            Ok(entry) if matches_pattern(pattern.as_ref(), &entry, &folder) => {
                entries.push(describe(&entry, &folder))
            }
            Ok(_) => {}
            Err(_) => skipped += 1,
        }
    }
    Ok(Listing { folder, entries, next_start, skipped: skipped + host::take_unlisted() as usize })
}

pub fn search(
    folders: &Folders,
    path: &str,
    pattern: Option<&str>,
    text: &str,
    ignore_case: bool,
) -> Result<Matches> {
    let root = folders.to_read(path)?;
    let pattern = compile(pattern)?;
    fs::metadata(&root).map_err(explain(&root))?;
    if text.is_empty() || text.contains('\n') {
        return Err(
            Error::new("search for a part of one line").field("/text", "must be one line, and not empty")
        );
    }
    let fold = |text: &str| if ignore_case { text.to_lowercase() } else { text.to_owned() };
    let wanted = fold(text);
    let mut found = Matches::default();
    let mut searched = 0;
    host::take_unlisted();
    for (index, entry) in walk(&root, usize::MAX).enumerate() {
        found.skipped += host::take_unlisted() as usize;
        if index == MAX_VISITED || searched > MAX_SEARCHED_BYTES {
            return Ok(Matches { truncated: true, ..found });
        }
        let is_wanted =
            |entry: &DirEntry| entry.path().is_file() && matches_pattern(pattern.as_ref(), entry, &root);
        if entry.as_ref().is_ok_and(|entry| !is_wanted(entry)) {
            continue;
        }
        let file = entry.ok().and_then(|entry| Some((read_whole(entry.path()).ok()?, entry)));
        searched += file.as_ref().map_or(0, |(bytes, _)| bytes.len());
        let decoded = file.as_ref().and_then(|(bytes, entry)| Some((text_in(bytes)?, entry)));
        let Some((content, entry)) = decoded else {
            found.skipped += 1;
            continue;
        };
        let folded = fold(&content);
        if !folded.contains(&wanted) {
            continue;
        }
        for ((text, folded), line) in content.lines().zip(folded.lines()).zip(1..) {
            let Some(column) = folded.find(&wanted) else { continue };
            if found.matches.len() == MAX_MATCHES {
                return Ok(Matches { truncated: true, ..found });
            }
            let chars_before = if text.len() > LINE_CHARS { folded[..column].chars().count() } else { 0 };
            let text =
                text.chars().skip(chars_before.saturating_sub(LINE_CHARS / 3)).take(LINE_CHARS).collect();
            found.matches.push(Match { path: entry.path().to_string_lossy().into_owned(), line, text });
        }
    }
    Ok(found)
}

/// Returns a file's text, or `None` if the file is binary.
fn text_in(bytes: &[u8]) -> Option<Cow<'_, str>> {
    if Encoding::of(bytes).unit() == 1 && bytes.contains(&0) {
        return None;
    }
    Some(decode_file(bytes).0).filter(|text| !text.contains('\0'))
}

/// Walks the root and its contents, sorted by name. Links to folders are not followed, so there are no loops.
fn walk(root: &Path, depth: usize) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    let is_in_git =
        |entry: &DirEntry| entry.depth() > 1 && entry.path().parent().is_some_and(|it| it.ends_with(".git"));
    WalkDir::new(root)
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(move |entry| !is_in_git(entry))
}

fn compile(pattern: Option<&str>) -> Result<Option<Pattern>> {
    let invalid = |why: &str| Error::new(format!("the pattern cannot be used: {why}")).field("/pattern", why);
    let Some(pattern) = pattern else { return Ok(None) };
    if pattern.contains('{') && pattern.contains(',') {
        return Err(invalid("{a,b} is not supported; make one call for each"));
    }
    Pattern::new(&comparable(pattern.trim_start_matches("./"))).map(Some).map_err(|error| invalid(error.msg))
}

fn matches_pattern(pattern: Option<&Pattern>, entry: &DirEntry, root: &Path) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    pattern.is_none_or(|pattern| {
        let compared = match pattern.as_str() {
            absolute if absolute.starts_with('/') => entry.path(),
            relative if relative.contains('/') => below(root, entry),
            _ => Path::new(entry.file_name()),
        };
        pattern.matches_with(&comparable(&compared.to_string_lossy()), options)
    })
}

/// Normalises a name for matching, since `glob` ignores case only in ASCII. Each letter is lowered alone, since a final
/// sigma would otherwise depend on what follows it.
fn comparable(text: &str) -> String {
    as_typed(text).chars().flat_map(char::to_lowercase).collect()
}

fn below<'a>(root: &Path, entry: &'a DirEntry) -> &'a Path {
    entry.path().strip_prefix(root).unwrap_or(entry.path())
}

fn describe(entry: &DirEntry, root: &Path) -> Entry {
    let (r#type, size) = match entry.file_type() {
        kind if kind.is_file() => ("file", entry.metadata().ok().map(|file| file.len())),
        kind if kind.is_dir() => ("folder", None),
        kind if kind.is_symlink() => ("link", None),
        _ => ("other", None),
    };
    Entry { path: below(root, entry).to_string_lossy().into_owned(), r#type, size }
}
