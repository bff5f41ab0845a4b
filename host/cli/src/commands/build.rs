//! `toolcell build`: builds a project into a folder, once or whenever it changes.

use anyhow::Result;

use crate::args::Options;
use crate::args::authoring::Build;
use crate::host::project::{Profile, Project};
use crate::host::rebuild::Builder;
use crate::support::output::print;

pub async fn run(
    &Build { ref folder, watch, quick, debug, ref out }: &Build,
    options: &Options,
) -> Result<()> {
    let project = Project::find(folder)?;
    let out = out.clone().unwrap_or_else(|| project.root.join("dist"));
    let builder = Builder::new(project, Profile { quick, debug }, quick, out, options)?;
    if !watch {
        return print(builder.build().await?.display());
    }
    loop {
        let (path, changed) = builder.build_and_watch().await;
        path.map_or(Ok(()), |path| print(path.display()))?;
        changed.await;
    }
}
