//! `toolcell.lock`, which pins what was pulled into a folder.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use toolcell::ScopeId;
use toolcell_catalog::internal::text::one_line;

use super::artifact::is_digest;
use crate::args::address::Address;
use crate::args::managing::plugin_name;
use crate::host::level::FolderLevel;
use crate::support::disk::{Document, Draft};

pub const NAME: &str = "toolcell.lock";
const VERSION: i64 = 1;
const MAX_SIZE: u64 = 16 << 20;

pub struct Lock {
    /// The pins, by the component's path from the root, without `.wasm`.
    pub pins: BTreeMap<String, Pin>,
    document: Document,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// The reference that was pulled, with its tag if it had one.
    pub reference: String,
    /// The digest of the manifest or index that the reference named.
    pub manifest: String,
    /// The digest of the component.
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
    /// Reads the lock file in `root`. A missing file pins nothing.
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
            parse_key(root, key).and(pin.address())
        };
        check().with_context(|| format!("plugin '{}'", one_line(key)))?;
    }
    Ok(plugins)
}

/// Parses a pin's key into a level and a plugin's name. No valid key leads out of the folder.
pub fn parse_key<'a>(root: &Path, key: &'a str) -> Result<(FolderLevel, &'a str)> {
    let (ids, name) = match key.split('/').collect::<Vec<_>>()[..] {
        [name] => (vec![], name),
        ["tenants", tenant, name] if ScopeId::new(tenant, "default").is_ok() => (vec![tenant], name),
        ["tenants", tenant, env, name] if ScopeId::new(tenant, env).is_ok() => (vec![tenant, env], name),
        _ => bail!("a key is a plugin's name, perhaps after tenants/TENANT/ or tenants/TENANT/ENV/"),
    };
    plugin_name(name).map_err(|why| anyhow!(why))?;
    Ok((FolderLevel { root: root.to_owned(), ids: ids.into_iter().map(str::to_owned).collect() }, name))
}
