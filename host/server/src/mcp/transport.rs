//! JSON-RPC, a message to a line.
//!
//! rmcp's own transport drops a request that is nested too deeply to parse, and its client then waits
//! for ever. This one answers every request whose id can be found.

use std::io;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, GetExtensions, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio_util::sync::DropGuard;
use toolcell::{Arguments, CancellationToken};
use toolcell_catalog::long_numbers;

use super::envelope::Envelope;
use super::exact::ExactArguments;
use super::order::Tail;
use super::parse::parse;

/// Larger than arguments may be, so that most of those that are too large get the usual answer.
pub(crate) const MAX_MESSAGE: usize = 2 * Arguments::MAX_SIZE;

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
        let (envelope, error) = match (self.overflow.take(), parse(line)) {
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
            let line = serde_json::to_string(&message)? + "\n";
            let line = long_numbers::restore(&line);
            let mut output = output.lock().await;
            output.write_all(line.as_bytes()).await?;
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
