//! Turns the command line's options into settings.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::{Settings, WorkspaceFlags};
use crate::args::{Options, WorkspaceArgs, WorkspacePermission};

impl WorkspaceArgs {
    pub fn flags(&self, options: &Options) -> WorkspaceFlags {
        let [write, run, network] =
            [WorkspacePermission::Write, WorkspacePermission::Run, WorkspacePermission::Network]
                .map(|it| self.allow.contains(&it));
        WorkspaceFlags {
            dir: self.workspace.clone(),
            tenant: self.workspace.is_some().then(|| options.tenant.clone()),
            unconfined: self.unconfined,
            tools: self.workspace_tools.clone(),
            write,
            run,
            network,
        }
    }
}

impl Options {
    /// The default settings, with the file of --config applied.
    pub fn settings(&self) -> Result<Settings> {
        self.settings_over(Settings::default())
    }

    pub fn settings_over(&self, defaults: Settings) -> Result<Settings> {
        match &self.config {
            Some(path) => defaults.with_file(path).map_err(|why| anyhow!(why)),
            None => Ok(defaults),
        }
    }

    /// The paths that no grant may overlap.
    pub fn protected(&self, settings: &Settings) -> Vec<PathBuf> {
        let with_logs = |file: &Path| {
            ["", "-wal", "-shm"]
                .map(|end| PathBuf::from(OsString::from_iter([file.as_os_str(), end.as_ref()])))
        };
        let database = self.store().ok().and_then(|store| store.file().map(with_logs));
        let named = [
            self.config.clone(),
            self.data_folder().ok(),
            // The key is listed too, since it may be a link that leads out of the data folder.
            self.data_folder().ok().map(|data| data.join("credentials.key")),
            settings.credentials_key.clone(),
            self.plugin_folder().ok(),
            self.cache_folder(),
        ];
        let paths = named.into_iter().flatten().chain(database.into_iter().flatten());
        paths.filter_map(|path| std::path::absolute(path).ok()).collect()
    }
}
