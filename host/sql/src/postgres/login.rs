//! Logs in to PostgreSQL, with SCRAM, MD5 or a plain password.

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;

use super::wire::Wire;
use crate::address::{Address, Tls};
use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::transport::{Socket, Target};

const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
const CANCEL_REQUEST: [u8; 8] = [0, 0, 0, 16, 0x04, 0xd2, 0x16, 0x2e];
const MAX_MESSAGE: usize = 8 << 10;

/// Returns the connection, and the key with which its statements can be cancelled.
pub(super) async fn log_in(socket: Socket, target: &Target) -> Result<(Wire, [u8; 8])> {
    let Address { user, password, database, .. } = &target.address;
    let mut wire = Wire::new(encrypt(socket, target).await?);
    let settings = [
        ("user", user.as_str()),
        ("database", if database.is_empty() { user } else { database }),
        ("client_encoding", "UTF8"),
        ("application_name", "toolcell"),
    ];
    wire.send(|out| frontend::startup_message(settings, out)).await?;
    let (mut key, mut has_answered) = ([0; 8], false);
    while let Some(message) = wire.next(MAX_MESSAGE).await? {
        let mut fields = Cursor(&message.body);
        match message.tag {
            b'K' => key = fields.array()?,
            b'R' => match u32::from_be_bytes(fields.array()?) {
                0 => {}
                // A server could otherwise have the host derive keys over and over.
                _ if std::mem::replace(&mut has_answered, true) => return Err(Error::malformed()),
                3 | 5 | 10 if password.is_empty() => {
                    return Err(Error::unavailable("it asks for a password, and its URL has none"));
                }
                3 => wire.send(|out| frontend::password_message(password.as_bytes(), out)).await?,
                5 => {
                    let hash = md5_hash(user.as_bytes(), password.as_bytes(), fields.array()?);
                    wire.send(|out| frontend::password_message(hash.as_bytes(), out)).await?;
                }
                10 => scram(&mut wire, password).await?,
                _ => return Err(Error::unavailable("it asks for a login other than by password")),
            },
            _ => {}
        }
    }
    Ok((wire, key))
}

async fn scram(wire: &mut Wire, password: &str) -> Result<()> {
    let failed = |error| Error::unavailable(format!("its SCRAM exchange failed: {error}"));
    let mut scram = ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported());
    wire.send(|out| frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), out)).await?;
    let challenge = scram_step(wire, 11).await?;
    // Deriving the key takes thousands of hashes.
    let derived = tokio::task::spawn_blocking(move || scram.update(&challenge).map(|()| scram)).await;
    let mut scram = derived.map_err(|_| Error::malformed())?.map_err(failed)?;
    wire.send(|out| frontend::sasl_response(scram.message(), out)).await?;
    scram.finish(&scram_step(wire, 12).await?).map_err(failed)
}

async fn scram_step(wire: &mut Wire, step: u32) -> Result<Vec<u8>> {
    let message = wire.next(MAX_MESSAGE).await?.filter(|it| it.tag == b'R').ok_or_else(Error::malformed)?;
    message.body.strip_prefix(&step.to_be_bytes()).map(Vec::from).ok_or_else(Error::malformed)
}

async fn encrypt(mut socket: Socket, target: &Target) -> Result<Socket> {
    if target.address.tls == Tls::Off {
        return Ok(socket);
    }
    socket.send(&TLS_REQUEST).await?;
    match socket.array().await? {
        [answer @ (b'S' | b'N')] => socket.encrypt(target, answer == b'S').await,
        _ => Err(Error::malformed()),
    }
}

pub(crate) async fn cancel(socket: Socket, target: &Target, key: [u8; 8]) -> Result<()> {
    let mut socket = encrypt(socket, target).await?;
    socket.send(&[CANCEL_REQUEST, key].concat()).await?;
    // The server closes the connection once it has passed the request on.
    let _ = socket.array::<1>().await;
    Ok(())
}
