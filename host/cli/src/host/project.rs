//! Finds a plugin project, and runs its language's toolchain.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use toolcell::internal::read;

use crate::args::authoring::Language;
use crate::args::managing::plugin_name;
use crate::support::disk::read_component;

const TARGET: &str = "wasm32-wasip2";
const QUICK_VARIABLE: &str = "TOOLCELL_QUICK";
const MANIFESTS: [(&str, Language); 3] =
    [("Cargo.toml", Language::Rust), ("pyproject.toml", Language::Python), ("package.json", Language::Js)];

pub struct Project {
    pub root: PathBuf,
    manifest: PathBuf,
    language: Language,
}

/// What a build gives up for its author's sake.
#[derive(Clone, Copy)]
pub struct Profile {
    /// Python and JavaScript reuse an interpreter that was built before, and load the author's code in each instance.
    pub quick: bool,
    /// Rust is built without optimisation, and with lines.
    pub debug: bool,
}

/// Cargo's JSON message about an artifact that it has built.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    target: Target,
    filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
}

impl Project {
    /// Finds the nearest project at or above the folder.
    pub fn find(folder: &Path) -> Result<Self> {
        let absolute = folder.canonicalize().with_context(|| format!("cannot open {}", folder.display()))?;
        let in_folder = |root: &Path| {
            let mut found = MANIFESTS.iter().map(|(file, language)| (root.join(file), *language));
            let (manifest, language) = found.find(|(manifest, _)| manifest.is_file())?;
            Some(Self { root: root.to_owned(), manifest, language })
        };
        absolute.ancestors().find_map(in_folder).with_context(|| {
            format!(
                "there is no Cargo.toml, pyproject.toml or package.json in {} or above it. Make a project with \
                 `toolcell new NAME`.",
                absolute.display()
            )
        })
    }

    /// The plugin's name, which is the package's.
    pub fn name(&self) -> Result<String> {
        let read = || {
            let text = read::text(&self.manifest).map_err(|why| anyhow!(why))?;
            let (document, pointer): (Value, _) = match self.language {
                Language::Rust => (toml::from_str(&text)?, "/package/name"),
                Language::Python => (toml::from_str(&text)?, "/project/name"),
                Language::Js => (serde_json::from_str(&text)?, "/name"),
            };
            let name = document.pointer(pointer).and_then(Value::as_str);
            let name =
                name.context("it names no package. Build in the plugin's own folder, or give it a `name`.")?;
            // An npm package may have a scope.
            plugin_name(name.rsplit('/').next().unwrap_or(name)).map_err(|why| anyhow!(why))
        };
        read().with_context(|| self.manifest.display().to_string())
    }

    /// Builds the project, and returns the component. The toolchain's output goes to standard error.
    pub fn compile(&self, profile: Profile) -> Result<Vec<u8>> {
        let (program, builder, arguments): (_, _, &[_]) = match self.language {
            Language::Rust => return self.compile_rust(profile),
            Language::Python => ("python3", "toolcell", &["-m", "toolcell.build"]),
            Language::Js => ("node", "toolcell/build.mjs", &["toolcell/build.mjs"]),
        };
        ensure!(
            self.root.join(builder).exists(),
            "{} has no copy of the SDK in toolcell/. Take that folder from a project that `toolcell new` makes.",
            self.root.display()
        );
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let built = scratch.path().join("plugin.wasm");
        let mut command = Command::new(program);
        // A variable, since the SDK of an older project would refuse a flag.
        match profile.quick {
            true => command.env(QUICK_VARIABLE, "1"),
            false => command.env_remove(QUICK_VARIABLE),
        };
        self.build_with(command.args(arguments).arg(&built).stdout(io::stderr()))?;
        read_component(&built)
    }

    fn compile_rust(&self, profile: Profile) -> Result<Vec<u8>> {
        let library =
            self.build_with(Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]))?;
        let add = || {
            self.run(Command::new("rustup").args(["target", "add", TARGET]))
                .is_ok_and(|it| it.status.success())
        };
        ensure!(
            Path::new(library.trim()).is_dir() || add(),
            "Rust's {TARGET} target is missing. Get it with `rustup target add {TARGET}`, or from where you got Rust."
        );
        let arguments = ["build", "--target", TARGET, "--message-format=json-render-diagnostics"];
        let settings: &[_] = match profile.debug {
            true => &["--config=profile.dev.debug='limited'", "--config=profile.dev.strip=false"],
            false => &["--release"],
        };
        let messages = self.build_with(Command::new("cargo").args(arguments).args(settings))?;
        let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
        let own = artifacts.filter(|artifact| artifact.manifest_path == self.manifest);
        let (libraries, programs): (Vec<_>, _) =
            own.partition(|it| it.target.kind.iter().any(|kind| kind == "cdylib"));
        let files =
            if libraries.is_empty() { programs } else { libraries }.into_iter().flat_map(|it| it.filenames);
        match &files.filter(|file| file.extension().is_some_and(|it| it == "wasm")).collect::<Vec<_>>()[..] {
            [built] => read_component(built),
            _ => bail!(r#"cargo made no plugin. Put `crate-type = ["cdylib"]` under [lib] in Cargo.toml."#),
        }
    }

    /// Runs a build step in the project, and returns its standard output.
    fn build_with(&self, command: &mut Command) -> Result<String> {
        let program = command.get_program().display().to_string();
        match self.run(command) {
            Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            Ok(output) => bail!("the build failed: {program} ended with {}", output.status),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                bail!("`{program}` is not on the PATH. {}", self.how_to_get_toolchain())
            }
            Err(error) => bail!("cannot run {program}: {error}"),
        }
    }

    fn run(&self, command: &mut Command) -> io::Result<Output> {
        command.current_dir(&self.root).stdin(Stdio::null()).stderr(Stdio::inherit()).output()
    }

    fn how_to_get_toolchain(&self) -> &'static str {
        match self.language {
            Language::Rust => "Install Rust and cargo with rustup, from https://rustup.rs.",
            Language::Python => {
                "Install Python 3.10 or later, from https://www.python.org. The build then gets componentize-py with pip."
            }
            Language::Js => {
                "Install Node.js 20.19 or later, from https://nodejs.org. The build then gets componentize-js with npm."
            }
        }
    }
}
