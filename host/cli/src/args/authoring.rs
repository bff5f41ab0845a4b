//! The commands that create, build, inspect and debug a plugin.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use super::CallLimits;

#[derive(Subcommand)]
pub enum AuthorCommand {
    /// Make a plugin project, with a tool, a test and a copy of the SDK
    New {
        /// Its folder, whose name becomes the plugin's
        #[arg(value_name = "NAME", value_parser = project_folder)]
        folder: PathBuf,
        /// Its language
        #[arg(long, default_value = "rust", ignore_case = true)]
        lang: Language,
    },
    /// Build a plugin project, check that the plugin loads, and print its path
    Build(Build),
    /// Show a plugin's world, operations, imports, digest and the grants that it asks for
    Inspect(Inspect),
    /// Build a plugin project whenever it changes, and serve the plugin over MCP and in the console
    Dev(Dev),
    /// Repeat a recorded call, with no grants and no network, and print its result as JSON
    Replay(Replay),
}

#[derive(Args)]
pub struct Dev {
    /// The project, or a folder inside it
    #[arg(value_name = "DIR", default_value = ".")]
    pub folder: PathBuf,
    /// Where to serve MCP, REST and the console
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub listen: String,
    /// Speak MCP on standard input and output instead
    #[arg(long, conflicts_with = "listen")]
    pub stdio: bool,
    /// Build a Rust plugin with debug information, so that a backtrace has files and lines
    #[arg(long)]
    pub debug: bool,
}

#[derive(Args)]
pub struct Replay {
    /// A file from `call --record` or from a server, or the id of a recording in the database
    pub file: PathBuf,
    /// Run this component in place of the recorded one, and say where it first departs from the recording
    #[arg(long, value_name = "FILE")]
    pub plugin: Option<PathBuf>,
    /// Compile several times sooner, to slower code. Only for your own plugin: this compiler is less safe
    #[arg(long)]
    pub quick: bool,
    #[command(flatten)]
    pub limits: CallLimits,
}

#[derive(Args)]
pub struct Inspect {
    /// A .wasm file, an OpenAPI document, Wassette's policy.yaml, or the name of a plugin in the folder
    pub file: PathBuf,
    /// Print JSON, with each operation's schemas
    #[arg(long)]
    pub json: bool,
    /// Print only the sidecar to start from
    #[arg(long, conflicts_with = "json")]
    pub sidecar: bool,
    /// Give that sidecar the grants of this Wassette policy
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
}

#[derive(Args)]
pub struct Build {
    /// The project, or a folder inside it
    #[arg(value_name = "DIR", default_value = ".")]
    pub folder: PathBuf,
    /// Build again whenever a file of the project changes
    #[arg(long)]
    pub watch: bool,
    /// Build and compile several times sooner, to slower code. Only for your own plugin: this compiler is less safe
    #[arg(long)]
    pub quick: bool,
    /// Build a Rust plugin with debug information, so that a backtrace has files and lines
    #[arg(long)]
    pub debug: bool,
    /// Where NAME.wasm goes, such as a running server's plugin folder [default: dist in the project]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    /// JavaScript or TypeScript
    #[value(aliases = ["ts", "javascript", "typescript"])]
    Js,
}

/// The name must suit a plugin, a crate, and a package of Python or npm.
fn project_folder(text: &str) -> Result<PathBuf, &'static str> {
    let folder = PathBuf::from(text);
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_bounded = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.ends_with(|c: char| c.is_ascii_alphanumeric());
    if name.starts_with("toolcell-sdk") {
        return Err("that name is the SDK's");
    }
    if is_bounded && toolcell_catalog::internal::check_name(name).is_ok() {
        return Ok(folder);
    }
    Err(
        "a plugin's name has letters, digits, - and _. It starts with a letter, and ends with a letter or a digit",
    )
}
