//! The commands for configured tools.

use std::path::PathBuf;

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum DeliveryCommand {
    /// Make the scope's data sources, configured tools and status updaters match a file
    Apply {
        /// TOML or JSON, with the lists data_sources, configured_tools and status_updaters
        file: PathBuf,
        /// Show what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// Delete every record that the file lacks, and not only those that an apply made
        #[arg(long)]
        prune: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show the scope's newest messages, and how many are in each status
    Messages(Messages),
}

#[derive(Args)]
pub struct Messages {
    /// Only those in this status
    #[arg(long, value_parser = ["pending", "sent", "delivered", "failed", "unknown"], ignore_case = true)]
    pub status: Option<String>,
    /// Only those of this tool, by its name, slug or id
    #[arg(long)]
    pub tool: Option<String>,
    /// How many to show. The counts are of all
    #[arg(long, value_name = "N", default_value = "50")]
    pub limit: usize,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}
