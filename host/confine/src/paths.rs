//! What any program needs to read: the system and its toolchains, and nothing that is known for secrets.

use std::path::{Path, PathBuf};
use std::{env, fs};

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

/// The system's programs, libraries and harmless settings. Some of the paths may not exist.
pub fn system_paths() -> Vec<PathBuf> {
    let is_wanted = |name: &str| SETTINGS.iter().any(|start| name.starts_with(start));
    let settings = children(Path::new("/etc"))
        .filter(|it| it.file_name().is_some_and(|it| is_wanted(&it.to_string_lossy())));
    SYSTEM.split_whitespace().map(PathBuf::from).chain(settings).collect()
}

/// The paths that the programs in a folder of `PATH` need, including that folder.
pub fn toolchain_paths(folder: PathBuf) -> Vec<PathBuf> {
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

/// The paths that make up `path` without the closed paths in it. All must have their links resolved. Landlock can only
/// grant, so a folder that holds something closed is given as its other entries, which may be links.
pub fn without(path: &Path, closed: &[PathBuf]) -> Vec<PathBuf> {
    if closed.iter().any(|it| it == path) {
        Vec::new()
    } else if closed.iter().any(|it| it.starts_with(path)) && !path.is_symlink() {
        children(path).flat_map(|child| without(&child, closed)).collect()
    } else {
        vec![path.to_owned()]
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
