//! The folders and the database that the common options name, with their defaults.

use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use toolcell_store::Store;

use crate::args::Options;

impl Options {
    pub fn data_folder(&self) -> Result<PathBuf> {
        self.data.clone().map_or_else(|| user_folder("data"), Ok)
    }

    pub fn cache_folder(&self) -> Option<PathBuf> {
        self.cache.clone().or_else(toolcell_sandbox::Config::user_cache)
    }

    pub fn plugin_folder(&self) -> Result<PathBuf> {
        self.plugins.clone().map_or_else(|| user_folder("plugins"), Ok)
    }

    /// The file in which a server leaves its URL for `toolcell reload`.
    pub fn address_file(&self) -> Result<PathBuf> {
        Ok(self.data_folder()?.join("server.url"))
    }

    pub fn store(&self) -> Result<Store> {
        Ok(match &self.database {
            Some(url) => Store::at_url(url)?,
            None => Store::in_folder(self.data_folder()?)?,
        })
    }
}

fn user_folder(name: &str) -> Result<PathBuf> {
    let user = etcetera::choose_base_strategy();
    let user = user.with_context(|| format!("you have no home folder; name a folder with --{name}"))?;
    Ok(user.data_dir().join("toolcell").join(name))
}

/// The user who runs the command, as the audit trail names them.
pub fn local_user() -> String {
    let name = ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|variable| std::env::var(variable).ok());
    format!("local:{}", name.as_deref().unwrap_or("unknown"))
}
