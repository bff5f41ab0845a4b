//! Fetches a run's pages, one at a time, so that its memory does not depend on their number.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolcell::{Catalog, Digest, Error, ErrorKind, Limits, Result};
use toolcell_catalog::internal::text::duration;
use toolcell_store::internal::MessagesExt;

use super::events::Mapping;
use super::{Tally, Window};
use crate::line::Line;
use crate::message::Message;
use crate::record::{Record, Snapshot};
use crate::{Kind, Scoped, json};

const MAX_PAGES: usize = 10_000;
const MESSAGES_AT_ONCE: u16 = 20;
/// Fewer that are all bad may be chance.
const TELLING_EVENTS: u64 = 5;
const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A run that is told to wait for longer ends, and the updater rests.
const MAX_PAUSE: Duration = Duration::from_secs(60);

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
    line: Line,
    limits: Limits,
    window: Window,
    mapping: Mapping<'a>,
}

pub(super) async fn poll(
    scoped: &Scoped,
    snapshot: &Snapshot,
    updater: &Record,
    window: Window,
    tally: &mut Tally,
) -> Result<()> {
    let (catalog, poller) =
        (scoped.scope.catalog().await, snapshot.get(Kind::ConfiguredTool, updater.text("/updater_tool_id"))?);
    if !snapshot.is_live(poller) {
        return Err(Error::tool(format!(
            "its poller '{}' is inactive, or that tool's data source is",
            poller.name()
        )));
    }
    let line = Line::of_tool(&scoped.delivery, &catalog, poller, Some(updater)).await?;
    let traits = line.connector.traits().await?;
    let traits =
        traits.updater.as_ref().ok_or_else(|| Error::tool("its poller's connector serves no updaters"))?;
    let mut limits = Limits::default();
    (limits.timeout, limits.memory, limits.output) = (poller.duration("/timeout"), 256 << 20, 16 << 20);
    let mapping = Mapping::new(scoped, &catalog, updater, &traits.templates, window.now).await?;
    let polling = Polling { catalog: &catalog, line, limits, window, mapping };

    if traits.by_message {
        polling.ask_after_unfinished(scoped, updater, tally).await?;
    } else {
        polling.follow_pages(None, tally).await?;
    }
    if tally.not_found > 0 && tally.events == tally.malformed {
        return Err(Error::tool(format!(
            "the provider knows none of the messages that it was asked after ({} not found). Check that the poller \
             has the senders' account and endpoint. If the messages were deleted there, correct their rows.",
            tally.not_found
        )));
    }
    // That is a broken mapping rather than bad events, so the window must not move past them.
    match &tally.first_malformed {
        Some(why) if tally.malformed == tally.events && tally.events >= TELLING_EVENTS => {
            Err(Error::tool(format!("no event could be mapped: {why}")))
        }
        _ => Ok(()),
    }
}

impl Polling<'_> {
    async fn ask_after_unfinished(&self, scoped: &Scoped, updater: &Record, tally: &mut Tally) -> Result<()> {
        for sender in updater.senders().collect::<std::collections::BTreeSet<_>>() {
            let mut after = (self.window.now - updater.duration("/max_age").as_millis() as i64, 0);
            while after.0 <= self.window.now {
                let rows = scoped.store().unfinished_messages(sender, after, MESSAGES_AT_ONCE).await?;
                let Some(last) = rows.last() else { break };
                after = (last.created_ms, last.position);
                let messages = rows.into_iter().map(Message::read).collect::<Result<Vec<_>>>()?;
                let ids: Vec<_> = messages.into_iter().filter_map(|it| it.content.external_id).collect();
                if !ids.is_empty() {
                    self.follow_pages(Some(ids), tally).await?;
                }
            }
        }
        Ok(())
    }

    async fn follow_pages(&self, external_ids: Option<Vec<String>>, tally: &mut Tally) -> Result<()> {
        let Window { from, now } = self.window;
        let mut request =
            PageRequest { from_msec: from, now_msec: now, cursor: None, empty_pages: 0, external_ids };
        let (mut cursors, mut last_cursor) = (HashSet::new(), None);
        while cursors.len() < MAX_PAGES {
            let text = serde_json::to_string(&request).expect("it is plain data");
            let page: EventPage =
                patiently(|| self.line.perform_alone(self.catalog, "poll", text.clone(), self.limits))
                    .await?;
            tally.pages += 1;
            tally.not_found = tally.not_found.saturating_add(page.not_found);
            if let Some(start) = page.from_msec.filter(|start| (from..=now).contains(start)) {
                (request.from_msec, tally.later_start) = (start, Some(start));
            }
            self.mapping.take(&page.events, tally).await?;
            let Some(cursor) = page.cursor else { return Ok(()) };
            let digest = Digest::of(json::canonical(cursor.get()));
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

/// Tries again after a failure that may pass.
pub(super) async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let (mut failures, mut backoff) = (0, FIRST_PAUSE);
    loop {
        let error = match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let may_pass = matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Timeout | ErrorKind::Busy);
        // A busy host only slows a run down.
        failures += u32::from(error.kind() != ErrorKind::Busy);
        match error.retry_after().or(may_pass.then_some(backoff)) {
            Some(wait) if failures < ATTEMPTS && wait <= MAX_PAUSE => {
                tokio::time::sleep(wait.max(FIRST_PAUSE / 5)).await
            }
            _ => return Err(error),
        }
        backoff = (backoff * 2).min(MAX_PAUSE);
    }
}

async fn pause(wait: Duration) -> Result<()> {
    if wait > MAX_PAUSE {
        return Err(Error::tool(format!("the provider asked for a pause of {}", duration(wait)))
            .with_retry_after(wait));
    }
    tokio::time::sleep(wait).await;
    Ok(())
}
