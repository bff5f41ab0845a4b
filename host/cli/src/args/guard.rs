//! The arguments of `toolcell guard`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::Value;

#[derive(Args)]
pub struct Guard {
    /// How the model writes tool calls, such as hermes, or auto with --model. A wrong name lists the right ones
    #[arg(long, value_name = "NAME")]
    pub format: String,
    /// The model's name, for --format auto
    #[arg(long, value_name = "NAME", required_if_eq("format", "auto"))]
    pub model: Option<String>,
    /// A JSON list of the tools, in OpenAI's, Anthropic's or MCP's shape
    #[arg(long, value_name = "FILE")]
    pub tools: PathBuf,
    /// Feed this many bytes at a time, rounded up to whole characters [default: as they arrive]
    #[arg(long, value_name = "BYTES")]
    pub chunk: Option<NonZeroUsize>,
    /// `hold` keeps a call until it has passed; `stream` passes its arguments on as they come
    #[arg(long, default_value = "hold", ignore_case = true)]
    pub mode: Mode,
    /// Make path parameters absolute, from this folder
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// The prompt has opened the reasoning block
    #[arg(long)]
    pub in_reasoning: bool,
    /// The model did not end the text itself, as when it ran out of tokens
    #[arg(long)]
    pub cut_off: bool,
    /// Print each delta on a line
    #[arg(long)]
    pub events: bool,
    /// Pass the deltas through this detector of the folder too
    #[arg(long, value_name = "NAME")]
    pub detector: Vec<String>,
    /// Any other option of a detector, such as max_calls=3 or coerce=false
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pub set: Vec<(String, Value)>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mode {
    Hold,
    Stream,
}

/// Parses `KEY=VALUE`. A value that is not JSON is taken as a string.
fn setting(text: &str) -> Result<(String, Value), &'static str> {
    let (key, value) = text.split_once('=').ok_or("it must be a key, `=` and a value")?;
    Ok((key.trim().to_owned(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}
