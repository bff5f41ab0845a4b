//! Opens TCP connections for a grant. A name is looked up once, and the connection goes to the very address that was
//! checked, so a name that changes its answer gains nothing.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpStream, lookup_host};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::settings::{Destination, HostPattern};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The timeout for each address but the last, so that a dead IPv6 route does not fail the request.
const FALLBACK_AFTER: Duration = Duration::from_secs(2);
/// A look-up holds a blocking thread, and cannot be cancelled.
const LOOKUPS_AT_ONCE: usize = 4;

/// Connects only to the addresses that some host patterns allow. Its clones share one limit on look-ups.
#[derive(Clone)]
pub struct Dialer {
    hosts: Arc<[HostPattern]>,
    lookups: Arc<Semaphore>,
}

/// Why a destination was not reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DialError {
    /// The name does not resolve.
    NoAddress,
    /// The destination has only private addresses that no pattern names.
    Private,
    /// Nothing accepted the connection.
    Refused,
    /// Nothing answered in time.
    TimedOut,
    /// The tenant or the host may open no more files.
    TooManyOpen,
}

impl Dialer {
    /// Creates a dialer for these patterns.
    pub fn new(hosts: &[HostPattern]) -> Self {
        Self { hosts: hosts.into(), lookups: Arc::new(Semaphore::new(LOOKUPS_AT_ONCE)) }
    }

    /// Returns those of a destination's addresses that the patterns allow, of which there is at least one. The caller
    /// has checked that they allow its name, with [`Destination::is_in`].
    pub async fn resolve(&self, to: &Destination) -> Result<Vec<SocketAddr>, DialError> {
        let mut addresses = match to.address {
            Some(address) => vec![SocketAddr::new(address, to.port)],
            None => {
                let (permit, name) = (self.lookups.clone().acquire_owned().await, (to.name.clone(), to.port));
                let lookup = tokio::spawn(async move {
                    let _permit = permit;
                    lookup_host(name).await.map(Vec::from_iter)
                });
                lookup.await.ok().and_then(Result::ok).ok_or(DialError::NoAddress)?
            }
        };
        addresses.retain(|address| to.may_resolve_to(address.ip(), &self.hosts));
        if addresses.is_empty() { Err(DialError::Private) } else { Ok(addresses) }
    }

    /// Connects to the first address from [`resolve`](Self::resolve) that accepts.
    pub async fn connect(&self, to: &Destination) -> Result<TcpStream, DialError> {
        let addresses = self.resolve(to).await?;
        let mut failure = DialError::Private;
        for (index, address) in addresses.iter().enumerate() {
            let time_limit = if index + 1 < addresses.len() { FALLBACK_AFTER } else { CONNECT_TIMEOUT };
            failure = match timeout(time_limit, TcpStream::connect(address)).await {
                Ok(Ok(stream)) if stream.set_nodelay(true).is_ok() => return Ok(stream),
                Ok(_) => DialError::Refused,
                Err(_) => DialError::TimedOut,
            };
        }
        Err(failure)
    }
}

impl fmt::Display for DialError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoAddress => "its name does not resolve",
            Self::Private => "it has a private address, which no entry of `hosts` names",
            Self::Refused => "it refused the connection",
            Self::TimedOut => "it did not answer in time",
            Self::TooManyOpen => "too many connections and files are open",
        })
    }
}

impl std::error::Error for DialError {}
