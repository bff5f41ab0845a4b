//! Opens the socket to a database, at an address that was checked, and encrypts it.

use std::any::Any;
use std::net::SocketAddr;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use toolcell_catalog::internal::{DialError, Dialer};
use toolcell_catalog::{HostPattern, ScopeId};

use crate::address::{Address, Tls};
use crate::error::{Error, ErrorKind, Result};

/// A database, as one scope may reach it.
pub struct Target {
    /// The scope whose connections are used and counted.
    pub scope: ScopeId,
    /// The database's parsed URL.
    pub address: Address,
    /// The patterns that decide which of the host's addresses may be used. The caller has checked its name.
    pub hosts: Vec<HostPattern>,
    /// The roots that a server's certificate must lead to.
    pub tls: Arc<ClientConfig>,
    /// Claims a file descriptor for as long as the result is kept, unless the tenant has too many.
    pub claim_file: Box<dyn Fn() -> Option<FileClaim> + Send + Sync>,
}

type FileClaim = Arc<dyn Any + Send + Sync>;

trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub(crate) struct Socket {
    stream: BufReader<Box<dyn Io>>,
    pub peer: SocketAddr,
    pub is_encrypted: bool,
    _claim: Option<FileClaim>,
}

impl Socket {
    pub async fn connect(target: &Target) -> Result<Self> {
        let claim = (target.claim_file)().ok_or(DialError::TooManyOpen)?;
        Self::new(Dialer::new(&target.hosts).connect(&target.address.destination).await?, Some(claim))
    }

    /// Connects to a server that [`connect`](Self::connect) has reached, to cancel a statement there. That must not
    /// fail for lack of a claim.
    pub async fn reconnect(peer: SocketAddr) -> Result<Self> {
        Self::new(TcpStream::connect(peer).await?, None)
    }

    fn new(stream: TcpStream, claim: Option<FileClaim>) -> Result<Self> {
        let peer = stream.peer_addr()?;
        Ok(Self { stream: BufReader::new(Box::new(stream)), peer, is_encrypted: false, _claim: claim })
    }

    /// Starts TLS if the server offers it, and fails if it must and cannot.
    pub async fn encrypt(self, target: &Target, is_offered: bool) -> Result<Self> {
        let Address { tls, destination, .. } = &target.address;
        let config = match (tls, is_offered) {
            (Tls::Off, _) | (Tls::IfOffered, false) => return Ok(self),
            (_, false) => {
                return Err(Error::unavailable(
                    "it does not offer TLS, so the password was not sent. Turn TLS on there. Only a plugin's grant \
                     can do without, by sslmode=disable in a URL in `env` or `file`",
                ));
            }
            (Tls::Verified, true) => target.tls.clone(),
            (Tls::Unverified | Tls::IfOffered, true) => {
                let mut config = ClientConfig::clone(&target.tls);
                let schemes = config.crypto_provider().signature_verification_algorithms.supported_schemes();
                config.dangerous().set_certificate_verifier(Arc::new(AnyCertificate(schemes)));
                config.resumption = rustls::client::Resumption::disabled();
                Arc::new(config)
            }
        };
        let name = match destination.address {
            Some(address) => ServerName::from(address),
            None => ServerName::try_from(destination.name.clone())
                .map_err(|_| Error::unavailable("its host is not a name that TLS can verify"))?,
        };
        // Bytes that came before the handshake are dropped with the buffer, since anyone could have sent them.
        let stream = TlsConnector::from(config).connect(name, self.stream.into_inner()).await.map_err(|error| {
            Error::unavailable(format!(
                "TLS failed: {error}. If its certificate is from a private authority, the operator can add that to \
                 the file that SSL_CERT_FILE names"
            ))
        })?;
        Ok(Self { stream: BufReader::new(Box::new(stream)), is_encrypted: true, ..self })
    }

    pub async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.stream.write_all(bytes).await?;
        Ok(self.stream.flush().await?)
    }

    pub async fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.stream.read_exact(&mut bytes).await?;
        Ok(bytes)
    }

    /// Appends `count` bytes. The buffer grows as they arrive, and not by what the server announced.
    pub async fn append(&mut self, count: usize, to: &mut Vec<u8>) -> Result<()> {
        let read = (&mut self.stream).take(count as u64).read_to_end(to).await?;
        if read < count { Err(closed()) } else { Ok(()) }
    }

    pub async fn skip(&mut self, count: usize) -> Result<()> {
        let count = count as u64;
        let read = tokio::io::copy_buf(&mut (&mut self.stream).take(count), &mut tokio::io::sink()).await?;
        if read < count { Err(closed()) } else { Ok(()) }
    }
}

fn closed() -> Error {
    std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into()
}

impl From<DialError> for Error {
    fn from(error: DialError) -> Self {
        let kind =
            if error == DialError::Private { ErrorKind::PrivateAddress } else { ErrorKind::Unavailable };
        Self::new(kind, error.to_string())
    }
}

/// Accepts any server, for loopback and for `sslmode=no-verify`.
#[derive(Debug)]
struct AnyCertificate(Vec<SignatureScheme>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.clone()
    }
}
