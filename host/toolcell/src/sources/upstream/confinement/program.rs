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
const LAUNCHERS: [&str; 8] = ["npx", "npm", "pnpm", "pnpx", "bunx", "uvx", "uv", "pipx"];
/// The launchers' flags whose value may be the folder of a package.
const PACKAGE_FLAGS: [&str; 7] =
    ["--directory", "--project", "--from", "--with", "--spec", "--package", "--prefix"];
/// The programs whose `run` or `start` runs the project in the working directory.
const PROJECT_RUNNERS: [&str; 6] = ["npm", "pnpm", "yarn", "bun", "uv", "poetry"];

/// The path of the server's program. The error completes a sentence about the server.
pub(super) fn find_program(server: &Server) -> Result<PathBuf, String> {
    let name = server.command.as_deref().unwrap_or_default();
    find(name, &search_path(server))
        .ok_or_else(|| format!("its command '{name}' cannot be started: it is not on PATH"))
}

/// Whether a program has one of these names, perhaps with a version after it.
fn is_among(program: &Path, names: &[&str]) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    names.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

/// Returns the positions of the arguments that name the code to run, if they are folders: the first that is no flag,
/// and the values of a launcher's flags before it.
pub(super) fn code_arguments(program: &Path, args: &[String]) -> Vec<usize> {
    let mut positions = Vec::new();
    if !is_among(program, &INTERPRETERS) && !is_among(program, &LAUNCHERS) {
        return positions;
    }
    for (index, argument) in args.iter().enumerate() {
        let is_value = index > 0 && PACKAGE_FLAGS.contains(&args[index - 1].as_str());
        let is_joined = argument.split_once('=').is_some_and(|(flag, _)| PACKAGE_FLAGS.contains(&flag));
        let is_first =
            !is_value && !argument.starts_with('-') && !["run", "exec", "tool"].contains(&argument.as_str());
        positions.extend((is_value || is_joined || is_first).then_some(index));
        if is_first {
            break;
        }
    }
    positions
}

/// Whether a command runs code in its working directory that no argument names as a path, as `npm start` does.
pub(super) fn runs_code_in(cwd: &Path, program: &Path, args: &[String]) -> bool {
    let module = args.windows(2).find(|pair| pair[0] == "-m").and_then(|pair| pair[1].split('.').next());
    let is_here = |name: &str| {
        [name.to_owned(), format!("{name}.py"), format!("src/{name}")].iter().any(|it| cwd.join(it).exists())
    };
    let runs_project =
        is_among(program, &PROJECT_RUNNERS) && args.first().is_some_and(|it| it == "run" || it == "start");
    module.is_some_and(is_here) || (runs_project && is_package(cwd))
}

pub(super) fn is_package(folder: &Path) -> bool {
    ["package.json", "pyproject.toml"].iter().any(|name| folder.join(name).is_file())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launchers_package_is_code_and_the_servers_own_arguments_are_not() {
        for (line, code) in [
            ("node --no-warnings /app /data", "/app"),
            ("python3.12 -m notes /data", "notes"),
            ("npx -y files /data --prefix /more", "files"),
            ("uv --directory /app run main.py /data", "/app main.py"),
            ("uvx --from=/app notes /data", "--from=/app notes"),
            ("server /data", ""),
        ] {
            let words = Vec::from_iter(line.split(' ').map(str::to_owned));
            let found = code_arguments(Path::new(&words[0]), &words[1..]);
            assert_eq!(Vec::from_iter(found.into_iter().map(|at| &*words[at + 1])).join(" "), code);
        }
    }
}
