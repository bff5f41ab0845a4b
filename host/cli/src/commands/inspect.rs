//! `toolcell inspect`: shows what a component is, and which grants it asks for.

use std::path::Path;

use anyhow::{Context, Result};
use toolcell_catalog::internal::check_name;

use crate::args::Options;
use crate::host::inspection::Inspector;
use crate::host::level::FolderLevel;
use crate::support::disk::read_component;
use crate::support::output::{print, say};

/// Returns whether a host would load the component.
pub async fn run(file: &Path, json: bool, sidecar: bool, options: &Options) -> Result<bool> {
    let in_folder = || FolderLevel::of(options).ok()?.find_component(file.to_str()?).map(|(_, path)| path);
    let path = if file.is_file() { file.to_owned() } else { in_folder().unwrap_or_else(|| file.to_owned()) };
    let name =
        path.file_stem().and_then(|it| it.to_str()).filter(|it| check_name(it).is_ok()).unwrap_or("plugin");
    let wasm = read_component(&path)?;
    let inspector = Inspector::new(options, &options.settings()?)?;
    let inspection = inspector.inspect(name, &wasm).await.with_context(|| path.display().to_string())?;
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
