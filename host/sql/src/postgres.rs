//! Runs a statement on PostgreSQL. Values travel as text, which every type has and which loses nothing.

pub(crate) mod guard;
mod login;
mod types;
mod values;
mod wire;

use std::collections::HashMap;

use self::guard::Role;
pub(crate) use self::login::cancel;
use self::types::Type;
use self::wire::Wire;
use crate::connection::{Access, CancelKey, server_timeout};
use crate::cursor::{Cursor, utf8};
use crate::error::{Error, Result};
use crate::query::{Bounds, Query};
use crate::rows::{Column, Rows};
use crate::transport::{Socket, Target};

/// The settings that the readers of text and values rely on. They are local to the transaction, for PgBouncer's sake.
const FORMATS: &str = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL bytea_output = hex; \
                       SET LOCAL extra_float_digits = 3; SET LOCAL standard_conforming_strings = on;";

/// PostgreSQL's own limit.
const MAX_COLUMNS: u16 = 1664;

pub(crate) struct Session {
    wire: Wire,
    key: [u8; 8],
    role: Role,
    /// Whether the server can end a statement when its connection closes, even one that catches the cancellation.
    can_watch_client: bool,
    types: HashMap<u32, Type>,
}

/// The type of each parameter, and the name and the type of each column if the statement returns rows.
#[derive(Default)]
struct Description {
    parameters: Vec<u32>,
    columns: Option<Vec<(String, u32)>>,
}

impl Session {
    pub async fn open(socket: Socket, target: &Target) -> Result<Self> {
        let (mut wire, key) = login::log_in(socket, target).await?;
        let role = Role::of(&mut wire).await?;
        let watching = "SELECT pg_catalog.current_setting('client_connection_check_interval', true) IS NOT NULL \
                        AND pg_catalog.version() LIKE '%linux%'";
        let can_watch_client = wire.simple(watching).await? == [["t"]];
        Ok(Self { wire, key, role, can_watch_client, types: HashMap::new() })
    }

    pub async fn begin(&mut self, access: Access, bounds: &Bounds) -> Result<()> {
        let (start, restrict) = match access {
            Access::Read => ("BEGIN READ ONLY", self.role.restriction()?),
            Access::Write => ("BEGIN", ""),
        };
        let watch =
            if self.can_watch_client { "SET LOCAL client_connection_check_interval = 500;" } else { "" };
        let time = server_timeout(bounds);
        let sql = format!(
            "{start}; SET LOCAL statement_timeout = {time}; SET LOCAL idle_in_transaction_session_timeout = {time}; \
             {FORMATS} {watch} {restrict}"
        );
        self.wire.simple(&sql).await.map(drop)
    }

    pub async fn run(&mut self, query: &Query, access: Access, bounds: &Bounds) -> Result<Rows> {
        if access == Access::Read {
            self.role.check_calls(&mut self.wire, &query.sql).await?;
        }
        let Description { parameters, columns } = self.describe(&query.sql).await.map_err(advise_cast)?;
        if access == Access::Read && columns.is_none() {
            return Err(Error::read_only("only a statement that returns rows may run"));
        }
        query.expect_parameters(parameters.len())?;
        let columns = columns.unwrap_or_default();
        let oids = parameters.iter().chain(columns.iter().map(|(_, oid)| oid)).copied().collect();
        types::learn(&mut self.wire, &mut self.types, oids).await?;
        let type_of = |oid| self.types.get(oid).ok_or_else(Error::malformed);

        let mut rows = Rows::new(bounds);
        for (name, oid) in &columns {
            let Type { name: type_name, kind, is_array } = type_of(oid)?.clone();
            rows.columns.push(Column { name: name.clone(), type_name, kind, is_array });
        }
        let texts =
            query.parameters().zip(&parameters).map(|(value, oid)| values::encode(value, type_of(oid)?));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        // One more row shows that the result is cut. A write runs to its end, however much of it is returned.
        let limit = if access == Access::Read { bounds.rows.saturating_add(1) } else { 0 };
        self.wire.execute(&query.sql, &parameters, texts, limit).await?;
        self.read_rows(&mut rows, access).await?;
        match access {
            Access::Read if self.is_busy() => {}
            Access::Read => guard::check_nothing_was_written(&mut self.wire).await?,
            Access::Write => drop(self.wire.simple("COMMIT").await.map_err(Error::during_commit)?),
        }
        Ok(rows)
    }

    /// Has the server parse the statement, which it refuses if there are several.
    async fn describe(&mut self, sql: &str) -> Result<Description> {
        self.wire.describe(sql).await?;
        let mut description = Description::default();
        while let Some(message) = self.wire.next(wire::MAX_MESSAGE).await? {
            if !matches!(message.tag, b't' | b'T') {
                continue;
            }
            let mut fields = Cursor(&message.body);
            let count = u16::from_be_bytes(fields.array()?);
            if message.tag == b't' {
                let oids = (0..count).map(|_| fields.array().map(u32::from_be_bytes));
                description.parameters = oids.collect::<Result<_>>()?;
                continue;
            }
            if count > MAX_COLUMNS {
                return Err(Error::malformed());
            }
            let columns = description.columns.insert(Vec::new());
            for _ in 0..count {
                let name = String::from_utf8_lossy(fields.terminated()?).into_owned();
                let (_source, oid, _format) = (fields.take(6)?, fields.array()?, fields.take(8)?);
                columns.push((name, u32::from_be_bytes(oid)));
            }
        }
        Ok(description)
    }

    async fn read_rows(&mut self, rows: &mut Rows, access: Access) -> Result<()> {
        while let Some(message) = self.wire.next(rows.max_message()).await? {
            match message.tag {
                b'D' if message.is_whole => {
                    let mut fields = Cursor(&message.body);
                    fields.take(2)?;
                    rows.push(|_, column, json| values::decode(wire::field(&mut fields)?, column, json))?;
                }
                b'D' => rows.is_cut = true,
                b'C' => rows.affected = affected(utf8(Cursor(&message.body).terminated()?)?),
                b'G' | b'H' | b'W' => {
                    return Err(Error::statement("COPY cannot use STDIN or STDOUT. Use INSERT or SELECT"));
                }
                _ => {}
            }
            if access == Access::Read && rows.is_cut_early() {
                break;
            }
        }
        Ok(())
    }

    pub fn is_busy(&self) -> bool {
        self.wire.is_busy
    }

    pub async fn reset(&mut self) -> Result<()> {
        if self.wire.is_in_transaction {
            self.wire.simple("ROLLBACK").await?;
        }
        self.wire.simple("DISCARD ALL").await.map(drop)
    }

    pub async fn close(mut self) -> Result<()> {
        self.wire.socket.send(b"X\0\0\0\x04").await
    }

    pub fn cancel_key(&self) -> CancelKey {
        CancelKey::Postgres(self.wire.socket.peer, self.key)
    }
}

/// Reads the count from a command's tag, such as `INSERT 0 3`.
fn affected(tag: &str) -> u64 {
    let is_write = ["INSERT", "UPDATE", "DELETE", "MERGE"].iter().any(|it| tag.starts_with(it));
    tag.rsplit(' ').next().and_then(|count| count.parse().ok()).filter(|_| is_write).unwrap_or(0)
}

/// Adds the fix to the error for a parameter whose type the database cannot tell, as in `:since IS NULL`.
fn advise_cast(mut error: Error) -> Error {
    if matches!(error.code.as_deref(), Some("42P18" | "42P08")) {
        error.message += ". Named parameters are numbered in the order of their first use. Give that one a type, as in \
                          CAST(:since AS date)";
    }
    error
}
