//! Connections to models' servers, each driven by the request that uses it.
//!
//! A connection with a task of its own hands over one chunk for each turn of the executor. Driven here, it gives all
//! that have arrived, so a proxy that falls behind catches up with fewer turns and writes.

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

const MAX_IDLE_LINES: usize = 32;
const MAX_IDLE_TIME: Duration = Duration::from_secs(90);
const SWEEP_PERIOD: Duration = Duration::from_secs(5);
/// With these, a server that vanishes is noticed within a minute.
const PROBE_PERIOD: Duration = Duration::from_secs(15);
const PROBES: u32 = 3;

type Idle = Mutex<Vec<(Instant, Line)>>;

/// Those of one server.
pub(super) struct Lines {
    connector: HttpsConnector<HttpConnector>,
    idle: Arc<Idle>,
}

/// A response's body. Dropping it before its end closes the connection.
pub(super) struct Reply {
    body: Option<Incoming>,
    line: Option<Line>,
    idle: Arc<Idle>,
}

/// A client for one request at a time, with the work that it would have spawned.
struct Line {
    client: Client<HttpsConnector<HttpConnector>, Body>,
    spawned: mpsc::UnboundedReceiver<Task>,
    tasks: FuturesUnordered<Task>,
}

type Task = BoxFuture<'static, ()>;

#[derive(Clone)]
struct Spawner(mpsc::UnboundedSender<Task>);

impl Lines {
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

    pub async fn send(&self, request: Request<Body>) -> Result<(response::Parts, Reply), Error> {
        let mut line = self.take();
        // It learns here if the server has closed it, and then connects anew.
        line.catch_up();
        let response = line.client.request(request);
        let (head, body) = line.drive(response).await?.into_parts();
        Ok((head, Reply { body: Some(body), line: Some(line), idle: self.idle.clone() }))
    }

    fn take(&self) -> Line {
        let idle = self.idle.lock().pop();
        idle.map(|(_, line)| line).unwrap_or_else(|| {
            let (spawner, spawned) = mpsc::unbounded_channel();
            let client = Client::builder(Spawner(spawner)).build(self.connector.clone());
            Line { client, spawned, tasks: FuturesUnordered::new() }
        })
    }
}

async fn sweep(idle: Weak<Idle>) {
    loop {
        tokio::time::sleep(SWEEP_PERIOD).await;
        let Some(idle) = idle.upgrade() else { return };
        idle.lock().retain_mut(|(since, line)| {
            line.catch_up();
            line.is_idle() && since.elapsed() < MAX_IDLE_TIME
        });
    }
}

impl Reply {
    /// None at the end.
    pub async fn chunk(&mut self) -> hyper::Result<Option<Bytes>> {
        let Some((line, body)) = self.line.as_mut().zip(self.body.as_mut()) else { return Ok(None) };
        let frame = line.drive(body.frame()).await.transpose()?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.body = None;
        let Some(mut line) = self.line.take() else { return };
        // Without its reader, a connection ends unless the whole body has arrived. That ends its tasks too.
        line.catch_up();
        let mut idle = self.idle.lock();
        if line.is_idle() && idle.len() < MAX_IDLE_LINES {
            idle.push((Instant::now(), line));
        }
    }
}

impl Line {
    async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            if let done @ Poll::Ready(_) = work.as_mut().poll(context) {
                return done;
            }
            self.turn(context);
            work.as_mut().poll(context)
        })
        .await
    }

    /// Does what needs no waiting, whatever is left of the task's budget.
    fn catch_up(&mut self) {
        let turn = poll_fn(|context| {
            self.turn(context);
            Poll::Ready(())
        });
        tokio::task::coop::unconstrained(turn).now_or_never();
    }

    fn turn(&mut self, context: &mut Context<'_>) {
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
