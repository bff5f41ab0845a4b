//! Hands a reply to the guest, bounded and scrubbed.
//!
//! A task, the pump, owns the connection, and the guest has only a channel. Dropping the pump thus closes the
//! connection, even if the guest keeps its handle for ever.

use std::error::Error as StdError;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, LOCATION, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, Response};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use tokio::sync::mpsc;
use tokio::time::timeout;
use toolcell_catalog::Call;
use toolcell_catalog::internal::text::size;
use wasmtime_wasi_http::{Error, WasiBody};

use super::scrubber::Scrubber;
use crate::store::{PluginBinding, Remedy};

/// Bounds what a handle that is never read holds in the host.
const MAX_PIECE: usize = 64 << 10;
/// Marks the reply to a request that carried a secret. The scrubber cannot see into compressed bytes, so a
/// plugin such as `fetch` unpacks no file, such as `notes.txt.gz`, that comes with this header.
const SCRUBBED: &str = "toolcell-scrubbed";
/// The content codings that guests' libraries unpack.
const PACKED: [&str; 6] = ["gzip", "x-gzip", "deflate", "br", "zstd", "compress"];

pub(super) struct Bounds {
    pub binding: Arc<PluginBinding>,
    pub call: Call,
    /// The longest that the guest would wait between two pieces.
    pub pause: Option<Duration>,
}

/// What the pump sends. `None` marks the end, so a channel that closes without it was cut off.
type Piece = Option<Result<Bytes, Error>>;

struct Relayed(mpsc::Receiver<Piece>);

pub(super) fn relay<B: Body<Data = Bytes, Error: StdError + Send> + Send + Unpin>(
    response: Response<B>,
    is_head: bool,
    scrubber: Scrubber,
    bounds: Bounds,
) -> Result<(Response<WasiBody>, impl Future<Output = ()>), Error> {
    let (mut head, body) = response.into_parts();
    if head.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>()
        > super::MAX_HEADERS
    {
        return Err(Error::HttpResponseHeaderSectionSize(None));
    }
    if !is_head {
        bounds.check(body.size_hint().lower())?;
    }
    let drops_body =
        scrubber.has_sent_secret() && !is_head && !body.is_end_stream() && is_packed(&head.headers);
    if drops_body {
        if !(head.status.is_redirection() && head.headers.contains_key(LOCATION)) {
            let what = format!(
                "the reply to a request that was made, and answered with status {}: the reply has a \
                 Content-Encoding, which could hide an echo of the secret that was sent",
                head.status.as_u16()
            );
            bounds.binding.refuse(&bounds.call, &what, Remedy::None);
            return Err(Error::HttpResponseContentCoding(None));
        }
        head.headers.remove(CONTENT_ENCODING);
        head.headers.remove(TRANSFER_ENCODING);
        head.headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
    }
    for name in head.headers.keys().filter(|name| scrubber.is_in_name(name)).cloned().collect::<Vec<_>>() {
        head.headers.remove(name);
    }
    let ends_by_closing =
        ![CONTENT_LENGTH, TRANSFER_ENCODING].iter().any(|name| head.headers.contains_key(name));
    if !scrubber.is_empty() {
        for value in head.headers.values_mut() {
            let bytes = scrubber.scrub(value.as_bytes()).ok_or_else(|| bounds.refuse_unscrubbed())?;
            *value = HeaderValue::try_from(bytes).map_err(|_| Error::HttpProtocolError)?;
        }
        head.headers.insert(SCRUBBED, HeaderValue::from_static("true"));
    }
    let (sender, receiver) = mpsc::channel(1);
    let pump = async move {
        let last = if drops_body {
            None
        } else {
            bounds.pump(body, ends_by_closing, scrubber, &sender).await.err().map(Err)
        };
        let _ = sender.send(last).await;
    };
    Ok((Response::from_parts(head, Relayed(receiver).boxed_unsync()), pump))
}

impl Bounds {
    fn check(&self, length: u64) -> Result<(), Error> {
        let limit = self.binding.settings.reply;
        if length <= limit {
            return Ok(());
        }
        let enough = size(length.max(limit.saturating_mul(2)).min(1 << 30).next_power_of_two());
        let what = format!("a reply of more than {}", size(limit));
        self.binding.refuse(&self.call, &what, Remedy::Setting(&format!("[limits] reply = {enough:?}")));
        Err(Error::HttpResponseBodySize(Some(limit)))
    }

    fn refuse_unscrubbed(&self) -> Error {
        let what = "the reply to a request that was made: the reply repeats the start of a secret too often to be \
                    searched for it. Use a secret that does not repeat itself";
        Error::InternalError(Some(self.binding.refuse(&self.call, what, Remedy::None)))
    }

    /// Passes the body to the guest piece by piece. Trailers are left out.
    async fn pump(
        &self,
        mut body: impl Body<Data = Bytes, Error: StdError> + Unpin,
        ends_by_closing: bool,
        mut scrubber: Scrubber,
        guest: &mpsc::Sender<Piece>,
    ) -> Result<(), Error> {
        let pass_on = async |bytes: Vec<u8>| {
            let piece = Some(Ok(bytes.into()));
            guest.send(piece).await.map_err(|_| Error::ConnectionTerminated)
        };
        let (mut length, pause) = (0, self.pause.unwrap_or(Duration::MAX));
        loop {
            let frame = timeout(pause, body.frame()).await.map_err(|_| Error::ConnectionReadTimeout)?;
            let data = match frame.filter(|it| !(ends_by_closing && it.as_ref().is_err_and(is_abrupt_close)))
            {
                Some(frame) => {
                    frame.map_err(|_| Error::HttpResponseIncomplete)?.into_data().unwrap_or_default()
                }
                None => return pass_on(scrubber.finish()).await,
            };
            length += data.len() as u64;
            self.check(length)?;
            for piece in data.chunks(MAX_PIECE) {
                pass_on(scrubber.feed(piece).ok_or_else(|| self.refuse_unscrubbed())?).await?;
            }
        }
    }
}

/// Whether a guest's library might unpack the body, in which the scrubber then could not have found an echo.
fn is_packed(headers: &HeaderMap) -> bool {
    headers.get_all(CONTENT_ENCODING).iter().any(|value| {
        let codings = String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase();
        codings.split(',').any(|coding| PACKED.contains(&coding.trim()))
    })
}

/// Many servers close without TLS's `close_notify`. Browsers take that as the end of a body that has no other end mark.
fn is_abrupt_close(error: &impl StdError) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof)
}

impl Body for Relayed {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        loop {
            match ready!(self.0.poll_recv(context)).unwrap_or(Some(Err(Error::ConnectionTerminated))) {
                Some(Ok(bytes)) if bytes.is_empty() => {}
                piece => return Poll::Ready(piece.map(|piece| piece.map(Frame::data))),
            }
        }
    }
}
