//! A connection to either engine, and the rules for statements that both share.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::query::{Bounds, Query};
use crate::rows::Rows;
use crate::syntax::Engine;
use crate::transport::{Socket, Target};
use crate::{mysql, postgres};

/// The database's own timeout is this much later than the host's. MySQL's can end `SLEEP` with a wrong answer.
const SERVER_GRACE: Duration = Duration::from_millis(250);

const READS: [&str; 8] = ["select", "with", "values", "table", "show", "explain", "describe", "desc"];
/// These would seem to work, and have no effect on the next statement.
const SESSION_COMMANDS: [&str; 16] = [
    "abort",
    "begin",
    "commit",
    "discard",
    "end",
    "listen",
    "lock",
    "prepare",
    "release",
    "reset",
    "rollback",
    "savepoint",
    "set",
    "start",
    "use",
    "xa",
];

/// What a statement may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It runs in a read-only transaction, which is rolled back.
    Read,
    /// It may do all that the database's user may, and is committed.
    Write,
}

pub(crate) enum Connection {
    Postgres(postgres::Session),
    MySql(mysql::Session),
}

/// What is needed to stop a connection's statement from outside.
#[derive(Clone, Copy)]
pub(crate) enum CancelKey {
    Postgres(SocketAddr, [u8; 8]),
    MySql(SocketAddr, u64),
}

/// Refuses a statement that its text alone rules out. The database enforces the rest.
pub(crate) fn check(query: &Query, engine: Engine, access: Access) -> Result<()> {
    let word = query.first_word.as_str();
    if access == Access::Read && !READS.contains(&word) {
        let rule = format!("the statement starts with '{word}', and not with SELECT, WITH, SHOW or EXPLAIN");
        return Err(Error::read_only(rule));
    }
    if SESSION_COMMANDS.contains(&word) {
        return Err(Error::statement(format!(
            "{} would have no effect, since each statement is a transaction of its own, in a fresh session",
            word.to_uppercase()
        )));
    }
    match (access, engine) {
        (Access::Read, Engine::Postgres) => postgres::guard::check_text(&query.sql),
        (Access::Read, Engine::MySql) => mysql::guard::check_text(&query.sql),
        (Access::Write, _) => Ok(()),
    }
}

/// The milliseconds after which the database itself ends a statement.
pub(crate) fn server_timeout(bounds: &Bounds) -> u128 {
    (bounds.deadline.saturating_duration_since(Instant::now()) + SERVER_GRACE)
        .as_millis()
        .min(i32::MAX as u128)
}

impl Connection {
    pub async fn open(target: &Target) -> Result<Self> {
        let socket = Socket::connect(target).await?;
        match target.address.engine {
            Engine::Postgres => postgres::Session::open(socket, target).await.map(Self::Postgres),
            Engine::MySql => mysql::Session::open(socket, target).await.map(Self::MySql),
        }
        .map_err(Error::during_login)
    }

    /// Starts the transaction. The statement has not been sent, so a failure may be retried.
    pub async fn begin(&mut self, access: Access, bounds: &Bounds) -> Result<()> {
        match self {
            Self::Postgres(session) => session.begin(access, bounds).await,
            Self::MySql(session) => session.begin(access, bounds).await,
        }
    }

    /// Runs the statement, and commits it if it may write.
    pub async fn run(&mut self, query: &Query, access: Access, bounds: &Bounds) -> Result<Rows> {
        match self {
            Self::Postgres(session) => session.run(query, access, bounds).await,
            Self::MySql(session) => session.run(query, access, bounds).await,
        }
    }

    /// Whether the server may still be working on the last statement.
    pub fn is_busy(&self) -> bool {
        match self {
            Self::Postgres(session) => session.is_busy(),
            Self::MySql(session) => session.is_busy(),
        }
    }

    /// Rolls back, and clears the session. Returns whether the connection can serve another statement.
    pub async fn reset(&mut self, last: &Query) -> bool {
        // A procedure or a command may leave what a reset does not clear, such as MySQL's role.
        let is_plain = READS.contains(&last.first_word.as_str()) || last.writes_rows();
        let reset = match self {
            Self::Postgres(session) => session.reset().await,
            Self::MySql(session) => session.reset().await,
        };
        is_plain && reset.is_ok()
    }

    /// Says goodbye, so that the server logs no broken connection.
    pub async fn close(self) {
        let _ = match self {
            Self::Postgres(session) => session.close().await,
            Self::MySql(session) => session.close().await,
        };
    }

    pub fn cancel_key(&self) -> CancelKey {
        match self {
            Self::Postgres(session) => session.cancel_key(),
            Self::MySql(session) => session.cancel_key(),
        }
    }
}

impl CancelKey {
    pub async fn cancel(self, target: &Target) -> Result<()> {
        match self {
            Self::Postgres(peer, key) => postgres::cancel(Socket::reconnect(peer).await?, target, key).await,
            Self::MySql(peer, id) => mysql::kill(Socket::reconnect(peer).await?, target, id).await,
        }
    }
}
