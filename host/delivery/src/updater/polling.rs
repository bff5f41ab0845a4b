//! Fetches a run's pages, one at a time, so that its memory does not depend on their number.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolcell::{Catalog, Digest, Error, Limits, Result};
use toolcell_catalog::internal::json::canonical;
use toolcell_store::internal::MessagesExt;

use super::events::Mapping;
use super::retry::{pause, with_retries};
use super::{RunStats, Window};
use crate::connector::BoundConnector;
use crate::message::Message;
use crate::record::{Record, Snapshot};
use crate::{Kind, Scoped};

const MAX_PAGES: usize = 10_000;
const MESSAGES_AT_ONCE: u16 = 20;
/// The fewest events that, if all are malformed, show a broken mapping. Fewer could be chance.
const MIN_EVENTS_TO_BLAME_MAPPING: u64 = 5;

#[derive(Serialize)]
struct PageRequest {
    from_msec: i64,
    now_msec: i64,
    cursor: Option<Box<RawValue>>,
    empty_pages: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    external_ids: Option<Vec<String>>,
}

/// Events and cursors stay text, so that their numbers keep their digits.
#[derive(Deserialize)]
struct EventPage {
    events: Vec<Box<RawValue>>,
    cursor: Option<Box<RawValue>>,
    retry_after_ms: Option<u64>,
    #[serde(default)]
    not_found: u64,
    from_msec: Option<i64>,
}

struct Polling<'a> {
    catalog: &'a Catalog,
    bound: BoundConnector,
    limits: Limits,
    window: Window,
    mapping: Mapping<'a>,
}

pub(super) async fn poll(
    scoped: &Scoped,
    snapshot: &Snapshot,
    updater: &Record,
    window: Window,
    stats: &mut RunStats,
) -> Result<()> {
    let catalog = scoped.scope.catalog().await;
    let poller = snapshot.get(Kind::ConfiguredTool, updater.text("/updater_tool_id"))?;
    if !snapshot.is_live(poller) {
        return Err(Error::tool(format!(
            "its poller '{}' is inactive, or that tool's data source is",
            poller.name()
        )));
    }
    let bound = BoundConnector::of_tool(&scoped.delivery, &catalog, None, poller, Some(updater)).await?;
    let descriptor = bound.connector.descriptor().await?;
    let descriptor = descriptor
        .updater
        .as_ref()
        .ok_or_else(|| Error::tool("its poller's connector serves no updaters"))?;
    let mut limits = Limits::default();
    limits.timeout = poller.duration("/timeout");
    limits.memory = 256 << 20;
    limits.output = 16 << 20;
    let mapping = Mapping::new(scoped, &catalog, updater, &descriptor.templates, window.now).await?;
    let polling = Polling { catalog: &catalog, bound, limits, window, mapping };

    if descriptor.by_message {
        polling.poll_unfinished(scoped, updater, stats).await?;
    } else {
        polling.follow_pages(None, stats).await?;
    }
    if stats.not_found > 0 && stats.events == stats.malformed {
        return Err(Error::tool(format!(
            "the provider knows none of the messages that it was asked after ({} not found). Check that the poller \
             has the senders' account and endpoint. If the messages were deleted there, correct their rows.",
            stats.not_found
        )));
    }
    // If every event is malformed, the mapping is broken. The run then fails, so that the window does not move past
    // them.
    match &stats.first_malformed {
        Some(why) if stats.malformed == stats.events && stats.events >= MIN_EVENTS_TO_BLAME_MAPPING => {
            Err(Error::tool(format!("no event could be mapped: {why}")))
        }
        _ => Ok(()),
    }
}

impl Polling<'_> {
    async fn poll_unfinished(&self, scoped: &Scoped, updater: &Record, stats: &mut RunStats) -> Result<()> {
        for sender in updater.senders().collect::<std::collections::BTreeSet<_>>() {
            let mut after = (self.window.now - updater.duration("/max_age").as_millis() as i64, 0);
            while after.0 <= self.window.now {
                let rows = scoped.store().unfinished_messages(sender, after, MESSAGES_AT_ONCE).await?;
                let Some(last) = rows.last() else { break };
                after = (last.created_ms, last.position);
                let messages = rows.into_iter().map(Message::read).collect::<Result<Vec<_>>>()?;
                let ids: Vec<_> = messages.into_iter().filter_map(|it| it.content.external_id).collect();
                if !ids.is_empty() {
                    self.follow_pages(Some(ids), stats).await?;
                }
            }
        }
        Ok(())
    }

    async fn follow_pages(&self, external_ids: Option<Vec<String>>, stats: &mut RunStats) -> Result<()> {
        let Window { from, now } = self.window;
        let mut request =
            PageRequest { from_msec: from, now_msec: now, cursor: None, empty_pages: 0, external_ids };
        let mut cursors = HashSet::new();
        let mut last_cursor = None;
        while cursors.len() < MAX_PAGES {
            let text = serde_json::to_string(&request).expect("it is plain data");
            let page: EventPage = with_retries(|| {
                self.bound.perform_in_background(self.catalog, "poll", text.clone(), self.limits)
            })
            .await?;
            stats.pages += 1;
            stats.not_found = stats.not_found.saturating_add(page.not_found);
            if let Some(start) = page.from_msec.filter(|start| (from..=now).contains(start)) {
                (request.from_msec, stats.later_start) = (start, Some(start));
            }
            self.mapping.process(&page.events, stats).await?;
            let Some(cursor) = page.cursor else { return Ok(()) };
            let digest = Digest::of(canonical(cursor.get()));
            // Some providers mark the end with an empty page that names itself as the next.
            if page.events.is_empty() && last_cursor == Some(digest) {
                return Ok(());
            }
            if !cursors.insert(digest) {
                return Err(Error::tool(
                    "the provider gave a cursor that it had given before, so the run stopped short of the end",
                ));
            }
            request.empty_pages = if page.events.is_empty() { request.empty_pages + 1 } else { 0 };
            (request.cursor, last_cursor) = (Some(cursor), Some(digest));
            if let Some(wait) = page.retry_after_ms.map(Duration::from_millis) {
                pause(wait).await?;
            }
        }
        Err(Error::tool(format!(
            "the window has more than {MAX_PAGES} pages. Ask for larger ones, or lower `max_age`."
        )))
    }
}
