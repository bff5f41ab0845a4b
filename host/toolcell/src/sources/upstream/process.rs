//! The transport to a server that is a child process. It passes a message per line, logs standard error, and ends the
//! process.

use std::io::{self, Cursor};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::child_process::process_wrap::tokio::{self as wrap, ChildWrapper, CommandWrap};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, Sink};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::io::StreamReader;
use toolcell_catalog::CancellationToken;

use super::confinement::Confined;
use super::rate_limit::{SKIPPED_PER_BYTE, TokenBucket};
use super::shutdown::ShutdownGuard;
use super::target::Target;
use super::wire::{MAX_MESSAGE, Wire};

/// The only variables that a server inherits, since the host's others hold its secrets.
const INHERITED: [&str; 9] =
    ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "SYSTEMROOT", "TERM", "TMPDIR", "USER"];
/// How long a server gets to end once its input is closed, and again once it is told to.
const GRACE: Duration = Duration::from_secs(3);
const SKIPPED_AT_ONCE: usize = 64 << 10;
const MAX_LOG_LINE: usize = 1024;
const LOG_LINES_PER_PERIOD: usize = 200;
const LOG_PERIOD: Duration = Duration::from_secs(10);

type Lines = StreamReader<BoxStream<'static, io::Result<Cursor<Vec<u8>>>>, Cursor<Vec<u8>>>;

/// Dropping this kills the process and all that it started.
pub(super) struct Process {
    child: Box<dyn ChildWrapper>,
    confined: Option<Confined>,
    input: Arc<Mutex<Option<ChildStdin>>>,
    /// rmcp's reader finds the id of a line that is too long, and so fails only that request.
    output: AsyncRwTransport<RoleClient, Lines, Sink>,
    /// Cancelled when standard error closes, which is when the process and all that it started have ended.
    ended: CancellationToken,
    wire: Arc<Wire>,
}

impl Process {
    /// Blocks on the file system.
    pub fn spawn(target: &Arc<Target>, wire: Arc<Wire>, guard: &ShutdownGuard) -> Result<Self, String> {
        let Target { server, confinement, .. } = &**target;
        let program = server.command.as_deref().unwrap_or_default();
        let mut command = Command::new(confinement.as_ref().map_or(Path::new(program), |it| &it.program));
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.args(&server.args).env_clear().envs(inherited);
        match confinement {
            Some(confinement) => command.env_remove("TMPDIR").envs(&confinement.variables),
            None => command.current_dir(&target.cwd),
        };
        command.envs(&server.env).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let confined = confinement.as_ref().map(|it| it.prepare(command.as_std_mut()));
        let confined = confined.transpose().map_err(|why| target.redact(why))?;
        let mut command = CommandWrap::from(command);
        if confined.is_none() {
            // A launcher such as `npx` has the real server as its child.
            #[cfg(unix)]
            command.wrap(wrap::ProcessGroup::leader());
            #[cfg(windows)]
            command.wrap(wrap::JobObject);
        }
        let not_started = |error: io::Error| {
            let folder = server.cwd.as_ref().map(|cwd| format!(" in '{cwd}'")).unwrap_or_default();
            let why = target.redact(format!("its command '{program}' cannot be started{folder}: {error}"));
            if confinement.as_ref().is_some_and(|it| it.program.exists()) {
                target.with_hint(why)
            } else {
                why
            }
        };
        let mut child = command.spawn().map_err(not_started)?;
        if let Some((confinement, confined)) = confinement.as_ref().zip(confined.as_ref()) {
            confinement.serve(confined).map_err(not_started)?;
        }
        let (stdout, stderr) = child.stdout().take().zip(child.stderr().take()).ok_or("it has no pipes")?;

        let ended = CancellationToken::new();
        let target = target.clone();
        let until_closed = (guard.clone(), ended.clone().drop_guard());
        tokio::spawn(async move {
            log(stderr, &target).await;
            drop(until_closed);
        });
        let output = AsyncRwTransport::new(lines(stdout, wire.clone()), tokio::io::sink());
        let input = Arc::new(Mutex::new(child.stdin().take()));
        Ok(Self { child, confined, input, output: output.with_max_line_length(MAX_MESSAGE), ended, wire })
    }
}

