//! MySQL's packets, each of which is read only up to a limit.

use super::columns::Field;
use crate::cursor::Cursor;
use crate::error::{Error, ErrorKind, Result};
use crate::transport::Socket;

pub(super) const QUIT: u8 = 0x01;
const QUERY: u8 = 0x03;
pub(super) const PREPARE: u8 = 0x16;
pub(super) const EXECUTE: u8 = 0x17;
pub(super) const RESET: u8 = 0x1f;

/// The most bytes that are read of a packet other than a result's row, and of all rows of the host's own query.
pub(super) const MAX_PACKET: usize = 64 << 10;
/// MySQL's own limit for a table.
const MAX_COLUMNS: u64 = 4096;
/// A frame of this length is followed by another of the same packet.
const FULL_FRAME: usize = 0xff_ffff;
const MORE_RESULTS: u64 = 8;

pub(super) struct Wire {
    pub socket: Socket,
    pub sequence: u8,
    pub is_mariadb: bool,
    /// Whether a column's definition has MariaDB's further names for its type.
    pub has_extended_types: bool,
    /// Whether the server has yet to finish its answer to the last command.
    pub is_busy: bool,
    pub has_more_results: bool,
    /// What is left of the current frame, and whether the packet has further ones.
    unread: (usize, bool),
}

pub(super) struct Packet {
    pub body: Vec<u8>,
    pub is_whole: bool,
}

pub(super) enum Reply {
    Done { affected: u64 },
    Rows(Vec<Field>),
}

impl Wire {
    pub fn new(socket: Socket) -> Self {
        Self {
            socket,
            sequence: 0,
            is_mariadb: false,
            has_extended_types: false,
            is_busy: false,
            has_more_results: false,
            unread: (0, false),
        }
    }

    pub async fn send(&mut self, body: &[u8]) -> Result<()> {
        if body.len() >= FULL_FRAME {
            return Err(Error::statement("its parameters are too large to send"));
        }
        let [low, middle, high, _] = (body.len() as u32).to_le_bytes();
        let packet = [&[low, middle, high, self.sequence], body].concat();
        (self.sequence, self.is_busy) = (self.sequence.wrapping_add(1), true);
        self.socket.send(&packet).await
    }

    pub async fn command(&mut self, command: u8, body: &[u8]) -> Result<()> {
        self.sequence = 0;
        self.send(&[&[command], body].concat()).await
    }

    /// Reads the next packet, or at least its start. An error packet is returned as an error.
    pub async fn packet(&mut self, limit: usize) -> Result<Packet> {
        while self.unread != (0, false) {
            self.socket.skip(self.unread.0).await?;
            self.unread = if self.unread.1 { self.frame().await? } else { (0, false) };
        }
        let (mut body, limit) = (Vec::new(), limit.max(MAX_PACKET));
        loop {
            let (length, is_continued) = self.frame().await?;
            let wanted = length.min(limit - body.len());
            self.socket.append(wanted, &mut body).await?;
            self.unread = (length - wanted, is_continued);
            if wanted < length || !is_continued {
                break;
            }
        }
        if let [0xff, error @ ..] = &body[..] {
            self.is_busy = false;
            return Err(server_error(Cursor(error))?);
        }
        Ok(Packet { body, is_whole: self.unread == (0, false) })
    }

    async fn frame(&mut self) -> Result<(usize, bool)> {
        let [low, middle, high, sequence] = self.socket.array().await?;
        self.sequence = sequence.wrapping_add(1);
        let length = u32::from_le_bytes([low, middle, high, 0]) as usize;
        Ok((length, length == FULL_FRAME))
    }

    /// Reads the next row or definition, or `None` at the end of their list.
    pub async fn row(&mut self, limit: usize) -> Result<Option<Packet>> {
        let packet = self.packet(limit).await?;
        let [0xfe, _, _, status, _] = packet.body[..] else { return Ok(Some(packet)) };
        self.has_more_results = u64::from(status) & MORE_RESULTS != 0;
        Ok(None)
    }

    /// Reads the start of a result. A request for a local file is malformed here, since that was never offered.
    pub async fn reply(&mut self) -> Result<Reply> {
        let packet = self.packet(MAX_PACKET).await?;
        let mut fields = Cursor(&packet.body);
        match fields.packed_integer()? {
            0 => {
                let (affected, _last_id) = (fields.packed_integer()?, fields.packed_integer()?);
                self.has_more_results = fields.little_endian(2)? & MORE_RESULTS != 0;
                Ok(Reply::Done { affected })
            }
            count @ 1..=MAX_COLUMNS => {
                let mut columns = Vec::new();
                for _ in 0..count {
                    let definition = self.packet(MAX_PACKET).await?;
                    columns.push(Field::read(Cursor(&definition.body), self.has_extended_types)?);
                }
                self.row(1).await?.map_or(Ok(Reply::Rows(columns)), |_| Err(Error::malformed()))
            }
            count => {
                Err(Error::statement(format!("it returns {count} columns, and the limit is {MAX_COLUMNS}")))
            }
        }
    }

    /// Runs a statement that the host wrote, and returns the first column of its rows.
    pub async fn simple(&mut self, sql: &str) -> Result<Vec<String>> {
        self.command(QUERY, sql.as_bytes()).await?;
        self.texts().await
    }

    pub async fn texts(&mut self) -> Result<Vec<String>> {
        let (mut texts, mut room) = (Vec::new(), MAX_PACKET);
        if let Reply::Rows(_) = self.reply().await? {
            while let Some(row) = self.row(MAX_PACKET).await? {
                room = room.checked_sub(row.body.len()).ok_or_else(Error::malformed)?;
                texts.push(String::from_utf8_lossy(Cursor(&row.body).packed_bytes()?).into_owned());
            }
        }
        self.is_busy = false;
        Ok(texts)
    }
}

fn server_error(mut fields: Cursor) -> Result<Error> {
    let number = fields.little_endian(2)?;
    let code = match fields.0.first() {
        Some(b'#') => String::from_utf8_lossy(&fields.take(6)?[1..]).into_owned(),
        _ => "HY000".to_owned(),
    };
    let kind = match number {
        1792 => ErrorKind::ReadOnly,
        // The server is shutting down, or the connection was killed.
        1053 | 1927 => ErrorKind::Unavailable,
        _ => ErrorKind::Statement,
    };
    Ok(Error {
        code: Some(code),
        ..Error::new(kind, String::from_utf8_lossy(fields.0).trim_end_matches('.'))
    })
}
