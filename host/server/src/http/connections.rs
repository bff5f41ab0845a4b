//! Accepts connections, gives up on those that stall, and drains them at the end.

use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{Sleep, sleep, timeout};

use super::ServerState;
use super::slots::{ConnectionSlot, ConnectionSlots};

const BACKLOG: u32 = 4096;
/// The size limit of a connection's buffer, which also bounds a request's head.
const MAX_BUFFER: usize = 64 << 10;
/// Limits a socket's unsent bytes. The kernel would otherwise hold uncounted megabytes for each client that does not
/// read.
#[cfg(target_os = "linux")]
const MAX_UNSENT: u32 = 64 << 10;
/// How long the calls that a shutdown has cancelled get to send their errors.
const CANCELLATION_GRACE: Duration = Duration::from_secs(1);
/// How long a closing connection goes on discarding what its client still sends.
const LINGER: Duration = Duration::from_secs(2);

pub(super) fn listen(addresses: &[SocketAddr]) -> io::Result<TcpListener> {
    let address = *addresses.first().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&socket).set_tcp_notsent_lowat(MAX_UNSENT)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub(super) async fn serve(
    listener: TcpListener,
    router: Router,
    node: &ServerState,
    shutdown: impl Future<Output = ()>,
) {
    let stall_timeout = node.server.request_timeout;
    let slots = ConnectionSlots::new(node.server.connections);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(stall_timeout).max_buf_size(MAX_BUFFER);
    let open = GracefulShutdown::new();
    let mut shutdown = pin!(shutdown);
    loop {
        let next = async { io::Result::Ok((listener.accept().await?.0, slots.take().await)) };
        match tokio::select! { () = &mut shutdown => break, next = next => next } {
            Ok((stream, slot)) => {
                let _ = stream.set_nodelay(true);
                let socket =
                    Socket { stream, slot: slot.clone(), stall_timeout, stalled: None, closing: None };
                let routes = TowerToHyperService::new(router.clone());
                let evicted = slot.evicted.clone();
                let service = service_fn(move |mut request: Request<Incoming>| {
                    request.extensions_mut().insert(slot.clone());
                    let slot = slot.clone();
                    let answer = routes.call(request);
                    async move { slot.hold_during(answer).await }
                });
                let Some(tls) = &node.tls else {
                    let connection = open.watch(http.serve_connection(TokioIo::new(socket), service));
                    tokio::spawn(evicted.run_until_cancelled_owned(connection));
                    continue;
                };
                let (handshake, watcher, http) =
                    (tls.acceptor().accept(socket), open.watcher(), http.clone());
                tokio::spawn(evicted.run_until_cancelled_owned(async move {
                    let stream = timeout(stall_timeout, handshake).await.ok()?.ok()?;
                    watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await.ok()
                }));
            }
            // Descriptors may have run out, and some will come free.
            Err(error) => {
                tracing::warn!("a connection could not be accepted: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    tracing::info!("shutting down; calls in flight may finish");
    node.shutdown.draining.cancel();
    let mut closed = pin!(open.shutdown());
    let is_drained = timeout(node.server.shutdown_grace, &mut closed).await.is_ok();
    node.shutdown.ending.cancel();
    if !is_drained {
        let _ = timeout(CANCELLATION_GRACE, closed).await;
    }
    node.stopped.cancel();
}

/// A socket that fails when its peer stops reading, and that closes without losing its last answer.
struct Socket {
    stream: TcpStream,
    slot: Arc<ConnectionSlot>,
    stall_timeout: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
    closing: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    fn unless_stalled(
        &mut self,
        context: &mut Context<'_>,
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        ready!(
            self.stalled.get_or_insert_with(|| Box::pin(sleep(self.stall_timeout))).as_mut().poll(context)
        );
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.unless_stalled(context, written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    /// Closing with unread input resets the connection, and a client that is still sending a body that was
    /// refused would never see why. So the input is discarded until the client closes too.
    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { stream, closing, slot, .. } = &mut *self;
        if closing.is_none() {
            ready!(Pin::new(&mut *stream).poll_shutdown(context))?;
            slot.release();
        }
        let linger = closing.get_or_insert_with(|| Box::pin(sleep(LINGER)));
        let mut discarded = [0; 16 << 10];
        while linger.as_mut().poll(context).is_pending() {
            let mut discarded = ReadBuf::new(&mut discarded);
            if ready!(Pin::new(&mut *stream).poll_read(context, &mut discarded)).is_err()
                || discarded.filled().is_empty()
            {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}
