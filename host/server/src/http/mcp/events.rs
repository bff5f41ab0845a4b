//! One stream of a session's server-sent events, which a client can resume after it has lost the connection.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use futures_util::stream::unfold;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;
use toolcell_catalog::internal::Share;

use crate::reply::Reply;

/// How many of the latest events are kept for a client that comes back.
const REPLAYED_EVENTS: u64 = 16;
/// A reader that is further behind loses the oldest notifications.
const BACKLOG: u64 = 256;
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const RECONNECT_AFTER_MS: u32 = 3000;

/// The events of one request. Stream 0 holds the notifications that belong to no request.
pub(super) struct EventStream {
    pub number: u64,
    log: Mutex<Log>,
    changed: Notify,
}

struct Log {
    events: VecDeque<Reply>,
    /// The index of the first of `events`. Indexes start at 1.
    first: u64,
    /// The index of the first event that no reader has had.
    unread: u64,
    /// The newest reader gets the events, since the connections of the others may be dead.
    readers: Vec<u64>,
    is_complete: bool,
    /// Counts the notifications' memory. An answer is counted in the budget of replies instead.
    share: Share,
}

/// A connection that reads a stream.
pub(super) struct Reader {
    stream: Arc<EventStream>,
    id: u64,
    /// What is left to write of the current event.
    writing: Reply,
}

impl EventStream {
    pub fn new(number: u64, share: Share) -> Arc<Self> {
        let log = Log {
            events: VecDeque::new(),
            first: 1,
            unread: 1,
            readers: Vec::new(),
            is_complete: false,
            share,
        };
        Arc::new(Self { number, log: log.into(), changed: Notify::new() })
    }

    pub fn notify(&self, notification: Reply) {
        let mut log = self.log.lock();
        log.events.push_back(notification);
        let end = log.first + log.events.len() as u64;
        let wanted = if log.readers.is_empty() { end } else { log.unread };
        while log.first < wanted.min(end.saturating_sub(REPLAYED_EVENTS)).max(end.saturating_sub(BACKLOG)) {
            log.events.pop_front();
            log.first += 1;
        }
        let size = log.events.iter().map(Reply::size).sum();
        log.share.set(size);
        self.changed.notify_waiters();
    }

    /// Ends the stream, and returns the number of bytes that it holds.
    pub fn complete(&self, answer: Option<Reply>) -> usize {
        let mut log = self.log.lock();
        log.events.extend(answer);
        log.is_complete = true;
        self.changed.notify_waiters();
        log.events.iter().map(Reply::size).sum()
    }

    pub fn has_reader(&self) -> bool {
        !self.log.lock().readers.is_empty()
    }

    /// Starts reading after the event with the index `after`, or else at the first event that no reader has had.
    pub fn read(self: &Arc<Self>, after: Option<u64>) -> Reader {
        let mut log = self.log.lock();
        let id = log.readers.last().map_or(0, |newest| newest + 1);
        log.readers.push(id);
        let writing = match after {
            Some(index) => {
                log.unread = log.unread.min(index.saturating_add(1));
                Reply::default()
            }
            // An empty event gives the client an id to come back with.
            None => {
                let id = self.event_id(log.unread - 1);
                Reply::default().text(format!("data: \nid: {id}\nretry: {RECONNECT_AFTER_MS}\n\n"))
            }
        };
        Reader { stream: self.clone(), id, writing }
    }

    fn event_id(&self, index: u64) -> String {
        format!("{index}/{}", self.number)
    }
}

/// Splits an event id into its index and its stream's number. The handshake's event has a bare index, meaning stream 0.
pub(super) fn parse_event_id(id: &str) -> Option<(u64, u64)> {
    let (index, number) = id.split_once('/').unwrap_or((id, "0"));
    Some((index.parse().ok()?, number.parse().ok()?))
}

impl Reader {
    pub fn stream_number(&self) -> u64 {
        self.stream.number
    }

    pub fn into_body(self) -> Body {
        Body::from_stream(unfold(self, async |mut reader| {
            if reader.writing.size() == 0 {
                let next = timeout(KEEP_ALIVE, reader.next_event()).await;
                reader.writing = next.unwrap_or_else(|_| Some(Reply::default().text(":\n\n")))?;
            }
            let chunk = reader.writing.next_with_pause().await?;
            Some((Ok::<_, Infallible>(chunk), reader))
        }))
    }

    /// Waits for the next event. Returns `None` at the end of the stream.
    async fn next_event(&self) -> Option<Reply> {
        loop {
            let changed = self.stream.changed.notified();
            {
                let mut log = self.stream.log.lock();
                let index = log.unread.max(log.first);
                let event = log.events.get((index - log.first) as usize).cloned();
                if let Some(event) = event.filter(|_| log.readers.last() == Some(&self.id)) {
                    log.unread = index + 1;
                    let end = format!("\nid: {}\n\n", self.stream.event_id(index));
                    return Some(Reply::default().text("data: ").then(event).text(end));
                }
                if log.is_complete {
                    return None;
                }
            }
            changed.await;
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.stream.log.lock().readers.retain(|id| *id != self.id);
        self.stream.changed.notify_waiters();
    }
}
