//! The command line. Its doc comments are the help.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use toolcell::{EnvId, Limits, TenantId};
use toolcell_catalog::text::{parse_duration, parse_size};
use tracing_subscriber::filter::Targets;

/// Runs an AI agent's tools as sandboxed WebAssembly components.
#[derive(Parser)]
#[command(
    name = "toolcell",
    version,
    after_help = "Exit status: 0 success, 1 the call or check failed, 2 wrong usage."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Options {
    /// The plugin folder [default: toolcell/plugins in your data folder]
    #[arg(long, global = true, value_name = "DIR", env = "TOOLCELL_PLUGINS")]
    pub plugins: Option<PathBuf>,
    /// Whose tools and instances to use
    #[arg(long, global = true, default_value = "default")]
    pub tenant: TenantId,
    /// Which of the tenant's environments
    #[arg(long, global = true, default_value = "default")]
    pub env: EnvId,
    /// Where compiled code is kept [default: toolcell in your cache folder]
    #[arg(long, global = true, value_name = "DIR", env = "TOOLCELL_CACHE")]
    pub cache: Option<PathBuf>,
    /// What is logged to standard error
    #[arg(
        long,
        global = true,
        value_name = "FILTER",
        env = "TOOLCELL_LOG",
        default_value = "error,toolcell=info"
    )]
    pub log: Targets,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the catalog
    List {
        /// Print JSON, with each tool's parameter schema
        #[arg(long)]
        json: bool,
    },
    /// Call a tool and print its result as JSON
    Call(Call),
    /// Load the folder, with every tenant's files, and report what is wrong
    Check {
        /// Print JSON, which is the default unless the output is a terminal
        #[arg(long)]
        json: bool,
    },
    /// Serve the catalog to an MCP client
    Serve {
        /// Speak MCP on standard input and output
        #[arg(long, required = true)]
        stdio: bool,
    },
}

#[derive(Args)]
pub struct Call {
    /// The plugin, such as jq
    pub plugin: String,
    /// Its operation, such as query
    pub operation: String,
    /// The arguments as a JSON object, or - to read them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    pub arguments: String,
    /// The time limit, such as 200ms. Compiling does not count
    #[arg(long, value_name = "TIME", value_parser = |text: &str| parse_duration(text, Limits::MAX.timeout))]
    pub timeout: Option<Duration>,
    /// The fuel limit: about one for each WebAssembly instruction
    #[arg(long, value_name = "N", value_parser = |text: &str| text.replace('_', "").parse::<u64>())]
    pub fuel: Option<u64>,
    /// The memory limit, such as 16MiB
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size(text, Limits::MAX.memory))]
    pub memory: Option<u64>,
    /// Print the fuel, time and memory used to standard error
    #[arg(long)]
    pub usage: bool,
}
