//! `toolcell build`: builds a project into a folder, once or whenever it changes.

mod project;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use tokio::task::block_in_place;
use tokio::time::sleep;

use self::project::Project;
use crate::args::Options;
use crate::args::authoring::Build;
use crate::host::inspection::Inspector;
use crate::support::disk::write_component;
use crate::support::output::{print, say};

const POLL_PERIOD: Duration = Duration::from_millis(250);
/// The folders that toolchains write, which are not watched. A project's `.gitignore` may name more.
const GENERATED: [&str; 4] = ["target", "dist", "node_modules", "__pycache__"];

pub async fn run(Build { folder, watch, quick, out }: &Build, options: &Options) -> Result<()> {
    let project = Project::find(folder)?;
    let mut settings = options.settings()?;
    if *quick {
        settings.compiler = settings.compiler.quick_for(&project.name()?);
    }
    let inspector = Inspector::new(options, &settings)?;
    let out = out.clone().unwrap_or_else(|| project.root.join("dist"));
    if !watch {
        return build(&project, &inspector, &out).await;
    }
    loop {
        // List the sources before the build, so that an edit during the build is not missed.
        let built = sources(&project.root);
        if let Err(error) = build(&project, &inspector, &out).await {
            say(format_args!("error: {error:#}"));
        }
        say("Watching for changes. Stop with Ctrl-C.");
        let mut before = built.clone();
        let mut now = sources(&project.root);
        while now == built || now != before {
            sleep(POLL_PERIOD).await;
            before = std::mem::replace(&mut now, sources(&project.root));
        }
    }
}

/// Builds once. The last plugin is replaced only if the new one loads.
async fn build(project: &Project, inspector: &Inspector, out: &Path) -> Result<()> {
    let name = project.name()?;
    let wasm = block_in_place(|| project.compile())?;
    let inspection =
        inspector.inspect_loadable(&name, &wasm).await.context("what was built is no working plugin")?;
    let path = out.join(format!("{name}.wasm"));
    write_component(&path, &wasm)?;
    say(format_args!("Built '{name}'.\n{}", inspection.summary()));
    print(path.display())
}

fn sources(root: &Path) -> BTreeMap<PathBuf, (SystemTime, u64)> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.require_git(false).parents(false).follow_links(true).filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(GENERATED.contains(&&*name) || name.ends_with(".wasm"))
    });
    let stamp = |entry: ignore::DirEntry| {
        let metadata = entry.metadata().ok().filter(|it| it.is_file())?;
        Some((entry.into_path(), (metadata.modified().ok()?, metadata.len())))
    };
    walk.build().flatten().filter_map(stamp).collect()
}
