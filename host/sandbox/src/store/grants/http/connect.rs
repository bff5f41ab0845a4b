//! A client that looks a name up once, and connects to the very address that it checked.

use std::collections::HashMap;
use std::error::Error as StdError;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use std::{fmt, io, iter};

use http::uri::Authority;
use http::{Request, Uri};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use toolcell_catalog::internal::Sweeper;
use toolcell_catalog::{HostPattern, ScopeId, TenantId};
use wasmtime_wasi_http::{Error, WasiBody};

use super::socket::Socket;
use crate::pool::OpenFiles;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The timeout for each address but the last, so that a dead IPv6 route does not fail the request.
const FALLBACK_AFTER: Duration = Duration::from_secs(2);
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
/// An unused client is dropped after this long, when it has no idle connection or look-up left.
const FORGET_AFTER: Duration = Duration::from_secs(60);
/// A look-up holds a blocking thread, and cannot be cancelled.
const LOOKUPS_AT_ONCE: usize = 4;
/// Connections to further hosts are closed after use, or a crawler would use up the host's descriptors.
const POOLED_HOSTS: usize = 8;

type Pool = legacy::Client<HttpsConnector<Connector>, WasiBody>;

/// A plugin's client for each scope, with the time of its last request.
#[derive(Default)]
pub(crate) struct Clients {
    by_scope: Mutex<HashMap<ScopeId, (Arc<Client>, Instant)>>,
    sweeper: Sweeper,
}

/// The client of one plugin in one scope, so that no connection outlives its grant or passes between tenants.
pub(super) struct Client {
    keep_alive: Pool,
    single_use: Pool,
    pooled_hosts: Mutex<Vec<Option<Authority>>>,
}

impl Clients {
    pub(super) fn of(
        &self,
        scope: &ScopeId,
        hosts: &[HostPattern],
        open_files: Arc<OpenFiles>,
    ) -> Arc<Client> {
        let mut clients = self.by_scope.lock();
        let now = Instant::now();
        self.sweeper.sweep_if_due(clients.len(), || {
            clients.retain(|_, (client, used)| Arc::strong_count(client) > 1 || now - *used < FORGET_AFTER);
            clients.len()
        });
        let (client, used) = clients.entry(scope.clone()).or_insert_with(|| {
            let (tenant, lookups) = (scope.tenant().clone(), Arc::new(Semaphore::new(LOOKUPS_AT_ONCE)));
            (Arc::new(Client::new(&Connector { hosts: hosts.into(), lookups, open_files, tenant })), now)
        });
        *used = now;
        client.clone()
    }
}

impl Client {
    fn new(connector: &Connector) -> Self {
        let pool = |idle_per_host| {
            legacy::Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(IDLE_TIMEOUT)
                .pool_max_idle_per_host(idle_per_host)
                .build((connector.clone(), crate::store::tls()).into())
        };
        Self { keep_alive: pool(2), single_use: pool(0), pooled_hosts: Mutex::default() }
    }

    pub(super) fn request(&self, request: Request<WasiBody>) -> legacy::ResponseFuture {
        let host = request.uri().authority().cloned();
        let mut pooled = self.pooled_hosts.lock();
        if pooled.len() < POOLED_HOSTS && !pooled.contains(&host) {
            pooled.push(host.clone());
        }
        if pooled.contains(&host) { &self.keep_alive } else { &self.single_use }.request(request)
    }
}

#[derive(Clone)]
pub(crate) struct Connector {
    hosts: Arc<[HostPattern]>,
    lookups: Arc<Semaphore>,
    open_files: Arc<OpenFiles>,
    tenant: TenantId,
}

#[derive(Debug)]
pub(crate) enum ConnectError {
    NoAddress,
    Private,
    Refused,
    TimedOut,
    TooManyOpen,
}

impl Connector {
    async fn connect(self, uri: Uri) -> Result<Socket, ConnectError> {
        let to = super::destination(&uri).ok_or(ConnectError::NoAddress)?;
        let mut addresses = match to.address {
            Some(address) => vec![SocketAddr::new(address, to.port)],
            None => {
                let (lookup_permit, name) = (self.lookups.acquire_owned().await, (to.name.clone(), to.port));
                let lookup = tokio::spawn(async move {
                    let _lookup_permit = lookup_permit;
                    lookup_host(name).await.map(Vec::from_iter)
                });
                lookup.await.ok().and_then(Result::ok).ok_or(ConnectError::NoAddress)?
            }
        };
        addresses.retain(|address| to.may_resolve_to(address.ip(), &self.hosts));
        let permit = self.open_files.claim(&self.tenant).map_err(|_| ConnectError::TooManyOpen)?;
        let mut failure = ConnectError::Private;
        for (index, address) in addresses.iter().enumerate() {
            let time_limit = if index + 1 < addresses.len() { FALLBACK_AFTER } else { CONNECT_TIMEOUT };
            failure = match timeout(time_limit, TcpStream::connect(address)).await {
                Ok(Ok(stream)) if stream.set_nodelay(true).is_ok() => return Ok(Socket::new(stream, permit)),
                Ok(_) => ConnectError::Refused,
                Err(_) => ConnectError::TimedOut,
            };
        }
        Err(failure)
    }
}

impl tower_service::Service<Uri> for Connector {
    type Response = Socket;
    type Error = ConnectError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, ConnectError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), ConnectError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        Box::pin(self.clone().connect(uri))
    }
}

/// Converts a client's error to that of `wasi:http`.
pub(super) fn classify(error: &(dyn StdError + 'static)) -> Error {
    // An `io::Error` skips what it wraps when it is asked for its source.
    let causes = iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn StdError),
        None => error.source(),
    });
    let mut known = causes.filter_map(|cause| match (cause.downcast_ref(), cause.downcast_ref()) {
        (Some(ConnectError::NoAddress), _) => Some(Error::DnsError { rcode: None, info_code: None }),
        (Some(ConnectError::Private), _) => Some(Error::DestinationIpProhibited),
        (Some(ConnectError::Refused), _) => Some(Error::ConnectionRefused),
        (Some(ConnectError::TimedOut), _) => Some(Error::ConnectionTimeout),
        (Some(ConnectError::TooManyOpen), _) => Some(Error::ConnectionLimitReached),
        (_, Some(rustls::Error::InvalidCertificate(_))) => Some(Error::TlsCertificateError),
        (_, Some(_)) => Some(Error::TlsProtocolError),
        (None, None) => None,
    });
    known.next().unwrap_or(Error::ConnectionTerminated)
}

impl fmt::Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the host was not reached: {self:?}")
    }
}

impl StdError for ConnectError {}
