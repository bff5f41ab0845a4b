//! Finds the mistakes in a document's `[config]` when it loads, since they would otherwise show only in a call, or never.

use serde_json::Value;
use toolcell_catalog::PluginSettings;
use toolcell_catalog::internal::text::clip;

use super::{Document, omitted};

const SERVER: &str = "server";
const EXAMPLE: &str = r#"server = "https://api.example.com/v1""#;

/// Returns a sentence for each mistake.
pub(super) fn warnings(document: &Document, settings: &PluginSettings) -> Vec<String> {
    let is_whole = |url: &str| {
        let scheme = url.trim().split_once("://").unwrap_or_default().0.to_ascii_lowercase();
        matches!(&*scheme, "http" | "https") && !url.contains(['{', '?', '#'])
    };
    let mut warnings = Vec::new();
    match settings.config.get(SERVER) {
        Some(url) if !url.as_str().is_some_and(is_whole) => {
            warnings.push(format!(
                "its `server` must start with https:// or http://, and have no query, as in {EXAMPLE}."
            ));
        }
        None if !document.api.servers.iter().any(|url| is_whole(url)) => {
            warnings
                .push(format!("it names no whole URL of a server. Set one under [config], as in {EXAMPLE}."));
        }
        _ => {}
    }
    for key in settings.config.keys().filter(|key| ![SERVER, omitted::KEY].contains(&key.as_str())) {
        warnings.push(format!(
            "[config] has `{}`, but a document reads only `server` and `omit`.",
            clip(key, 128)
        ));
    }
    let names = settings.config.get(omitted::KEY).and_then(Value::as_array).into_iter().flatten();
    for name in names.filter_map(Value::as_str) {
        if !document.operations.values().any(|definition| omitted::has(definition, name)) {
            warnings.push(format!("`omit` has '{}', which no operation takes.", clip(name, 128)));
        }
    }
    warnings
}
