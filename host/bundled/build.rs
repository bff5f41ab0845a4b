//! Compiles the bundled plugins, in a target folder of their own: the build that runs this holds its lock.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "wasm32-wasip2";
const PLUGINS: [&str; 2] = ["code-exec", "stream-guard"];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let sources =
        PLUGINS.iter().flat_map(|name| ["src", "Cargo.toml"].map(|part| format!("plugins/{name}/{part}")));
    for source in sources.chain(["wit".to_owned()]) {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    ensure_target()?;
    // OUT_DIR is TARGET/PROFILE/build/CRATE/out, and every profile can share the one build.
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let folder = out.ancestors().nth(4).unwrap_or(&out).join("bundled");

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.arg("build").args(PLUGINS.iter().flat_map(|name| ["--package", name]));
    cargo.args(["--profile", "plugin", "--target", TARGET, "--target-dir"]);
    // These were meant for the host's code, or for clippy.
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_BUILD_DIR"] {
        cargo.env_remove(name);
    }
    if !cargo.arg(&folder).current_dir(&root).status()?.success() {
        return Err("the bundled plugins could not be built".into());
    }
    for file in PLUGINS.map(|name| format!("{}.wasm", name.replace('-', "_"))) {
        fs::copy(folder.join(TARGET).join("plugin").join(&file), out.join(&file))?;
    }
    Ok(())
}

fn ensure_target() -> Result<()> {
    let asked =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    let add = || Command::new("rustup").args(["target", "add", TARGET]).status().is_ok_and(|it| it.success());
    if Path::new(String::from_utf8(asked.stdout)?.trim()).is_dir() || add() {
        return Ok(());
    }
    Err(format!(
        "Rust's {TARGET} target is missing. Install it, or turn off the feature `bundled` of toolcell."
    )
    .into())
}
