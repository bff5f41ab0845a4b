//! What a command may read outside its workspace: programs and toolchains, and nothing that is known for secrets.

use std::env;
use std::path::{Path, PathBuf};

use toolcell_catalog::internal::ResolvedPath;
use toolcell_confine::{system_paths, toolchain_paths, without};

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

pub(super) fn paths(job: &Job) -> Vec<PathBuf> {
    let workspace = ResolvedPath::of(&job.root.path);
    let private = Vec::from_iter(job.policy.private.iter().map(|path| ResolvedPath::of(path)));
    // A command could have put a link into a workspace, its own or another that is private.
    let avoids_workspace = |resolved: &ResolvedPath| !resolved.passes_through(&workspace);
    let avoids_private = |resolved: &ResolvedPath| !private.iter().any(|it| resolved.passes_through(it));
    let named = job.policy.readable.iter().map(|path| ResolvedPath::of(path));
    let candidates = usual(&job.root.path)
        .into_iter()
        .map(|path| ResolvedPath::of(&path))
        .filter(avoids_private)
        .chain(named);
    let closed = Vec::from_iter(private.iter().map(|it| it.end().to_owned()));
    let paths = candidates.filter(avoids_workspace).flat_map(|resolved| without(resolved.end(), &closed));
    paths.filter(|path| !path.is_symlink()).collect()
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
