//! The command line. Its doc comments are the help.

pub mod address;
pub mod authoring;
pub mod delivery;
pub mod guard;
pub mod managing;
pub mod people;
pub mod program;
pub mod serving;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use toolcell::{EnvId, Limits, Offer, TenantId};
use toolcell_catalog::internal::check_user;
use toolcell_catalog::internal::text::{parse_duration, parse_size};
use tracing_subscriber::filter::Targets;

use self::guard::Guard;
use self::people::{Approvals, Secrets, Tenants};
use self::program::Program;
use self::serving::{Keys, Reload, Serve};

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

#[derive(Args, Clone)]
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
    /// The end user that calls, a key, a secret, an export or an erasure are for
    #[arg(long, global = true, value_parser = |text: &str| check_user(text).map(|()| text.to_owned()))]
    pub user: Option<String>,
    /// How a server, a key or a listing offers the tools: any of tools, search and code [default: tools]
    #[arg(long, global = true, value_name = "WAYS")]
    offer: Vec<Offer>,
    /// Where compiled code is kept [default: toolcell in your cache folder]
    #[arg(long, global = true, value_name = "DIR", env = "TOOLCELL_CACHE")]
    pub cache: Option<PathBuf>,
    /// The settings of the whole server, a toolcell.toml
    #[arg(long, global = true, value_name = "FILE", env = "TOOLCELL_CONFIG")]
    pub config: Option<PathBuf>,
    /// The folder of the SQLite database [default: toolcell/data in your data folder]
    #[arg(long, global = true, value_name = "DIR", env = "TOOLCELL_DATA")]
    pub data: Option<PathBuf>,
    /// Another database: postgres://USER:PASSWORD@HOST/NAME or sqlite:PATH
    #[arg(long, global = true, value_name = "URL", env = "TOOLCELL_DATABASE", hide_env_values = true)]
    pub database: Option<String>,
    /// What is logged to standard error
    #[arg(
        long,
        global = true,
        value_name = "FILTER",
        env = "TOOLCELL_LOG",
        default_value = "error,toolcell=info,rmcp=off"
    )]
    pub log: Targets,
    /// How it is written
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        env = "TOOLCELL_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub log_format: LogFormat,
    #[arg(skip)]
    pub program: Program,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Workspace options")]
pub struct WorkspaceArgs {
    /// Offer code_exec in this folder, to --tenant. With {tenant} or {env} in it, each scope has its own
    #[arg(long, value_name = "DIR", value_parser = workspace_folder)]
    pub workspace: Option<PathBuf>,
    /// What plans may do there, beside reading
    #[arg(long, value_name = "RIGHTS", value_delimiter = ',', ignore_case = true)]
    pub allow: Vec<WorkspacePermission>,
    /// Run their commands with all of your rights, where the system cannot confine them
    #[arg(long)]
    pub unconfined: bool,
    /// Offer the nested tools by themselves too: all that are allowed, or those named
    #[arg(long, value_name = "NAMES", value_delimiter = ',', num_args = 0..=1, require_equals = true)]
    #[arg(value_parser = NESTED_TOOLS, default_missing_values = NESTED_TOOLS, ignore_case = true)]
    pub workspace_tools: Option<Vec<String>>,
}

const NESTED_TOOLS: [&str; 6] = ["read", "list", "search", "apply_patch", "ast_search", "bash"];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum WorkspacePermission {
    /// Patches, and commands' writes
    Write,
    /// Commands
    Run,
    /// The network, for commands
    Network,
}

fn workspace_folder(text: &str) -> Result<PathBuf, String> {
    let folder = std::path::absolute(text).map_err(|error| error.to_string())?;
    let is_pattern = text.contains("{tenant}") || text.contains("{env}");
    if is_pattern || folder.is_dir() { Ok(folder) } else { Err("there is no such folder".to_owned()) }
}

impl Options {
    /// The defaults, with nothing from a command line or from variables.
    pub fn of_program(program: Program) -> Result<Self, clap::Error> {
        let command = Self::augment_args(clap::Command::new("toolcell")).mut_args(|it| it.env(None));
        Ok(Self { program, ..Self::from_arg_matches(&command.try_get_matches_from(["toolcell"])?)? })
    }

    /// All that `--offer` names, however often it is given.
    pub fn offer(&self) -> Option<Offer> {
        self.offer.iter().copied().reduce(std::ops::BitOr::bitor)
    }
}

impl Cli {
    /// Parses the command line, or exits with the reason why it is wrong.
    pub fn read(program: Program, arguments: impl IntoIterator<Item = OsString>) -> Self {
        let mut cli = Self::parse_from(["toolcell".into()].into_iter().chain(arguments));
        cli.options.program = program;
        if cli.options.user.is_some()
            && let Some(why) = cli.command.why_no_user()
        {
            Self::command()
                .error(ErrorKind::ArgumentConflict, format!("--user cannot be used here: {why}"))
                .exit();
        }
        if cli.options.offer().is_some() && !cli.command.takes_offer() {
            let message = "--offer is for serve, connect, list, call and keys create";
            Self::command().error(ErrorKind::ArgumentConflict, message).exit();
        }
        cli
    }
}

