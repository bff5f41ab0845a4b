//! The HTTP clients of a plugin, whose connections go only to the addresses that its grant allows.

use std::collections::HashMap;
use std::error::Error as StdError;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use std::{io, iter};

use http::uri::Authority;
use http::{Request, Uri};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use toolcell_catalog::internal::{DialError, Dialer, Sweeper};
use toolcell_catalog::{HostPattern, ScopeId, TenantId};
use wasmtime_wasi_http::{Error, WasiBody};

use super::socket::Socket;
use crate::pool::OpenFiles;

const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
/// An unused client is dropped after this long, when it has no idle connection or look-up left.
const FORGET_AFTER: Duration = Duration::from_secs(60);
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
            let (dialer, tenant) = (Dialer::new(hosts), scope.tenant().clone());
            (Arc::new(Client::new(&Connector { dialer, open_files, tenant })), now)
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
    dialer: Dialer,
    open_files: Arc<OpenFiles>,
    tenant: TenantId,
}

impl Connector {
    async fn connect(self, uri: Uri) -> Result<Socket, DialError> {
        let to = super::destination(&uri).ok_or(DialError::NoAddress)?;
        let permit = self.open_files.claim(&self.tenant).map_err(|_| DialError::TooManyOpen)?;
        Ok(Socket::new(self.dialer.connect(&to).await?, permit))
    }
}

impl tower_service::Service<Uri> for Connector {
    type Response = Socket;
    type Error = DialError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, DialError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), DialError>> {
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
        (Some(DialError::NoAddress), _) => Some(Error::DnsError { rcode: None, info_code: None }),
        (Some(DialError::Private), _) => Some(Error::DestinationIpProhibited),
        (Some(DialError::Refused), _) => Some(Error::ConnectionRefused),
        (Some(DialError::TimedOut), _) => Some(Error::ConnectionTimeout),
        (Some(DialError::TooManyOpen), _) => Some(Error::ConnectionLimitReached),
        (_, Some(rustls::Error::InvalidCertificate(_))) => Some(Error::TlsCertificateError),
        (_, Some(_)) => Some(Error::TlsProtocolError),
        (None, None) => None,
    });
    known.next().unwrap_or(Error::ConnectionTerminated)
}
