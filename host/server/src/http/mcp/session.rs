//! One MCP session over HTTP: its requests in progress, and the answers that it keeps for a while.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ProgressToken, RequestId, ServerJsonRpcMessage,
    ServerNotification,
};
use rmcp::transport::Transport;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use toolcell::{CancellationToken, TenantId};
use toolcell_catalog::internal::Share;

use super::events::{EventStream, Reader};
use crate::budgets::Budgets;
use crate::mcp::{Exchange, answered_id, asked_during, encode, id_in_use};

const IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);
/// How long an answer is kept for a client that lost its connection, if there is room.
const REPLAY_TIME: Duration = Duration::from_secs(60);
/// The bytes that rmcp and the handler hold for a session.
const SESSION_SIZE: usize = 64 << 10;
/// The bytes that a kept answer costs in addition to its text.
const REPLAY_OVERHEAD: usize = 1 << 10;

pub(super) struct Session {
    inbox: mpsc::Sender<ClientJsonRpcMessage>,
    pub closed: CancellationToken,
    notifications: Arc<EventStream>,
    state: Mutex<State>,
    budgets: Arc<Budgets>,
    tenant: TenantId,
    _share: Share,
}

#[derive(Default)]
struct State {
    handshake: Option<oneshot::Sender<ServerJsonRpcMessage>>,
    requests: HashMap<RequestId, Request>,
    last_stream: u64,
    /// The streams of answered requests, the oldest first, each with the time until which it is kept.
    replays: VecDeque<(Instant, Arc<EventStream>, Share)>,
}

struct Request {
    exchange: Arc<Exchange>,
    progress_token: Option<ProgressToken>,
    events: Arc<EventStream>,
}

/// The session as rmcp's service sees it.
pub(super) struct SessionTransport {
    session: Arc<Session>,
    inbox: mpsc::Receiver<ClientJsonRpcMessage>,
    last_used: Instant,
}

impl Session {
    pub fn new(budgets: &Arc<Budgets>, tenant: &TenantId) -> (Arc<Self>, SessionTransport) {
        let (sender, inbox) = mpsc::channel(16);
        let mut share = budgets.sessions.share(tenant);
        share.set(SESSION_SIZE);
        let session = Arc::new(Self {
            inbox: sender,
            closed: CancellationToken::new(),
            notifications: EventStream::new(0, budgets.sessions.share(tenant)),
            state: Mutex::default(),
            budgets: budgets.clone(),
            tenant: tenant.clone(),
            _share: share,
        });
        (session.clone(), SessionTransport { session, inbox, last_used: Instant::now() })
    }

    /// Passes the handshake on, and returns its answer, or `None` if the session has ended.
    pub async fn initialize(&self, message: ClientJsonRpcMessage) -> Option<ServerJsonRpcMessage> {
        let (sender, answer) = oneshot::channel();
        self.state.lock().handshake = Some(sender);
        self.inbox.send(message).await.ok()?;
        answer.await.ok()
    }

    /// Passes a request on, and returns the stream that will have its answer, or `None` if the session has ended.
    pub async fn request(
        &self,
        message: ClientJsonRpcMessage,
        (id, progress_token): (RequestId, Option<ProgressToken>),
        exchange: Arc<Exchange>,
    ) -> Option<Reader> {
        let permit = self.inbox.reserve().await.ok()?;
        let mut state = self.state.lock();
        state.last_stream += 1;
        let events = EventStream::new(state.last_stream, self.budgets.sessions.share(&self.tenant));
        let reader = events.read(None);
        match state.requests.entry(id) {
            Entry::Occupied(taken) => {
                let refusal = ServerJsonRpcMessage::error(id_in_use(), Some(taken.key().clone()));
                events.complete(Some(encode(refusal, None)));
            }
            Entry::Vacant(free) => {
                free.insert(Request { exchange, progress_token, events });
                permit.send(message);
            }
        }
        (!self.closed.is_cancelled()).then_some(reader)
    }

