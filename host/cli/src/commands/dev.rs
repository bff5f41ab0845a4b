//! `toolcell dev`: builds a project whenever it changes, and serves its plugin.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use toolcell::internal::plugin_file;

use super::serve;
use crate::args::authoring::Dev;
use crate::args::serving::Serve;
use crate::args::{Command, Options};
use crate::host::Host;
use crate::host::project::{Profile, Project};
use crate::host::rebuild::Builder;

pub async fn run(Dev { folder, listen, stdio, debug }: Dev, options: &Options) -> Result<()> {
    let project = Project::find(&folder)?;
    let (name, mut options) = (project.name()?, options.clone());
    let plugins = options.plugins.get_or_insert_with(|| project.root.join("dist")).clone();
    fs::create_dir_all(&plugins).with_context(|| format!("cannot make {}", plugins.display()))?;
    if options.data.is_none() {
        // The user's own database may have keys, and data that a plugin in the making should not touch.
        let data = options.data.insert(project.root.join(".toolcell/data"));
        let made = fs::create_dir_all(&data).and_then(|()| fs::write(data.join(".gitignore"), "*\n"));
        made.with_context(|| format!("cannot make {}", data.display()))?;
    }
    let quick_for = is_only_plugin(&name, &plugins).then_some(name);
    let builder =
        Builder::new(project, Profile { quick: true, debug }, quick_for.is_some(), plugins, &options)?;
    let listen = (!stdio).then_some(listen);
    let command = Command::Serve(Serve { stdio, listen, is_authors: true, quick_for, ..Serve::default() });
    let Command::Serve(arguments) = &command else { unreachable!("it was just made") };

    // The first build comes first, so that a client's first list has the tools.
    let (_, changed) = builder.build_and_watch().await;
    let host = Host::start(&command, &options).await?;
    let scope = host.runtime.scope(&options.tenant, &options.env)?;
    let (runtime, reloaded) = (host.runtime.clone(), scope.clone());
    tokio::spawn(async move {
        changed.await;
        loop {
            let (_, changed) = builder.build_and_watch().await;
            runtime.reload(&reloaded).await;
            changed.await;
        }
    });
    let outcome = serve::run(&host, &scope, arguments, &options).await;
    host.stop().await;
    outcome
}

/// Whether a folder has no plugin but the author's own. The quick compiler is not safe enough for others.
fn is_only_plugin(name: &str, folder: &Path) -> bool {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.map(|entry| entry.file_name().to_string_lossy().into_owned()).all(|file| {
        file != "tenants" && plugin_file::stem(&file).is_none_or(|stem| stem.eq_ignore_ascii_case(name))
    })
}
