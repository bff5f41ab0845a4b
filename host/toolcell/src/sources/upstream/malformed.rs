//! Keeps one malformed tool from costing a server its whole list.
//!
//! rmcp reads a list entirely or not at all. So it gets a placeholder for such a tool, which carries the error.

use std::collections::BTreeMap;

use rmcp::model::Tool;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::listing::MAX_TOOLS;

/// The key under which a placeholder's input schema has the error.
const ERROR_KEY: &str = "x-toolcell-fault";

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// The result with a placeholder for each malformed tool. `None` if it is not a list of tools, or if it has no
/// malformed tool or more than `MAX_TOOLS` of them.
pub(super) fn with_placeholders(result: &RawValue) -> Option<String> {
    let mut page: BTreeMap<String, Box<RawValue>> = serde_json::from_str(result.get()).ok()?;
    let mut tools: Vec<Box<RawValue>> = serde_json::from_str(page.get("tools")?.get()).ok()?;
    let mut replaced = 0;
    for tool in &mut tools {
        if let Err(error) = serde_json::from_str::<Tool>(tool.get()) {
            let name = serde_json::from_str::<Named>(tool.get()).map(|it| it.name).unwrap_or_default();
            *tool =
                to_raw_value(&json!({"name": name, "inputSchema": {ERROR_KEY: error.to_string()}})).ok()?;
            replaced += 1;
            if replaced > MAX_TOOLS {
                return None;
            }
        }
    }
    if replaced == 0 {
        return None;
    }
    page.insert("tools".to_owned(), to_raw_value(&tools).ok()?);
    serde_json::to_string(&page).ok()
}

/// What was wrong with the tool, if this is its placeholder.
pub(super) fn error_of(tool: &Tool) -> Option<&str> {
    tool.input_schema.get(ERROR_KEY)?.as_str()
}