    /// Passes on a message that gets no answer. Returns `None` if the session has ended.
    pub async fn accept(&self, message: ClientJsonRpcMessage) -> Option<()> {
        let permit = self.inbox.reserve().await.ok()?;
        if let ClientJsonRpcMessage::Notification(notification) = &message
            && let ClientNotification::CancelledNotification(cancelled) = &notification.notification
            && let Some(id) = &cancelled.params.request_id
            && let Some(request) = self.state.lock().requests.remove(id)
        {
            request.events.complete(None);
        }
        permit.send(message);
        Some(())
    }

    /// Resumes after an event, or else reads the stream of notifications. Returns `None` if the event's stream is gone.
    pub fn listen(&self, after: Option<(u64, u64)>) -> Option<Reader> {
        let Some((index, number)) = after else { return Some(self.notifications.read(None)) };
        let state = self.state.lock();
        let open = state.requests.values().map(|request| &request.events);
        let kept = state.replays.iter().rev().map(|(_, events, _)| events);
        let mut streams = [&self.notifications].into_iter().chain(open).chain(kept);
        Some(streams.find(|stream| stream.number == number)?.read(Some(index)))
    }

    fn send(&self, message: ServerJsonRpcMessage) {
        let mut state = self.state.lock();
        if let Some(handshake) = state.handshake.take() {
            let _ = handshake.send(message);
            return;
        }
        let Some(id) = answered_id(&message) else {
            let request = progress_token(&message).and_then(|token| {
                state.requests.values().find(|request| request.progress_token.as_ref() == Some(token))
            });
            let request = request.or_else(|| state.requests.get(asked_during(&message)?));
            return request.map_or(&self.notifications, |it| &it.events).notify(encode(message, None));
        };
        let Some(Request { exchange, events, .. }) = state.requests.remove(id) else { return };
        let size = events.complete(Some(encode(message, Some(&exchange))));
        let mut share = self.budgets.replays.share(&self.tenant);
        while !share.grow_to(size + REPLAY_OVERHEAD) {
            if state.replays.pop_front().is_none() {
                return;
            }
        }
        state.replays.push_back((Instant::now() + REPLAY_TIME, events, share));
    }

    /// Drops the kept answers that have expired, and returns when the next one expires.
    fn forget_old_answers(&self) -> Option<Instant> {
        let replays = &mut self.state.lock().replays;
        let now = Instant::now();
        while replays.pop_front_if(|(until, ..)| *until <= now).is_some() {}
        replays.front().map(|(until, ..)| *until)
    }

    fn has_reader(&self) -> bool {
        self.notifications.has_reader()
            || self.state.lock().requests.values().any(|it| it.events.has_reader())
    }
}

fn progress_token(message: &ServerJsonRpcMessage) -> Option<&ProgressToken> {
    let ServerJsonRpcMessage::Notification(message) = message else { return None };
    let ServerNotification::ProgressNotification(progress) = &message.notification else { return None };
    Some(&progress.params.progress_token)
}

impl Transport<RoleServer> for SessionTransport {
    type Error = Infallible;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        self.last_used = Instant::now();
        self.session.send(message);
        ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let idle_at = self.last_used + IDLE_LIMIT;
            let next_check = self.session.forget_old_answers().map_or(idle_at, |at| at.min(idle_at));
            tokio::select! {
                biased;
                message = self.inbox.recv() => {
                    self.last_used = Instant::now();
                    return message;
                }
                () = self.session.closed.cancelled() => break,
                () = sleep_until(next_check) => {}
            }
            match next_check == idle_at {
                true if self.session.has_reader() => self.last_used = Instant::now(),
                true => break,
                false => {}
            }
        }
        self.inbox.close();
        self.session.notifications.complete(None);
        None
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

impl Drop for SessionTransport {
    fn drop(&mut self) {
        self.session.closed.cancel();
        self.session.notifications.complete(None);
        for request in std::mem::take(&mut *self.session.state.lock()).requests.into_values() {
            request.events.complete(None);
        }
    }
}
