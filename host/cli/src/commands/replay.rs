//! `toolcell replay`: repeats a recorded call on a runtime that has only its plugin, and no grants.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use toolcell::internal::{RuntimeBuilderExt, read};
use toolcell::{CallOptions, Capacity, Limits, Output, Plugin, PluginSettings, Recording, Runtime, ScopeId};
use toolcell_catalog::internal::text::one_line;
use toolcell_catalog::internal::{
    CallOptionsExt, CatalogExt, LimitsExt, RecordedCall, RecordingExt, Replay, Taping,
};
use toolcell_delivery::internal::RecordingsExt;

use super::call::{print_outcome, with_limits};
use crate::args::{Options, authoring};
use crate::host::compiler::child_compiler;
use crate::host::delivery;
use crate::host::level::FolderLevel;
use crate::support::disk::read_component;
use crate::support::output::say;

/// A recording of the largest size, with the largest component in base64.
const MAX_FILE: u64 = 384 << 20;
/// The recorded plugin is stopped by its fuel where its time had run out, so it gets this much more time.
const EXTRA_TIME: Duration = Duration::from_secs(600);

/// Returns whether the call succeeded.
pub async fn run(arguments: &authoring::Replay, options: &Options) -> Result<bool> {
    let (recording, embedded) = read_recording(&arguments.file, options).await?;
    let recorded = recording.call().clone();
    let wasm = match (&arguments.plugin, embedded) {
        (Some(path), _) => read_component(path)?,
        (None, Some(wasm)) => wasm,
        (None, None) => FolderLevel::of(options)?.recorded_component(&recorded).with_context(|| {
            format!(
                "the plugin folder lacks the '{}' that was recorded, whose SHA-256 is {}. Name its folder with \
                 --plugins, or its file with --plugin.",
                one_line(&recorded.plugin),
                one_line(&recorded.digest)
            )
        })?,
    };
    let plugin = Plugin::new(&recorded.plugin, wasm)?;
    let is_original = plugin.digest().to_string() == recorded.digest;
    let replay = Arc::new(Replay { recording, report: Default::default() });

    let runtime = start(plugin, &recorded, is_original, arguments.quick, options).await?;
    let catalog = runtime.scope(&options.tenant, &options.env)?.catalog().await;
    if let Some(refusal) = catalog.diagnostics().iter().find(|it| it.is_error()) {
        bail!("{refusal}");
    }
    let for_call = with_limits(CallOptions::new().taping(Taping::Replay(replay.clone())), &arguments.limits);
    let RecordedCall { plugin, operation, arguments: json, .. } = &recorded;
    let outcome = match recorded.is_provider {
        true => catalog.call_provider(plugin, operation, json.as_str().into(), for_call).await,
        false => catalog.call(plugin, operation, json.as_str(), for_call).await,
    };
    let has_succeeded = print_outcome(&outcome, &arguments.limits)?;
    Ok(explain(&replay, &outcome, is_original, arguments.quick) && has_succeeded)
}

/// Reads a file, or else the database's recording with that id. Also returns the component in it.
async fn read_recording(file: &Path, options: &Options) -> Result<(Recording, Option<Vec<u8>>)> {
    let bytes = match file
        .to_str()
        .filter(|name| name.starts_with("rec_") && !name.contains('.') && !file.exists())
    {
        Some(id) => {
            let (store, data) = (options.existing_store("recordings").await?, options.data_folder().ok());
            let scope = ScopeId::new(&options.tenant, &options.env)?;
            let found = delivery(store, &options.settings()?, data.as_deref())?.recording(&scope, id).await;
            found.map_err(|error| anyhow!("{id}: {error} Check --tenant, --env and --data."))?
        }
        None => read::bytes(file, MAX_FILE).map_err(|why| anyhow!("{}: {why}", file.display()))?,
    };
    Recording::from_text(&String::from_utf8_lossy(&bytes)).map_err(|why| anyhow!("{} {why}", file.display()))
}

async fn start(
    plugin: Plugin,
    recorded: &RecordedCall,
    is_original: bool,
    quick: bool,
    options: &Options,
) -> Result<Runtime> {
    let (mut settings, mut capacity) = (PluginSettings::default(), Capacity::default());
    // The file may be a stranger's, so only the flags can raise these limits further.
    let mut most = Limits::MAX;
    (most.timeout, most.memory, most.output) = (EXTRA_TIME, 1 << 30, 64 << 20);
    settings.limits = recorded.limits().capped(&most);
    settings.interpreter_fuel = settings.limits.fuel;
    if is_original {
        settings.limits.timeout += EXTRA_TIME;
    }
    (capacity.calls, capacity.tenant_memory) = (1, Limits::MAX.memory);
    let mut compiler = child_compiler(options, &options.settings()?)?;
    if quick {
        compiler = compiler.quick_for(plugin.name());
    }
    let mut builder = Runtime::builder().capacity(capacity).compiler(compiler).for_author();
    if let Some(cache) = &options.cache {
        builder = builder.compile_cache(cache);
    }
    Ok(builder.plugin_source(vec![plugin.with_settings(settings)]).build().await?)
}

/// Says how the replay compares with the recording. Returns false if the recorded plugin did not repeat itself.
fn explain(replay: &Replay, outcome: &toolcell::Result<Output>, is_original: bool, is_quick: bool) -> bool {
    let (recorded, report) = (replay.recording.call(), replay.report.lock());
    let fuel = outcome.as_ref().map_or_else(toolcell::Error::usage, Output::usage).fuel;
    if let Some(frames) = &report.stopped_at {
        say(format_args!("The recorded call was stopped here:\n{frames}"));
    }
    match &report.departure {
        Some(departure) => say(format_args!("The plugin first departs from the recording {departure}.")),
        None if !is_original && fuel > 0 => {
            say("The plugin made the same calls to the host as the recorded one.")
        }
        None => {}
    }
    let before =
        recorded.error().map_or("succeeded".to_owned(), |it| format!("failed: {}", one_line(it.message())));
    match (report.has_same_outcome, report.has_same_fuel) {
        (true, true) if is_original => {
            say(format_args!("The replay gave the same result and fuel ({fuel})."))
        }
        (true, _) if is_original && recorded.is_quick != is_quick => {
            let with =
                if recorded.is_quick { "with --quick, if the plugin is your own" } else { "without --quick" };
            say(format_args!("The replay gave the same result. For the same fuel, replay it {with}."));
        }
        (true, _) => say(format_args!(
            "The replay gave the same result, with {fuel} fuel for the recorded {}.",
            recorded.fuel
        )),
        (false, _) => say(format_args!("The replay gave another result. The recorded call {before}")),
    }
    report.has_same_outcome || !is_original
}
