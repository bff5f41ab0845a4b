//! Connects to PostgreSQL, directly or through a pooler that gives each connection a session of its own.

use std::io;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, Row};
use tokio::time::timeout;
use toolcell_catalog::BoxError;

use super::{PATIENCE, migrate};
use crate::sql::Pool;

pub(crate) fn options(url: &str) -> sqlx::Result<PgConnectOptions> {
    Ok(url.parse::<PgConnectOptions>()?.extra_float_digits(None).disable_statement_logging())
}

/// Checks the server, and migrates its database.
pub(super) async fn prepare(options: &PgConnectOptions) -> Result<(), BoxError> {
    let mut connection = timeout(PATIENCE, options.connect()).await.map_err(io::Error::from)??;
    let checked = timeout(PATIENCE, keeps_sessions(&mut connection, options)).await;
    let unanswered = "it gives no second connection. Behind a pooler, raise the size of the pool.";
    if !checked.map_err(|_| unanswered)?? {
        let why = "a pooler shares its sessions between connections, so one could run another's statement. Set \
                   `pool_mode = session` for this database, or connect to PostgreSQL itself.";
        return Err(why.into());
    }
    migrate(&mut connection, "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "BYTEA").await?;
    Ok(connection.close().await?)
}

/// Whether each of two connections is always served by one process of the server, which is not the other's. It
/// prepares no statement, since that is what is unsafe otherwise.
async fn keeps_sessions(first: &mut PgConnection, options: &PgConnectOptions) -> sqlx::Result<bool> {
    let (mut second, mut served_by) = (options.connect().await?, [Vec::new(), Vec::new()]);
    // A pooler that takes its processes in rotation would keep to a strict alternation.
    for which in [0, 0, 1, 1, 0, 1] {
        let connection = if which == 0 { &mut *first } else { &mut second };
        served_by[which].push(connection.fetch_one("SELECT pg_backend_pid()").await?.try_get::<i32, _>(0)?);
    }
    second.close().await?;
    served_by.iter_mut().for_each(Vec::dedup);
    Ok(served_by.iter().all(|processes| processes.len() == 1) && served_by[0] != served_by[1])
}

pub(super) fn pool(options: &PgConnectOptions, size: u32) -> Pool {
    let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(PATIENCE);
    // Or a node that hangs inside a transaction would keep its locks from all others.
    let pool = pool.after_connect(|connection, _| {
        Box::pin(async {
            connection.execute("SET idle_in_transaction_session_timeout = '10s'").await.map(drop)
        })
    });
    // The pool's own test of a connection that comes back would wait for ever on a silent one.
    let pool = pool.after_release(|connection, _| {
        Box::pin(async {
            timeout(PATIENCE, connection.ping()).await.map_err(io::Error::from)?.map(|()| true)
        })
    });
    Pool::Postgres(pool.connect_lazy_with(options.clone()))
}
