//! `toolcell.lock`, which pins what was pulled into a folder, and what its tools say about themselves.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use toolcell::ScopeId;
pub use toolcell::internal::lock::NAME;
use toolcell::internal::lock::{MAX_SIZE, ToolPins, VERSION_WITH_TOOLS};
use toolcell_catalog::internal::text::{one_line, size};

use super::registry::is_digest;
use crate::args::address::Address;
use crate::args::managing::plugin_name;
use crate::host::level::FolderLevel;
use crate::support::disk::{Document, Draft};

pub struct Lock {
    /// The pins, by the component's path from the root, without `.wasm`.
    pub pins: BTreeMap<String, Pin>,
    pub tools: ToolPins,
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

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Content {
    version: i64,
    #[serde(default)]
    plugins: BTreeMap<String, Pin>,
    #[serde(default, skip_serializing_if = "ToolPins::is_empty")]
    tools: ToolPins,
}

impl Lock {
    /// Reads the lock file in `root`. A missing file pins nothing.
    pub fn open(root: &Path) -> Result<Self> {
        let path = root.join(NAME);
        let document = Document::open(&path, MAX_SIZE)?;
        let Content { plugins: pins, tools, .. } = parse(&document.text, root)
            .with_context(|| format!("{} cannot be used. Mend or remove it", path.display()))?;
        Ok(Self { pins, tools, document })
    }

    pub fn draft(&self) -> Result<Draft> {
        let version = if self.tools.is_empty() { 1 } else { VERSION_WITH_TOOLS };
        let content =
            toml::to_string(&Content { version, plugins: self.pins.clone(), tools: self.tools.clone() })?;
        let text = format!("# `toolcell pull` and `toolcell pin` write this file.\n{content}");
        // A line's end may take two bytes.
        let length = text.len() + text.lines().count();
        ensure!(
            length as u64 <= MAX_SIZE,
            "{NAME} would pass its limit of {}. Pin fewer plugins.",
            size(MAX_SIZE)
        );
        self.document.draft(&text)
    }
}

impl Pin {
    pub fn address(&self) -> Result<Address> {
        self.reference.parse().map_err(|why| anyhow!("its `reference` is refused: {why}"))
    }
}

fn parse(text: &str, root: &Path) -> Result<Content> {
    if text.trim().is_empty() {
        return Ok(Content::default());
    }
    let version = text.parse::<toml::Table>()?.get("version").and_then(toml::Value::as_integer);
    ensure!(
        version.is_none_or(|it| (1..=VERSION_WITH_TOOLS).contains(&it)),
        "it is of a format that only a later Toolcell reads"
    );
    let content: Content = toml::from_str(text)?;
    for (key, pin) in &content.plugins {
        let check = || {
            ensure!(
                is_digest(&pin.manifest) && is_digest(&pin.digest),
                "a digest is `sha256:` and 64 hexadecimal digits"
            );
            parse_key(root, key).and(pin.address())
        };
        check().with_context(|| format!("plugin '{}'", one_line(key)))?;
    }
    Ok(content)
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
