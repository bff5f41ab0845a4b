//! Sends `Connection: close` when a request is answered before its body was read.
//!
//! hyper closes such a connection anyway, but without the header a client would send its next request on it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use axum::response::Response;
use hyper::body::{Frame, SizeHint};

/// Tracks whether some of a request's body is still unread.
pub(super) struct Unread(Arc<AtomicBool>);

struct WatchedBody {
    body: Body,
    is_left: Arc<AtomicBool>,
}

impl Unread {
    pub fn watch(request: Request) -> (Request, Self) {
        let unread = Self(Arc::new((!request.body().is_end_stream()).into()));
        (request.map(|body| Body::new(WatchedBody { body, is_left: unread.0.clone() })), unread)
    }

    pub fn announce(self, response: &mut Response) {
        if self.0.load(Relaxed) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
    }
}

impl HttpBody for WatchedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        if matches!(frame, Poll::Ready(None)) {
            self.is_left.store(false, Relaxed);
        }
        frame
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
