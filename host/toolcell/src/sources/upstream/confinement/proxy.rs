//! The HTTP proxy that is the only way out for a server with `hosts`. It opens tunnels, and passes on plain requests.

use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Url;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use toolcell_catalog::internal::{Destination, DialError, Dialer};
use toolcell_catalog::{CancellationToken, HostPattern};

use crate::sources::upstream::connection::ConnectionState;

/// The proxy's port in the server's own network, below those that the kernel hands out.
pub(super) const PORT: u16 = 31280;
pub(super) const NODE_PRELOAD: &str = include_str!("proxy.cjs");

/// The most connections of all of a tenant's servers together.
const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD: usize = 32 << 10;
const MAX_HEADERS: usize = 128;
const MAX_NAME: usize = 253;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a refused request's body is read, since closing on unread bytes would lose the reply.
const LINGER: Duration = Duration::from_secs(1);
/// The most refusals that are logged between two starts of a server.
const MAX_REFUSALS: usize = 32;
/// The headers that are for the proxy, or that it writes itself.
const NOT_PASSED: [&str; 5] = ["host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"];

pub(super) struct ProxyPolicy {
    origin: String,
    granted: Hosts,
    /// What a launcher may reach until the server has answered, and so before any call's data is there.
    registries: Hosts,
    connections: Arc<Semaphore>,
    refusals: Mutex<Vec<String>>,
}

struct Hosts(Vec<HostPattern>, Dialer);

/// A request's head, as far as the proxy cares.
struct Request {
    to: Destination,
    is_tunnel: bool,
    /// What the destination is sent first.
    first_bytes: Vec<u8>,
}

