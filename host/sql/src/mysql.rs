//! Runs a statement on MySQL or MariaDB, always as a prepared one, so that there is only one and values stay values.

mod columns;
pub(crate) mod guard;
mod login;
mod values;
mod wire;

use std::collections::BTreeSet;

use self::columns::Field;
use self::wire::{Reply, Wire};
use crate::connection::{Access, CancelKey, server_timeout};
use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::query::{Bounds, Query};
use crate::rows::Rows;
use crate::transport::{Socket, Target};

pub(crate) struct Session {
    wire: Wire,
    id: u64,
    /// The names of the server's loadable functions, which are native code that no transaction holds.
    native_functions: BTreeSet<String>,
}

impl Session {
    pub async fn open(socket: Socket, target: &Target) -> Result<Self> {
        let (mut wire, id) = login::log_in(socket, target).await?;
        let native_functions = guard::native_functions(&mut wire).await?;
        Ok(Self { wire, id, native_functions })
    }

    pub async fn begin(&mut self, access: Access, bounds: &Bounds) -> Result<()> {
        let time = server_timeout(bounds);
        let timeout = match self.wire.is_mariadb {
            true => format!("max_statement_time = {}.{:03}", time / 1000, time % 1000),
            false => format!("max_execution_time = {time}"),
        };
        // One more row shows that the result is cut.
        let limit = match access {
            Access::Read => bounds.rows.saturating_add(1).to_string(),
            Access::Write => "DEFAULT".to_owned(),
        };
        let settings =
            format!("SET NAMES utf8mb4, time_zone = '+00:00', sql_select_limit = {limit}, {timeout}");
        self.wire.simple(&settings).await?;
        if access == Access::Read {
            // The session's mode also holds for a statement that commits the transaction first, as DDL does.
            self.wire.simple("SET SESSION TRANSACTION READ ONLY").await?;
        }
        self.wire.simple("START TRANSACTION").await.map(drop)
    }

    pub async fn run(&mut self, query: &Query, access: Access, bounds: &Bounds) -> Result<Rows> {
        if access == Access::Read {
            guard::check_calls(&query.sql, &self.native_functions)?;
        }
        let (statement, placeholders) = self.prepare(&query.sql).await?;
        query.expect_parameters(placeholders)?;
        // No cursor, and one run.
        let mut execute = [&statement[..], &[0, 1, 0, 0, 0]].concat();
        values::encode(query, &mut execute)?;
        self.wire.command(wire::EXECUTE, &execute).await?;
        let mut rows = Rows::new(bounds);
        let read = self.read_results(&mut rows, query, access).await;
        if access == Access::Read {
            return read.map(|()| rows);
        }
        // DDL and tables without transactions keep their changes even if no COMMIT follows.
        read.map_err(Error::during_commit)?;
        self.wire.simple("COMMIT").await.map_err(Error::during_commit)?;
        Ok(rows)
    }

    /// Returns the statement's id, and how many parameters it takes.
    async fn prepare(&mut self, sql: &str) -> Result<([u8; 4], usize)> {
        self.wire.command(wire::PREPARE, sql.as_bytes()).await?;
        let answer = self.wire.packet(wire::MAX_PACKET).await?;
        let mut fields = Cursor(&answer.body);
        let (_, statement) = (fields.byte()?, fields.array()?);
        let (columns, placeholders) = (fields.little_endian(2)?, fields.little_endian(2)?);
        for _ in [placeholders, columns].into_iter().filter(|count| *count > 0) {
            while self.wire.row(wire::MAX_PACKET).await?.is_some() {}
        }
        self.wire.is_busy = false;
        Ok((statement, placeholders as usize))
    }

    /// Reads the first set of rows. A procedure may return further ones, which count as cut.
    async fn read_results(&mut self, rows: &mut Rows, query: &Query, access: Access) -> Result<()> {
        loop {
            match self.wire.reply().await? {
                Reply::Done { .. } if access == Access::Read => {
                    return Err(Error::read_only("only a statement that returns rows may run"));
                }
                Reply::Done { affected } => rows.affected = affected,
                Reply::Rows(_) if !rows.columns.is_empty() => {
                    rows.is_cut = true;
                    while self.wire.row(1).await?.is_some() {}
                }
                Reply::Rows(fields) => {
                    rows.columns = fields.iter().map(Field::column).collect();
                    while let Some(row) = self.wire.row(rows.max_message()).await? {
                        // The rows of RETURNING come with no count.
                        rows.affected += u64::from(query.writes_rows());
                        match row.is_whole {
                            true => values::decode(&row.body, &fields, rows)?,
                            false => rows.is_cut = true,
                        }
                        // The statement's own LIMIT overrides the session's, so many more rows may follow.
                        if access == Access::Read && rows.is_cut {
                            if rows.is_cut_early() || self.wire.row(1).await?.is_some() {
                                return Ok(());
                            }
                            break;
                        }
                    }
                }
            }
            if !self.wire.has_more_results {
                self.wire.is_busy = false;
                return Ok(());
            }
        }
    }

    pub fn is_busy(&self) -> bool {
        self.wire.is_busy
    }

    /// Rolls back, and drops the session's variables, locks, temporary tables and prepared statements.
    pub async fn reset(&mut self) -> Result<()> {
        self.wire.command(wire::RESET, &[]).await?;
        self.wire.texts().await.map(drop)
    }

    pub async fn close(mut self) -> Result<()> {
        self.wire.command(wire::QUIT, &[]).await
    }

    pub fn cancel_key(&self) -> CancelKey {
        CancelKey::MySql(self.wire.socket.peer, self.id)
    }
}

/// Ends another connection of the same user, and with it any statement that it runs.
pub(crate) async fn kill(socket: Socket, target: &Target, id: u64) -> Result<()> {
    let (mut wire, _) = login::log_in(socket, target).await?;
    let killed = wire.simple(&format!("KILL {id}")).await;
    wire.command(wire::QUIT, &[]).await.and(killed.map(drop))
}
