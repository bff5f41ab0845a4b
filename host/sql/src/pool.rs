//! Gives each statement a connection, cancels it when its caller leaves, and keeps a few connections for the next.

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout, timeout_at};
use toolcell_catalog::internal::TenantSemaphores;

use crate::connection::{self, Access, Connection};
use crate::error::{Error, ErrorKind, Result};
use crate::query::{Bounds, Query};
use crate::transport::Target;

/// The most statements of one tenant that run at once. Further ones wait.
const RUNNING_FOR_TENANT: usize = 16;
const IDLE_FOR_TENANT: usize = 4;
/// Tenants may share a database, whose connections are few.
const IDLE_FOR_NODE: usize = 32;
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
/// A connection is not reused after this long, so that a change to its user or to its host's address takes effect.
const MAX_AGE: Duration = Duration::from_secs(300);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(15);
/// The time for each of the host's own short exchanges, such as a reset or a cancellation.
const HOUSEKEEPING_TIMEOUT: Duration = Duration::from_secs(5);
/// A shorter password would be found in ordinary words.
const MIN_SCRUBBED: usize = 6;

/// The database connections of a node.
#[derive(Default)]
pub struct Pool {
    running: TenantSemaphores,
    idle: Arc<Mutex<Idle>>,
}

#[derive(Default)]
struct Idle {
    /// Each connection with the time of its last use, the oldest first.
    connections: Vec<(Pooled, Instant)>,
    is_watched: bool,
}

struct Pooled {
    connection: Connection,
    target: Arc<Target>,
    opened: Instant,
}

/// One statement. It runs as a task of its own, so that it can clean up after its caller has gone.
struct Job {
    idle: Arc<Mutex<Idle>>,
    target: Arc<Target>,
    query: Arc<Query>,
    access: Access,
    bounds: Bounds,
}

impl Pool {
    /// Runs a statement, and returns the JSON that `wit/databases.wit` describes.
    pub async fn run(
        &self,
        target: &Arc<Target>,
        query: &Arc<Query>,
        access: Access,
        bounds: Bounds,
    ) -> Result<String> {
        connection::check(query, target.address.engine, access)?;
        let turn = self.running.semaphore(target.scope.tenant(), RUNNING_FOR_TENANT).acquire_owned();
        let turn = timeout_at(bounds.deadline.into(), turn).await.map_err(|_| {
            let message =
                format!("the tenant's {RUNNING_FOR_TENANT} connections were in use until the time was up");
            Error::new(ErrorKind::Timeout, message)
        })?;
        let (idle, bounds) = (self.idle.clone(), query.within(bounds));
        let job = Job { idle, target: target.clone(), query: query.clone(), access, bounds };
        let (caller, answer) = oneshot::channel();
        tokio::spawn(async move {
            job.run(caller).await;
            drop(turn);
        });
        let mut answer = answer.await.unwrap_or_else(|_| Err(Error::unavailable("the host is stopping")));
        let password = &target.address.password;
        if let Err(error) = &mut answer
            // A statement's error quotes the caller's text, in which a mask would confirm a guess.
            && !matches!(error.kind, ErrorKind::Statement | ErrorKind::ReadOnly)
            && password.len() >= MIN_SCRUBBED
        {
            error.message = error.message.replace(password, "******");
        }
        answer
    }
}

