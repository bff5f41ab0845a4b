//! What a command may read outside its workspace: programs and toolchains, and nothing that is known for secrets.

use std::env;
use std::path::{Path, PathBuf};

use toolcell_catalog::internal::ResolvedPath;
use toolcell_confine::{system_paths, toolchain_paths, without};

use super::cargo_config::CargoConfig;
use crate::command::environment::{self, HOMES};
use crate::tools::Job;

/// Files that toolchains look for in every parent folder. They fail at one that they cannot read.
const ABOVE: [&str; 7] = [
    ".cargo/config.toml",
    ".cargo/config",
    "Cargo.toml",
    "rust-toolchain.toml",
    "rust-toolchain",
    ".python-version",
    "package.json",
];

/// Returns the readable paths, and the files of Cargo's settings that are left out of them for their tokens.
pub(super) fn paths(job: &Job) -> (Vec<PathBuf>, Vec<CargoConfig>) {
    let workspace = ResolvedPath::of(&job.root.path);
    let private = Vec::from_iter(job.policy.private.iter().map(|path| ResolvedPath::of(path)));
    // A command could have put a link into a workspace, its own or another that is private.
    let avoids_workspace = |resolved: &ResolvedPath| !resolved.passes_through(&workspace);
    let avoids_private = |resolved: &ResolvedPath| !private.iter().any(|it| resolved.passes_through(it));
    let named = Vec::from_iter(job.policy.readable.iter().map(|path| ResolvedPath::of(path)));
    let (mut candidates, mut withheld) = (Vec::new(), Vec::<CargoConfig>::new());
    for path in usual(&job.root.path) {
        let resolved = ResolvedPath::of(&path);
        if !avoids_private(&resolved) || !avoids_workspace(&resolved) {
            continue;
        }
        let end = resolved.end();
        // Of the usual paths, only Cargo's settings have these names. An operator may grant them, tokens and all.
        if (path.ends_with("config.toml") || path.ends_with("config"))
            && !named.iter().any(|it| it.end() == end)
            && !withheld.iter().any(|it| it.path == end)
        {
            withheld.extend(CargoConfig::with_tokens(end));
        }
        candidates.push(resolved);
    }
    candidates.extend(named.into_iter().filter(avoids_workspace));
    let mut closed = Vec::from_iter(private.iter().map(|it| it.end().to_owned()));
    closed.extend(withheld.iter().map(|it| it.path.clone()));
    let paths = candidates.iter().flat_map(|resolved| without(resolved.end(), &closed));
    (paths.filter(|path| !path.is_symlink()).collect(), withheld)
}

fn usual(workspace: &Path) -> Vec<PathBuf> {
    let mut wanted = system_paths();
    let above = workspace.ancestors().skip(1).flat_map(|folder| ABOVE.map(|name| folder.join(name)));
    wanted.extend(above.filter(|path| path.is_file() && path.canonicalize().is_ok_and(|real| real == *path)));
    for (variable, usual, parts) in HOMES {
        if let Some(home) = environment::home(variable, usual) {
            wanted.extend(parts.iter().map(|it| home.join(it)));
        }
    }
    wanted.extend(
        env::split_paths(&environment::path()).filter(|it| it.is_absolute()).flat_map(toolchain_paths),
    );
    wanted
}
