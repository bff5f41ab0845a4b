//! Results go to standard output, and all else to the log.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use serde_json::Value;
use toolcell::Tool;
use toolcell_catalog::internal::text::{clip, one_line};

/// Prints a reload report, in lines for a terminal and otherwise as JSON, and says whether it is `ok`.
pub fn report(report: &Value, json: bool) -> Result<bool> {
    match report["text"].as_str().filter(|_| !json && io::stdout().is_terminal()) {
        Some(lines) => print(lines)?,
        None => print(format_args!("{report:#}"))?,
    }
    Ok(report["ok"] == true)
}

/// A closed pipe is no error: the reader has all that it wants.
pub fn print(line: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the result")
        }
        _ => Ok(()),
    }
}

/// Tells the user something that is no result.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A word that a shell takes as it is.
pub fn quoted(word: impl Display) -> String {
    let word = word.to_string();
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:=@,".contains(c));
    if is_plain && !word.is_empty() { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// The first paragraph of a tool's description, on one line.
pub fn summary(tool: &Tool) -> String {
    one_line(&clip(tool.description().split("\n\n").next().unwrap_or_default(), 200))
}
