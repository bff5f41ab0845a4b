//! JSON-RPC, a message to a line.
//!
//! rmcp's own transport drops a request that is nested too deeply to parse, and its client then waits
//! for ever. This one answers every request whose id can be found.

use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, GetExtensions, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde_json::json;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, oneshot};
use tokio_util::sync::DropGuard;
use toolcell::{Arguments, CancellationToken};

use super::envelope::Envelope;

/// Larger than arguments may be, so that most of those that are too large get the usual answer.
pub(crate) const MAX_MESSAGE: usize = 2 * Arguments::MAX_SIZE;

/// A request's arguments as the client wrote them, attached where parsing may have rounded a number.
#[derive(Clone)]
pub(crate) struct ExactArguments(pub String);

/// A call's place among those of its connection. rmcp gives each a task, and tasks start in any order.
#[derive(Clone)]
pub(super) struct Arrival(Arc<parking_lot::Mutex<Option<Place>>>);

/// The earlier call's signal and this one's. Each is given by dropping its sender.
type Place = (oneshot::Receiver<()>, oneshot::Sender<()>);

/// `receive` is dropped and restarted at any await, so all of its state is here.
pub(super) struct Lines<R, W> {
    input: BufReader<R>,
    output: Arc<Mutex<W>>,
    line: Vec<u8>,
    /// Takes the place of `line` once that is too long.
    overflow: Option<Envelope>,
    refusing: Option<BoxFuture<'static, io::Result<()>>>,
    calls: Tail,
    /// Dropped at the end of the input.
    open: Option<DropGuard>,
}

impl<R: AsyncRead + Send + Unpin, W: AsyncWrite + Send + Unpin + 'static> Lines<R, W> {
    pub fn new(input: R, output: W, ended: CancellationToken) -> Self {
        let (input, output) = (BufReader::with_capacity(64 << 10, input), Arc::new(Mutex::new(output)));
        Self {
            input,
            output,
            line: Vec::new(),
            overflow: None,
            refusing: None,
            calls: Tail::default(),
            open: Some(ended.drop_guard()),
        }
    }

    fn annotated(&mut self, mut message: ClientJsonRpcMessage, line: &[u8]) -> ClientJsonRpcMessage {
        if let ClientJsonRpcMessage::Request(request) = &mut message
            && matches!(request.request, ClientRequest::CallToolRequest(_))
        {
            let extensions = request.request.extensions_mut();
            extensions.insert(self.calls.join());
            ExactArguments::of(line).map(|exact| extensions.insert(exact));
        }
        message
    }

    /// False at the end of the input.
    async fn read_line(&mut self) -> io::Result<bool> {
        loop {
            let available = self.input.fill_buf().await?;
            let Some(piece) = available.split_inclusive(|&byte| byte == b'\n').next() else {
                return Ok(!self.line.is_empty() || self.overflow.is_some());
            };
            match &mut self.overflow {
                Some(envelope) => envelope.feed(piece),
                None => self.line.extend_from_slice(piece),
            }
            if self.line.len() > MAX_MESSAGE {
                self.overflow = Some(Envelope::of(&std::mem::take(&mut self.line)));
            }
            let (length, is_last) = (piece.len(), piece.ends_with(b"\n"));
            self.input.consume(length);
            if is_last {
                return Ok(true);
            }
        }
    }

    /// The line's message, or else the answer to it, if it needs one.
    fn take_message(&mut self) -> Result<ClientJsonRpcMessage, Option<Box<ServerJsonRpcMessage>>> {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let invalid_arguments = |why: String| {
            ErrorData::invalid_params(why.clone(), Some(json!({"error": why, "kind": "invalid_arguments"})))
        };
        let (envelope, error) = match (self.overflow.take(), serde_json::from_slice(line)) {
            (Some(envelope), _) => {
                let limit = Arguments::MAX_SIZE >> 20;
                (
                    envelope,
                    invalid_arguments(format!("the request is too large; arguments may have {limit} MiB")),
                )
            }
            (None, Ok(message)) => return Ok(self.annotated(message, line)),
            (None, Err(_)) if line.is_empty() => return Err(None),
            (None, Err(error)) => {
                let error = match error.to_string() {
                    why if why.starts_with("recursion limit") => {
                        invalid_arguments("the request is nested more than 127 levels deep".to_owned())
                    }
                    _ if error.is_data() => {
                        ErrorData::invalid_request("the line is no JSON-RPC request", None)
                    }
                    why => ErrorData::parse_error(format!("the line is not valid JSON: {why}"), None),
                };
                (Envelope::of(line), error)
            }
        };
        Err(envelope.reply_to().map(|id| Box::new(ServerJsonRpcMessage::error(error, id))))
    }
}

impl<R: AsyncRead + Send + Unpin, W: AsyncWrite + Send + Unpin + 'static> Transport<RoleServer>
    for Lines<R, W>
{
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let output = self.output.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            let mut output = output.lock().await;
            output.write_all(&line).await?;
            output.flush().await
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(refusing) = &mut self.refusing {
                let sent = refusing.await;
                self.refusing = None;
                sent.ok()?;
            }
            if !self
                .read_line()
                .await
                .inspect_err(|error| tracing::warn!("the input failed: {error}"))
                .ok()?
            {
                self.open = None;
                return None;
            }
            match self.take_message() {
                Ok(message) => return Some(message),
                Err(answer) => self.refusing = answer.map(|answer| self.send(*answer).boxed()),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ExactArguments {
    pub fn of(message: &[u8]) -> Option<Self> {
        /// A float holds any number of this many digits.
        const SAFE_DIGITS: usize = 15;
        fn member<'a>(object: &'a [u8], key: &str) -> Option<&'a str> {
            serde_json::from_slice::<HashMap<String, &RawValue>>(object).ok()?.remove(key).map(RawValue::get)
        }
        message
            .split(|byte| !matches!(byte, b'0'..=b'9' | b'.'))
            .find(|digits| digits.len() > SAFE_DIGITS)?;
        Some(Self(member(member(message, "params")?.as_bytes(), "arguments")?.to_owned()))
    }
}

/// The end of a line of calls.
pub(super) struct Tail(parking_lot::Mutex<oneshot::Receiver<()>>);

impl Default for Tail {
    fn default() -> Self {
        Self(oneshot::channel().1.into())
    }
}

impl Tail {
    fn join(&self) -> Arrival {
        let (this, latest) = oneshot::channel();
        Arrival(Arc::new(Some((std::mem::replace(&mut *self.0.lock(), latest), this)).into()))
    }
}

impl Arrival {
    /// Lets later calls pass, and keeps this one's order among those in the other line.
    pub async fn move_to(&self, other: &Tail) -> Self {
        self.in_order(true, async { other.join() }).await
    }

    /// Starts `call` after those that came before it. If it `takes_a_place` in a session's line, later ones
    /// wait until it has.
    pub async fn in_order<T>(&self, takes_a_place: bool, call: impl Future<Output = T>) -> T {
        let Some((earlier, this)) = self.0.lock().take() else { return call.await };
        let _ = earlier.await;
        let this = takes_a_place.then_some(this);
        let mut call = pin!(call);
        let first_poll = poll_fn(|context| Poll::Ready(call.as_mut().poll(context))).await;
        drop(this);
        match first_poll {
            Poll::Ready(done) => done,
            Poll::Pending => call.await,
        }
    }
}