impl Transport<RoleClient> for Process {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (input, text) = (self.input.clone(), self.wire.outgoing(&message));
        async move {
            let line = text? + "\n";
            input.lock().await.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(line.as_bytes()).await
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.output.receive().await;
        if let Some(confined) = &self.confined {
            confined.answered.cancel();
        }
        message
    }

    /// Ends the process in MCP's order: close the input, then SIGTERM, then kill.
    async fn close(&mut self) -> io::Result<()> {
        let Self { child, confined, input, ended, .. } = self;
        let closing = async {
            input.lock().await.take();
            tokio::join!(ended.cancelled(), child.wait())
        };
        if timeout(GRACE, closing).await.is_err() {
            if let Some(confined) = confined {
                confined.lifeline.terminate();
            }
            #[cfg(unix)]
            if confined.is_none() {
                const SIGTERM: i32 = 15;
                let _ = child.signal(SIGTERM);
            }
            let _ = timeout(GRACE, async { tokio::join!(ended.cancelled(), child.wait()) }).await;
        }
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A confined server's child is its reaper, which must live to kill the rest.
        if self.confined.is_none() {
            let _ = self.child.start_kill();
        }
    }
}

/// The lines that rmcp should see. A line that is too long is passed in pieces, for rmcp to skip.
fn lines(stdout: ChildStdout, wire: Arc<Wire>) -> Lines {
    let pieces =
        stream::unfold((BufReader::new(stdout), wire, false), async |(mut stdout, wire, is_skipping)| {
            loop {
                let mut piece =
                    read_line(&mut stdout, if is_skipping { SKIPPED_AT_ONCE } else { MAX_MESSAGE + 1 })
                        .await?;
                let is_cut = !piece.ends_with(b"\n");
                if is_skipping || (is_cut && piece.len() > MAX_MESSAGE) {
                    wire.rate_limit.spend(piece.len() / SKIPPED_PER_BYTE).await;
                    return Some((Ok(Cursor::new(piece)), (stdout, wire, is_cut)));
                }
                let text = String::from_utf8_lossy(&piece).into_owned();
                if let Some(message) = wire.incoming(&text).await {
                    piece = (message + "\n").into_bytes();
                    return Some((Ok(Cursor::new(piece)), (stdout, wire, false)));
                }
            }
        });
    StreamReader::new(pieces.fuse().boxed())
}

/// Reads a line with its line feed, or its first `limit` bytes. `None` when the pipe is closed.
async fn read_line(pipe: &mut BufReader<impl AsyncRead + Unpin>, limit: usize) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    pipe.take(limit as u64).read_until(b'\n', &mut line).await.ok().filter(|&length| length > 0)?;
    Some(line)
}

/// Logs the start of each line, and only so many lines in a period, until the pipe closes.
async fn log(stderr: ChildStderr, target: &Target) -> Option<()> {
    let mut stderr = BufReader::with_capacity(SKIPPED_AT_ONCE, stderr);
    let rate_limit = TokenBucket::new();
    let mut is_at_line_start = true;
    loop {
        let period_end = Instant::now() + LOG_PERIOD;
        for _ in 0..LOG_LINES_PER_PERIOD {
            let line = read_line(&mut stderr, MAX_LOG_LINE).await?;
            if is_at_line_start {
                let text = target.redact(String::from_utf8_lossy(line.trim_ascii()));
                match target.logs_output {
                    true => tracing::info!(target: "toolcell::mcp", server = target.name, "{text}"),
                    false => tracing::debug!(target: "toolcell::mcp", server = target.name, "{text}"),
                }
            }
            is_at_line_start = line.ends_with(b"\n");
        }
        if Instant::now() < period_end {
            let message = "it logs too much, so some lines are left out";
            tracing::warn!(target: "toolcell::mcp", server = target.name, "{message}");
        }
        while Instant::now() < period_end {
            let Ok(skipped) = timeout_at(period_end, stderr.fill_buf()).await else { break };
            let skipped = skipped.ok()?;
            is_at_line_start = *skipped.last()? == b'\n';
            let length = skipped.len();
            stderr.consume(length);
            rate_limit.spend(length.max(MAX_LOG_LINE) / SKIPPED_PER_BYTE).await;
        }
    }
}
