//! `toolcell grant`: edits a plugin's sidecar, and checks the grants that all of its sidecars then add up to.

mod edit;
mod layout;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml_edit::DocumentMut;
use toolcell::internal::Granted;
use toolcell::{HostPattern, PluginSettings};
use toolcell_catalog::internal::HostPatternExt;

use self::edit::{Dir, Edit};
use crate::args::Options;
use crate::args::managing::Grant;
use crate::config::Settings;
use crate::host::level::FolderLevel;
use crate::support::disk::{Document, lock_folder};
use crate::support::output::{print, say};

const MAX_SIDECAR: u64 = 1 << 20;

pub fn run(grant: &Grant, options: &Options) -> Result<()> {
    let level = FolderLevel::of(options)?;
    let name = &grant.plugin;
    let (component_depth, _) = level.find_component(name).with_context(|| {
        format!(
            "there is no plugin '{name}' in {}. Add it first, or name its folder with --plugins.",
            level.root.display()
        )
    })?;
    let path = level.file(name, "toml");
    let _folder_lock = lock_folder(&level.root);
    let above =
        level.upwards().skip(1).filter(|it| it.ids.len() >= component_depth).map(|it| it.file(name, "toml"));
    let above = above.map(|path| open(&path).map(|(_, sidecar)| (path, sidecar))).collect::<Result<_>>()?;
    let (document, sidecar) = open(&path)?;
    let existed = path.exists();
    let edit = Edit { sidecar, folder: path.parent().unwrap_or(&path), above, grant };
    let edited = edit.apply().with_context(|| format!("{} is unchanged", path.display()))?;

    // Only a new folder grant can overlap the settings' paths. An error in the settings must not block a revocation.
    let settings =
        if grant.revoke || grant.dir.is_empty() { Settings::default() } else { options.settings()? };
    let protected = options.protected(&settings);
    let refusals = |all: &[Granted]| BTreeSet::from_iter(all.iter().flat_map(|it| it.refusals.clone()));
    let refused_before = refusals(&level.granted(name, &protected));
    if edited == document.text {
        say("The sidecar says that already.");
    } else {
        document.draft(&edited)?.publish()?;
    }
    let granted = level.granted(name, &protected);
    let refused = refusals(&granted);
    if !grant.revoke
        && let Some(why) = refused.difference(&refused_before).next()
    {
        if existed {
            document.draft(&document.text)?.publish()?
        } else {
            fs::remove_file(&path)?
        }
        bail!("{} is unchanged, since a host would withdraw the plugin: {why}", path.display());
    }
    print(path.display())?;
    for why in refused.iter().take(20) {
        say(format_args!("A host withdraws the plugin as it is: {why}"));
    }
    if grant.revoke { check_revoked(grant, &granted) } else { Ok(()) }
}

fn open(path: &Path) -> Result<(Document, DocumentMut)> {
    let document = Document::open(path, MAX_SIDECAR)?;
    toolcell::internal::check_sidecar(&document.text)
        .map_err(|why| anyhow!("{}: {why} Mend that first.", path.display()))?;
    let sidecar = document.text.parse().with_context(|| path.display().to_string())?;
    Ok((document, sidecar))
}

/// Fails if something revoked is still granted, as by a wider entry or by a tenant's own list.
fn check_revoked(grant: &Grant, granted: &[Granted]) -> Result<()> {
    let lines = granted.iter().filter_map(|Granted { scope, sidecar, settings, .. }| {
        let left = still_granted(grant, settings).join(", ");
        (!left.is_empty()).then(|| format!("\n  {left}, for tenant '{}', by {sidecar}", scope.tenant()))
    });
    let lines: String = lines.collect();
    ensure!(lines.is_empty(), "that entry is gone, but another still grants it. Revoke that too:{lines}");
    Ok(())
}

fn still_granted<'a>(grant: &'a Grant, has: &PluginSettings) -> Vec<&'a str> {
    let has_host = |host: &&String| {
        host.parse().is_ok_and(|host: HostPattern| has.hosts.iter().any(|it| it.covers(&host)))
    };
    let has_dir =
        |text: &&String| Dir::parse(text).is_ok_and(|dir| has.dirs.iter().any(|it| dir.is_within(it)));
    let has_secret = |name: &&str| has.secrets.get(*name).is_some_and(|secret| !secret.hosts.is_empty());
    let has_database = |name: &&str| has.databases.iter().any(|it| it.name == *name);
    let databases = grant.db.iter().filter_map(|it| it.split('=').next()).filter(has_database);
    let named = (grant.host.iter().filter(has_host))
        .chain(grant.dir.iter().filter(has_dir))
        .chain(grant.var.iter().filter(|it| has.env.contains(it)))
        .chain(grant.call.iter().filter(|it| has.calls.contains(it)));
    let secret = grant.secret.as_deref().and_then(|it| it.split('=').next()).filter(has_secret);
    let keyvalue = (grant.keyvalue.is_some() && has.keyvalue.is_some()).then_some("keyvalue");
    named.map(String::as_str).chain(databases).chain(secret).chain(keyvalue).collect()
}
