//! Pages through each log group in turn.

use connector_kit::{Definition, Effect, Members, Page, Poll};
use serde::{Deserialize, Serialize};
use toolcell_sdk::http::Response;
use toolcell_sdk::serde_json::Map;
use toolcell_sdk::{Context, Result, Value, json};

use crate::{API, event, filter_log_events};

const DEFAULT_LIMIT: u64 = 1000;
const MSEC_PER_MINUTE: i64 = 60_000;

#[derive(Default, Deserialize, Serialize)]
struct Cursor {
    /// The index of the log group that is being read.
    group: usize,
    token: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogEventsReply {
    events: Vec<Map<String, Value>>,
    next_token: Option<String>,
}

pub fn page(
    context: &Context,
    Definition { body, updater_body, .. }: Definition,
    request: &Poll,
) -> Result<Page> {
    let groups = match updater_body.texts("log_group_names") {
        Some(groups) => groups,
        None => vec![body.required("log_group_name")?],
    };
    let cursor: Cursor = request.read_cursor()?;
    let Some(group) = groups.get(cursor.group) else { return Ok(Page::default()) };
    let query = query(group, updater_body, request, cursor.token.as_deref());
    let found = read(group, filter_log_events(context, body, &query)?)?;

    // An empty page does not end a group: only a missing token does.
    let next = match found.next_token.filter(|token| !token.is_empty()) {
        Some(token) => Cursor { group: cursor.group, token: Some(token) },
        None => Cursor { group: cursor.group + 1, token: None },
    };
    Ok(Page {
        events: found.events.into_iter().map(|logged| event::flatten(logged, group)).collect(),
        cursor: json!((next.group < groups.len()).then_some(next)),
        ..Page::default()
    })
}

fn query(group: &str, updater: Members, request: &Poll, token: Option<&str>) -> Value {
    let lookback = updater.get("lookback_minutes").as_i64().unwrap_or(0).saturating_mul(MSEC_PER_MINUTE);
    let mut query = json!({
        "logGroupName": group,
        "startTime": request.from_msec.saturating_sub(lookback).max(0),
        "endTime": request.now_msec,
        "limit": updater.get("limit").as_u64().unwrap_or(DEFAULT_LIMIT),
    });
    for (name, value) in [
        ("filterPattern", updater.text("filter_pattern")),
        ("logStreamNamePrefix", updater.text("log_stream_name_prefix")),
        ("nextToken", token),
    ] {
        if let Some(value) = value {
            query[name] = value.into();
        }
    }
    query
}

fn read(group: &str, response: Response) -> Result<LogEventsReply> {
    let is_missing =
        response.status() >= 400 && API.error_detail(&response).code == "ResourceNotFoundException";
    match is_missing {
        // SNS creates its failure group only when a message first fails.
        true if group.ends_with("/Failure") => Ok(LogEventsReply::default()),
        true => Err(format!("the log group '{group}' does not exist; check its name and the region").into()),
        false => {
            let response = API.accept(Effect::Read, response)?;
            response.json().map_err(|_| API.unreadable(&response, "a list of events"))
        }
    }
}