impl Command {
    /// Says why `--user` is refused. If it were ignored, a change for all could be taken for one user's.
    fn why_no_user(&self) -> Option<&'static str> {
        match self {
            Self::Serve(Serve { listen: Some(_), .. }) => {
                Some("over HTTP, a user comes from a token, a key or the header Toolcell-User")
            }
            Self::List { .. }
            | Self::AuthorCommand(authoring::AuthorCommand::Dev(authoring::Dev { stdio: true, .. }))
            | Self::Call(_)
            | Self::Run(_)
            | Self::Exec { .. }
            | Self::Guard(_)
            | Self::Serve(_)
            | Self::Secrets(_)
            | Self::Keys(Keys::Create(_))
            | Self::Tenants(Tenants::Export { .. } | Tenants::Erase { .. })
            | Self::PluginCommand(managing::PluginCommand::Connect(_)) => None,
            _ => Some("this command is for all users alike"),
        }
    }

    fn takes_offer(&self) -> bool {
        matches!(
            self,
            Self::List { .. }
                | Self::Call(_)
                | Self::Run(_)
                | Self::Serve(_)
                | Self::Keys(Keys::Create(_))
                | Self::PluginCommand(managing::PluginCommand::Connect(_))
        )
    }

    pub fn workspace(&self) -> Option<&WorkspaceArgs> {
        match self {
            Self::List { workspace, .. }
            | Self::Check { workspace, .. }
            | Self::Exec { workspace, .. }
            | Self::Call(Call { workspace, .. })
            | Self::Run(Run { workspace, .. })
            | Self::Serve(Serve { workspace, .. }) => Some(workspace),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the catalog
    List {
        /// Print JSON, with each tool's parameter schema
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        workspace: WorkspaceArgs,
    },
    /// Call a tool and print its result as JSON
    Call(Call),
    /// Run a JavaScript or TypeScript file that calls the tools, and print its result, logs and calls as JSON
    Run(Run),
    /// Run a plan of repository work in a workspace, and print its result as JSON
    Exec {
        /// A JSON file such as {"ops": [{"op": "repo-read", "path": "README.md"}]}, or - for standard input
        plan: PathBuf,
        #[command(flatten)]
        workspace: WorkspaceArgs,
    },
    /// Load the folder, with every tenant's files, and report what is wrong
    Check {
        /// Print JSON, which is the default unless the output is a terminal
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        workspace: WorkspaceArgs,
    },
    /// Record the tools' descriptions and schemas in toolcell.lock, so that a tool that changes is withheld
    Pin {
        /// Plugins, or upstream servers by their name in mcp.json [default: all]
        #[arg(value_name = "PLUGIN")]
        names: Vec<String>,
        /// Remove their pins instead
        #[arg(long, requires = "names")]
        remove: bool,
    },
    /// Serve the tools, and reload them when their files change
    Serve(Serve),
    /// Read a model's output on standard input, and print its content and its checked tool calls
    Guard(Guard),
    /// Ask a running server to reload, and print its report
    Reload(Reload),
    /// Create, list and revoke the keys of the HTTP server
    #[command(subcommand)]
    Keys(Keys),
    /// List, limit, suspend, export and erase tenants
    #[command(subcommand)]
    Tenants(Tenants),
    /// Show the scope's calls that wait for approval, and decide on them
    Approvals(Approvals),
    /// Store, list and delete the secrets of the scope, or of --user
    #[command(subcommand)]
    Secrets(Secrets),
    /// Copy the SQLite database to a new file, also while a server runs
    Backup {
        /// To restore it, put it into an empty data folder as toolcell.db
        file: PathBuf,
    },
    #[command(flatten)]
    AuthorCommand(authoring::AuthorCommand),
    #[command(flatten)]
    PluginCommand(managing::PluginCommand),
    #[command(flatten)]
    DeliveryCommand(delivery::DeliveryCommand),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man {
        /// Write it to this folder instead, with a page for each command
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// The child process in which a host compiles
    #[command(hide = true)]
    Compile { arguments: Vec<String> },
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
    #[command(flatten)]
    pub limits: CallLimits,
    /// Compile several times sooner, to slower code. Only for your own plugin: this compiler is less safe
    #[arg(long)]
    pub quick: bool,
    /// Print each HTTP request, nested call, query and key-value access with its time, to standard error
    #[arg(long)]
    pub trace: bool,
    /// Keep the call and all that the host told it in this file, for `toolcell replay`
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    #[command(flatten)]
    pub workspace: WorkspaceArgs,
}

#[derive(Args)]
pub struct Run {
    /// The script, or - for standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub limits: CallLimits,
    #[command(flatten)]
    pub workspace: WorkspaceArgs,
}

#[derive(Args)]
pub struct CallLimits {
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
