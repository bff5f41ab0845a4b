//! The tests against other people's programs: clients, toolchains, a browser, registries, nginx and PostgreSQL.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xtask::{build_cli, build_fixtures, build_plugins, cargo, run, target_dir};

use crate::postgres::Postgres;
use crate::programs::Package;
use crate::{node, postgres, python};

/// Each is passed to the tests in a variable.
const PROGRAMS: [(&str, Package); 6] = [
    ("REGISTRY", Package { programs: &["docker-registry"], debian: Some("docker-registry"), conda: None }),
    ("MINISIGN", Package { programs: &["minisign"], debian: Some("minisign"), conda: None }),
    ("ORAS", Package { programs: &["oras"], debian: None, conda: Some("oras") }),
    ("NGINX", Package { programs: &["nginx"], debian: Some("nginx"), conda: Some("nginx") }),
    ("PGBOUNCER", Package { programs: &["pgbouncer"], debian: Some("pgbouncer"), conda: None }),
    ("PG_CTL", postgres::PACKAGE),
];
const CHROMIUM: Package = Package { programs: &["chromium"], debian: Some("chromium"), conda: None };

/// Runs every part, even after one has failed.
pub fn test() -> Result<()> {
    let built = [
        ("BUILT_PLUGINS", build_plugins()?),
        ("BUILT_FIXTURES", build_fixtures()?),
        ("TOOLCELL", build_cli()?),
        ("COMPILE_CACHE", target_dir().join("tmp/interop-cache")),
        ("SEMVER_SOURCE", source_of("semver")?),
    ];
    let postgres = Postgres::start()?;
    let database = [("TOOLCELL_TEST_POSTGRES", postgres.url())];
    let in_python = || {
        node::install()?;
        let arguments = ["discover", "--verbose", "--start-directory", "tests/interop"];
        let mut tests = python::module("unittest")?;
        for (variable, package) in PROGRAMS {
            tests.env(variable, package.ensure()?.join(package.programs[0]));
        }
        run(tests.args(arguments).envs(built.clone()).envs(database.clone()))
    };
    let in_node = || {
        let arguments = ["--test", "--test-reporter=spec", "--test-timeout=600000", "*.test.js"];
        let chromium = std::env::var_os("CHROMIUM").map(PathBuf::from);
        let chromium = chromium.map_or_else(|| CHROMIUM.ensure().map(|it| it.join("chromium")), Ok)?;
        run(node::program("node")?.args(arguments).envs(built.clone()).env("CHROMIUM", chromium))
    };
    let on_postgres = || {
        run(cargo("test --workspace --test e2e -- store:: stored:: delivery:: released::")
            .envs(database.clone()))
    };
    let outcomes = [("Python", in_python()), ("Node", in_node()), ("PostgreSQL", on_postgres())];
    let failures: Vec<_> = outcomes
        .into_iter()
        .filter_map(|(part, outcome)| Some(format!("{part}: {:#}", outcome.err()?)))
        .collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

/// The folder of a crate that the workspace depends on.
fn source_of(name: &str) -> Result<PathBuf> {
    let listed = cargo("metadata --locked --format-version 1 --filter-platform host-tuple").output()?;
    let metadata: Value = serde_json::from_slice(&listed.stdout).context("cargo gave no metadata")?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|it| it["name"] == name);
    let manifest = package.and_then(|it| it["manifest_path"].as_str()).context("no such dependency")?;
    Ok(PathBuf::from(manifest).with_file_name(""))
}
