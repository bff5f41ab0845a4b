//! Reads a server's list of tools, within limits, and keeps those that its entry allows.

use std::collections::BTreeSet;

use rmcp::model::{PaginatedRequestParams, Tool};
use toolcell_catalog::internal::text::{clip, is_near_miss, matches_pattern, size};

use super::connect::ServerError;
use super::connection::Link;
use super::malformed;
use super::names::hashed_name;
use super::wire::MAX_MESSAGE;
use crate::sources::folder::servers::{Server, plain_name};

const MAX_PAGES: usize = 100;
pub(super) const MAX_TOOLS: usize = 1000;

#[derive(Clone, PartialEq)]
pub(super) struct ToolList {
    pub tools: Vec<Tool>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

pub(super) async fn list(Link { peer, target }: &Link) -> Result<ToolList, ServerError> {
    let Server { allowed_tools, disabled_tools, .. } = &target.server;
    let mut unmatched = BTreeSet::from_iter(allowed_tools.iter().flatten().chain(disabled_tools));
    let mut tools = Vec::<Tool>::new();
    let mut length = 0;
    let mut cursor = None;
    for _ in 0..MAX_PAGES {
        let request = PaginatedRequestParams::default().with_cursor(cursor);
        let page = peer.list_tools(Some(request)).await.map_err(|error| {
            let failure = ServerError::of_request(&error, target);
            ServerError { why: format!("it did not list its tools: {}", failure.why), ..failure }
        })?;
        length += serde_json::to_vec(&page.tools).map_or(0, |json| json.len());
        if length > MAX_MESSAGE {
            return Err(format!(
                "its list of tools is larger than the limit of {}",
                size(MAX_MESSAGE as u64)
            )
            .into());
        }
        for tool in page.tools {
            let spellings = [tool.name.to_string(), plain_name(&tool.name)];
            // A `*` must not match a hash by chance.
            let hashed = hashed_name(&tool.name);
            let matches_tool = |pattern: &String| {
                *pattern == hashed || spellings.iter().any(|name| matches_pattern(pattern, name))
            };
            unmatched.retain(|pattern| !matches_tool(pattern));
            if allowed_tools.iter().all(|it| it.iter().any(matches_tool))
                && !disabled_tools.iter().any(matches_tool)
            {
                tools.push(tool);
            }
            if tools.len() > MAX_TOOLS {
                return Err(format!(
                    "it has more tools than the limit of {MAX_TOOLS}. Choose some with `tools`"
                )
                .into());
            }
        }
        cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
        if cursor.is_none() {
            let missing = unmatched
                .iter()
                .map(|it| format!("its entry names the tool '{}', which it lacks.", clip(it, 128)));
            let mut warnings = Vec::from_iter(missing);
            for written in disabled_tools.iter().filter(|it| unmatched.contains(it)) {
                warnings.extend(withhold_near_misses(written, &mut tools));
            }
            warnings.extend(target.warnings());
            let describe = |tool: &Tool| {
                let (name, why) = (clip(&tool.name, 128), target.redact(malformed::error_of(tool)?));
                Some(format!("its tool '{name}' is left out: it does not have MCP's form: {why}."))
            };
            let errors: Vec<String> = tools.iter().filter_map(describe).collect();
            tools.retain(|tool| malformed::error_of(tool).is_none());
            return Ok(ToolList { tools, errors, warnings });
        }
    }
    Err(format!("its list of tools has more pages than the limit of {MAX_PAGES}").into())
}

/// Removes the tools that a name in `disabledTools`, which matches none, was probably meant for. Returns a warning for each.
fn withhold_near_misses(written: &str, tools: &mut Vec<Tool>) -> Vec<String> {
    let folded = |text: &str| text.to_lowercase().replace(['-', '.', ' '], "_");
    let is_meant = |name: &str| {
        if written.contains('*') {
            matches_pattern(&folded(written), &folded(name))
        } else {
            is_near_miss(written, name)
        }
    };
    let describe = |tool: Tool| {
        let (name, written) = (clip(&tool.name, 128), clip(written, 128));
        format!(
            "its tool '{name}' is left out, since '{written}' in `disabledTools` is nearly its name. Correct or remove that."
        )
    };
    tools.extract_if(.., |tool| is_meant(&tool.name)).map(describe).collect()
}
