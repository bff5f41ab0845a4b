//! `toolcell.lock`, which pins what was pulled into a folder.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use toolcell::ScopeId;
use toolcell_catalog::internal::text::one_line;

use super::Address;
use super::artifact::is_digest;
use crate::args::managing::plugin_name;
use crate::disk::{Document, Draft};
use crate::folder::Level;

pub const NAME: &str = "toolcell.lock";
const VERSION: i64 = 1;
const MAX_SIZE: u64 = 16 << 20;

pub struct Lock {
    /// By the component's path from the root, without `.wasm`.
    pub pins: BTreeMap<String, Pin>,
    document: Document,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// As it was asked for.
    pub reference: String,
    pub manifest: String,
    /// Of the component.
    pub digest: String,
    #[serde(default)]
    pub signed: bool,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Content {
    version: i64,
    #[serde(default)]
    plugins: BTreeMap<String, Pin>,
}

impl Lock {
    /// One that is missing pins nothing.
    pub fn open(root: &Path) -> Result<Self> {
        let path = root.join(NAME);
        let document = Document::open(&path, MAX_SIZE)?;
        let pins = parse(&document.text, root)
            .with_context(|| format!("{} cannot be used. Mend or remove it", path.display()))?;
        Ok(Self { pins, document })
    }

    pub fn draft(&self) -> Result<Draft> {
        let content = toml::to_string(&Content { version: VERSION, plugins: self.pins.clone() })?;
        self.document.draft(&format!(
            "# `toolcell pull` writes this file, and restores the plugins from it.\n{content}"
        ))
    }
}

impl Pin {
    pub fn address(&self) -> Result<Address> {
        self.reference.parse().map_err(|why| anyhow!("its `reference` is refused: {why}"))
    }
}

fn parse(text: &str, root: &Path) -> Result<BTreeMap<String, Pin>> {
    if text.trim().is_empty() {
        return Ok(BTreeMap::new());
    }
    let version = text.parse::<toml::Table>()?.get("version").and_then(toml::Value::as_integer);
    ensure!(version.is_none_or(|it| it == VERSION), "it is of a format that only a later Toolcell reads");
    let Content { plugins, .. } = toml::from_str(text)?;
    for (key, pin) in &plugins {
        let check = || {
            ensure!(
                is_digest(&pin.manifest) && is_digest(&pin.digest),
                "a digest is `sha256:` and 64 hexadecimal digits"
            );
            place(root, key).and(pin.address())
        };
        check().with_context(|| format!("plugin '{}'", one_line(key)))?;
    }
    Ok(plugins)
}

/// The level and the name that a key stands for. No key leads out of the folder.
pub fn place<'a>(root: &Path, key: &'a str) -> Result<(Level, &'a str)> {
    let (address, name) = match key.split('/').collect::<Vec<_>>()[..] {
        [name] => (vec![], name),
        ["tenants", tenant, name] if ScopeId::new(tenant, "default").is_ok() => (vec![tenant], name),
        ["tenants", tenant, env, name] if ScopeId::new(tenant, env).is_ok() => (vec![tenant, env], name),
        _ => bail!("a key is a plugin's name, perhaps after tenants/TENANT/ or tenants/TENANT/ENV/"),
    };
    plugin_name(name).map_err(|why| anyhow!(why))?;
    Ok((Level { root: root.to_owned(), address: address.into_iter().map(str::to_owned).collect() }, name))
}
