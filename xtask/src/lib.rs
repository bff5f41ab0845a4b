//! Builds what the tests, the demo and the benchmark run.

#[path = "../../host/bundled/clang.rs"]
mod clang;
pub mod programs;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// The target of every plugin.
pub const WASM: &str = "wasm32-wasip2";

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the checkout")
}

/// Where cargo builds.
pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Cargo at the top of the checkout, with arguments that are split at spaces.
pub fn cargo(arguments: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(arguments.split_whitespace()).current_dir(root()).env("CARGO_TARGET_DIR", target_dir());
    // Cargo set these for this program. ring's build script watches them, so passing them on would have
    // ring and all above it built again whenever a shell, xtask and a test take turns.
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") || name == "OUT_DIR" {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Runs a command to its end, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    ensure!(status.success(), "`{}` failed with {status}", words.join(" ".as_ref()).display());
    Ok(())
}

/// Adds a compilation target, unless the toolchain has it.
pub fn ensure_target(target: &str) -> Result<()> {
    let asked = Command::new("rustc").args(["--print", "target-libdir", "--target", target]).output()?;
    if Path::new(String::from_utf8(asked.stdout)?.trim()).is_dir() {
        return Ok(());
    }
    run(Command::new("rustup").args(["target", "add", target]))
        .with_context(|| format!("Rust's {target} target is missing; install it as you installed Rust"))
}

/// Installs clang and WASI's C headers if they are missing, and returns the variables with which cargo uses them.
pub fn ensure_clang() -> Result<[(&'static str, String); 4]> {
    static FOUND: LazyLock<Option<[(&str, String); 4]>> = LazyLock::new(|| {
        // Debian 12's default clang is 14, whose code is slower. Other releases may have no other.
        let install = |packages| programs::apt_install(packages).ok().and_then(|()| clang::variables());
        clang::variables().or_else(|| install("clang-19 wasi-libc")).or_else(|| install("clang wasi-libc"))
    });
    FOUND.clone().with_context(|| {
        format!(
            "QuickJS needs clang with WASI's C headers. Run `apt install clang wasi-libc` or `brew install llvm \
             wasi-libc`, or unpack wasi-sdk and set {} to its folder.",
            clang::SDK_VARIABLE
        )
    })
}

/// The names of the folders in `plugins/KIND`, such as `jq` for `tools`.
pub fn plugins_of_kind(kind: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(root().join("plugins").join(kind))? {
        let entry = entry?;
        if entry.path().join("Cargo.toml").is_file() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

/// The packages of the plugins that a folder can hold. The connectors are part of the host.
fn folder_plugins() -> Result<Vec<String>> {
    Ok([
        plugins_of_kind("tools")?,
        plugins_of_kind("detectors")?,
        vec!["code-exec".into(), "run-code".into()],
    ]
    .concat())
}

/// The packages under `plugins/` that are components.
pub fn plugin_names() -> Result<Vec<String>> {
    let connectors = plugins_of_kind("connectors")?.into_iter().map(|name| format!("connector-{name}"));
    Ok(folder_plugins()?.into_iter().chain(connectors).collect())
}

/// Cargo in the workspace of the guests, building for this machine.
pub fn cargo_in_plugins(arguments: &str) -> Command {
    let mut cargo = cargo(arguments);
    cargo.current_dir(root().join("plugins"));
    cargo
}

/// Cargo on all guests, building for WebAssembly. The build script of toolcell-bundled uses the same folder and gets
/// the same features, so nothing is built twice.
pub fn cargo_for_guests(command: &str) -> Result<Command> {
    ensure_target(WASM)?;
    let mut cargo = cargo_in_plugins(&format!("{command} --workspace --target {WASM} --profile plugin"));
    cargo.env("CARGO_TARGET_DIR", target_dir().join("guests")).envs(ensure_clang()?);
    Ok(cargo)
}

/// Where cargo leaves the guests.
pub fn built_guests() -> PathBuf {
    target_dir().join("guests").join(WASM).join("plugin")
}

/// Builds the plugins, and returns `target/plugins`, where they then are. The SDK's example goes to
/// `target/examples`.
pub fn build_plugins() -> Result<PathBuf> {
    run(&mut cargo_for_guests("build --lib --example greeter")?)?;
    let (built, folder) = (built_guests(), root().join("target/plugins"));
    for name in folder_plugins()? {
        publish(&built.join(format!("{}.wasm", name.replace('-', "_"))), &folder, &name)?;
    }
    publish(&built.join("examples/greeter.wasm"), &root().join("target/examples"), "greeter")?;
    Ok(folder)
}

/// Copies by way of a hidden name, so that a running host never sees half a file.
fn publish(built: &Path, folder: &Path, name: &str) -> Result<()> {
    let hidden = folder.join(format!(".{name}.{}", std::process::id()));
    fs::create_dir_all(folder)?;
    fs::copy(built, &hidden)?;
    Ok(fs::rename(hidden, folder.join(format!("{name}.wasm")))?)
}

/// Builds the tests' own plugins, and returns their folder.
pub fn build_fixtures() -> Result<PathBuf> {
    run(&mut cargo_for_guests("build --lib --examples")?)?;
    Ok(built_guests().join("examples"))
}

/// Builds the `toolcell` command and the examples, and returns the command's path.
pub fn build_cli() -> Result<PathBuf> {
    // With less than the whole workspace, features would differ, and wasmtime be built a second time.
    // xtask itself is left out, since Windows cannot replace a running program.
    run(&mut cargo("build --workspace --bin toolcell --example folder --example own_source"))?;
    Ok(target_dir().join("debug").join(format!("toolcell{}", env::consts::EXE_SUFFIX)))
}
