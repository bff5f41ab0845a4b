//! `toolcell messages`: shows the scope's newest messages.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toolcell::Scope;
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_delivery::{Kind, Page, Query};

use crate::args::delivery::Messages;
use crate::host::Host;
use crate::support::output::print;

pub async fn run(host: &Host, scope: &Scope, arguments: &Messages) -> Result<()> {
    let scoped = host.delivery().await?.of(scope);
    if let Some(file) = host.store.as_ref().and_then(|store| store.file()).filter(|file| !file.exists()) {
        tracing::warn!("{} does not exist. Give the server's --data or --database.", file.display());
    }
    let tools =
        fetch_pages(usize::MAX, &[], async |query| scoped.list(Kind::ConfiguredTool, &query).await).await?;
    let tool = arguments.tool.as_deref().map(|wanted| {
        let is_wanted = |text: &Value| text.as_str().is_some_and(|it| it.eq_ignore_ascii_case(wanted));
        let found =
            ["id", "slug", "name"].iter().find_map(|key| tools.iter().find(|tool| is_wanted(&tool[key])));
        found
            .and_then(|tool| tool["id"].as_str())
            .with_context(|| format!("this scope has no configured tool '{wanted}'"))
    });
    let tool = tool.transpose()?;
    let filters = [("status", arguments.status.as_deref()), ("tool_id", tool)];
    let messages =
        fetch_pages(arguments.limit, &filters, async |query| scoped.messages(&query).await).await?;
    let counts = scoped.message_counts(tool).await?;
    if arguments.json {
        return print(format_args!("{:#}", json!({"counts": counts, "items": messages})));
    }

    let lines: Vec<_> = messages.iter().map(|message| cells(message, &tools)).collect();
    let widths: [_; 6] =
        std::array::from_fn(|at| lines.iter().map(|it| it[at].chars().count()).max().unwrap_or(0));
    for line in &lines {
        let padded = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        print(String::from_iter(padded).trim_end())?;
    }
    print(format_args!(
        "{} delivered, {} sent (accepted, and not known to be delivered), {} failed, {} unknown, {} pending",
        counts["delivered"], counts["sent"], counts["failed"], counts["unknown"], counts["pending"]
    ))
}

/// Fetches the first `limit` items of a list, over as many pages as that takes.
async fn fetch_pages(
    limit: usize,
    filters: &[(&str, Option<&str>)],
    page: impl AsyncFn(Query) -> toolcell::Result<Page>,
) -> Result<Vec<Value>> {
    let mut items = Vec::new();
    let mut after = None;
    while items.len() < limit {
        let left = (limit - items.len()).to_string();
        let parameters =
            filters.iter().copied().chain([("limit", Some(left.as_str())), ("after", after.as_deref())]);
        let page = page(parameters.filter_map(|(key, value)| Some((key, value?))).collect()).await?;
        items.extend(page.items);
        after = page.next;
        if after.is_none() {
            break;
        }
    }
    Ok(items)
}

fn cells(message: &Value, tools: &[Value]) -> [String; 6] {
    let text = |value: &Value, limit| one_line(&clip(value.as_str().unwrap_or("-"), limit));
    let tool = tools
        .iter()
        .find(|tool| tool["id"] == message["tool_id"])
        .map_or("(deleted)".to_owned(), |it| text(&it["slug"], 64));
    let time = format!("{}Z", message["created_at"].as_str().and_then(|it| it.get(..19)).unwrap_or_default());
    let remark =
        ["error", "note"].iter().find(|key| message[key].is_string()).map(|key| text(&message[key], 200));
    [
        time,
        text(&message["status"], 16),
        tool,
        text(&message["to"], 64),
        text(&message["external_id"], 80),
        remark.unwrap_or_default(),
    ]
}
