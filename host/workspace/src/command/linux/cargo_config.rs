//! Keeps the tokens in Cargo's settings from commands. Cargo fails at settings that it cannot read, and needs the mirrors
//! that they name, so a command sees a copy without the tokens.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use toml::{Table, Value};

/// A file of Cargo's settings that has a token.
pub(super) struct CargoConfig {
    /// The file's path, with its links resolved.
    pub path: PathBuf,
    without_tokens: String,
}

impl CargoConfig {
    /// Returns `None` if the file has no token, and so may be read as it is.
    pub fn with_tokens(path: &Path) -> Option<Self> {
        let bytes = path.is_file().then(|| fs::read(path))?.ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let without_tokens = match text.parse::<Table>() {
            Ok(original) => {
                let mut table = original.clone();
                remove_tokens(&mut table);
                if table == original && !text.lines().any(is_token_in_comment) {
                    return None;
                }
                table.to_string()
            }
            // Cargo fails at this text as it would at the original, and shows it.
            Err(_) => "This file is withheld, since it is not valid TOML and may hold a token.\n".to_owned(),
        };
        Some(Self { path: path.to_owned(), without_tokens })
    }

    /// Writes the copy to a new file, so that no link is followed.
    pub fn write_copy(&self, copy: &Path) -> io::Result<()> {
        let _ = fs::remove_file(copy);
        File::create_new(copy)?.write_all(self.without_tokens.as_bytes())
    }
}

fn remove_tokens(table: &mut Table) {
    // A key that ends in `_TOKEN` is a variable in `[env]`.
    table.retain(|key, value| {
        !(key.ends_with("_TOKEN") || (value.is_str() && matches!(key, "token" | "secret-key")))
    });
    for (_, value) in table.iter_mut() {
        match value {
            Value::Table(inner) => remove_tokens(inner),
            Value::String(text) => {
                if let Some(bare) = without_user(text) {
                    *text = bare;
                }
            }
            _ => {}
        }
    }
}

/// Returns a URL without its user and password, if it has them. The user of an SSH URL is no secret.
fn without_user(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://").filter(|(scheme, _)| !scheme.ends_with("ssh"))?;
    let at = rest.split('/').next()?.rfind('@')?;
    Some(format!("{scheme}://{}", &rest[at + 1..]))
}

fn is_token_in_comment(line: &str) -> bool {
    let assignment = line.split_once('#').and_then(|(_, comment)| comment.split_once('='));
    assignment.is_some_and(|(key, _)| key.trim_end().ends_with("token"))
}
