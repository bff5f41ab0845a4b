//! The host inside another program, which has a server's settings and services, and does not listen.

use std::path::{PathBuf, absolute};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use toolcell::RuntimeBuilder;

use super::{Host, Services, configure};
use crate::args::Options;
use crate::args::program::Program;
use crate::config::Settings;

/// What an embedding program names. Unlike the command, it gets no plugins and no database by default, since the
/// user's own would then be offered to each of its tenants.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Embedding {
    plugins: Option<PathBuf>,
    cache: Option<PathBuf>,
    config: Option<PathBuf>,
    data: Option<PathBuf>,
    database: Option<String>,
    #[serde(default)]
    watch: bool,
}

impl Embedding {
    /// Whether the database is a SQLite file.
    pub fn uses_sqlite(&self) -> bool {
        match &self.database {
            Some(url) => toolcell_store::Store::at_url(url).is_ok_and(|store| store.file().is_some()),
            None => self.data.is_some(),
        }
    }

    /// Starts a host. `builder` has the program's own tools and approver, which then come first.
    pub async fn start(self, program: Program, builder: RuntimeBuilder) -> Result<Host> {
        // The program may change its folder later.
        let fixed = |path: Option<PathBuf>| path.map(absolute).transpose().context("a path is not usable");
        let mut options = Options::of_program(program)?;
        options.plugins = fixed(self.plugins)?;
        options.cache = fixed(
            self.cache
                .or_else(|| std::env::var_os("TOOLCELL_CACHE").filter(|it| !it.is_empty()).map(Into::into)),
        )?;
        options.config = fixed(self.config)?;
        options.data = fixed(self.data)?;
        options.database = self.database;

        let settings = options.settings()?;
        let mut builder = configure(builder, &options, &settings)?.upstream_servers();
        if let Some(folder) = &options.plugins {
            ensure!(
                folder.is_dir(),
                "there is no plugin folder {0}. Make it with `toolcell add jq --plugins {0}`, or name another.",
                folder.display()
            );
            builder = builder.plugins(folder);
        }
        if options.data.is_some() {
            builder = builder.upstream_folder(options.upstream_folder()?);
        }
        if !settings.workspaces.is_empty() {
            builder = builder.workspaces(settings.workspaces.clone());
        }
        if self.watch {
            builder = builder.watch();
        }
        let store =
            (options.data.is_some() || options.database.is_some()).then(|| options.store()).transpose()?;
        if let Some(store) = &store {
            store.open().await?;
        }
        let services = Services {
            store,
            has_configured_tools: true,
            keeps_audit: true,
            shares_quotas: true,
            reads_tenants: true,
            is_long_running: true,
        };
        Host::assemble(builder, services, &options, Settings::default(), settings).await
    }
}
