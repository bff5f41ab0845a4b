//! Runs a call that is recorded or replayed, on a new instance.

use toolcell_catalog::internal::{RecordingExt, Replay, TapingExt, fingerprint};
use toolcell_catalog::{Call, Error, ErrorKind, Isolation, Output, PluginSettings, Result};

use super::describe::refused;
use super::handler::{BoundPlugin, Work};

const HAS_FOLDERS: &str = "a plugin with folders cannot be recorded, since a recording would have to hold the files \
                           that it reads";

/// Refuses settings that ask for recordings which cannot be made.
pub(super) fn check_settings(settings: &PluginSettings) -> Result<()> {
    let (why, other) = match settings {
        PluginSettings { records_failures: false, .. } => return Ok(()),
        PluginSettings { dirs, .. } if !dirs.is_empty() => (HAS_FOLDERS, "its `dirs`"),
        PluginSettings { isolation: Isolation::Session, .. } => {
            ("a recorded call runs on a new instance, and so cannot be part of a session", "its `isolation`")
        }
        _ => return Ok(()),
    };
    Err(refused(format!("{why}. Remove `record`, or {other}.")))
}

pub(super) async fn run(plugin: &BoundPlugin, call: &Call, work: &impl Work) -> Result<Output> {
    let tool = call.tool().id();
    if !plugin.binding.settings.dirs.is_empty() {
        return Err(Error::new(ErrorKind::Denied, format!("'{tool}' was not called: {HAS_FOLDERS}.")));
    }
    let code = plugin.code.intercepted(plugin.component.engine()).await;
    let code = code.map_err(|why| refused(format!("'{tool}' cannot be recorded or replayed: {why}.")))?;
    let answer = BoundPlugin { code, ..plugin.clone() }.run_without_session(call, work, false).await;
    match call.replay() {
        Some(replay) => compare(replay, answer),
        None => {
            call.note_answer(answer.as_ref());
            answer.map_err(|error| plugin.with_cause(call, error))
        }
    }
}

/// Compares a replay's answer with the recorded one. If the guest did the same, the caller gets what the host made of
/// that at the time, such as a timeout, or an error that names a missing grant.
fn compare(replay: &Replay, answer: Result<Output>) -> Result<Output> {
    let (recorded, mut report) = (replay.recording.call(), replay.report.lock());
    let own = fingerprint(answer.as_ref());
    report.has_same_outcome = match &answer {
        Err(stop) if report.has_same_outcome => {
            report.stopped_at = stop.message().split_once('\n').map(|(_, frames)| frames.to_owned());
            true
        }
        _ => recorded.answer.as_ref() == Some(&own),
    };
    // The host judges a result anew, since a fix may have changed only its schema.
    match recorded.error().filter(|_| answer.is_err()) {
        Some(error) if report.has_same_outcome && fingerprint(Err(&error)) != own => Err(error),
        _ => answer,
    }
}
