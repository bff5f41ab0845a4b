//! Connects to PostgreSQL, directly or through a pooler that gives each connection a session of its own.

use std::io;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, Row};
use tokio::time::timeout;
use toolcell_catalog::BoxError;

use super::{CONNECTION_TIMEOUT, migrate};
use crate::sql::Pool;

pub(crate) fn options(url: &str) -> sqlx::Result<PgConnectOptions> {
    Ok(url.parse::<PgConnectOptions>()?.extra_float_digits(None).disable_statement_logging())
}

/// Checks the server, and migrates its database.
pub(super) async fn prepare(options: &PgConnectOptions) -> Result<(), BoxError> {
    let mut connection = timeout(CONNECTION_TIMEOUT, options.connect()).await.map_err(io::Error::from)??;
    let checked = timeout(CONNECTION_TIMEOUT, keeps_sessions(&mut connection, options)).await;
    let unanswered = "it gives no second connection. Behind a pooler, raise the size of the pool.";
    if !checked.map_err(|_| unanswered)?? {
        let why = "a pooler shares its sessions between connections, so one could run another's statement. Set \
                   `pool_mode = session` for this database, or connect to PostgreSQL itself.";
        return Err(why.into());
    }
    migrate(&mut connection, true).await?;
    Ok(connection.close().await?)
}

/// Checks that two connections each keep a server process of their own. The check prepares no statement, since prepared
/// statements are what is unsafe on shared sessions.
async fn keeps_sessions(first: &mut PgConnection, options: &PgConnectOptions) -> sqlx::Result<bool> {
    let mut second = options.connect().await?;
    let mut served_by = [Vec::new(), Vec::new()];
    // The order is irregular, since strict alternation would not expose a pooler that uses its processes in rotation.
    for which in [0, 0, 1, 1, 0, 1] {
        let connection = if which == 0 { &mut *first } else { &mut second };
        served_by[which].push(connection.fetch_one("SELECT pg_backend_pid()").await?.try_get::<i32, _>(0)?);
    }
    second.close().await?;
    served_by.iter_mut().for_each(Vec::dedup);
    Ok(served_by.iter().all(|processes| processes.len() == 1) && served_by[0] != served_by[1])
}

pub(super) fn pool(options: &PgConnectOptions, size: u32) -> Pool {
    let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(CONNECTION_TIMEOUT);
    // Without this timeout, a node that hangs inside a transaction would keep its locks from all others.
    let pool = pool.after_connect(|connection, _| {
        Box::pin(async {
            connection.execute("SET idle_in_transaction_session_timeout = '10s'").await.map(drop)
        })
    });
    // The pool's own test of a released connection would wait for ever on one that has gone silent.
    let pool = pool.after_release(|connection, _| {
        Box::pin(async {
            timeout(CONNECTION_TIMEOUT, connection.ping()).await.map_err(io::Error::from)?.map(|()| true)
        })
    });
    Pool::Postgres(pool.connect_lazy_with(options.clone()))
}
