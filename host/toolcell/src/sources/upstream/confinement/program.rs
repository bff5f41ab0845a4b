//! Finds a program on a server's `PATH`, and tells scripts from other files.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::sources::folder::servers::Server;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// The extensions of code that other code may load. Shell scripts are not among them, since many only set secrets.
const EXTENSIONS: &str = "js mjs cjs jsx ts mts cts tsx node py pyz rb pl php lua jar dll so";
const INTERPRETERS: [&str; 4] = ["node", "bun", "tsx", "python"];

/// The path of the server's program. The error completes a sentence about the server.
pub(super) fn find_program(server: &Server) -> Result<PathBuf, String> {
    let name = server.command.as_deref().unwrap_or_default();
    find(name, &search_path(server))
        .ok_or_else(|| format!("its command '{name}' cannot be started: it is not on PATH"))
}

pub(super) fn is_interpreter(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

pub(super) fn is_script(file: &Path) -> bool {
    has_code_extension(file)
        || file.extension().is_some_and(|it| it == "sh")
        || interpreter_line(file).is_some()
}

pub(super) fn search_path(server: &Server) -> OsString {
    server.env.get("PATH").map(OsString::from).or_else(|| env::var_os("PATH")).unwrap_or(DEFAULT_PATH.into())
}

pub(super) fn find(name: &str, search_path: &OsStr) -> Option<PathBuf> {
    if Path::new(name).is_absolute() {
        return Some(name.into());
    }
    let mut candidates = env::split_paths(search_path).filter(|it| it.is_absolute()).map(|it| it.join(name));
    candidates.find(|path| path.metadata().is_ok_and(|found| found.is_file() && is_executable(&found)))
}

#[cfg(unix)]
fn is_executable(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(file) & 0o111 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    true
}

/// The rest of a first line that starts with `#!`.
pub(super) fn interpreter_line(file: &Path) -> Option<String> {
    let mut start = Vec::new();
    file.is_file().then(|| fs::File::open(file))?.ok()?.take(256).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.to_owned())
}

pub(super) fn has_code_extension(file: &Path) -> bool {
    file.extension().is_some_and(|it| EXTENSIONS.split(' ').any(|known| it == known))
}
