//! Makes the wheel and the npm tarball of `toolcell-host`. Each has one native module, which holds the command too.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use xtask::{cargo, root, run, target_dir};

use crate::{node, python};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// How the native modules are built. The tests' packages share the tests' build of wasmtime.
#[derive(Clone, Copy)]
pub enum Profile {
    Release,
    Debug,
}

impl Profile {
    /// Builds both modules, and returns this crate's. With less than the whole workspace, features would differ.
    fn native_module(self, name: &str) -> Result<PathBuf> {
        let (flag, folder) = match self {
            Self::Release => ("--release", "release"),
            Self::Debug => ("", "debug"),
        };
        run(&mut cargo(&format!("build --locked --workspace --lib {flag}")))?;
        let module = target_dir().join(folder).join(format!("{DLL_PREFIX}{name}{DLL_SUFFIX}"));
        if let Self::Release = self {
            return Ok(module);
        }
        // Compressing the debug information would take longer than any test.
        let stripped = module.with_extension("stripped");
        run(Command::new("strip").arg("-S").arg("-o").args([&stripped, &module])).map(|()| stripped)
    }

    /// A debug package is kept apart, so that nobody ships or measures it by mistake.
    fn packages(self) -> PathBuf {
        target_dir().join(match self {
            Self::Release => "package",
            Self::Debug => "debug/package",
        })
    }
}

pub fn wheel(profile: Profile) -> Result<PathBuf> {
    let module = profile.native_module("toolcell_python")?;
    let made = empty_folder("wheel")?;
    let mut pip = Command::new(python::environment(&target_dir().join("python-packaging"))?);
    pip.args([
        "-m",
        "pip",
        "wheel",
        "--quiet",
        "--no-deps",
        "--no-cache-dir",
        "--disable-pip-version-check",
        "--wheel-dir",
    ]);
    pip.arg(&made).arg(root().join("host/python")).env("PYTHONDONTWRITEBYTECODE", "1");
    run(pip.env("TOOLCELL_NATIVE", module).env("TOOLCELL_VERSION", VERSION))?;
    deliver(&made, profile)
}

pub fn npm(profile: Profile) -> Result<PathBuf> {
    let module = profile.native_module("toolcell_node")?;
    let (source, staged, made) = (root().join("host/node"), empty_folder("npm-files")?, empty_folder("npm")?);
    run(node::tsc(&source)?.arg("--outDir").arg(staged.join("dist")))?;
    fs::copy(module, staged.join("dist/toolcell.node"))?;
    fs::copy(source.join("README.md"), staged.join("README.md"))?;
    fs::copy(root().join("LICENSE"), staged.join("LICENSE"))?;

    let mut manifest: Value = serde_json::from_slice(&fs::read(source.join("package.json"))?)?;
    manifest.as_object_mut().context("package.json is no object")?.remove("devDependencies");
    manifest["version"] = json!(VERSION);
    // With these, npm refuses the package on a machine that cannot load it.
    manifest["os"] = json!([if OS == "macos" { "darwin" } else { OS }]);
    if cfg!(target_env = "gnu") {
        manifest["libc"] = json!(["glibc"]);
    }
    manifest["cpu"] = json!([if ARCH == "aarch64" { "arm64" } else { "x64" }]);
    fs::write(staged.join("package.json"), format!("{manifest:#}\n"))?;
    let mut pack = Command::new("npm");
    run(pack
        .args(["pack", "--loglevel=error", "--pack-destination"])
        .arg(&made)
        .current_dir(staged)
        .stdout(Stdio::null()))?;
    deliver(&made, profile)
}

/// Unpacks the wheel into a new folder, and returns that for Python's path.
pub fn unpack_wheel(wheel: &Path, name: &str) -> Result<PathBuf> {
    let folder = empty_folder(name)?;
    run(python::module("zipfile")?.arg("--extract").args([wheel, &folder])).map(|()| folder)
}

/// Unpacks the tarball among a Node project's packages, where it finds its peers.
pub fn unpack_tarball(tarball: &Path, project: &Path) -> Result<()> {
    node::install_in(project)?;
    let folder = project.join("node_modules/toolcell-host");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder)?;
    run(Command::new("tar").args(["--strip-components=1", "-xzf"]).arg(tarball).current_dir(folder))
}

fn empty_folder(name: &str) -> Result<PathBuf> {
    let folder = target_dir().join("tmp").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Moves the one file that a packer has made to the profile's packages.
fn deliver(made: &Path, profile: Profile) -> Result<PathBuf> {
    let file = fs::read_dir(made)?.next().context("no package was made")??;
    let delivered = profile.packages().join(file.file_name());
    fs::create_dir_all(profile.packages())?;
    fs::rename(file.path(), &delivered)?;
    Ok(delivered)
}
