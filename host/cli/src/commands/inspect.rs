//! `toolcell inspect`: shows what a plugin is, and which grants it asks for.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use toolcell::internal::plugin_file;
use toolcell_catalog::internal::check_name;

use crate::args::Options;
use crate::args::authoring::Inspect;
use crate::host::inspection::{Inspector, Policy};
use crate::host::level::FolderLevel;
use crate::support::disk::read_component;
use crate::support::output::{print, say};

/// Returns whether a host would load the plugin.
pub async fn run(Inspect { file, json, sidecar, policy }: &Inspect, options: &Options) -> Result<bool> {
    let in_folder = || FolderLevel::of(options).ok()?.find_component(file.to_str()?).map(|(_, path)| path);
    let path = if file.is_file() { file.to_owned() } else { in_folder().unwrap_or_else(|| file.to_owned()) };
    let (file_name, content) =
        (path.file_name().unwrap_or_default().to_string_lossy(), read_component(&path)?);
    if plugin_file::stem(&file_name).is_some() {
        plugin_file::check_content(&file_name, &content)
            .map_err(|why| anyhow!("{}: {why}", path.display()))?;
    } else if Policy::is_meant(&file_name, &content) {
        let sidecar = Policy::read(&path)?.sidecar();
        print(if *json { format!("{:#}", json!({"sidecar": sidecar})) } else { sidecar })?;
        return Ok(true);
    }
    let name = file_name.split('.').next().filter(|it| check_name(it).is_ok()).unwrap_or("plugin");
    let inspector = Inspector::new(options, &options.settings()?)?;
    let mut inspection =
        inspector.inspect(name, &content).await.with_context(|| path.display().to_string())?;
    inspection.policy = match policy {
        Some(policy) => Some(Policy::read(policy)?),
        None => policy_beside(&path, name),
    };
    match (json, sidecar) {
        (true, _) => print(format_args!("{:#}", inspection.to_json()))?,
        (_, true) => print(inspection.sidecar())?,
        _ => print(inspection.to_text())?,
    }
    if let Some(why) = inspection.refusal() {
        say(format_args!("error: {}: {why}", path.display()));
    }
    Ok(inspection.refusal().is_none())
}

/// Reads the policy that Wassette or the component's author keeps beside it. Nobody has chosen that one, so it only proposes.
fn policy_beside(component: &Path, name: &str) -> Option<Policy> {
    let candidates = [format!("{name}.policy.yaml"), "policy.yaml".to_owned()];
    let path = candidates.map(|it| component.with_file_name(it)).into_iter().find(|path| path.is_file())?;
    Policy::read(&path)
        .inspect_err(|error| say(format_args!("warning: {error:#}")))
        .ok()
        .map(Policy::proposing)
}
