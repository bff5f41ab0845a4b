//! Prints results to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use serde_json::Value;
use toolcell::internal::log_diagnostic;
use toolcell::{Catalog, Tool};
use toolcell_catalog::internal::text::{clip, one_line};

/// Prints a reload report, as text on a terminal and otherwise as JSON. Returns whether the report is `ok`.
pub fn report(report: &Value, json: bool) -> Result<bool> {
    match report["text"].as_str() {
        Some(text) if !json && io::stdout().is_terminal() => print(text)?,
        _ => print(format_args!("{report:#}"))?,
    }
    Ok(report["ok"] == true)
}

/// Prints a result. A closed pipe is not an error: the reader has all that it wants.
pub fn print(line: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the result")
        }
        _ => Ok(()),
    }
}

/// Prints a message that is not a result, to standard error.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Quotes a word, if needed, so that a shell takes it literally.
pub fn quoted(word: impl Display) -> String {
    let word = word.to_string();
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:=@,".contains(c));
    if is_plain && !word.is_empty() { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// The first paragraph of a tool's description, on one line.
pub fn summary(tool: &Tool) -> String {
    one_line(&clip(tool.description().split("\n\n").next().unwrap_or_default(), 200))
}

pub fn log_diagnostics(catalog: &Catalog) {
    catalog.diagnostics().iter().for_each(log_diagnostic);
}
