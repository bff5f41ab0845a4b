//! The tests against other people's programs: clients, toolchains, a browser, registries, nginx, databases and OpenSSH.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xtask::{build_cli, build_fixtures, build_plugins, cargo, root, run, target_dir};

use crate::packages::{self, Profile};
use crate::postgres::Postgres;
use crate::{node, postgres, python};
use xtask::programs::Package;

/// The outside programs that the tests need. Each is passed to them in an environment variable.
const PROGRAMS: [(&str, Package); 10] = [
    ("SSHD", Package { programs: &["sshd"], debian: Some("openssh-server"), conda: None }),
    ("MARIADBD", Package { programs: &["mariadbd"], debian: Some("mariadb-server"), conda: None }),
    ("GO", Package { programs: &["go"], debian: None, conda: Some("go-nocgo") }),
    (
        "WASM_LD",
        Package {
            programs: &["wasm-ld"],
            debian: Some("clang lld wasi-libc libclang-rt-dev-wasm32"),
            conda: None,
        },
    ),
    ("REGISTRY", Package { programs: &["docker-registry"], debian: Some("docker-registry"), conda: None }),
    ("MINISIGN", Package { programs: &["minisign"], debian: Some("minisign"), conda: None }),
    ("ORAS", Package { programs: &["oras"], debian: None, conda: Some("oras") }),
    ("NGINX", Package { programs: &["nginx"], debian: Some("nginx"), conda: Some("nginx") }),
    ("PGBOUNCER", Package { programs: &["pgbouncer"], debian: Some("pgbouncer"), conda: None }),
    ("PG_CTL", postgres::PACKAGE),
];
const CHROMIUM: Package = Package { programs: &["chromium"], debian: Some("chromium"), conda: None };
/// The module of the end-to-end tests that is run again on PostgreSQL.
const DATABASE_TESTS: &str = "database::";
/// Most tests keep one core busy at most. More at once would stretch the timeouts that some of them test.
const PARTS_AT_ONCE: usize = 2;

/// A command that runs some of the tests, and its name.
type Part = (String, Command);

/// Runs every part, even after one has failed.
pub fn test() -> Result<()> {
    let (wheel, tarball) = (packages::wheel(Profile::Debug)?, packages::npm(Profile::Debug)?);
    packages::unpack_tarball(&tarball, &root().join("tests/interop"))?;
    let built = [
        ("HOST_PYTHON", packages::unpack_wheel(&wheel, "tested-wheel")?),
        ("HOST_WHEEL", wheel),
        ("HOST_TARBALL", tarball),
        ("BUILT_PLUGINS", build_plugins()?),
        ("BUILT_FIXTURES", build_fixtures()?),
        ("TOOLCELL", build_cli()?),
        ("COMPILE_CACHE", target_dir().join("tmp/interop-cache")),
        ("CHROMIUM", chromium()?),
        ("SEMVER_SOURCE", source_of("semver")?),
    ];
    let postgres = Postgres::start()?;
    let mut parts = python_parts()?;
    parts.insert(0, node_part()?);
    parts.push(postgres_part()?);
    for (_, command) in &mut parts {
        command.envs(built.clone()).env("TOOLCELL_TEST_POSTGRES", postgres.url());
    }

    let (waiting, failures) = (Mutex::new(parts.into_iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..PARTS_AT_ONCE {
            scope.spawn(|| {
                while let Some((name, command)) = next() {
                    if let Err(error) = run_part(&name, command) {
                        failures.lock().unwrap().push(format!("{name}: {error:#}"));
                    }
                }
            });
        }
    });
    let failures = failures.into_inner()?;
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

/// Prints the part's output when it ends, so that two parts' lines never mix.
fn run_part(name: &str, mut command: Command) -> Result<()> {
    let path = target_dir().join(format!("tmp/interop-{name}.log"));
    fs::create_dir_all(target_dir().join("tmp"))?;
    let (log, began) = (File::create(&path)?, Instant::now());
    let outcome = run(command.stdout(log.try_clone()?).stderr(log));
    println!("# {name}, in {:.0?}\n{}", began.elapsed(), String::from_utf8_lossy(&fs::read(path)?));
    outcome
}

/// A part for each file of Python tests, the largest first, so that no long one is left to run alone at the end.
fn python_parts() -> Result<Vec<Part>> {
    node::install()?;
    let mut programs = Vec::new();
    for (variable, package) in PROGRAMS {
        programs.push((variable, package.ensure()?.join(package.programs[0])));
    }
    let mut files = test_files(&root().join("tests/interop"))?;
    ensure!(!files.is_empty(), "there are no Python tests in tests/interop");
    files.sort();
    let mut parts = Vec::new();
    for (_, name) in files.into_iter().rev() {
        let mut command = python::module("unittest")?;
        command.args(["discover", "--verbose", "--start-directory", "tests/interop", "--pattern", &name]);
        command.envs(programs.clone());
        parts.push((name, command));
    }
    Ok(parts)
}

/// The size and name of each `test*.py` in a folder and in its Python packages.
fn test_files(folder: &Path) -> Result<Vec<(u64, String)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with("test") && name.ends_with(".py") {
            files.push((entry.metadata()?.len(), name));
        } else if entry.path().join("__init__.py").is_file() {
            files.extend(test_files(&entry.path())?);
        }
    }
    Ok(files)
}

fn chromium() -> Result<PathBuf> {
    match std::env::var_os("CHROMIUM") {
        Some(path) => Ok(path.into()),
        None => Ok(CHROMIUM.ensure()?.join("chromium")),
    }
}

fn node_part() -> Result<Part> {
    let mut command = node::program("node")?;
    command.args(["--test", "--test-reporter=spec", "--test-timeout=600000", "*.test.js"]);
    Ok(("Node".to_owned(), command))
}

/// Fails if the filter selects no test, which cargo would count as a pass.
fn postgres_part() -> Result<Part> {
    let tests = || cargo(&format!("test --workspace --test e2e -- {DATABASE_TESTS}"));
    let listed = tests().arg("--list").output()?;
    let count =
        String::from_utf8_lossy(&listed.stdout).lines().filter(|line| line.ends_with(": test")).count();
    ensure!(count > 0, "`{DATABASE_TESTS}` selects no test: {}", String::from_utf8_lossy(&listed.stderr));
    Ok(("PostgreSQL".to_owned(), tests()))
}

/// The folder of a crate that the workspace depends on.
fn source_of(name: &str) -> Result<PathBuf> {
    let listed = cargo("metadata --locked --format-version 1 --filter-platform host-tuple").output()?;
    let metadata: Value = serde_json::from_slice(&listed.stdout).context("cargo gave no metadata")?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|it| it["name"] == name);
    let manifest = package.and_then(|it| it["manifest_path"].as_str()).context("no such dependency")?;
    Ok(PathBuf::from(manifest).with_file_name(""))
}
