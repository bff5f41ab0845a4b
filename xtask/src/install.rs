//! Makes the crates' packages, and tests each way to install Toolcell or to build on it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xtask::{built_guests, cargo, cargo_for_guests, cargo_in_plugins, plugin_names, root, run, target_dir};

/// Makes the packages of a release, which carry the built plugins, and returns their files.
pub fn package() -> Result<Vec<PathBuf>> {
    run(&mut cargo_for_guests("build --lib")?)?;
    let built = root().join("host/bundled/built");
    fs::create_dir_all(&built)?;
    for file in plugin_names()?.iter().map(|name| format!("{}.wasm", name.replace('-', "_"))) {
        fs::copy(built_guests().join(&file), built.join(&file))?;
    }
    let packaged = package_workspace(cargo);
    fs::remove_dir_all(built)?;
    Ok([packaged?, package_workspace(cargo_in_plugins)?].concat())
}

/// Packages the crates that one workspace publishes.
fn package_workspace(cargo: fn(&str) -> Command) -> Result<Vec<PathBuf>> {
    let metadata: Value =
        serde_json::from_slice(&cargo("metadata --no-deps --format-version 1").output()?.stdout)?;
    let published =
        metadata["packages"].as_array().into_iter().flatten().filter(|it| it["publish"].is_null());
    let names: Vec<_> = published.filter_map(|it| it["name"].as_str()).collect();
    // Verifying would build wasmtime for each crate. `test` builds them all at once.
    run(&mut cargo(&format!("package --quiet --no-verify --allow-dirty -p {}", names.join(" -p "))))?;
    Ok(names
        .iter()
        .map(|name| target_dir().join(format!("package/{name}-{}.crate", env!("CARGO_PKG_VERSION"))))
        .collect())
}

/// Tests each way to install. All happens outside the checkout, but for the target folder, which the builds share.
pub fn test() -> Result<()> {
    let home = env::temp_dir().join("toolcell-install");
    let _ = fs::remove_dir_all(&home);
    fs::create_dir_all(&home)?;

    println!("# From the last commit, with `cargo install --git`");
    let url = format!("file://{}", root().display());
    run(outside(&home, "install --debug --locked toolcell-cli --root git --git").arg(url))?;
    works(&home.join("git"))?;

    println!("# From the packages");
    let folder = unpack(&package()?, home.join("packages"))?;
    run(&mut outside(&folder, "install --debug --root . --path toolcell-cli"))?;
    works(&folder)?;
    println!("# Embedded, with default features off");
    embeds(&folder)?;
    println!("# A new project, with cargo-component");
    builds_with_cargo_component(&home.join("git"))?;
    Ok(fs::remove_dir_all(home)?)
}

fn outside(folder: &Path, arguments: &str) -> Command {
    // A package has no profiles, and unoptimised Cranelift needs minutes for one plugin.
    let profile =
        "--config profile.dev.debug=false --config profile.dev.package.cranelift-codegen.opt-level=1";
    let mut command = cargo(&format!("{profile} {arguments}"));
    command.current_dir(folder).env("CARGO_TARGET_DIR", target_dir().join("install"));
    command
}

/// Unpacks the packages into `folder`, where they stand in for published ones.
fn unpack(packages: &[PathBuf], folder: PathBuf) -> Result<PathBuf> {
    let mut config = String::from("[patch.crates-io]\n");
    for package in packages {
        let stem = package.file_stem().unwrap_or_default().to_string_lossy();
        let name = stem.rsplit_once('-').context("a package's file has no version")?.0;
        fs::create_dir_all(folder.join(name))?;
        run(Command::new("tar")
            .args(["--strip-components=1", "-mxzf"])
            .arg(package)
            .current_dir(folder.join(name)))?;
        config += &format!("{name} = {{ path = {name:?} }}\n");
    }
    fs::create_dir_all(folder.join(".cargo"))?;
    fs::write(folder.join(".cargo/config.toml"), config)?;
    Ok(folder)
}

/// Runs the `toolcell` that is installed in a folder, as a user whose home that is.
fn expect(folder: &Path, arguments: &[&str], words: &str) -> Result<()> {
    let mut command = Command::new(folder.join("bin/toolcell"));
    prints(command.args(arguments).env_clear().env("HOME", folder).current_dir(folder), words)
}

fn prints(command: &mut Command, words: &str) -> Result<()> {
    let output = command.output()?;
    let is_right = output.status.success() && String::from_utf8_lossy(&output.stdout).contains(words);
    ensure!(is_right, "{command:?} should print {words:?}: {output:?}");
    Ok(())
}

/// Checks an installation: a ready-made plugin, the three bundled ones, and the templates with their SDKs.
fn works(folder: &Path) -> Result<()> {
    expect(folder, &["add", "notes", "time"], "time.wasm")?;
    expect(folder, &["call", "time", "now"], "UTC")?;
    fs::create_dir_all(folder.join("work"))?;
    fs::write(folder.join("work/tools.json"), "[]")?;
    fs::write(folder.join("plan.json"), r#"{"ops": [{"op": "repo-read", "path": "tools.json"}]}"#)?;
    expect(folder, &["exec", "plan.json", "--workspace", "work"], "[]")?;
    fs::write(folder.join("script.js"), "return 6 * 7")?;
    expect(folder, &["run", "script.js"], "42")?;
    expect(folder, &["guard", "--format", "hermes", "--tools", "work/tools.json"], "content")?;
    for (language, file) in [("rust", "wit/tool.wit"), ("python", "build.py"), ("js", "build.mjs")] {
        expect(folder, &["new", language, "--lang", language], language)?;
        ensure!(
            folder.join(language).join("toolcell").join(file).is_file(),
            "the {language} SDK lacks {file}"
        );
    }
    Ok(())
}

fn embeds(folder: &Path) -> Result<()> {
    let host = folder.join("host");
    fs::create_dir_all(host.join("src"))?;
    let dependencies = r#"
        toolcell = { version = "0.1", default-features = false }
        tokio = { version = "1", features = ["macros", "rt-multi-thread"] }"#;
    fs::write(
        host.join("Cargo.toml"),
        format!("[package]\nname = 'host'\nedition = '2024'\n[dependencies]{dependencies}"),
    )?;
    let main = r#"#[tokio::main] async fn main() -> Result<(), toolcell::Error> {
        let runtime = toolcell::Runtime::builder().plugins("../.local/share/toolcell/plugins").no_compile_cache().build().await?;
        Ok(println!("{}", runtime.scope("acme", "prod")?.call("time", "now", "{}").await?))
    }"#;
    fs::write(host.join("src/main.rs"), main)?;
    prints(&mut outside(&host, "run --quiet"), "UTC")?;
    // The build script of toolcell-bundled is all that compiles for WebAssembly.
    ensure!(
        !fs::read_to_string(host.join("Cargo.lock"))?.contains("[[package]]\nname = \"toolcell-bundled\""),
        "it needs the wasm target"
    );
    Ok(())
}

fn builds_with_cargo_component(folder: &Path) -> Result<()> {
    let tools = target_dir().join("cargo-component");
    run(outside(folder, "install --debug --locked cargo-component@0.21.1 --root").arg(&tools))?;
    let mut build = Command::new(tools.join("bin/cargo-component"));
    run(build
        .args(["component", "build", "--release"])
        .env_remove("CARGO_TARGET_DIR")
        .current_dir(folder.join("rust")))?;
    let call =
        ["call", "rust", "greet", r#"{"name": "Ada"}"#, "--plugins", "rust/target/wasm32-wasip1/release"];
    expect(folder, &call, "Hello, Ada!")
}
