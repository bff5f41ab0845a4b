//! Finds a file whose name looks the same as the one that was typed, but has other code points.
//!
//! macOS decomposes accents, and puts a narrow space or a curly apostrophe in a screenshot's name. Such a name
//! looks just like the one that a person or a model types.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use toolcell_sdk::Result;
use unicode_normalization::UnicodeNormalization;

/// The name with composed accents, plain spaces and straight apostrophes.
pub fn as_typed(name: &str) -> String {
    if name.is_ascii() {
        return name.to_owned();
    }
    let plain = |character: char| match character {
        '\u{2018}' | '\u{2019}' => '\'',
        space if space.is_whitespace() && !space.is_ascii() => ' ',
        other => other,
    };
    name.nfc().map(plain).collect()
}

/// The path below a folder, with each part spelled as it is on the disk. A part that is not there stays as given.
pub fn on_disk(folder: &Path, below: &Path) -> Result<PathBuf> {
    let mut path = folder.to_owned();
    for part in below {
        let name = stored_name(&path, part)?;
        path.push(name.as_deref().map_or(part, OsStr::new));
    }
    Ok(path)
}

/// The name's spelling on disk. Returns `None` if the name exists as given, or if no name looks like it.
fn stored_name(folder: &Path, name: &OsStr) -> Result<Option<String>> {
    let given = name.to_string_lossy();
    let has_one_spelling = given.is_ascii() && !given.contains([' ', '\'']);
    if has_one_spelling || fs::symlink_metadata(folder.join(name)).is_ok() {
        return Ok(None);
    }
    let wanted = as_typed(&given);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut alike = Vec::from_iter(names.filter(|name| as_typed(name) == wanted));
    if alike.len() > 1 {
        let escaped = Vec::from_iter(alike.iter().take(5).map(|name| name.escape_default().to_string()));
        return Err(format!(
            "{} has several names that look like '{given}': {}; give one exactly as `list` does",
            folder.display(),
            escaped.join(", ")
        )
        .into());
    }
    Ok(alike.pop())
}
