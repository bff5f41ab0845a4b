//! The folders and the database that the common options name, with their defaults.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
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

    /// The folder below which upstream MCP servers start.
    pub fn upstream_folder(&self) -> Result<PathBuf> {
        Ok(self.data_folder()?.join("upstream"))
    }

    /// Opens a database that exists. A wrong --data would otherwise pass for an empty one. `what` is a plural noun.
    pub async fn existing_store(&self, what: &str) -> Result<Store> {
        let store = self.store()?;
        ensure!(
            store.file().is_none_or(Path::exists),
            "there are no {what}, since {} does not exist. Give the server's --data or --database.",
            location(&store)
        );
        store.open().await?;
        Ok(store)
    }

    pub fn store(&self) -> Result<Store> {
        Ok(match &self.database {
            Some(url) => Store::at_url(url)?,
            None => Store::in_folder(self.data_folder()?)?,
        })
    }
}

/// Names a store in a message. A URL is left out, since it may hold a password.
pub fn location(store: &Store) -> String {
    store.file().map_or("the database".to_owned(), |file| file.display().to_string())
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
