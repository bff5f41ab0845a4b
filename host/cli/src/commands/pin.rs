//! `toolcell pin`: records what the tools say about themselves, so that a host withholds one that changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use toolcell::internal::lock::ToolPins;
use toolcell::internal::{RuntimeExt, log_diagnostic};
use toolcell::{Catalog, Runtime, Scope};
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{CatalogExt, DiagnosticExt, PinnedTool, PluginPins};

use super::lock::{self, Lock};
use crate::args::Options;
use crate::host::level::FolderLevel;
use crate::support::disk::lock_folder;
use crate::support::output::{print, say};

/// Pins a level's tools, and those below it that differ. Returns false if some could not be loaded.
pub async fn run(runtime: &Runtime, scope: &Scope, names: &[String], options: &Options) -> Result<bool> {
    let own = FolderLevel::of(options)?;
    // Fail on an invalid lock file before any server is started.
    Lock::open(&own.root)?;
    runtime.reload(scope).await;
    let mut levels = runtime.levels().await;
    levels.insert(own.ids.clone());
    let mut catalogs = Vec::new();
    for ids in levels.iter().filter(|ids| ids.starts_with(&own.ids)) {
        let (tenant, env) = scope_of(ids, &levels);
        let level = FolderLevel { root: own.root.clone(), ids: ids.clone() };
        catalogs.push((level, runtime.scope(tenant, env)?.catalog().await));
    }

    let _folder_lock = lock_folder(&own.root);
    let mut lock = Lock::open(&own.root)?;
    let (mut lines, mut unknown, mut errors) = (Vec::new(), BTreeSet::from_iter(names), BTreeSet::new());
    let is_wanted = |plugin: &str| names.is_empty() || names.iter().any(|name| is_named(plugin, name));
    // Wider levels come first, so that a narrower one is pinned only where it differs from them.
    for (level, catalog) in &catalogs {
        for (plugin, tools) in plugins_of(catalog).into_iter().filter(|(plugin, _)| is_wanted(plugin)) {
            unknown.retain(|name| !is_named(&plugin, name));
            lines.extend(pin(&mut lock.tools, level, &plugin, tools));
        }
        let failed = catalog.diagnostics().iter().filter(|it| it.is_error() && !it.is_of_pins());
        errors.extend(failed.filter(|it| it.plugin.as_deref().is_none_or(is_wanted)));
    }
    errors.iter().copied().for_each(log_diagnostic);
    if let Some(name) = unknown.first() {
        bail!(
            "no plugin or server named '{}' has tools. `toolcell list` shows them.",
            one_line(&clip(name, 128))
        );
    }
    if lines.is_empty() {
        say(format_args!("There is nothing new to pin in {}.", own.root.join(lock::NAME).display()));
    } else {
        lock.draft()?.publish()?;
        print(lines.join("\n"))?;
    }
    if !errors.is_empty() {
        say("error: what did not load is not pinned, or keeps its old pins. Mend it, and pin again.");
    }
    Ok(errors.is_empty())
}

/// Removes plugins' pins at the level of --tenant and --env, and below it.
pub fn remove(names: &[String], options: &Options) -> Result<()> {
    let level = FolderLevel::of(options)?;
    let _folder_lock = lock_folder(&level.root);
    let (mut lock, mut lines) = (Lock::open(&level.root)?, Vec::new());
    for name in names {
        let is_its = |key: &String, _: &mut _| {
            key.starts_with(&level.key(""))
                && key.rsplit('/').next().is_some_and(|plugin| is_named(plugin, name))
        };
        let removed = Vec::from_iter(lock.tools.0.extract_if(.., is_its));
        if removed.is_empty() {
            bail!("{} has no pins for '{}' at this level.", lock::NAME, one_line(&clip(name, 128)));
        }
        lines.extend(removed.iter().map(|(key, _)| format!("{key}: no longer pinned")));
    }
    lock.draft()?.publish()?;
    print(lines.join("\n"))
}

/// Returns a tenant and an environment that see a level, and none of the `levels` below it.
fn scope_of(level: &[String], levels: &BTreeSet<Vec<String>>) -> (String, String) {
    let mut ids = level.to_vec();
    while ids.len() < 2 {
        let mut names = ["default".to_owned()].into_iter().chain((0..).map(|n| format!("default{n}")));
        ids.extend(names.find(|name| !levels.contains(&[&ids[..], std::slice::from_ref(name)].concat())));
    }
    (ids[0].clone(), ids[1].clone())
}

/// Whether a name on the command line is a plugin's, or that of an upstream server in `mcp.json`.
fn is_named(plugin: &str, name: &str) -> bool {
    let plain = name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_");
    plugin.eq_ignore_ascii_case(name) || plugin.eq_ignore_ascii_case(&format!("mcp__{plain}"))
}

/// The tools of each plugin as they are now, withheld or not.
fn plugins_of(catalog: &Catalog) -> BTreeMap<String, PluginPins> {
    let mut plugins = BTreeMap::<_, PluginPins>::new();
    for tool in catalog.tools().iter().chain(catalog.withheld()) {
        if let Some(pinned) = PinnedTool::of(tool) {
            let tools = plugins.entry(tool.id().plugin().to_lowercase()).or_default();
            tools.insert(tool.id().operation().to_owned(), pinned);
        }
    }
    plugins
}

/// Pins a plugin at a level, unless the level inherits those very pins. Returns a line about what has changed.
fn pin(pins: &mut ToolPins, level: &FolderLevel, plugin: &str, tools: PluginPins) -> Option<String> {
    let key = level.key(plugin);
    let old = pins.0.remove(&key);
    let inherited = level.upwards().find_map(|level| pins.0.get(&level.key(plugin))).cloned();
    if inherited.as_deref() == Some(&tools) {
        return old.map(|_| format!("{key}: now has the pins of the level above"));
    }
    let tools = Arc::new(tools);
    pins.0.insert(key.clone(), tools.clone());
    let count = if tools.len() == 1 { "1 tool".to_owned() } else { format!("{} tools", tools.len()) };
    let Some(old) = old else { return Some(format!("{key}: pinned {count}")) };
    let operations = BTreeSet::from_iter(old.keys().chain(tools.keys()));
    let changed = operations.into_iter().filter(|it| old.get(*it) != tools.get(*it)).map(String::as_str);
    let changed = Vec::from_iter(changed).join(", ");
    (!changed.is_empty()).then(|| format!("{key}: pinned {count}, with changes in {}", clip(&changed, 1000)))
}
