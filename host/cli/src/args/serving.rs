//! The commands that start a server, reload it and manage its keys.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::ArgPredicate;
use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use toolcell::Limits;
use toolcell_catalog::internal::text::parse_duration;
use toolcell_server::internal::Model;
use toolcell_store::internal::MAX_KEY_LIFETIME;

use super::WorkspaceArgs;

#[derive(Args, Default)]
#[command(group = ArgGroup::new("way").args(["stdio", "listen", "upstream"]).required(true).multiple(true))]
pub struct Serve {
    /// Speak MCP on standard input and output, for one scope
    #[arg(long, conflicts_with_all = ["listen", "upstream", "format", "agent", "upstream_timeout", "tls_cert", "tls_key"])]
    pub stdio: bool,
    /// Serve REST and MCP over HTTP, for every scope, at an address such as 127.0.0.1:8080
    #[arg(long, value_name = "ADDR")]
    #[arg(default_value_if("upstream", ArgPredicate::IsPresent, "127.0.0.1:8000"))]
    pub listen: Option<String>,
    /// Serve HTTPS with this certificate chain, in PEM. It is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Also be a guarded proxy for this OpenAI-compatible server. Without --listen, at 127.0.0.1:8000
    #[arg(long, value_name = "URL", value_parser = Model::base_url)]
    pub upstream: Option<String>,
    /// How its model writes tool calls, such as hermes, or auto to go by the model's name. Without it, only calls that the server has parsed are checked
    #[arg(long, value_name = "NAME")]
    pub format: Option<String>,
    /// How long to wait for that server's next chunk [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| parse_duration(text, Limits::MAX.timeout))]
    pub upstream_timeout: Option<Duration>,
    /// Offer the scope's read-only tools to the model, and run the calls that it makes to them
    #[arg(long)]
    pub agent: bool,
    /// Send a span for each call to this OpenTelemetry collector, such as http://127.0.0.1:4318
    #[arg(long, value_name = "URL", env = "OTEL_EXPORTER_OTLP_ENDPOINT", hide_env_values = true)]
    pub otlp: Option<String>,
    #[command(flatten)]
    pub workspace: WorkspaceArgs,
    /// Set by `toolcell dev`, whose server is an author's own.
    #[arg(skip)]
    pub is_authors: bool,
    /// The plugin that `toolcell dev` has compiled quickly.
    #[arg(skip)]
    pub quick_for: Option<String>,
}

#[derive(Args)]
pub struct Reload {
    /// The server [default: the one that last started on the data folder]
    #[arg(long, visible_alias = "server", env = "TOOLCELL_URL")]
    pub url: Option<String>,
    /// An admin's key reloads everything, and a tenant's the scope of --tenant and --env
    #[arg(long, env = "TOOLCELL_KEY", hide_env_values = true)]
    pub key: Option<String>,
    /// Print JSON, which is the default unless the output is a terminal
    #[arg(long)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Keys {
    /// Make a key for the scope of --tenant and --env, and print it. From the first one on, the server demands one
    Create(NewKey),
    /// Show the keys, without their secrets
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// End a key. A running server refuses it by the time this returns
    Revoke {
        /// Its id, as `keys list` shows it, or the key itself
        id: String,
    },
}

#[derive(Args)]
pub struct NewKey {
    /// Make it an admin's, for every scope and route
    #[arg(long, conflicts_with_all = ["role", "tools"])]
    pub admin: bool,
    /// `call` lists and calls tools and reads context; `manage` also has the audit trail, approvals, secrets and configured tools; `metrics` reads only /metrics
    #[arg(long, default_value = "call", ignore_case = true)]
    pub role: KeyRole,
    /// Narrow it to plugins and tools, such as jq,text__stats,mcp__github__*
    #[arg(long, alias = "tool", value_name = "NAMES", value_delimiter = ',', value_parser = filter_entry)]
    pub tools: Option<Vec<String>>,
    /// How long it works, such as 30d [default: until it is revoked]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| parse_duration(text, MAX_KEY_LIFETIME))]
    pub expires_in: Option<Duration>,
    /// A note for `keys list`
    #[arg(long, default_value = "", hide_default_value = true)]
    pub name: String,
    /// Print JSON, with the key and what it is for
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum KeyRole {
    Call,
    Manage,
    Metrics,
    Admin,
}

fn filter_entry(text: &str) -> Result<String, toolcell::Error> {
    let entry = text.trim();
    toolcell_catalog::internal::check_name(entry.strip_suffix('*').unwrap_or(entry))
        .map(|()| entry.to_owned())
}