impl Job {
    async fn run(self, mut caller: oneshot::Sender<Result<String>>) {
        let Self { query, access, bounds, .. } = &self;
        let mut beginning = pin!(timeout(LOGIN_TIMEOUT, self.begin()));
        let begun = tokio::select! {
            begun = timeout_at(bounds.deadline.into(), &mut beginning) => begun.ok(),
            () = caller.closed() => None,
        };
        let silent = || Error::unavailable("it did not answer in time");
        let Some(begun) = begun else {
            let _ = caller.send(Err(silent()));
            // The look-up of a name cannot be stopped, so it keeps the tenant's turn.
            return drop(beginning.await);
        };
        let mut pooled = match begun.unwrap_or_else(|_| Err(silent())) {
            Ok(pooled) => pooled,
            Err(error) => return drop(caller.send(Err(error))),
        };
        let ran = tokio::select! {
            ran = timeout_at(bounds.deadline.into(), pooled.connection.run(query, *access, bounds)) => ran.ok(),
            () = caller.closed() => None,
        };
        let is_busy = ran.is_none() || pooled.connection.is_busy();
        let timed_out =
            || Err(Error::new(ErrorKind::Timeout, "the statement ran out of time, and was cancelled"));
        let answer = ran.unwrap_or_else(timed_out).map(|rows| rows.into_json());
        // The caller is answered last, since a command ends its process as soon as it has the answer.
        if is_busy {
            // PgBouncer forgets a connection's key when it closes.
            let _ = timeout(HOUSEKEEPING_TIMEOUT, pooled.connection.cancel_key().cancel(&self.target)).await;
            drop(pooled);
        } else if timeout(HOUSEKEEPING_TIMEOUT, pooled.connection.reset(query)).await == Ok(true) {
            self.keep(pooled);
        } else {
            pooled.close();
        }
        let _ = caller.send(answer);
    }

    /// Starts the transaction on an idle connection, or on a new one if the server has closed that.
    async fn begin(&self) -> Result<Pooled> {
        if let Some(mut pooled) = self.take_idle() {
            let begun =
                timeout(HOUSEKEEPING_TIMEOUT, pooled.connection.begin(self.access, &self.bounds)).await;
            if let Ok(Ok(())) = begun {
                return Ok(pooled);
            }
        }
        let mut connection = Connection::open(&self.target).await?;
        connection.begin(self.access, &self.bounds).await?;
        Ok(Pooled { connection, target: self.target.clone(), opened: Instant::now() })
    }

    fn take_idle(&self) -> Option<Pooled> {
        let Target { scope, address, hosts, .. } = &*self.target;
        let is_same = |it: &Target| it.scope == *scope && it.address == *address && it.hosts == *hosts;
        let connections = &mut self.idle.lock().connections;
        Some(connections.remove(connections.iter().rposition(|(it, _)| is_same(&it.target))?).0)
    }

    fn keep(&self, pooled: Pooled) {
        if pooled.opened.elapsed() > MAX_AGE {
            return pooled.close();
        }
        let Idle { connections, is_watched } = &mut *self.idle.lock();
        let is_own = |(it, _): &(Pooled, _)| it.target.scope.tenant() == self.target.scope.tenant();
        let oldest = match connections.iter().filter(|it| is_own(it)).count() {
            IDLE_FOR_TENANT.. => connections.iter().position(is_own),
            _ => (connections.len() >= IDLE_FOR_NODE).then_some(0),
        };
        if let Some(oldest) = oldest {
            connections.remove(oldest).0.close();
        }
        connections.push((pooled, Instant::now()));
        if !std::mem::replace(is_watched, true) {
            tokio::spawn(close_when_idle(Arc::downgrade(&self.idle)));
        }
    }
}

impl Pooled {
    fn close(self) {
        tokio::spawn(timeout(HOUSEKEEPING_TIMEOUT, self.connection.close()));
    }
}

/// Closes each connection that has been idle for too long, until none is left.
async fn close_when_idle(idle: Weak<Mutex<Idle>>) {
    while let Some(wait) = idle.upgrade().and_then(|idle| idle.lock().close_expired()) {
        sleep(wait).await;
    }
}

impl Idle {
    /// Returns the time until the next connection expires.
    fn close_expired(&mut self) -> Option<Duration> {
        for (pooled, _) in self.connections.extract_if(.., |(_, used)| used.elapsed() >= IDLE_TIMEOUT) {
            pooled.close();
        }
        self.is_watched = !self.connections.is_empty();
        self.connections.first().map(|(_, used)| IDLE_TIMEOUT.saturating_sub(used.elapsed()))
    }
}
