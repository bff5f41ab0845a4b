//! What a command may read outside its workspace: programs and toolchains, and nothing that is known for secrets.

use std::path::{Path, PathBuf};
use std::{env, fs};

use toolcell_catalog::internal::ResolvedPath;

use crate::command::environment::{self, HOMES};
use crate::tools::Job;

const SYSTEM: &str = "/bin /sbin /lib /lib32 /lib64 /nix/store \
    /usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/include /usr/share \
    /etc/alternatives /etc/ssl/certs /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies \
    /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /etc/fonts /etc/terminfo \
    /etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf \
    /etc/services /etc/protocols /etc/localtime /etc/timezone /etc/os-release /etc/debian_version /etc/mime.types \
    /proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/version /proc/filesystems \
    /sys/devices/system/cpu /sys/kernel/mm/transparent_hugepage";
/// The prefixes of the names in `/etc` that may be read.
const SETTINGS: [&str; 5] = ["ld.so.", "ld-musl", "python", "java", "perl"];
/// The siblings of a `bin` folder that its programs need. Other siblings could be an application and its secrets.
const BESIDE_BIN: [&str; 7] = ["lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "conf"];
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
    let mut paths = Vec::new();
    candidates
        .filter(avoids_workspace)
        .for_each(|resolved| add_without_private(resolved.end().to_owned(), &private, &mut paths));
    paths
}

fn usual(workspace: &Path) -> Vec<PathBuf> {
    let mut wanted = Vec::from_iter(SYSTEM.split_whitespace().map(PathBuf::from));
    let above = workspace.ancestors().skip(1).flat_map(|folder| ABOVE.map(|name| folder.join(name)));
    wanted.extend(above.filter(|path| path.is_file() && path.canonicalize().is_ok_and(|real| real == *path)));
    let is_wanted = |name: &str| SETTINGS.iter().any(|start| name.starts_with(start));
    wanted.extend(
        children(Path::new("/etc"))
            .filter(|it| it.file_name().is_some_and(|it| is_wanted(&it.to_string_lossy()))),
    );
    for (variable, usual, parts) in HOMES {
        if let Some(home) = environment::home(variable, usual) {
            wanted.extend(parts.iter().map(|it| home.join(it)));
        }
    }
    wanted.extend(env::split_paths(&environment::path()).filter(|it| it.is_absolute()).flat_map(toolchain));
    wanted
}

/// The paths that the programs in a folder of `PATH` need, including that folder.
fn toolchain(folder: PathBuf) -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or("/".into());
    let Some(above) = folder.parent().filter(|_| !home.starts_with(&folder)) else { return Vec::new() };
    let beside: &[&str] = match above {
        _ if !folder.ends_with("bin") || above == home => &[],
        // Only parts of `.local/share` are readable, since it has the user's own data.
        _ if above.ends_with(".local") => &["lib", "share/uv/python", "share/uv/tools", "share/pipx"],
        // A Go installation is readable whole, since it has the sources of the standard library.
        _ if above.join("pkg/tool").is_dir() => &[""],
        _ if above.join("bin/java").exists() => &BESIDE_BIN,
        _ => &BESIDE_BIN[..BESIDE_BIN.len() - 1],
    };
    beside.iter().map(|name| above.join(name)).chain([folder.clone()]).collect()
}

/// Adds `path` without the private paths in it. Landlock can only grant, so a folder that holds something private is
/// granted by its other entries.
fn add_without_private(path: PathBuf, private: &[ResolvedPath], paths: &mut Vec<PathBuf>) {
    if private.iter().any(|it| it.end() == path) {
        return;
    }
    if private.iter().any(|it| it.end().starts_with(&path)) {
        children(&path)
            .filter(|child| !child.is_symlink())
            .for_each(|child| add_without_private(child, private, paths));
    } else {
        paths.push(path);
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
