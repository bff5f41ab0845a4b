//! Keeps the tokens in Cargo's settings from commands. Cargo fails at settings that it cannot read, and needs the mirrors
//! that they name, so a command sees a copy without the tokens.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use toml::{Table, Value};

/// A variable in `[env]` is taken for a secret if a word of its name ends in one of these.
const SECRET_WORDS: [&str; 10] = [
    "TOKEN",
    "KEY",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASS",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "AUTH",
];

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
    table.retain(|key, value| !(value.is_str() && matches!(key, "token" | "secret-key")));
    for (key, value) in table.iter_mut() {
        match (key.as_str(), &mut *value) {
            ("env", Value::Table(variables)) => variables.retain(|name, _| !is_secret_variable(name)),
            ("credential-provider", provider) => remove_arguments(provider),
            ("credential-alias", Value::Table(aliases)) => {
                aliases.iter_mut().for_each(|(_, provider)| remove_arguments(provider));
            }
            ("global-credential-providers", Value::Array(providers)) => {
                providers.iter_mut().for_each(remove_arguments);
            }
            _ => {}
        }
        match value {
            Value::Table(inner) => remove_tokens(inner),
            Value::String(text) => {
                if let Some(bare) = without_user(text) {
                    *text = bare;
                } else if key.to_ascii_lowercase().ends_with("proxy")
                    && let Some((_, address)) = text.rsplit_once('@')
                {
                    // A proxy needs no scheme.
                    *text = address.to_owned();
                }
            }
            _ => {}
        }
    }
}

fn is_secret_variable(name: &str) -> bool {
    name.to_ascii_uppercase().split(['_', '-']).any(|word| SECRET_WORDS.iter().any(|it| word.ends_with(it)))
}

/// Leaves only the program of a credential provider, since an argument may be the token.
fn remove_arguments(provider: &mut Value) {
    match provider {
        Value::String(line) => *line = line.split_whitespace().next().unwrap_or_default().to_owned(),
        Value::Array(words) => words.truncate(1),
        _ => {}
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_removed_and_other_settings_stay() {
        for (original, expected) in [
            ("http.proxy = 'me:hunter2@proxy:3128'", "http.proxy = 'proxy:3128'"),
            ("http.proxy = 'socks5://me:hunter2@proxy'", "http.proxy = 'socks5://proxy'"),
            ("registry.credential-provider = 'get hunter2'", "registry.credential-provider = 'get'"),
            ("credential-alias.own = ['get', 'hunter2']", "credential-alias.own = ['get']"),
            (
                "registry.global-credential-providers = ['cargo:token', 'get hunter2']",
                "registry.global-credential-providers = ['cargo:token', 'get']",
            ),
            (
                "env = { API_KEY = 'a', DB_PASSWORD = { value = 'b' }, GH_TOKEN = 'c', AUTHOR = 'me@home' }",
                "env.AUTHOR = 'me@home'",
            ),
        ] {
            let mut table: Table = original.parse().unwrap();
            remove_tokens(&mut table);
            assert_eq!(table, expected.parse::<Table>().unwrap(), "{original}");
        }
    }
}
