//! Connects to an SSH server, and makes sure that it is the pinned one before anything is sent to it.

use std::fmt::Display;
use std::net::Shutdown;
use std::sync::Arc;

use parking_lot::Mutex;
use russh::client::{self, Config, Handle};
use russh::keys::{Algorithm, HashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{AlgorithmKind, Preferred, kex};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use toolcell::{Error, ErrorKind, Result};
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{ConnectorGrant, DialError, Dialer, Share};

use super::Sftp;
use super::host_keys::{HostKeys, is_same_type};
use crate::native::Tool;

/// The most that a server may send over one connection. It bounds whatever the libraries queue for a hostile one.
const MAX_RECEIVED: u64 = 32 << 20;
/// Group exchange is left out, since the server would choose how long the host computes.
const KEY_EXCHANGES: &[kex::Name] = &[
    kex::CURVE25519,
    kex::CURVE25519_PRE_RFC_8731,
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G14_SHA256,
    kex::EXTENSION_SUPPORT_AS_CLIENT,
    kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
];

/// A connection to the pinned server, which is closed on drop.
pub(super) struct Connection {
    pub ssh: Handle<Verifier>,
    _socket: Socket,
}

/// A second handle to a connection's socket. The session runs in a task of its own, which ends when this is dropped.
struct Socket {
    stream: std::net::TcpStream,
    /// The call's place among its tenant's connections.
    _slot: Arc<Share>,
}

pub(super) struct Verifier {
    pinned: HostKeys,
    shown: Arc<Mutex<Option<PublicKey>>>,
}

impl Sftp {
    /// A server shows one key to a connection, and a fingerprint does not tell which to ask for. So each type that could
    /// be pinned is asked for in turn.
    pub(super) async fn connect(&self, tool: Tool<'_>) -> Result<Connection> {
        let grant = tool.grant.ok_or_else(|| Error::tool("the tool has no server. Save it again."))?;
        let pinned = HostKeys::parse(&tool.body["host_key"]).map_err(Error::tool)?;
        let mut algorithms = pinned.algorithms();
        if let Some(known) = self.host_key_types.get(grant.version) {
            algorithms.sort_by_key(|it| !is_same_type(it, &known));
        }
        let mut slot = self.connections.share(tool.call.scope().tenant());
        slot.reserve(1).await;
        let slot = Arc::new(slot);
        let mut others = Vec::new();
        while !algorithms.is_empty() {
            let (stream, socket) = dial(grant, slot.clone()).await?;
            let (reader, writer) = stream.into_split();
            let shown = Arc::<Mutex<Option<PublicKey>>>::default();
            let verifier = Verifier { pinned: pinned.clone(), shown: shown.clone() };
            let stream = tokio::io::join(reader.take(MAX_RECEIVED), writer);
            let connected = client::connect_stream(config(&algorithms), stream, verifier).await;
            let shown = shown.lock().take();
            match (connected, shown) {
                (Ok(ssh), Some(key)) => {
                    self.host_key_types.insert(grant.version, key.algorithm());
                    return Ok(Connection { ssh, _socket: socket });
                }
                (Err(_), Some(key)) if !pinned.has(&key) => {
                    others.push(format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256)));
                    if algorithms.extract_if(.., |it| is_same_type(it, &key.algorithm())).count() == 0 {
                        break;
                    }
                }
                (Ok(_), None) | (Err(russh::Error::NoCommonAlgo { kind: AlgorithmKind::Key, .. }), _) => {
                    break;
                }
                (Err(error @ russh::Error::NoCommonAlgo { .. }), _) => {
                    return Err(Error::tool(format!(
                        "the server offers no algorithm that the host uses: {}",
                        quoted(error)
                    )));
                }
                (Err(error), _) => {
                    let (server, why) = (grant.origin.entry(), quoted(error));
                    let message = format!(
                        "{server} did not answer as an SSH server ({why}). Check the tool's host and port."
                    );
                    return Err(Error::new(ErrorKind::Unavailable, message));
                }
            }
        }
        Err(wrong_host_key(grant, &pinned, &others))
    }
}

impl client::Handler for Verifier {
    type Error = russh::Error;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = shown else { return Ok(false) };
        *self.shown.lock() = Some(key.clone());
        Ok(self.pinned.has(key))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}

fn config(host_key_algorithms: &[Algorithm]) -> Arc<Config> {
    let mut config = Config::default();
    config.preferred = Preferred {
        kex: KEY_EXCHANGES.into(),
        key: host_key_algorithms.to_vec().into(),
        ..Preferred::DEFAULT
    };
    config.max_channels = 2;
    Arc::new(config)
}

async fn dial(grant: &ConnectorGrant, slot: Arc<Share>) -> Result<(TcpStream, Socket)> {
    let (dialer, to) = (Dialer::new(&grant.hosts), grant.origin.clone());
    // A look-up cannot be cancelled, so a task keeps the slot until it has ended.
    let dialing = tokio::spawn(async move {
        let stream = dialer.connect(&to).await?.into_std().map_err(|_| DialError::Refused)?;
        let socket = Socket { stream: stream.try_clone().map_err(|_| DialError::TooManyOpen)?, _slot: slot };
        Ok((TcpStream::from_std(stream).map_err(|_| DialError::Refused)?, socket))
    });
    dialing.await.unwrap_or(Err(DialError::Refused)).map_err(|why| {
        let kind = if why == DialError::Private { ErrorKind::Denied } else { ErrorKind::Unavailable };
        Error::new(kind, format!("the SFTP server {} cannot be reached: {why}", grant.origin.entry()))
    })
}

fn wrong_host_key(grant: &ConnectorGrant, pinned: &HostKeys, shown: &[String]) -> Error {
    let shown = match shown {
        [] => "has no key of the pinned type".to_owned(),
        shown => format!("showed {}", shown.join(", ")),
    };
    Error::tool(format!(
        "the host key of {} does not match the tool's `host_key`, so no credential was sent. The server {shown}, \
         and the tool pins {pinned}. Someone may be posing as the server. If its owner confirms a new key, save the \
         tool with that key and its credentials.",
        grant.origin.entry()
    ))
}

/// The error for a connection that broke, or whose server left the protocol.
pub(super) fn broken(why: impl Display) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the connection to the SFTP server failed: {}", quoted(why)))
}

/// Text that a server may have chosen, made fit for a message.
pub(super) fn quoted(text: impl Display) -> String {
    one_line(&clip(&text.to_string(), 300))
}