/// A status line's code and reason, and the text that explains it.
struct Refusal(&'static str, String);

/// Points a command's HTTP clients to the proxy, whatever the entry's `env` says.
pub(super) fn set_variables(command: &mut Command, preload: &Path) {
    let url = format!("http://127.0.0.1:{PORT}");
    for name in ["http_proxy", "https_proxy", "all_proxy"] {
        command.env(name, &url).env(name.to_uppercase(), &url);
    }
    let own = command.get_envs().find(|(name, _)| *name == "NODE_OPTIONS").and_then(|(_, value)| value);
    let preload = preload.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#);
    let options = format!(r#"--require "{preload}" {}"#, own.unwrap_or_default().to_string_lossy());
    command
        .env_remove("no_proxy")
        .env_remove("NO_PROXY")
        .env("NODE_USE_ENV_PROXY", "1")
        .env("NODE_OPTIONS", options);
}

impl ProxyPolicy {
    pub fn new(state: &ConnectionState, granted: &[HostPattern], registries: &[HostPattern]) -> Self {
        let [granted, registries] = [granted, registries].map(|it| Hosts(it.to_vec(), Dialer::new(it)));
        let connections = state.host.proxy_connections.semaphore(state.scope.tenant(), MAX_CONNECTIONS);
        Self { origin: state.origin(), granted, registries, connections, refusals: Mutex::default() }
    }

    pub fn last_refusal(&self) -> Option<String> {
        self.refusals.lock().last().cloned()
    }

    /// Serves one process in the background, until `ended`.
    pub fn serve(
        self: &Arc<Self>,
        listener: std::net::TcpListener,
        answered: CancellationToken,
        ended: CancellationToken,
    ) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let (listener, policy) = (TcpListener::from_std(listener)?, self.clone());
        tokio::spawn(ended.clone().run_until_cancelled_owned(async move {
            loop {
                let Ok((client, _)) = listener.accept().await else {
                    sleep(LINGER).await;
                    continue;
                };
                let Ok(permit) = policy.connections.clone().try_acquire_owned() else {
                    let why = format!(
                        "its tenant's servers have {MAX_CONNECTIONS} connections open, which is the limit"
                    );
                    let reply = Refusal("503 Service Unavailable", policy.note(why)).reply();
                    let _ = client.into_std().and_then(|mut client| client.write(reply.as_bytes()));
                    continue;
                };
                let (policy, answered) = (policy.clone(), answered.clone());
                tokio::spawn(ended.clone().run_until_cancelled_owned(async move {
                    let _ = policy.relay(client, &answered).await;
                    drop(permit);
                }));
            }
        }));
        Ok(())
    }

    async fn relay(&self, mut client: TcpStream, answered: &CancellationToken) -> io::Result<()> {
        client.set_nodelay(true)?;
        let opened = match timeout(HEAD_TIMEOUT, read_request(&mut client)).await?? {
            Ok(request) => self.open(&request.to, answered).await.map(|opened| (request, opened)),
            Err(refusal) => Err(refusal),
        };
        let (request, (mut remote, until)) = match opened {
            Ok(opened) => opened,
            Err(refusal) => {
                client.write_all(refusal.reply().as_bytes()).await?;
                client.shutdown().await?;
                return timeout(LINGER, tokio::io::copy(&mut client, &mut tokio::io::sink()))
                    .await?
                    .map(drop);
            }
        };
        let relaying = async {
            if request.is_tunnel {
                client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
            }
            remote.write_all(&request.first_bytes).await?;
            copy_bidirectional(&mut client, &mut remote).await.map(drop)
        };
        tokio::select! {
            biased;
            () = until.cancelled() => Ok(()),
            outcome = relaying => outcome,
        }
    }

    /// Connects to a destination. The token says when the connection must end.
    async fn open(
        &self,
        to: &Destination,
        answered: &CancellationToken,
    ) -> Result<(TcpStream, CancellationToken), Refusal> {
        let (Hosts(patterns, dialer), until) = match to.is_in(&self.registries.0) && !answered.is_cancelled()
        {
            true => (&self.registries, answered.clone()),
            false => (&self.granted, CancellationToken::new()),
        };
        let entry = to.entry();
        let refuse = |to_add: String| {
            let why = format!("it was refused a connection to {entry}. To allow it, add {to_add}");
            Refusal("403 Forbidden", self.note(why))
        };
        if !to.is_in(patterns) {
            return Err(refuse(format!(r#"to its entry in mcp.json: "hosts": ["{entry}"]"#)));
        }
        match dialer.connect(to).await {
            Ok(remote) => Ok((remote, until)),
            Err(DialError::Private) => Err(refuse(format!(
                r#"its private address to its entry in mcp.json: "hosts": ["{entry}@ADDRESS"]"#
            ))),
            Err(error) => Err(Refusal("502 Bad Gateway", format!("{entry} was not reached: {error}"))),
        }
    }

    /// Tells the operator of a refusal, once.
    fn note(&self, why: String) -> String {
        let mut refusals = self.refusals.lock();
        if refusals.len() < MAX_REFUSALS && !refusals.contains(&why) {
            tracing::warn!("{}: {why}", self.origin);
            refusals.push(why.clone());
        }
        why
    }
}

impl Refusal {
    fn reply(&self) -> String {
        let (status, text) = (self.0, format!("Toolcell's proxy for this server: {}\n", self.1));
        let length = text.len();
        format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{text}"
        )
    }
}

async fn read_request(client: &mut TcpStream) -> io::Result<Result<Request, Refusal>> {
    let mut bytes = Vec::new();
    loop {
        let (searched, room) = (bytes.len().saturating_sub(3), MAX_HEAD - bytes.len());
        if room == 0 {
            let why = format!("a request's head may have {} KiB at most", MAX_HEAD >> 10);
            return Ok(Err(Refusal("431 Request Header Fields Too Large", why)));
        }
        bytes.reserve(room.min(1024));
        if (&mut *client).take(room as u64).read_buf(&mut bytes).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if bytes[searched..].windows(4).any(|it| it == b"\r\n\r\n") {
            let why = "it takes CONNECT to a host and port, or a request for a whole http:// URL";
            return Ok(parse(&bytes).ok_or_else(|| Refusal("400 Bad Request", why.to_owned())));
        }
    }
}

fn parse(bytes: &[u8]) -> Option<Request> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(length) = head.parse(bytes).ok()? else { return None };
    let (method, target, is_tunnel) = (head.method?, head.path?, head.method? == "CONNECT");
    let rest = if is_tunnel { target } else { target.strip_prefix("http://")? };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let url = Url::parse(&format!("http://{authority}")).ok()?;
    let to = Destination::new(url.host_str()?, url.port_or_known_default()?);
    // The name goes into the log, as a line for the operator to copy.
    if to.name.len() > MAX_NAME || to.name.contains(['*', '@']) || to.entry().parse::<HostPattern>().is_err()
    {
        return None;
    }
    let mut first_bytes = Vec::new();
    if !is_tunnel {
        let (slash, host) = (if path.starts_with('/') { "" } else { "/" }, authority.rsplit('@').next()?);
        // The connection leads to one host, so the client must not use it for its next request.
        write!(first_bytes, "{method} {slash}{path} HTTP/1.{}\r\nHost: {host}\r\n", head.version?).ok()?;
        let is_upgrade = head.headers.iter().any(|it| it.name.eq_ignore_ascii_case("upgrade"));
        write!(first_bytes, "Connection: close{}\r\n", if is_upgrade { ", upgrade" } else { "" }).ok()?;
        for header in
            head.headers.iter().filter(|it| !NOT_PASSED.iter().any(|own| own.eq_ignore_ascii_case(it.name)))
        {
            first_bytes.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        first_bytes.extend(b"\r\n");
    }
    first_bytes.extend(&bytes[length..]);
    Some(Request { to, is_tunnel, first_bytes })
}
