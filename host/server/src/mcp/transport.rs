//! JSON-RPC with one message on each line, for standard input and output.
//!
//! rmcp's own transport drops a request that is nested too deeply to parse, and its client then waits
//! for ever. This one answers every request whose id can be found.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, GetExtensions, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::DropGuard;
use toolcell::{Arguments, CancellationToken};
use toolcell_catalog::internal::Share;

use super::direct::{Attempt, DirectCalls};
use super::envelope::Envelope;
use super::exchange::{Exchange, answered_id, encode, id_in_use};
use super::order::CallQueue;
use super::parse::parse;
use super::reduce::{Reduced, invalid_arguments, not_a_request, not_json, reduce, too_deep};
use crate::caller::CallerScope;
use crate::reply::{CHUNK, Reply};

/// The size limit of a message. It exceeds that of arguments, so that most oversized arguments get the usual error.
pub(crate) const MAX_MESSAGE: usize = 2 * Arguments::MAX_SIZE;

/// What a request costs beside its text, from the time that it is read until its answer is written.
const REQUEST_OVERHEAD: usize = 8 << 10;
/// How long a direct answer may wait for its reader once the input has ended. rmcp waits as long for its own.
const LAST_ANSWER_WAIT: Duration = Duration::from_secs(5);

/// The transport. rmcp may drop and restart `receive` at any await, so all of that method's state is kept here.
pub(super) struct LineTransport<R, W> {
    input: BufReader<R>,
    output: Arc<Mutex<W>>,
    line: Vec<u8>,
    /// Replaces `line` once the line is too long.
    overflow: Option<Envelope>,
    refusing: Option<BoxFuture<'static, io::Result<()>>>,
    direct: DirectCalls,
    /// Writes the rest of a direct answer that did not fit the pipe. Reading goes on, as the client may be writing.
    answering: Option<JoinHandle<io::Result<()>>>,
    calls: CallQueue,
    requests: HashMap<RequestId, Arc<Exchange>>,
    view: CallerScope,
    /// Dropped at the end of the input, which starts the shutdown.
    open: Option<DropGuard>,
}

