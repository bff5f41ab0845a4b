//! Finds a server's own code: its program, that program's interpreter, and the scripts that its arguments name.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use toolcell_catalog::Digest;
use toolcell_catalog::internal::ResolvedPath;
use toolcell_confine::{Access, Grant, system_paths, toolchain_paths};

use super::bounds::{Bounds, is_of_kernel};
use super::program::{find, has_code_extension, interpreter_line, is_package, is_script, search_path};
use crate::config::read;
use crate::sources::folder::servers::Server;

const VENV: &str = "pyvenv.cfg";
const MODULES: &str = "node_modules";
/// The folders of compiled code. A `package.json` in one of them only tells the kind of its modules.
const OUTPUTS: [&str; 4] = ["dist", "build", "esm", "cjs"];
/// What a script that has no package of its own may use beside it, apart from other scripts and Python packages.
const BESIDE_SCRIPT: [&str; 6] = ["package.json", MODULES, ".venv", "lib", "src", "dist"];
/// The variables that list further folders of code.
const SEARCH_PATHS: [&str; 2] = ["PYTHONPATH", "NODE_PATH"];
/// How many interpreters, each of the one before, are followed.
const MAX_INTERPRETERS: usize = 4;

pub(super) struct Code<'a> {
    bounds: &'a Bounds<'a>,
    search_path: OsString,
    layers: &'a Path,
    pub grants: Vec<Grant>,
}

impl<'a> Code<'a> {
    /// Starts with the system, and the toolchains on the server's `PATH`.
    pub fn new(bounds: &'a Bounds, server: &Server, layers: &'a Path) -> Self {
        let mut code = Self { bounds, search_path: search_path(server), layers, grants: Vec::new() };
        system_paths().iter().for_each(|path| code.add_readable(path));
        for folder in Vec::from_iter(env::split_paths(&code.search_path).filter(|it| it.is_absolute())) {
            code.add_installation(&folder);
        }
        let listed = SEARCH_PATHS.iter().filter_map(|name| server.env.get(*name)).flat_map(env::split_paths);
        listed.filter(|it| it.is_absolute()).for_each(|folder| code.add_code(&folder));
        code
    }

    pub fn add_program(&mut self, program: &Path) {
        let mut next = Some(program.to_owned());
        for _ in 0..MAX_INTERPRETERS {
            let Some(program) = next.take() else { return };
            let resolved = ResolvedPath::of(&program);
            if !self.may_have(&resolved) {
                return;
            }
            self.add_readable(&program);
            // A virtual environment's Python is a link, and each folder on the way may be an installation.
            for folder in resolved.steps().filter_map(|step| step.parent()).filter(|it| is_for_programs(it)) {
                self.add_installation(folder);
                self.add_venv(folder.parent().unwrap_or(folder));
            }
            let file = resolved.end();
            if is_script(file) || file.iter().any(|part| part == MODULES) {
                self.add_surroundings(file);
            }
            if !self.bounds.is_writable(file) {
                next = interpreter_line(file).and_then(|line| self.interpreter_in(&line));
            }
        }
    }

    /// Adds a file that an argument names, or a folder that it names as a package.
    pub fn add_argument(&mut self, path: &Path, notes: &mut Vec<String>) {
        let resolved = ResolvedPath::of(path);
        let file = resolved.end();
        let is_code = file.is_dir() || is_script(file);
        if is_of_kernel(file) || !(file.is_dir() || file.is_file()) {
            return;
        }
        if !self.may_have(&resolved) || (self.bounds.is_closed(file) && !is_code) {
            let why = "of the plugin folder and Toolcell's other files it may read only its own scripts";
            return notes.push(format!("it is not granted {}, since {why}.", path.display()));
        }
        if file.is_dir() {
            self.add_package(path);
        }
        self.add_code(path);
        if is_code {
            self.add_surroundings(file);
        }
    }

    /// Adds a folder as a package, whether or not it has a manifest.
    pub fn add_package(&mut self, folder: &Path) {
        let resolved = ResolvedPath::of(folder);
        if !self.bounds.is_redirected(&resolved) && !self.add_layer(resolved.end()) {
            self.add_code_in(resolved.end());
        }
    }

