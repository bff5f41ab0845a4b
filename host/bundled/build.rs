//! Supplies the bundled plugins. A release's package has them in `built/`. In a checkout they are compiled, in a
//! target folder of their own, since the build that runs this script holds the lock on the usual one.

mod clang;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use miniz_oxide::deflate::compress_to_vec;

const TARGET: &str = "wasm32-wasip2";
const COMPRESSION_LEVEL: u8 = 7;
const ALWAYS: &[&str] = &["code-exec", "stream-guard"];
/// The plugin that needs a C compiler. A machine without one builds all the rest.
const RUN_CODE: &str = "run-code";
const READY_MADE: &[&str] = &["fetch", "files", "jq", "notes", "redact", "text", "time"];
const CONNECTORS: &[&str] = &[
    "connector-aws-lambda",
    "connector-cloud-watch-log-group",
    "connector-email",
    "connector-liquid",
    "connector-rest-api",
    "connector-s3",
    "connector-sns",
    "connector-sql-database",
    "connector-twilio",
];
/// What the plugins are built from. Folders are named one by one, since cargo would also scan a `plugins/target`.
const SOURCES: &[&str] = &[
    "guest-sdk/Cargo.toml",
    "guest-sdk/macros",
    "guest-sdk/src",
    "host/sql/src/syntax.rs",
    "plugins/Cargo.lock",
    "plugins/Cargo.toml",
    "plugins/code-exec",
    "plugins/connectors",
    "plugins/detectors",
    "plugins/lib",
    "plugins/openapi",
    "plugins/run-code",
    "plugins/tools",
    "wit",
];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let (home, out) = (PathBuf::from(env::var("CARGO_MANIFEST_DIR")?), PathBuf::from(env::var("OUT_DIR")?));
    let ready_made = if cfg!(feature = "ready-made") { READY_MADE } else { &[] };
    let connectors = if cfg!(feature = "connectors") { CONNECTORS } else { &[] };
    let openapi: &[&str] = if cfg!(feature = "openapi") { &["openapi"] } else { &[] };
    let mut plugins = [ALWAYS, &[RUN_CODE], ready_made, connectors, openapi].concat();
    let checkout = home.join("../..");
    let built = if checkout.join("plugins/code-exec/Cargo.toml").exists() {
        for source in SOURCES {
            println!("cargo::rerun-if-changed={}", checkout.join(source).display());
        }
        let variables = clang::variables();
        if variables.is_none() {
            plugins.retain(|name| *name != RUN_CODE);
            leave_out_run_code(&out)?;
        }
        // OUT_DIR is TARGET/PROFILE/build/CRATE/out, and every profile can share the one build.
        let folder = out.ancestors().nth(4).unwrap_or(&out).join("guests");
        compile(&plugins, &checkout.join("plugins"), &folder, variables.into_iter().flatten())?
    } else if home.join("built").is_dir() {
        home.join("built")
    } else {
        return Err("this package lacks the built plugins. Make it with `cargo xtask package`.".into());
    };
    for name in plugins {
        let wasm = fs::read(built.join(format!("{}.wasm", name.replace('-', "_"))))?;
        fs::write(out.join(format!("{name}.deflate")), compress_to_vec(&wasm, COMPRESSION_LEVEL))?;
    }
    Ok(())
}

/// Writes an empty file for the plugin, and has this script run again once a compiler may have been installed.
fn leave_out_run_code(out: &Path) -> Result<()> {
    println!("cargo::warning=run_code is left out, since there is no clang with WASI's C headers");
    println!("cargo::rerun-if-env-changed={}", clang::SDK_VARIABLE);
    for folder in ["/usr/include", "/var/lib/dpkg/status", "/opt/homebrew/share"]
        .into_iter()
        .filter(|it| Path::new(it).exists())
    {
        println!("cargo::rerun-if-changed={folder}");
    }
    Ok(fs::write(out.join(format!("{RUN_CODE}.deflate")), [])?)
}

/// Compiles the plugins, and returns the folder that their components are in.
fn compile(
    plugins: &[&str],
    workspace: &Path,
    folder: &Path,
    variables: impl Iterator<Item = (&'static str, String)>,
) -> Result<PathBuf> {
    ensure_target()?;
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.envs(variables).arg("build").args(
        plugins
            .iter()
            .flat_map(|name| ["--package".to_owned(), format!("{name}@{}", env!("CARGO_PKG_VERSION"))]),
    );
    cargo.args(["--profile", "plugin", "--target", TARGET, "--target-dir"]);
    // These were meant for the host's code, or for clippy.
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_BUILD_DIR"] {
        cargo.env_remove(name);
    }
    if !cargo.arg(folder).current_dir(workspace).status()?.success() {
        return Err("the bundled plugins could not be built".into());
    }
    Ok(folder.join(TARGET).join("plugin"))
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
