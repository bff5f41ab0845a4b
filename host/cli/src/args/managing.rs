//! The arguments of `add`, `grant`, `push`, `pull` and `connect`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use toolcell_catalog::internal::text::parse_size;
use toolcell_sandbox::MAX_COMPONENT_SIZE;

use super::address::Address;

#[derive(Subcommand)]
pub enum PluginCommand {
    /// Put ready-made plugins in the folder. Without a name, list them
    Add {
        /// Such as jq
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Replace another file of that name
        #[arg(long)]
        force: bool,
    },
    /// Grant a plugin hosts, folders, variables, tools, storage or a secret, by editing its sidecar
    Grant(Grant),
    /// Upload a plugin to an OCI registry, with FILE.minisig if there is one, and print its pinned reference
    Push {
        /// The .wasm file
        file: PathBuf,
        /// Such as registry.example.com/acme/units:1.0
        reference: Address,
    },
    /// Download a plugin into the folder, and pin it in toolcell.lock. Without a reference, restore all that is pinned
    Pull(Pull),
    /// Print the settings with which an MCP client starts Toolcell, or merge them into its file
    Connect(Connect),
}

#[derive(Args)]
pub struct Pull {
    /// Such as registry.example.com/acme/units:1.0
    pub reference: Option<Address>,
    /// The plugin's name [default: the last part of the repository]
    #[arg(long, requires = "reference", value_parser = plugin_name)]
    pub name: Option<String>,
    /// Replace a file of that name that came from elsewhere
    #[arg(long)]
    pub force: bool,
    /// Refuse a larger plugin
    #[arg(long, value_name = "SIZE", default_value = "128MiB")]
    #[arg(value_parser = |text: &str| parse_size(text, MAX_COMPONENT_SIZE))]
    pub max_size: u64,
}

#[derive(Args)]
#[command(group = ArgGroup::new("grants").required(true).multiple(true))]
pub struct Grant {
    /// The plugin, such as fetch
    #[arg(value_parser = plugin_name)]
    pub plugin: String,
    /// A host that it may send requests to, such as api.github.com, *.example.com or "GET api.github.com/repos/acme/*"
    #[arg(long, alias = "hosts", value_delimiter = ',', group = "grants")]
    pub host: Vec<String>,
    /// A folder that it may read, or with :rw also write. It finds the folder at GUEST [default: /data]
    #[arg(long, value_name = "DIR[:GUEST][:rw]", group = "grants")]
    pub dir: Vec<String>,
    /// A database that it may read, or with :rw also write, and the environment variable that holds its URL
    #[arg(long, value_name = "NAME=VARIABLE[:rw]", group = "grants")]
    pub db: Vec<String>,
    /// An environment variable that it may read
    #[arg(long, value_name = "NAME", value_delimiter = ',', group = "grants")]
    pub var: Vec<String>,
    /// A tool that it may call, such as crm__lookup, or a pattern such as crm__*
    #[arg(long, alias = "calls", value_name = "TOOL", value_delimiter = ',', group = "grants")]
    pub call: Vec<String>,
    /// A key-value store of its own, with this quota [default: 16MiB]
    #[arg(long, value_name = "SIZE", num_args = 0..=1, require_equals = true, group = "grants")]
    pub keyvalue: Option<Option<String>>,
    /// A secret, and the environment variable that holds it. It is attached to requests for each --host
    #[arg(long, value_name = "NAME=VARIABLE", group = "grants")]
    pub secret: Option<String>,
    /// How the secret is attached: bearer, basic, header:NAME or query:NAME [default: bearer]
    #[arg(long = "as", value_name = "SCHEME", requires = "secret")]
    pub scheme: Option<String>,
    /// Take these grants away instead
    #[arg(long)]
    pub revoke: bool,
}

#[derive(Args)]
pub struct Connect {
    /// The MCP client
    #[arg(ignore_case = true)]
    pub client: Client,
    /// Merge them into the client's own file, and keep the old one as FILE.bak
    #[arg(long, visible_alias = "write")]
    pub merge: bool,
    /// Merge them into this file instead, such as a project's .mcp.json
    #[arg(long)]
    pub file: Option<PathBuf>,
    /// The server's name in the client
    #[arg(long, default_value = "toolcell", value_parser = plugin_name)]
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    #[value(alias = "vs-code")]
    Vscode,
}

/// Checks a plugin's name. A leading `_` is refused, since a host ignores such files.
pub fn plugin_name(text: &str) -> Result<String, String> {
    toolcell_catalog::internal::check_name(text).map_err(|error| error.to_string())?;
    if text.starts_with('_') { Err("a name may not start with _".to_owned()) } else { Ok(text.to_owned()) }
}
