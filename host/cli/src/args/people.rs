//! The arguments of `tenants`, `approvals` and `secrets`.

use clap::{Args, Subcommand};
use toolcell::TenantId;

#[derive(Subcommand)]
pub enum Tenants {
    /// Show the tenants that have anything in the database
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a tenant's stored quotas, or change them. They replace those of --config
    Quotas(Quotas),
    /// Stop a tenant's keys, calls and updaters. Its data stays
    Suspend(Tenant),
    /// End a suspension
    Resume(Tenant),
    /// Print all that is stored of a tenant, or of --user, as JSON. Secrets and credentials are left out
    Export(Tenant),
    /// Erase all that is stored or warm of a tenant, or of --user, on every node. It cannot be undone
    #[command(alias = "delete")]
    Erase {
        #[command(flatten)]
        tenant: Tenant,
        /// Do not ask first, as is otherwise done on a terminal
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Tenant {
    /// The tenant, unless --tenant names it
    #[arg(value_name = "TENANT")]
    pub id: Option<TenantId>,
}

#[derive(Args)]
pub struct Quotas {
    #[command(flatten)]
    pub tenant: Tenant,
    /// How many calls may run at once, or false for no limit
    #[arg(long, value_name = "N")]
    pub concurrency: Option<String>,
    /// How many calls may start, such as 100/s, or false
    #[arg(long, value_name = "RATE")]
    pub calls: Option<String>,
    /// How much fuel they may use, such as 1_000_000_000/h, or false
    #[arg(long, value_name = "RATE")]
    pub fuel: Option<String>,
    /// Set these for each of the tenant's users instead
    #[arg(long)]
    pub per_user: bool,
    /// First drop all of the stored quotas
    #[arg(long)]
    pub reset: bool,
}

#[derive(Args)]
pub struct Approvals {
    #[command(subcommand)]
    pub command: Option<ApprovalCommand>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum ApprovalCommand {
    /// Show each call with its exact arguments. This is the default
    List,
    /// Let a call run, once: now if a script waits for it, or else when its user makes it again
    Approve {
        /// The approval_id of the call's error
        id: String,
        /// Also allow the waiting script's later calls of that tool
        #[arg(long)]
        rest_of_script: bool,
    },
    /// Refuse a call
    #[command(aliases = ["decline", "reject"])]
    Deny {
        /// The approval_id of the call's error
        id: String,
    },
}

#[derive(Subcommand)]
pub enum Secrets {
    /// Store the value on standard input, without its final line break
    #[command(alias = "put")]
    Set {
        /// The name by which a sidecar, a configured tool or mcp.json uses it
        name: String,
        /// Read a JSON object instead, as the route takes it, such as {"oauth2": {...}}
        #[arg(long)]
        json: bool,
    },
    /// Show the secrets, without their values
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete a secret
    Delete {
        /// The secret's name
        name: String,
    },
}
