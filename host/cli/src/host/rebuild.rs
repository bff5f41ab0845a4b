//! Builds a project into a folder, and notices when its sources have changed.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use tokio::task::block_in_place;
use tokio::time::sleep;

use super::inspection::Inspector;
use super::project::{Profile, Project};
use crate::args::Options;
use crate::support::disk::write_component;
use crate::support::output::say;

const POLL_PERIOD: Duration = Duration::from_millis(250);
/// The folders that toolchains write, which are not watched. A project's `.gitignore` may name more.
const GENERATED: [&str; 4] = ["target", "dist", "node_modules", "__pycache__"];

/// The time and size of each file.
type Sources = BTreeMap<PathBuf, (SystemTime, u64)>;

pub struct Builder {
    project: Project,
    profile: Profile,
    inspector: Inspector,
    out: PathBuf,
}

impl Builder {
    /// With `compiles_quickly`, what is built is checked with Winch.
    pub fn new(
        project: Project,
        profile: Profile,
        compiles_quickly: bool,
        out: PathBuf,
        options: &Options,
    ) -> Result<Self> {
        let mut settings = options.settings()?;
        if compiles_quickly {
            settings.compiler = settings.compiler.quick_for(&project.name()?);
        }
        Ok(Self { project, profile, inspector: Inspector::new(options, &settings)?, out })
    }

    /// Builds once, and returns the plugin's path. The last plugin is replaced only if the new one loads.
    pub async fn build(&self) -> Result<PathBuf> {
        let name = self.project.name()?;
        let wasm = block_in_place(|| self.project.compile(self.profile))?;
        let inspection = self
            .inspector
            .inspect_loadable(&name, &wasm)
            .await
            .context("what was built is no working plugin")?;
        let path = self.out.join(format!("{name}.wasm"));
        write_component(&path, &wasm)?;
        say(format_args!("Built '{name}'.\n{}", inspection.summary()));
        Ok(path)
    }

    /// Builds once and reports any error. Returns the plugin's path, and a future that ends when the sources have changed.
    pub async fn build_and_watch(&self) -> (Option<PathBuf>, impl Future<Output = ()> + use<>) {
        let root = self.project.root.clone();
        // List the sources before the build, so that an edit during the build is not missed.
        let built = sources(&root);
        let path = self.build().await.inspect_err(|error| say(format_args!("error: {error:#}"))).ok();
        let changed = async move {
            say("Watching for changes. Stop with Ctrl-C.");
            let (mut before, mut now) = (built.clone(), sources(&root));
            while now == built || now != before {
                sleep(POLL_PERIOD).await;
                before = std::mem::replace(&mut now, sources(&root));
            }
        };
        (path, changed)
    }
}

fn sources(root: &Path) -> Sources {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.require_git(false).parents(false).follow_links(true).filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(GENERATED.contains(&&*name) || name.ends_with(".wasm"))
    });
    let stamp = |entry: ignore::DirEntry| {
        let metadata = entry.metadata().ok().filter(|it| it.is_file() && !is_own_log(it))?;
        Some((entry.into_path(), (metadata.modified().ok()?, metadata.len())))
    };
    walk.build().flatten().filter_map(stamp).collect()
}

/// Whether the command's own output goes to this file. Each build would then cause the next.
#[cfg(unix)]
fn is_own_log(file: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    let mut logs = ["/dev/fd/1", "/dev/fd/2"].into_iter().filter_map(|it| std::fs::metadata(it).ok());
    logs.any(|log| (log.dev(), log.ino()) == (file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn is_own_log(_: &Metadata) -> bool {
    false
}