impl<R: AsyncRead + Send + Unpin, W: AsyncWrite + Send + Unpin + 'static> LineTransport<R, W> {
    pub fn new(
        input: R,
        output: W,
        view: CallerScope,
        direct: DirectCalls,
        ended: CancellationToken,
    ) -> Self {
        let input = BufReader::with_capacity(64 << 10, input);
        let output = Arc::new(Mutex::new(output));
        Self {
            input,
            output,
            line: Vec::new(),
            overflow: None,
            refusing: None,
            direct,
            answering: None,
            calls: CallQueue::default(),
            requests: HashMap::new(),
            view,
            open: Some(ended.drop_guard()),
        }
    }

    fn read_message(&mut self, line: &[u8]) -> Result<ClientJsonRpcMessage, ErrorData> {
        let Reduced { message, arguments } = reduce(line, None)?;
        let message = parse(&message).map_err(|error| match error.to_string() {
            why if why.starts_with("recursion limit") => too_deep(),
            _ if error.is_data() => not_a_request(),
            why => not_json(why),
        })?;
        self.register(message, Exchange::new(arguments, self.share_of(line.len())))
    }

    /// Notes a request as being in progress, or as cancelled.
    fn register(
        &mut self,
        mut message: ClientJsonRpcMessage,
        exchange: Arc<Exchange>,
    ) -> Result<ClientJsonRpcMessage, ErrorData> {
        match &mut message {
            ClientJsonRpcMessage::Request(request) if self.requests.contains_key(&request.id) => {
                return Err(id_in_use());
            }
            ClientJsonRpcMessage::Request(request) => {
                self.requests.insert(request.id.clone(), exchange.clone());
                if matches!(request.request, ClientRequest::CallToolRequest(_)) {
                    request.request.extensions_mut().insert(self.calls.join());
                }
                request.request.extensions_mut().insert(exchange);
            }
            ClientJsonRpcMessage::Notification(notification) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notification.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.requests.remove(id);
                }
            }
            _ => {}
        }
        Ok(message)
    }

    fn share_of(&self, length: usize) -> Share {
        let mut share = self.view.budgets.bodies.share(self.view.tenant());
        share.set(length + REQUEST_OVERHEAD);
        share
    }

    fn write(&self, message: Reply) -> BoxFuture<'static, io::Result<()>> {
        // The text of a large message is counted among the replies.
        let output = self.output.clone();
        let share = self.share_of(message.size().min(CHUNK));
        async move {
            let mut output = output.lock().await;
            let mut line = message.text("\n");
            let _share = share;
            while let Some(chunk) = line.next_with_pause().await {
                output.write_all(&chunk).await?;
            }
            output.flush().await
        }
        .boxed()
    }

    /// Reads up to the end of a line. Returns false at the end of the input.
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
            let length = piece.len();
            let is_last = piece.ends_with(b"\n");
            self.input.consume(length);
            if is_last {
                return Ok(true);
            }
        }
    }

    /// Only an idle connection's call is started here, so that it can pass no earlier request.
    fn attempt_directly(&mut self, line: &[u8]) -> Option<Attempt> {
        self.answering.take_if(|task| task.is_finished());
        let is_idle = self.requests.is_empty() && self.answering.is_none();
        is_idle.then(|| self.direct.attempt(line, &self.view)).flatten()
    }

    fn answer(&mut self, answer: Reply) {
        // As with rmcp's answers, a client that no longer reads is noticed when it closes the input too.
        let mut writing = self.write(answer);
        if (&mut writing).now_or_never().is_none() {
            self.answering = Some(tokio::spawn(writing));
        }
    }

    /// Takes the line's message for rmcp. There is none if the line is empty, invalid or answered here, and the
    /// error then holds the refusal to send, if one is needed.
    fn take_message(&mut self) -> Result<ClientJsonRpcMessage, Option<Box<ServerJsonRpcMessage>>> {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let (envelope, error) = match self.overflow.take() {
            Some(envelope) => {
                let limit = Arguments::MAX_SIZE >> 20;
                (
                    envelope,
                    invalid_arguments(format!("the request is too large; arguments may have {limit} MiB")),
                )
            }
            None if line.is_empty() => return Err(None),
            None => {
                let message = match self.attempt_directly(line) {
                    Some(Attempt::Answered(answer)) => {
                        self.answer(answer);
                        return Err(None);
                    }
                    Some(Attempt::Started(request, call)) => {
                        let exchange = Exchange::new(None, self.share_of(line.len()));
                        exchange.hand_over(call);
                        self.register(*request, exchange)
                    }
                    None => self.read_message(line),
                };
                match message {
                    Ok(message) => return Ok(message),
                    Err(error) => (Envelope::of(line), error),
                }
            }
        };
        Err(envelope.reply_to().map(|id| Box::new(ServerJsonRpcMessage::error(error, id))))
    }
}

impl<R: AsyncRead + Send + Unpin, W: AsyncWrite + Send + Unpin + 'static> Transport<RoleServer>
    for LineTransport<R, W>
{
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let exchange = answered_id(&message).and_then(|id| self.requests.remove(id));
        self.write(encode(message, exchange.as_deref()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(refusing) = &mut self.refusing {
                let sent = refusing.await;
                self.refusing = None;
                sent.ok()?;
            }
            // A client that sends without reading is read no further until its calls have ended.
            self.view.budgets.bodies.until_unspent(self.view.tenant()).await;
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
                Err(answer) => self.refusing = answer.map(|answer| self.write(encode(*answer, None))),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        if let Some(answering) = self.answering.take() {
            let _ = timeout(LAST_ANSWER_WAIT, answering).await;
        }
        Ok(())
    }
}
