//! Reads the `envFile` of a server's entry.

use std::collections::BTreeMap;
use std::path::Path;

use crate::config::read;

/// Reads lines of `NAME=value`. As in VS Code, and unlike in the dotenv crates, a `$` in a value is only a `$`.
pub(super) fn read_env_file(path: &Path) -> Result<BTreeMap<String, String>, String> {
    let unusable =
        |why: &str| format!("its `envFile` {} is of no use: {}", path.display(), why.trim_end_matches('.'));
    let text = read::text(path).map_err(|why| unusable(&why))?;
    let mut variables = BTreeMap::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let line = rest.lines().next().unwrap_or_default();
        let mut used = line.len();
        if !line.starts_with('#') {
            let malformed = || {
                let number = text[..text.len() - rest.len()].matches('\n').count() + 1;
                unusable(&format!("line {number} must have the form NAME=value"))
            };
            let (name, _) = line.split_once('=').ok_or_else(malformed)?;
            let (value, after) = env_value(&rest[name.len() + 1..]).ok_or_else(malformed)?;
            variables.insert(name.strip_prefix("export ").unwrap_or(name).trim().to_owned(), value);
            used = rest.len() - after.len();
        }
        rest = rest[used..].trim_start();
    }
    Ok(variables)
}

/// The value at the start of `text`, and what follows it. A quoted value may have several lines.
fn env_value(text: &str) -> Option<(String, &str)> {
    let Some(quote) = text.trim_start_matches([' ', '\t']).chars().next().filter(|it| "\"'`".contains(*it))
    else {
        let (line, after) = text.split_once('\n').unwrap_or((text, ""));
        return Some((line.split(" #").next()?.trim().to_owned(), after));
    };
    let (_, quoted) = text.split_once(quote)?;
    let is_escaped = |at: usize| quote == '"' && quoted[..at].ends_with('\\');
    let (end, _) = quoted.match_indices(quote).find(|(at, _)| !is_escaped(*at))?;
    let (value, after) = (&quoted[..end], &quoted[end + 1..]);
    Some((
        if quote == '"' { value.replace("\\n", "\n").replace("\\\"", "\"") } else { value.to_owned() },
        after,
    ))
}
