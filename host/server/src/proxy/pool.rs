//! A pool of connections to an upstream. Each connection is driven by the request that uses it.
//!
//! A connection that runs in its own task hands over one chunk for each turn of the executor. Driven by its request, it
//! returns all chunks that have arrived, so a proxy that falls behind catches up with fewer turns and writes.
//! reqwest gives each connection a task, and with it the benchmark of 1,000 streams misses its target by far.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::http::{Request, response};
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::rt::Executor;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{Client, Error};
use parking_lot::Mutex;
use tokio::sync::mpsc;

const MAX_IDLE_CONNECTIONS: usize = 32;
const MAX_IDLE_TIME: Duration = Duration::from_secs(90);
const SWEEP_PERIOD: Duration = Duration::from_secs(5);
/// With these TCP keep-alive settings, an upstream that vanishes is noticed within a minute.
const PROBE_PERIOD: Duration = Duration::from_secs(15);
const PROBES: u32 = 3;

type IdleConnections = Mutex<Vec<(Instant, Connection)>>;

/// The connections to one upstream.
pub(super) struct ConnectionPool {
    connector: HttpsConnector<HttpConnector>,
    idle: Arc<IdleConnections>,
}

/// A response's body. Dropping it before its end closes the connection.
pub(super) struct ResponseBody {
    body: Option<Incoming>,
    connection: Option<Connection>,
    idle: Arc<IdleConnections>,
}

/// A hyper client that serves one request at a time, with the tasks that it would otherwise have spawned.
struct Connection {
    client: Client<HttpsConnector<HttpConnector>, Body>,
    spawned: mpsc::UnboundedReceiver<Task>,
    tasks: FuturesUnordered<Task>,
}

type Task = BoxFuture<'static, ()>;

#[derive(Clone)]
struct Spawner(mpsc::UnboundedSender<Task>);

impl ConnectionPool {
    pub fn new() -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(PROBE_PERIOD));
        tcp.set_keepalive_interval(Some(PROBE_PERIOD));
        tcp.set_keepalive_retries(Some(PROBES));
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(PROBE_PERIOD * PROBES));
        let idle = Arc::default();
        tokio::spawn(sweep(Arc::downgrade(&idle)));
        Self { connector: (tcp, toolcell_sandbox::tls()).into(), idle }
    }

    pub async fn send(&self, request: Request<Body>) -> Result<(response::Parts, ResponseBody), Error> {
        let mut connection = self.take();
        // This lets the client notice that the upstream has closed the connection, and connect again.
        connection.poll_now();
        let response = connection.client.request(request);
        let (head, body) = connection.drive(response).await?.into_parts();
        Ok((head, ResponseBody { body: Some(body), connection: Some(connection), idle: self.idle.clone() }))
    }

    fn take(&self) -> Connection {
        let idle = self.idle.lock().pop();
        idle.map(|(_, connection)| connection).unwrap_or_else(|| {
            let (spawner, spawned) = mpsc::unbounded_channel();
            let client = Client::builder(Spawner(spawner)).build(self.connector.clone());
            Connection { client, spawned, tasks: FuturesUnordered::new() }
        })
    }
}

async fn sweep(idle: Weak<IdleConnections>) {
    loop {
        tokio::time::sleep(SWEEP_PERIOD).await;
        let Some(idle) = idle.upgrade() else { return };
        idle.lock().retain_mut(|(since, connection)| {
            connection.poll_now();
            connection.is_idle() && since.elapsed() < MAX_IDLE_TIME
        });
    }
}

impl ResponseBody {
    /// Returns the next bytes of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> hyper::Result<Option<Bytes>> {
        let (Some(connection), Some(body)) = (&mut self.connection, &mut self.body) else { return Ok(None) };
        let frame = connection.drive(body.frame()).await.transpose()?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }
}

impl Drop for ResponseBody {
    fn drop(&mut self) {
        self.body = None;
        let Some(mut connection) = self.connection.take() else { return };
        // Without its reader, a connection ends unless the whole body has arrived. That ends its tasks too.
        connection.poll_now();
        let mut idle = self.idle.lock();
        if connection.is_idle() && idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push((Instant::now(), connection));
        }
    }
}

impl Connection {
    async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            if let done @ Poll::Ready(_) = work.as_mut().poll(context) {
                return done;
            }
            self.poll_tasks(context);
            work.as_mut().poll(context)
        })
        .await
    }

    /// Runs the connection's tasks as far as they get without waiting, ignoring tokio's cooperative budget.
    fn poll_now(&mut self) {
        let poll_tasks = poll_fn(|context| {
            self.poll_tasks(context);
            Poll::Ready(())
        });
        tokio::task::coop::unconstrained(poll_tasks).now_or_never();
    }

    fn poll_tasks(&mut self, context: &mut Context<'_>) {
        while let Poll::Ready(Some(task)) = self.spawned.poll_recv(context) {
            self.tasks.push(task);
        }
        while let Poll::Ready(Some(())) = self.tasks.poll_next_unpin(context) {}
    }

    /// While a response is being read, the client has a second task beside the connection's, which awaits its end.
    fn is_idle(&self) -> bool {
        self.tasks.len() == 1
    }
}

impl<F: Future<Output = ()> + Send + 'static> Executor<F> for Spawner {
    fn execute(&self, task: F) {
        let _ = self.0.send(task.boxed());
    }
}
