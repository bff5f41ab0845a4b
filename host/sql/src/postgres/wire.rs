//! PostgreSQL's messages, each of which is read only up to a limit.

use std::io;

use bytes::BytesMut;
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;

use crate::cursor::Cursor;
use crate::error::{Error, ErrorKind, Result};
use crate::transport::Socket;

/// The most bytes that are read of a message other than a result's row, and of all rows of the host's own query.
pub(super) const MAX_MESSAGE: usize = 1 << 20;

pub(super) struct Wire {
    pub socket: Socket,
    /// Whether the server has yet to say that it is ready for the next statement.
    pub is_busy: bool,
    pub is_in_transaction: bool,
    /// What is left of a message that was too long.
    unread: usize,
}

pub(super) struct Message {
    pub tag: u8,
    pub body: Vec<u8>,
    pub is_whole: bool,
}

impl Wire {
    pub fn new(socket: Socket) -> Self {
        Self { socket, is_busy: false, is_in_transaction: false, unread: 0 }
    }

    pub async fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let mut messages = BytesMut::new();
        write(&mut messages).map_err(|error| Error::statement(format!("it cannot be sent: {error}")))?;
        self.is_busy = true;
        self.socket.send(&messages).await
    }

    /// Returns the next message, or `None` once the server is ready for another statement.
    pub async fn next(&mut self, limit: usize) -> Result<Option<Message>> {
        let message = self.read(limit).await?;
        if message.tag == b'E' {
            // After a fatal error the connection closes, and the server's words say more than that does.
            while self.is_busy && self.read(1).await.is_ok() {}
            return Err(server_error(&message.body, self.is_busy));
        }
        Ok(self.is_busy.then_some(message))
    }

    async fn read(&mut self, limit: usize) -> Result<Message> {
        if self.unread > 0 {
            self.socket.skip(std::mem::take(&mut self.unread)).await?;
        }
        let [tag, length @ ..] = self.socket.array::<5>().await?;
        let length = (u32::from_be_bytes(length) as usize).checked_sub(4).ok_or_else(Error::malformed)?;
        let (mut body, wanted) = (Vec::new(), length.min(limit));
        self.socket.append(wanted, &mut body).await?;
        self.unread = length - wanted;
        if tag == b'Z' {
            (self.is_busy, self.is_in_transaction) = (false, body != b"I");
        }
        Ok(Message { tag, body, is_whole: self.unread == 0 })
    }

    pub async fn describe(&mut self, sql: &str) -> Result<()> {
        self.send(|out| {
            frontend::parse("", sql, [], out)?;
            frontend::describe(b'S', "", out)?;
            frontend::sync(out);
            Ok(())
        })
        .await
    }

    /// Starts one statement, which returns at most `limit` rows unless that is 0.
    pub async fn execute(
        &mut self,
        sql: &str,
        types: &[u32],
        parameters: Vec<Option<String>>,
        limit: usize,
    ) -> Result<()> {
        let write = |text: Option<String>, out: &mut BytesMut| {
            out.extend_from_slice(text.as_deref().unwrap_or_default().as_bytes());
            Ok(if text.is_some() { IsNull::No } else { IsNull::Yes })
        };
        self.send(|out| {
            frontend::parse("", sql, types.iter().copied(), out)?;
            frontend::bind("", "", [], parameters, write, [], out)
                .map_err(|_| io::ErrorKind::InvalidInput)?;
            frontend::execute("", limit.try_into().unwrap_or(i32::MAX), out)?;
            frontend::sync(out);
            Ok(())
        })
        .await
    }

    /// Runs statements that the host wrote, and returns their rows.
    pub async fn simple(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        self.send(|out| frontend::query(sql, out)).await?;
        self.texts().await
    }

    /// Reads the rows of a statement that the host wrote. A NULL is an empty text.
    pub async fn texts(&mut self) -> Result<Vec<Vec<String>>> {
        let (mut rows, mut room) = (Vec::new(), MAX_MESSAGE);
        while let Some(message) = self.next(MAX_MESSAGE).await? {
            if message.tag == b'D' {
                room = room.checked_sub(message.body.len()).ok_or_else(Error::malformed)?;
                let mut fields = Cursor(&message.body);
                let text =
                    |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
                let count = u16::from_be_bytes(fields.array()?);
                rows.push((0..count).map(|_| field(&mut fields).map(text)).collect::<Result<_>>()?);
            }
        }
        Ok(rows)
    }
}

/// Reads the next value of a row.
pub(super) fn field<'a>(row: &mut Cursor<'a>) -> Result<Option<&'a [u8]>> {
    usize::try_from(i32::from_be_bytes(row.array()?)).ok().map(|length| row.take(length)).transpose()
}

fn server_error(body: &[u8], is_fatal: bool) -> Error {
    let field = |tag: u8| {
        let found = body.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(&[tag]));
        found.map(String::from_utf8_lossy)
    };
    let Some((code, message)) = field(b'C').filter(|code| code.len() == 5).zip(field(b'M')) else {
        return Error::malformed();
    };
    let kind = match &*code {
        _ if is_fatal => ErrorKind::Unavailable,
        "25006" => ErrorKind::ReadOnly,
        _ => ErrorKind::Statement,
    };
    let parts = Vec::from_iter([Some(message), field(b'D'), field(b'H')].into_iter().flatten());
    let parts = Vec::from_iter(parts.iter().map(|part| part.trim_end_matches('.')));
    Error { code: Some(code.into_owned()), ..Error::new(kind, parts.join(". ")) }
}
