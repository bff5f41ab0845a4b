//! Signs that a plugin which loaded cannot do its work.

use toolcell::ErrorKind;
use toolcell_store::AuditEntry;

use crate::http::shapes::Plugin;

/// How many of a plugin's latest calls are judged.
const JUDGED_CALLS: usize = 5;
/// These outcomes are the caller's doing, or the load's, and say nothing about the plugin.
const NEUTRAL_OUTCOMES: [ErrorKind; 3] = [ErrorKind::InvalidArguments, ErrorKind::Busy, ErrorKind::Cancelled];
/// The grants without which a plugin that asks for them cannot work. Variables and secrets are often optional.
const ESSENTIAL_GRANTS: [&str; 5] = ["hosts", "dirs", "databases", "calls", "keyvalue"];

/// Warns of a plugin that asks for grants and has none of their kinds.
pub(super) fn missing_grants(plugin: &Plugin) -> Option<String> {
    let is_set = |value: &serde_json::Value| *value == true || value.get(0).is_some();
    let asked = Vec::from_iter(ESSENTIAL_GRANTS.into_iter().filter(|kind| is_set(&plugin.requested[*kind])));
    if asked.is_empty() || asked.iter().any(|kind| is_set(&plugin.granted[*kind])) {
        return None;
    }
    Some(format!(
        "It asks for `{}` and is granted none, so each call that needs this is denied. \
         Add the grant under [allow] in the plugin's settings.",
        asked.join("` and `")
    ))
}

/// Warns of a plugin whose latest calls all failed. `trail` has the newest entry first.
///
/// An error of the kind `tool` is the plugin's own answer, so it shows that the plugin works.
pub(super) fn failing_calls(plugin: &Plugin, trail: &[AuditEntry]) -> Option<String> {
    let is_own = |entry: &&AuditEntry| {
        entry.plugin.as_ref() == Some(&plugin.name) && entry.plugin_digest == plugin.digest
    };
    let is_informative =
        |entry: &&AuditEntry| NEUTRAL_OUTCOMES.iter().all(|kind| entry.outcome != kind.as_str());
    let calls = Vec::from_iter(trail.iter().filter(is_own).filter(is_informative).take(JUDGED_CALLS));
    let latest = calls.first()?;
    if calls.iter().any(|entry| entry.outcome == "ok" || entry.outcome == ErrorKind::Tool.as_str()) {
        return None;
    }
    let which = match calls.len() {
        1 => "Its last call failed".to_owned(),
        count => format!("Its last {count} calls failed, the latest"),
    };
    let cause = latest.error.as_ref().map_or_else(|| ".".to_owned(), |error| format!(": {error}"));
    Some(format!("{which} as `{}`{cause}", latest.outcome))
}
