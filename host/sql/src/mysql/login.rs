//! Logs in to MySQL or MariaDB. Neither several statements at once nor `LOAD DATA LOCAL` is offered to the server.

use ring::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

use super::wire::{MAX_PACKET, Wire};
use crate::address::{Address, Tls};
use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::transport::{Socket, Target};

/// MariaDB leaves this flag out to say that it has capabilities of its own.
const IS_MYSQL: u32 = 1;
/// An UPDATE counts the rows that it matched, as in PostgreSQL.
const FOUND_ROWS: u32 = 1 << 1;
const WITH_DATABASE: u32 = 1 << 3;
const PROTOCOL_41: u32 = 1 << 9;
const TLS: u32 = 1 << 11;
const TRANSACTIONS: u32 = 1 << 13;
const SECURE_CONNECTION: u32 = 1 << 15;
const MULTIPLE_RESULTS: u32 = 1 << 17 | 1 << 18;
const AUTH_PLUGINS: u32 = 1 << 19;
const MARIADB_EXTENDED_TYPES: u32 = 1 << 3;
const UTF8MB4: u8 = 45;

const NATIVE: &str = "mysql_native_password";
const CACHING_SHA2: &str = "caching_sha2_password";

struct Greeting {
    is_mariadb: bool,
    connection: u64,
    capabilities: u32,
    mariadb_capabilities: u32,
    nonce: Vec<u8>,
    plugin: &'static str,
}

/// Returns the connection, and its id on the server.
pub(super) async fn log_in(socket: Socket, target: &Target) -> Result<(Wire, u64)> {
    let Address { user, password, database, tls, .. } = &target.address;
    let mut wire = Wire::new(socket);
    let greeting = Greeting::read(Cursor(&wire.packet(MAX_PACKET).await?.body))?;
    let uses_tls = *tls != Tls::Off && greeting.capabilities & TLS != 0;
    let capabilities = (greeting.capabilities & (IS_MYSQL | FOUND_ROWS | MULTIPLE_RESULTS | TRANSACTIONS))
        | (PROTOCOL_41 | SECURE_CONNECTION | AUTH_PLUGINS)
        | if database.is_empty() { 0 } else { WITH_DATABASE }
        | if uses_tls { TLS } else { 0 };
    let extended = greeting.mariadb_capabilities & MARIADB_EXTENDED_TYPES;
    (wire.is_mariadb, wire.has_extended_types) = (greeting.is_mariadb, extended != 0);
    let max_packet = (1_u32 << 30).to_le_bytes();
    let mut response =
        [&capabilities.to_le_bytes()[..], &max_packet, &[UTF8MB4], &[0; 19], &extended.to_le_bytes()]
            .concat();
    if uses_tls {
        wire.send(&response).await?;
    }
    wire.socket = wire.socket.encrypt(target, uses_tls).await?;

    let proof = prove(&wire, greeting.plugin, password, &greeting.nonce)?;
    response.extend([user.as_bytes(), &[0, proof.len() as u8], &proof].concat());
    for text in [database, greeting.plugin].into_iter().filter(|text| !text.is_empty()) {
        response.extend(text.bytes().chain([0]));
    }
    wire.send(&response).await?;
    // At most a change of plugin, a request for the password itself, and the verdict follow.
    for _ in 0..3 {
        match &wire.packet(MAX_PACKET).await?.body[..] {
            [0, ..] => return Ok((wire, greeting.connection)),
            [0xfe, change @ ..] => {
                let mut fields = Cursor(change);
                let plugin = String::from_utf8_lossy(fields.terminated()?);
                wire.send(&prove(&wire, &plugin, password, fields.0.get(..20).unwrap_or_default())?).await?;
            }
            // The server has accepted the proof from its cache, or has no cache and needs the password.
            [1, 3] => {}
            [1, 4] => wire.send(&plain(&wire, password)?).await?,
            _ => break,
        }
    }
    Err(Error::malformed())
}

impl Greeting {
    fn read(mut fields: Cursor) -> Result<Self> {
        if fields.byte()? != 10 {
            return Err(Error::malformed());
        }
        let is_mariadb = String::from_utf8_lossy(fields.terminated()?).contains("MariaDB");
        let (connection, nonce, _) = (fields.little_endian(4)?, fields.take(8)?, fields.byte()?);
        let (low, _, high) = (fields.little_endian(2)?, fields.take(3)?, fields.little_endian(2)?);
        let capabilities = (high << 16 | low) as u32;
        let (_, extended, rest_of_nonce) = (fields.take(7)?, fields.little_endian(4)?, fields.take(12)?);
        let is_caching = fields.0.get(1..).is_some_and(|name| name.starts_with(CACHING_SHA2.as_bytes()));
        Ok(Self {
            is_mariadb,
            connection,
            capabilities,
            mariadb_capabilities: if capabilities & IS_MYSQL == 0 { extended as u32 } else { 0 },
            nonce: [nonce, rest_of_nonce].concat(),
            plugin: if is_caching { CACHING_SHA2 } else { NATIVE },
        })
    }
}

/// Answers a plugin's challenge.
fn prove(wire: &Wire, plugin: &str, password: &str, nonce: &[u8]) -> Result<Vec<u8>> {
    let scramble = |algorithm: &'static Algorithm, is_nonce_first: bool| {
        let once = digest(algorithm, password.as_bytes());
        let twice = digest(algorithm, once.as_ref());
        let parts = if is_nonce_first { [nonce, twice.as_ref()] } else { [twice.as_ref(), nonce] };
        let mask = digest(algorithm, &parts.concat());
        once.as_ref().iter().zip(mask.as_ref()).map(|(a, b)| a ^ b).collect()
    };
    match plugin {
        NATIVE | CACHING_SHA2 if password.is_empty() => Ok(Vec::new()),
        NATIVE => Ok(scramble(&SHA1_FOR_LEGACY_USE_ONLY, true)),
        CACHING_SHA2 => Ok(scramble(&SHA256, false)),
        "mysql_clear_password" | "sha256_password" => plain(wire, password),
        other => Err(Error::unavailable(format!(
            "its user logs in with {other}, which is not supported. Use {CACHING_SHA2} or {NATIVE}"
        ))),
    }
}

fn plain(wire: &Wire, password: &str) -> Result<Vec<u8>> {
    if !wire.socket.is_encrypted {
        return Err(Error::unavailable(
            "it refused the hashed password, and the password itself is sent only over TLS. Check the password, and \
             use sslmode=no-verify in place of sslmode=disable",
        ));
    }
    Ok(password.bytes().chain([0]).collect())
}