    /// Adds a file or a folder of code. Of a folder that has other things too, it adds only the code.
    fn add_code(&mut self, path: &Path) {
        let resolved = ResolvedPath::of(path);
        if !self.bounds.holds_others(resolved.end()) {
            self.add_readable(path);
        } else if !self.bounds.is_redirected(&resolved) {
            self.add_code_in(resolved.end());
        }
    }

    /// Grants a path, unless it is closed. What is writable is granted already.
    pub fn add_readable(&mut self, path: &Path) {
        let resolved = ResolvedPath::of(path);
        if path.exists() && self.may_have(&resolved) {
            let access = if self.bounds.is_writable(resolved.end()) { None } else { Some(Access::Read) };
            self.grants.extend(access.map(|access| Grant::new(path, access)));
        }
    }

    fn may_have(&self, path: &ResolvedPath) -> bool {
        let end = path.end();
        !self.bounds.is_redirected(path) && (!self.bounds.is_closed(end) || self.bounds.may_read(end))
    }

    /// Adds a folder of programs, and what those need.
    fn add_installation(&mut self, folder: &Path) {
        toolchain_paths(folder.to_owned()).iter().for_each(|path| self.add_readable(path));
        // The shims of pyenv and its like run the versions that lie beside them.
        if let Some(manager) = folder.parent().filter(|it| folder.ends_with("shims") && !is_common(it)) {
            self.add_readable(manager);
        }
    }

    fn add_venv(&mut self, folder: &Path) {
        let Ok(settings) = read::text(&folder.join(VENV)) else { return };
        if self.bounds.is_writable(folder) {
            return;
        }
        self.add_layer(folder);
        let base =
            settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "home");
        if let Some((_, programs)) = base {
            self.add_installation(Path::new(programs.trim()));
        }
    }

    /// Adds a script's package, and the `node_modules` above it.
    fn add_surroundings(&mut self, script: &Path) {
        let Some(folder) = (if script.is_dir() { Some(script) } else { script.parent() }) else { return };
        let package = package_of(folder);
        if !package.is_some_and(|package| self.add_layer(package)) && !is_for_programs(folder) {
            [folder].into_iter().chain(package).for_each(|folder| self.add_code_in(folder));
        }
        folder.ancestors().for_each(|above| self.add_readable(&above.join(MODULES)));
    }

    /// Lets the server write in a package, for itself alone. Returns false if the folder holds more than a package.
    fn add_layer(&mut self, package: &Path) -> bool {
        if self.bounds.is_writable(package) {
            return true;
        }
        if is_common(package) || self.bounds.holds_others(package) {
            return false;
        }
        let name = Digest::of(package.as_os_str().as_encoded_bytes()).to_string();
        self.grants.push(Grant::new(package, Access::Layer(self.layers.join(&name[..16]))));
        true
    }

    /// Adds only the code in a folder that has other things too, such as the plugin folder.
    fn add_code_in(&mut self, folder: &Path) {
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let is_code = BESIDE_SCRIPT.iter().any(|name| path.ends_with(name))
                || (has_code_extension(&path) && path.is_file())
                || path.join("__init__.py").is_file();
            if is_code && !self.bounds.holds_others(ResolvedPath::of(&path).end()) {
                self.add_readable(&path);
            }
        }
    }

    fn interpreter_in(&self, line: &str) -> Option<PathBuf> {
        let is_program =
            |word: &&str| !word.ends_with("/env") && !word.starts_with('-') && !word.contains('=');
        find(line.split_whitespace().find(is_program)?, &self.search_path)
    }
}

fn package_of(folder: &Path) -> Option<&Path> {
    let is_output = |folder: &Path| OUTPUTS.iter().any(|name| folder.ends_with(name));
    let is_top = |it: &&Path| (is_package(it) && !is_output(it)) || it.join(VENV).is_file();
    folder.ancestors().take_while(|it| !is_common(it)).find(is_top)
}

fn is_for_programs(folder: &Path) -> bool {
    ["bin", "sbin", "shims"].iter().any(|name| folder.ends_with(name))
}

/// Whether a folder has much besides one program, as a home folder has, whatever manifest someone left in it.
fn is_common(folder: &Path) -> bool {
    let mut common = [env::temp_dir(), "/tmp".into()].into_iter().chain(env::home_dir());
    common.any(|it| ResolvedPath::of(&it).end().starts_with(folder))
}
